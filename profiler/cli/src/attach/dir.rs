//! Directories that someone else may be changing under us.
//!
//! On Linux each is held open and its entries are reached through `/proc/self/fd`. That pins the
//! directory, outlives its process, and keeps socket paths short.

use std::ffi::{CString, OsString};
use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const MAX_LINKS: usize = 40;

/// Opens without needing the right to read.
#[cfg(target_os = "linux")]
const HANDLE_ONLY: i32 = libc::O_PATH;
#[cfg(not(target_os = "linux"))]
const HANDLE_ONLY: i32 = 0;

#[derive(Debug)]
pub struct Dir {
    handle: File,
    /// As the process that uses the directory spells it.
    pub path: PathBuf,
}

/// Where a walk ended early.
#[derive(Debug)]
pub struct Blocked {
    /// The directory that may not be searched, or the entry that is at fault.
    pub path: PathBuf,
    pub error: io::Error,
}

pub struct Mount {
    pub read_only: bool,
    pub no_exec: bool,
    pub free_bytes: u64,
    pub out_of_inodes: bool,
}

impl Dir {
    /// Follows links, so `location` must be one that the target cannot influence.
    pub fn open(location: impl AsRef<Path>, path: impl Into<PathBuf>) -> io::Result<Self> {
        Ok(Self { handle: open(location, HANDLE_ONLY | libc::O_DIRECTORY)?, path: path.into() })
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { handle: self.handle.try_clone()?, path: self.path.clone() })
    }

    /// How we reach an entry.
    pub fn entry(&self, name: impl AsRef<Path>) -> PathBuf {
        reach(&self.handle, &self.path).join(name)
    }

    pub fn subdir(&self, name: impl AsRef<Path>) -> io::Result<Self> {
        let handle = open(self.entry(&name), HANDLE_ONLY | libc::O_DIRECTORY | libc::O_NOFOLLOW)?;
        Ok(Self { handle, path: self.path.join(name) })
    }

    /// Finds the parent and name of `path` as if `self` were the root. The kernel would resolve an
    /// absolute link against our own root, and so let a container point us at the host's files.
    pub fn resolve(&self, path: &Path) -> Result<(Dir, OsString), Blocked> {
        let names = |path: &Path| -> Vec<OsString> {
            path.iter().rev().filter(|&name| name != "/" && name != ".").map(Into::into).collect()
        };
        let mut pending = names(path);
        let mut walked: Vec<Dir> = Vec::new();
        let mut last = OsString::from(".");
        let mut links = 0;
        while let Some(name) = pending.pop() {
            if name == ".." {
                walked.pop();
                continue;
            }
            let here = walked.last().unwrap_or(self);
            let blocked = |error: io::Error| match error.kind() {
                io::ErrorKind::PermissionDenied => Blocked { path: here.path.clone(), error },
                _ => Blocked { path: here.path.join(&name), error },
            };
            if fs::symlink_metadata(here.entry(&name)).map_err(blocked)?.is_symlink() {
                links += 1;
                if links > MAX_LINKS {
                    return Err(blocked(io::Error::from_raw_os_error(libc::ELOOP)));
                }
                let target = fs::read_link(here.entry(&name)).map_err(blocked)?;
                if target.is_absolute() {
                    walked.clear();
                }
                pending.extend(names(&target));
            } else if pending.is_empty() {
                last = name;
            } else {
                let next = here.subdir(&name).map_err(blocked)?;
                walked.push(next);
            }
        }
        let parent = walked.pop().map_or_else(|| self.try_clone(), Ok);
        Ok((parent.map_err(|error| Blocked { path: path.into(), error })?, last))
    }

    pub fn resolve_dir(&self, path: &Path) -> Result<Dir, Blocked> {
        let (parent, name) = self.resolve(path)?;
        parent.subdir(name).map_err(|error| Blocked { path: path.into(), error })
    }

    pub fn resolve_file(&self, path: &Path) -> Result<(Dir, File), Blocked> {
        let (parent, name) = self.resolve(path)?;
        let file = parent.open_regular(name).map_err(|error| Blocked { path: path.into(), error })?;
        Ok((parent, file))
    }

    /// Opens for reading, unless the entry is a link, a pipe or a device.
    pub fn open_regular(&self, name: impl AsRef<Path>) -> io::Result<File> {
        let (handle, path) = self.pin(name)?;
        if !handle.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        open(path, libc::O_NONBLOCK)
    }

    /// Holds an entry without following it, and gives a path that stays true to it meanwhile.
    pub fn pin(&self, name: impl AsRef<Path>) -> io::Result<(File, PathBuf)> {
        let entry = self.entry(name);
        let handle = open(&entry, HANDLE_ONLY | libc::O_NOFOLLOW | libc::O_NONBLOCK)?;
        let path = reach(&handle, &entry);
        Ok((handle, path))
    }

    /// Fails if anything, even a link, has the name.
    pub fn create_new(&self, name: impl AsRef<Path>, mode: u32) -> io::Result<File> {
        OpenOptions::new().write(true).create_new(true).mode(mode).open(self.entry(name))
    }

    pub fn metadata(&self) -> io::Result<fs::Metadata> {
        self.handle.metadata()
    }

    /// Whether our own `path` is this very directory.
    pub fn is_also(&self, path: impl AsRef<Path>) -> bool {
        matches!((self.metadata(), fs::metadata(path)), (Ok(this), Ok(that)) if same_file(&this, &that))
    }

    /// By our effective ids.
    pub fn is_writable(&self) -> bool {
        let path = self.c_path();
        // SAFETY: the path is NUL-terminated.
        let outcome = unsafe {
            libc::faccessat(libc::AT_FDCWD, path.as_ptr(), libc::W_OK | libc::X_OK, libc::AT_EACCESS)
        };
        // Old seccomp profiles refuse the question itself.
        outcome == 0 || matches!(io::Error::last_os_error().raw_os_error(), Some(libc::EPERM | libc::ENOSYS))
    }

    #[allow(clippy::useless_conversion, reason = "the fields are narrower on some targets")]
    pub fn mount(&self) -> Mount {
        // SAFETY: the path is NUL-terminated, and zeroes, which a failure leaves, are a valid value.
        let stats = unsafe {
            let mut stats: libc::statvfs = std::mem::zeroed();
            libc::statvfs(self.c_path().as_ptr(), &mut stats);
            stats
        };
        #[cfg(target_os = "linux")]
        let no_exec = stats.f_flag & libc::ST_NOEXEC != 0;
        #[cfg(not(target_os = "linux"))]
        let no_exec = false;
        // A file system that counts no blocks or inodes has no limit on them.
        let free_bytes = match stats.f_blocks {
            0 => u64::MAX,
            _ => u64::from(stats.f_bfree).saturating_mul(stats.f_frsize.into()),
        };
        Mount {
            read_only: stats.f_flag & libc::ST_RDONLY != 0,
            no_exec,
            free_bytes,
            out_of_inodes: stats.f_files != 0 && stats.f_ffree == 0,
        }
    }

    fn c_path(&self) -> CString {
        CString::new(reach(&self.handle, &self.path).into_os_string().into_vec()).unwrap_or_default()
    }
}

pub fn same_file(one: &fs::Metadata, other: &fs::Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// A name that nobody can prepare a file for.
pub fn random_name(prefix: &str) -> String {
    format!("{prefix}{:016x}", RandomState::new().hash_one(std::process::id()))
}

/// Not by `OpenOptions`, which drops `O_PATH` on musl, where that counts as an access mode.
fn open(path: impl AsRef<Path>, flags: i32) -> io::Result<File> {
    let path = CString::new(path.as_ref().as_os_str().as_encoded_bytes())?;
    // SAFETY: the path is NUL-terminated, and a new descriptor has no other owner.
    unsafe {
        match libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC | flags) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

fn reach(handle: &File, path: &Path) -> PathBuf {
    if cfg!(target_os = "linux") {
        format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
    } else {
        path.into()
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn links_cannot_leave_the_root() {
        let base = std::env::temp_dir().join(random_name("pyrite-test-"));
        let root = base.join("root");
        fs::create_dir_all(root.join("real")).unwrap();
        fs::write(base.join("outside"), "").unwrap();
        fs::write(root.join("real/file"), "").unwrap();
        symlink("/real", root.join("absolute")).unwrap();
        symlink(base.join("outside"), root.join("host")).unwrap();
        symlink("../outside", root.join("up")).unwrap();
        symlink("loop", root.join("loop")).unwrap();

        let dir = Dir::open(&root, "/").unwrap();
        let parent = |path: &str| dir.resolve_file(Path::new(path)).map(|(parent, _)| parent.path).ok();
        assert_eq!(parent("/../absolute/./file"), Some("/real".into()));
        for path in ["/host", "/up", "/../outside", "/loop", "/real"] {
            assert_eq!(parent(path), None, "{path}");
        }
        assert!(dir.open_regular("host").is_err());
        fs::remove_dir_all(base).unwrap();
    }
}
