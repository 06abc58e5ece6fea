//! The samples of one span of time, over a tree in which stacks share their prefixes.

mod blocks;
mod thinning;

use std::collections::TryReserveError;
use std::ops::RangeBounds;

use pyrite_formats::Profile;
use pyrite_formats::model::{
    ClassId, ContextId, Detail, Event, Frame, MethodId, Note, Sample, Series, StackId, StackNode, Thread,
    ThreadId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use blocks::Blocks;

use super::Resolver;
use super::dictionary::{Dictionary, OWN_NAME, SiteId};
use super::labels::{self, Tags};
use super::prefix_cache::{PREFIX_CACHES, PrefixCache};
use super::recorder::{Observation, ThreadKey};
use super::subscription::Stack;
use crate::os::Tid;

/// An index into a window's tree of sites.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeId(u32);

/// The parent of the outermost frames, and so the empty stack.
const ROOT: NodeId = NodeId(u32::MAX);

/// What a window keeps of its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// Sums by stack, so that memory does not grow with the number of threads that ever ran.
    Sums,
    SumsByThread,
    /// Each sample, with its time.
    Timeline,
}

impl Retention {
    fn node_bytes(self, frames: usize) -> usize {
        NODE_BYTES
            + frames * if self == Self::Timeline { FRAME_BYTES_IN_TIMELINE } else { FRAME_BYTES_IN_SUMS }
    }
}

/// The stack of a sample that is added to a window.
#[derive(Clone, Copy)]
pub enum Frames<'a> {
    New(Stack<'a>),
    /// The stack of an earlier sample, by its handle. This costs the same at any depth, so the repeats of sleeping
    /// threads, which no overload thins, cannot outrun the collector.
    OfSample(u32),
}

/// All that samples must share to be summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Subject {
    event: Event,
    node: NodeId,
    thread: Option<ThreadKey>,
    class: Option<u32>,
    detail: Detail,
}

struct Entry {
    subject: Subject,
    /// Only a timeline keeps them.
    tags: Tags,
    owner: ThreadKey,
    time_nanos: u64,
    count: u64,
    weight: u64,
}

#[derive(Clone, Copy)]
struct Node {
    parent: NodeId,
    site: SiteId,
    /// The frames from here to the root.
    depth: u32,
    /// Some sample's stack ends here.
    is_leaf: bool,
    /// Scratch space for pruning, which must work when no memory is left.
    moved_to: NodeId,
}

// A window's size includes the memory that writing it out will take, so that a report cannot break the limit.
/// An entry, its place in `sums`, and its copies in a `Profile` and in a writer.
pub const ENTRY_BYTES: usize = 400;
const NODE_BYTES: usize = 48;
const THREAD_BYTES: usize = 256;
/// For each frame of a node: a page has a dozen columns, and JFR only a few.
const FRAME_BYTES_IN_SUMS: usize = 150;
const FRAME_BYTES_IN_TIMELINE: usize = 64;
/// For each frame of a whole stack, as JFR, pprof and OTLP share no prefixes.
const LISTED_FRAME_BYTES: usize = 20;

pub struct Window {
    retention: Retention,
    /// A parent precedes its children.
    nodes: Vec<Node>,
    children: FxHashMap<(NodeId, SiteId), NodeId>,
    prefix_caches: [PrefixCache<SiteId, NodeId>; PREFIX_CACHES],
    tree_bytes: usize,
    entries: Vec<Entry>,
    sums: FxHashMap<Subject, u32>,
    pub threads: FxHashMap<ThreadKey, Thread>,
    /// With times on the monotonic clock.
    notes: Vec<(Note, Option<ThreadKey>)>,
    pub note_bytes: usize,
    lost: FxHashMap<Event, u64>,
    /// The sets of labels that the entries may refer to.
    label_sets: FxHashSet<u32>,
    /// Present if the window keeps only the native blocks that have not been freed, each by itself.
    blocks: Option<Blocks>,
}

impl Window {
    pub fn new(retention: Retention) -> Self {
        let (nodes, children, prefix_caches, entries, sums, threads, notes, lost, label_sets) =
            Default::default();
        Self {
            retention,
            nodes,
            children,
            prefix_caches,
            tree_bytes: 0,
            entries,
            sums,
            threads,
            notes,
            note_bytes: 0,
            lost,
            label_sets,
            blocks: None,
        }
    }

    pub fn keep_only_leaks(&mut self) {
        self.blocks = Some(Blocks::default());
    }

    pub fn end_drain(&mut self) {
        self.blocks.iter_mut().for_each(Blocks::end_drain);
    }

    pub fn retention(&self) -> Retention {
        self.retention
    }

    /// Asks for a thread's name the first time that it appears.
    pub fn meet(&mut self, key: ThreadKey, resolver: &mut dyn Resolver) {
        let java_id = Some(key.virtual_thread).filter(|&id| id != 0);
        let unnamed = || Thread { os_id: key.tid.into(), java_id, ..Thread::default() };
        self.threads.entry(key).or_insert_with(|| resolver.thread(key).unwrap_or_else(unnamed));
    }

    /// `sites` are leaf first.
    fn stack(&mut self, tid: Tid, sites: &[SiteId], dictionary: &Dictionary) -> NodeId {
        let Self { retention, nodes, children, prefix_caches, tree_bytes, .. } = self;
        let found = prefix_caches[tid as usize % PREFIX_CACHES].follow(sites, |parent, site| {
            let parent = parent.unwrap_or(ROOT);
            Some(*children.entry((parent, site)).or_insert_with(|| {
                let frames = dictionary.frames(site).len();
                let depth = nodes.get(parent.0 as usize).map_or(0, |parent| parent.depth) + frames as u32;
                nodes.push(Node { parent, site, depth, is_leaf: false, moved_to: ROOT });
                *tree_bytes += retention.node_bytes(frames);
                NodeId(nodes.len() as u32 - 1)
            }))
        });
        let leaf = found.and_then(<[_]>::first).copied().unwrap_or(ROOT);
        if let Some(node) = nodes.get_mut(leaf.0 as usize).filter(|node| !node.is_leaf) {
            node.is_leaf = true;
            *tree_bytes += node.depth as usize * LISTED_FRAME_BYTES;
        }
        leaf
    }

    /// Adds a sample. Returns a handle for [`Window::extend`] and [`Frames::OfSample`].
    pub fn add(
        &mut self,
        observation: &Observation,
        frames: Frames<'_>,
        dictionary: &Dictionary,
    ) -> Result<u32, TryReserveError> {
        let blocks =
            self.blocks.as_mut().filter(|_| matches!(observation.event, Event::Malloc | Event::Free));
        let is_block = blocks.is_some();
        if blocks.is_some_and(|blocks| !blocks.take(observation, &mut self.entries)) {
            // Only wall samples are ever counted again.
            return Ok(u32::MAX);
        }
        self.entries.try_reserve(1)?;
        self.sums.try_reserve(1)?;
        self.label_sets.try_reserve(1)?;
        let (node, class) = match frames {
            Frames::New(Stack { sites, class }) => {
                self.nodes.try_reserve(sites.len())?;
                self.children.try_reserve(sites.len())?;
                (self.stack(observation.tid, sites, dictionary), class)
            }
            Frames::OfSample(handle) => {
                let Subject { node, class, .. } = self.entries[handle as usize].subject;
                (node, class)
            }
        };
        let is_timeline = self.retention == Retention::Timeline || is_block;
        let subject = Subject {
            event: observation.event,
            node,
            thread: (self.retention != Retention::Sums).then_some(observation.thread()),
            class,
            detail: if is_timeline { observation.detail } else { observation.detail.without_numbers() },
        };
        let next = self.entries.len() as u32;
        if !is_timeline
            && let index = *self.sums.entry(subject).or_insert(next)
            && index != next
        {
            self.extend(index, observation);
            return Ok(index);
        }
        let Observation { owner, count, weight, .. } = *observation;
        let time_nanos = if is_timeline { observation.time_nanos } else { 0 };
        let tags = if self.retention == Retention::Timeline { observation.tags } else { Tags::default() };
        self.label_sets.extend((tags.labels != 0).then_some(tags.labels));
        self.entries.push(Entry {
            subject,
            tags: Tags { virtual_thread: 0, ..tags },
            owner,
            time_nanos,
            count,
            weight,
        });
        let Some(blocks) = self.blocks.as_mut().filter(|_| is_block) else { return Ok(next) };
        let index = blocks
            .vacant
            .pop()
            .inspect(|&vacant| _ = self.entries.swap_remove(vacant as usize))
            .unwrap_or(next);
        blocks.hold(index, &mut self.entries[index as usize]);
        Ok(index)
    }

    pub fn add_note(&mut self, note: Note, thread: Option<ThreadKey>) -> Result<(), TryReserveError> {
        self.notes.try_reserve(1)?;
        // The text is copied into a profile, and from there into JFR.
        self.note_bytes += ENTRY_BYTES + 3 * note.kind.text_bytes();
        self.notes.push((note, thread));
        Ok(())
    }

    /// Counts an observation into an earlier sample.
    pub fn extend(&mut self, handle: u32, observation: &Observation) {
        let entry = &mut self.entries[handle as usize];
        entry.count = entry.count.saturating_add(observation.count);
        entry.weight = entry.weight.saturating_add(observation.weight);
    }

    pub fn add_lost(&mut self, event: Event, count: u64) {
        *self.lost.entry(event).or_default() += count;
    }

    /// The samples of an event that are here, and those that were lost.
    pub fn counts(&self, event: Event) -> (u64, u64) {
        let entries = self.entries.iter().filter(|entry| entry.subject.event == event);
        (entries.map(|entry| entry.count).sum(), self.lost.get(&event).copied().unwrap_or(0))
    }

    fn names_owner(&self, owner: ThreadKey) -> bool {
        self.retention == Retention::Timeline && self.threads.contains_key(&owner)
    }

    pub fn uses_labels(&self, id: u32) -> bool {
        self.label_sets.contains(&id)
    }

    pub fn bytes(&self) -> usize {
        self.tree_bytes
            + self.entries.len() * ENTRY_BYTES
            + self.threads.len() * THREAD_BYTES
            + self.note_bytes
    }

    /// The samples of these series within `times`. Their times become relative to `start_nanos`. Both arguments are
    /// readings of the monotonic clock.
    pub fn to_profile(
        &self,
        dictionary: &Dictionary,
        series: Vec<Series>,
        times: impl RangeBounds<u64>,
        start_nanos: u64,
    ) -> Profile {
        let mut profile = Profile { series, ..Profile::default() };
        let mut methods = FxHashMap::default();
        let mut stacks: Vec<Option<StackId>> = Vec::with_capacity(self.nodes.len());
        let stack_of =
            |stacks: &[Option<StackId>], node: NodeId| stacks.get(node.0 as usize).copied().flatten();
        for &Node { parent, site, .. } in &self.nodes {
            let mut parent = stack_of(&stacks, parent);
            for frame in dictionary.frames(site).iter().rev() {
                let method = index_of(&mut methods, frame.method, &mut profile.methods, || {
                    dictionary.method(frame.method).clone()
                });
                // A run of frames that all have our one name says no more than the first.
                let is_repeat =
                    parent.is_some_and(|parent| profile.stacks[parent.0 as usize].frame.method.0 == method);
                if is_repeat && profile.methods[method as usize].name == OWN_NAME {
                    continue;
                }
                profile
                    .stacks
                    .push(StackNode { parent, frame: Frame { method: MethodId(method), ..*frame } });
                parent = Some(StackId(profile.stacks.len() as u32 - 1));
            }
            stacks.push(parent);
        }

        let (mut threads, mut classes) = (FxHashMap::default(), FxHashMap::default());
        let mut contexts = FxHashMap::default();
        let mut thread_id = |key: ThreadKey| {
            let describe = || self.threads.get(&key).cloned().unwrap_or_default();
            ThreadId(index_of(&mut threads, key, &mut profile.threads, describe))
        };
        for &Entry { subject, tags, owner, time_nanos, count, weight } in
            self.entries.iter().filter(|entry| entry.count > 0 && times.contains(&entry.time_nanos))
        {
            let Some(series) = profile.series.iter_mut().find(|series| series.event == subject.event) else {
                continue;
            };
            let name = |class: u32| dictionary.class_name(class).to_string();
            series.samples.push(Sample {
                stack: stack_of(&stacks, subject.node),
                thread: subject.thread.map(&mut thread_id),
                class: subject.class.map(|class| {
                    ClassId(index_of(&mut classes, class, &mut profile.classes, || name(class)))
                }),
                // A sample may reach the store after its own window has ended. A block and its free must stay in
                // order, so their times wrap as JFR's ticks do.
                time_nanos: match subject.event {
                    Event::Malloc | Event::Free if self.retention == Retention::Timeline => {
                        time_nanos.wrapping_sub(start_nanos)
                    }
                    _ => time_nanos.saturating_sub(start_nanos),
                },
                count,
                weight,
                detail: match subject.detail {
                    Detail::MonitorEnter { duration_nanos, address, .. } if self.names_owner(owner) => {
                        Detail::MonitorEnter {
                            duration_nanos,
                            address,
                            previous_owner: Some(thread_id(owner)),
                        }
                    }
                    detail => detail,
                },
                context: (tags != Tags::default()).then(|| {
                    ContextId(index_of(&mut contexts, tags, &mut profile.contexts, || labels::resolve(tags)))
                }),
            });
        }
        for (mut note, key) in self.notes.iter().cloned() {
            if let Some(thread) = note.kind.thread_mut() {
                *thread = key.map(&mut thread_id);
            }
            // A span may have ended before the window began. JFR's ticks wrap in the same way.
            profile.notes.push(Note { time_nanos: note.time_nanos.wrapping_sub(start_nanos), ..note });
        }
        for series in &mut profile.series {
            series.lost = self.lost.get(&series.event).copied().unwrap_or(0);
        }
        profile
    }
}

/// Where `key`'s value is in `table`, to which it is added on first use.
pub fn index_of<K: Eq + std::hash::Hash, V>(
    indexes: &mut FxHashMap<K, u32>,
    key: K,
    table: &mut Vec<V>,
    make: impl FnOnce() -> V,
) -> u32 {
    *indexes.entry(key).or_insert_with(|| {
        table.push(make());
        table.len() as u32 - 1
    })
}
