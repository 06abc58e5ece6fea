//! The calling thread's `Thread*`, for the threads that JVMTI hides, such as the compilers'.

use std::sync::OnceLock;

use super::Layout;
use super::jni::Jni;
use crate::os::memory::{Address, Memory};

/// Under which HotSpot keeps it.
static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

/// Makes [`thread`] work, and tells whether it does. The interface proves that the JVM knows the caller.
pub fn find_key(_: Jni, memory: impl Memory, jvm: &Layout) -> bool {
    // SAFETY: the call takes no pointer.
    let count = unsafe { libc::sysconf(libc::_SC_THREAD_KEYS_MAX) }.max(0) as libc::pthread_key_t;
    let is_own = |thread| {
        jvm.thread.stack(memory, thread).is_some_and(|it| it.contains(&Address::of(&raw const count)))
    };
    let found = KEY.get().copied().or_else(|| (0..count).find(|&key| value(key).is_some_and(is_own)));
    found.inspect(|&key| _ = KEY.set(key)).is_some()
}

/// Safe in a signal handler.
pub fn thread() -> Option<Address> {
    value(*KEY.get()?)
}

fn value(key: libc::pthread_key_t) -> Option<Address> {
    // SAFETY: each C library gives null for a key below its limit that was never made.
    Address::of(unsafe { libc::pthread_getspecific(key) }).non_null()
}
