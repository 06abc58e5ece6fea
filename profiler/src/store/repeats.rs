//! Wall samples of threads that have not moved, which count the thread's last stack again.

use pyrite_formats::model::{Detail, Event};

use super::dictionary::SiteId;
use super::{Observation, Resolver, Store, Tap};
use crate::os::Tid;

#[derive(Clone, Copy)]
pub struct Repeat {
    pub observation: Observation,
    /// Otherwise a timeline gets a sample of its own.
    pub is_batched: bool,
}

/// A thread's last wall sample of one kind.
#[derive(Default)]
pub struct Remembered {
    pub(super) sites: Vec<SiteId>,
    /// Its sample in each open window.
    pub(super) handles: [Option<u32>; 2],
    /// In the order of time. Each belongs to the stack that was the latest at its time.
    waiting: Vec<Repeat>,
}

impl Store {
    /// Call this before ingesting the stacks of the same span of time, and [`Store::settle_repeats`] after.
    pub fn expect_repeats(&mut self, repeats: &[Repeat]) {
        for repeat in repeats {
            let key = (repeat.observation.tid, repeat.observation.detail);
            self.remembered.entry(key).or_default().waiting.push(*repeat);
        }
    }

    pub fn settle_repeats(&mut self, repeats: &[Repeat], resolver: &mut dyn Resolver) {
        for Repeat { observation, .. } in repeats {
            self.count_waiting((observation.tid, observation.detail), u64::MAX, resolver);
        }
    }

    pub(super) fn remember(
        &mut self,
        observation: &Observation,
        sites: &[SiteId],
        handles: [Option<u32>; 2],
        resolver: &mut dyn Resolver,
    ) {
        let key = (observation.tid, observation.detail);
        self.count_waiting(key, observation.time_nanos, resolver);
        let remembered = self.remembered.entry(key).or_default();
        (remembered.sites, remembered.handles) = (sites.to_vec(), handles);
    }

    fn count_waiting(&mut self, key: (Tid, Detail), until_nanos: u64, resolver: &mut dyn Resolver) {
        let Some(mut last) = self.remembered.get_mut(&key).map(std::mem::take) else { return };
        // A thread that ran in bursts too short to be caught is shown where it slept.
        let asleep = self.remembered.get(&(key.0, Detail::Sleeping)).filter(|_| last.sites.is_empty());
        let substitute = asleep.map(|asleep| asleep.sites.clone());
        let sites = substitute.as_ref().unwrap_or(&last.sites);
        let due = last.waiting.partition_point(|repeat| repeat.observation.time_nanos < until_nanos);
        for Repeat { observation, is_batched } in last.waiting.drain(..due) {
            if !is_batched {
                last.handles[Tap::Stream as usize] = None;
            }
            if sites.is_empty() {
                self.add_lost(Event::Wall, observation.count);
            } else {
                self.add(&observation, sites, &mut last.handles, resolver);
            }
        }
        self.remembered.insert(key, last);
    }

    /// Drops what is kept of each thread that `is_alive` rejects.
    pub fn retain_threads(&mut self, is_alive: impl Fn(Tid) -> bool) {
        self.remembered.retain(|&(tid, _), _| is_alive(tid));
    }
}
