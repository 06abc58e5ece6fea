//! A chunk's constant pools. Entries are indexed as they are passed, and named later.

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Parsed, Text};
use super::metadata::{Field, Metadata, Plan};
use super::stacks::{KnownMethod, Stacks};
use crate::jfr::{KERNEL_DESCRIPTOR, MARKER_MODIFIERS, NATIVE_DESCRIPTOR};
use crate::model::{ClassId, FrameKind, Method, StackId, Thread, ThreadId};
use crate::read::builder::Builder;

/// A table entry that is worked out on first use.
#[derive(Clone, Copy)]
enum Lazy<Stored, Known> {
    Stored(Stored),
    Known(Known),
}

/// A map that needs no hashing while keys come in order, as ours do.
struct MostlySequential<V> {
    first_key: u64,
    run: Vec<V>,
    others: FxHashMap<u64, V>,
}

impl<V> MostlySequential<V> {
    fn insert(&mut self, key: u64, value: V) {
        if self.run.is_empty() {
            self.first_key = key;
        }
        match key.wrapping_sub(self.first_key) {
            index if index < self.run.len() as u64 => self.run[index as usize] = value,
            index if index == self.run.len() as u64 => self.run.push(value),
            _ => _ = self.others.insert(key, value),
        }
    }

    fn get_mut(&mut self, key: u64) -> Option<&mut V> {
        let index = usize::try_from(key.wrapping_sub(self.first_key)).ok();
        index.and_then(|index| self.run.get_mut(index)).or_else(|| self.others.get_mut(&key))
    }
}

/// The native and the Java id, and the native and the Java name.
type StoredThread<'a> = ([u64; 2], [Text<'a>; 2]);

/// It borrows from the chunk and, for longer, from the metadata.
pub(super) struct Pools<'a, 'm> {
    metadata: &'m Metadata,
    strings: FxHashMap<u64, Text<'a>>,
    symbols: FxHashMap<u64, Text<'a>>,
    states: FxHashMap<u64, Text<'a>>,
    /// The symbol of each class's name.
    class_names: FxHashMap<u64, u64>,
    classes: FxHashMap<u64, ClassId>,
    /// The class, name, descriptor and modifiers.
    stored_methods: FxHashMap<u64, [u64; 4]>,
    /// Where each stack's array of frames starts and ends.
    stack_keys: MostlySequential<Lazy<[u32; 2], StackId>>,
    stacks: Stacks<'m>,
    threads: FxHashMap<u64, Lazy<StoredThread<'a>, ThreadId>>,
    /// Set when a key is not in its pool.
    pub met_missing: bool,
}

impl<'a, 'm> Pools<'a, 'm> {
    pub fn new(metadata: &'m Metadata, keep_positions: bool) -> Self {
        Pools {
            metadata,
            strings: FxHashMap::default(),
            symbols: FxHashMap::default(),
            states: FxHashMap::default(),
            class_names: FxHashMap::default(),
            classes: FxHashMap::default(),
            stored_methods: FxHashMap::default(),
            stack_keys: MostlySequential { first_key: 0, run: Vec::new(), others: FxHashMap::default() },
            stacks: Stacks::new(metadata, keep_positions),
            threads: FxHashMap::default(),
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
            let (is_frames, start) = (field.is_array && field.name == "frames", cursor.at);
            if is_frames && self.stacks.has_usual_frames {
                let depth = cursor.count()?;
                cursor.skip_longs(depth.saturating_mul(4))?;
            } else {
                self.metadata.skip_field(field, cursor, 0)?;
            }
            if is_frames {
                self.stack_keys.insert(key, Lazy::Stored([start as u32, cursor.at as u32]));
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
        if key < self.stacks.frame_kinds.len() as u64 {
            self.stacks.frame_kinds[key as usize] = kind;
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
                let name = if java_name.is_empty() { self.text(os_name) } else { java_name };
                let mut thread = Thread { os_id, name, java_id: Some(java_id).filter(|&id| id != 0) };
                // async-profiler's name for a thread that has none.
                if thread.name == format!("[tid={}]", thread.id()) {
                    thread.name.clear();
                }
                thread
            }
            None => Thread { os_id: key, ..Thread::default() },
        };
        let thread = builder.thread(thread);
        self.threads.insert(key, Lazy::Known(thread));
        thread
    }

    /// A stand-in, which holds until the stacks are read.
    pub fn stack(&mut self, key: u64, thread_key: u64) -> Option<StackId> {
        let Some(entry) = self.stack_keys.get_mut(key) else {
            self.met_missing |= key != 0;
            return None;
        };
        let stand_in = match *entry {
            Lazy::Known(stand_in) => stand_in,
            Lazy::Stored(place) => self.stacks.want(place, thread_key),
        };
        *entry = Lazy::Known(stand_in);
        Some(stand_in)
    }

    /// Names the methods, which is the last use of the chunk's texts.
    pub fn into_stacks(mut self, builder: &mut Builder) -> Stacks<'m> {
        if self.stacks.are_wanted() {
            self.stacks.lowest_method_key = self.stored_methods.keys().copied().min().unwrap_or(0);
            for (key, stored) in std::mem::take(&mut self.stored_methods) {
                let method = self.name_method(stored, builder);
                self.stacks.define_method(key, method);
            }
        }
        self.stacks
    }

    fn name_method(&mut self, stored: [u64; 4], builder: &mut Builder) -> KnownMethod {
        let [class, name, descriptor, modifiers] = stored;
        self.met_missing = false;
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
        KnownMethod { id: builder.method(method), native_kind, is_whole: !self.met_missing }
    }
}
