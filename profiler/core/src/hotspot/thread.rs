//! A `JavaThread*`: its stack, its state, and where it last left Java code.

use std::ops::Range;

use super::tables::{Field, Missing, Tables};
use crate::os::Tid;
use crate::os::memory::{Address, Memory};

/// Enough of a frame to find its caller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    pub pc: Address,
    /// For compiled code: as the frame had it before any callee or adapter stretched it.
    pub sp: Address,
    pub fp: Address,
}

#[derive(Clone, Debug)]
pub struct ThreadLayout {
    state: Field,
    /// With the state of transition that older releases have.
    in_java_states: [u64; 2],
    blocked_state: u64,
    stack_base: Field,
    stack_size: Field,
    anchor: u64,
    wrapper_anchor: u64,
    anchor_sp: Field,
    anchor_pc: Field,
    anchor_fp: Field,
    deoptimisation: Field,
    /// In a `vframeArray`: the frame being replaced, its caller, and the size of either.
    deoptimised_frames: Option<[u64; 3]>,
}

impl ThreadLayout {
    pub fn new(tables: &Tables) -> Result<Self, Missing> {
        let offset = |name: &str| tables.field(name).map(|field| field.offset);
        let deoptimised_frames = || {
            Ok::<_, Missing>([
                offset("vframeArray::_original")?,
                offset("vframeArray::_caller")?,
                tables.size("frame")?,
            ])
        };
        let in_java = tables.constant("_thread_in_Java")?;
        Ok(Self {
            state: tables.field("JavaThread::_thread_state")?,
            in_java_states: [in_java, tables.constant("_thread_in_Java_trans").unwrap_or(in_java)],
            blocked_state: tables.constant("_thread_blocked")?,
            stack_base: tables.field("JavaThread::_stack_base")?,
            stack_size: tables.field("JavaThread::_stack_size")?,
            anchor: offset("JavaThread::_anchor")?,
            wrapper_anchor: offset("JavaCallWrapper::_anchor")?,
            anchor_sp: tables.field("JavaFrameAnchor::_last_Java_sp")?,
            anchor_pc: tables.field("JavaFrameAnchor::_last_Java_pc")?,
            anchor_fp: tables.field("JavaFrameAnchor::_last_Java_fp")?,
            deoptimisation: tables.field("JavaThread::_vframe_array_head")?,
            deoptimised_frames: deoptimised_frames().ok(),
        })
    }

    pub fn stack(&self, memory: impl Memory, thread: Address) -> Option<Range<Address>> {
        let base = self.stack_base.pointer(memory, thread)?;
        Some(base - self.stack_size.unsigned(memory, thread)?..base)
    }

    pub fn is_in_java(&self, memory: impl Memory, thread: Address) -> bool {
        self.state.unsigned(memory, thread).is_some_and(|state| self.in_java_states.contains(&state))
    }

    /// In `park`, `sleep`, `wait` or for a monitor. A thread in a native method may be doing anything.
    pub fn is_blocked(&self, memory: impl Memory, thread: Address) -> bool {
        self.state.unsigned(memory, thread) == Some(self.blocked_state)
    }

    /// For [`Self::is_blocked`] and [`Self::anchor`].
    pub fn prefetch(&self, memory: impl Memory, thread: Address) {
        [self.state.offset, self.anchor].into_iter().for_each(|offset| memory.prefetch(thread + offset));
    }

    /// The newest Java frame of a thread that has left Java code.
    pub fn anchor(&self, memory: impl Memory, thread: Address) -> Option<Frame> {
        self.read_anchor(memory, thread + self.anchor)
    }

    /// The Java frame below a call into Java, given that call's `JavaCallWrapper`.
    pub fn saved_anchor(&self, memory: impl Memory, wrapper: Address) -> Option<Frame> {
        self.read_anchor(memory, wrapper + self.wrapper_anchor)
    }

    fn read_anchor(&self, memory: impl Memory, anchor: Address) -> Option<Frame> {
        let sp = self.anchor_sp.pointer(memory, anchor)?.non_null()?;
        let pc = self
            .anchor_pc
            .pointer(memory, anchor)?
            .non_null()
            .or_else(|| memory.pointer(sp + memory.words(-1)))?;
        Some(Frame { pc, sp, fp: self.anchor_fp.pointer(memory, anchor)? })
    }

    /// The JVM's record of a compiled frame that it is now replacing with interpreted ones.
    pub fn deoptimisation(&self, memory: impl Memory, thread: Address) -> Option<Address> {
        self.deoptimisation.pointer(memory, thread)?.non_null()
    }

    pub fn knows_deoptimisation(&self) -> bool {
        self.deoptimised_frames.is_some()
    }

    /// From such a record: the frame being replaced, and its caller.
    pub fn deoptimised_frames(&self, memory: impl Memory, record: Address) -> Option<[Frame; 2]> {
        let [original, caller, size] = self.deoptimised_frames?;
        // A `frame` starts with sp and pc, and ends with fp and the unextended sp.
        let frame = |start: Address| {
            let [pc, fp, sp] =
                [memory.words(1), size.wrapping_add(memory.words(-2)), size.wrapping_add(memory.words(-1))]
                    .map(|offset| memory.pointer(start + offset));
            Some(Frame { pc: pc?, sp: sp?, fp: fp? })
        };
        Some([frame(record + original)?, frame(record + caller)?])
    }
}

/// The kernel's id of any of the JVM's threads.
pub fn tid(tables: &Tables, memory: impl Memory, thread: Address) -> Option<Tid> {
    let os_thread = Address(tables.member(memory, thread, "JavaThread::_osthread").ok()?);
    tables
        .member(memory, os_thread, "OSThread::_thread_id")
        .ok()
        .map(|tid| tid as Tid)
        .filter(|&tid| tid != 0)
}
