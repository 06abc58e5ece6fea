//! A private directory in the JVM's file system, through which files go in and out.

use super::Jvm;
use super::dir::{Dir, random_name};
use crate::failure::{Failure, Result};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Take, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// A place with less room than this is used only if no other has more.
const COMFORTABLE_BYTES: u64 = 64 << 20;
const SPARE_BYTES: u64 = 64 << 10;

/// Removed on drop, with all that is in it.
pub struct Scratch<'a> {
    jvm: &'a Jvm,
    parent: Dir,
    name: String,
    pub dir: Dir,
    /// Leaves the directory in place.
    pub keep: bool,
}

/// What the directory is for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Results,
    Code { bytes: u64 },
}

impl<'a> Scratch<'a> {
    pub fn create(jvm: &'a Jvm, purpose: Purpose) -> Result<Self> {
        let parent = place(jvm, purpose)?;
        let name = random_name(".pyrite-");
        let create =
            || DirBuilder::new().mode(0o700).create(parent.entry(&name)).and_then(|()| parent.subdir(&name));
        let dir = jvm.owner.act(create)?.map_err(|error| cannot_write(&parent, &error))?;
        Ok(Self { jvm, parent, name, dir, keep: false })
    }

    /// As the JVM spells it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path.join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8], mode: u32) -> Result<File> {
        let write =
            || self.dir.create_new(name, mode).and_then(|mut file| file.write_all(bytes).map(|()| file));
        self.jvm.owner.act(write)?.map_err(|error| cannot_write(&self.parent, &error))
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        self.jvm.owner.act(|| fs::symlink_metadata(self.dir.entry(name)).is_ok())
    }

    /// Opens what the JVM wrote, as far as it goes now, and takes it out of the directory.
    pub fn take(&self, name: &str) -> Result<Option<Take<File>>> {
        let take = || {
            let file = self.dir.open_regular(name)?;
            let metadata = file.metadata()?;
            if metadata.nlink() > 1 || metadata.uid() != self.dir.metadata()?.uid() {
                return Err(io::Error::other("it is a link, or another user's"));
            }
            fs::remove_file(self.dir.entry(name))?;
            Ok(file.take(metadata.len()))
        };
        match self.jvm.owner.act(take)? {
            Ok(file) => Ok(Some(file)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Failure::new(
                format!("Refused to read {} from JVM {}: {error}", self.path(name).display(), self.jvm.pid),
                "Another process of the JVM's user replaced the file.",
            )),
        }
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if self.keep {
            return;
        }
        let _ = self.jvm.owner.act(|| {
            for entry in fs::read_dir(self.dir.entry(".")).into_iter().flatten().flatten() {
                let _ = fs::remove_file(entry.path());
            }
            fs::remove_dir(self.parent.entry(&self.name))
        });
    }
}

/// The first directory that suits. Changes nothing.
pub fn place(jvm: &Jvm, purpose: Purpose) -> Result<Dir> {
    let mut paths =
        vec![jvm.owner.act(|| jvm.process.temporary_directory())?, "/var/tmp".into(), "/dev/shm".into()];
    paths.extend(["TMPDIR", "HOME"].iter().filter_map(|name| jvm.variable(name)).map(PathBuf::from));
    paths.extend(jvm.working_directory());
    let mut faults = Vec::new();
    let mut suitable = Vec::new();
    for path in paths {
        match check(jvm, &path, purpose) {
            Ok(dir) if dir.mount().free_bytes >= COMFORTABLE_BYTES => return Ok(dir),
            Ok(dir) => suitable.push(dir),
            Err(fault) => faults.push(format!("{} {fault}", path.display())),
        }
    }
    suitable.into_iter().max_by_key(|dir| dir.mount().free_bytes).ok_or_else(|| {
        let (what, cure) = match purpose {
            Purpose::Results => ("its results", "Give it a writable /tmp with room."),
            Purpose::Code { .. } => (
                "the profiler's library",
                "Give it a writable mount without noexec, or put the library in its image and name it with --libpath.",
            ),
        };
        Failure::new(format!("JVM {} has no place for {what}: {}", jvm.pid, faults.join("; ")), cure)
    })
}

fn check(jvm: &Jvm, path: &Path, purpose: Purpose) -> std::result::Result<Dir, &'static str> {
    let dir = jvm.open_dir(path).map_err(|_| "is missing")?;
    let mount = dir.mount();
    let (is_code, bytes) = match purpose {
        Purpose::Results => (false, 0),
        Purpose::Code { bytes } => (true, bytes),
    };
    if mount.read_only {
        Err("is read-only")
    } else if !jvm.owner.act(|| dir.is_writable()).unwrap_or(false) {
        Err("is not writable")
    } else if is_code && mount.no_exec {
        Err("is noexec")
    } else if mount.out_of_inodes || mount.free_bytes < bytes + SPARE_BYTES {
        Err("is full")
    } else if dir.path.to_str().is_none_or(|path| path.contains(',')) {
        Err("has a name that options cannot hold")
    } else {
        Ok(dir)
    }
}

fn cannot_write(parent: &Dir, error: &io::Error) -> Failure {
    Failure::new(
        format!("Could not write to the JVM's {}: {error}", parent.path.display()),
        "Make room there, or let the JVM's user write to it.",
    )
}
