//! Wall clock: every thread, every interval, without waking any.
//!
//! A signal would end a blocked `poll` or `nanosleep` early. So a blocked thread's stack is walked from
//! outside, once, and then counted again for as long as the thread's CPU clock stands still. A running
//! thread is sampled by a timer on that clock, which fires only while it runs.

use std::ffi::{c_int, c_void};
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyrite_formats::model::{Detail, Event, Series};
use pyrite_options::Arguments;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::sampler::{self, Lane};
use super::slots::Slot;
use super::ticker::Ticker;
use super::{Engine, contexts, cpu, threads};
use crate::os::context::SignalContext;
use crate::os::cpu::{Cpu, Registers};
use crate::os::{self, Activity, Tid, clock, signal};
use crate::store::{Observation, Repeat};

static INTERVAL: AtomicU64 = AtomicU64::new(0);

/// What waits for the collector, whose work would otherwise hold up the ticks.
#[derive(Default)]
pub(super) struct Backlog {
    pub repeats: Vec<Repeat>,
    pub ended: FxHashSet<Tid>,
}

static BACKLOG: Mutex<Backlog> =
    Mutex::new(Backlog { repeats: Vec::new(), ended: FxHashSet::with_hasher(FxBuildHasher) });

pub(super) fn take_backlog() -> Backlog {
    std::mem::take(&mut os::lock(&BACKLOG))
}

struct Wall {
    _ticker: Ticker,
}

impl Engine for Wall {
    fn series(&self) -> Vec<Series> {
        vec![Series {
            event: Event::Wall,
            name: "wall".into(),
            engine: "wall".into(),
            interval: INTERVAL.load(Relaxed),
            ..Series::default()
        }]
    }
}

/// Without `can_walk_others`, only the JVM can walk a thread, and a blocked one must be woken once for that.
pub(super) fn start(
    interval: u64,
    arguments: &Arguments,
    can_walk_others: bool,
) -> Result<Box<dyn Engine>, String> {
    let interval = cpu::time_interval(interval);
    INTERVAL.store(interval, Relaxed);
    let mut watcher = Watcher {
        signal: cpu::claim_signal(arguments.wall_signal, libc::SIGVTALRM, on_signal)?,
        filter: arguments.thread_filter.clone(),
        is_batched: !arguments.no_batch,
        can_walk_others,
        threads: FxHashMap::default(),
    };
    let ticker = Ticker::start("Pyrite wall", interval, move |intervals| watcher.tick(intervals));
    Ok(Box::new(Wall { _ticker: ticker.map_err(|error| format!("Could not start a thread: {error}"))? }))
}

struct Watcher {
    signal: c_int,
    filter: Option<Vec<RangeInclusive<u64>>>,
    is_batched: bool,
    can_walk_others: bool,
    threads: FxHashMap<Tid, Watched>,
}

#[derive(Default)]
struct Watched {
    /// The reading of its CPU clock when its blocked stack was recorded.
    asleep_at: Option<u64>,
    /// It was signalled while blocked, so its clock has moved although it has not.
    was_woken: bool,
    /// When it was first seen running since its last signal.
    owing_since: u64,
    #[cfg(target_os = "linux")]
    timer: Option<os::timer::CpuTimer>,
}

fn observation(tid: Tid, detail: Detail, count: u64) -> Observation {
    let weight = count.saturating_mul(INTERVAL.load(Relaxed));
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

impl Watcher {
    fn tick(&mut self, count: u64) {
        if !sampler::is_open() {
            return;
        }
        let own = os::threads::current();
        let added = self.filter.as_ref().map(|_| super::thread_filter::added()).unwrap_or_default();
        let is_wanted = |tid: Tid| {
            tid != own
                && self.filter.as_ref().is_none_or(|ranges| {
                    added.contains(&tid) || ranges.iter().any(|range| range.contains(&tid.into()))
                })
        };
        let all: Vec<_> = threads::all().into_iter().filter(|&(tid, _)| is_wanted(tid)).collect();
        let (mut before, mut repeats) = (std::mem::take(&mut self.threads), Vec::new());
        self.threads.reserve(all.len());
        for (tid, slot) in all {
            let Some(used) = os::threads::cpu_nanos(tid) else { continue };
            let mut watched = before.remove(&tid).unwrap_or_default();
            if watched.asleep_at == Some(used) || !self.sample(tid, slot, &mut watched, used, count) {
                repeats.push(observation(tid, Detail::Sleeping, count));
            }
            // A thread that runs in short bursts may miss the kernel's tick for long.
            const PATIENCE_NANOS: u64 = 1_000_000_000;
            if slot.wall_due.load(Relaxed) > 0
                && clock::monotonic_nanos() - watched.owing_since > PATIENCE_NANOS
            {
                repeats.push(observation(tid, Detail::Runnable, slot.wall_due.swap(0, Relaxed).into()));
            }
            self.threads.insert(tid, watched);
        }
        self.count_again(&repeats);
        os::lock(&BACKLOG).ended.extend(before.into_keys());
    }

    /// False if the thread is where it was at its last sample.
    fn sample(&self, tid: Tid, slot: &Slot, watched: &mut Watched, used: u64, count: u64) -> bool {
        watched.asleep_at = None;
        let was_woken = std::mem::take(&mut watched.was_woken);
        match os::threads::activity(tid) {
            Some(Activity::Blocked { .. }) if was_woken && slot.wall_due.load(Relaxed) == 0 => {
                watched.asleep_at = Some(used);
                return false;
            }
            Some(Activity::Blocked { .. }) if !self.can_walk_others && slot.jni().is_some() => {
                watched.was_woken = true;
                owe(slot, watched, count, true);
                os::threads::send_signal(tid, self.signal);
            }
            Some(Activity::Blocked { pc, sp, fp }) => {
                let mut has_moved = false;
                let is_recorded = sampler::record(observation(tid, Detail::Sleeping, count), |lane, _| {
                    lane.walk_blocked(&Registers::of_frame(Cpu::HOST, pc, sp, fp), slot);
                    has_moved = os::threads::cpu_nanos(tid) != Some(used);
                    !has_moved
                });
                watched.asleep_at = is_recorded.then_some(used);
                if has_moved {
                    self.sample_running(tid, slot, watched, count);
                }
            }
            Some(Activity::Running) => self.sample_running(tid, slot, watched, count),
            None => sampler::count_lost(Event::Wall, count),
        }
        true
    }

    #[cfg(target_os = "linux")]
    fn sample_running(&self, tid: Tid, slot: &Slot, watched: &mut Watched, count: u64) {
        // An armed timer is left alone: arming it again would push its deadline back.
        if !owe(slot, watched, count, false) {
            watched.timer = watched.timer.take().or_else(|| os::timer::CpuTimer::new(tid, self.signal).ok());
            // Long enough that the deadline has not already passed, which would signal the thread at once.
            watched.timer.as_ref().map(|timer| timer.arm(20_000, 0));
        }
    }

    #[cfg(target_os = "macos")]
    fn sample_running(&self, tid: Tid, slot: &Slot, watched: &mut Watched, count: u64) {
        owe(slot, watched, count, false);
        os::threads::send_signal(tid, self.signal);
    }

    /// Counts each with the thread's last stack of that kind, or failing that of the other.
    fn count_again(&self, repeats: &[Observation]) {
        // Several seconds' worth for thousands of threads, should the collector be stuck in a write.
        const MOST_WAITING: usize = 1 << 18;
        let mut backlog = os::lock(&BACKLOG);
        for repeat in repeats.iter().filter(|repeat| repeat.count > 0) {
            if backlog.repeats.len() < MOST_WAITING {
                let observation = Observation { tags: contexts::sampled(repeat), ..*repeat };
                backlog.repeats.push(Repeat { observation, is_batched: self.is_batched });
            } else {
                sampler::count_lost(Event::Wall, repeat.count);
            }
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let owed = |(tid, slot): (Tid, &Slot)| {
            observation(tid, Detail::Runnable, slot.wall_due.swap(0, Relaxed).into())
        };
        self.count_again(&threads::all().into_iter().map(owed).collect::<Vec<_>>());
    }
}

/// Returns whether the thread already owed a sample.
fn owe(slot: &Slot, watched: &mut Watched, count: u64, is_asleep: bool) -> bool {
    slot.is_wall_due_asleep.store(is_asleep, Relaxed);
    let was_owing = slot.wall_due.fetch_add(count as u32, Relaxed) > 0;
    if !was_owing {
        watched.owing_since = clock::monotonic_nanos();
    }
    was_owing
}

unsafe extern "C" fn on_signal(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid context to an SA_SIGINFO handler.
    let context = unsafe { SignalContext::from_raw(context) };
    signal::preserving_errno(|| {
        let tid = os::threads::current();
        let Some(slot) = Slot::of(tid) else { return };
        let detail = if slot.is_wall_due_asleep.load(Relaxed) { Detail::Sleeping } else { Detail::Runnable };
        if let count @ 1.. = slot.wall_due.swap(0, Relaxed) {
            Lane::sample_interrupted(observation(tid, detail, count.into()), &context);
        }
    });
}
