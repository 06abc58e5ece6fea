//! A chunk's constant pools. Entries are indexed as they are passed, and named only when a sample uses them.

use rustc_hash::FxHashMap;

use super::cursor::{CONTINUATION_BITS, Cursor, Parsed, Text};
use super::metadata::{Field, Metadata, Plan};
use crate::jfr::{KERNEL_DESCRIPTOR, MARKER_MODIFIERS, NATIVE_DESCRIPTOR};
use crate::model::{ClassId, Frame, FrameKind, Method, MethodId, StackId, Thread, ThreadId};
use crate::read::MAX_DEPTH;
use crate::read::builder::Builder;

const SMALL_KEYS: u64 = 1 << 20;

/// A table entry that is worked out on first use.
#[derive(Clone, Copy)]
enum Lazy<Stored, Known> {
    Stored(Stored),
    Known(Known),
}

/// The native and the Java id, and the native and the Java name.
type StoredThread<'a> = ([u64; 2], [Text<'a>; 2]);

#[derive(Clone, Copy)]
struct KnownMethod {
    id: MethodId,
    /// What a frame of the type `Native` is: the JDK uses it for Java's native methods too.
    native_kind: FrameKind,
}

pub(super) struct Pools<'a> {
    chunk: &'a [u8],
    metadata: &'a Metadata,
    keep_positions: bool,
    /// Whether stacks are laid out as every known writer does it, which allows a faster way to read them.
    has_usual_frames: bool,
    frame_plan: Plan<'a>,
    strings: FxHashMap<u64, Text<'a>>,
    symbols: FxHashMap<u64, Text<'a>>,
    states: FxHashMap<u64, Text<'a>>,
    frame_kinds: [FrameKind; 16],
    /// The symbol of each class's name.
    class_names: FxHashMap<u64, u64>,
    classes: FxHashMap<u64, ClassId>,
    /// The class, name, descriptor and modifiers.
    stored_methods: FxHashMap<u64, [u64; 4]>,
    methods: FxHashMap<u64, KnownMethod>,
    /// The same, for the small keys that profilers use: this is looked at for every frame.
    small_methods: Vec<Option<KnownMethod>>,
    /// The position of each stack's array of frames.
    stacks: FxHashMap<u64, Lazy<u32, Option<StackId>>>,
    threads: FxHashMap<u64, Lazy<StoredThread<'a>, ThreadId>>,
    frames: Vec<Frame>,
    /// Set when a key is not in its pool.
    pub met_missing: bool,
}

impl<'a> Pools<'a> {
    pub fn new(chunk: &'a [u8], metadata: &'a Metadata, keep_positions: bool) -> Self {
        const FRAME_FIELDS: [&str; 4] = ["method", "lineNumber", "bytecodeIndex", "type"];
        let frame = metadata.types.values().find(|declared| declared.name == "jdk.types.StackFrame");
        let fields = frame.map_or(&[][..], |declared| &declared.fields);
        Pools {
            chunk,
            metadata,
            keep_positions,
            has_usual_frames: fields.iter().map(|field| &field.name).eq(FRAME_FIELDS)
                && fields.iter().all(Field::is_integer),
            frame_plan: Plan::new(metadata, fields, &FRAME_FIELDS, &[]),
            strings: FxHashMap::default(),
            symbols: FxHashMap::default(),
            states: FxHashMap::default(),
            frame_kinds: [FrameKind::Compiled; 16],
            class_names: FxHashMap::default(),
            classes: FxHashMap::default(),
            stored_methods: FxHashMap::default(),
            methods: FxHashMap::default(),
            small_methods: Vec::new(),
            stacks: FxHashMap::default(),
            threads: FxHashMap::default(),
            frames: Vec::new(),
            met_missing: false,
        }
    }

    /// Reads a checkpoint record from after its type.
    pub fn read_checkpoint(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        cursor.skip_longs(3)?;
        cursor.byte()?;
        for _ in 0..cursor.count()? {
            let (type_id, count) = (cursor.long()?, cursor.count()?);
            let metadata = self.metadata;
            let declared = metadata
                .types
                .get(&type_id)
                .ok_or_else(|| cursor.fault("a pool is of a type that the metadata lacks"))?;
            let plan = Plan::new(
                metadata,
                &declared.fields,
                &["type|osThreadId", "name|javaThreadId", "descriptor", "modifiers"],
                &["string|description|name|osName", "javaName"],
            );
            if declared.name == "jdk.types.StackTrace" {
                self.stacks.reserve(count.min(1 << 20));
            }
            for _ in 0..count {
                let key = cursor.long()?;
                match declared.name.as_str() {
                    "jdk.types.StackTrace" => self.index_stack(key, &declared.fields, cursor)?,
                    "java.lang.String" => _ = self.strings.insert(key, cursor.text()?),
                    "jdk.types.Symbol" => _ = self.symbols.insert(key, plan.read(cursor)?.texts[0]),
                    "jdk.types.ThreadState" => _ = self.states.insert(key, plan.read(cursor)?.texts[0]),
                    "jdk.types.FrameType" => self.describe_frame_type(key, plan.read(cursor)?.texts[0]),
                    "java.lang.Class" => _ = self.class_names.insert(key, plan.read(cursor)?.numbers[1]),
                    "jdk.types.Method" => {
                        let [class, name, descriptor, modifiers, ..] = plan.read(cursor)?.numbers;
                        self.stored_methods.insert(key, [class, name, descriptor, modifiers]);
                    }
                    "java.lang.Thread" => {
                        let values = plan.read(cursor)?;
                        self.threads.insert(
                            key,
                            Lazy::Stored(([values.numbers[0], values.numbers[1]], values.texts)),
                        );
                    }
                    _ => metadata.skip_value(type_id, cursor)?,
                }
            }
        }
        Ok(())
    }

    fn index_stack(&mut self, key: u64, fields: &[Field], cursor: &mut Cursor) -> Parsed<()> {
        for field in fields {
            let is_frames = field.is_array && field.name == "frames";
            if is_frames {
                self.stacks.insert(key, Lazy::Stored(cursor.at as u32));
            }
            if is_frames && self.has_usual_frames {
                let depth = cursor.count()?;
                cursor.skip_longs(depth.saturating_mul(4))?;
            } else {
                self.metadata.skip_field(field, cursor, 0)?;
            }
        }
        Ok(())
    }

    fn describe_frame_type(&mut self, key: u64, description: Text) {
        let kind = match self.text(description).as_str() {
            "Interpreted" => FrameKind::Interpreted,
            "Inlined" => FrameKind::Inlined,
            "Native" => FrameKind::Native,
            "C++" => FrameKind::Cpp,
            "Kernel" => FrameKind::Kernel,
            "C1 compiled" => FrameKind::C1Compiled,
            _ => FrameKind::Compiled,
        };
        if key < self.frame_kinds.len() as u64 {
            self.frame_kinds[key as usize] = kind;
        }
    }

    pub fn text(&self, text: Text) -> String {
        match text {
            Text::Pooled(key) => self.strings.get(&key).copied().unwrap_or_default().decode(),
            _ => text.decode(),
        }
    }

    pub fn state_key(&self, name: &str) -> Option<u64> {
        self.states.iter().find(|(_, text)| self.text(**text) == name).map(|(&key, _)| key)
    }

    fn symbol(&mut self, key: u64) -> String {
        let text = self.symbols.get(&key).copied();
        self.met_missing |= text.is_none() && key != 0;
        self.text(text.unwrap_or_default())
    }

    fn class_name(&mut self, key: u64) -> Option<String> {
        let symbol = self.class_names.get(&key).copied();
        self.met_missing |= symbol.is_none() && key != 0;
        symbol.map(|symbol| self.symbol(symbol))
    }

    pub fn class(&mut self, key: u64, builder: &mut Builder) -> Option<ClassId> {
        if let Some(&class) = self.classes.get(&key) {
            return Some(class);
        }
        let class = builder.class(self.class_name(key)?);
        self.classes.insert(key, class);
        Some(class)
    }

    pub fn thread(&mut self, key: u64, builder: &mut Builder) -> ThreadId {
        let thread = match self.threads.get(&key).copied() {
            Some(Lazy::Known(thread)) => return thread,
            Some(Lazy::Stored(([os_id, java_id], [os_name, java_name]))) => {
                let java_name = self.text(java_name);
                // A virtual thread has no id but Java's.
                let os_id = if os_id == 0 { java_id } else { os_id };
                let name = if java_name.is_empty() { self.text(os_name) } else { java_name };
                // async-profiler's name for a thread that has none.
                let name = if name == format!("[tid={os_id}]") { String::new() } else { name };
                Thread { os_id, name, java_id: Some(java_id).filter(|&id| id != 0) }
            }
            None => Thread { os_id: key, ..Thread::default() },
        };
        let thread = builder.thread(thread);
        self.threads.insert(key, Lazy::Known(thread));
        thread
    }

    pub fn stack(&mut self, key: u64, builder: &mut Builder) -> Parsed<Option<StackId>> {
        let position = match self.stacks.get(&key) {
            Some(&Lazy::Known(stack)) => return Ok(stack),
            Some(&Lazy::Stored(position)) => position,
            None => {
                self.met_missing |= key != 0;
                return Ok(None);
            }
        };
        let mut cursor = Cursor::new(self.chunk, position as usize);
        let depth = cursor.count()?;
        if depth > MAX_DEPTH {
            return Err(cursor.fault("a stack has more than the limit of 65536 frames"));
        }
        let mut frames = std::mem::take(&mut self.frames);
        frames.clear();
        for _ in 0..depth {
            let [method, line, bytecode_index, frame_type] = self.read_frame(&mut cursor)?;
            let method = match self.known_method(method) {
                Some(known) => known,
                None => self.name_method(method, builder),
            };
            let kind = self.frame_kinds[frame_type.min(15) as usize];
            let is_typed_by_method = kind == FrameKind::Native || method.native_kind == FrameKind::Marker;
            let kind = if is_typed_by_method { method.native_kind } else { kind };
            // An unknown line is -1.
            let position = |number: u64| (number as i32).max(0) as u32;
            frames.push(Frame {
                method: method.id,
                kind,
                line: position(line),
                bytecode_index: position(bytecode_index),
            });
        }
        let stack = builder.stack(&frames);
        self.frames = frames;
        if !self.met_missing {
            self.stacks.insert(key, Lazy::Known(stack));
        }
        Ok(stack)
    }

    #[inline(always)]
    fn read_frame(&self, cursor: &mut Cursor<'a>) -> Parsed<[u64; 4]> {
        if !self.keep_positions
            && self.has_usual_frames
            && let Some(word) = cursor.word()
        {
            // The lengths of integers are unpredictable, so a frame that fits a word is read without a branch on them.
            let ends = !word & CONTINUATION_BITS;
            let third_on = (ends & ends.wrapping_sub(1)) & (ends & ends.wrapping_sub(1)).wrapping_sub(1);
            let type_shift = third_on.trailing_zeros() + 1;
            if type_shift < 64 && ends & 0xffff_ffff != 0 && word >> type_shift & 0x80 == 0 {
                let key = word & (ends ^ (ends - 1));
                let method = key & 0x7f | key >> 1 & 0x3f80 | key >> 2 & 0x1f_c000 | key >> 3 & 0xfe0_0000;
                cursor.at += type_shift as usize / 8 + 1;
                return Ok([method, 0, 0, word >> type_shift & 0x7f]);
            }
        }
        let [method, line, bytecode_index, frame_type] = if self.has_usual_frames {
            [cursor.long()?, cursor.long()?, cursor.long()?, cursor.long()?]
        } else {
            let [method, line, bytecode_index, frame_type, ..] = self.frame_plan.read(cursor)?.numbers;
            [method, line, bytecode_index, frame_type]
        };
        Ok(if self.keep_positions {
            [method, line, bytecode_index, frame_type]
        } else {
            [method, 0, 0, frame_type]
        })
    }

    #[inline(always)]
    fn known_method(&self, key: u64) -> Option<KnownMethod> {
        if key < SMALL_KEYS {
            *self.small_methods.get(key as usize)?
        } else {
            self.methods.get(&key).copied()
        }
    }

    #[cold]
    fn name_method(&mut self, key: u64, builder: &mut Builder) -> KnownMethod {
        let Some(&[class, name, descriptor, modifiers]) = self.stored_methods.get(&key) else {
            self.met_missing = true;
            let unknown = Method { name: "unknown".into(), ..Method::default() };
            return KnownMethod { id: builder.method(unknown), native_kind: FrameKind::Marker };
        };
        let (signature, modifiers) = (self.symbol(descriptor), modifiers as u16);
        let native_kind = match signature.as_str() {
            NATIVE_DESCRIPTOR if modifiers == MARKER_MODIFIERS => FrameKind::Marker,
            NATIVE_DESCRIPTOR | "" => FrameKind::Native,
            KERNEL_DESCRIPTOR => FrameKind::Kernel,
            _ => FrameKind::Compiled,
        };
        let signature = if native_kind.is_java() { signature } else { String::new() };
        let method = Method {
            owner: self.class_name(class).unwrap_or_default(),
            name: self.symbol(name),
            signature,
            modifiers,
        };
        let known = KnownMethod { id: builder.method(method), native_kind };
        if self.met_missing {
            // Not remembered, so that the next stack with it is known to be incomplete too.
        } else if key < SMALL_KEYS {
            self.small_methods.resize(self.small_methods.len().max(key as usize + 1), None);
            self.small_methods[key as usize] = Some(known);
        } else {
            self.methods.insert(key, known);
        }
        known
    }
}
