//! Sampling signals: choosing one, handling it, and the process-wide CPU timer.

use std::ffi::{c_int, c_void};
use std::io;

pub type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

fn current_action(signal: c_int) -> libc::sigaction {
    // SAFETY: `sigaction` is plain data, and a null new action only reads the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

/// Whether `handler` may take the signal without displacing anyone.
pub fn is_free_for(signal: c_int, handler: Handler) -> bool {
    [libc::SIG_DFL, libc::SIG_IGN, handler as usize].contains(&current_action(signal).sa_sigaction)
}

/// The preferred signal, or else another that nobody handles.
pub fn find_free(preferred: c_int, handler: Handler) -> Option<c_int> {
    // Real-time signals come last, because they queue up while a thread blocks them.
    #[cfg(target_os = "linux")]
    let others =
        [libc::SIGSTKFLT, libc::SIGPWR].into_iter().chain(libc::SIGRTMIN() + 4..libc::SIGRTMAX() - 4);
    #[cfg(target_os = "macos")]
    let others = [libc::SIGEMT, libc::SIGINFO];
    std::iter::once(preferred).chain(others).find(|&signal| is_free_for(signal, handler))
}

/// The handler is never removed: a signal that arrived late would end the process.
pub fn install(signal: c_int, handler: Handler) -> io::Result<()> {
    // SAFETY: the action is initialised before use, and the handler lives in a pinned library.
    let result = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        // A goroutine's stack has no room for a signal, so a library in Go adds this flag to the handlers that it
        // finds, and has it on SIGPIPE. It is not set always, since others' signal stacks are too small for us.
        let own_stack = current_action(libc::SIGPIPE).sa_flags & libc::SA_ONSTACK;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | own_stack;
        // Nothing but a fault interrupts a sample, so samples never nest on a small stack.
        libc::sigfillset(&mut action.sa_mask);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP] {
            libc::sigdelset(&mut action.sa_mask, fault);
        }
        libc::sigaction(signal, &action, std::ptr::null_mut())
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Sends SIGPROF each time the process has used this much CPU. Zero stops the timer.
pub fn set_process_timer(interval_nanos: u64) -> io::Result<()> {
    unsafe extern "C" {
        fn setitimer(which: c_int, new: *const libc::itimerval, old: *mut libc::itimerval) -> c_int;
    }
    let micros = interval_nanos.div_ceil(1000);
    let period = libc::timeval { tv_sec: (micros / 1_000_000) as _, tv_usec: (micros % 1_000_000) as _ };
    let timer = libc::itimerval { it_interval: period, it_value: period };
    // SAFETY: the pointers are valid or null.
    let result = unsafe { setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Runs a handler's body and leaves `errno` as the interrupted code had it.
pub fn preserving_errno<T>(body: impl FnOnce() -> T) -> T {
    #[cfg(target_os = "linux")]
    use libc::__errno_location as errno_location;
    #[cfg(target_os = "macos")]
    use libc::__error as errno_location;

    // SAFETY: the location is this thread's, and valid for as long as the thread lives.
    let (errno, saved) = unsafe { (errno_location(), *errno_location()) };
    let result = body();
    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}
