//! Runs a command as if nothing stood between it and its caller.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

const RELAYED: [libc::c_int; 6] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];
const TICK: Duration = Duration::from_millis(20);

/// A bit for each of [`RELAYED`] that is yet to be passed on.
static PENDING: AtomicU32 = AtomicU32::new(0);

extern "C" fn remember(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid record, and these signals all have a sender's field.
    let is_from_terminal = unsafe { (*info).si_pid() == 0 && (*info).si_code != 0 };
    // A terminal's keys reach the command too. Its hang-up may reach only us.
    if (!is_from_terminal || signal == libc::SIGHUP)
        && let Some(index) = RELAYED.iter().position(|&relayed| relayed == signal)
    {
        PENDING.fetch_or(1 << index, Relaxed);
    }
}

/// A signal that is ignored stays so, for the command too.
fn set_action(signal: libc::c_int, handler: libc::sighandler_t) {
    // SAFETY: all-zero actions are valid, and our handler only stores to an atomic.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        if action.sa_sigaction != libc::SIG_IGN {
            (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_SIGINFO | libc::SA_RESTART);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Calls `meanwhile` now and then. Signals are passed on, and none of them ends us from here on.
pub fn run(command: &mut Command, meanwhile: impl Fn()) -> io::Result<ExitStatus> {
    RELAYED.into_iter().for_each(|signal| set_action(signal, remember as *const () as libc::sighandler_t));
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let pending = PENDING.swap(0, Relaxed);
        for (_, signal) in RELAYED.into_iter().enumerate().filter(|(index, _)| pending >> index & 1 == 1) {
            // SAFETY: the call has no preconditions. The child has not been waited for, so the id is still its own.
            unsafe { libc::kill(child.id() as libc::pid_t, signal) };
        }
        meanwhile();
        std::thread::sleep(TICK);
    }
}

/// The exit code to end with. If a request to end killed the command, it kills us too, so that a shell's loop stops.
pub fn pass_on(status: ExitStatus) -> u8 {
    let Some(signal) = status.signal() else { return status.code().unwrap_or(1) as u8 };
    if [libc::SIGHUP, libc::SIGINT, libc::SIGTERM].contains(&signal) {
        set_action(signal, libc::SIG_DFL);
        // SAFETY: the call has no preconditions.
        unsafe { libc::raise(signal) };
    }
    128 + signal as u8
}
