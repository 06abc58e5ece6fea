//! Why a library did not load.

use super::dir::Blocked;
use super::elf::Elf;
use super::{Jvm, is_named, maps};
use crate::failure::Failure;
use std::io::{ErrorKind, Read};
use std::path::Path;

pub const NOT_LOADED: u8 = 255;
const MAX_LIBRARY_BYTES: u64 = 256 << 20;

pub fn dynamic_loading_is_off(pid: u32) -> Failure {
    Failure::new(
        format!("JVM {pid} refuses agents at run time (-XX:-EnableDynamicAgentLoading)"),
        "Restart it with -XX:+EnableDynamicAgentLoading, or with -agentpath:/path/to/libasyncProfiler.so=start,file=profile.html",
    )
}

impl Jvm {
    /// `jvm_text` is the reply's text, which JDK 8 leaves empty.
    pub fn explain_load_failure(&self, library: &Path, is_path: bool, jvm_text: &str) -> Failure {
        let jvm_text = jvm_text.trim();
        let name = library.to_string_lossy();
        let failure = if jvm_text.contains("Dynamic agent loading is not enabled") {
            dynamic_loading_is_off(self.pid)
        } else if is_path {
            self.library_fault(library).unwrap_or_else(|| self.loader_fault(library, jvm_text))
        } else if name.contains('/') || name.contains(".so") || name.ends_with(".dylib") {
            Failure::new(
                "the word after a library's path must be `true`; otherwise the JVM looks for a library by that name",
                format!("Write: load {name} true OPTIONS"),
            )
        } else {
            Failure::new(
                format!("there is no agent called {name} on its library path"),
                "Give the library's absolute path instead.",
            )
        };
        failure.under(&format!("Target JVM failed to load {name}")).with_exit_code(NOT_LOADED)
    }

    /// What keeps the JVM from even mapping the file.
    pub fn library_fault(&self, library: &Path) -> Option<Failure> {
        let (dir, file) = match self.open_file(library) {
            Ok(found) => found,
            Err(blocked) => return Some(self.unreachable(library, &blocked)),
        };
        let mut header = Vec::new();
        file.take(64).read_to_end(&mut header).ok()?;
        self.architecture_fault(&header).or_else(|| {
            dir.mount().no_exec.then(|| {
                Failure::new(
                    format!("{} is on a noexec mount", dir.path.display()),
                    "Move the library to a mount that allows execution, or use asprof, which finds one.",
                )
            })
        })
    }

    pub fn architecture_fault(&self, library: &[u8]) -> Option<Failure> {
        let wanted = self.architecture()?;
        let Some(found) = Elf::parse(library).map(|elf| elf.architecture()) else {
            return Some(Failure::new(
                "it is not a Linux shared library",
                format!("Use a library for linux-{wanted}."),
            ));
        };
        (found != wanted).then(|| {
            Failure::new(
                format!("the library is built for {found}, but the JVM runs on {wanted}"),
                format!("Use the library from the linux-{wanted} archive."),
            )
        })
    }

    /// By libjvm rather than by the executable, which may be an emulator.
    pub fn architecture(&self) -> Option<String> {
        Some(Elf::parse(&self.read_mapped("libjvm.", 64)?)?.architecture())
    }

    pub fn uses_musl(&self) -> bool {
        maps(&self.mapped_files(), "ld-musl")
    }

    fn unreachable(&self, library: &Path, Blocked { path, error }: &Blocked) -> Failure {
        let (user, blocker) = (self.owner.user_name(), path.display());
        let copy = "or use asprof, which copies the profiler to where the JVM can load it";
        match error.kind() {
            ErrorKind::PermissionDenied => Failure::new(
                format!("its user, {user}, is denied access to {blocker}"),
                format!("Move the library to a place that {user} can read, {copy}."),
            ),
            ErrorKind::NotFound if library.is_relative() => Failure::new(
                format!("a relative path starts from the JVM's working directory, and there is no {blocker}"),
                "Give the library's absolute path.",
            ),
            ErrorKind::NotFound if library.exists() => Failure::new(
                format!(
                    "the JVM has its own file system (a container, chroot or PrivateTmp), in which there is no {blocker}"
                ),
                format!("Copy the library under /proc/{}/root, {copy}.", self.pid),
            ),
            _ => Failure::new(format!("{blocker}: {error}"), "Check the library's path."),
        }
    }

    /// The file is in reach, so the dynamic loader or the JVM turned it down.
    fn loader_fault(&self, library: &Path, jvm_text: &str) -> Failure {
        let bytes = self.read_file(library, MAX_LIBRARY_BYTES).unwrap_or_default();
        let has_entry_point = bytes.windows(14).any(|name| name == b"Agent_OnAttach");
        if jvm_text.contains("Agent_OnAttach is not available") || !bytes.is_empty() && !has_entry_point {
            let cure = "Check that it is a JVMTI agent that can be attached; some only work with -agentpath.";
            return Failure::new("the library has no Agent_OnAttach", cure);
        }
        Elf::parse(&bytes).and_then(|elf| self.dependency_fault(&elf, jvm_text)).unwrap_or_else(|| {
            Failure::new(
                if jvm_text.is_empty() {
                    "it gives no reason".to_owned()
                } else {
                    jvm_text.replace('\n', " ")
                },
                "The JVM can read the file. Run `ldd -r` on it where the JVM runs, and look for a denial by \
                 SELinux, AppArmor or macOS library validation in the system's log.",
            )
        })
    }

    fn dependency_fault(&self, library: &Elf, jvm_text: &str) -> Option<Failure> {
        let needed = library.needed_libraries();
        let musl = self.uses_musl();
        let for_musl = needed.iter().any(|name| name.contains("musl") || name == "libc.so");
        let misses_glibc = ["Error relocating", "ld-linux"].iter().any(|sign| jvm_text.contains(sign));
        if for_musl && !musl || musl && misses_glibc {
            let (built, runs) = if musl { ("glibc", "musl") } else { ("musl", "glibc") };
            let cause = format!("the library is built for {built}, but the JVM runs on {runs}");
            return Some(Failure::new(cause, format!("Use a build of it for {runs}.")));
        }
        let files = self.mapped_files();
        // JDK 8 names no dependency. Then blame one only if the loader's cache lacks it too.
        let cache = self.read_file(Path::new("/etc/ld.so.cache"), MAX_LIBRARY_BYTES).unwrap_or_default();
        let is_missing = |name: &&String| match jvm_text {
            "" => {
                !maps(&files, name)
                    && !cache.split(|&byte| byte == 0).any(|path| path.ends_with(name.as_bytes()))
            }
            _ => {
                jvm_text.contains(&format!("{name}: cannot open"))
                    || jvm_text.contains(&format!("library {name}:"))
            }
        };
        if let Some(name) = needed.iter().find(is_missing) {
            let cause = format!("the library needs {name}, which the JVM cannot find");
            return Some(Failure::new(cause, format!("Install {name} where the JVM runs.")));
        }
        let libc = self
            .read_mapped("libc.so.6", MAX_LIBRARY_BYTES)
            .or_else(|| self.read_mapped("libc-2.", MAX_LIBRARY_BYTES))?;
        let provided = Elf::parse(&libc)?.glibc_versions();
        let version = library.glibc_versions().into_iter().find(|version| !provided.contains(version))?;
        Some(Failure::new(
            format!("the library needs {version}, and the JVM's glibc is older"),
            "Use a build for an older glibc. Pyrite's releases need 2.17.",
        ))
    }

    fn read_mapped(&self, prefix: &str, limit: u64) -> Option<Vec<u8>> {
        self.read_file(self.mapped_files().iter().find(|file| is_named(file, prefix))?, limit)
    }
}
