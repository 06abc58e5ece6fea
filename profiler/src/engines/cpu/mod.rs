//! The main event: CPU time by a perf event or by timers, or the count of another perf event.
//!
//! One clock and one counter can run at once, for different recordings.

cfg_select! {
    target_os = "linux" => {
        mod perf;
        mod timers;
        use perf as system;
    }
    target_os = "macos" => {
        mod polled;
        use polled as system;
    }
}

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyrite_core::os::memory::Address;
use pyrite_core::os::{Tid, clock};
use pyrite_core::store::{Code, Observation, SiteKey};
use pyrite_formats::model::{Event, Series};
use pyrite_options::{Arguments, CStack, DEFAULT_CPU_NANOS, is_java_method};

pub use system::perf_events;

use crate::log::log;
use crate::sampling::sampler::{self, Origin};
use crate::sampling::signals::{self, Handler, Interruption, Signal};
use crate::sampling::{self, Conflict, Context, Engine, Error, Feed};
use crate::threads::ThreadState;

/// The names of CPU time. When recordings differ, a later one serves the earlier ones: it has kernel frames, or it
/// insists on them.
const CLOCKS: [&str; 5] = ["itimer", "ctimer", "cpu", "task-clock", "cpu-clock"];

/// What the signal handler and the worker share with the engines.
static STATE: State = State {
    handler: Handler(on_signal),
    intervals: [const { AtomicU64::new(0) }; 2],
    system: system::State::new(),
};

struct State {
    handler: Handler,
    /// By [`Kind`]; 0 while that engine does not run.
    intervals: [AtomicU64; 2],
    system: system::State,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Clock,
    Counter,
}

impl Kind {
    fn event(self) -> Event {
        if self == Self::Clock { Event::Cpu } else { Event::Counter }
    }

    fn interval(self) -> &'static AtomicU64 {
        &STATE.intervals[self as usize]
    }
}

#[derive(Default)]
struct CpuThread {
    /// By [`Kind`]: the weight of the periods that came during a rest, for which the next sample stands too.
    deferred: [AtomicU64; 2],
    sources: system::Sources,
}

impl ThreadState for CpuThread {
    fn end(&self, _: Tid) {
        [Kind::Clock, Kind::Counter].into_iter().for_each(|kind| self.count_deferred_as_lost(kind));
    }
}

impl CpuThread {
    fn count_deferred_as_lost(&self, kind: Kind) {
        let weight = self.deferred[kind as usize].swap(0, Relaxed);
        sampler::count_lost(kind.event(), weight.checked_div(kind.interval().load(Relaxed)).unwrap_or(0));
    }
}

#[derive(Clone, PartialEq)]
pub struct Settings {
    name: String,
    interval: u64,
    signal: Option<c_int>,
    is_user_only: bool,
    target_cpu: Option<u32>,
    has_kernel_stacks: bool,
    /// With the helper of `fdtransfer`, a restart may get perf events that were refused before.
    has_helper: bool,
}

/// One way of making the signal come.
struct Source {
    engine: &'static str,
    /// Why `cpu` has no perf events.
    refusal: Option<String>,
    /// Dropping it stops the source.
    _running: Box<dyn Send>,
}

pub struct MainEvent<const IS_CLOCK: bool> {
    source: Option<Source>,
    /// Given back after its source has stopped.
    _signal: Arc<Signal>,
}

pub type Clock = MainEvent<true>;
pub type Counter = MainEvent<false>;

impl<const IS_CLOCK: bool> MainEvent<IS_CLOCK> {
    const KIND: Kind = if IS_CLOCK { Kind::Clock } else { Kind::Counter };
}

impl<const IS_CLOCK: bool> Engine for MainEvent<IS_CLOCK> {
    type Settings = Settings;

    fn settings(arguments: &Arguments) -> Result<Option<Settings>, Error> {
        let is_ours =
            |name: &&str| *name != "wall" && !is_java_method(name) && CLOCKS.contains(name) == IS_CLOCK;
        let Some(name) = arguments.event.as_deref().filter(is_ours) else { return Ok(None) };
        let interval = match arguments.interval {
            asked if IS_CLOCK => {
                within_rate(sampling::time_interval(asked.unwrap_or(DEFAULT_CPU_NANOS)), arguments)
            }
            Some(asked) => asked,
            None => system::default_interval(name)?,
        };
        Ok(Some(Settings {
            name: name.to_owned(),
            interval,
            signal: arguments.cpu_signal,
            is_user_only: arguments.all_user,
            target_cpu: arguments.target_cpu,
            has_kernel_stacks: arguments.cstack != Some(CStack::No),
            has_helper: arguments.fdtransfer.is_some(),
        }))
    }

    fn merge(first: &Settings, second: &Settings) -> Result<Settings, Conflict> {
        let rank = |name: &&String| CLOCKS.iter().position(|clock| clock == name);
        let name = match IS_CLOCK {
            true => std::cmp::max_by_key(&first.name, &second.name, rank).clone(),
            false => Conflict::unless_equal("the perf event that they count", &first.name, &second.name)?,
        };
        Ok(Settings {
            name,
            interval: first.interval.min(second.interval),
            signal: signals::merge(first.signal, second.signal)?,
            is_user_only: Conflict::unless_equal("alluser", &first.is_user_only, &second.is_user_only)?,
            target_cpu: Conflict::unless_equal("target-cpu", &first.target_cpu, &second.target_cpu)?,
            has_kernel_stacks: first.has_kernel_stacks || second.has_kernel_stacks,
            has_helper: first.has_helper || second.has_helper,
        })
    }

    fn start(settings: &Settings, _: Context) -> Result<Self, Error> {
        let signal = signals::claim(settings.signal, &STATE.handler)?;
        let start = if IS_CLOCK { system::start_clock } else { system::start_counter };
        let source = start(settings, &signal)?;
        Self::KIND.interval().store(settings.interval, Relaxed);
        Ok(Self { source: Some(source), _signal: signal })
    }

    fn series(&self, asked: &Settings) -> Vec<Series> {
        let Some(Source { engine, refusal, .. }) = &self.source else { return Vec::new() };
        if let ("cpu", Some(cause)) = (asked.name.as_str(), refusal) {
            log!(
                Info,
                "cpu is sampled with ctimer, which has no kernel frames. Perf events unavailable: {cause}"
            );
        }
        // Readers of uploads and JFR files know these events by the name of their engine too.
        let engine = ["itimer", "ctimer"].into_iter().find(|name| *name == asked.name).unwrap_or(engine);
        vec![Series {
            name: asked.name.clone(),
            ..sampling::series(Self::KIND.event(), engine, asked.interval)
        }]
    }

    fn feed() -> Option<Box<dyn Feed>> {
        system::feed(Self::KIND)
    }
}

impl<const IS_CLOCK: bool> Drop for MainEvent<IS_CLOCK> {
    fn drop(&mut self) {
        self.source = None;
        for (_, slot) in crate::threads::all() {
            if let Some(thread) = slot.state::<CpuThread>() {
                thread.count_deferred_as_lost(Self::KIND);
            }
        }
        Self::KIND.interval().store(0, Relaxed);
    }
}

/// A CPU sample has no weight in a file, so `ratelimit` is met by an interval that holds with every core busy.
fn within_rate(interval: u64, arguments: &Arguments) -> u64 {
    let Some(limit) = arguments.jfr.rate_limits.cpu else { return interval };
    let cores = std::thread::available_parallelism().map_or(1, |count| count.get() as u64);
    let least = (cores * 1_000_000_000).div_ceil(limit);
    if least > interval {
        log!(Info, "To keep to ratelimit on {cores} cores, CPU time is sampled every {least} ns");
    }
    interval.max(least)
}

/// One engine's turn at a signal.
struct Turn<'a> {
    signal: &'a Interruption<'a>,
    thread: &'a CpuThread,
    kind: Kind,
    /// The engine does not run yet; or the thread's last sample took long, and it has not had as long for itself since.
    is_resting: bool,
    /// Of one period.
    unit: Observation,
}

impl Turn<'_> {
    /// Records the stack, under any kernel frames, for `periods` and those that were deferred.
    fn sample(&self, periods: u64, kernel_stack: impl Iterator<Item = Address>) {
        let deferred = self.thread.deferred[self.kind as usize].swap(0, Relaxed);
        let weight = periods.saturating_mul(self.unit.weight).saturating_add(deferred);
        let observation = Observation { count: weight / self.unit.weight.max(1), weight, ..self.unit };
        sampler::record(observation, |lane, _| {
            kernel_stack.for_each(|pc| lane.recorder.push(SiteKey::code(Code::Kernel(pc))));
            lane.walk(Origin::Signal(self.signal.context), Some(self.signal.slot));
            true
        });
    }
}

/// Takes the samples that are due on the interrupted thread, if any are.
fn on_signal(signal: &Interruption<'_>) {
    let Some(thread) = signal.slot.state::<CpuThread>() else { return };
    // The counter comes first, so that its overflows are not taken for the clock's doing.
    for kind in [Kind::Counter, Kind::Clock] {
        if thread.sources.has(kind) {
            take_turn(signal, thread, kind);
        }
    }
    // A sample itself causes events, such as page faults, which the interrupted frame would be charged with.
    if !is_paced(Kind::Counter.interval().load(Relaxed)) {
        thread.sources.discard_counted();
    }
}

/// Our own work counts towards time and cycles, so those are paced. Rare events are exact instead.
fn is_paced(interval: u64) -> bool {
    interval >= 1000
}

fn take_turn(signal: &Interruption<'_>, thread: &CpuThread, kind: Kind) {
    let (interval, time_nanos) = (kind.interval().load(Relaxed), clock::monotonic_nanos());
    let unit = Observation {
        event: kind.event(),
        tid: signal.tid,
        time_nanos,
        count: 1,
        weight: interval,
        ..Observation::default()
    };
    let is_resting = interval == 0 || is_paced(interval) && signal.slot.pace.is_resting(time_nanos);
    let mut turn = Turn { signal, thread, kind, is_resting, unit };
    let mut take_samples = || match thread.sources.take_periods(&mut turn) {
        0 => {}
        periods if turn.is_resting => {
            _ = thread.deferred[kind as usize].fetch_add(periods.saturating_mul(interval), Relaxed)
        }
        periods => turn.sample(periods, std::iter::empty()),
    };
    if is_paced(interval) { signal.slot.pace.measure(signal.tid, take_samples) } else { take_samples() }
}
