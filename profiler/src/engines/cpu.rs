//! The main event: CPU time by one of three clocks, or a perf event.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use pyrite_formats::model::{Event, Series};
use pyrite_options::Arguments;

use super::Engine;
use super::sampler::{self, Lane};
use crate::log::log;
use crate::os::context::SignalContext;
use crate::os::signal;
use crate::store::Observation;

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
    let event = if is_clock { Event::Cpu } else { Event::Counter };
    let series = Series {
        event,
        name: name.to_owned(),
        engine: source.engine.to_owned(),
        interval,
        ..Series::default()
    };
    Ok(Box::new(MainEvent { series, _running: source.running }))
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
        PROCESS_CPU_COUNTED.store(crate::os::clock::process_cpu_nanos(), Ordering::Relaxed);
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

/// The observation for `count` periods of the main event on this thread; `None` while no engine runs.
pub(super) fn observe(count: u64) -> Option<Observation> {
    let interval = INTERVAL.load(Ordering::Relaxed);
    let event = if IS_COUNTER.load(Ordering::Relaxed) { Event::Counter } else { Event::Cpu };
    (interval != 0 && count != 0).then(|| sampler::observe(event, count, count.saturating_mul(interval)))
}

/// The process's CPU time that itimer's samples have accounted for; 0 under another engine.
static PROCESS_CPU_COUNTED: AtomicU64 = AtomicU64::new(0);

/// The kernel sends at most one itimer signal per tick, and merges those of several CPUs. Each
/// therefore stands for all the intervals that have gone by since the last.
fn itimer_periods() -> u64 {
    let (interval, now) = (INTERVAL.load(Ordering::Relaxed), crate::os::clock::process_cpu_nanos());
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

        let is_itimer = PROCESS_CPU_COUNTED.load(Ordering::Relaxed) != 0;
        let periods = if is_itimer { itimer_periods() } else { handle_signal(info, &context) };
        if let Some(observation) = observe(periods) {
            Lane::sample_interrupted(observation, &context);
        }
    });
}
