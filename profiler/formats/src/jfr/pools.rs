//! Constant pools: each thread, stack, method, class and symbol is written once a chunk, under a key.
//!
//! The JDK and Pyroscope remember keys from one chunk to the next, so a key never gets a second meaning.

use rustc_hash::FxHashMap;

use super::encoding::{Encode, push_record};
use super::{CHECKPOINT, KERNEL_DESCRIPTOR, MARKER_MODIFIERS, NATIVE_DESCRIPTOR, schema};
use crate::fingerprint::mix;
use crate::model::{FrameKind, Method, Profile, StackId, Thread};

/// What a remembered entry takes, with a name of the usual length.
const REMEMBERED_BYTES: usize = 64;
/// Thread keys are native ids. Those from here on stand in when two Java threads had the same one.
const FIRST_SPARE_THREAD_KEY: u64 = 1 << 30;

pub(super) const STATE_DEFAULT: u64 = 1;
pub(super) const STATE_RUNNABLE: u64 = 2;
pub(super) const STATE_SLEEPING: u64 = 3;

/// The pools whose entries are the same in every chunk, and their first keys.
const ENUMERATIONS: [(u64, u64, &[&str]); 4] = [
    (
        schema::FRAME_TYPE,
        0,
        &["Interpreted", "JIT compiled", "Inlined", "Native", "C++", "Kernel", "C1 compiled"],
    ),
    (schema::THREAD_STATE, STATE_DEFAULT, &["STATE_DEFAULT", "STATE_RUNNABLE", "STATE_SLEEPING"]),
    (schema::GC_WHEN, 1, &["Before GC", "After GC"]),
    (schema::LOG_LEVEL, 1, &["TRACE", "DEBUG", "INFO", "WARN", "ERROR"]),
];

const POOL_COUNT: usize = (schema::USER_EVENT_TYPE - schema::STRING + 1) as usize;

/// Entries that go into one checkpoint.
#[derive(Default)]
pub(super) struct Batch {
    /// By type id, from that of strings: the number of entries, and their bytes.
    pools: [(u64, Vec<u8>); POOL_COUNT],
}

impl Batch {
    fn entry(&mut self, type_id: u64, key: u64) -> &mut Vec<u8> {
        let (count, bytes) = &mut self.pools[(type_id - schema::STRING) as usize];
        *count += 1;
        bytes.long(key)
    }

    pub fn size(&self) -> usize {
        self.pools.iter().map(|(_, bytes)| bytes.len()).sum()
    }

    pub fn extend(&mut self, other: Batch) {
        for (pool, (count, bytes)) in self.pools.iter_mut().zip(other.pools) {
            pool.0 += count;
            pool.1.extend(bytes);
        }
    }

    /// The record, given how far back the previous one starts; 0 if there is none.
    pub fn checkpoint(&self, distance: u64) -> Vec<u8> {
        // The JDK refuses an empty pool.
        let pools = (schema::STRING..).zip(&self.pools).filter(|(_, (count, _))| *count > 0);
        let mut body = Vec::with_capacity(self.size() + 64);
        body.long(CHECKPOINT).long(0).long(0).long(distance.wrapping_neg()).long(0);
        body.long(pools.clone().count() as u64);
        for (type_id, (count, bytes)) in pools {
            body.long(type_id).long(*count).extend_from_slice(bytes);
        }
        let mut record = Vec::with_capacity(body.len() + 5);
        push_record(&mut record, &body);
        record
    }
}

pub(super) struct Pools {
    batch: Batch,
    last_keys: [u64; POOL_COUNT],
    remembered: Remembered,
    /// Past this, the writer starts afresh rather than grow.
    most_bytes: usize,
    /// For the current profile: each node's fingerprint and its method's key, or zeros until needed.
    nodes: Vec<(u64, u32)>,
    /// For the current profile: the key of each method, which depends on the kind of frame if that is not Java.
    method_keys: FxHashMap<(u32, u8), u32>,
}

#[derive(Default)]
struct Remembered {
    has_enumerations: bool,
    /// By type id and text: symbols, classes, packages, strings and user event types.
    named: [FxHashMap<Box<str>, u32>; POOL_COUNT],
    methods: FxHashMap<(u32, u32, u32, u16), u32>,
    /// By a 64-bit fingerprint: among a million stacks, two share one in forty million chunks.
    stacks: FxHashMap<u64, u32>,
    threads: FxHashMap<u64, Thread>,
    spare_threads: FxHashMap<(u64, u64), u64>,
}

impl Pools {
    /// Keys start above `last_key`. What is remembered from one profile to the next takes at most `memory` bytes.
    pub fn new(last_key: u64, memory: usize) -> Pools {
        Pools {
            batch: Batch::default(),
            last_keys: [last_key; POOL_COUNT],
            remembered: Remembered::default(),
            most_bytes: memory,
            nodes: Vec::new(),
            method_keys: FxHashMap::default(),
        }
    }

    /// Forgets what was written, so that each entry is written again when next used.
    pub fn forget(&mut self) {
        self.remembered = Remembered::default();
        self.batch = Batch::default();
    }

    /// An estimate of what is remembered.
    pub fn bytes(&self) -> usize {
        let Remembered { named, methods, stacks, threads, spare_threads, .. } = &self.remembered;
        let names: usize = named.iter().map(FxHashMap::len).sum();
        (names + methods.len() + stacks.len() + threads.len() + spare_threads.len()) * REMEMBERED_BYTES
    }

    /// Must precede the first question about a profile, since ids mean something else in each.
    pub fn begin(&mut self, profile: &Profile) {
        if self.bytes() > self.most_bytes {
            self.remembered =
                Remembered { has_enumerations: self.remembered.has_enumerations, ..Default::default() };
        }
        self.nodes = vec![(0, 0); profile.stacks.len()];
        self.method_keys.clear();
        if !std::mem::replace(&mut self.remembered.has_enumerations, true) {
            for (type_id, first_key, names) in ENUMERATIONS {
                for (key, name) in (first_key..).zip(names) {
                    self.batch.entry(type_id, key).string(name);
                }
            }
        }
    }

    pub fn take_batch(&mut self) -> Batch {
        self.nodes = Vec::new();
        std::mem::take(&mut self.batch)
    }

    /// async-profiler's converter shows the key as the thread's id.
    pub fn thread(&mut self, thread: &Thread) -> u64 {
        let mut key = thread.os_id;
        let known_java_id = self.remembered.threads.get(&key).and_then(|known| known.java_id);
        let rival = thread.java_id.filter(|&id| known_java_id.is_some_and(|known| known != id));
        if rival.is_some() || key == 0 || key >= FIRST_SPARE_THREAD_KEY {
            let identity = (thread.os_id, thread.java_id.unwrap_or(0));
            key = match self.remembered.spare_threads.get(&identity) {
                Some(&spare) => spare,
                None => FIRST_SPARE_THREAD_KEY + u64::from(self.next_key(schema::THREAD)),
            };
            self.remembered.spare_threads.insert(identity, key);
        }
        // A thread that has ended may no longer tell its name.
        let adds_nothing = |known: &Thread| {
            known == thread
                || (thread.java_id.is_none() && (known.java_id.is_some() || thread.name.is_empty()))
        };
        if !self.remembered.threads.get(&key).is_some_and(adds_nothing) {
            self.remembered.threads.insert(key, thread.clone());
            // Other readers would show an empty name as it is.
            let unnamed = thread.name.is_empty().then(|| crate::names::thread_name(thread));
            let name = unnamed.as_ref().unwrap_or(&thread.name);
            let entry = self.batch.entry(schema::THREAD, key).string(name).long(thread.os_id);
            match thread.java_id {
                Some(java_id) => entry.string(&thread.name).long(java_id),
                None => entry.long(0).long(0),
            };
        }
        key
    }

    pub fn stack(&mut self, profile: &Profile, stack: StackId) -> u32 {
        let fingerprint = self.fingerprint(profile, stack);
        if let Some(&key) = self.remembered.stacks.get(&fingerprint) {
            return key;
        }
        let key = self.next_key(schema::STACK_TRACE);
        self.remembered.stacks.insert(fingerprint, key);
        let entry = self.batch.entry(schema::STACK_TRACE, key.into());
        entry.long(0).long(profile.frames(Some(stack)).count() as u64);
        let mut next = Some(stack);
        while let Some(StackId(index)) = next {
            let node = profile.stacks[index as usize];
            entry.long(self.nodes[index as usize].1.into()).long(node.frame.line.into());
            entry.long(node.frame.bytecode_index.into()).long(frame_type(node.frame.kind).into());
            next = node.parent;
        }
        key
    }

    fn fingerprint(&mut self, profile: &Profile, stack: StackId) -> u64 {
        let mut unknown = Vec::new();
        let mut known = Some(stack);
        while let Some(id) = known.filter(|id| self.nodes[id.0 as usize].1 == 0) {
            unknown.push(id.0 as usize);
            known = profile.stacks[id.0 as usize].parent;
        }
        let mut fingerprint = known.map_or(0, |id| self.nodes[id.0 as usize].0);
        for index in unknown.into_iter().rev() {
            let frame = profile.stacks[index].frame;
            let variant = (frame.method.0, if frame.kind.is_java() { 0 } else { frame.kind as u8 });
            let method = match self.method_keys.get(&variant) {
                Some(&key) => key,
                None => self.method(profile.method(frame.method), frame.kind),
            };
            self.method_keys.insert(variant, method);
            fingerprint = mix(fingerprint ^ (u64::from(method) << 8 | frame.kind as u64));
            fingerprint = mix(fingerprint ^ (u64::from(frame.line) << 32 | u64::from(frame.bytecode_index)));
            self.nodes[index] = (fingerprint, method);
        }
        fingerprint
    }

    fn method(&mut self, method: &Method, kind: FrameKind) -> u32 {
        const NATIVE: u16 = 0x100;
        let (descriptor, modifiers) = match kind {
            FrameKind::Native | FrameKind::Cpp => (NATIVE_DESCRIPTOR, NATIVE),
            FrameKind::Kernel => (KERNEL_DESCRIPTOR, NATIVE),
            FrameKind::Marker => (NATIVE_DESCRIPTOR, MARKER_MODIFIERS),
            // `jfr print` parses every descriptor.
            _ if method.signature.is_empty() => ("()V", method.modifiers),
            _ => (method.signature.as_str(), method.modifiers),
        };
        let class = self.class(&method.owner);
        let name = self.text(schema::SYMBOL, &method.name);
        let descriptor = self.text(schema::SYMBOL, descriptor);
        if let Some(&key) = self.remembered.methods.get(&(class, name, descriptor, modifiers)) {
            return key;
        }
        let key = self.next_key(schema::METHOD);
        self.remembered.methods.insert((class, name, descriptor, modifiers), key);
        let entry = self.batch.entry(schema::METHOD, key.into());
        entry.long(class.into()).long(name.into()).long(descriptor.into()).long(modifiers.into()).long(0);
        key
    }

    pub fn class(&mut self, name: &str) -> u32 {
        let (key, is_new) = self.named(schema::CLASS, name);
        if is_new {
            let symbol = self.text(schema::SYMBOL, name);
            let package = package_of(name).map_or(0, |package| self.package(package));
            self.batch
                .entry(schema::CLASS, key.into())
                .long(0)
                .long(symbol.into())
                .long(package.into())
                .long(0);
        }
        key
    }

    fn package(&mut self, name: &str) -> u32 {
        let (key, is_new) = self.named(schema::PACKAGE, name);
        if is_new {
            let symbol = self.text(schema::SYMBOL, name);
            self.batch.entry(schema::PACKAGE, key.into()).long(symbol.into());
        }
        key
    }

    /// An entry of a pool that holds nothing but strings.
    pub fn text(&mut self, type_id: u64, text: &str) -> u32 {
        let (key, is_new) = self.named(type_id, text);
        if is_new {
            self.batch.entry(type_id, key.into()).string(text);
        }
        key
    }

    fn named(&mut self, type_id: u64, name: &str) -> (u32, bool) {
        let pool = (type_id - schema::STRING) as usize;
        if let Some(&key) = self.remembered.named[pool].get(name) {
            return (key, false);
        }
        let key = self.next_key(type_id);
        self.remembered.named[pool].insert(name.into(), key);
        (key, true)
    }

    /// Keys must fit a Java `int`. They come round again only long after any reader has forgotten them.
    fn next_key(&mut self, type_id: u64) -> u32 {
        let last = &mut self.last_keys[(type_id - schema::STRING) as usize];
        *last = *last % (FIRST_SPARE_THREAD_KEY - 1) + 1;
        *last as u32
    }
}

fn package_of(class: &str) -> Option<&str> {
    let element = if class.starts_with('[') { class.trim_start_matches('[').get(1..)? } else { class };
    let is_separator = |&at: &usize| !element[at + 1..].starts_with(|next: char| next.is_ascii_digit());
    element.rmatch_indices('/').map(|(at, _)| at).find(is_separator).map(|at| &element[..at])
}

/// async-profiler's converter knows these keys by heart.
fn frame_type(kind: FrameKind) -> u8 {
    match kind {
        FrameKind::Interpreted => 0,
        FrameKind::Compiled => 1,
        FrameKind::Inlined => 2,
        FrameKind::Native | FrameKind::Marker => 3,
        FrameKind::Cpp => 4,
        FrameKind::Kernel => 5,
        FrameKind::C1Compiled => 6,
    }
}
