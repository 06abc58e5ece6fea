//! Which copy of the profiler's library a JVM should load.

use super::dir::same_file;
use super::load::NOT_LOADED;
use super::{Jvm, is_named};
use crate::failure::{Failure, Result};
use std::env::consts::DLL_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

pub const COPY_NAME: &str = "libpyrite";
const NAMES: [&str; 2] = ["libasyncProfiler", COPY_NAME];
const MAX_BYTES: u64 = 256 << 20;
/// The library itself after `cargo install`, which installs nothing but commands. Otherwise empty.
pub static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/embedded-library"));

pub enum Library {
    /// Already in the JVM. Loading the same path again reaches it, even if the file is gone.
    Loaded(PathBuf),
    /// The JVM can open it at this path.
    Visible(PathBuf),
    /// It must be copied in.
    Hidden(Vec<u8>),
    /// We have none, so the JVM must search its library path.
    Missing,
}

pub fn is_profiler(path: &Path) -> bool {
    NAMES.iter().any(|name| is_named(path, name))
}

/// In `../lib` as released, or beside the executable as Cargo builds it.
pub fn installed() -> Option<PathBuf> {
    let executable = std::env::current_exe().and_then(fs::canonicalize).ok()?;
    let candidates = [format!("../lib/libasyncProfiler{DLL_SUFFIX}"), format!("{COPY_NAME}{DLL_SUFFIX}")];
    candidates.iter().find_map(|candidate| executable.parent()?.join(candidate).canonicalize().ok())
}

impl Jvm {
    /// Changes nothing. Two profilers in one JVM would fight over signals, so one that is loaded
    /// is preferred, unless it is async-profiler itself and the command `needs_pyrite`.
    pub fn choose_library(&self, needs_pyrite: bool) -> Result<Library> {
        let mut loaded = self.mapped_files().into_iter().filter(|file| is_profiler(file));
        if let Some(path) = loaded.find(|file| !needs_pyrite || self.is_pyrite(file)) {
            return Ok(Library::Loaded(path));
        }
        let Some(path) = installed() else { return self.embedded_library() };
        let bytes = fs::read(&path).map_err(|error| {
            Failure::new(format!("Could not read {}: {error}", path.display()), "Correct its permissions.")
        })?;
        if let Some(fault) = self.architecture_fault(&bytes) {
            let heading = format!("Target JVM failed to load {}", path.display());
            return Err(fault.under(&heading).with_exit_code(NOT_LOADED));
        }
        let is_visible = self.open_file(&path).is_ok_and(|(dir, file)| {
            let is_ours =
                matches!((file.metadata(), fs::metadata(&path)), (Ok(a), Ok(b)) if same_file(&a, &b));
            !dir.mount().no_exec && (is_ours || self.read_file(&path, MAX_BYTES).as_ref() == Some(&bytes))
        });
        Ok(if is_visible { Library::Visible(path) } else { Library::Hidden(bytes) })
    }

    /// Whether a command would go to async-profiler itself.
    pub fn has_other_profiler(&self) -> bool {
        self.mapped_files().iter().find(|file| is_profiler(file)).is_some_and(|file| !self.is_pyrite(file))
    }

    fn embedded_library(&self) -> Result<Library> {
        if EMBEDDED.is_empty() {
            return Ok(Library::Missing);
        }
        match self.architecture_fault(EMBEDDED) {
            Some(fault) => Err(fault.under("Target JVM cannot load our library").with_exit_code(NOT_LOADED)),
            None => Ok(Library::Hidden(EMBEDDED.to_vec())),
        }
    }

    /// Goes by a key that only our grammar has. A file that is gone can only be judged by its name.
    fn is_pyrite(&self, path: &Path) -> bool {
        const KEY: &[u8] = b"jitdump-stop";
        is_named(path, COPY_NAME)
            || self
                .read_file(path, MAX_BYTES)
                .is_some_and(|bytes| bytes.windows(KEY.len()).any(|key| key == KEY))
    }
}
