//! The code cache: from a pc to its blob, and from a compiled method's pc to its scopes.

use std::ops::Range;

use super::method::MethodLayout;
use super::tables::{Field, Missing, Tables};
use crate::os::memory::{Address, Memory};

/// Where a part of a blob starts. Releases switch between pointers and offsets.
#[derive(Clone, Copy, Debug, Default)]
struct Part {
    /// The pointer that the offsets count from; without one they count from the blob.
    base: Option<Field>,
    offsets: [Option<Field>; 2],
}

impl Part {
    /// Each alternative is a sum such as `*nmethod::_immutable_data + nmethod::_scopes_pcs_offset`,
    /// where `*` marks the pointer. The first whose fields all exist is taken.
    fn find(tables: &Tables, alternatives: &[&str]) -> Result<Self, Missing> {
        let parse = |sum: &str| {
            let mut part = Self::default();
            for term in sum.split(" + ") {
                match term.strip_prefix('*') {
                    Some(pointer) => part.base = Some(tables.field(pointer).ok()?),
                    None => part.offsets = [Some(tables.field(term).ok()?), part.offsets[0]],
                }
            }
            Some(part)
        };
        alternatives
            .iter()
            .find_map(|sum| parse(sum))
            .ok_or_else(|| Missing(alternatives.join(" or ").replace('*', "")))
    }

    #[inline]
    fn locate(&self, memory: impl Memory, blob: Address) -> Option<Address> {
        let base = self.base.map_or(Some(blob), |pointer| pointer.pointer(memory, blob))?;
        self.offsets.iter().flatten().try_fold(base, |sum, offset| Some(sum + offset.unsigned(memory, blob)?))
    }
}

#[derive(Clone, Debug)]
struct Heap {
    reserved: Range<Address>,
    /// Where the JVM keeps the end of the committed part.
    committed_end: Address,
    segment_map: Address,
    log2_segment_size: u32,
}

#[derive(Clone, Debug)]
pub struct CodeLayout {
    heaps: Vec<Heap>,
    /// The JVM cuts them all from one reservation.
    reserved: Range<Address>,
    pub interpreter: Range<Address>,
    /// Where a Java method returns to when the VM or JNI called it.
    pub call_stub_return: Address,
    /// Compilations with a lower id have debug records only at their safepoints.
    pub first_exact_id: u64,
    block_used: Field,
    block_size: u64,
    name: Field,
    size: Field,
    frame_words: Field,
    frame_complete: Field,
    code: Part,
    method: Field,
    compile_id: Field,
    compile_level: Field,
    original_pc: Field,
    verified_entry: Part,
    stubs: Part,
    deopt_handler: Option<Part>,
    pc_records: [Part; 2],
    pc_record_size: u64,
    pc_offset: Field,
    scope_offset: Field,
    scopes: Part,
    metadata: Part,
}

impl CodeLayout {
    /// The JVM must have started, for its code cache to exist.
    pub fn new(tables: &Tables, memory: impl Memory) -> Result<Self, Missing> {
        let part = |alternatives: &[&str]| Part::find(tables, alternatives);
        let interpreter = Address(tables.value(memory, "AbstractInterpreter::_code")?);
        let interpreter_start = Address(tables.member(memory, interpreter, "StubQueue::_stub_buffer")?);
        let interpreter_size = tables.member(memory, interpreter, "StubQueue::_buffer_limit")?;
        let heaps = heaps(tables, memory)?;
        let reserved = heaps.iter().map(|heap| heap.reserved.clone());
        let reserved = reserved.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end));
        Ok(Self {
            heaps,
            reserved: reserved.unwrap_or_default(),
            interpreter: interpreter_start..interpreter_start + interpreter_size,
            call_stub_return: Address(tables.value(memory, "StubRoutines::_call_stub_return_address")?),
            first_exact_id: 0,
            block_used: tables.field("HeapBlock::Header::_used")?,
            block_size: tables.size("HeapBlock")?,
            name: tables.field("CodeBlob::_name")?,
            size: tables.field("CodeBlob::_size")?,
            frame_words: tables.field("CodeBlob::_frame_size")?,
            frame_complete: tables.field("CodeBlob::_frame_complete_offset")?,
            code: part(&["*CodeBlob::_code_begin", "CodeBlob::_code_offset"])?,
            method: tables.field("nmethod::_method")?,
            compile_id: tables.field("nmethod::_compile_id")?,
            compile_level: tables.field("nmethod::_comp_level")?,
            original_pc: tables.field("nmethod::_orig_pc_offset")?,
            verified_entry: part(&[
                "*nmethod::_verified_entry_point",
                "CodeBlob::_code_offset + nmethod::_verified_entry_offset",
            ])?,
            stubs: part(&["nmethod::_stub_offset"])?,
            deopt_handler: part(&[
                "*nmethod::_deopt_handler_begin",
                "nmethod::_deopt_handler_entry_offset or nmethod::_deopt_handler_offset or nmethod::_deoptimize_offset",
            ])
            .ok(),
            pc_records: [
                part(&[
                    "*nmethod::_immutable_data + nmethod::_scopes_pcs_offset",
                    "nmethod::_scopes_pcs_offset",
                ])?,
                part(&[
                    "*nmethod::_immutable_data + nmethod::_scopes_data_offset",
                    "nmethod::_dependencies_offset",
                ])?,
            ],
            pc_record_size: tables.size("PcDesc")?.max(1),
            pc_offset: tables.field("PcDesc::_pc_offset")?,
            scope_offset: tables.field("PcDesc::_scope_decode_offset")?,
            scopes: part(&[
                "*nmethod::_immutable_data + nmethod::_scopes_data_offset",
                "*nmethod::_scopes_data_begin",
                "nmethod::_scopes_data_offset",
            ])?,
            metadata: match tables.field("nmethod::_immutable_data") {
                Ok(_) => part(&[
                    "*CodeBlob::_mutable_data + CodeBlob::_relocation_size",
                    "CodeBlob::_data_offset + nmethod::_metadata_offset",
                ])?,
                Err(_) => part(&["nmethod::_metadata_offset"])?,
            },
        })
    }

    #[inline]
    pub fn contains(&self, pc: Address) -> bool {
        self.reserved.contains(&pc)
    }

    /// The method that starts at this address, unless it has been freed.
    #[inline]
    pub fn compiled_method_at<M: Memory>(
        &self,
        memory: M,
        address: Address,
    ) -> Option<CompiledMethod<'_, M>> {
        let is_used = self.block_used.unsigned(memory, address - self.block_size)? != 0;
        is_used.then_some(Blob { layout: self, memory, address })?.as_compiled()
    }

    /// The first and the last of what [`Self::compiled_method_at`] and [`CompiledMethod::compile_id`] read.
    #[inline]
    pub fn header_ends(&self, address: Address) -> [Address; 2] {
        [address - self.block_size, address + self.compile_id.offset]
    }

    /// The highest id among the methods that are compiled now.
    pub fn newest_compile_id(&self, memory: impl Memory) -> u64 {
        let mut newest = 0;
        for heap in &self.heaps {
            let (mut block, end) =
                (heap.reserved.start, memory.pointer(heap.committed_end).unwrap_or_default());
            while block < end {
                let blob = self.blob_at(memory, block + self.block_size);
                newest = newest.max(blob.and_then(|blob| blob.as_compiled()?.compile_id()).unwrap_or(0));
                let size = blob.and_then(|blob| self.size.unsigned(memory, blob.address)).unwrap_or(0);
                block = block + (self.block_size + size).next_multiple_of(1 << heap.log2_segment_size);
            }
        }
        newest
    }

    pub fn blob_at<M: Memory>(&self, memory: M, pc: Address) -> Option<Blob<'_, M>> {
        const FREE: u8 = 0xff;
        let heap = self.heaps.iter().find(|heap| heap.reserved.contains(&pc))?;
        if pc >= memory.pointer(heap.committed_end)? {
            return None;
        }
        // Each byte of the map says how far to step back towards the start of its block.
        let mut segment = (pc - heap.reserved.start) >> heap.log2_segment_size;
        loop {
            match memory.byte(heap.segment_map + segment)? {
                FREE => return None,
                0 => break,
                distance => segment = segment.checked_sub(distance.into())?,
            }
        }
        let block = heap.reserved.start + (segment << heap.log2_segment_size);
        let address = block + self.block_size;
        let holds_pc = self.block_used.unsigned(memory, block)? != 0
            && pc - address < self.size.unsigned(memory, address)?;
        holds_pc.then_some(Blob { layout: self, memory, address })
    }
}

fn heaps<M: Memory>(tables: &Tables, memory: M) -> Result<Vec<Heap>, Missing> {
    let heap = |heap: Address| {
        let code = heap + tables.field("CodeHeap::_memory")?.offset;
        let map = heap + tables.field("CodeHeap::_segmap")?.offset;
        let bound = |space: Address, name: &str| tables.member(memory, space, name).map(Address);
        Ok(Heap {
            reserved: bound(code, "VirtualSpace::_low")?..bound(code, "VirtualSpace::_high_boundary")?,
            committed_end: code + tables.field("VirtualSpace::_high")?.offset,
            segment_map: bound(map, "VirtualSpace::_low")?,
            log2_segment_size: tables.member(memory, heap, "CodeHeap::_log2_segment_size")? as u32 & 31,
        })
    };
    if let Ok(only) = tables.value(memory, "CodeCache::_heap") {
        return Ok(vec![heap(Address(only))?]);
    }
    let list = Address(tables.value(memory, "CodeCache::_heaps")?);
    let count = tables.member(memory, list, "GrowableArrayBase::_len or GenericGrowableArray::_len")?;
    let items = Address(tables.member(memory, list, "GrowableArray<int>::_data")?);
    (0..count.min(16))
        .map(|index| heap(memory.pointer(items + index * memory.word()).unwrap_or_default()))
        .collect()
}

/// A piece of generated code: a compiled method, a stub, or a bundle of stubs.
#[derive(Clone, Copy)]
pub struct Blob<'a, M> {
    layout: &'a CodeLayout,
    pub memory: M,
    pub address: Address,
}

impl<'a, M: Memory> Blob<'a, M> {
    /// A C string.
    pub fn name(&self) -> Option<Address> {
        self.layout.name.pointer(self.memory, self.address)
    }

    pub fn contains(&self, pc: Address) -> bool {
        self.layout.size.unsigned(self.memory, self.address).is_some_and(|size| pc - self.address < size)
    }

    pub fn code_start(&self) -> Option<Address> {
        self.layout.code.locate(self.memory, self.address)
    }

    /// With the return address. Zero for code that has no frame or does not state its size.
    pub fn frame_bytes(&self) -> Option<u64> {
        Some(
            self.layout.frame_words.signed(self.memory, self.address)?.clamp(0, 1 << 20) as u64
                * self.memory.word(),
        )
    }

    /// Where the prologue has surely ended; `None` if the blob does not say.
    pub fn frame_complete(&self) -> Option<Address> {
        let offset = u64::try_from(self.layout.frame_complete.signed(self.memory, self.address)?).ok()?;
        Some(self.code_start()? + offset)
    }

    pub fn as_compiled(self) -> Option<CompiledMethod<'a, M>> {
        match &self.memory.unsigned(self.name()?, 8)?.to_le_bytes() {
            b"nmethod\0" | b"native n" => Some(CompiledMethod { blob: self }),
            _ => None,
        }
    }
}

/// An `nmethod`.
#[derive(Clone, Copy)]
pub struct CompiledMethod<'a, M> {
    pub blob: Blob<'a, M>,
}

/// One method of a chain of inlined ones.
pub struct Scope {
    pub method: Address,
    pub bytecode_index: u16,
    /// The scope that this one is inlined into.
    pub caller: Option<u32>,
}

/// The debug record at or after a pc.
pub struct PcRecord {
    pub pc: Address,
    /// The innermost scope.
    pub scope: Option<u32>,
}

impl<M: Memory> CompiledMethod<'_, M> {
    fn field(&self, field: Field) -> Option<u64> {
        field.unsigned(self.blob.memory, self.blob.address)
    }

    fn part(&self, part: &Part) -> Option<Address> {
        part.locate(self.blob.memory, self.blob.address)
    }

    pub fn method(&self) -> Option<Address> {
        self.field(self.blob.layout.method).map(Address)
    }

    /// Never given to another compilation, unlike the address.
    pub fn compile_id(&self) -> Option<u64> {
        self.field(self.blob.layout.compile_id)
    }

    pub fn is_c1(&self) -> bool {
        matches!(self.field(self.blob.layout.compile_level), Some(1..=3))
    }

    pub fn verified_entry(&self) -> Option<Address> {
        self.part(&self.blob.layout.verified_entry)
    }

    /// Whether `pc` is past the method's own code, among its call stubs and handlers.
    pub fn is_in_stubs(&self, pc: Address) -> bool {
        self.part(&self.blob.layout.stubs).is_some_and(|start| start > self.blob.address && pc >= start)
    }

    /// A frame that awaits deoptimisation returns to a handler, and keeps its real pc in a slot.
    pub fn real_return_address(&self, pc: Address, sp: Address) -> Address {
        let Blob { layout, memory, .. } = self.blob;
        let is_handler =
            self.is_in_stubs(pc) || layout.deopt_handler.and_then(|part| self.part(&part)) == Some(pc);
        let original = || memory.pointer(sp.offset(layout.original_pc.signed(memory, self.blob.address)?));
        is_handler.then(original).flatten().filter(|&original| self.blob.contains(original)).unwrap_or(pc)
    }

    /// A record describes the code that ends at its pc, so this finds the first at or after `pc`.
    pub fn record_from(&self, pc: Address) -> Option<PcRecord> {
        let Blob { layout, memory, .. } = self.blob;
        let [first, end] = [self.part(&layout.pc_records[0])?, self.part(&layout.pc_records[1])?];
        let code = self.blob.code_start()?;
        let count = (end.0.checked_sub(first.0)?).checked_div(layout.pc_record_size)?.min(1 << 24);
        let record = |index: u64| first + index * layout.pc_record_size;
        let pc_of = |index: u64| Some(code.offset(layout.pc_offset.signed(memory, record(index))?));
        let (mut low, mut high) = (0, count);
        while low < high {
            let middle = low.midpoint(high);
            if pc_of(middle)? < pc { low = middle + 1 } else { high = middle }
        }
        if low == count {
            return None;
        }
        let scope = layout.scope_offset.unsigned(memory, record(low))? as u32;
        Some(PcRecord { pc: pc_of(low)?, scope: (scope != 0).then_some(scope) })
    }

    pub fn scope(&self, methods: &MethodLayout, offset: u32) -> Option<Scope> {
        let Blob { layout, memory, .. } = self.blob;
        let mut integers = methods.integers(memory, self.part(&layout.scopes)? + offset.into());
        let (caller, method, index) = (integers.unsigned()?, integers.unsigned()?, integers.unsigned()?);
        Some(Scope {
            method: memory
                .pointer(self.part(&layout.metadata)? + u64::from(method.checked_sub(1)?) * memory.word())?,
            // Stored plus one: -1 stands for the method's entry.
            bytecode_index: index.saturating_sub(1) as u16,
            caller: (caller != 0).then_some(caller),
        })
    }
}
