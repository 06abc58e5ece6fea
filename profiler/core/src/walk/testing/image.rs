//! A made-up JVM in a block of bytes, laid out by tables like a real one's.

use crate::hotspot::Layout;
use crate::hotspot::code::CodeLayout;
use crate::hotspot::method::MethodLayout;
use crate::hotspot::tables::Tables;
use crate::hotspot::thread::ThreadLayout;
use crate::os::cpu::Cpu;
use crate::os::memory::{Address, Memory};

pub const START: Address = Address(0x7f00_0000);
pub const LIBRARY: Address = Address(START.0 + 0x4000);
pub const CODE_HEAP: Address = Address(START.0 + 0x5000);
pub const STACK: Address = Address(START.0 + 0x9000);
pub const END: Address = Address(START.0 + 0xa000);
const SEGMENT: u64 = 128;

/// A type, its base, and its fields with their types. `static` ones get an address.
type Declaration = (&'static str, &'static str, &'static str);

const COMMON: &[Declaration] = &[
    ("Method", "", "_constMethod:ptr _access_flags:int"),
    (
        "ConstMethod",
        "",
        "_constants:ptr _flags:short _code_size:short _name_index:short _signature_index:short",
    ),
    ("ConstantPool", "", "_pool_holder:ptr _length:int"),
    ("Klass", "", "_name:ptr"),
    ("Symbol", "", "_hash:int _length:short _body:char"),
    ("VirtualSpace", "", "_low:ptr _high:ptr _high_boundary:ptr"),
    ("CodeHeap", "", "_memory:VirtualSpace _segmap:VirtualSpace _log2_segment_size:int"),
    ("CodeCache", "", "_heap:static"),
    ("Heap", "", "_collections:static"),
    ("HeapBlock", "", "_header:ptr"),
    ("HeapBlock::Header", "", "_length:int _used:char"),
    ("StubQueue", "", "_stub_buffer:ptr _buffer_limit:int"),
    ("AbstractInterpreter", "", "_code:static"),
    ("StubRoutines", "", "_call_stub_return_address:static"),
    ("PcDesc", "", "_pc_offset:int _scope_decode_offset:int"),
    ("JavaFrameAnchor", "", "_last_Java_sp:ptr _last_Java_pc:ptr _last_Java_fp:ptr"),
    ("JavaCallWrapper", "", "_thread:ptr _anchor:JavaFrameAnchor"),
    ("Thread", "", "_stack_base:ptr _stack_size:ptr"),
    (
        "JavaThread",
        "Thread",
        "_anchor:JavaFrameAnchor _vframe_array_head:ptr _cont_entry:ptr _thread_state:int",
    ),
    ("frame", "", "_sp:ptr _pc:ptr _fp:ptr _unextended_sp:ptr"),
    ("vframeArray", "", "_original:frame _caller:frame"),
];

const LIKE_17: &[Declaration] = &[
    ("CodeBlob", "", "_name:ptr _code_begin:ptr _size:int _frame_size:int _frame_complete_offset:int"),
    ("CompiledMethod", "CodeBlob", "_method:ptr _scopes_data_begin:ptr"),
    (
        "nmethod",
        "CompiledMethod",
        "_verified_entry_point:ptr _compile_id:int _comp_level:int _orig_pc_offset:int _stub_offset:int _scopes_pcs_offset:int _dependencies_offset:int _metadata_offset:int",
    ),
];

const LIKE_25: &[Declaration] = &[
    (
        "CodeBlob",
        "",
        "_name:ptr _mutable_data:ptr _size:int _relocation_size:int _code_offset:int _frame_size:int _frame_complete_offset:int16_t",
    ),
    (
        "nmethod",
        "CodeBlob",
        "_method:ptr _immutable_data:ptr _compile_id:int _orig_pc_offset:int _stub_offset:int _scopes_pcs_offset:int _scopes_data_offset:int _verified_entry_offset:short _comp_level:char",
    ),
];

pub struct Image {
    pub bytes: Vec<u8>,
    pub tables: Tables,
    cpu: Cpu,
    release: u32,
    next_data: Address,
    next_code: Address,
    segment_map: Address,
    compilations: u64,
}

impl Memory for &Image {
    fn word(self) -> u64 {
        self.cpu.words(1)
    }

    fn aligned(self, address: Address) -> Option<u64> {
        assert_eq!(address.0 % 8, 0);
        let offset = usize::try_from(address - START).ok()?;
        Some(u64::from_le_bytes(self.bytes.get(offset..offset.checked_add(8)?)?.try_into().unwrap()))
    }
}

/// What `Image::compile` makes a method from.
pub struct Compilation<'a> {
    pub method: Address,
    pub level: u64,
    pub code: &'a [u8],
    pub frame_complete: u64,
    /// A pc's offset, and its methods with their bytecode indexes, outermost first.
    pub records: &'a [(u64, &'a [(Address, u32)])],
}

/// Every compiled frame has this size, and keeps its original pc in its lowest word.
pub const FRAME_WORDS: i64 = 4;

impl Image {
    pub fn new(cpu: Cpu, release: u32) -> Self {
        let (bytes, tables) = (vec![0; (END - START) as usize], Tables::new(cpu.words(1)));
        let mut image = Self {
            bytes,
            tables,
            cpu,
            release,
            next_data: START,
            next_code: CODE_HEAP,
            segment_map: START,
            compilations: 0,
        };
        for &(name, base, fields) in COMMON.iter().chain(if release >= 25 { LIKE_25 } else { LIKE_17 }) {
            let mut size = image.tables.size(base).unwrap_or(0);
            for (field, kind) in fields.split_whitespace().map(|field| field.split_once(':').unwrap()) {
                let (qualified, position) =
                    (format!("{name}::{field}"), if kind == "static" { image.allocate(8).0 } else { size });
                image.tables.add_field(qualified.clone(), kind.to_owned(), position);
                size +=
                    image.tables.size(kind).unwrap_or_else(|_| image.tables.field(&qualified).unwrap().width);
            }
            image.tables.add_type(name.to_owned(), base.to_owned(), size.next_multiple_of(8));
        }

        image.tables.add_constant("_thread_in_Java".to_owned(), 8);
        image.tables.add_constant("_thread_blocked".to_owned(), 10);

        let (heap, map_size) = (image.object("CodeHeap"), (STACK - CODE_HEAP) / SEGMENT);
        image.segment_map = image.store(&vec![0xff; map_size as usize]);
        image.set(
            heap,
            &[
                ("VirtualSpace::_low", CODE_HEAP.0),
                ("VirtualSpace::_high", STACK.0),
                ("VirtualSpace::_high_boundary", STACK.0),
            ],
        );
        image.set(heap + image.offset("CodeHeap::_segmap"), &[("VirtualSpace::_low", image.segment_map.0)]);
        image.set(heap, &[("CodeHeap::_log2_segment_size", SEGMENT.ilog2().into())]);
        image.set(Address::NULL, &[("CodeCache::_heap", heap.0)]);
        image
    }

    pub fn layout(&self) -> Layout {
        Layout {
            code: CodeLayout::new(&self.tables, self).unwrap(),
            method: MethodLayout::new(&self.tables, self.release).unwrap(),
            thread: ThreadLayout::new(&self.tables).unwrap(),
            collections: self.tables.field("Heap::_collections").ok(),
            object: None,
            mirrors: None,
            compile_task: None,
            continuation: None,
        }
    }

    pub fn offset(&self, field: &str) -> u64 {
        self.tables.field(field).unwrap().offset
    }

    pub fn write(&mut self, address: Address, bytes: &[u8]) {
        self.bytes[(address - START) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Writes words at rising addresses.
    pub fn write_words(&mut self, address: Address, words: &[Address]) {
        self.write(
            address,
            &words
                .iter()
                .flat_map(|word| word.0.to_le_bytes().into_iter().take(self.cpu.words(1) as usize))
                .collect::<Vec<_>>(),
        );
    }

    /// Fields that this release lacks are passed over.
    pub fn set(&mut self, object: Address, values: &[(&str, u64)]) {
        for (name, value) in values {
            if let Ok(field) = self.tables.field(name) {
                self.write(object + field.offset, &value.to_le_bytes()[..field.width as usize]);
            }
        }
    }

    pub fn allocate(&mut self, size: u64) -> Address {
        let start = self.next_data;
        self.next_data = start + size.next_multiple_of(8);
        assert!(self.next_data <= LIBRARY);
        start
    }

    pub fn object(&mut self, kind: &str) -> Address {
        self.allocate(self.tables.size(kind).unwrap())
    }

    fn store(&mut self, bytes: &[u8]) -> Address {
        let start = self.allocate(bytes.len() as u64 + 1);
        self.write(start, bytes);
        start
    }

    fn symbol(&mut self, text: &str) -> Address {
        self.store(&[&[0; 4], &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat())
    }

    fn compressed(&self, mut value: u32) -> Vec<u8> {
        let (bias, mut bytes) = (u32::from(self.release >= 20), Vec::new());
        while value >= 192 - bias {
            bytes.push((192 + (value - (192 - bias)) % 64) as u8);
            value = (value - (192 - bias)) / 64;
        }
        bytes.into_iter().chain([(value + bias) as u8]).collect()
    }

    /// 64 bytecodes: those from 0 are on `line`, from 10 on the next, and from 40 a hundred lines back.
    pub fn method(&mut self, class: &str, name: &str, line: u32) -> Address {
        let table = [
            vec![0xff],
            self.compressed(0),
            self.compressed(line * 2),
            vec![10 << 3 | 1, 0xff],
            self.compressed(60),
            self.compressed(199),
            vec![0],
        ];
        let [class, name, signature] = [class, name, "()V"].map(|text| self.symbol(text));
        let [method, klass, pool] = ["Method", "Klass", "ConstantPool"].map(|kind| self.object(kind));
        let entries = self.allocate(24);
        self.write_words(entries, &[Address::NULL, name, signature]);
        let const_method = self.object("ConstMethod");
        self.store(&[&[0; 64][..], &table.concat()].concat());
        self.set(klass, &[("Klass::_name", class.0)]);
        self.set(pool, &[("ConstantPool::_pool_holder", klass.0), ("ConstantPool::_length", 3)]);
        let numbers = [
            ("ConstMethod::_flags", 1),
            ("ConstMethod::_code_size", 64),
            ("ConstMethod::_name_index", 1),
            ("ConstMethod::_signature_index", 2),
        ];
        self.set(const_method, &[&numbers[..], &[("ConstMethod::_constants", pool.0)]].concat());
        self.set(method, &[("Method::_constMethod", const_method.0)]);
        method
    }

    pub fn bytecode(&self, method: Address, index: u64) -> Address {
        self.pointer(method).unwrap() + self.tables.size("ConstMethod").unwrap() + index
    }

    /// Returns the blob and the start of its code.
    pub fn blob(&mut self, name: &str, frame_words: i64, code: &[u8]) -> (Address, Address) {
        const SIZE: u64 = 4 * SEGMENT;
        let (block, name) = (self.next_code, self.store(name.as_bytes()));
        let (blob, start) = (block + 8, block + SEGMENT);
        self.next_code = block + SIZE;
        self.write(self.segment_map + (block - CODE_HEAP) / SEGMENT, &[0, 1, 2, 1]);
        self.write(start, code);
        self.set(block, &[("HeapBlock::Header::_used", 1)]);
        self.set(
            blob,
            &[
                ("CodeBlob::_name", name.0),
                ("CodeBlob::_size", SIZE - 8),
                ("CodeBlob::_frame_size", frame_words as u64),
            ],
        );
        self.set(
            blob,
            &[
                ("CodeBlob::_code_begin", start.0),
                ("CodeBlob::_code_offset", start - blob),
                ("CodeBlob::_frame_complete_offset", u64::MAX),
            ],
        );
        (blob, start)
    }

    /// Returns the blob and the start of its code. Its stub section begins 64 bytes into the code.
    pub fn compile(&mut self, compilation: &Compilation<'_>) -> (Address, Address) {
        let (blob, code) = self.blob("nmethod", FRAME_WORDS, compilation.code);
        let (mut records, mut scopes, mut metadata) = (vec![-1, 0], vec![0xff], Vec::new());
        for &(pc, chain) in compilation.records {
            let mut caller = 0;
            for &(method, index) in chain {
                metadata.push(method);
                let encoded =
                    [caller, metadata.len() as u32, index + 1].map(|number| self.compressed(number)).concat();
                caller = scopes.len() as u32;
                scopes.extend(encoded);
            }
            records.extend([pc as i32, caller as i32]);
        }
        records.extend([i32::MAX, 0]);
        let records: Vec<u8> = records.iter().flat_map(|number| number.to_le_bytes()).collect();
        let (at_metadata, at_records) = (code + 96, code + 192);
        let at_scopes = at_records + records.len() as u64;
        self.write_words(at_metadata, &metadata);
        self.write(at_records, &[records, scopes].concat());
        self.compilations += 1;

        let base = if self.release >= 25 { code } else { blob };
        let fields = [
            ("CodeBlob::_frame_complete_offset", compilation.frame_complete),
            ("nmethod::_method", compilation.method.0),
            ("nmethod::_compile_id", self.compilations),
            ("nmethod::_comp_level", compilation.level),
            ("nmethod::_verified_entry_point", code.0),
            ("nmethod::_stub_offset", code + 64 - blob),
            ("nmethod::_scopes_pcs_offset", at_records - base),
            ("nmethod::_dependencies_offset", at_scopes - blob),
            ("nmethod::_scopes_data_begin", at_scopes.0),
            ("nmethod::_metadata_offset", at_metadata - blob),
            ("nmethod::_immutable_data", code.0),
            ("nmethod::_scopes_data_offset", at_scopes - base),
            ("CodeBlob::_mutable_data", code.0),
            ("CodeBlob::_relocation_size", at_metadata - code),
        ];
        self.set(blob, &fields);
        (blob, code)
    }
}
