//! What the operating system says about a process.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;

use super::owner::Owner;
pub use os::{Process, all_pids, peer_pid};
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Status {
    pub name: String,
    pub state: State,
    /// Differs from the id that was asked for when that was a thread's.
    pub pid: u32,
    /// The pid in the process's own namespace.
    pub inner_pid: u32,
    pub parent: u32,
    pub tracer: Option<u32>,
    pub owner: Owner,
    pub catches_sigquit: bool,
    /// Since some fixed moment. Unlike the age, it orders processes the same way each time.
    pub started: Duration,
    pub age: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    Stopped,
    Zombie,
}

const SIGQUIT_BIT: u64 = 1 << (libc::SIGQUIT - 1);

fn split_at_nuls(bytes: &[u8]) -> Vec<String> {
    bytes.split(|&byte| byte == 0).map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

impl Process {
    pub fn is_alive(&self) -> bool {
        self.status().is_ok_and(|status| status.state != State::Zombie)
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.environment()
            .iter()
            .find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    }
}
