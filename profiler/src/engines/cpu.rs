//! The main event: CPU time by one of three clocks, or a perf event.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use pyrite_formats::model::{Event, Series};
use pyrite_options::Arguments;

use super::Engine;
use super::sampler::{self, Origin};
use super::slots::Slot;
use crate::log::log;
use crate::os::context::SignalContext;
use crate::os::memory::Address;
use crate::os::{clock, signal};
use crate::store::{Code, Observation, SiteKey};

const DEFAULT_INTERVAL_NANOS: u64 = 10_000_000;
/// Below this, delivering signals could take all of a thread's time, and it would never advance.
const SHORTEST_INTERVAL_NANOS: u64 = 50_000;

/// 0 while no engine runs.
static INTERVAL: AtomicU64 = AtomicU64::new(0);
static IS_COUNTER: AtomicBool = AtomicBool::new(false);

/// One way of making the signal come. Dropping `running` stops it.
pub(super) struct Source {
    pub engine: &'static str,
    pub running: Box<dyn Send>,
}

struct MainEvent {
    series: Series,
    _running: Box<dyn Send>,
}

impl Engine for MainEvent {
    fn series(&self) -> Vec<Series> {
        vec![self.series.clone()]
    }
}

impl Drop for MainEvent {
    fn drop(&mut self) {
        INTERVAL.store(0, Ordering::Relaxed);
    }
}

pub(super) fn start(name: &str, arguments: &Arguments) -> Result<Box<dyn Engine>, String> {
    let signal = claim_signal(arguments.cpu_signal, libc::SIGPROF, on_signal)?;
    let is_clock = ["cpu", "itimer", "ctimer", "cpu-clock", "task-clock"].contains(&name);
    let (source, interval) = if is_clock {
        let interval = time_interval(arguments.interval.unwrap_or(DEFAULT_INTERVAL_NANOS));
        (start_clock(name, interval, signal, arguments)?, interval)
    } else {
        start_counter(name, signal, arguments)?
    };
    IS_COUNTER.store(!is_clock, Ordering::Relaxed);
    INTERVAL.store(interval, Ordering::Relaxed);
    let series = Series {
        event: main_event(),
        name: name.to_owned(),
        engine: source.engine.to_owned(),
        interval,
        ..Series::default()
    };
    Ok(Box::new(MainEvent { series, _running: source.running }))
}

fn main_event() -> Event {
    if IS_COUNTER.load(Ordering::Relaxed) { Event::Counter } else { Event::Cpu }
}

pub(super) fn time_interval(asked: u64) -> u64 {
    if asked < SHORTEST_INTERVAL_NANOS {
        log!(
            Warn,
            "An interval of {asked} ns would stall the application; using 50us. A bare number means nanoseconds"
        );
    }
    asked.max(SHORTEST_INTERVAL_NANOS)
}

/// Installs `handler` for the signal that the user chose, or else for one that nobody uses.
pub(super) fn claim_signal(
    chosen: Option<c_int>,
    preferred: c_int,
    handler: signal::Handler,
) -> Result<c_int, String> {
    let signal = match chosen {
        Some(signal) if signal::is_free_for(signal, handler) => signal,
        Some(signal) => {
            return Err(format!(
                "Signal {signal} is in use in this process. Choose another, or leave out `signal`"
            ));
        }
        None => {
            signal::find_free(preferred, handler).ok_or("No signal is free for sampling in this process")?
        }
    };
    signal::install(signal, handler)
        .map_err(|error| format!("Could not handle signal {signal}: {error}. Choose another"))?;
    Ok(signal)
}

fn start_clock(name: &str, interval: u64, signal: c_int, arguments: &Arguments) -> Result<Source, String> {
    if name == "itimer" && signal == libc::SIGPROF {
        struct ProcessTimer;
        impl Drop for ProcessTimer {
            fn drop(&mut self) {
                let _ = signal::set_process_timer(0);
                PROCESS_CPU_COUNTED.store(0, Ordering::Relaxed);
            }
        }
        signal::set_process_timer(interval)
            .map_err(|error| format!("Could not start itimer: {error}. Try event=cpu"))?;
        PROCESS_CPU_COUNTED.store(clock::process_cpu_nanos(), Ordering::Relaxed);
        return Ok(Source { engine: "itimer", running: Box::new(ProcessTimer) });
    }
    if name == "itimer" {
        log!(
            Warn,
            "itimer needs SIGPROF, which is not free; sampling each thread's CPU time with signal {signal}"
        );
    }
    start_thread_clocks(name, interval, signal, arguments)
}

#[cfg(target_os = "linux")]
fn start_thread_clocks(
    name: &str,
    interval: u64,
    signal: c_int,
    arguments: &Arguments,
) -> Result<Source, String> {
    match name {
        "ctimer" | "itimer" => super::perf::start_timers(interval, signal),
        _ => super::perf::start_clock(name, interval, signal, arguments),
    }
}

#[cfg(target_os = "linux")]
use super::perf::start_counter;

#[cfg(target_os = "macos")]
fn start_thread_clocks(
    name: &str,
    interval: u64,
    signal: c_int,
    arguments: &Arguments,
) -> Result<Source, String> {
    match name {
        "cpu" | "itimer" => super::polled_cpu::start(interval, signal),
        _ => start_counter(name, signal, arguments).map(|(source, _)| source),
    }
}

#[cfg(target_os = "macos")]
fn start_counter(name: &str, _: c_int, _: &Arguments) -> Result<(Source, u64), String> {
    Err(format!("Unsupported event type: macOS has no `{name}`. `list` shows the events"))
}

/// One signal of the main event, on the thread that it interrupted.
pub(super) struct Interruption<'a> {
    pub context: &'a SignalContext,
    pub slot: Option<&'static Slot>,
    /// No engine runs yet; or the thread's last sample took long, and it has not had as long for itself since.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only perf events read it"))]
    pub is_resting: bool,
    /// Of one period.
    unit: Observation,
}

impl Interruption<'_> {
    #[cfg(target_os = "linux")]
    pub fn tid(&self) -> crate::os::Tid {
        self.unit.tid
    }

    /// Records the stack for `count` periods, under any kernel frames.
    pub fn sample(&self, count: u64, kernel_stack: impl Iterator<Item = Address>) {
        let observation = Observation { count, weight: count.saturating_mul(self.unit.weight), ..self.unit };
        sampler::record(observation, |lane, _| {
            kernel_stack.for_each(|pc| lane.recorder.push(SiteKey::code(Code::Kernel(pc))));
            lane.walk(Origin::Signal(self.context), self.slot);
            true
        });
    }
}

/// The process's CPU time that itimer's samples have accounted for; 0 under another engine.
static PROCESS_CPU_COUNTED: AtomicU64 = AtomicU64::new(0);

/// The kernel sends at most one itimer signal per tick, and merges those of several CPUs. Each
/// therefore stands for all the intervals that have gone by since the last.
fn itimer_periods() -> u64 {
    let (interval, now) = (INTERVAL.load(Ordering::Relaxed), clock::process_cpu_nanos());
    let periods = |counted: u64| {
        now.saturating_sub(counted).saturating_add(interval / 2).checked_div(interval).unwrap_or(0)
    };
    let advance =
        |counted: u64| (counted != 0).then(|| counted.wrapping_add(periods(counted).wrapping_mul(interval)));
    PROCESS_CPU_COUNTED.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).map_or(0, periods)
}

unsafe extern "C" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid context and information to an SA_SIGINFO handler.
    let (context, info) = unsafe { (SignalContext::from_raw(context), &*info) };
    signal::preserving_errno(|| {
        #[cfg(target_os = "linux")]
        use super::perf::handle_signal;
        #[cfg(target_os = "macos")]
        use super::polled_cpu::handle_signal;

        let interval = INTERVAL.load(Ordering::Relaxed);
        let unit = sampler::observe(main_event(), 1, interval);
        let slot = Slot::of(unit.tid);
        // Our own work counts towards time and cycles, so those are paced. Rare events are exact instead.
        let paced = slot.filter(|_| interval >= 1000);
        let is_resting = interval == 0 || paced.is_some_and(|slot| slot.pace.is_resting(unit.time_nanos));
        let interruption = Interruption { context: &context, slot, is_resting, unit };

        let is_itimer = PROCESS_CPU_COUNTED.load(Ordering::Relaxed) != 0;
        let mut periods = if is_itimer { itimer_periods() } else { handle_signal(info, &interruption) };
        if let Some(slot) = paced {
            periods += slot.deferred_periods.swap(0, Ordering::Relaxed);
            if is_resting {
                return slot.deferred_periods.store(periods, Ordering::Relaxed);
            }
        }
        if periods > 0 && !is_resting {
            interruption.sample(periods, std::iter::empty());
        }
        paced.inspect(|slot| slot.pace.sampled(unit.time_nanos, clock::monotonic_nanos()));
    });
}

/// For a thread that will take no more samples.
pub(super) fn abandon(slot: &Slot) {
    sampler::count_lost(main_event(), slot.deferred_periods.swap(0, Ordering::Relaxed));
}
