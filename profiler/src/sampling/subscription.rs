//! A recording's way to its samples.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use pyrite_core::os::{self, clock};
use pyrite_core::store::{
    Budget, Counts, Interest, LiveQuery, Purpose, Retention, SubscriptionId, Tally, labels,
};
use pyrite_formats::Profile;
use pyrite_formats::model::{Event, Series};

use super::leaks::Leaks;
use super::{Collector, FairMutex};
use crate::telemetry::{self, Meter};

/// Dropping it discards the samples. A method that reports takes in the samples so far first.
pub struct Subscription {
    collector: Arc<FairMutex<Collector>>,
    pub(super) id: SubscriptionId,
    leaks: Option<Mutex<Leaks>>,
    /// Of the totals, while they are open.
    meter: Mutex<Option<Meter>>,
}

/// What a recording has taken, and the memory that it holds.
#[derive(Default)]
pub struct Usage {
    pub counts: Counts,
    pub store_bytes: usize,
    pub name_bytes: usize,
    pub symbol_bytes: usize,
}

impl Subscription {
    pub fn new(collector: &Arc<FairMutex<Collector>>, interest: Interest, budget: Budget) -> Self {
        let id = subscribe(&mut collector.lock(), None, interest, budget);
        Self {
            collector: Arc::clone(collector),
            id,
            leaks: interest.finds_leaks.then(|| Mutex::new(Leaks::start())),
            meter: Mutex::new(None),
        }
    }

    /// Goes on after [`Self::pause`], with the samples so far.
    pub fn resume(&self, interest: Interest, budget: Budget) {
        subscribe(&mut self.lock(), Some(self.id), interest, budget);
        os::lock(&self.meter).iter_mut().for_each(Meter::resume);
    }

    fn lock(&self) -> MutexGuard<'_, Collector> {
        self.collector.lock()
    }

    fn drained(&self) -> MutexGuard<'_, Collector> {
        let mut collector = self.lock();
        collector.drain();
        collector
    }

    fn up_to_date(&self) -> MutexGuard<'_, Collector> {
        let mut collector = self.lock();
        collector.bring_up_to_date(self.id);
        collector
    }

    /// Starts an empty window, or with `None` closes it.
    pub fn open(&self, purpose: Purpose, retention: Option<Retention>) {
        self.lock().store.open(self.id, purpose, retention);
        if purpose == Purpose::Totals {
            *os::lock(&self.meter) = retention.map(|_| Meter::started());
        }
    }

    pub fn is_open(&self, purpose: Purpose) -> bool {
        self.lock().store.is_open(self.id, purpose)
    }

    pub fn keep_history(&self, length: Option<Duration>) {
        self.lock().store.keep_history(self.id, length);
    }

    /// Takes these events from now on.
    pub(super) fn describe(&self, all: Vec<Series>) {
        all.into_iter().for_each(|series| self.lock().store.describe(self.id, series));
    }

    /// Takes in the last samples. The windows of a file and of uploads stay, for their last cut.
    pub(super) fn pause(&self) {
        os::lock(&self.meter).iter_mut().for_each(Meter::pause);
        let mut collector = self.lock();
        collector.count_live(self.id, &Purpose::ALL, LiveQuery::default());
        collector.bring_up_to_date(self.id);
        collector.store.pause(self.id);
        if let Some(mut leaks) = self.leaks(Purpose::Totals) {
            leaks.stop(&collector.store.profile(self.id, Purpose::Totals));
        }
        collector.release_unused();
    }

    fn leaks(&self, purpose: Purpose) -> Option<MutexGuard<'_, Leaks>> {
        self.leaks.as_ref().filter(|_| purpose == Purpose::Totals).map(os::lock)
    }

    /// Follows the last cuts of a recording, or a start that has failed.
    pub fn close_outputs(&self) {
        let mut collector = self.lock();
        collector.store.pause(self.id);
        [Purpose::File, Purpose::Upload]
            .into_iter()
            .for_each(|purpose| collector.store.open(self.id, purpose, None));
        collector.release_unused();
    }

    /// Brings the live objects of these windows up to date, if objects are tracked.
    pub fn count_live(&self, purposes: &[Purpose], query: LiveQuery) {
        self.lock().count_live(self.id, purposes, query);
    }

    /// For the count that ends the recording.
    pub fn amend_live_query(&self, query: LiveQuery) {
        let mut collector = self.lock();
        let own = &mut collector.store.interest_mut(self.id).live;
        *own = query.or(*own);
    }

    /// All that a window holds. It stays open.
    pub fn profile(&self, purpose: Purpose) -> Profile {
        let mut profile = self.up_to_date().store.profile(self.id, purpose);
        self.leaks(purpose).inspect(|leaks| leaks.complete(&mut profile));
        if let Some(meter) = os::lock(&self.meter).as_ref().filter(|_| purpose == Purpose::Totals) {
            Meter::note(meter.read(), &mut profile);
            profile.process = telemetry::process();
        }
        profile
    }

    /// All that a window holds; the next one starts at that very sample.
    pub fn cut(&self, purpose: Purpose) -> Profile {
        let mut profile = self.up_to_date().store.cut(self.id, purpose);
        if let Some(mut leaks) = self.leaks(purpose) {
            std::mem::replace(&mut *leaks, Leaks::start()).complete(&mut profile);
        }
        if let Some(meter) = os::lock(&self.meter).as_mut().filter(|_| purpose == Purpose::Totals) {
            Meter::note(meter.take(), &mut profile);
            profile.process = telemetry::process();
        }
        profile
    }

    /// The times that the history covers, on the monotonic clock.
    pub fn history_span(&self) -> Option<Range<u64>> {
        self.lock().store.history_span(self.id)
    }

    pub fn history(&self, times: Range<u64>) -> Profile {
        Profile { process: telemetry::process(), ..self.up_to_date().store.history(self.id, times) }
    }

    pub fn expire_history(&self) {
        self.drained().store.expire_history(self.id, clock::monotonic_nanos());
    }

    pub fn tally(&self, purpose: Purpose) -> Vec<Tally> {
        self.drained().store.tally(self.id, purpose)
    }

    pub fn usage(&self) -> Usage {
        let collector = self.drained();
        let (counts, store_bytes) = (collector.store.counts(self.id), collector.store.bytes_of(self.id));
        Usage {
            counts,
            store_bytes,
            name_bytes: collector.store.name_bytes(),
            symbol_bytes: collector.symbol_bytes(),
        }
    }

    /// As of the last drain.
    pub fn counts(&self) -> Counts {
        self.lock().store.counts(self.id)
    }

    /// Whether the window of a file should be written before its time.
    pub fn is_flush_due(&self) -> bool {
        self.lock().store.is_flush_due(self.id)
    }

    /// The frees that its file still lacks, and how many the next window has room for.
    pub fn pending_frees(&self) -> (usize, usize) {
        let collector = self.lock();
        let pending = if collector.store.takes(self.id, Event::Free) { collector.pending() } else { 0 };
        (pending, collector.store.room_for_frees())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut collector = self.lock();
        collector.store.unsubscribe(self.id);
        collector.release_unused();
    }
}

fn subscribe(
    collector: &mut Collector,
    resumed: Option<SubscriptionId>,
    interest: Interest,
    budget: Budget,
) -> SubscriptionId {
    let id = collector.store.subscribe(resumed, interest, budget);
    labels::set_limit(collector.store.budget() / 2);
    id
}
