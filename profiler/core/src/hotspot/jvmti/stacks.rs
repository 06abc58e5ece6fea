//! JVMTI for the stacks of other threads.

use std::ptr::null_mut;

use jni_sys::jobject;

use super::{Jvmti, JvmtiError, MethodId};
use crate::hotspot::call_trace::CallFrame;
use crate::hotspot::jni::{Jni, Local, Object};
use crate::os::memory::Address;

const STATE_ALIVE: i32 = 1;
const STATE_RUNNABLE: i32 = 4;
const STATE_BLOCKED: i32 = 0x400;

pub struct ThreadStack {
    pub is_runnable: bool,
    /// It waits to enter a monitor.
    pub is_blocked: bool,
    pub is_alive: bool,
    /// Leaf first.
    pub frames: Vec<CallFrame>,
}

/// A `jvmtiFrameInfo`.
#[repr(C)]
pub(super) struct FrameInfo(MethodId, i64);

impl From<&FrameInfo> for CallFrame {
    fn from(frame: &FrameInfo) -> Self {
        Self { method: frame.0, bytecode_index: frame.1 as i32 }
    }
}

#[repr(C)]
pub(super) struct StackInfo {
    thread: jobject,
    state: i32,
    frames: *const FrameInfo,
    frame_count: i32,
}

impl Jvmti {
    /// The top frames of each platform thread. Empty on failure.
    pub fn all_stacks<'a>(self, jni: Jni<'a>, most_frames: usize) -> Vec<(Local<'a>, ThreadStack)> {
        let stacks =
            self.stacks(|stacks, count| call!(self, GetAllStackTraces(most_frames as i32, stacks, count)));
        jni.expect_locals(stacks.len());
        // SAFETY: this function gives each thread as a new local reference.
        let own = |(thread, stack)| Some((unsafe { Local::from_raw(jni, thread) }?, stack));
        stacks.into_iter().filter_map(own).collect()
    }

    /// The top frames of these threads, in their order. Empty on failure.
    pub fn stacks_of<'a, 'b: 'a>(
        self,
        threads: impl Iterator<Item = &'a Object<'b>>,
        most_frames: usize,
    ) -> Vec<ThreadStack> {
        let threads: Vec<_> = threads.map(Object::raw).collect();
        let stacks = self.stacks(|stacks, count| {
            *count = threads.len() as i32;
            call!(self, GetThreadListStackTraces(*count, threads.as_ptr(), most_frames as i32, stacks))
        });
        stacks.into_iter().map(|(_, stack)| stack).collect()
    }

    /// The top frames of one thread. From JDK 16 on, this needs no safepoint.
    pub fn stack_of(self, thread: &Object, most_frames: usize) -> Option<ThreadStack> {
        self.stacks_of([thread].into_iter(), most_frames).pop().filter(|stack| stack.is_alive)
    }

    fn stacks(
        self,
        take: impl FnOnce(&mut *mut StackInfo, &mut i32) -> Result<(), JvmtiError>,
    ) -> Vec<(jobject, ThreadStack)> {
        let (mut stacks, mut count) = (null_mut(), 0);
        if take(&mut stacks, &mut count).is_err() || stacks.is_null() {
            return Vec::new();
        }
        let copy = |stack: &StackInfo| {
            // SAFETY: the stack has that many frames, in the block that is freed below.
            let frames =
                (0..stack.frame_count as usize).map(|index| unsafe { &*stack.frames.add(index) }.into());
            let [is_runnable, is_blocked, is_alive] =
                [STATE_RUNNABLE, STATE_BLOCKED, STATE_ALIVE].map(|bit| stack.state & bit != 0);
            (stack.thread, ThreadStack { is_runnable, is_blocked, is_alive, frames: frames.collect() })
        };
        // SAFETY: JVMTI allocated `count` stacks.
        let copies = unsafe { std::slice::from_raw_parts(stacks, count as usize) }.iter().map(copy).collect();
        self.free(Address::of(stacks));
        copies
    }
}
