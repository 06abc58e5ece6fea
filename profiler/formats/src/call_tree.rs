//! Samples merged by the names of their frames, with the view's filters applied.

use rustc_hash::FxHashMap;

use crate::labels::{Label, LabelId, Labels, Matches, Spelling};
use crate::model::{FrameKind, Profile, Sample, Series, StackId, ThreadId};
use crate::view::View;

pub(crate) type NodeId = u32;
pub(crate) const ROOT: NodeId = 0;
const UNVISITED: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Amount {
    pub count: u64,
    pub weight: u64,
}

impl Amount {
    pub fn of(sample: &Sample) -> Amount {
        Amount { count: sample.count, weight: sample.weight }
    }

    pub fn add(&mut self, other: Amount) {
        self.count = self.count.saturating_add(other.count);
        self.weight = self.weight.saturating_add(other.weight);
    }

    pub fn is_zero(self) -> bool {
        self == Amount::default()
    }

    /// The number that the view asks for.
    pub fn measure(self, view: &View) -> u64 {
        if view.total { self.weight } else { self.count }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Node {
    pub parent: NodeId,
    pub label: LabelId,
}

/// A parent precedes its children. Nodes that only filtered stacks reached stay, with nothing in them.
pub(crate) struct CallTree<'v> {
    view: &'v View,
    pub labels: Labels<'v>,
    pub nodes: Vec<Node>,
    /// For each node, the samples whose stack ends there.
    pub own: Vec<Amount>,
    /// If asked for: each node's samples in interpreted, C1 and inlined code.
    pub tiers: Option<Vec<[u64; 3]>>,
    /// All but the children that directly follow their parent, which most do.
    children: FxHashMap<(NodeId, LabelId), NodeId>,
}

/// Where a stack of the profile has led.
#[derive(Clone, Copy, Default)]
struct Cursor {
    node: NodeId,
    /// Only to be compared with `skip`, so it stops growing at its limit.
    depth: u16,
    matches: Matches,
}

/// There is one for each node of the profile, which may be millions.
#[repr(Rust, packed(4))]
struct Visit {
    stack: StackId,
    cursor: Cursor,
    count: u64,
}

impl Visit {
    fn add(&mut self, count: u64) {
        self.count = self.count.saturating_add(count);
    }
}

impl<'v> CallTree<'v> {
    pub fn new(view: &'v View, spelling: Spelling) -> Self {
        CallTree {
            view,
            labels: Labels::new(view, spelling),
            nodes: vec![Node { parent: ROOT, label: 0 }],
            own: vec![Amount::default()],
            tiers: None,
            children: FxHashMap::default(),
        }
    }

    pub fn of(profile: &Profile, series: &Series, view: &'v View, spelling: Spelling) -> Self {
        let mut tree = Self::new(view, spelling);
        tree.add(profile, series, |_, _| {});
        tree
    }

    /// Adds a series, and reports the node of each sample that passes the filters.
    pub fn add(&mut self, profile: &Profile, series: &Series, mut placed: impl FnMut(NodeId, &Sample)) {
        self.labels.begin(profile);
        let view = self.view;
        let thread_of = |sample: &Sample| sample.thread.filter(|_| view.threads);
        let mut samples: Vec<&Sample> = series.samples.iter().collect();
        if view.threads {
            samples.sort_by_key(|sample| thread_of(sample));
        }
        let mut visit_of = vec![UNVISITED; profile.stacks.len()];
        let mut visits: Vec<Visit> = Vec::new();
        let mut unvisited = Vec::new();
        for group in samples.chunk_by(|left, right| thread_of(left) == thread_of(right)) {
            let root = self.thread_root(profile, thread_of(group[0]));
            for sample in group {
                let mut known = sample.stack;
                while let Some(stack) = known.filter(|stack| visit_of[stack.0 as usize] == UNVISITED) {
                    unvisited.push(stack);
                    known = profile.stacks[stack.0 as usize].parent;
                }
                let mut cursor =
                    known.map_or(root, |stack| visits[visit_of[stack.0 as usize] as usize].cursor);
                while let Some(stack) = unvisited.pop() {
                    let label = self.labels.frame(profile, profile.stacks[stack.0 as usize].frame);
                    cursor = self.step(cursor, label);
                    visit_of[stack.0 as usize] = visits.len() as u32;
                    visits.push(Visit { stack, cursor, count: 0 });
                }
                if let Some(label) = self.labels.leaf(profile, sample) {
                    cursor = self.step(cursor, label);
                }
                if cursor.matches.passes(view) {
                    self.own[cursor.node as usize].add(Amount::of(sample));
                    if let Some(stack) = sample.stack {
                        visits[visit_of[stack.0 as usize] as usize].add(sample.count);
                    }
                    placed(cursor.node, sample);
                }
            }
            self.end_visits(profile, &mut visits, &mut visit_of);
        }
    }

    fn thread_root(&mut self, profile: &Profile, thread: Option<ThreadId>) -> Cursor {
        let Some(thread) = thread else { return Cursor::default() };
        let label = self.labels.thread(&profile.threads[thread.0 as usize]);
        self.step(Cursor::default(), label)
    }

    /// Forgets the visits, after crediting each one's samples to the tier of every frame on its way.
    fn end_visits(&mut self, profile: &Profile, visits: &mut Vec<Visit>, visit_of: &mut [u32]) {
        // Credits wait until the visits have given their memory back, since they touch all of the tiers'.
        let mut credits: Vec<(NodeId, u8, u64)> = Vec::new();
        while let Some(Visit { stack, cursor, count }) = visits.pop() {
            visit_of[stack.0 as usize] = UNVISITED;
            if visits.len() % (1 << 16) == 1 << 15 {
                visits.shrink_to_fit();
            }
            if self.tiers.is_none() {
                continue;
            }
            let stack = &profile.stacks[stack.0 as usize];
            if let Some(parent) = stack.parent {
                visits[visit_of[parent.0 as usize] as usize].add(count);
            }
            let tier = match stack.frame.kind {
                FrameKind::Interpreted => 0,
                FrameKind::C1Compiled => 1,
                FrameKind::Inlined => 2,
                _ => continue,
            };
            if cursor.node != ROOT {
                credits.push((cursor.node, tier, count));
            }
        }
        let Some(tiers) = &mut self.tiers else { return };
        tiers.resize(self.nodes.len(), [0; 3]);
        for (node, tier, count) in credits {
            let total = &mut tiers[node as usize][usize::from(tier)];
            *total = total.saturating_add(count);
        }
    }

    fn step(&mut self, from: Cursor, label: LabelId) -> Cursor {
        let node = if u32::from(from.depth) < self.view.skip { ROOT } else { self.child(from.node, label) };
        Cursor {
            node,
            depth: from.depth.saturating_add(1),
            matches: from.matches.and(self.labels.get(label).matches),
        }
    }

    pub fn child(&mut self, parent: NodeId, label: LabelId) -> NodeId {
        let child = Node { parent, label };
        let new = self.nodes.len() as NodeId;
        let found = match self.nodes.get(parent as usize + 1) {
            Some(&next) if next != child => *self.children.entry((parent, label)).or_insert(new),
            _ => parent + 1,
        };
        if found == new {
            self.nodes.push(child);
            self.own.push(Amount::default());
        }
        found
    }

    /// Frees the index of children. No node may be added afterwards.
    pub fn seal(&mut self) {
        self.children = FxHashMap::default();
    }

    /// Empties the tree of samples, keeping its nodes, and returns what each held.
    pub fn take_amounts(&mut self) -> Vec<Amount> {
        std::mem::replace(&mut self.own, vec![Amount::default(); self.nodes.len()])
    }

    pub fn label(&self, node: NodeId) -> &Label {
        self.labels.get(self.nodes[node as usize].label)
    }

    /// The labels from a node to the root, leaf first.
    pub fn path(&self, node: NodeId) -> impl Iterator<Item = LabelId> + '_ {
        std::iter::successors(Some(node), |&node| Some(self.nodes[node as usize].parent))
            .take_while(|&node| node != ROOT)
            .map(|node| self.nodes[node as usize].label)
    }

    /// Each node's amount plus that of its descendants.
    pub fn totals(&self, own: &[Amount]) -> Vec<Amount> {
        let mut totals = own.to_vec();
        totals.resize(self.nodes.len(), Amount::default());
        for index in (1..totals.len()).rev() {
            let total = totals[index];
            totals[self.nodes[index].parent as usize].add(total);
        }
        totals
    }

    /// The root, then the kept nodes depth first with siblings in alphabetical order, each with its depth.
    pub fn preorder(&self, keep: impl Fn(NodeId) -> bool) -> Vec<(NodeId, u32)> {
        let ranks = self.labels.ranks();
        // A list of children per node, threaded through two arrays. The root is no one's child, so it ends one.
        let mut first_child = vec![ROOT; self.nodes.len()];
        let mut next_sibling = vec![ROOT; self.nodes.len()];
        for node in (1..self.nodes.len() as NodeId).filter(|&node| keep(node)) {
            let first = &mut first_child[self.nodes[node as usize].parent as usize];
            next_sibling[node as usize] = std::mem::replace(first, node);
        }
        let mut order = Vec::new();
        let mut pending = vec![(ROOT, 0)];
        while let Some((node, depth)) = pending.pop() {
            order.push((node, depth));
            let siblings_start = pending.len();
            let mut child = first_child[node as usize];
            while child != ROOT {
                pending.push((child, depth + 1));
                child = next_sibling[child as usize];
            }
            pending[siblings_start..]
                .sort_unstable_by_key(|&(node, _)| !ranks[self.nodes[node as usize].label as usize]);
        }
        order
    }

    /// The nodes at which stacks end, in alphabetical order of their stacks.
    pub fn leaves(&self) -> Vec<NodeId> {
        let order = self.preorder(|_| true).into_iter().map(|(node, _)| node);
        order.filter(|&node| node != ROOT && !self.own[node as usize].is_zero()).collect()
    }
}
