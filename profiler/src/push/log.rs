//! Messages about uploads: on standard error with a timestamp, or to the application's logger.
//!
//! The logger is the application's code, so it must not run under a lock of ours. A message for it waits in a queue,
//! until a thread that holds none forwards it.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::{Arc, Mutex};

use pyrite_core::os::{self, clock};
use pyrite_options::{Arguments, LogLevel, LogTarget};

use super::jvm;

/// Past this, the logger is taken to be stuck, and messages go to standard error.
const MOST_WAITING: usize = 256;

static WAITING: Mutex<VecDeque<Message>> = Mutex::new(VecDeque::new());

#[derive(Clone)]
pub struct Log {
    pub least: LogLevel,
    /// The log of the recording that is uploaded, which keeps the errors for `status`.
    pub recording: Option<Arc<crate::log::Log>>,
}

struct Message {
    level: LogLevel,
    text: String,
    /// Whether it is for standard error, if the logger does not get it.
    is_wanted: bool,
}

impl Log {
    /// A command with a log file, as from `asprof`, has someone waiting to read them.
    pub fn warn_of_settings(&self, arguments: &Arguments, warnings: &[String]) {
        for warning in warnings {
            match arguments.log.target {
                LogTarget::File(_) => crate::log::log!(Warn, "{warning}"),
                _ => self.write(LogLevel::Warn, warning),
            }
        }
    }

    pub fn write(&self, level: LogLevel, text: &str) {
        // Servers' words are quoted, and must not forge lines of their own.
        let message =
            Message { level, text: text.replace(char::is_control, " "), is_wanted: level >= self.least };
        if let Some(recording) = self.recording.as_ref().filter(|_| level >= LogLevel::Warn) {
            recording.remember(level, &message.text);
        }
        let mut waiting = os::lock(&WAITING);
        if jvm::is_forwarding() && waiting.len() < MOST_WAITING {
            waiting.push_back(message);
        } else {
            drop(waiting);
            message.print();
        }
    }
}

/// The caller holds no lock of ours.
pub fn forward_waiting_messages() {
    let next = || os::lock(&WAITING).pop_front();
    while let Some(message) = next() {
        if !jvm::forward_message(message.level, &message.text) {
            message.print();
        }
    }
}

impl Message {
    fn print(&self) {
        let Self { level, text, is_wanted: true } = self else { return };
        let (now, millis) = (clock::local_time(), clock::epoch_nanos() / 1_000_000 % 1000);
        let line = format!(
            "{}-{:02}-{:02} {:02}:{:02}:{:02}.{millis:03} [{}] {text}\n",
            now.tm_year + 1900,
            now.tm_mon + 1,
            now.tm_mday,
            now.tm_hour,
            now.tm_min,
            now.tm_sec,
            format!("{level:?}").to_uppercase()
        );
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
