//! A chunk's stacks, which are most of its bytes.
//!
//! Events only note which stacks they use. Those are then read from the end of the chunk to its start, so
//! that the chunk's memory can be given back as fast as the tree of stacks grows. A thread's stack mostly has
//! the same root as its last, which is told by the bytes and not read again.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cursor::{CONTINUATION_BITS, Cursor, Parsed};
use super::metadata::{Field, Metadata, Plan};
use crate::model::{Frame, FrameKind, Method, MethodId, StackId};
use crate::read::MAX_DEPTH;
use crate::read::builder::Builder;

const NEAR_KEYS: u64 = 1 << 20;
/// The chunk is shortened in steps of this many bytes.
const RELEASE_STEP: usize = 2 << 20;
/// Threads share a [`LastStack`] by their keys.
const LAST_STACKS: usize = 16;
const BATCH: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct KnownMethod {
    pub id: MethodId,
    /// What a frame of the type `Native` is: the JDK uses it for Java's native methods too.
    pub native_kind: FrameKind,
    /// False if a part of its name is not in the pools.
    pub is_whole: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct ReadStack {
    pub id: Option<StackId>,
    pub is_whole: bool,
}

/// A stack that is in use.
struct Wanted {
    /// Of its array of frames.
    start: u32,
    end: u32,
    /// The index of its thread's [`LastStack`].
    cache: u8,
    stand_in: u32,
}

/// The stack that was last read for a thread.
#[derive(Default)]
struct LastStack {
    bytes: Vec<u8>,
    /// For each frame from the root, the number of bytes from its start to the end.
    lengths: Vec<usize>,
    /// See [`Builder::queue_stack`].
    prefixes: Vec<u64>,
    /// The number of frames from the root that could all be named.
    whole_frames: usize,
    /// Scratch space for the frames that it did not share, leaf first.
    new_frames: Vec<Frame>,
    new_lengths: Vec<usize>,
}

pub(super) struct Stacks<'a> {
    keep_positions: bool,
    /// Whether stacks are laid out as every known writer does it, which allows a faster way to read them.
    pub has_usual_frames: bool,
    frame_plan: Plan<'a>,
    pub frame_kinds: [FrameKind; 16],
    methods: FxHashMap<u64, KnownMethod>,
    /// The same, for keys near the lowest, as those of profilers are: this is looked at for every frame.
    near_methods: Vec<Option<KnownMethod>>,
    pub lowest_method_key: u64,
    wanted: Vec<Wanted>,
}

impl<'a> Stacks<'a> {
    pub fn new(metadata: &'a Metadata, keep_positions: bool) -> Self {
        const FRAME_FIELDS: [&str; 4] = ["method", "lineNumber", "bytecodeIndex", "type"];
        let frame = metadata.types.values().find(|declared| declared.name == "jdk.types.StackFrame");
        let fields = frame.map_or(&[][..], |declared| &declared.fields);
        Stacks {
            keep_positions,
            has_usual_frames: fields.iter().map(|field| &field.name).eq(FRAME_FIELDS)
                && fields.iter().all(Field::is_integer),
            frame_plan: Plan::new(metadata, fields, &FRAME_FIELDS, &[]),
            frame_kinds: [FrameKind::Compiled; 16],
            methods: FxHashMap::default(),
            near_methods: Vec::new(),
            lowest_method_key: 0,
            wanted: Vec::new(),
        }
    }

    /// Returns a stand-in: an index into the result of [`Stacks::read`].
    pub fn want(&mut self, [start, end]: [u32; 2], thread_key: u64) -> StackId {
        let stand_in = self.wanted.len() as u32;
        self.wanted.push(Wanted { start, end, cache: (thread_key % LAST_STACKS as u64) as u8, stand_in });
        StackId(stand_in)
    }

    pub fn are_wanted(&self) -> bool {
        !self.wanted.is_empty()
    }

    pub fn define_method(&mut self, key: u64, method: KnownMethod) {
        if let index @ ..NEAR_KEYS = key.wrapping_sub(self.lowest_method_key) {
            self.near_methods.resize(self.near_methods.len().max(index as usize + 1), None);
            self.near_methods[index as usize] = Some(method);
        } else {
            self.methods.insert(key, method);
        }
    }

    pub fn read(mut self, mut chunk: Vec<u8>, builder: &mut Builder) -> Parsed<Vec<ReadStack>> {
        let mut wanted = std::mem::take(&mut self.wanted);
        wanted.sort_by_key(|stack| stack.start);
        let mut stacks = vec![ReadStack::default(); wanted.len()];
        let mut last_stacks: [LastStack; LAST_STACKS] = Default::default();
        for batch in wanted.rchunks(BATCH) {
            // The processor does not foresee reading backwards.
            let (start, end) = (batch[0].start as usize, batch[batch.len() - 1].end as usize);
            let cache_lines = chunk.get(start..end).unwrap_or_default().iter().step_by(64).take(BATCH * 8);
            std::hint::black_box(cache_lines.fold(0, |sum, byte| sum ^ byte));
            for &Wanted { start, end, cache, stand_in } in batch.iter().rev() {
                let (place, last) = (start as usize..end as usize, &mut last_stacks[usize::from(cache)]);
                stacks[stand_in as usize].is_whole = self.queue_stack(&chunk, place, last, builder)?;
            }
            let mut queued = batch.iter().rev();
            builder.add_queued(|id| _ = queued.next().map(|stack| stacks[stack.stand_in as usize].id = id));
            if chunk.len() - start > RELEASE_STEP {
                chunk.truncate(start);
                chunk.shrink_to_fit();
            }
        }
        Ok(stacks)
    }

    /// Says whether every frame could be named.
    fn queue_stack(
        &self,
        chunk: &[u8],
        place: Range<usize>,
        last: &mut LastStack,
        builder: &mut Builder,
    ) -> Parsed<bool> {
        let mut cursor = Cursor::new(chunk, place.start);
        let depth = cursor.count()?;
        if depth > MAX_DEPTH {
            return Err(cursor.fault("a stack has more than the limit of 65536 frames"));
        }
        let bytes = chunk.get(cursor.at..place.end).unwrap_or_default();
        let common = common_suffix(bytes, &last.bytes);
        last.new_frames.clear();
        last.new_lengths.clear();
        let (mut left, mut whole_frames) = (depth, depth);
        while left > 0 {
            let length = place.end.saturating_sub(cursor.at);
            if length <= common && last.lengths.get(left - 1) == Some(&length) {
                break;
            }
            left -= 1;
            let (frame, is_whole) = self.named_frame(self.read_frame(&mut cursor)?, builder);
            whole_frames = if is_whole { whole_frames } else { left };
            last.new_frames.push(frame);
            last.new_lengths.push(length);
        }
        if last.whole_frames >= left {
            last.whole_frames = whole_frames;
        }
        last.bytes.clear();
        last.bytes.extend_from_slice(bytes);
        last.lengths.truncate(left);
        last.lengths.extend(last.new_lengths.iter().rev());
        last.prefixes.truncate(left);
        builder.queue_stack(&mut last.prefixes, &last.new_frames);
        Ok(last.whole_frames == depth)
    }

    /// Also says whether it could be named.
    #[inline(always)]
    fn named_frame(&self, stored: [u64; 4], builder: &mut Builder) -> (Frame, bool) {
        let [method, line, bytecode_index, frame_type] = stored;
        let method = self.known_method(method).unwrap_or_else(|| unknown_method(builder));
        let kind = self.frame_kinds[frame_type.min(15) as usize];
        let is_typed_by_method = (kind == FrameKind::Native) | (method.native_kind == FrameKind::Marker);
        let kind = std::hint::select_unpredictable(is_typed_by_method, method.native_kind, kind);
        // An unknown line is -1.
        let [line, bytecode_index] = [line, bytecode_index].map(|number| (number as i32).max(0) as u32);
        (Frame { method: method.id, kind, line, bytecode_index, is_inexact: false }, method.is_whole)
    }

    #[inline(always)]
    fn read_frame(&self, cursor: &mut Cursor) -> Parsed<[u64; 4]> {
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
        if let index @ ..NEAR_KEYS = key.wrapping_sub(self.lowest_method_key) {
            *self.near_methods.get(index as usize)?
        } else {
            self.methods.get(&key).copied()
        }
    }
}

/// The number of bytes that both end in, or up to seven fewer if that is all of one.
fn common_suffix(left: &[u8], right: &[u8]) -> usize {
    let mut length = 0;
    for (left, right) in left.as_rchunks().1.iter().rev().zip(right.as_rchunks().1.iter().rev()) {
        match u64::from_le_bytes(*left) ^ u64::from_le_bytes(*right) {
            0 => length += 8,
            difference => return length + difference.leading_zeros() as usize / 8,
        }
    }
    length
}

#[cold]
fn unknown_method(builder: &mut Builder) -> KnownMethod {
    let id = builder.method(Method { name: "unknown".into(), ..Method::default() });
    KnownMethod { id, native_kind: FrameKind::Marker, is_whole: false }
}
