//! The older frames of a virtual thread, which stay frozen in heap chunks until it returns to them.

use std::ops::Range;

use super::interpreted::CALLER_SP_SLOT;
use super::{Position, Step, Walker};
use crate::hotspot::Layout;
use crate::hotspot::code::Blob;
use crate::hotspot::continuation::{ChunkLayout, ContinuationLayout};
use crate::hotspot::thread::Frame;
use crate::os::memory::{Address, Memory};
use crate::store::Marker;

/// Where a walk is among the continuations that its thread has mounted. All null if there are none.
#[derive(Default)]
pub struct Cursor {
    /// The `ContinuationEntry` of the frames being walked; it is the top of `enterSpecial`'s frame.
    entry: Address,
    link_offset: u64,
    enter_blob: Address,
    yield_blob: Address,
    /// Frames are being copied to the heap, where they would be seen a second time.
    is_freezing: bool,
    /// The pc at which the thread left Java code.
    anchor_pc: Address,
}

impl Cursor {
    pub fn new(memory: impl Memory, jvm: &Layout, thread: Address) -> Self {
        let mounted = jvm.continuation.as_ref().and_then(|layout| {
            let entry = layout.entry(memory, thread)?;
            Some(Self {
                entry,
                link_offset: ContinuationLayout::link_offset(
                    memory,
                    entry,
                    &jvm.thread.stack(memory, thread)?,
                )?,
                enter_blob: memory.pointer(layout.enter_code)?,
                yield_blob: memory.pointer(layout.yield_code)?,
                is_freezing: false,
                anchor_pc: jvm.thread.anchor(memory, thread).unwrap_or_default().pc,
            })
        });
        mounted.unwrap_or_default()
    }

    pub fn is_entry(&self, blob: Address) -> bool {
        blob == self.enter_blob
    }

    pub fn is_special(&self, blob: Address) -> bool {
        self.is_entry(blob) || blob == self.yield_blob
    }

    /// Takes note of a compiled frame, and corrects it if it is where a continuation was entered:
    /// thawed frames bring their own stack arguments, which shift the stack pointer.
    #[inline]
    pub fn pass(&mut self, memory: impl Memory, blob: Address, frame: Frame, position: Position) -> Frame {
        self.is_freezing |= blob == self.yield_blob;
        if !self.is_entry(blob) || position == Position::Leaf || self.entry.is_null() {
            return frame;
        }
        let sp = self.entry;
        (self.entry, self.is_freezing) = (memory.pointer(sp + self.link_offset).unwrap_or_default(), false);
        Frame { sp, ..frame }
    }
}

impl<M: Memory> Walker<'_, M> {
    pub(super) fn is_return_barrier(jvm: &Layout, pc: Address) -> bool {
        jvm.continuation.as_ref().is_some_and(|layout| layout.return_barrier == pc)
    }

    /// `None` unless the frame is in one of the stubs that thaw frames.
    pub(super) fn continuation_step(
        &mut self,
        jvm: &Layout,
        blob: Blob<'_, M>,
        frame: Frame,
        position: Position,
    ) -> Option<Step> {
        let layout = jvm
            .continuation
            .as_ref()
            .filter(|layout| layout.thaw_stubs.iter().any(|stub| stub.contains(&frame.pc)))?;
        let is_thawing = frame.pc != layout.return_barrier || position == Position::Leaf;
        if is_thawing {
            self.push_stub(blob, frame.pc);
        }
        let depth = self.out.depth();
        let chunks = layout.chunks.as_ref().filter(|_| !is_thawing && !self.continuation.is_freezing);
        if chunks.and_then(|chunks| self.push_frozen(jvm, chunks)).is_none() {
            self.out.rewind(depth);
            self.out.mark(Marker::BreakContinuation);
        }
        let entered =
            jvm.code.blob_at(self.memory, self.continuation.enter_blob).and_then(|blob| blob.code_start());
        Some(match entered {
            Some(pc) => {
                Step::Caller(Frame { pc, sp: self.continuation.entry, fp: Address::NULL }, Position::Settled)
            }
            None => Step::Broken(Marker::BreakStub),
        })
    }

    fn push_frozen(&mut self, jvm: &Layout, chunks: &ChunkLayout) -> Option<()> {
        const MOST_CHUNKS: u32 = 4096;
        // A thread in native code does not hold up a collection, which may then move the chunks.
        let quiet_period = chunks.pauses.quiet_period(self.memory)?;
        let mut chunk = chunks
            .newest(self.memory, self.continuation.entry + self.continuation.link_offset)?
            .non_null()?;
        for _ in 0..MOST_CHUNKS {
            self.push_chunk(jvm, chunks.frames(self.memory, chunk)?)?;
            chunk = chunks.older(self.memory, chunk)?;
            if chunk.is_null() || self.out.is_full() {
                return (chunks.pauses.quiet_period(self.memory)? == quiet_period).then_some(());
            }
        }
        None
    }

    /// Frozen frames keep their layout, but an interpreted one's pointers become counts of words.
    fn push_chunk(&mut self, jvm: &Layout, frames: Range<Address>) -> Option<()> {
        const MOST_FRAMES: u32 = 1 << 17;
        let (memory, cpu) = (self.memory, self.setup.cpu);
        let relative = |base: Address, slot: i64| {
            Some(base + memory.words(memory.signed(base + memory.words(slot), 8)?))
        };
        // `top` is just above the frame's pc and saved frame pointer; an interpreted callee stretches it past `sp`.
        let (mut top, mut sp) = (frames.start, frames.start);
        for _ in 0..MOST_FRAMES {
            if top + self.words(2) >= frames.end || self.out.is_full() {
                return Some(());
            }
            let pc = cpu.strip(memory.pointer(top + self.words(-1))?);
            if jvm.code.interpreter.contains(&pc) {
                let fp = relative(top + self.words(-2), 0).filter(|fp| (top..frames.end).contains(fp))?;
                let frame = self.interpreted_at(jvm, fp)?;
                self.push_interpreted(jvm, &frame.method, frame.bytecode_index)?;
                if let Some(slot) = frame.bytecode_slot
                    && relative(fp, slot + 1)? + self.words(1) >= frames.end
                {
                    return Some(());
                }
                (top, sp) = (fp + self.words(2), relative(fp, CALLER_SP_SLOT)?);
                continue;
            }
            // The JVM is preempting the thread, and has just frozen the very frames that we have walked.
            if pc == self.continuation.anchor_pc {
                return None;
            }
            let blob = jvm.code.blob_at(memory, pc)?;
            if let Some(method) = blob.as_compiled() {
                self.push_compiled(jvm, method, Some(method.real_return_address(pc, sp)))?;
            }
            sp = sp + blob.frame_bytes().filter(|&bytes| bytes > 0)?;
            top = sp;
        }
        None
    }
}
