//! Ties a recording to a program outside the JVM, which keeps touching a file. However that ends, so does the recording.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

const PERIOD: Duration = Duration::from_millis(500);
/// Checks are counted rather than time, so that a lease outlasts a suspension of both sides.
const MOST_IDLE_CHECKS: u32 = 20;

pub struct Lease {
    path: PathBuf,
    touched: SystemTime,
    idle_checks: u32,
    checked: Instant,
}

impl Lease {
    pub fn take(path: &str) -> std::io::Result<Self> {
        let touched = std::fs::metadata(path)?.modified()?;
        Ok(Self { path: path.into(), touched, idle_checks: 0, checked: Instant::now() })
    }

    pub fn check(&mut self) {
        if self.checked.elapsed() < PERIOD {
            return;
        }
        self.checked = Instant::now();
        match self.path.metadata().and_then(|file| file.modified()) {
            Ok(touched) if touched != self.touched => (self.touched, self.idle_checks) = (touched, 0),
            Ok(_) => self.idle_checks += 1,
            Err(_) => self.idle_checks = MOST_IDLE_CHECKS,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.idle_checks >= MOST_IDLE_CHECKS
    }
}
