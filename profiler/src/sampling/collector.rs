//! Moves samples from the lanes into the store.

use std::thread::Thread;

use pyrite_core::hotspot::vm::Vm;
use pyrite_core::native::Symbols;
use pyrite_core::os::clock;
use pyrite_core::os::guarded::Guarded;
use pyrite_core::store::{Batch, LiveQuery, Purpose, Store, StoreLimit, SubscriptionId, labels};
use pyrite_formats::model::Event;

use super::names::Names;
use super::sampler::{self, LaneSize, Walking, overload};
use super::{Error, Feed};
use crate::annotations::notes;
use crate::log::log;
use crate::threads;

/// The collector outlasts the sampling, so that a stopped recording can still be reported.
pub struct Collector {
    pub(super) store: Store,
    names: Names,
    limit: StoreLimit,
    feeds: Vec<Box<dyn Feed>>,
    /// An empty batch, which each drain swaps for a lane's full one.
    spare: Batch,
}

const NO_LANES: Error = Error::NoMemory("the sample buffers");

impl Collector {
    pub fn new(feeds: Vec<Box<dyn Feed>>) -> Self {
        let (names, limit) = (Names(Symbols::new(Guarded::install())), StoreLimit::measured());
        Self { store: Store::default(), names, limit, feeds, spare: Batch::default() }
    }

    /// Opens the sampler. `worker` is woken early when samples pile up.
    pub(super) fn open(&mut self, walking: Walking, size: LaneSize, worker: Thread) -> Result<(), Error> {
        self.store.forget_keys();
        self.names.0.forget_stale_kernel();
        self.limit = StoreLimit::measured();
        self.spare = sampler::open(walking, size, worker).ok_or(NO_LANES)?;
        Ok(())
    }

    pub(super) fn resize(&mut self, size: LaneSize) -> Result<(), Error> {
        self.spare = sampler::resize(size, |batch| self.ingest(batch)).ok_or(NO_LANES)?;
        Ok(())
    }

    /// Closes the sampler, and frees all that only sampling needs.
    pub(super) fn close(&mut self) {
        sampler::close();
        self.store.retain_threads(|_| false);
        self.names.0.release();
        self.spare = Batch::default();
    }

    /// For each of the worker's ticks. Samples that an engine holds back, to report many at once, stay there.
    pub(super) fn keep_up(&mut self) {
        self.feeds.iter_mut().for_each(|feed| feed.tick());
        self.drain_lanes(self.store.has_stale_names());
    }

    /// Takes in every sample so far.
    pub(super) fn drain(&mut self) {
        self.feeds.iter_mut().for_each(|feed| feed.flush());
        self.drain_lanes(self.store.has_stale_names());
    }

    /// With `drops_names`, the lanes define every site anew, so that the store can drop the names it does not use.
    pub(super) fn drain_lanes(&mut self, drops_names: bool) {
        // What has ended is taken first, so that its samples are among those drained below.
        let departed = threads::take_departed();
        self.feeds.iter_mut().for_each(|feed| feed.before_drain());
        let began = clock::monotonic_nanos();
        let mut spare = std::mem::take(&mut self.spare);
        sampler::drain(&mut spare, drops_names, |batch| self.ingest(batch));
        self.spare = spare;
        self.store.settle_repeats(began, &mut self.names);
        self.feeds.iter_mut().for_each(|feed| feed.after_drain(&mut self.store, &mut self.names));
        self.store.end_drain();
        notes::drain(&mut self.store, &mut self.names);
        if drops_names {
            self.make_room_for_a_copy();
            self.store.drop_unused_names();
        }
        if let Some(count) = self.store.sweep_labels() {
            log!(Warn, "{count} sets of labels did not fit in `memlimit`, so their samples have no labels");
        }
        departed.iter().for_each(|thread| self.store.thread_ended(thread));
        threads::virtual_names::forget_older();
        for event in Event::ALL {
            self.store.add_lost(event, sampler::take_lost(event));
        }
    }

    fn ingest(&mut self, batch: &mut Batch) {
        self.update_limit();
        let withheld = self.feeds.iter().flat_map(|feed| feed.withheld(&self.store));
        overload::relieve(batch, &withheld.copied().collect::<Vec<_>>());
        self.feeds.iter_mut().for_each(|feed| feed.before_batch(&mut self.store));
        let vm = Vm::get().filter(|_| batch.has_method_ids());
        if vm.and_then(|vm| vm.with_jni(|_| self.store.ingest(batch, &mut self.names))).is_none() {
            self.store.ingest(batch, &mut self.names);
        }
    }

    /// Symbols and labels cannot shrink, so the store makes room for them.
    fn update_limit(&mut self) {
        let share = self.store.budget().saturating_sub(self.names.0.bytes() + labels::bytes());
        self.store.set_limit(self.limit.update(share, self.store.bytes()));
    }

    /// Shrinks the store to what there is memory to copy at this moment, since copying cannot fail half way.
    fn make_room_for_a_copy(&mut self) {
        self.limit.reserve_copy(self.store.bytes());
        self.update_limit();
    }

    /// Gets ready for a report of a subscription.
    pub(super) fn bring_up_to_date(&mut self, id: SubscriptionId) {
        self.drain();
        self.store.refresh_threads(id, &mut self.names);
        self.make_room_for_a_copy();
    }

    /// Brings the live objects of these windows up to date, if objects are tracked.
    /// What `query` leaves open is as the recording's start asked.
    pub(super) fn count_live(&mut self, id: SubscriptionId, purposes: &[Purpose], query: LiveQuery) {
        let takes_them = self.store.takes(id, Event::LiveObject);
        let Some(census) = self.feeds.iter_mut().filter(|_| takes_them).find_map(|feed| feed.census()) else {
            return;
        };
        self.drain();
        let query = query.or(self.store.interest_mut(id).live);
        let survivors = census.at_least(query.survived);
        // An upload is nobody's request for a pause.
        let paths = query.paths.filter(|_| purposes != [Purpose::Upload]).and_then(|limit| {
            let leaks = self.store.largest_leaks(id, &survivors);
            self.feeds.iter_mut().find_map(|feed| feed.find_paths(&leaks, limit))
        });
        self.store.count_live(id, purposes, &survivors, &paths.unwrap_or_default(), &mut self.names);
    }

    /// The samples that wait in engines because the store has had no room for them.
    pub(super) fn pending(&self) -> usize {
        self.feeds.iter().map(|feed| feed.pending()).sum()
    }

    /// Lets the engines free what they kept for events that no subscription takes any more.
    pub(super) fn release_unused(&mut self) {
        self.feeds.iter_mut().for_each(|feed| feed.release_unused(&mut self.store));
    }

    pub(super) fn symbol_bytes(&self) -> usize {
        self.names.0.bytes()
    }
}
