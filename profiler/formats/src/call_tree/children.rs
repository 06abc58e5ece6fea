//! Finds nodes by their hash. Unlike a standard map, it lets a search be prepared without waiting for it.

use super::{NodeId, ROOT};
use crate::labels::LabelId;

#[derive(Default)]
pub(super) struct Children {
    length: usize,
    /// Open addressing: a hash and its node. The root, which is no one's child, marks a free slot.
    slots: Vec<(u32, NodeId)>,
}

pub(super) fn hash(of_parent: u32, label: LabelId) -> u32 {
    let mixed = (u64::from(of_parent) << 32 | u64::from(!label)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32
}

impl Children {
    /// The node that a search would look at first if it has this hash, or else the root.
    pub fn guess(&self, hash: u32) -> NodeId {
        let (found, node) = self.slots.get(self.home(hash)).copied().unwrap_or_default();
        std::hint::select_unpredictable(found == hash, node, ROOT)
    }

    pub fn find_or_add(&mut self, hash: u32, new: NodeId, is_wanted: impl Fn(NodeId) -> bool) -> NodeId {
        if self.length >= self.slots.len() / 4 * 3 {
            let larger = vec![(0, ROOT); (self.slots.len() * 2).max(64)];
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.1 != ROOT) {
                *self.slot(slot.0, |_| false) = slot;
            }
        }
        let slot = self.slot(hash, is_wanted);
        if slot.1 != ROOT {
            return slot.1;
        }
        *slot = (hash, new);
        self.length += 1;
        new
    }

    /// The wanted node's, or else the free one where it belongs.
    fn slot(&mut self, hash: u32, is_wanted: impl Fn(NodeId) -> bool) -> &mut (u32, NodeId) {
        let mut at = self.home(hash);
        while let (found, node @ 1..) = self.slots[at]
            && !(found == hash && is_wanted(node))
        {
            at = (at + 1) & (self.slots.len() - 1);
        }
        &mut self.slots[at]
    }

    /// From the highest bits, so that growing the table reads and writes it in order.
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_with_one_hash_stay_apart_as_the_table_grows() {
        let mut children = Children::default();
        for new in [None, Some(0)] {
            for node in 1..300 {
                let found =
                    children.find_or_add(u32::MAX - node % 3, new.unwrap_or(node), |known| known == node);
                assert_eq!(found, node);
            }
        }
    }
}
