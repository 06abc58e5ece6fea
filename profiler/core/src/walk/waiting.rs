//! Tells, with no system call, that a thread which waits inside the JVM still has the stack that was walked.

use std::ops::Range;

use crate::hotspot::Layout;
use crate::os::memory::{Address, Memory};
use crate::store::Identity;

/// Beyond this, asking the kernel is quicker.
const MOST_BYTES: u64 = 4096;

pub struct Waiting<'a> {
    jvm: &'a Layout,
    thread: Address,
    /// Its Java frames.
    frames: Range<Address>,
    content: Identity,
}

impl<'a> Waiting<'a> {
    /// `end` is from [`Caches::stack_end`](super::Caches::stack_end). The thread must not have run since that walk.
    pub fn new(memory: impl Memory, jvm: &'a Layout, thread: Address, end: Address) -> Option<Self> {
        let start = jvm.thread.anchor(memory, thread)?.sp;
        let frames = Some(start..end).filter(|_| end - start <= MOST_BYTES)?;
        Self { jvm, thread, frames, content: Identity::new(0) }.renewed(memory)
    }

    /// For after a collection, which changes the references in a stack that has not moved.
    pub fn renewed(self, memory: impl Memory) -> Option<Self> {
        Some(Self { content: self.read(memory)?, ..self })
    }

    /// The thread may have run meanwhile, but then it has come back to the very same frames.
    pub fn is_unchanged(&self, memory: impl Memory) -> bool {
        self.read(memory) == Some(self.content)
    }

    /// Each thread has pages of its own, which have left the caches by the next look.
    pub fn prefetch(&self, memory: impl Memory) {
        self.jvm.thread.prefetch(memory, self.thread);
        self.every(64).for_each(|line| memory.prefetch(line));
    }

    fn every(&self, bytes: usize) -> impl Iterator<Item = Address> {
        (self.frames.start.0..self.frames.end.0).step_by(bytes).map(Address)
    }

    fn read(&self, memory: impl Memory) -> Option<Identity> {
        let Self { jvm, thread, frames, .. } = self;
        let is_blocked = jvm.thread.is_blocked(memory, *thread);
        let anchor =
            jvm.thread.anchor(memory, *thread).filter(|anchor| is_blocked && anchor.sp == frames.start)?;
        let start = Identity::new(b'w').with(anchor.pc.0).with(anchor.fp.0);
        self.every(memory.word() as usize)
            .try_fold(start, |content, word| Some(content.with(memory.pointer(word)?.0)))
    }
}
