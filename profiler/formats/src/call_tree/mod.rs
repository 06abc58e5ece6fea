//! Samples merged by the names of their frames, with the view's filters applied.

mod adding;
mod children;

use children::Children;

use crate::labels::{Label, LabelId, Labels, Spelling};
use crate::model::{Profile, Sample, Series};
use crate::view::View;

pub(crate) type NodeId = u32;
pub(crate) const ROOT: NodeId = 0;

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
    /// Of the labels on its way. Unlike the parent, it is known before the nodes on that way are found.
    hash: u32,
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
    children: Children,
}

impl<'v> CallTree<'v> {
    pub fn new(view: &'v View, spelling: Spelling) -> Self {
        CallTree {
            view,
            labels: Labels::new(view, spelling),
            nodes: vec![Node { parent: ROOT, label: 0, hash: 0 }],
            own: vec![Amount::default()],
            tiers: None,
            children: Children::default(),
        }
    }

    pub fn of(profile: &Profile, series: &Series, view: &'v View, spelling: Spelling) -> Self {
        let mut tree = Self::new(view, spelling);
        tree.add(profile, series, |_, _| {});
        tree
    }

    pub fn child(&mut self, parent: NodeId, label: LabelId) -> NodeId {
        let child = Node { parent, label, hash: children::hash(self.nodes[parent as usize].hash, label) };
        let new = self.nodes.len() as NodeId;
        let found = match self.nodes.get(parent as usize + 1) {
            Some(&next) if next != child => {
                self.children.find_or_add(child.hash, new, |node| self.nodes[node as usize] == child)
            }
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
        self.children = Children::default();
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
    /// A kept node's parent must be kept.
    ///
    /// Places are worked out from the sizes of subtrees, since a walk would wait for memory at each node.
    pub fn preorder(&self, keep: impl Fn(NodeId) -> bool) -> Vec<(NodeId, u32)> {
        let parent_of = |node: usize| self.nodes[node].parent as usize;
        let mut sizes = vec![0; self.nodes.len()];
        for node in (1..sizes.len()).rev() {
            sizes[node] += u32::from(keep(node as NodeId));
            sizes[parent_of(node)] += sizes[node];
        }
        // Each node's distance from its parent, which is past the siblings before it.
        let (mut places, mut taken) = (vec![0; sizes.len()], vec![0; sizes.len()]);
        for node in self.alphabetical().into_iter().map(|node| node as usize) {
            let taken = &mut taken[parent_of(node)];
            places[node] = *taken + 1;
            *taken += sizes[node];
        }
        let (mut order, mut depths) = (vec![(ROOT, 0); sizes[0] as usize + 1], taken);
        depths[0] = 0;
        for node in (1..sizes.len()).filter(|&node| sizes[node] > 0) {
            places[node] += places[parent_of(node)];
            depths[node] = depths[parent_of(node)] + 1;
            order[places[node] as usize] = (node as NodeId, depths[node]);
        }
        order
    }

    /// All nodes but the root, by a counting sort of their labels.
    fn alphabetical(&self) -> Vec<NodeId> {
        let ranks = self.labels.ranks();
        let node_ranks = || self.nodes[1..].iter().map(|node| ranks[node.label as usize] as usize);
        let mut starts = vec![0; ranks.len() + 1];
        node_ranks().for_each(|rank| starts[rank + 1] += 1);
        (1..starts.len()).for_each(|rank| starts[rank] += starts[rank - 1]);
        let mut sorted = vec![ROOT; self.nodes.len() - 1];
        for (node, rank) in (1..).zip(node_ranks()) {
            sorted[starts[rank] as usize] = node;
            starts[rank] += 1u32;
        }
        sorted
    }

    /// The nodes at which stacks end, in alphabetical order of their stacks.
    pub fn leaves(&self) -> Vec<NodeId> {
        let order = self.preorder(|_| true).into_iter().map(|(node, _)| node);
        order.filter(|&node| node != ROOT && !self.own[node as usize].is_zero()).collect()
    }
}
