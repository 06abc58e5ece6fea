//! Hooks a library before its first function is called, `JNI_OnLoad` included: whoever loads one must ask `dlsym` for it.
//!
//! `dlopen` itself cannot be wrapped, as it searches by its caller's path. `dlsym` too looks at its caller, for
//! `RTLD_NEXT`, but our work comes before the call. So the hook can end in a jump, and leave no trace.

use std::arch::naked_asm;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pyrite_core::native::hook::Hook;
use pyrite_core::native::imports::Family;
use pyrite_core::os::guarded::Guarded;
use pyrite_core::os::{self, signal};

use super::{IDLE, STATE};
use crate::hooks;
use crate::sampling::libraries;

static DLSYM: Hook = Hook::new(c"dlsym", [dlsym_hook as _; _]);
static HOOKS: [&Hook; 1] = [&DLSYM];
pub static FAMILY: Family = Family::new(&HOOKS).needing_originals();
/// In a forked child our threads are gone, and one of them may have held a lock.
static PROCESS: AtomicU32 = AtomicU32::new(0);

pub fn watch() {
    PROCESS.store(std::process::id(), Relaxed);
    // The worker's ticks find the libraries that this misses.
    hooks::add(&FAMILY, None);
}

/// Returns the function to go on to.
extern "C" fn before_lookup(handle: *mut c_void) -> *mut c_void {
    os::align_stack();
    // An allocator may ask for the others from inside `malloc`.
    let is_library = handle != libc::RTLD_DEFAULT && handle != libc::RTLD_NEXT;
    if is_library && STATE.interval.load(Relaxed) != IDLE && PROCESS.load(Relaxed) == std::process::id() {
        let take_in = || os::catch_panic(libraries::take_in_changes);
        if signal::preserving_errno(|| Guarded::with_faults_unblocked(take_in)) == Some(true) {
            // SAFETY: the call has no preconditions. musl would give the caller the errors of our own lookups.
            unsafe { libc::dlerror() };
        }
    }
    DLSYM.original().as_ptr()
}

/// Keeps both arguments and the return address as they came.
#[unsafe(naked)]
unsafe extern "C" fn dlsym_hook() {
    cfg_select! {
        target_arch = "x86_64" => {
            naked_asm!("push rdi", "push rsi", "push rax", "call {}", "pop rcx", "pop rsi", "pop rdi", "jmp rax", sym before_lookup)
        }
        target_arch = "x86" => {
            naked_asm!("sub esp, 8", "push dword ptr [esp + 12]", "call {}", "add esp, 12", "jmp eax", sym before_lookup)
        }
        target_arch = "aarch64" => {
            naked_asm!(
                "stp x29, x30, [sp, #-32]!",
                "stp x0, x1, [sp, #16]",
                "bl {}",
                "mov x16, x0",
                "ldp x0, x1, [sp, #16]",
                "ldp x29, x30, [sp], #32",
                "br x16",
                sym before_lookup
            )
        }
        target_arch = "arm" => {
            naked_asm!("push {{r0-r2, lr}}", "bl {}", "mov r12, r0", "pop {{r0-r2, lr}}", "bx r12", sym before_lookup)
        }
    }
}
