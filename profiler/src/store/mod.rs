//! Interned methods, stacks and samples.
//!
//! Handlers append to a [`Recorder`]. The collector swaps its [`Batch`] out and feeds it to the
//! [`Store`], which is ordinary single-threaded code, so that sampling never waits for a dump.

#![forbid(unsafe_code)]

mod dictionary;
pub mod labels;
mod live;
mod recorder;
mod repeats;
mod site;
mod trail;
mod window;

use pyrite_formats::Profile;
pub use pyrite_formats::decode_text;
use pyrite_formats::model::{Detail, Event, FrameKind, Method, Note, NoteKind, Series, Thread};
use pyrite_options::StackDepth;
use rustc_hash::FxHashMap;

pub use dictionary::PROBE_CLASS;
use dictionary::{Dictionary, SiteId};
pub use recorder::{Batch, Definition, JavaFrame, Observation, Recorder};
pub use repeats::Repeat;
pub use site::{Code, Identity, Marker, SiteKey};
use trail::{TRAILS, Trail};
use window::Window;
pub use window::{Keep, index_of};

use crate::os::memory::Address;
use crate::os::{Tid, clock};

/// Names what a handler could only point to.
pub trait Resolver {
    fn code(&mut self, code: Code) -> (Method, FrameKind);
    fn stub(&mut self, pc: Address, blob_name: &str) -> String;
    /// The method with this `jmethodID`, and the line of a bytecode index.
    fn java_method(&mut self, id: u64, bytecode_index: u16) -> Option<(Method, u32)>;
    /// `None` once the thread is gone.
    fn thread(&mut self, tid: Tid) -> Option<Thread>;
}

/// One consumer's share of the samples: the sums that a dump reports, or what is next written to JFR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tap {
    Totals = 0,
    Stream = 1,
}

struct OpenWindow {
    window: Window,
    start_monotonic: u64,
    start_epoch: u64,
}

impl OpenWindow {
    fn new(keep: Keep) -> Self {
        Self {
            window: Window::new(keep),
            start_monotonic: clock::monotonic_nanos(),
            start_epoch: clock::epoch_nanos(),
        }
    }
}

pub struct Store {
    series: Vec<Series>,
    depth: StackDepth,
    byte_limit: usize,
    dictionary: Dictionary,
    /// By [`Tap`].
    windows: [Option<OpenWindow>; 2],
    remembered: FxHashMap<(Tid, Detail), repeats::Remembered>,
    /// Those of them with repeats that are not yet counted.
    unsettled: Vec<(Tid, Detail)>,
    /// Sampled objects that may still be alive, by [`Observation::live_id`].
    tracked: FxHashMap<u32, live::Tracked>,
    /// While no recording runs, the moment at which the last one ended.
    paused_at: Option<u64>,
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub recorded: u64,
    pub lost: u64,
    /// Samples that were counted without their stack, because storage was at its limit.
    pub overflowed: u64,
}

impl Store {
    pub fn new() -> Self {
        let (series, depth, dictionary, remembered, tracked, counts) = Default::default();
        Self {
            series,
            depth,
            byte_limit: usize::MAX,
            dictionary,
            windows: [None, None],
            remembered,
            unsettled: Vec::new(),
            tracked,
            paused_at: None,
            counts,
        }
    }

    /// Begins a recording. The time since a pause does not count towards the duration of a window.
    pub fn begin(&mut self, depth: StackDepth, byte_limit: usize) {
        (self.depth, self.byte_limit) = (depth, byte_limit);
        let paused = self.paused_at.take().map_or(0, |at| clock::monotonic_nanos().saturating_sub(at));
        self.windows.iter_mut().flatten().for_each(|open| open.start_monotonic += paused);
    }

    pub fn pause(&mut self) {
        self.paused_at = Some(clock::monotonic_nanos());
    }

    /// Starts an empty window, or with `None` closes it.
    pub fn open(&mut self, tap: Tap, keep: Option<Keep>) {
        self.windows[tap as usize] = keep.map(OpenWindow::new);
        self.remembered.values_mut().for_each(|remembered| remembered.handles[tap as usize] = None);
    }

    pub fn is_open(&self, tap: Tap) -> bool {
        self.windows[tap as usize].is_some()
    }

    /// Describes an event. Samples of events that were not described are left out of profiles.
    pub fn describe(&mut self, series: Series) {
        match self.series.iter_mut().find(|known| known.event == series.event) {
            Some(known) => *known = series,
            None => self.series.push(series),
        }
    }

    /// Takes in a batch and empties it.
    pub fn ingest(&mut self, batch: &mut Batch, resolver: &mut dyn Resolver) {
        self.dictionary.read_definitions(&batch.definitions, resolver);
        let (mut keys, mut sites) = (batch.keys.as_slice(), Vec::new());
        let mut trails: [Trail<SiteKey, SiteId>; TRAILS] = Default::default();
        for (observation, depth) in &batch.observations {
            let Some(stack) = keys.split_off(..*depth as usize) else { break };
            let trail = &mut trails[observation.tid as usize % TRAILS];
            let found = trail.follow(stack, |_, key| Some(self.dictionary.site(key, resolver)));
            sites.clear();
            sites.extend_from_slice(found.unwrap_or_default());
            self.limit_depth(&mut sites);
            let mut handles = [None; 2];
            self.add(observation, &sites, &mut handles, resolver);
            if observation.live_id != 0 {
                self.track(observation, &sites);
            }
            if observation.event == Event::Wall {
                self.remember(observation, &sites, handles, resolver);
            }
        }
        batch.clear();
    }

    fn add(
        &mut self,
        observation: &Observation,
        sites: &[SiteId],
        handles: &mut [Option<u32>; 2],
        resolver: &mut dyn Resolver,
    ) {
        self.counts.recorded += observation.count;
        let class = observation.class.and_then(|key| self.dictionary.class(key));
        for (tap, handle) in [Tap::Totals, Tap::Stream].into_iter().zip(handles) {
            match (&mut self.windows[tap as usize], *handle) {
                (Some(open), Some(handle)) => open.window.extend(handle, observation),
                _ => *handle = self.add_to(tap, observation, (sites, class), resolver),
            }
        }
    }

    fn add_to(
        &mut self,
        tap: Tap,
        observation: &Observation,
        (sites, class): (&[SiteId], Option<u32>),
        resolver: &mut dyn Resolver,
    ) -> Option<u32> {
        let window = &mut self.windows[tap as usize].as_mut()?.window;
        if window.keep() != Keep::Sums {
            window.meet(observation.tid, resolver);
        }
        // A timeline is emptied every few seconds, so only sums can outgrow the limit.
        let may_grow =
            window.keep() == Keep::Timeline || self.dictionary.bytes() + window.bytes() < self.byte_limit;
        let node = window.stack(observation.tid, sites, may_grow).or_else(|| {
            self.counts.overflowed += observation.count;
            window.stack(observation.tid, &[self.dictionary.marker_site(Marker::StorageOverflow)], true)
        })?;
        Some(window.add(observation, node, class))
    }

    /// Keeps the top of a stack that is too deep, above a marker.
    fn limit_depth(&mut self, sites: &mut Vec<SiteId>) {
        let length = |dictionary: &Dictionary, site: SiteId| dictionary.frames(site).len();
        let limit = self.depth.limit as usize;
        if sites.len() * self.dictionary.longest_site <= limit
            || sites.iter().map(|&site| length(&self.dictionary, site)).sum::<usize>() <= limit
        {
            return;
        }
        let mut room = self.depth.keep as usize;
        sites.retain_mut(|site| {
            let kept = length(&self.dictionary, *site).min(room);
            if 0 < kept && kept < length(&self.dictionary, *site) {
                *site = self.dictionary.shortened(*site, kept);
            }
            room -= kept;
            kept > 0
        });
        sites.push(self.dictionary.marker_site(Marker::Truncated));
    }

    /// Adds an event that is no sample; only a timeline keeps it. `tid` fills in the thread of its kind.
    #[cfg_attr(target_os = "macos", allow(dead_code))]
    pub fn note(&mut self, time_nanos: u64, tid: Option<Tid>, kind: NoteKind, resolver: &mut dyn Resolver) {
        if let Some(OpenWindow { window, .. }) = &mut self.windows[Tap::Stream as usize] {
            tid.inspect(|&tid| window.meet(tid, resolver));
            window.notes.push((Note { time_nanos, kind }, tid));
        }
    }

    pub fn add_lost(&mut self, event: Event, count: u64) {
        self.counts.lost += count;
        self.windows.iter_mut().flatten().for_each(|open| open.window.add_lost(event, count));
    }

    /// Takes note of a thread's last name.
    pub fn thread_ended(&mut self, thread: &Thread) {
        let known = self
            .windows
            .iter_mut()
            .flatten()
            .filter_map(|open| open.window.threads.get_mut(&(thread.os_id as Tid)));
        known.for_each(|known| rename(known, thread));
    }

    /// Asks for the latest name of each thread that has samples.
    pub fn refresh_threads(&mut self, resolver: &mut dyn Resolver) {
        for (&tid, known) in self.windows.iter_mut().flatten().flat_map(|open| &mut open.window.threads) {
            resolver.thread(tid).inspect(|latest| rename(known, latest));
        }
    }

    pub fn events(&self) -> Vec<Event> {
        self.series.iter().map(|series| series.event).collect()
    }

    /// All that the window holds so far. It stays open.
    pub fn profile(&self, tap: Tap) -> Profile {
        let Some(OpenWindow { window, start_monotonic, start_epoch }) = &self.windows[tap as usize] else {
            return Profile::default();
        };
        Profile {
            start_nanos: *start_epoch,
            duration_nanos: self
                .paused_at
                .unwrap_or_else(clock::monotonic_nanos)
                .saturating_sub(*start_monotonic),
            ..window.to_profile(&self.dictionary, &self.series, *start_monotonic)
        }
    }

    /// Empties a window, and starts its time anew.
    pub fn restart(&mut self, tap: Tap) {
        self.open(tap, self.windows[tap as usize].as_ref().map(|open| open.window.keep()));
    }

    /// Whether names, most of them of code long gone, have piled up enough to be worth dropping.
    pub fn has_stale_names(&self) -> bool {
        self.dictionary.bytes() > self.byte_limit.min(64 << 20) / 2
    }

    pub fn is_full(&self) -> bool {
        self.bytes() >= self.byte_limit
    }

    /// Drops all names, and with them what the windows hold. Every recorder must have forgotten its sites.
    pub fn forget_names(&mut self) {
        let old = std::mem::take(&mut self.dictionary);
        let remembered = self.remembered.values_mut().flat_map(|remembered| &mut remembered.sites);
        let tracked = self.tracked.values_mut().flat_map(|tracked| &mut tracked.sites);
        remembered.chain(tracked).for_each(|site| *site = self.dictionary.import(&old, *site));
        self.restart(Tap::Totals);
        self.restart(Tap::Stream);
    }

    pub fn bytes(&self) -> usize {
        self.dictionary.bytes() + self.windows.iter().flatten().map(|open| open.window.bytes()).sum::<usize>()
    }
}

/// A Java thread that has ended lingers natively, under a name that the kernel has shortened. The main
/// thread even comes back as another, `DestroyJavaVM`.
fn rename(known: &mut Thread, latest: &Thread) {
    if known.java_id.is_none() || known.java_id == latest.java_id {
        known.clone_from(latest);
    }
}
