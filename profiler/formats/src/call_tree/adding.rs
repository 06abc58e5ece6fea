//! From a profile's tree of stacks to the tree of names.
//!
//! Both may have millions of nodes, and then nearly all the time is spent waiting for memory. So samples are taken
//! in batches, and what a batch will need is first read in loops without branches, whose waits overlap.

use std::hint::black_box;

use super::{Amount, CallTree, NodeId, ROOT, children};
use crate::labels::{LabelId, Matches};
use crate::loss;
use crate::model::{FrameKind, Profile, Sample, Series, StackId, ThreadId};

const BATCH: usize = 64;

/// Where a stack of the profile has led.
#[derive(Clone, Copy, Default)]
struct Cursor {
    node: NodeId,
    /// Only to be compared with `skip`, so it stops growing at its limit.
    depth: u16,
    matches: Matches,
}

/// The stacks that one thread's samples have reached.
struct Visits {
    /// A bit for each node of the profile.
    is_visited: Vec<u64>,
    /// For each node of the profile.
    cursors: Vec<Cursor>,
    /// A parent precedes its children. With a single group of samples, only those of the last batch.
    order: Vec<StackId>,
    /// For each node of the profile, if tiers are wanted: the samples that end there.
    counts: Vec<u64>,
}

impl Visits {
    /// Adds the stack and those of its prefixes that are new to `order`.
    fn reach(&mut self, profile: &Profile, mut stack: Option<StackId>) {
        let start = self.order.len();
        while let Some(StackId(index)) = stack {
            let (word, bit) = (&mut self.is_visited[index as usize / 64], 1 << (index % 64));
            if *word & bit != 0 {
                break;
            }
            *word |= bit;
            self.order.push(StackId(index));
            stack = profile.stacks[index as usize].parent;
        }
        self.order[start..].reverse();
    }

    fn cursor(&self, stack: Option<StackId>, root: Cursor) -> Cursor {
        stack.map_or(root, |stack| self.cursors[stack.0 as usize])
    }
}

/// A stack that is new in a batch.
struct Step {
    stack: StackId,
    parent: Option<StackId>,
    label: LabelId,
    /// A guess at that of its node.
    hash: u32,
}

impl CallTree<'_> {
    /// Adds a series, and reports the node of each sample that passes the filters.
    pub fn add(&mut self, profile: &Profile, series: &Series, mut placed: impl FnMut(NodeId, &Sample)) {
        self.labels.begin(profile);
        let view = self.view;
        let thread_of = |sample: &Sample| sample.thread.filter(|_| view.threads);
        let mut samples: Vec<&Sample> = series.samples.iter().collect();
        if view.threads {
            samples.sort_by_key(|sample| thread_of(sample));
        }
        let stacks = profile.stacks.len();
        let mut visits = Visits {
            is_visited: vec![0; stacks.div_ceil(64)],
            cursors: vec![Cursor::default(); stacks],
            order: Vec::new(),
            counts: vec![0; if self.tiers.is_some() { stacks } else { 0 }],
        };
        let mut steps = Vec::new();
        for group in samples.chunk_by(|left, right| thread_of(left) == thread_of(right)) {
            let root = self.thread_root(profile, thread_of(group[0]));
            for batch in group.chunks(BATCH) {
                self.plan(profile, batch, &mut visits, &mut steps);
                self.warm_up(&mut steps, &visits, root);
                for step in &steps {
                    visits.cursors[step.stack.0 as usize] =
                        self.step(visits.cursor(step.parent, root), step.label);
                }
                let ends = batch.iter().map(|sample| visits.cursor(sample.stack, root).node);
                black_box(ends.fold(0, |sum, node| sum ^ self.own[node as usize].count));
                for sample in batch {
                    self.place(profile, sample, &mut visits, root).inspect(|&node| placed(node, sample));
                }
            }
            self.end_visits(profile, &mut visits);
        }
    }

    /// Adds the stack `[lost]`, if the series has lost samples and the filters pass it, and returns where.
    pub fn add_lost(&mut self, series: &Series) -> Option<(NodeId, Sample)> {
        let sample = loss::lost_sample(series)?;
        let label = self.labels.marker(&format!("[{}]", loss::LOST));
        let node = self.labels.matches(label).passes(self.view).then(|| self.child(ROOT, label))?;
        self.own[node as usize].add(Amount::of(&sample));
        Some((node, sample))
    }

    fn thread_root(&mut self, profile: &Profile, thread: Option<ThreadId>) -> Cursor {
        let Some(thread) = thread else { return Cursor::default() };
        let label = self.labels.thread(&profile.threads[thread.0 as usize]);
        self.step(Cursor::default(), label)
    }

    fn plan(&mut self, profile: &Profile, batch: &[&Sample], visits: &mut Visits, steps: &mut Vec<Step>) {
        if !self.view.threads {
            visits.order.clear();
        }
        let (start, leaves) = (visits.order.len(), batch.iter().filter_map(|sample| sample.stack));
        black_box(leaves.fold(0, |sum, leaf| sum ^ profile.stacks[leaf.0 as usize].frame.line));
        batch.iter().for_each(|sample| visits.reach(profile, sample.stack));
        steps.clear();
        steps.extend(visits.order[start..].iter().map(|&stack| {
            let node = &profile.stacks[stack.0 as usize];
            Step { stack, parent: node.parent, label: self.labels.frame(profile, node.frame), hash: 0 }
        }));
    }

    /// Brings into the processor's cache what these steps will look at. A wrong guess only costs time.
    fn warm_up(&self, steps: &mut [Step], visits: &Visits, root: Cursor) {
        for step in &mut *steps {
            step.hash = self.nodes[visits.cursor(step.parent, root).node as usize].hash;
        }
        let mut previous = (None, self.nodes[root.node as usize].hash);
        for step in &mut *steps {
            let of_parent = std::hint::select_unpredictable(step.parent == previous.0, previous.1, step.hash);
            step.hash = children::hash(of_parent, step.label);
            previous = (Some(step.stack), step.hash);
        }
        let guesses = steps.iter().map(|step| self.children.guess(step.hash));
        black_box(guesses.fold(0, |sum, node| sum ^ self.nodes[node as usize].hash));
    }

    fn step(&mut self, from: Cursor, label: LabelId) -> Cursor {
        let node = if u32::from(from.depth) < self.view.skip { ROOT } else { self.child(from.node, label) };
        Cursor {
            node,
            depth: from.depth.saturating_add(1),
            matches: from.matches.and(self.labels.matches(label)),
        }
    }

    fn place(
        &mut self,
        profile: &Profile,
        sample: &Sample,
        visits: &mut Visits,
        root: Cursor,
    ) -> Option<NodeId> {
        let mut cursor = visits.cursor(sample.stack, root);
        if let Some(label) = self.labels.leaf(profile, sample) {
            cursor = self.step(cursor, label);
        }
        if !cursor.matches.passes(self.view) {
            return None;
        }
        self.own[cursor.node as usize].add(Amount::of(sample));
        if let Some(count) = sample.stack.and_then(|stack| visits.counts.get_mut(stack.0 as usize)) {
            *count = count.saturating_add(sample.count);
        }
        Some(cursor.node)
    }

    /// Forgets the visits, after crediting each one's samples to the tier of every frame on its way.
    fn end_visits(&mut self, profile: &Profile, visits: &mut Visits) {
        if let Some(tiers) = &mut self.tiers {
            tiers.resize(self.nodes.len(), [0; 3]);
            let credit = |index: usize| {
                let (stack, count) = (&profile.stacks[index], std::mem::take(&mut visits.counts[index]));
                if let Some(parent) = stack.parent {
                    let total = &mut visits.counts[parent.0 as usize];
                    *total = total.saturating_add(count);
                }
                // What is in none of these tiers goes to the root, which spares a branch.
                let tier = usize::from(stack.frame.kind == FrameKind::C1Compiled)
                    + 2 * usize::from(stack.frame.kind == FrameKind::Inlined);
                let is_counted = (tier > 0) | (stack.frame.kind == FrameKind::Interpreted);
                let node = std::hint::select_unpredictable(is_counted, visits.cursors[index].node, ROOT);
                let total = &mut tiers[node as usize][tier];
                *total = total.saturating_add(count);
            };
            if self.view.threads {
                visits.order.iter().rev().map(|stack| stack.0 as usize).for_each(credit);
            } else {
                (0..profile.stacks.len()).rev().for_each(credit);
            }
            tiers[ROOT as usize] = [0; 3];
        }
        visits.order.drain(..).for_each(|stack| visits.is_visited[stack.0 as usize / 64] = 0);
    }
}
