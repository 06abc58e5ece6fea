//! The JVM's tables and JVMTI, typed.
//!
//! The views (`code`, `method`, `thread`, `continuation`) are safe code over a [`Memory`], and are
//! fit for a signal handler. The rest calls into the JVM and is not.
//!
//! [`Memory`]: crate::os::memory::Memory

pub mod call_trace;
pub mod code;
mod concurrent_set;
pub mod continuation;
mod counters;
pub mod current;
pub mod flags;
pub mod heap;
pub mod jni;
pub mod jvmti;
pub mod method;
pub mod monitor;
pub mod object;
pub mod rebind;
pub mod stubs;
pub mod tables;
pub mod thread;
pub mod virtual_threads;
pub mod vm;

use code::CodeLayout;
use continuation::ContinuationLayout;
use heap::Mirrors;
use method::MethodLayout;
use object::ObjectLayout;
use tables::Field;
use thread::ThreadLayout;

/// All that our own walker needs to know about one JVM.
pub struct Layout {
    pub code: CodeLayout,
    pub method: MethodLayout,
    pub thread: ThreadLayout,
    /// Counts the collections that have begun, if no class is unloaded without one. Read it from the null object.
    pub collections: Option<Field>,
    pub object: Option<ObjectLayout>,
    pub mirrors: Option<Mirrors>,
    /// The pointers that lead from a compiler thread to the `Method*` that it compiles.
    pub compile_task: Option<[Field; 3]>,
    /// Absent before JDK 21.
    pub continuation: Option<ContinuationLayout>,
}
