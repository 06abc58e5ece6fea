//! A line on the terminal that says how far a long input has been read.

use std::io::{self, IsTerminal, Read, Write};
use std::time::{Duration, Instant};

use crate::failure::printable;

pub struct Progress<R> {
    input: R,
    name: String,
    length: Option<u64>,
    done: u64,
    /// `None` if there is no terminal.
    next_update: Option<Instant>,
    is_shown: bool,
}

impl<R> Progress<R> {
    pub fn new(input: R, name: &str, length: Option<u64>) -> Self {
        let next_update = io::stderr().is_terminal().then(|| Instant::now() + Duration::from_millis(500));
        Progress { input, name: printable(name), length, done: 0, next_update, is_shown: false }
    }
}

impl<R: Read> Read for Progress<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.done += length as u64;
        if self.next_update.is_some_and(|due| Instant::now() >= due) {
            (self.next_update, self.is_shown) = (Some(Instant::now() + Duration::from_millis(100)), true);
            let share =
                self.length.map(|length| format!(" ({}%)", self.done * 100 / length.max(self.done).max(1)));
            let _ = write!(
                io::stderr(),
                "\rReading {}: {} MiB{}",
                self.name,
                self.done >> 20,
                share.unwrap_or_default()
            );
        }
        Ok(length)
    }
}

impl<R> Drop for Progress<R> {
    fn drop(&mut self) {
        if self.is_shown {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
