//! One recording's part of the store: the events that it takes, and the windows that keep its samples.

use pyrite_formats::Profile;
use pyrite_formats::model::{Detail, Event, Note, NoteKind, Series};
use rustc_hash::FxHashMap;

use super::dictionary::{Dictionary, SiteId};
use super::history::History;
use super::labels::Tags;
use super::rate::Rate;
use super::share::Share;
use super::window::{Frames, Retention, Window};
use super::{Budget, Interest, Observation, Resolver, ThreadKey};
use crate::os::{Tid, clock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubscriptionId(pub(super) u32);

/// What a window is for. A subscription has at most one for each purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The sums that a dump reports.
    Totals,
    /// What is next written to a JFR file.
    File,
    /// What is next uploaded.
    Upload,
    /// The recent past.
    History,
}

impl Purpose {
    pub const ALL: [Self; 4] = [Self::Totals, Self::File, Self::Upload, Self::History];

    pub(super) fn takes(self, event: Event) -> bool {
        match event {
            // A free is of use only beside the very block that it ends, which the others may thin out or drop.
            Event::Free => matches!(self, Self::Totals | Self::File),
            // No server has a type for it.
            Event::LockHolder => self != Self::Upload,
            _ => true,
        }
    }

    fn kept_tags(self, &Observation { tid, tags, .. }: &Observation) -> Tags {
        // Only a reader of spans needs to know which virtual thread a carrier ran.
        let names_virtual_thread = tid == 0 || matches!(self, Self::File | Self::History);
        Tags {
            // A history would hold on to the labels of every request, and leave uploads no room for theirs.
            labels: if self == Self::History { 0 } else { tags.labels },
            virtual_thread: if names_virtual_thread { tags.virtual_thread } else { 0 },
            ..tags
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub recorded: u64,
    pub lost: u64,
    /// Samples that were counted without their stack, because there was no memory for its names.
    pub overflowed: u64,
    /// How often a window was thinned to stay within the limit.
    pub thinnings: u64,
}

/// The samples of one event that were kept, and those that were lost.
pub struct Tally {
    /// Without samples.
    pub series: Series,
    pub recorded: u64,
}

#[derive(Clone, Copy)]
pub struct Stack<'a> {
    /// Leaf first.
    pub sites: &'a [SiteId],
    pub class: Option<u32>,
}

/// How a sample relates to the other wall samples of its thread.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Single,
    /// Later repeats count this one again.
    Latest,
    /// Unless it is batched, a timeline gets a sample of its own.
    Repeat {
        is_batched: bool,
    },
}

/// A sample's entry in each window, by [`Purpose`].
type Handles = [Option<u32>; 4];

pub struct OpenWindow {
    pub window: Window,
    pub start_monotonic: u64,
    start_epoch: u64,
    /// The size up to which a window that could not be thinned enough is left alone.
    pub unthinnable_bytes: usize,
}

pub struct Subscription {
    pub id: SubscriptionId,
    pub interest: Interest,
    pub budget: Budget,
    /// For each of its windows.
    pub window_limit: usize,
    shares: Vec<Share>,
    span_rate: Option<Rate>,
    /// By [`Purpose`].
    windows: [Option<OpenWindow>; 4],
    pub history: Option<History>,
    /// The entries of each thread's latest wall sample.
    pub wall_handles: FxHashMap<(Tid, Detail), Handles>,
    /// While the recording does not run, the moment at which it ended.
    pub paused_at: Option<u64>,
    pub counts: Counts,
}

impl Subscription {
    pub fn new(id: SubscriptionId, budget: Budget) -> Self {
        let (interest, shares, windows, history, wall_handles, paused_at, counts) = Default::default();
        Self {
            id,
            interest,
            budget,
            window_limit: usize::MAX,
            shares,
            span_rate: None,
            windows,
            history,
            wall_handles,
            paused_at,
            counts,
        }
    }

    /// The time since the pause does not count towards the duration of the totals.
    pub fn resume(&mut self, interest: Interest, budget: Budget) {
        (self.interest, self.budget) = (interest, budget);
        self.span_rate = interest.rate_limits.span.map(Rate::new);
        self.shares.iter_mut().for_each(|share| share.is_current = false);
        let paused = self.paused_at.take().map_or(0, |at| clock::monotonic_nanos().saturating_sub(at));
        if let Some(totals) = self.window_mut(Purpose::Totals) {
            totals.start_monotonic += paused;
        }
    }

    pub fn pause(&mut self) {
        self.paused_at.get_or_insert_with(clock::monotonic_nanos);
        self.wall_handles = FxHashMap::default();
    }

    pub fn is_running(&self) -> bool {
        self.paused_at.is_none()
    }

    pub fn describe(&mut self, series: Series) {
        let share = Share::new(Rate::of(series.event, &self.interest.rate_limits), series);
        match self.shares.iter_mut().find(|known| known.series.event == share.series.event) {
            Some(known) => {
                let earlier = std::mem::replace(known, share);
                (known.recorded, known.lost) = (earlier.recorded, earlier.lost);
            }
            None => self.shares.push(share),
        }
    }

    /// The index of the event's share, if the subscription takes that event now.
    fn position(&self, event: Event) -> Option<usize> {
        let is_taken = self.is_running() || event == Event::Free && self.window(Purpose::File).is_some();
        self.shares.iter().position(|share| is_taken && share.is_current && share.series.event == event)
    }

    pub fn share(&self, event: Event) -> Option<&Share> {
        self.shares.get(self.position(event)?)
    }

    pub fn share_mut(&mut self, event: Event) -> Option<&mut Share> {
        self.position(event).map(|index| &mut self.shares[index])
    }

    /// The events that it takes now.
    pub fn events(&self) -> impl Iterator<Item = Event> {
        self.shares.iter().map(|share| share.series.event).filter(|&event| self.position(event).is_some())
    }

    /// The events that a window reports.
    pub fn series(&self, purpose: Purpose) -> Vec<Series> {
        let shares = self.shares.iter().filter(|share| share.is_current || purpose != Purpose::Upload);
        shares.map(|share| share.series.clone()).filter(|series| purpose.takes(series.event)).collect()
    }

    pub fn open(&mut self, purpose: Purpose, retention: Option<Retention>) {
        self.windows[purpose as usize] = retention.map(|retention| OpenWindow {
            window: Window::new(retention),
            start_monotonic: clock::monotonic_nanos(),
            start_epoch: clock::epoch_nanos(),
            unthinnable_bytes: 0,
        });
        if purpose == Purpose::Totals && self.interest.finds_leaks {
            self.window_mut(purpose).into_iter().for_each(|open| open.window.keep_only_leaks());
        }
        self.drop_handles(purpose);
    }

    /// Replaces a window that has lasted so long with an empty one.
    pub fn reopen_after(&mut self, purpose: Purpose, duration_nanos: u64) {
        const CLOCK_STEP_NANOS: u64 = 1_000_000_000;
        let Some(old) = self.windows[purpose as usize].take() else { return };
        self.open(purpose, Some(old.window.retention()));
        // Windows share one time base, so that their samples stay in order, until the system's clock is set.
        if let Some(new) = self.window_mut(purpose)
            && (new.start_epoch.wrapping_sub(old.start_epoch))
                .abs_diff(new.start_monotonic.saturating_sub(old.start_monotonic))
                < CLOCK_STEP_NANOS
        {
            new.start_monotonic = old.start_monotonic + duration_nanos;
            new.start_epoch = old.start_epoch + duration_nanos;
        }
    }

    pub fn window(&self, purpose: Purpose) -> Option<&OpenWindow> {
        self.windows[purpose as usize].as_ref()
    }

    pub fn window_mut(&mut self, purpose: Purpose) -> Option<&mut OpenWindow> {
        self.windows[purpose as usize].as_mut()
    }

    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.windows.iter().flatten().map(|open| &open.window)
    }

    pub fn windows_mut(&mut self) -> impl Iterator<Item = &mut Window> {
        self.windows.iter_mut().flatten().map(|open| &mut open.window)
    }

    pub fn drop_handles(&mut self, purpose: Purpose) {
        self.wall_handles.values_mut().for_each(|handles| handles[purpose as usize] = None);
    }

    /// Adds its share of a sample to each window.
    pub fn offer(
        &mut self,
        observation: &Observation,
        stack: Stack<'_>,
        role: Role,
        dictionary: &mut Dictionary,
        resolver: &mut dyn Resolver,
    ) {
        let Some(index) = self.position(observation.event) else { return };
        let key = (observation.tid, observation.detail);
        let taken = self.shares[index].take(observation);
        let Some(observation) = taken.and_then(|taken| self.limit_rate(index, taken)) else {
            if role == Role::Latest {
                self.wall_handles.remove(&key);
            }
            return;
        };
        self.fit_windows(dictionary);
        let mut handles = match role {
            Role::Repeat { .. } => self.wall_handles.get(&key).copied().unwrap_or_default(),
            _ => Handles::default(),
        };
        let (mut sites, mut is_lost) = (None, false);
        for purpose in Purpose::ALL.into_iter().filter(|purpose| purpose.takes(observation.event)) {
            let Some(open) = &mut self.windows[purpose as usize] else { continue };
            let handle = &mut handles[purpose as usize];
            let frames = match *handle {
                Some(handle) if purpose == Purpose::Totals || role == (Role::Repeat { is_batched: true }) => {
                    open.window.extend(handle, &observation);
                    continue;
                }
                Some(handle) => Frames::OfSample(handle),
                None => {
                    let sites = sites.get_or_insert_with(|| self.interest.trim(stack.sites, dictionary));
                    Frames::New(Stack { sites, ..stack })
                }
            };
            *handle = self.add_to(purpose, &observation, frames, dictionary, resolver);
            is_lost |= handle.is_none();
        }
        if role != Role::Single {
            self.wall_handles.insert(key, handles);
        }
        let (share, counts) = (&mut self.shares[index], &mut self.counts);
        let sums = if is_lost {
            [&mut share.lost, &mut counts.lost]
        } else {
            [&mut share.recorded, &mut counts.recorded]
        };
        sums.into_iter().for_each(|sum| *sum += observation.count);
    }

    /// The sample with the weight of those that `ratelimit` leaves out in its place, if it is kept.
    fn limit_rate(&mut self, index: usize, observation: Observation) -> Option<Observation> {
        let Observation { event, time_nanos, count, weight, .. } = observation;
        let Some(rate) = &mut self.shares[index].rate else { return Some(observation) };
        // Only the wall clock's events can stand for several samples in a file.
        let events = if event == Event::Wall { 1 } else { count };
        match (rate.admit(time_nanos, events), event) {
            // A call's weight is its duration, which must stay true.
            (Some(_), Event::MethodTrace) => Some(observation),
            (None, Event::MethodTrace) => {
                self.add_lost(event, count);
                None
            }
            (None, _) => None,
            (Some(stride), _) => Some(Observation {
                count: if event == Event::Wall { count.saturating_mul(stride) } else { count },
                weight: weight.saturating_mul(stride),
                ..observation
            }),
        }
    }

    /// Returns `None` if the window is closed, or has no memory for the sample and counts it as lost.
    pub fn add_to(
        &mut self,
        purpose: Purpose,
        observation: &Observation,
        frames: Frames<'_>,
        dictionary: &Dictionary,
        resolver: &mut dyn Resolver,
    ) -> Option<u32> {
        let window = &mut self.window_mut(purpose)?.window;
        let owner = if purpose == Purpose::Upload { ThreadKey::default() } else { observation.owner };
        let observation = Observation { tags: purpose.kept_tags(observation), owner, ..*observation };
        if window.retention() != Retention::Sums {
            window.meet(observation.thread(), resolver);
        }
        if window.retention() == Retention::Timeline && observation.owner != ThreadKey::default() {
            window.meet(observation.owner, resolver);
        }
        let handle = window.add(&observation, frames, dictionary).ok();
        if handle.is_none() {
            self.add_lost_to(purpose, observation.event, observation.count);
        }
        handle
    }

    /// Returns false if its file has no room for the note.
    pub fn add_note(&mut self, note: &Note, thread: ThreadKey, resolver: &mut dyn Resolver) -> bool {
        let is_wanted = self.is_running()
            && (self.interest.marks_windows || !matches!(note.kind, NoteKind::Window { .. }));
        let span_rate = self.span_rate.as_mut().filter(|_| matches!(note.kind, NoteKind::Span { .. }));
        let is_wanted = is_wanted && span_rate.is_none_or(|rate| rate.admit(note.time_nanos, 1).is_some());
        let most_bytes = self.window_limit / 2;
        let Some(OpenWindow { window, .. }) = self.window_mut(Purpose::File).filter(|_| is_wanted) else {
            return true;
        };
        if window.note_bytes > most_bytes {
            return false;
        }
        window.meet(thread, resolver);
        window.add_note(note.clone(), Some(thread)).is_ok()
    }

    pub fn add_lost(&mut self, event: Event, count: u64) {
        let Some(share) = self.share_mut(event).filter(|_| count > 0) else { return };
        let count = share.scale(count);
        share.lost += count;
        self.counts.lost += count;
        Purpose::ALL.into_iter().for_each(|purpose| self.add_lost_to(purpose, event, count));
    }

    fn add_lost_to(&mut self, purpose: Purpose, event: Event, count: u64) {
        if let (Purpose::History, Some(history)) = (purpose, &mut self.history) {
            history.add_lost(event, count);
        } else if let Some(open) = self.window_mut(purpose) {
            open.window.add_lost(event, count);
        }
    }

    pub fn count_overflow(&mut self, observation: &Observation) {
        self.counts.overflowed +=
            self.share(observation.event).map_or(0, |share| share.scale(observation.count));
    }

    pub fn tally(&self, purpose: Purpose) -> Vec<Tally> {
        let tally = |share: &Share| {
            let since_start = (share.recorded, share.lost);
            let (recorded, lost) =
                self.window(purpose).map_or(since_start, |open| open.window.counts(share.series.event));
            Tally { series: Series { lost, ..share.series.clone() }, recorded }
        };
        self.shares.iter().map(tally).collect()
    }

    pub fn profile(&self, purpose: Purpose, dictionary: &Dictionary) -> Profile {
        let Some(open) = self.window(purpose) else { return Profile::default() };
        Profile {
            start_nanos: open.start_epoch,
            duration_nanos: self.end_nanos().saturating_sub(open.start_monotonic),
            ..open.window.to_profile(dictionary, self.series(purpose), .., open.start_monotonic)
        }
    }

    /// Now or, if the recording has stopped, then. It is a reading of the monotonic clock.
    pub fn end_nanos(&self) -> u64 {
        self.paused_at.unwrap_or_else(clock::monotonic_nanos)
    }
}
