//! Keeps the store within its limit, by thinning its windows and dropping the names that they no longer use.

use pyrite_formats::model::Event;
use rustc_hash::FxHashMap;

use super::budget::SMALLEST_STORE;
use super::dictionary::Dictionary;
use super::subscription::Subscription;
use super::window::{ENTRY_BYTES, Window};
use super::{Purpose, Store, SubscriptionId};

/// Names of code that is long gone may pile up to this before they are looked for.
const STALE_NAME_BYTES: usize = 32 << 20;
/// The names of a subscription that has ended are looked for at once, if all names take more than this.
const ORPHANED_NAME_BYTES: usize = 1 << 20;
/// A file takes a timeline of this size at once, so a larger one would only waste memory.
const LARGEST_FLUSH_BYTES: usize = 16 << 20;

pub struct Limit {
    bytes: usize,
    /// The allocator's count of refusals when the limit was set. One more makes the limit void.
    refusals: usize,
    /// The size of the dictionary when its unused names were last dropped.
    used_name_bytes: usize,
    pub has_orphaned_names: bool,
}

impl Default for Limit {
    fn default() -> Self {
        Self {
            bytes: usize::MAX,
            refusals: pyrite_heap::refusals(),
            used_name_bytes: 0,
            has_orphaned_names: false,
        }
    }
}

impl Store {
    /// With what a report of it would take.
    pub fn bytes(&self) -> usize {
        self.shared_bytes() + self.subscriptions.iter().map(Subscription::bytes).sum::<usize>()
    }

    /// One subscription's windows, and the names that all share.
    pub fn bytes_of(&self, id: SubscriptionId) -> usize {
        self.shared_bytes() + self.get(id).bytes()
    }

    fn shared_bytes(&self) -> usize {
        self.dictionary.bytes() + self.tracked_bytes
    }

    /// What the subscriptions' budgets allow the store. Those with the default have one between them.
    pub fn budget(&self) -> usize {
        let budgets = || self.subscriptions.iter().map(|subscription| subscription.budget);
        let own = budgets().filter(|budget| !budget.is_default).map(|budget| budget.store());
        own.fold(self.default_budget(), usize::saturating_add)
    }

    fn default_budget(&self) -> usize {
        let defaults = self.subscriptions.iter().filter(|it| it.budget.is_default);
        defaults.map(|it| it.budget.store()).max().unwrap_or(0)
    }

    /// Takes effect at once.
    pub fn set_limit(&mut self, bytes: usize) {
        (self.limit.bytes, self.limit.refusals) = (bytes, pyrite_heap::refusals());
        self.fit_windows();
    }

    /// Shrinks the store if memory was refused since the limit was set.
    #[inline]
    pub(super) fn heed_refusals(&mut self) {
        if self.limit.refusals != pyrite_heap::refusals() && self.limit.bytes > SMALLEST_STORE {
            self.limit.bytes = SMALLEST_STORE;
            self.fit_windows();
        }
    }

    fn fit_windows(&mut self) {
        self.divide_limit();
        self.subscriptions.iter_mut().for_each(|subscription| subscription.fit_windows(&self.dictionary));
    }

    /// Divides what the names leave among the subscriptions by their budgets, and equally among the windows of each.
    /// Of the default budget, a stopped recording takes only what it holds, and the running ones the rest.
    pub(super) fn divide_limit(&mut self) {
        let room = self.limit.bytes.saturating_sub(self.shared_bytes()).max(self.limit.bytes / 2);
        let total = self.budget().max(1);
        let room_for = |budget: usize| (room as u128 * budget as u128 / total as u128) as usize;
        let default = room_for(self.default_budget());
        let defaults = || self.subscriptions.iter().filter(|it| it.budget.is_default);
        let (equal, running) =
            (default / defaults().count().max(1), defaults().filter(|it| it.may_grow()).count());
        let when_stopped = |it: &Subscription| equal.min(it.bytes().saturating_mul(it.windows().count()));
        let left = default - defaults().filter(|it| !it.may_grow()).map(when_stopped).sum::<usize>();
        for subscription in &mut self.subscriptions {
            let bytes = match (subscription.budget.is_default, subscription.may_grow()) {
                (false, _) => room_for(subscription.budget.store()),
                (true, false) => when_stopped(subscription),
                (true, true) => left / running,
            };
            subscription.window_limit = bytes / subscription.windows().count().max(1);
        }
    }

    /// Whether the timeline of a file should be written now, rather than grow until it must be thinned.
    pub fn is_flush_due(&self, id: SubscriptionId) -> bool {
        let subscription = self.get(id);
        subscription.window_bytes(Purpose::File) > (subscription.window_limit / 4).min(LARGEST_FLUSH_BYTES)
    }

    /// How many more frees all the files that take them have room for.
    pub fn room_for_frees(&self) -> usize {
        let room =
            |it: &Subscription| it.window_limit.saturating_sub(it.window_bytes(Purpose::File)) / ENTRY_BYTES;
        self.subscriptions
            .iter()
            .filter(|it| it.share(Event::Free).is_some() && it.window(Purpose::File).is_some())
            .map(room)
            .min()
            .unwrap_or(usize::MAX)
    }

    /// Whether it is time for [`Store::drop_unused_names`].
    pub fn has_stale_names(&self) -> bool {
        let (used, held) = (self.limit.used_name_bytes, self.dictionary.bytes());
        let most = STALE_NAME_BYTES.max(2 * used).min(self.limit.bytes / 2).max(used + used / 4);
        held > most
            || self.limit.has_orphaned_names && held > ORPHANED_NAME_BYTES
            || self.dictionary.is_incomplete
    }

    /// Keeps only the names that samples use, and thins the samples if those are too many. Every recorder must have
    /// forgotten its sites.
    pub fn drop_unused_names(&mut self) {
        self.copy_used_names();
        while self.dictionary.bytes() > self.limit.bytes / 3 && self.thin_every_window() {
            self.copy_used_names();
        }
        (self.limit.used_name_bytes, self.limit.has_orphaned_names) = (self.dictionary.bytes(), false);
    }

    /// Returns false if none could be thinned.
    fn thin_every_window(&mut self) -> bool {
        let mut has_thinned = false;
        for subscription in &mut self.subscriptions {
            for purpose in Purpose::ALL {
                has_thinned |= subscription.thin(purpose, &self.dictionary);
            }
        }
        has_thinned
    }

    fn copy_used_names(&mut self) {
        let old = std::mem::take(&mut self.dictionary);
        let mut copied = FxHashMap::default();
        let Self { dictionary, subscriptions, remembered, tracked, .. } = self;
        let mut copy = |site| *copied.entry(site).or_insert_with(|| dictionary.import(&old, site));
        let remembered = remembered.values_mut().flat_map(|remembered| &mut remembered.sites);
        let tracked = tracked.values_mut().flat_map(|tracked| &mut tracked.sites);
        let in_windows =
            subscriptions.iter_mut().flat_map(Subscription::windows_mut).flat_map(Window::sites_mut);
        remembered.chain(tracked).chain(in_windows).for_each(|site| *site = copy(*site));
        for window in subscriptions.iter_mut().flat_map(Subscription::windows_mut) {
            window.classes_mut().for_each(|id| *id = dictionary.intern_class(old.class_name(*id).clone()));
            window.index();
        }
    }
}

impl Subscription {
    /// A file takes frees until it is closed, which is a moment after the pause.
    fn may_grow(&self) -> bool {
        self.is_running() || self.window(Purpose::File).is_some()
    }

    fn bytes(&self) -> usize {
        self.windows().map(Window::bytes).sum()
    }

    fn window_bytes(&self, purpose: Purpose) -> usize {
        self.window(purpose).map_or(0, |open| open.window.bytes())
    }

    #[inline]
    pub(super) fn fit_windows(&mut self, dictionary: &Dictionary) {
        for purpose in Purpose::ALL {
            let limit = self.window_limit;
            if self
                .window(purpose)
                .is_some_and(|open| open.window.bytes() > limit.max(open.unthinnable_bytes))
            {
                self.shrink(purpose, limit / 4 * 3, dictionary);
            }
        }
    }

    #[cold]
    fn shrink(&mut self, purpose: Purpose, goal: usize, dictionary: &Dictionary) {
        while self.window_bytes(purpose) > goal && self.thin(purpose, dictionary) {}
        if let Some(open) = self.window_mut(purpose) {
            open.window.index();
            // What is left above the goal is not looked at again for every sample.
            let left = open.window.bytes();
            open.unthinnable_bytes = if left > goal { left + left / 4 } else { 0 };
        }
    }

    /// The window must be indexed before it takes another sample.
    fn thin(&mut self, purpose: Purpose, dictionary: &Dictionary) -> bool {
        // A free finds its block by the address, so both must stay as they are.
        let keeps_blocks = purpose == Purpose::File && self.share(Event::Free).is_some();
        let is_mergeable = |event| !(keeps_blocks && matches!(event, Event::Malloc | Event::Free));
        let has_thinned =
            self.window_mut(purpose).is_some_and(|open| open.window.thin(is_mergeable, dictionary));
        if has_thinned {
            // A file has the samples that the totals beside it have lost.
            self.counts.thinnings +=
                u64::from(purpose != Purpose::Totals || self.window(Purpose::File).is_none());
            self.drop_handles(purpose);
        }
        has_thinned
    }
}
