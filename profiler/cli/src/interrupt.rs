//! Turns Ctrl-C, `kill` and a lost terminal into a flag, so that every exit path cleans up.

use crate::failure::{Failure, INTERRUPTED, Result};
use std::sync::atomic::{AtomicI32, Ordering};

static SIGNAL: AtomicI32 = AtomicI32::new(0);

extern "C" fn remember(signal: libc::c_int) {
    SIGNAL.store(signal, Ordering::Relaxed);
}

pub fn install() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: all-zero actions are valid, and the handler only stores to an atomic.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            let under_nohup = signal == libc::SIGHUP && action.sa_sigaction == libc::SIG_IGN;
            if !under_nohup {
                action.sa_sigaction = remember as *const () as libc::sighandler_t;
                action.sa_flags = 0;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }
}

/// Fails once for each signal received.
pub fn check() -> Result<()> {
    match SIGNAL.swap(0, Ordering::Relaxed) {
        0 => Ok(()),
        signal => Err(Failure::new(INTERRUPTED, "").with_exit_code(128 + signal as u8)),
    }
}

/// Runs `step` with the signals held back, for a step whose outcome must be known.
pub fn defer<T>(step: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are initialised before they are read.
    let previous = unsafe {
        let (mut held, mut previous) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&mut held);
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            libc::sigaddset(&mut held, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &held, &mut previous);
        previous
    };
    let result = step();
    // SAFETY: `previous` is the mask that the call above returned.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &previous, std::ptr::null_mut()) };
    result
}
