//! The samples of one span of time, over a tree in which stacks share their prefixes.

use pyrite_formats::Profile;
use pyrite_formats::model::{
    ClassId, ContextId, Detail, Event, Frame, MethodId, Note, NoteKind, Sample, Series, StackId, StackNode,
    Thread, ThreadId,
};
use rustc_hash::FxHashMap;

use super::Resolver;
use super::dictionary::{Dictionary, SiteId};
use super::labels::{self, Tags};
use super::recorder::Observation;
use super::trail::{TRAILS, Trail};
use crate::os::Tid;

/// An index into a window's tree of sites.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeId(u32);

/// The parent of the outermost frames, and so the empty stack.
const ROOT: NodeId = NodeId(u32::MAX);

/// What a window keeps of its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// Sums by stack, so that memory does not grow with the number of threads that ever ran.
    Sums,
    SumsByThread,
    /// Each sample, with its time.
    Timeline,
}

/// All that samples must share to be summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Subject {
    event: Event,
    node: NodeId,
    tid: Option<Tid>,
    class: Option<u32>,
    detail: Detail,
}

struct Entry {
    subject: Subject,
    /// Only a timeline keeps them.
    tags: Tags,
    time_nanos: u64,
    count: u64,
    weight: u64,
}

pub struct Window {
    keep: Keep,
    nodes: Vec<(NodeId, SiteId)>,
    children: FxHashMap<(NodeId, SiteId), NodeId>,
    trails: [Trail<SiteId, NodeId>; TRAILS],
    entries: Vec<Entry>,
    sums: FxHashMap<Subject, u32>,
    pub threads: FxHashMap<Tid, Thread>,
    /// With times on the monotonic clock.
    pub notes: Vec<(Note, Option<Tid>)>,
    lost: FxHashMap<Event, u64>,
}

impl Window {
    pub fn new(keep: Keep) -> Self {
        let (children, trails, sums, threads, notes, lost) = Default::default();
        Self { keep, nodes: Vec::new(), children, trails, entries: Vec::new(), sums, threads, notes, lost }
    }

    pub fn keep(&self) -> Keep {
        self.keep
    }

    /// Asks for a thread's name the first time that it appears.
    pub fn meet(&mut self, tid: Tid, resolver: &mut dyn Resolver) {
        let unnamed = || Thread { os_id: tid.into(), ..Thread::default() };
        self.threads.entry(tid).or_insert_with(|| resolver.thread(tid).unwrap_or_else(unnamed));
    }

    /// `sites` are leaf first. Without `may_grow`, only a stack that is already here is found.
    pub fn stack(&mut self, tid: Tid, sites: &[SiteId], may_grow: bool) -> Option<NodeId> {
        let trail = &mut self.trails[tid as usize % TRAILS];
        let nodes = trail.follow(sites, |parent, site| {
            let parent = parent.unwrap_or(ROOT);
            if !may_grow {
                return self.children.get(&(parent, site)).copied();
            }
            Some(*self.children.entry((parent, site)).or_insert_with(|| {
                self.nodes.push((parent, site));
                NodeId(self.nodes.len() as u32 - 1)
            }))
        })?;
        Some(nodes.first().copied().unwrap_or(ROOT))
    }

    /// Returns a handle for [`Window::extend`].
    pub fn add(&mut self, observation: &Observation, node: NodeId, class: Option<u32>) -> u32 {
        let is_timeline = self.keep == Keep::Timeline;
        let subject = Subject {
            event: observation.event,
            node,
            tid: (self.keep != Keep::Sums).then_some(observation.tid),
            class,
            detail: if is_timeline { observation.detail } else { observation.detail.without_numbers() },
        };
        let next = self.entries.len() as u32;
        let index = if is_timeline { next } else { *self.sums.entry(subject).or_insert(next) };
        if index == next {
            let time_nanos = if is_timeline { observation.time_nanos } else { 0 };
            let tags = if is_timeline { observation.tags } else { Tags::default() };
            self.entries.push(Entry { subject, tags, time_nanos, count: 0, weight: 0 });
        }
        self.extend(index, observation);
        index
    }

    /// Counts an observation into an earlier sample.
    pub fn extend(&mut self, handle: u32, observation: &Observation) {
        let entry = &mut self.entries[handle as usize];
        entry.count = entry.count.saturating_add(observation.count);
        entry.weight = entry.weight.saturating_add(observation.weight);
    }

    /// Takes back what was counted of an event.
    pub fn clear(&mut self, event: Event) {
        for entry in self.entries.iter_mut().filter(|entry| entry.subject.event == event) {
            (entry.count, entry.weight) = (0, 0);
        }
    }

    pub fn add_lost(&mut self, event: Event, count: u64) {
        *self.lost.entry(event).or_default() += count;
    }

    pub fn bytes(&self) -> usize {
        self.nodes.len() * 32
            + self.entries.len() * size_of::<Entry>()
            + self.sums.len() * 96
            + self.threads.len() * 128
    }

    /// Times become relative to `start_nanos`, a reading of the monotonic clock.
    pub fn to_profile(&self, dictionary: &Dictionary, series: &[Series], start_nanos: u64) -> Profile {
        let mut profile = Profile { series: series.to_vec(), ..Profile::default() };
        let mut methods = FxHashMap::default();
        let mut stacks: Vec<Option<StackId>> = Vec::with_capacity(self.nodes.len());
        let stack_of =
            |stacks: &[Option<StackId>], node: NodeId| stacks.get(node.0 as usize).copied().flatten();
        for &(parent, site) in &self.nodes {
            let mut parent = stack_of(&stacks, parent);
            for frame in dictionary.frames(site).iter().rev() {
                let method = index_of(&mut methods, frame.method, &mut profile.methods, || {
                    dictionary.method(frame.method).clone()
                });
                profile
                    .stacks
                    .push(StackNode { parent, frame: Frame { method: MethodId(method), ..*frame } });
                parent = Some(StackId(profile.stacks.len() as u32 - 1));
            }
            stacks.push(parent);
        }

        let (mut threads, mut classes) = (FxHashMap::default(), FxHashMap::default());
        let mut contexts = FxHashMap::default();
        let describe = |tid: Tid| self.threads.get(&tid).cloned().unwrap_or_default();
        for &Entry { subject, tags, time_nanos, count, weight } in
            self.entries.iter().filter(|entry| entry.count > 0)
        {
            let Some(series) = profile.series.iter_mut().find(|series| series.event == subject.event) else {
                continue;
            };
            let name = |class: u32| dictionary.class_name(class).to_string();
            series.samples.push(Sample {
                stack: stack_of(&stacks, subject.node),
                thread: subject
                    .tid
                    .map(|tid| ThreadId(index_of(&mut threads, tid, &mut profile.threads, || describe(tid)))),
                class: subject.class.map(|class| {
                    ClassId(index_of(&mut classes, class, &mut profile.classes, || name(class)))
                }),
                time_nanos: time_nanos.saturating_sub(start_nanos),
                count,
                weight,
                detail: subject.detail,
                context: (tags != Tags::default()).then(|| {
                    ContextId(index_of(&mut contexts, tags, &mut profile.contexts, || labels::resolve(tags)))
                }),
            });
        }
        for (mut note, tid) in self.notes.iter().cloned() {
            if let NoteKind::Window { thread, .. }
            | NoteKind::Span { thread, .. }
            | NoteKind::UserEvent { thread, .. } = &mut note.kind
            {
                *thread = tid
                    .map(|tid| ThreadId(index_of(&mut threads, tid, &mut profile.threads, || describe(tid))));
            }
            // A span may have ended before the window began. JFR's ticks wrap in the same way.
            profile.notes.push(Note { time_nanos: note.time_nanos.wrapping_sub(start_nanos), ..note });
        }
        if self.keep == Keep::Timeline {
            labels::end_window();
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
