//! Wall clock: every thread, every interval, without waking any.
//!
//! A signal would end a blocked `poll` or `nanosleep` early. So a blocked thread's stack is walked from
//! outside, once, and then counted again for as long as its frames or its CPU clock stand still. A running
//! thread is sampled by a timer on that clock, which fires only while it runs.

mod unmounted;
mod watched;

use std::ffi::c_int;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed, Ordering::Release};
use std::sync::{Arc, Mutex};

use pyrite_core::hotspot::Layout;
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os::guarded::Guarded;
use pyrite_core::os::{self, Tid, clock};
use pyrite_core::store::{Observation, Repeat, Resolver, Store};
use pyrite_formats::model::{Detail, Event, Series};
use pyrite_options::{Arguments, DEFAULT_WALL_NANOS, ThreadNames};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use watched::Watched;

use crate::annotations::contexts;
use crate::sampling::poller::Poller;
use crate::sampling::sampler::{self, Origin};
use crate::sampling::signals::{self, Handler, Interruption, Signal};
use crate::sampling::ticker::Ticker;
use crate::sampling::{self, Conflict, Context, Engine, Error, Feed};
use crate::threads::{self, ThreadState};

const NAME_CHECK_NANOS: u64 = 200_000_000;

/// What the signal handler, the ticker and the collector share.
static STATE: State = State {
    handler: Handler(on_signal),
    interval: AtomicU64::new(0),
    watcher: Mutex::new(None),
    repeats: Mutex::new(Vec::new()),
    ended: Mutex::new(FxHashSet::with_hasher(FxBuildHasher)),
};

struct State {
    handler: Handler,
    interval: AtomicU64,
    watcher: Mutex<Option<Watcher>>,
    /// The repeats and the ended threads wait here for the collector, whose work would otherwise hold up the ticks.
    repeats: Mutex<Vec<Repeat>>,
    ended: Mutex<FxHashSet<Tid>>,
}

#[derive(Default)]
struct WallThread {
    /// The samples that the thread's next signal stands for.
    pending: AtomicU32,
    /// From when a signal is ordered until its handler is done.
    expects_signal: AtomicBool,
}

impl ThreadState for WallThread {
    fn end(&self, tid: Tid) {
        self.count_pending(tid, false);
    }
}

impl WallThread {
    /// Stops waiting for the thread's signal, and counts the samples that were due with its last stack.
    fn count_pending(&self, tid: Tid, is_batched: bool) {
        if let count @ 1.. = self.pending.swap(0, Relaxed) {
            let pending = observation(tid, Detail::Runnable, count.into());
            count_again(Observation { tags: contexts::sampled(&pending), ..pending }, is_batched);
        }
        // The signal may also have merged with another, or gone to a neighbour's handler.
        self.expects_signal.store(false, Relaxed);
    }
}

#[derive(Clone, PartialEq)]
pub struct Settings {
    interval: u64,
    signal: Option<c_int>,
    filter: Option<Vec<RangeInclusive<u64>>>,
    names: ThreadNames,
    is_batched: bool,
}

#[derive(Default)]
pub struct Wall {
    ticker: Option<Ticker>,
    unmounted: Option<Poller>,
}

impl Engine for Wall {
    type Settings = Settings;

    fn settings(arguments: &Arguments) -> Result<Option<Settings>, Error> {
        let interval = match arguments.event.as_deref() {
            Some("wall") => arguments.interval.or(arguments.wall).or(Some(DEFAULT_WALL_NANOS)),
            _ => arguments.wall,
        };
        Ok(interval.map(|interval| Settings {
            interval: sampling::time_interval(interval),
            signal: arguments.wall_signal.or(arguments.cpu_signal),
            filter: arguments.thread_filter.clone(),
            names: arguments.thread_names.clone(),
            is_batched: !arguments.no_batch,
        }))
    }

    fn merge(first: &Settings, second: &Settings) -> Result<Settings, Conflict> {
        Ok(Settings {
            interval: first.interval.min(second.interval),
            signal: signals::merge(first.signal, second.signal)?,
            filter: Conflict::unless_equal("the filter of wall", &first.filter, &second.filter)?,
            names: Conflict::unless_equal("ithread and xthread", &first.names, &second.names)?,
            is_batched: first.is_batched && second.is_batched,
        })
    }

    fn start(settings: &Settings, context: Context) -> Result<Self, Error> {
        STATE.interval.store(settings.interval, Relaxed);
        let signal = signals::claim(settings.signal, &STATE.handler)?;
        let (is_batched, can_walk_others) = (settings.is_batched, context.has_walker);
        let jvm = Vm::get().and_then(|vm| vm.with_jni(|jni| vm.layout(jni).ok())?);
        let is_clock_coarse = clock::is_cpu_clock_coarse();
        *os::lock(&STATE.watcher) = Some(Watcher {
            rules: Rules {
                memory: Guarded::install(),
                jvm,
                signal,
                is_batched,
                can_walk_others,
                is_clock_coarse,
            },
            filter: settings.filter.clone(),
            names: settings.names.clone(),
            chosen_nanos: 0,
            threads: Vec::new(),
            seen_changes: None,
        });
        let mut wall = Self::default();
        let tick = |intervals| {
            if let Some(watcher) = os::lock(&STATE.watcher).as_mut() {
                watcher.tick(intervals);
            }
        };
        wall.ticker = Some(Ticker::start("Pyrite wall", settings.interval, tick).map_err(Error::NoThread)?);
        // A filter names native threads.
        let unmounted = settings
            .filter
            .is_none()
            .then(|| unmounted::start(settings.interval, settings.names.clone()))
            .flatten();
        wall.unmounted = unmounted.transpose().map_err(Error::NoThread)?;
        Ok(wall)
    }

    fn series(&self, asked: &Settings) -> Vec<Series> {
        vec![sampling::series(Event::Wall, "wall", asked.interval)]
    }

    fn feed() -> Option<Box<dyn Feed>> {
        Some(Box::new(Repeats::default()))
    }
}

impl Drop for Wall {
    fn drop(&mut self) {
        self.ticker = None;
        self.unmounted = None;
        if let Some(mut watcher) = os::lock(&STATE.watcher).take() {
            watcher.threads.iter_mut().for_each(|watched| watched.finish(&watcher.rules));
        }
    }
}

/// Brings the samples of threads that have not moved to the store.
#[derive(Default)]
struct Repeats {
    ended: FxHashSet<Tid>,
}

impl Feed for Repeats {
    fn flush(&mut self) {
        if let Some(watcher) = os::lock(&STATE.watcher).as_mut() {
            watcher.threads.iter_mut().for_each(|watched| watched.report_sleep(&watcher.rules));
        }
    }

    fn before_drain(&mut self) {
        self.ended = std::mem::take(&mut os::lock(&STATE.ended));
    }

    /// Repeats are taken after the batch has left its lane, so that none is left of a stack that the batch replaces.
    fn before_batch(&mut self, store: &mut Store) {
        store.expect_repeats(std::mem::take(&mut os::lock(&STATE.repeats)));
    }

    fn after_drain(&mut self, store: &mut Store, _: &mut dyn Resolver) {
        if !self.ended.is_empty() {
            store.retain_threads(|tid| !self.ended.contains(&tid));
        }
    }

    fn release_unused(&mut self, store: &mut Store) {
        if !store.events().contains(&Event::Wall) {
            store.retain_threads(|_| false);
        }
    }
}

struct Rules {
    memory: Guarded,
    jvm: Option<&'static Layout>,
    signal: Arc<Signal>,
    is_batched: bool,
    /// Otherwise a blocked thread must be woken once, for the JVM to walk it.
    can_walk_others: bool,
    /// Then a still clock does not prove that a thread has not run, and each is walked at each tick.
    is_clock_coarse: bool,
}

struct Watcher {
    filter: Option<Vec<RangeInclusive<u64>>>,
    names: ThreadNames,
    /// When the threads were last chosen.
    chosen_nanos: u64,
    /// Roughly by id, the order in which the kernel finds them quickest.
    threads: Vec<Watched>,
    seen_changes: Option<usize>,
    /// Dropped after the threads' timers, because it holds their signal.
    rules: Rules,
}

impl Watcher {
    fn tick(&mut self, count: u64) {
        if !sampler::is_open() {
            return;
        }
        self.rules.memory = Guarded::install();
        if let Some(number) = self.rules.signal.number() {
            os::mask::unblock(number);
        }
        let (changes, now) = (Some(threads::changes()), clock::monotonic_nanos());
        // A thread gets its name only after it has started.
        let may_be_renamed = !self.names.is_empty() && now - self.chosen_nanos > NAME_CHECK_NANOS;
        if std::mem::replace(&mut self.seen_changes, changes) != changes
            || self.filter.is_some()
            || may_be_renamed
        {
            self.chosen_nanos = now;
            self.choose_threads();
        }
        // Asked for together, the memory of several threads arrives together.
        for group in self.threads.chunks_mut(16) {
            group.iter().for_each(|watched| watched.prefetch(self.rules.memory));
            group.iter_mut().for_each(|watched| watched.tick(now, count, &self.rules));
        }
    }

    fn choose_threads(&mut self) {
        let own = os::threads::current();
        let added = self.filter.as_ref().map(|_| threads::filter::added()).unwrap_or_default();
        let is_wanted = |tid: Tid| {
            tid != own
                && self.filter.as_ref().is_none_or(|ranges| {
                    added.contains(&tid) || ranges.iter().any(|range| range.contains(&tid.into()))
                })
                && (self.names.is_empty()
                    || threads::describe(tid).is_some_and(|it| self.names.admits(&it.name)))
        };
        let mut wanted: FxHashMap<_, _> =
            threads::all().into_iter().filter(|&(tid, _)| is_wanted(tid)).collect();
        self.threads.retain_mut(|watched| {
            let stays = wanted.remove(&watched.tid).map(|slot| watched.set_slot(slot)).is_some();
            if !stays {
                watched.report_sleep(&self.rules);
                os::lock(&STATE.ended).insert(watched.tid);
            }
            stays
        });
        let mut new: Vec<_> = wanted.into_iter().collect();
        new.sort_unstable_by_key(|&(tid, _)| tid);
        self.threads.extend(new.into_iter().map(|(tid, slot)| Watched::new(tid, slot)));
    }
}

fn observation(tid: Tid, detail: Detail, count: u64) -> Observation {
    let weight = count.saturating_mul(STATE.interval.load(Relaxed));
    Observation {
        event: Event::Wall,
        tid,
        time_nanos: clock::monotonic_nanos(),
        count,
        weight,
        detail,
        ..Observation::default()
    }
}

/// Counts a sample with the thread's last stack of that kind, or failing that of the other.
fn count_again(observation: Observation, is_batched: bool) {
    // Several seconds' worth for thousands of threads, should the collector be stuck in a write.
    const MOST_WAITING: usize = 1 << 18;
    let mut repeats = os::lock(&STATE.repeats);
    if repeats.len() < MOST_WAITING {
        repeats.push(Repeat { observation, is_batched });
    } else {
        sampler::count_lost(Event::Wall, observation.count);
    }
}

/// Takes the sample that is due on the interrupted thread, if one is.
fn on_signal(signal: &Interruption<'_>) {
    // A perf event's signal comes where that event happens, which is no fair sample of time.
    let Some(thread) = signal.slot.state::<WallThread>().filter(|_| !signal.sender.is_perf_event()) else {
        return;
    };
    if let count @ 1.. = thread.pending.swap(0, Relaxed) {
        let detail = if signal.was_woken { Detail::Sleeping } else { Detail::Runnable };
        signal.slot.pace.measure(signal.tid, || {
            sampler::record(observation(signal.tid, detail, count.into()), |lane, _| {
                lane.walk(Origin::Signal(signal.context), Some(signal.slot));
                true
            });
        });
    }
    thread.expects_signal.store(false, Release);
}
