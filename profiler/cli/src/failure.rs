//! How the attach tools fail and talk.

use std::fmt::{self, Display};
use std::io::Write;
use std::process::ExitCode;

pub type Result<T> = std::result::Result<T, Failure>;

pub const INTERRUPTED: &str = "Interrupted";

/// What went wrong, and what to do about it.
#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: String,
    pub cure: String,
    pub exit_code: u8,
}

impl Failure {
    pub fn new(cause: impl Display, cure: impl Display) -> Self {
        Self { cause: cause.to_string(), cure: cure.to_string(), exit_code: 1 }
    }

    pub fn with_exit_code(self, exit_code: u8) -> Self {
        Self { exit_code, ..self }
    }

    pub fn is_interruption(&self) -> bool {
        self.cause.ends_with(INTERRUPTED)
    }

    /// Puts a phrase that scripts may match in front of the cause.
    pub fn under(self, heading: &str) -> Self {
        Self { cause: format!("{heading}: {}", self.cause), ..self }
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.cause)?;
        self.cure.lines().try_for_each(|line| write!(formatter, "\n  {line}"))
    }
}

pub fn finish(outcome: Result<u8>) -> ExitCode {
    ExitCode::from(outcome.unwrap_or_else(|failure| {
        tell(&failure);
        failure.exit_code
    }))
}

/// Writes a line on stderr. A closed terminal must not keep us from stopping the profiler, so
/// errors are dropped.
pub fn tell(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", printable(&message.to_string()));
}

/// Writes a line on stdout, which a reader such as `head` may have closed.
pub fn show(message: impl Display) {
    let _ = writeln!(std::io::stdout(), "{}", printable(&message.to_string()));
}

/// Messages quote the target, which must not get to drive the caller's terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "?")
}
