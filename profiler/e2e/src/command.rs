//! A command line that will run under a deadline, and what it printed.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use crate::{DEADLINE, Process};

#[derive(Clone)]
#[must_use]
pub struct Cmd {
    words: Vec<OsString>,
    env: Vec<(OsString, Option<OsString>)>,
    folder: Option<PathBuf>,
    pub(crate) deadline: Duration,
    /// Where a JVM was told to describe its crash.
    pub(crate) crash_log: Option<PathBuf>,
}

impl Cmd {
    pub fn new(program: impl AsRef<OsStr>) -> Cmd {
        let words = vec![program.as_ref().to_owned()];
        Cmd { words, env: Vec::new(), folder: None, deadline: DEADLINE, crash_log: None }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Cmd {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Cmd {
        self.words.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Puts `words` in front, as for `unshare --pid --fork` or `perf record --`.
    pub fn wrapped_in(mut self, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Cmd {
        self.words.splice(..0, words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// From inside a guest, runs the program on the machine outside. Only the words get there.
    pub fn on_host(self) -> Cmd {
        self.wrapped_in(crate::setting("host-runner"))
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Cmd {
        self.env.push((name.as_ref().to_owned(), Some(value.as_ref().to_owned())));
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Cmd {
        self.env.push((name.as_ref().to_owned(), None));
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Cmd {
        self.folder = Some(folder.as_ref().to_owned());
        self
    }

    /// The time after which the process and its children get SIGKILL, and the test fails.
    pub fn deadline(mut self, deadline: Duration) -> Cmd {
        self.deadline = deadline;
        self
    }

    #[track_caller]
    pub fn spawn(self) -> Process {
        Process::start(self)
    }

    /// Runs to the end with an empty standard input, whatever the exit status.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().finish()
    }

    /// Like [`run`](Self::run), but the exit status must be 0.
    #[track_caller]
    pub fn succeed(self) -> Output {
        let output = self.run();
        output.assert_success();
        output
    }

    pub(crate) fn program(&self) -> String {
        self.words[0].to_string_lossy().into_owned()
    }

    pub(crate) fn to_std(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        // The developer's own settings must neither change a result nor send a test's profile anywhere.
        let leaks =
            ["PYROSCOPE_", "OTEL_", "ASPROF_", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"];
        for (name, _) in std::env::vars_os() {
            if leaks.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }
}

impl fmt::Display for Cmd {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.words.join(OsStr::new(" ")).display())
    }
}

/// A finished process. `Display` shows all of it, for the message of an assertion.
pub struct Output {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stdout_bytes: Vec<u8>,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn assert_success(&self) -> &Output {
        assert!(self.status.success(), "{self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Output { command, status, stdout, stderr, .. } = self;
        write!(out, "$ {command}\n{status}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}
