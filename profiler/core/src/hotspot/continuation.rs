//! Virtual threads: the entry on the carrier's stack, and the frames that are frozen in the heap.

use std::ops::Range;

use super::flags;
use super::heap::Pauses;
use super::jni::{FieldOffsets, Object};
use super::method::MethodLayout;
use super::stubs::Stubs;
use super::tables::Tables;
use crate::os::cpu::Cpu;
use crate::os::memory::{Address, Memory};

#[derive(Clone, Debug, Default)]
pub struct ContinuationLayout {
    /// The oldest thawed frame returns here while older ones are still frozen.
    pub return_barrier: Address,
    /// The stubs that move frames back to the stack, which is in flux while they run.
    pub thaw_stubs: Vec<Range<Address>>,
    /// In a `JavaThread`: its newest `ContinuationEntry`.
    pub entry_offset: u64,
    /// Where the JVM keeps the compiled code of `Continuation.enterSpecial` and `doYield`.
    pub enter_code: Address,
    pub yield_code: Address,
    /// Absent when the collector may move a chunk while its thread runs.
    pub chunks: Option<ChunkLayout>,
}

#[derive(Clone, Debug, Default)]
pub struct ChunkLayout {
    /// The base and shift of 32-bit references.
    pub compressed: Option<(Address, u32)>,
    pub pauses: Pauses,
    pub tail: u64,
    pub parent: u64,
    pub size: u64,
    pub sp: u64,
    pub end: ChunkEnd,
    pub frames: u64,
}

/// The offset of the field that tells where a chunk's frames end.
#[derive(Clone, Copy, Debug)]
pub enum ChunkEnd {
    Bottom(u64),
    /// Up to JDK 22: the words of stack arguments that follow the last frame.
    Arguments(u64),
}

impl Default for ChunkEnd {
    fn default() -> Self {
        Self::Bottom(0)
    }
}

impl ContinuationLayout {
    pub fn entry(&self, memory: impl Memory, thread: Address) -> Option<Address> {
        memory.pointer(thread + self.entry_offset)?.non_null()
    }

    /// Where in an entry the link to the outer one is, which the `Continuation` follows. No table says,
    /// and some builds have a word before it. The link is null or on the stack; an object is neither.
    pub fn link_offset(memory: impl Memory, entry: Address, stack: &Range<Address>) -> Option<u64> {
        let second = memory.pointer(entry + memory.words(1))?;
        Some(if second.is_null() || stack.contains(&second) { 8 } else { 0 })
    }

    /// `continuation` and `chunk` are the classes of those names, which need not be initialised.
    pub fn discover(
        (tables, memory): (&Tables, impl Memory),
        methods: &MethodLayout,
        stubs: &Stubs,
        fields: &FieldOffsets,
        [continuation, chunk]: [&Object; 2],
    ) -> Option<Self> {
        let thaw_stubs = stubs.matching(|name| name.to_lowercase().starts_with("cont"));
        let return_barrier = return_barrier(tables, memory, stubs)?;
        let code_of = |name: &str| {
            Some(
                methods.find(tables, memory, fields.klass(continuation)?, name)?
                    + tables.field("Method::_code").ok()?.offset,
            )
        };

        let chunks = || {
            let is_on = |name: &str| flags::is_on(tables, memory, name);
            let narrow = |part: &str| {
                tables
                    .value(memory, &format!("CompressedOops::{part} or CompressedOops::_narrow_oop.{part}"))
                    .ok()
            };
            let compressed = (Address(narrow("_base")?), narrow("_shift")? as u32 & 31);
            Some(ChunkLayout {
                compressed: is_on("UseCompressedOops").then_some(compressed),
                pauses: Pauses::new(tables, memory)?,
                tail: fields.of(continuation, "tail")?,
                parent: fields.of(chunk, "parent")?,
                size: fields.of(chunk, "size")?,
                sp: fields.of(chunk, "sp")?,
                end: fields
                    .of(chunk, "bottom")
                    .map(ChunkEnd::Bottom)
                    .or_else(|| fields.of(chunk, "argsize").map(ChunkEnd::Arguments))?,
                // The low bits of an instance's size are flags.
                frames: tables.member(memory, fields.klass(chunk)?, "Klass::_layout_helper").ok()? & !7,
            })
        };

        Some(Self {
            return_barrier,
            thaw_stubs,
            entry_offset: match tables.field("JavaThread::_cont_entry") {
                Ok(field) => field.offset,
                Err(_) => entry_offset_in(memory, return_barrier)?,
            },
            enter_code: code_of("enterSpecial")?,
            yield_code: code_of("doYield")?,
            chunks: chunks(),
        })
    }
}

/// Releases after 26 state its address. The others have only a name for it, which changes.
pub(crate) fn return_barrier(tables: &Tables, memory: impl Memory, stubs: &Stubs) -> Option<Address> {
    const NAMES: [&str; 3] = ["Cont thaw return barrier", "cont_returnBarrier", "cont_returnBarrier_stub"];
    let stated =
        tables.value(memory, "StubRoutines::_cont_returnBarrier").ok().and_then(|it| Address(it).non_null());
    stated.or_else(|| Some(stubs.matching(|name| NAMES.contains(&name)).first()?.start))
}

/// Most releases do not describe the field, but the barrier starts by loading it from the thread.
fn entry_offset_in(memory: impl Memory, barrier: Address) -> Option<u64> {
    let code = memory.unsigned(barrier, 8)?;
    match Cpu::HOST {
        // mov rsp, [r15 + offset]
        Cpu::X86_64 if code & 0xff_ffff == 0xa7_8b49 => Some(code >> 24 & 0xffff_ffff),
        // ldr x8, [x28, #offset]
        Cpu::Aarch64 if code & 0xffc0_03ff == 0xf940_0388 => Some((code >> 10 & 0xfff) * 8),
        _ => None,
    }
}

impl ChunkLayout {
    /// The chunk with the newest frozen frames, given an entry's link; null if there is none.
    pub fn newest(&self, memory: impl Memory, link: Address) -> Option<Address> {
        self.reference(memory, memory.pointer(link + memory.words(1))? + self.tail)
    }

    /// The chunk with the next older frames; null after the last.
    pub fn older(&self, memory: impl Memory, chunk: Address) -> Option<Address> {
        self.reference(memory, chunk + self.parent)
    }

    /// From the newest frame's sp to the end of the oldest. Empty once all have been thawed.
    pub fn frames(&self, memory: impl Memory, chunk: Address) -> Option<Range<Address>> {
        let words = |offset: u64| memory.signed(chunk + offset, 4);
        let end = match self.end {
            ChunkEnd::Bottom(offset) => words(offset)?,
            ChunkEnd::Arguments(offset) => words(self.size)? - words(offset)?,
        };
        let start = chunk + self.frames;
        Some(start + memory.words(words(self.sp)?)..start + memory.words(end))
    }

    fn reference(&self, memory: impl Memory, slot: Address) -> Option<Address> {
        let Some((base, shift)) = self.compressed else { return memory.pointer(slot) };
        Some(match memory.unsigned(slot, 4)? {
            0 => Address::NULL,
            narrow => base + (narrow << shift),
        })
    }
}
