//! A timer on one thread's CPU clock.
//!
//! It fires only while the thread runs, at a kernel tick, so it does not wake a blocked call.

use std::ffi::{c_int, c_long};
use std::io;

use crate::os::Tid;

/// Made with raw system calls: libc's `timer_t` differs between glibc and musl.
pub struct CpuTimer(c_int);

impl CpuTimer {
    pub fn new(tid: Tid, signal: c_int) -> io::Result<Self> {
        let mut id: c_int = 0;
        // SAFETY: `sigevent` is plain data, and both pointers outlive the call.
        let result = unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = signal;
            event.sigev_notify_thread_id = tid as c_int;
            libc::syscall(
                libc::SYS_timer_create,
                super::threads::cpu_clock(tid),
                &raw const event,
                &raw mut id,
            )
        };
        if result == 0 { Ok(Self(id)) } else { Err(io::Error::last_os_error()) }
    }

    /// Fires after `first_nanos` of CPU time, then every `interval_nanos` unless that is 0.
    pub fn arm(&self, first_nanos: u64, interval_nanos: u64) -> io::Result<()> {
        let split = |nanos: u64| [(nanos / 1_000_000_000) as c_long, (nanos % 1_000_000_000) as c_long];
        let times = [split(interval_nanos), split(first_nanos)];
        // SAFETY: `times` has the layout of this call's `itimerspec`, and the old value is not asked for.
        let result = unsafe { libc::syscall(libc::SYS_timer_settime, self.0, 0, &raw const times, 0_usize) };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

impl Drop for CpuTimer {
    fn drop(&mut self) {
        // SAFETY: the id is ours, and is deleted once.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}

/// How many periods a timer's signal stands for: more than one if the period is below the kernel's tick.
pub fn periods(info: &libc::siginfo_t) -> u64 {
    if info.si_code != libc::SI_TIMER {
        return 1;
    }
    // SAFETY: a timer's signal holds its overrun count where other signals hold the sender's uid.
    1 + u64::from(unsafe { info.si_uid() })
}
