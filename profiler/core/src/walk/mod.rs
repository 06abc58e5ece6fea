//! Registers and a memory reader in, frames out.
//!
//! This runs in signal handlers, over stacks that may be half built. It is safe code that does not
//! allocate or panic, and every loop in it has a bound, whatever the memory holds.

#![forbid(unsafe_code)]
#![cfg_attr(
    not(test),
    deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

mod aarch64;
pub mod arm;
mod blocked;
mod bytecode_sites;
mod call_sites;
pub mod cfi;
mod compiled;
mod extras;
pub mod fallback;
mod frozen;
mod hints;
mod instructions;
mod interpreted;
mod naming;
mod native;
mod recovery;
mod stub;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod unwind_cache;
mod waiting;
mod x86;
mod x86_64;

use std::cell::Cell;
use std::ops::Range;

pub use extras::push_compile_task;
pub use waiting::Waiting;

use crate::hotspot::Layout;
use crate::hotspot::thread::Frame;
use crate::native::{CodeMap, CodeRange};
use crate::os::cpu::{Cpu, Registers};
use crate::os::memory::{Address, Memory};
use crate::store::{Extras, Marker, Recorder};

/// Which native frames a stack shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NativeFrames {
    None,
    /// Those above the newest Java frame.
    #[default]
    Top,
    /// Those between and below Java frames too.
    All,
}

/// What stays the same for every walk of a recording.
#[derive(Clone, Copy)]
pub struct Setup<'a, M> {
    pub memory: M,
    pub cpu: Cpu,
    /// Without it, the walk ends where native code does.
    pub jvm: Option<&'a Layout>,
    pub native_frames: NativeFrames,
    /// Follow frame pointers even where there are unwind tables.
    pub frame_pointers_only: bool,
    /// The id of a library whose frames are left out.
    pub hidden_library: Option<u16>,
    /// The last walk was so long ago that what it read has left the caches.
    pub is_cold: bool,
    pub extras: Extras,
}

/// What one walk leaves for the next. It goes with one recorder.
#[derive(Default)]
pub struct Caches {
    unwind: unwind_cache::UnwindCache,
    call_sites: call_sites::CallSites,
    bytecode_sites: bytecode_sites::BytecodeSites,
    hints: hints::Hints,
    /// Where native code last called into Java, which is always the same place.
    entry_caller: Cell<Option<Address>>,
    /// The stack pointer of the outermost frame, if the last walk reached it.
    pub stack_end: Option<Address>,
}

impl Caches {
    /// For when the recorder forgets its sites.
    pub fn forget(&mut self) {
        self.call_sites.forget();
        self.bytecode_sites.forget();
    }
}

/// How a frame was reached, which says how far its registers can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Position {
    /// Interrupted at any instruction, perhaps with its frame half built.
    Leaf,
    /// Called native code directly, perhaps after pushing more than its stated frame.
    BelowNative,
    /// At a call site, with a whole frame.
    Settled,
}

enum Step {
    Caller(Frame, Position),
    Root,
    Broken(Marker),
}

pub struct Walker<'a, M> {
    setup: Setup<'a, M>,
    memory: M,
    libraries: &'a CodeMap,
    /// That of the last native frame, which is known to be loaded.
    library: Option<&'a CodeRange>,
    caches: &'a mut Caches,
    out: &'a mut Recorder,
    registers: &'a Registers,
    /// The `JavaThread*`.
    thread: Option<Address>,
    stack: Range<Address>,
    /// On 32-bit ARM: r7 of the present native frame.
    thumb_fp: Address,
    /// The Java frame to resume at when native frames end.
    anchor: Option<Frame>,
    /// Takes the anchor's place while the JVM rebuilds a compiled frame as interpreted ones.
    deoptimisation: Option<Address>,
    continuation: frozen::Cursor,
    /// See [`Layout::collections`].
    collections: Option<u64>,
    has_java_frames: bool,
}

impl<'a, M: Memory> Walker<'a, M> {
    /// `registers` may be all zero, to walk a Java thread from where it last left Java code.
    pub fn new(
        setup: Setup<'a, M>,
        (libraries, caches): (&'a CodeMap, &'a mut Caches),
        registers: &'a Registers,
        thread: Option<Address>,
        out: &'a mut Recorder,
    ) -> Self {
        const LARGEST_STACK: u64 = 1 << 30;
        let (memory, sp) = (setup.memory, registers.get(setup.cpu.stack_pointer()));
        // A thread that is not on its own stack has ended, or runs on one that we know nothing of.
        let java = setup.jvm.zip(thread).and_then(|(jvm, thread)| {
            let stack =
                jvm.thread.stack(memory, thread).filter(|stack| sp.is_null() || stack.contains(&sp))?;
            Some((jvm, thread, stack))
        });
        let known = java.as_ref().map(|(jvm, thread, _)| (*jvm, *thread));
        Self {
            setup,
            memory,
            libraries,
            library: None,
            caches,
            out,
            registers,
            thread: known.map(|(_, thread)| thread),
            stack: java.map_or(sp..sp + LARGEST_STACK, |(.., stack)| stack.start.max(sp)..stack.end),
            thumb_fp: registers.get(arm::THUMB_FP),
            anchor: known.and_then(|(jvm, thread)| jvm.thread.anchor(memory, thread)),
            deoptimisation: known.and_then(|(jvm, thread)| jvm.thread.deoptimisation(memory, thread)),
            continuation: known
                .map(|(jvm, thread)| frozen::Cursor::new(memory, jvm, thread))
                .unwrap_or_default(),
            collections: known.and_then(|(jvm, _)| jvm.collections?.unsigned(memory, Address::NULL)),
            has_java_frames: false,
        }
    }

    /// Appends the frames to the recorder's stack. On failure, returns the marker that should end it.
    pub fn walk(mut self) -> Result<(), Marker> {
        // Hidden frames do not fill the recorder, so its limit alone would not end a cycle.
        const MOST_STEPS: u32 = 1 << 18;
        let register = |number| self.registers.get(number);
        let (sp, fp) = (register(self.setup.cpu.stack_pointer()), register(self.setup.cpu.frame_pointer()));
        let (mut frame, mut position) = (Frame { pc: self.registers.pc, sp, fp }, Position::Leaf);
        self.caches.stack_end = None;
        self.warm_up(frame);
        for _ in 0..MOST_STEPS {
            if let (Some(jvm), Position::Settled, None, None) =
                (self.setup.jvm, position, &self.anchor, self.deoptimisation)
            {
                frame = self.pass_known_sites(jvm, frame);
            }
            if self.out.is_full() {
                return Ok(());
            }
            match self.step(frame, position) {
                Step::Caller(caller, reached) => (frame, position) = (caller, reached),
                Step::Root => {
                    self.caches.stack_end = Some(frame.sp);
                    return Ok(());
                }
                Step::Broken(marker) => return Err(marker),
            }
        }
        Err(Marker::Truncated)
    }

    fn step(&mut self, frame: Frame, position: Position) -> Step {
        let Some(jvm) = self.setup.jvm.filter(|jvm| jvm.code.contains(frame.pc)) else {
            return match self.native_step(frame, position) {
                caller @ Step::Caller(..) => caller,
                end => self.resume_after_native(end),
            };
        };
        // The JVM's own record of its newest Java frame beats what native unwinding produced.
        if (position != Position::Leaf || self.deoptimisation.is_some())
            && let Some(resumed) = self.resume_in_java()
        {
            return resumed;
        }
        let anchor = self.anchor.take();
        if jvm.code.interpreter.contains(&frame.pc) {
            return self.interpreted_step(jvm, frame, position);
        }
        // Where nearly every stack ends. Its blob would only be needed to name it.
        if frame.pc == jvm.code.call_stub_return
            && position == Position::Settled
            && !self.shows_native_frames()
        {
            return self.entry_step(jvm, frame).unwrap_or(Step::Broken(Marker::BreakEntryFrame));
        }
        let Some(blob) = jvm.code.blob_at(self.memory, frame.pc) else {
            return Step::Broken(Marker::UnknownNmethod);
        };
        if let Some(method) = blob.as_compiled() {
            return self.compiled_step(jvm, method, frame, position);
        }
        // Native code calls stubs too, and then the anchor still lies ahead.
        match self.stub_step(jvm, blob, frame, position) {
            Step::Broken(_) if let Some(anchor) = anchor => Step::Caller(anchor, Position::Settled),
            Step::Caller(caller, reached) if anchor.is_some() && !jvm.code.contains(caller.pc) => {
                self.anchor = anchor;
                Step::Caller(caller, reached)
            }
            step => step,
        }
    }

    fn resume_after_native(&mut self, end: Step) -> Step {
        if let Step::Broken(marker) = end
            && (self.anchor.is_some() || self.deoptimisation.is_some())
            && self.shows_native_frames()
        {
            self.out.mark(marker);
        }
        self.resume_in_java().unwrap_or(end)
    }

    fn resume_in_java(&mut self) -> Option<Step> {
        let (jvm, anchor) = (self.setup.jvm?, self.anchor.take());
        let Some(record) = self.deoptimisation.take() else {
            return anchor.map(|anchor| Step::Caller(anchor, Position::Settled));
        };
        let replaced = jvm.thread.deoptimised_frames(self.memory, record).and_then(|[replaced, caller]| {
            self.push_compiled(
                jvm,
                jvm.code.blob_at(self.memory, replaced.pc)?.as_compiled()?,
                Some(replaced.pc),
            )?;
            Some(Step::Caller(caller, Position::Settled))
        });
        Some(replaced.unwrap_or(Step::Broken(Marker::BreakDeopt)))
    }

    #[inline]
    fn words(&self, count: i64) -> u64 {
        self.memory.words(count)
    }

    /// A word of the live part of the stack.
    fn slot(&self, address: Address) -> Option<Address> {
        self.stack.contains(&address).then(|| self.memory.pointer(address)).flatten()
    }

    /// The caller whose stack pointer is `sp`, under which lie the return address and its frame pointer.
    #[inline]
    fn caller_at(&self, sp: Address) -> Option<Frame> {
        let record = sp - self.words(2);
        if record < self.stack.start || record > sp || sp > self.stack.end {
            return None;
        }
        let pc = self.setup.cpu.strip(self.memory.pointer(record + self.words(1))?);
        Some(Frame { pc, sp, fp: self.memory.pointer(record)? })
    }

    /// The caller of a leaf that has not touched the stack.
    fn caller_of_frameless(&self, frame: Frame) -> Option<Frame> {
        Some(match self.setup.cpu.link_register() {
            Some(link) => Frame { pc: self.setup.cpu.strip(self.registers.get(link)), ..frame },
            None => Frame { pc: self.slot(frame.sp)?, sp: frame.sp + self.words(1), fp: frame.fp },
        })
    }
}
