//! Running commands of the profiler's library inside a JVM.

use super::Jvm;
use super::library::{COPY_NAME, Library};
use super::scratch::{Purpose, Scratch};
use crate::failure::{Failure, Result, tell};
use std::env::consts::DLL_SUFFIX;
use std::io::Read;
use std::path::{Path, PathBuf};

const LOG: &str = "log";
const MAX_LOG_BYTES: u64 = 1 << 20;

pub struct Agent<'a> {
    jvm: &'a Jvm,
    /// The user's choice, as the JVM spells it.
    library: Option<PathBuf>,
    needs_pyrite: bool,
    /// Where the library leaves results and messages for us.
    pub scratch: Scratch<'a>,
}

impl<'a> Agent<'a> {
    pub fn new(jvm: &'a Jvm, library: Option<PathBuf>, needs_pyrite: bool) -> Result<Self> {
        // A JVM that cannot be attached to gets that diagnosis, and no file of ours.
        jvm.greet(jvm.connect()?)?;
        Ok(Self { jvm, library, needs_pyrite, scratch: Scratch::create(jvm, Purpose::Results)? })
    }

    /// Runs an argument string, and passes the library's messages on to stderr.
    pub fn run(&self, arguments: &str) -> Result<()> {
        let log = self.run_quietly(arguments)?;
        if !log.is_empty() {
            tell(log);
        }
        Ok(())
    }

    /// Returns the library's messages.
    pub fn run_quietly(&self, arguments: &str) -> Result<String> {
        let arguments = format!("{arguments},log={}", self.scratch.path(LOG).display());
        let code = self.jvm.in_turn(|| self.load(&arguments))?;
        let log = self.take_log()?;
        if code != 0 {
            let cause = if log.is_empty() { format!("The profiler failed with code {code}") } else { log };
            return Err(Failure::new(cause, "").with_exit_code((code as u8).max(1)));
        }
        Ok(log)
    }

    fn load(&self, arguments: &str) -> Result<i32> {
        let library = match &self.library {
            Some(path) => Library::Visible(path.clone()),
            None => self.jvm.choose_library(self.needs_pyrite)?,
        };
        match library {
            Library::Loaded(path) | Library::Visible(path) => self.load_from(&path, true, arguments),
            Library::Hidden(bytes) => {
                let mut copy = Scratch::create(self.jvm, Purpose::Code { bytes: bytes.len() as u64 })?;
                let name = format!("{COPY_NAME}{DLL_SUFFIX}");
                copy.write(&name, &bytes, 0o500)?;
                let code = self.load_from(&copy.path(&name), true, arguments)?;
                // glibc finds a loaded library by its path alone, but other loaders need the file.
                copy.keep = self.jvm.uses_musl() || cfg!(target_os = "macos");
                if self.jvm.opaque {
                    tell(format!(
                        "The JVM's memory map is hidden, so later commands need --libpath {}",
                        copy.path(&name).display()
                    ));
                }
                Ok(code)
            }
            Library::Missing => {
                self.load_from(Path::new("asyncProfiler"), false, arguments).map_err(|failure| {
                    let cure =
                        format!("Keep lib/libasyncProfiler{DLL_SUFFIX} beside this program's bin directory.");
                    if failure.cause.contains("no agent called") {
                        Failure { cure, ..failure }
                    } else {
                        failure
                    }
                })
            }
        }
    }

    fn load_from(&self, library: &Path, is_path: bool, arguments: &str) -> Result<i32> {
        let (name, flag) = (library.as_os_str().as_encoded_bytes(), is_path.to_string());
        let reply = self.jvm.request("load", [name, flag.as_bytes(), arguments.as_bytes()])?;
        reply.return_code().ok_or_else(|| self.jvm.explain_load_failure(library, is_path, &reply.text()))
    }

    fn take_log(&self) -> Result<String> {
        let mut bytes = Vec::new();
        if let Some(log) = self.scratch.take(LOG)? {
            // What could be read is all that there is to show.
            let _ = log.take(MAX_LOG_BYTES).read_to_end(&mut bytes);
        }
        Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
    }
}
