//! The one way to read memory that may be invalid.
//!
//! When the read faults, our handler makes it return a failure. Every other fault goes to the JVM untouched.

mod load;

use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};

use super::context::SignalContext;
use super::memory::{Address, Memory};

/// The memory of this process. Holding one proves that the fault handler is installed.
#[derive(Clone, Copy, Debug)]
pub struct Guarded(());

impl Guarded {
    /// Call this only once the JVM has installed its own handlers, or it would replace ours.
    pub fn install() -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            super::LoadedLibrary::pin_self();
            FAULTS.iter().for_each(|(signal, previous)| interpose(*signal, previous));
        });
        Self(())
    }

    /// Whether a fault would reach our handler. With the signal blocked it would end the process.
    pub fn is_usable_in(context: &SignalContext) -> bool {
        !FAULTS.iter().any(|(signal, _)| context.blocks(*signal))
    }

    /// For code that may run on a thread which has blocked all signals, as many native libraries' do.
    #[cfg(target_os = "linux")]
    pub fn with_faults_unblocked<T>(work: impl FnOnce() -> T) -> T {
        // SAFETY: the sets are plain data, and only the calling thread's mask changes, until `work` is done.
        unsafe {
            let (mut faults, mut before) = std::mem::zeroed();
            FAULTS.iter().for_each(|(signal, _)| _ = libc::sigaddset(&mut faults, *signal));
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &faults, &mut before);
            let result = work();
            if FAULTS.iter().any(|(signal, _)| libc::sigismember(&before, *signal) == 1) {
                libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
            }
            result
        }
    }
}

impl Memory for Guarded {
    const POINTER: u64 = size_of::<usize>() as u64;

    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    #[inline]
    fn prefetch(self, address: Address) {
        // SAFETY: the instruction is only a hint, and never faults.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("prefetcht0 [{}]", in(reg) address.0, options(nostack, readonly, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address.0, options(nostack, readonly, preserves_flags));
        }
    }

    #[inline]
    fn aligned(self, address: Address) -> Option<u64> {
        // Small numbers and most garbage are refused without the cost of a fault.
        const LOWEST: u64 = 0x1_0000;
        const HIGHEST: u64 = if usize::BITS == 64 { 1 << 48 } else { 1 << 32 };
        if !(LOWEST..HIGHEST).contains(&address.0) {
            return None;
        }
        let low = load::word(self, address.0 as usize)? as u64;
        Some(if usize::BITS == 64 {
            low
        } else {
            low | (load::word(self, address.0 as usize + 4)? as u64) << 32
        })
    }
}

/// SIGBUS comes from a mapped file that was truncated, and on macOS from protected pages.
static FAULTS: [(c_int, OnceLock<libc::sigaction>); 2] =
    [(libc::SIGSEGV, OnceLock::new()), (libc::SIGBUS, OnceLock::new())];

fn interpose(signal: c_int, previous: &OnceLock<libc::sigaction>) {
    type SetAction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
    // libjsig's `sigaction` would put us behind the JVM, in the one place that the next library takes over.
    let in_libc = super::LoadedLibrary::libc().and_then(|libc| libc.symbol(c"sigaction"));
    // SAFETY: libc's function has that type. An action is plain data, and our handler lives in a pinned library.
    unsafe {
        let sigaction = in_libc.map_or(libc::sigaction as SetAction, |function| {
            std::mem::transmute::<*mut c_void, SetAction>(function.as_ptr())
        });
        let mut action = std::mem::zeroed();
        sigaction(signal, std::ptr::null(), &mut action);
        previous.get_or_init(|| action);
        // The mask and flags stay, so the previous handler runs exactly as it did without us.
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = (action.sa_flags | libc::SA_SIGINFO) & !libc::SA_RESETHAND;
        sigaction(signal, &action, std::ptr::null_mut());
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, raw_context: *mut c_void) {
    // SAFETY: the kernel passes a valid context to an SA_SIGINFO handler.
    let mut context = unsafe { SignalContext::from_raw(raw_context) };
    if load::recover(&mut context) {
        return;
    }
    let Some(previous) = FAULTS.iter().find(|fault| fault.0 == signal).and_then(|fault| fault.1.get()) else {
        return;
    };
    match previous.sa_sigaction {
        // SAFETY: both calls are async-signal-safe. The signal then takes its default course.
        libc::SIG_DFL | libc::SIG_IGN => unsafe {
            libc::sigaction(signal, previous, std::ptr::null_mut());
            libc::raise(signal);
        },
        // SAFETY: the value is a handler's address. One that takes only the signal's number
        // ignores the other two arguments in every C calling convention that we build for.
        handler => unsafe {
            std::mem::transmute::<usize, super::signal::Handler>(handler)(signal, info, raw_context)
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_up_to_the_edge_of_a_mapping_and_fails_beyond_it() {
        const HALF: usize = 1 << 16;
        let memory = Guarded::install();
        // SAFETY: a new private mapping, written only in its accessible half and never unmapped.
        let edge = unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
            let start = libc::mmap(std::ptr::null_mut(), 2 * HALF, libc::PROT_NONE, flags, -1, 0);
            assert_eq!(libc::mprotect(start, HALF, libc::PROT_READ | libc::PROT_WRITE), 0);
            start.cast::<u8>().add(HALF - 10).cast::<[u8; 10]>().write(*b"0123456789");
            Address::of(start) + HALF as u64
        };

        assert_eq!(memory.to_vec(edge - 10, 10).unwrap(), b"0123456789");
        assert_eq!(memory.unsigned(edge - 9, 2), Some(u64::from(u16::from_le_bytes(*b"12"))));
        assert_eq!(memory.byte(edge), None);
        assert_eq!(memory.unsigned(edge - 1, 2), None);
        assert_eq!(memory.pointer(Address::NULL), None);
        assert_eq!(memory.pointer(Address(u64::MAX - 7)), None);

        assert!(memory.to_vec(edge - 50_000, 50_000).unwrap().ends_with(b"\x000123456789"));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_wild_length_takes_no_memory() {
        let peak_kibibytes = || {
            // SAFETY: `rusage` is plain data, which the call fills.
            unsafe {
                let mut usage: libc::rusage = std::mem::zeroed();
                assert_eq!(libc::getrusage(libc::RUSAGE_SELF, &mut usage), 0);
                usage.ru_maxrss
            }
        };
        let before = peak_kibibytes();
        assert_eq!(Guarded::install().to_vec(Address::NULL, 1 << 30), None);
        assert!(peak_kibibytes() - before < 512 << 10);
    }
}
