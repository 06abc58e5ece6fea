//! Making a window smaller without making its totals wrong.
//!
//! Light entries are merged in pairs. One of the two, drawn in proportion to its weight, stands for both. An event's
//! total weight stays exact, and every stack, thread and label keeps its expected count and weight.
//!
//! This runs when memory is short, so it works in place.

use pyrite_formats::model::Event;
use rustc_hash::FxHashSet;

use super::{Entry, LISTED_FRAME_BYTES, NodeId, ROOT, Retention, Window};
use crate::store::dictionary::{Dictionary, SiteId};
use crate::store::random;

/// An event with no more entries than this is left exact.
const FEWEST_ENTRIES: usize = 16;

impl Window {
    /// Merges about a third of the entries of the event that has the most. `is_mergeable` says which events may be
    /// thinned. Returns false if none can be. All handles become invalid, and [`Window::index`] is due.
    pub fn thin(&mut self, is_mergeable: impl Fn(Event) -> bool, dictionary: &Dictionary) -> bool {
        let mut sizes = [(0, Event::default()); 16];
        for event in self.entries.iter().map(|entry| entry.subject.event) {
            sizes[event as usize] = (sizes[event as usize].0 + 1, event);
        }
        let thinnable =
            sizes.into_iter().filter(|&(size, event)| size > FEWEST_ENTRIES && is_mergeable(event));
        let Some((size, event)) = thinnable.max() else { return false };

        let heaviest = self.upper_quartile(event, size);
        let mut light =
            self.entries.iter_mut().filter(|entry| entry.subject.event == event && entry.weight <= heaviest);
        while let (Some(first), Some(second)) = (light.next(), light.next()) {
            merge(first, second);
        }
        self.entries.retain(|entry| entry.count > 0);
        self.prune_tree(dictionary);
        self.prune_threads();
        true
    }

    /// Drops a timeline's samples from before that time. All handles become invalid.
    pub fn drop_before(&mut self, time_nanos: u64, dictionary: &Dictionary) {
        self.retain(|entry| entry.time_nanos >= time_nanos, dictionary);
    }

    /// Takes back what was counted of an event. Returns whether there was any, and then all handles are invalid.
    pub fn remove(&mut self, event: Event, dictionary: &Dictionary) -> bool {
        let has_any = self.entries.iter().any(|entry| entry.subject.event == event);
        if has_any {
            self.retain(|entry| entry.subject.event != event, dictionary);
        }
        has_any
    }

    fn retain(&mut self, is_kept: impl Fn(&Entry) -> bool, dictionary: &Dictionary) {
        self.entries.retain(is_kept);
        self.prune_tree(dictionary);
        self.prune_threads();
        self.index();
    }

    /// Estimated from a sample of the event's `size` entries.
    fn upper_quartile(&self, event: Event, size: usize) -> u64 {
        let mut weights = [0; 256];
        let entries = self.entries.iter().filter(|entry| entry.subject.event == event);
        let drawn = entries.step_by(size.div_ceil(weights.len())).zip(&mut weights);
        let length = drawn.map(|(entry, weight)| *weight = entry.weight).count();
        *weights[..length].select_nth_unstable(length * 3 / 4).1
    }

    /// Drops the nodes that no entry's stack goes through.
    fn prune_tree(&mut self, dictionary: &Dictionary) {
        const KEPT: NodeId = NodeId(0);
        self.nodes.iter_mut().for_each(|node| (node.is_leaf, node.moved_to) = (false, ROOT));
        for entry in &self.entries {
            if let Some(leaf) = self.nodes.get_mut(entry.subject.node.0 as usize) {
                (leaf.is_leaf, leaf.moved_to) = (true, KEPT);
            }
        }
        for index in (0..self.nodes.len()).rev() {
            let node = self.nodes[index];
            if node.moved_to == KEPT && node.parent != ROOT {
                self.nodes[node.parent.0 as usize].moved_to = KEPT;
            }
        }
        for (place, node) in (0..).zip(self.nodes.iter_mut().filter(|node| node.moved_to == KEPT)) {
            node.moved_to = NodeId(place);
        }

        let moved =
            |nodes: &[super::Node], old: NodeId| nodes.get(old.0 as usize).map_or(ROOT, |it| it.moved_to);
        for entry in &mut self.entries {
            entry.subject.node = moved(&self.nodes, entry.subject.node);
        }
        for index in 0..self.nodes.len() {
            self.nodes[index].parent = moved(&self.nodes, self.nodes[index].parent);
        }
        self.nodes.retain(|node| node.moved_to != ROOT);
        let bytes = self.nodes.iter().map(|node| {
            let listed = if node.is_leaf { node.depth as usize * LISTED_FRAME_BYTES } else { 0 };
            self.retention.node_bytes(dictionary.frames(node.site).len()) + listed
        });
        self.tree_bytes = bytes.sum();
    }

    fn prune_threads(&mut self) {
        let mut used = FxHashSet::default();
        if used.try_reserve(self.threads.len()).is_ok() {
            used.extend(self.entries.iter().filter_map(|entry| entry.subject.thread));
            used.extend(self.entries.iter().map(|entry| entry.owner));
            used.extend(self.notes.iter().filter_map(|(_, thread)| *thread));
            self.threads.retain(|thread, _| used.contains(thread));
        }
    }

    /// For moving to another dictionary, after which [`Window::index`] is due. Handles stay valid.
    pub fn sites_mut(&mut self) -> impl Iterator<Item = &mut SiteId> {
        self.nodes.iter_mut().map(|node| &mut node.site)
    }

    /// See [`Window::sites_mut`].
    pub fn classes_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.entries.iter_mut().filter_map(|entry| entry.subject.class.as_mut())
    }

    /// Gives back unused memory, and builds the indexes anew. Without memory for one, a stack may be stored twice, which changes no total.
    pub fn index(&mut self) {
        (self.children, self.sums, self.prefix_caches) = Default::default();
        shrink(&mut self.nodes);
        shrink(&mut self.entries);
        self.blocks.iter_mut().for_each(|blocks| blocks.index(&mut self.entries));
        if self.children.try_reserve(self.nodes.len()).is_ok() {
            let nodes = self.nodes.iter().zip(0..);
            self.children.extend(nodes.map(|(node, index)| ((node.parent, node.site), NodeId(index))));
        }
        if self.retention != Retention::Timeline && self.sums.try_reserve(self.entries.len()).is_ok() {
            self.sums.extend(self.entries.iter().map(|entry| entry.subject).zip(0..));
        }
    }
}

/// Unlike `shrink_to_fit`, this cannot fail.
fn shrink<T>(items: &mut Vec<T>) {
    let mut smaller = Vec::new();
    if items.len() < items.capacity() / 4 && smaller.try_reserve_exact(items.len()).is_ok() {
        smaller.append(items);
        *items = smaller;
    }
}

/// Empties one of the two.
fn merge(first: &mut Entry, second: &mut Entry) {
    let weight = first.weight.saturating_add(second.weight);
    let (kept, emptied) =
        if random::below(weight) < first.weight { (first, second) } else { (second, first) };
    kept.count = match kept.weight {
        0 => kept.count.saturating_add(emptied.count),
        own => random::scale(kept.count, weight, own),
    };
    (kept.weight, emptied.count) = (weight, 0);
}
