//! A chunk's stacks, which are most of its bytes.
//!
//! Events only note which stacks they use. Those are then read from the end of the chunk to its start, so
//! that the chunk's memory can be given back as fast as the tree of stacks grows.

use rustc_hash::FxHashMap;

use super::cursor::{CONTINUATION_BITS, Cursor, Parsed};
use super::metadata::{Field, Metadata, Plan};
use crate::model::{Frame, FrameKind, Method, MethodId, StackId};
use crate::read::MAX_DEPTH;
use crate::read::builder::Builder;

const SMALL_KEYS: u64 = 1 << 20;
/// The chunk is shortened in steps of this many bytes.
const RELEASE_STEP: usize = 2 << 20;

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

pub(super) struct Stacks<'a> {
    keep_positions: bool,
    /// Whether stacks are laid out as every known writer does it, which allows a faster way to read them.
    pub has_usual_frames: bool,
    frame_plan: Plan<'a>,
    pub frame_kinds: [FrameKind; 16],
    methods: FxHashMap<u64, KnownMethod>,
    /// The same, for the small keys that profilers use: this is looked at for every frame.
    small_methods: Vec<Option<KnownMethod>>,
    /// The position of the array of frames of each stack that is in use.
    wanted: Vec<u32>,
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
            small_methods: Vec::new(),
            wanted: Vec::new(),
        }
    }

    /// Returns a stand-in: an index into the result of [`Stacks::read`].
    pub fn want(&mut self, position: u32) -> StackId {
        self.wanted.push(position);
        StackId(self.wanted.len() as u32 - 1)
    }

    pub fn are_wanted(&self) -> bool {
        !self.wanted.is_empty()
    }

    pub fn define_method(&mut self, key: u64, method: KnownMethod) {
        if key < SMALL_KEYS {
            self.small_methods.resize(self.small_methods.len().max(key as usize + 1), None);
            self.small_methods[key as usize] = Some(method);
        } else {
            self.methods.insert(key, method);
        }
    }

    pub fn read(self, mut chunk: Vec<u8>, builder: &mut Builder) -> Parsed<Vec<ReadStack>> {
        let mut order: Vec<(u32, u32)> = self.wanted.iter().copied().zip(0..).collect();
        order.sort_unstable();
        let mut stacks = vec![ReadStack::default(); order.len()];
        let mut frames = Vec::new();
        for (position, index) in order.into_iter().rev() {
            let is_whole = self.read_frames(Cursor::new(&chunk, position as usize), &mut frames, builder)?;
            stacks[index as usize] = ReadStack { id: builder.stack(&frames), is_whole };
            if chunk.len() - position as usize > RELEASE_STEP {
                chunk.truncate(position as usize);
                chunk.shrink_to_fit();
            }
        }
        Ok(stacks)
    }

    /// Says whether every frame could be named.
    fn read_frames(
        &self,
        mut cursor: Cursor,
        frames: &mut Vec<Frame>,
        builder: &mut Builder,
    ) -> Parsed<bool> {
        let depth = cursor.count()?;
        if depth > MAX_DEPTH {
            return Err(cursor.fault("a stack has more than the limit of 65536 frames"));
        }
        frames.clear();
        frames.resize(depth, Frame::default());
        let mut is_whole = true;
        for frame in frames {
            let [method, line, bytecode_index, frame_type] = self.read_frame(&mut cursor)?;
            let method = self.known_method(method).unwrap_or_else(|| unknown_method(builder));
            is_whole &= method.is_whole;
            let kind = self.frame_kinds[frame_type.min(15) as usize];
            let is_typed_by_method = (kind == FrameKind::Native) | (method.native_kind == FrameKind::Marker);
            let kind = std::hint::select_unpredictable(is_typed_by_method, method.native_kind, kind);
            // An unknown line is -1.
            let position = |number: u64| (number as i32).max(0) as u32;
            *frame = Frame {
                method: method.id,
                kind,
                line: position(line),
                bytecode_index: position(bytecode_index),
            };
        }
        Ok(is_whole)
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
        if key < SMALL_KEYS {
            *self.small_methods.get(key as usize)?
        } else {
            self.methods.get(&key).copied()
        }
    }
}

#[cold]
fn unknown_method(builder: &mut Builder) -> KnownMethod {
    let id = builder.method(Method { name: "unknown".into(), ..Method::default() });
    KnownMethod { id, native_kind: FrameKind::Marker, is_whole: false }
}
