//! Matches native blocks with their frees, so that a window keeps only the blocks that are still held.
//!
//! A block and its free may lie in different lanes, and arrive in either order. So their times decide.

use pyrite_formats::model::{Detail, Event};
use rustc_hash::FxHashMap;

use super::Entry;
use crate::store::Observation;

#[derive(Default)]
pub(super) struct Blocks {
    /// Each block's entry, by its address.
    held: FxHashMap<u64, u32>,
    /// When each address was last freed, in this drain and in the one before.
    freed: [FxHashMap<u64, u64>; 2],
    /// The entries of blocks that were freed.
    pub vacant: Vec<u32>,
}

impl Blocks {
    /// Ends the earlier block at the address of a block or a free. Returns whether this is a block to keep.
    pub fn take(&mut self, observation: &Observation, entries: &mut [Entry]) -> bool {
        let (Detail::NativeMemory { address, .. }, time) = (observation.detail, observation.time_nanos)
        else {
            return false;
        };
        let known = self.held.get(&address).map(|&index| (index, &mut entries[index as usize]));
        let is_outdated = known.as_ref().is_some_and(|(_, entry)| entry.time_nanos > time);
        if let Some((index, entry)) = known.filter(|_| !is_outdated) {
            (entry.count, entry.weight) = (0, 0);
            self.held.remove(&address);
            if self.vacant.try_reserve(1).is_ok() {
                self.vacant.push(index);
            }
        }
        if observation.event == Event::Free && self.freed[0].try_reserve(1).is_ok() {
            let latest = self.freed[0].entry(address).or_default();
            *latest = time.max(*latest);
        }
        let is_freed = self.freed.iter().any(|freed| freed.get(&address).is_some_and(|&at| at >= time));
        observation.event == Event::Malloc && !is_outdated && !is_freed
    }

    /// Without memory to remember a block, its free would pass unseen. So it is dropped.
    pub fn hold(&mut self, index: u32, entry: &mut Entry) {
        match entry.subject.detail {
            Detail::NativeMemory { address, .. } if self.held.try_reserve(1).is_ok() => {
                self.held.insert(address, index);
            }
            _ => (entry.count, entry.weight) = (0, 0),
        }
    }

    /// A block reaches the store at most one drain after its free.
    pub fn end_drain(&mut self) {
        self.freed[1] = std::mem::take(&mut self.freed[0]);
    }

    pub fn index(&mut self, entries: &mut [Entry]) {
        (self.held, self.vacant) = Default::default();
        for (index, entry) in (0..).zip(entries).filter(|(_, entry)| entry.subject.event == Event::Malloc) {
            if entry.count > 0 {
                self.hold(index, entry);
            }
        }
    }
}
