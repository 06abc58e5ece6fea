//! The handler's side of the store: appending to buffers that never grow.
//!
//! Names are copied out of the JVM the first time that a recorder meets a site, while the frame keeps
//! its class alive. From then on the site costs eight bytes, and no dump needs the JVM's memory.

#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use std::collections::TryReserveError;

use pyrite_formats::model::{Detail, Event, FrameKind};

use super::Extra;
use super::labels::Tags;
use super::site::{Identity, Marker, SiteKey};
use crate::os::Tid;
use crate::os::memory::{Address, Memory};

/// All that a sample knows besides its stack.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observation {
    pub event: Event,
    /// 0 for a virtual thread that is not mounted.
    pub tid: Tid,
    /// On the monotonic clock.
    pub time_nanos: u64,
    pub count: u64,
    pub weight: u64,
    /// From [`Recorder::class`].
    pub class: Option<SiteKey>,
    pub detail: Detail,
    pub tags: Tags,
    /// The thread that had the monitor, if that is known.
    pub owner: ThreadKey,
    /// Above 0, the store keeps the sample for [`Store::count_live`](super::Store::count_live).
    pub live_id: u32,
}

/// A native thread, a virtual thread by its Java id, or the one mounted on the other. A part that is absent is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ThreadKey {
    pub tid: Tid,
    pub virtual_thread: u64,
}

impl Observation {
    pub fn thread(&self) -> ThreadKey {
        ThreadKey { tid: self.tid, virtual_thread: self.tags.virtual_thread }
    }
}

/// What a recorder has gathered since its buffers were last swapped.
#[derive(Default)]
pub struct Batch {
    /// Each with the number of its keys.
    pub(super) observations: Vec<(Observation, u32)>,
    /// The stacks, one after the other, each leaf first.
    pub(super) keys: Vec<SiteKey>,
    pub(super) definitions: Vec<u8>,
    has_method_ids: bool,
}

impl Batch {
    const KEYS_PER_OBSERVATION: usize = 16;

    /// The buffers take about `bytes`, or the most that is of use. A page costs memory only once a burst reaches it.
    pub fn new(depth_limit: usize, bytes: usize) -> Result<Self, TryReserveError> {
        let third = (bytes / 3).min(if usize::BITS == 64 { 2 << 20 } else { 512 << 10 });
        let keys = (third / size_of::<SiteKey>()).max(4 * depth_limit);
        let mut batch = Self::default();
        batch.observations.try_reserve_exact(keys / Self::KEYS_PER_OBSERVATION)?;
        batch.keys.try_reserve_exact(keys)?;
        batch.definitions.try_reserve_exact(third.max(128 * depth_limit))?;
        Ok(batch)
    }

    /// In keys.
    pub fn capacity(&self) -> usize {
        self.keys.capacity()
    }

    /// How much of the capacity a sample of this depth uses up.
    pub fn room_for(depth: usize) -> usize {
        depth.max(Self::KEYS_PER_OBSERVATION)
    }

    /// The event of each sample, and the room that it takes.
    pub fn rooms(&self) -> impl Iterator<Item = (Event, usize)> {
        self.observations
            .iter()
            .map(|(observation, depth)| (observation.event, Self::room_for(*depth as usize)))
    }

    /// Only one of the JVM's threads can name those.
    pub fn has_method_ids(&self) -> bool {
        self.has_method_ids
    }

    pub(super) fn clear(&mut self) {
        self.observations.clear();
        self.keys.clear();
        self.definitions.clear();
        self.has_method_ids = false;
    }
}

pub struct Recorder {
    batch: Batch,
    /// Keys whose definition has been written, two to a bucket. Forgetting one only repeats the writing.
    defined: Vec<[u64; 2]>,
    depth_limit: usize,
    stack_start: usize,
    /// How many frames of the present stack do not count towards the limit.
    extras: usize,
    overflowed: bool,
}

const BUCKETS: usize = 1 << 14;

/// The first byte of each part of a definition. Lower values are Java frames, by `JAVA_KINDS`.
pub(super) mod part {
    pub const STUB: u8 = 0x10;
    pub const METHOD_ID: u8 = 0x11;
    pub const CLASS: u8 = 0x12;
    pub const NAMED: u8 = 0x13;
    pub const REMARK: u8 = 0x14;
    pub const INEXACT: u8 = 0x15;
    pub const EXTRA: u8 = 0x16;
    pub const RECEIVER: u8 = 0x17;
    pub const END: u8 = 0xff;
}

pub(super) const JAVA_KINDS: [FrameKind; 4] =
    [FrameKind::Interpreted, FrameKind::C1Compiled, FrameKind::Compiled, FrameKind::Inlined];

impl Recorder {
    /// See [`Batch::new`].
    pub fn new(depth_limit: usize, bytes: usize) -> Result<Self, TryReserveError> {
        let batch = Batch::new(depth_limit, bytes)?;
        Ok(Self {
            batch,
            defined: vec![[0; 2]; BUCKETS],
            depth_limit,
            stack_start: 0,
            extras: 0,
            overflowed: false,
        })
    }

    /// Starts a stack. False if the buffers may not hold one.
    pub fn begin(&mut self) -> bool {
        let Batch { observations, keys, definitions, .. } = &self.batch;
        (self.stack_start, self.extras, self.overflowed) = (keys.len(), 0, false);
        observations.len() < observations.capacity()
            && keys.capacity() - keys.len() > self.depth_limit + 1 + Extra::ALL.len()
            && definitions.len() < definitions.capacity() / 4 * 3
    }

    pub fn depth_limit(&self) -> usize {
        self.depth_limit
    }

    pub fn depth(&self) -> usize {
        self.batch.keys.len().saturating_sub(self.stack_start)
    }

    /// One frame past the limit is taken, so that the collector can tell a cut stack from one that just fits.
    pub fn is_full(&self) -> bool {
        self.depth() > self.depth_limit + self.extras
    }

    #[inline]
    pub fn push(&mut self, key: SiteKey) {
        if !self.is_full() && self.batch.keys.len() < self.batch.keys.capacity() {
            self.batch.keys.push(key);
        }
    }

    pub fn mark(&mut self, marker: Marker) {
        self.push(SiteKey::marker(marker));
    }

    /// Whether the stack so far says that it is cut or missing.
    pub fn has_marker(&self) -> bool {
        self.batch.keys.iter().skip(self.stack_start).any(|key| key.is_marker())
    }

    /// A hash of the stack so far, and of a class.
    pub fn hash_with(&self, class: Option<SiteKey>) -> u64 {
        let keys = self.batch.keys.iter().skip(self.stack_start).chain(&class);
        SiteKey::defined(keys.fold(Identity::new(b's'), |hash, key| hash.with(key.0))).0
    }

    /// Pushes a frame that has only a name.
    pub fn push_named(&mut self, name: &[u8]) {
        self.push_labelled(part::NAMED, name);
    }

    /// Pushes a remark on the sample, which is shown in brackets.
    pub fn push_remark(&mut self, text: &str) {
        self.push_labelled(part::REMARK, text.as_bytes());
    }

    fn push_labelled(&mut self, part: u8, name: &[u8]) {
        let key = SiteKey::defined(Identity::new(part).with_bytes(name));
        let key = self.define(key, |definition| definition.labelled(part, name));
        self.push(key.unwrap_or(SiteKey::marker(Marker::Unknown)));
    }

    /// Pushes the one frame of this kind. `number` tells it from the others of its kind, and `write` defines it.
    pub fn push_extra(
        &mut self,
        extra: Extra,
        number: u64,
        write: impl FnOnce(&mut Definition<'_>) -> Option<()>,
    ) -> Option<()> {
        let key = SiteKey::defined(Identity::new(part::EXTRA).with(extra as u64).with(number));
        self.define(key, |definition| {
            definition.put(&[part::EXTRA, extra as u8])?;
            definition.put(&number.to_le_bytes())?;
            write(definition)
        })?;
        if self.batch.keys.len() < self.batch.keys.capacity() {
            self.batch.keys.push(key);
            self.extras += 1;
        }
        Some(())
    }

    /// Pushes an extra frame that a number names.
    pub fn push_number(&mut self, extra: Extra, number: u64) {
        self.push_extra(extra, number, |_| Some(()));
    }

    /// Pushes a frame that only JVMTI can name.
    pub fn push_method_id(&mut self, id: u64, bytecode_index: u16) -> Option<()> {
        let key = SiteKey::defined(Identity::new(b'i').with(id).with(bytecode_index.into()));
        let defined_before = self.batch.definitions.len();
        self.define(key, |definition| definition.method_id(id, bytecode_index))?;
        self.batch.has_method_ids |= self.batch.definitions.len() > defined_before;
        self.push(key);
        Some(())
    }

    /// For [`Observation::class`]. The name is as JFR spells it.
    pub fn class(&mut self, name: &[u8]) -> Option<SiteKey> {
        let key = SiteKey::defined(Identity::new(b'k').with_bytes(name));
        self.define(key, |definition| definition.labelled(part::CLASS, name))
    }

    /// Like [`Self::class`], for a name in the JVM's memory.
    pub fn class_at(&mut self, memory: impl Memory, name: Address, length: u16) -> Option<SiteKey> {
        let key = SiteKey::defined(Identity::new(b'k').with_text(memory, name, length)?);
        self.define(key, |definition| {
            definition.put(&[part::CLASS])?;
            definition.copy_text(memory, name, length)
        })
    }

    /// Takes back the frames beyond this depth.
    pub fn rewind(&mut self, depth: usize) {
        self.batch.keys.truncate(self.stack_start + depth);
    }

    /// Runs `write` unless the key is already defined. If it fails, nothing of it stays.
    #[inline]
    pub fn define(
        &mut self,
        key: SiteKey,
        write: impl FnOnce(&mut Definition<'_>) -> Option<()>,
    ) -> Option<SiteKey> {
        let bucket = self.defined.get_mut(key.0 as usize % BUCKETS)?;
        if bucket.contains(&key.0) {
            return Some(key);
        }
        let start = self.batch.definitions.len();
        let mut definition =
            Definition { bytes: &mut self.batch.definitions, overflowed: &mut self.overflowed };
        let written = definition.put(&key.0.to_le_bytes()).and_then(|()| write(&mut definition));
        if written.and_then(|()| definition.put(&[part::END])).is_none() {
            self.batch.definitions.truncate(start);
            return None;
        }
        *bucket = [key.0, bucket[0]];
        Some(key)
    }

    /// Ends the stack as one sample. False if it had to be dropped.
    pub fn commit(&mut self, observation: Observation) -> bool {
        let fits = !self.overflowed && self.batch.observations.len() < self.batch.observations.capacity();
        if fits {
            self.batch.observations.push((observation, self.depth() as u32));
        } else {
            self.rewind(0);
        }
        self.stack_start = self.batch.keys.len();
        fits
    }

    /// Whether the collector should come before its usual time.
    pub fn is_filling(&self) -> bool {
        let Batch { observations, keys, definitions, .. } = &self.batch;
        observations.len() > observations.capacity() / 4
            || keys.len() > keys.capacity() / 4
            || definitions.len() > definitions.capacity() / 4
    }

    /// Exchanges what was gathered for an empty batch. With `forget`, every site is defined anew.
    pub fn swap(&mut self, empty: &mut Batch, forget: bool) {
        if !self.batch.observations.is_empty() || !self.batch.definitions.is_empty() {
            std::mem::swap(&mut self.batch, empty);
        }
        if forget {
            // Buckets that were never written stay untouched, and so out of resident memory.
            self.defined.iter_mut().filter(|bucket| bucket[0] != 0).for_each(|bucket| *bucket = [0; 2]);
        }
    }
}

/// The frames of one site, innermost first.
pub struct Definition<'a> {
    bytes: &'a mut Vec<u8>,
    overflowed: &'a mut bool,
}

/// A Java frame whose names are still in the JVM's memory, each as an address and a length.
pub struct JavaFrame {
    pub kind: FrameKind,
    pub bytecode_index: u16,
    pub line: u16,
    pub modifiers: u16,
    /// The class, the method and its descriptor.
    pub names: [(Address, u16); 3],
}

impl Definition<'_> {
    pub fn java(&mut self, memory: impl Memory, frame: &JavaFrame) -> Option<()> {
        self.put(&[JAVA_KINDS.iter().position(|&kind| kind == frame.kind)? as u8])?;
        for number in [frame.bytecode_index, frame.line, frame.modifiers] {
            self.put(&number.to_le_bytes())?;
        }
        frame.names.iter().try_for_each(|&(address, length)| self.copy_text(memory, address, length))
    }

    /// The site's frames are only the nearest that the JVM has a record of.
    pub fn inexact(&mut self) -> Option<()> {
        self.put(&[part::INEXACT])
    }

    /// `name` is that of a class, in the JVM's memory.
    pub fn receiver(&mut self, memory: impl Memory, name: Address, length: u16) -> Option<()> {
        self.put(&[part::RECEIVER])?;
        self.copy_text(memory, name, length)
    }

    /// `blob_name` is the address of a C string.
    pub fn stub(&mut self, memory: impl Memory, pc: Address, blob_name: Address) -> Option<()> {
        self.put(&[part::STUB])?;
        self.put(&pc.0.to_le_bytes())?;
        self.copy_text(memory, blob_name, memory.c_string(blob_name).count() as u16)
    }

    fn method_id(&mut self, id: u64, bytecode_index: u16) -> Option<()> {
        self.put(&[part::METHOD_ID])?;
        self.put(&id.to_le_bytes())?;
        self.put(&bytecode_index.to_le_bytes())
    }

    fn labelled(&mut self, part: u8, name: &[u8]) -> Option<()> {
        self.put(&[part])?;
        self.put(&u16::try_from(name.len()).ok()?.to_le_bytes())?;
        self.put(name)
    }

    fn copy_text(&mut self, memory: impl Memory, address: Address, length: u16) -> Option<()> {
        self.put(&length.to_le_bytes())?;
        memory.copy(address, self.reserve(length.into())?)
    }

    fn put(&mut self, bytes: &[u8]) -> Option<()> {
        self.reserve(bytes.len()).map(|space| space.copy_from_slice(bytes))
    }

    fn reserve(&mut self, length: usize) -> Option<&mut [u8]> {
        let start = self.bytes.len();
        if self.bytes.capacity() - start < length {
            *self.overflowed = true;
            return None;
        }
        self.bytes.resize(start + length, 0);
        self.bytes.get_mut(start..)
    }
}
