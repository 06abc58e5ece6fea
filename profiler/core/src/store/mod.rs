//! Interned methods, stacks and samples.
//!
//! Handlers append to a [`Recorder`]. The collector swaps its [`Batch`] out and feeds it to the [`Store`], which is
//! ordinary single-threaded code, so that sampling never waits for a dump. The store names each stack once, and offers
//! the sample to each recording's subscription.

#![forbid(unsafe_code)]

mod budget;
mod dictionary;
mod extras;
mod history;
mod interest;
pub mod labels;
mod limit;
mod live;
mod prefix_cache;
pub mod random;
mod rate;
mod recorder;
mod repeats;
mod share;
mod site;
mod subscription;
#[cfg(test)]
mod tests;
mod window;

use pyrite_formats::Profile;
pub use pyrite_formats::decode_text;
use pyrite_formats::model::{Detail, Event, FrameKind, Method, Note, NoteKind, Series, Thread};
use rustc_hash::FxHashMap;

pub use budget::{Budget, StoreLimit};
use dictionary::{Dictionary, SiteId};
pub use dictionary::{OWN_NAME, PROBE_CLASS};
pub use extras::{Extra, Extras};
pub use interest::Interest;
pub use live::{Census, LiveQuery, Survivor};
use prefix_cache::{PREFIX_CACHES, PrefixCache};
pub use recorder::{Batch, Definition, JavaFrame, Observation, Recorder, ThreadKey};
pub use repeats::Repeat;
pub use site::{Code, Identity, Marker, SiteKey};
pub use subscription::{Counts, Purpose, SubscriptionId, Tally};
use subscription::{Role, Stack, Subscription};
pub use window::{Retention, index_of};

use crate::os::Tid;
use crate::os::memory::Address;

/// Names what a handler could only point to.
pub trait Resolver {
    fn code(&mut self, code: Code) -> (Method, FrameKind);
    fn stub(&mut self, pc: Address, blob_name: &str) -> String;
    /// The method with this `jmethodID`, and the line of a bytecode index.
    fn java_method(&mut self, id: u64, bytecode_index: u16) -> Option<(Method, u32)>;
    /// `None` once the thread is gone.
    fn thread(&mut self, key: ThreadKey) -> Option<Thread>;
}

/// A method that takes a [`SubscriptionId`] panics if that subscription has ended.
#[derive(Default)]
pub struct Store {
    subscriptions: Vec<Subscription>,
    last_id: u32,
    limit: limit::Limit,
    dictionary: Dictionary,
    remembered: FxHashMap<(Tid, Detail), repeats::Remembered>,
    /// The keys of `remembered` that have repeats which are not yet counted.
    unsettled: Vec<(Tid, Detail)>,
    /// Sampled objects that may still be alive, by [`Observation::live_id`].
    tracked: FxHashMap<u32, live::Tracked>,
    tracked_bytes: usize,
}

impl Store {
    /// Begins a subscription, or resumes one with its samples. It takes the events that are then described.
    pub fn subscribe(
        &mut self,
        resumed: Option<SubscriptionId>,
        interest: Interest,
        budget: Budget,
    ) -> SubscriptionId {
        let id = resumed.unwrap_or_else(|| {
            self.last_id = self.last_id.wrapping_add(1);
            self.subscriptions.push(Subscription::new(SubscriptionId(self.last_id), budget));
            SubscriptionId(self.last_id)
        });
        self.get_mut(id).resume(interest, budget);
        self.divide_limit();
        id
    }

    /// Makes a subscription take no more samples, except the frees of the blocks that its file has.
    pub fn pause(&mut self, id: SubscriptionId) {
        self.get_mut(id).pause();
        self.find_finest_intervals();
    }

    pub fn unsubscribe(&mut self, id: SubscriptionId) {
        self.subscriptions.retain(|subscription| subscription.id != id);
        self.limit.has_orphaned_names = true;
        self.find_finest_intervals();
    }

    fn get(&self, id: SubscriptionId) -> &Subscription {
        self.subscriptions.iter().find(|it| it.id == id).expect("the subscription exists")
    }

    fn get_mut(&mut self, id: SubscriptionId) -> &mut Subscription {
        self.subscriptions.iter_mut().find(|it| it.id == id).expect("the subscription exists")
    }

    /// Starts an empty window, or with `None` closes it.
    pub fn open(&mut self, id: SubscriptionId, purpose: Purpose, retention: Option<Retention>) {
        self.get_mut(id).open(purpose, retention);
        self.divide_limit();
    }

    pub fn is_open(&self, id: SubscriptionId, purpose: Purpose) -> bool {
        self.get(id).window(purpose).is_some()
    }

    /// Makes a subscription take an event, at the interval of `series`.
    pub fn describe(&mut self, id: SubscriptionId, series: Series) {
        self.get_mut(id).describe(series);
        self.find_finest_intervals();
    }

    /// An engine runs at the finest interval of the subscriptions that take its event.
    fn find_finest_intervals(&mut self) {
        for event in self.events() {
            let shares = self.subscriptions.iter().filter_map(|subscription| subscription.share(event));
            let finest = shares.map(|share| share.series.interval).min().unwrap_or(0);
            for share in
                self.subscriptions.iter_mut().filter_map(|subscription| subscription.share_mut(event))
            {
                share.finest_interval = finest;
            }
        }
    }

    /// The events that some subscription takes.
    pub fn events(&self) -> Vec<Event> {
        let mut events: Vec<_> = self.subscriptions.iter().flat_map(Subscription::events).collect();
        events.sort_unstable();
        events.dedup();
        events
    }

    pub fn interest_mut(&mut self, id: SubscriptionId) -> &mut Interest {
        &mut self.get_mut(id).interest
    }

    pub fn takes(&self, id: SubscriptionId, event: Event) -> bool {
        self.get(id).share(event).is_some()
    }

    /// For new recorders, which define every site anew.
    pub fn forget_keys(&mut self) {
        self.dictionary.forget_keys();
    }

    /// Takes in a batch and empties it.
    pub fn ingest(&mut self, batch: &mut Batch, resolver: &mut dyn Resolver) {
        self.dictionary.read_definitions(&batch.definitions, resolver);
        self.divide_limit();
        let mut keys = batch.keys.as_slice();
        let mut caches: [PrefixCache<SiteKey, SiteId>; PREFIX_CACHES] = Default::default();
        for (observation, depth) in &batch.observations {
            let Some(stack) = keys.split_off(..*depth as usize) else { break };
            let cache = &mut caches[observation.tid as usize % PREFIX_CACHES];
            let overflow;
            let sites = match cache.follow(stack, |_, key| self.dictionary.site(key, resolver)) {
                Some(found) => found,
                None => {
                    self.subscriptions.iter_mut().for_each(|it| it.count_overflow(observation));
                    overflow = [self.dictionary.marker_site(Marker::StorageOverflow)];
                    &overflow
                }
            };
            self.heed_refusals();
            let role = match observation.event {
                Event::Wall if observation.tid != 0 => self.remember(observation, sites, resolver),
                _ => Role::Single,
            };
            self.offer(observation, sites, role, resolver);
            if observation.live_id != 0 {
                self.track(observation, sites);
            }
        }
        batch.clear();
    }

    /// Follows the batches of all lanes.
    pub fn end_drain(&mut self) {
        self.subscriptions.iter_mut().flat_map(Subscription::windows_mut).for_each(window::Window::end_drain);
    }

    /// Takes in a sample that has no stack.
    pub fn add_stackless(&mut self, observation: &Observation, resolver: &mut dyn Resolver) {
        self.offer(observation, &[], Role::Single, resolver);
    }

    fn offer(
        &mut self,
        observation: &Observation,
        sites: &[SiteId],
        role: Role,
        resolver: &mut dyn Resolver,
    ) {
        let stack = Stack { sites, class: observation.class.and_then(|key| self.dictionary.class(key)) };
        for subscription in &mut self.subscriptions {
            subscription.offer(observation, stack, role, &mut self.dictionary, resolver);
        }
    }

    /// Adds an event that is no sample to each file that wants it. `thread` is that of its kind. Returns false if a
    /// file has no room for it.
    pub fn note(
        &mut self,
        time_nanos: u64,
        thread: ThreadKey,
        kind: NoteKind,
        resolver: &mut dyn Resolver,
    ) -> bool {
        let note = Note { time_nanos, kind };
        let added =
            self.subscriptions.iter_mut().map(|subscription| subscription.add_note(&note, thread, resolver));
        added.filter(|has_room| !has_room).count() == 0
    }

    /// `count` is in samples of the event's engine.
    pub fn add_lost(&mut self, event: Event, count: u64) {
        self.subscriptions.iter_mut().for_each(|subscription| subscription.add_lost(event, count));
    }

    /// Takes note of a thread's last name.
    pub fn thread_ended(&mut self, thread: &Thread) {
        let windows = self.subscriptions.iter_mut().flat_map(Subscription::windows_mut);
        let key = ThreadKey { tid: thread.os_id as Tid, virtual_thread: 0 };
        for known in windows.filter_map(|window| window.threads.get_mut(&key)) {
            rename(known, thread);
        }
    }

    /// Asks for the latest name of each thread of which a running subscription has samples.
    pub fn refresh_threads(&mut self, id: SubscriptionId, resolver: &mut dyn Resolver) {
        let subscription = self.get_mut(id);
        if !subscription.is_running() {
            return;
        }
        for (&key, known) in subscription.windows_mut().flat_map(|window| &mut window.threads) {
            if let Some(latest) = (key.virtual_thread == 0).then(|| resolver.thread(key)).flatten() {
                rename(known, &latest);
            }
        }
    }

    /// Forgets the released sets of labels that no window uses. Returns how many sets have found no room, each time that
    /// number has grown tenfold.
    pub fn sweep_labels(&self) -> Option<u64> {
        labels::sweep(|id| {
            self.subscriptions.iter().flat_map(Subscription::windows).any(|it| it.uses_labels(id))
        })
    }

    /// The memory of the names of methods and classes, which all recordings share.
    pub fn name_bytes(&self) -> usize {
        self.dictionary.bytes()
    }

    pub fn counts(&self, id: SubscriptionId) -> Counts {
        self.get(id).counts
    }

    /// What a window holds of each event. For a window that is closed, what the subscription has taken since its start.
    pub fn tally(&self, id: SubscriptionId, purpose: Purpose) -> Vec<Tally> {
        self.get(id).tally(purpose)
    }

    /// All that the window holds so far. It stays open.
    pub fn profile(&self, id: SubscriptionId, purpose: Purpose) -> Profile {
        self.get(id).profile(purpose, &self.dictionary)
    }

    /// All that the window holds. An empty one takes over at the moment when it ends.
    pub fn cut(&mut self, id: SubscriptionId, purpose: Purpose) -> Profile {
        let profile = self.profile(id, purpose);
        self.get_mut(id).reopen_after(purpose, profile.duration_nanos);
        profile
    }
}

/// A Java thread that has ended lingers natively, under a name that the kernel has shortened. The main
/// thread even comes back as another, `DestroyJavaVM`.
fn rename(known: &mut Thread, latest: &Thread) {
    if known.java_id.is_none() || known.java_id == latest.java_id {
        known.clone_from(latest);
    }
}
