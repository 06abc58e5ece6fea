//! Builds a profile in which methods appear once and, as a rule, stacks and sums too.

use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::fingerprint::mix;
use crate::model::*;

#[derive(Default)]
pub(super) struct Builder {
    pub profile: Profile,
    methods: FxHashMap<Method, u32>,
    threads: FxHashMap<Thread, u32>,
    classes: FxHashMap<String, u32>,
    contexts: FxHashMap<Context, u32>,
    stacks: StackTable,
    /// Of the nodes, worked out only once [`Builder::child`] needs them.
    fingerprints: Vec<u64>,
    /// For each node, the series (plus one) and the index of its first sum, which is usually its only one.
    first_sums: Vec<(u32, u32)>,
    other_sums: FxHashMap<SumKey, u32>,
    prefixes: Vec<u64>,
    /// Each with its fingerprint, root first.
    queued_nodes: Vec<(u64, Frame)>,
    /// The fingerprint of what lies below each, and its nodes.
    queued_stacks: Vec<(Option<u64>, Range<usize>)>,
    only_appends: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct SumKey {
    series: u32,
    /// The stack, thread, class and context, each plus one.
    ids: [u32; 4],
    time_nanos: u64,
    variant: u8,
}

impl SumKey {
    fn new(series: usize, sample: &Sample) -> SumKey {
        let variant = match sample.detail {
            Detail::Runnable => 1,
            Detail::Sleeping => 2,
            Detail::Object { outside_tlab, .. } => 3 + u8::from(outside_tlab),
            _ => 0,
        };
        let ids = [
            sample.stack.map(|id| id.0),
            sample.thread.map(|id| id.0),
            sample.class.map(|id| id.0),
            sample.context.map(|id| id.0),
        ];
        SumKey {
            series: series as u32,
            ids: ids.map(|id| id.map_or(0, |id| id + 1)),
            time_nanos: match sample.detail {
                Detail::Survivor { age_nanos, .. } => age_nanos,
                _ => sample.time_nanos,
            },
            variant,
        }
    }
}

fn intern<T: Clone + Eq + Hash>(indexes: &mut FxHashMap<T, u32>, values: &mut Vec<T>, value: T) -> u32 {
    *indexes.entry(value).or_insert_with_key(|value| {
        values.push(value.clone());
        values.len() as u32 - 1
    })
}

impl Builder {
    pub fn method(&mut self, method: Method) -> MethodId {
        MethodId(intern(&mut self.methods, &mut self.profile.methods, method))
    }

    pub fn thread(&mut self, thread: Thread) -> ThreadId {
        ThreadId(intern(&mut self.threads, &mut self.profile.threads, thread))
    }

    pub fn class(&mut self, class: String) -> ClassId {
        ClassId(intern(&mut self.classes, &mut self.profile.classes, class))
    }

    pub fn context(&mut self, context: Context) -> ContextId {
        ContextId(intern(&mut self.contexts, &mut self.profile.contexts, context))
    }

    pub fn stack(&mut self, leaf_first: &[Frame]) -> Option<StackId> {
        let (mut prefixes, mut stack) = (std::mem::take(&mut self.prefixes), None);
        prefixes.clear();
        self.queue_stack(&mut prefixes, leaf_first);
        self.add_queued(|added| stack = added);
        self.prefixes = prefixes;
        stack
    }

    /// `prefixes` stands for the frames below: it is the start of what an earlier call left there, a number a frame.
    pub fn queue_stack(&mut self, prefixes: &mut Vec<u64>, leaf_first: &[Frame]) {
        let (below, start) = (prefixes.last().copied(), self.queued_nodes.len());
        let mut fingerprint = below.unwrap_or(0);
        self.queued_nodes.extend(leaf_first.iter().rev().map(|&frame| {
            fingerprint = extend(fingerprint, frame);
            (fingerprint, frame)
        }));
        prefixes.extend(self.queued_nodes[start..].iter().map(|node| node.0));
        self.queued_stacks.push((below, start..self.queued_nodes.len()));
    }

    /// Reports each stack in turn.
    ///
    /// Most of a stack is usually known already. So this looks for its longest known prefix from the leaf
    /// down, which spares a look-up, and most likely a cache miss, for every frame below.
    pub fn add_queued(&mut self, mut added: impl FnMut(Option<StackId>)) {
        // With no branch on what is read, the misses are waited for together.
        for (_, nodes) in &self.queued_stacks {
            let top = self.queued_nodes[nodes.clone()].iter().rev().take(8);
            std::hint::black_box(top.fold(0, |sum, node| sum ^ self.stacks.touch(node.0)));
        }
        for (below, nodes) in self.queued_stacks.drain(..) {
            let nodes = &self.queued_nodes[nodes];
            let mut longest_first = nodes.iter().enumerate().rev();
            let known =
                longest_first.find_map(|(index, node)| Some((index + 1, Some(self.stacks.find(node.0)?))));
            let (length, mut parent) =
                known.unwrap_or_else(|| (0, below.and_then(|below| self.stacks.find(below))));
            for &(fingerprint, frame) in &nodes[length..] {
                self.profile.stacks.push(StackNode { parent, frame });
                parent = Some(self.stacks.push(fingerprint));
            }
            added(parent);
        }
        self.queued_nodes.clear();
    }

    pub fn child(&mut self, parent: Option<StackId>, frame: Frame) -> StackId {
        let of_node = |known: &[u64], node: &StackNode| {
            extend(node.parent.map_or(0, |id| known[id.0 as usize]), node.frame)
        };
        for node in &self.profile.stacks[self.fingerprints.len()..] {
            self.fingerprints.push(of_node(&self.fingerprints, node));
        }
        let node = StackNode { parent, frame };
        let fingerprint = of_node(&self.fingerprints, &node);
        self.stacks.find(fingerprint).unwrap_or_else(|| {
            self.profile.stacks.push(node);
            self.stacks.push(fingerprint)
        })
    }

    /// Frees the indexes. From now on [`Builder::adopt`] and [`Builder::add`] append what they are given.
    pub fn stop_sharing(&mut self) {
        self.forget_sums();
        (self.stacks, self.fingerprints, self.only_appends) = (StackTable::default(), Vec::new(), true);
    }

    /// Later samples go to new sums, so the stacks of those so far may be changed.
    pub fn forget_sums(&mut self) {
        (self.first_sums, self.other_sums) = Default::default();
    }

    /// Adds a sample to the sum of those with the same stack, thread, class, context, time and kind of detail.
    pub fn add(&mut self, series: usize, sample: Sample) {
        let key = SumKey::new(series, &sample);
        let samples = &mut self.profile.series[series].samples;
        if self.only_appends {
            return samples.push(sample);
        }
        let new = samples.len() as u32;
        let length = sample.stack.map_or(0, |stack| stack.0 as usize + 1);
        self.first_sums.resize(self.first_sums.len().max(length), (0, 0));
        let index = match sample.stack.map(|stack| &mut self.first_sums[stack.0 as usize]) {
            Some(first @ (0, _)) => {
                *first = (key.series + 1, new);
                new
            }
            Some(&mut (owner, index))
                if owner == key.series + 1 && SumKey::new(series, &samples[index as usize]) == key =>
            {
                index
            }
            _ => *self.other_sums.entry(key).or_insert(new),
        };
        if index == new {
            samples.push(Sample { count: 0, weight: 0, ..as_sum(sample) });
        }
        let sum = &mut samples[index as usize];
        sum.count = sum.count.saturating_add(sample.count);
        sum.weight = sum.weight.saturating_add(sample.weight);
    }

    /// Makes a sample a sum of its own, which takes no index.
    pub fn append(&mut self, series: usize, sample: Sample) {
        self.profile.series[series].samples.push(as_sum(sample));
    }

    /// Whether there are more sums than this, and joining some would still be of use.
    pub fn has_more_sums_than(&self, count: usize) -> bool {
        !self.only_appends
            && self.profile.series.iter().map(|series| series.samples.len()).sum::<usize>() > count
    }

    /// Changes the time of each sum, and joins those that become equal.
    pub fn change_times(&mut self, change: impl Fn(u64) -> u64) {
        self.forget_sums();
        for series in 0..self.profile.series.len() {
            for sample in std::mem::take(&mut self.profile.series[series].samples) {
                self.add(series, Sample { time_nanos: change(sample.time_nanos), ..sample });
            }
        }
    }

    /// Joins most of the sums that have become equal since [`Builder::forget_sums`], without an index.
    pub fn join_sums(&mut self) {
        for series in &mut self.profile.series {
            series.samples.sort_unstable_by_key(|sample| sample.stack);
            series.samples.dedup_by(|next, kept| {
                let is_equal = SumKey::new(0, next) == SumKey::new(0, kept);
                if is_equal {
                    kept.count = kept.count.saturating_add(next.count);
                    kept.weight = kept.weight.saturating_add(next.weight);
                }
                is_equal
            });
            series.samples.shrink_to_fit();
        }
    }

    /// Takes in another profile's tables, and returns what turns one of its samples into one of ours.
    pub fn adopt(&mut self, other: &mut Profile) -> impl Fn(Sample) -> Sample + use<> {
        let methods: Vec<_> = other.methods.drain(..).map(|method| self.method(method)).collect();
        let threads: Vec<_> = other.threads.drain(..).map(|thread| self.thread(thread)).collect();
        let classes: Vec<_> = other.classes.drain(..).map(|class| self.class(class)).collect();
        let contexts: Vec<_> = other.contexts.drain(..).map(|context| self.context(context)).collect();
        let mut stacks: Vec<StackId> = Vec::with_capacity(other.stacks.len());
        for StackNode { parent, frame } in std::mem::take(&mut other.stacks) {
            let parent = parent.map(|parent| stacks[parent.0 as usize]);
            let frame = Frame { method: methods[frame.method.0 as usize], ..frame };
            stacks.push(if self.only_appends {
                self.profile.stacks.push(StackNode { parent, frame });
                StackId(self.profile.stacks.len() as u32 - 1)
            } else {
                self.child(parent, frame)
            });
        }
        move |sample| Sample {
            stack: sample.stack.map(|id| stacks[id.0 as usize]),
            thread: sample.thread.map(|id| threads[id.0 as usize]),
            class: sample.class.map(|id| classes[id.0 as usize]),
            context: sample.context.map(|id| contexts[id.0 as usize]),
            ..sample
        }
    }
}

fn as_sum(sample: Sample) -> Sample {
    let detail = match sample.detail {
        Detail::Runnable | Detail::Sleeping | Detail::Survivor { .. } => sample.detail,
        Detail::Object { outside_tlab, .. } => Detail::Object { size: 0, outside_tlab },
        _ => Detail::None,
    };
    Sample { detail, ..sample }
}

/// A bijection of the prefix. Each frame waits for the one before, so only one multiplication depends on that.
fn extend(prefix: u64, frame: Frame) -> u64 {
    let position = u64::from(frame.line) << 32 | u64::from(frame.bytecode_index);
    let identity = u64::from(frame.method.0) << 8 | frame.kind as u64;
    let value = prefix ^ mix(position.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ identity);
    (value ^ value >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

/// Finds nodes by fingerprint. Among ten million, two share one in about one input of 400,000.
#[derive(Default)]
struct StackTable {
    length: u32,
    /// Open addressing: the two halves of a fingerprint, and its node plus one; 0 if free.
    slots: Vec<[u32; 3]>,
}

impl StackTable {
    fn find(&self, fingerprint: u64) -> Option<StackId> {
        let wanted = [(fingerprint >> 32) as u32, fingerprint as u32];
        let mut at = self.home(wanted[0]);
        loop {
            let &[high, low, node] = self.slots.get(at).filter(|slot| slot[2] != 0)?;
            if [high, low] == wanted {
                return Some(StackId(node - 1));
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    /// Brings the place of a fingerprint, and what a search from there may reach, into the processor's cache.
    fn touch(&self, fingerprint: u64) -> u32 {
        let node = |at: usize| self.slots.get(at).map_or(0, |slot| slot[2]);
        let home = self.home((fingerprint >> 32) as u32);
        node(home) ^ node(home + 5)
    }

    fn push(&mut self, fingerprint: u64) -> StackId {
        if self.length as usize >= self.slots.len() / 4 * 3 {
            let larger = vec![[0; 3]; (self.slots.len() * 2).max(1024)];
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot[2] != 0) {
                self.place(slot);
            }
        }
        self.length += 1;
        self.place([(fingerprint >> 32) as u32, fingerprint as u32, self.length]);
        StackId(self.length - 1)
    }

    fn place(&mut self, slot: [u32; 3]) {
        let mut at = self.home(slot[0]);
        while self.slots[at][2] != 0 {
            at = (at + 1) & (self.slots.len() - 1);
        }
        self.slots[at] = slot;
    }

    /// From the highest bits, so that growing the table reads and writes it in order.
    fn home(&self, high: u32) -> usize {
        ((u64::from(high) * self.slots.len() as u64) >> 32) as usize
    }
}
