//! `cpu` on macOS, which has no timer on a thread's CPU clock: we read the clocks and signal by hand.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pyrite_core::os::{self, Activity, Tid, clock};
use rustc_hash::FxHashMap;

use super::{CpuThread, Kind, Settings, Source, Turn};
use crate::sampling::signals::Signal;
use crate::sampling::ticker::Ticker;
use crate::sampling::{Error, Feed};
use crate::threads;

pub(super) struct State;

impl State {
    pub const fn new() -> Self {
        Self
    }
}

/// The periods that a thread's next signal stands for.
#[derive(Default)]
pub(super) struct Sources(AtomicU32);

impl Sources {
    pub fn has(&self, kind: Kind) -> bool {
        kind == Kind::Clock
    }

    pub fn take_periods(&self, _: &mut Turn<'_>) -> u64 {
        self.0.swap(0, Relaxed).into()
    }

    pub fn discard_counted(&self) {}
}

pub fn perf_events() -> Vec<&'static str> {
    Vec::new()
}

pub(super) fn feed(_: Kind) -> Option<Box<dyn Feed>> {
    None
}

#[derive(Debug, thiserror::Error)]
#[error("Unsupported event type: macOS has no `{0}`. `list` shows the events")]
struct Unsupported(String);

impl crate::sampling::Refusal for Unsupported {}

fn unsupported(name: &str) -> Error {
    Unsupported(name.to_owned()).into()
}

pub(super) fn default_interval(name: &str) -> Result<u64, Error> {
    Err(unsupported(name))
}

pub(super) fn start_counter(settings: &Settings, _: &Arc<Signal>) -> Result<Source, Error> {
    Err(unsupported(&settings.name))
}

pub(super) fn start_clock(settings: &Settings, signal: &Arc<Signal>) -> Result<Source, Error> {
    if !["cpu", "itimer"].contains(&settings.name.as_str()) {
        return Err(unsupported(&settings.name));
    }
    let (interval, signal) = (settings.interval, Arc::clone(signal));
    // For each thread, the reading of its clock at which its next sample is due.
    let first_due = move |used: u64| used + clock::jitter(interval);
    let known = threads::all()
        .into_iter()
        .filter_map(|(tid, _)| Some((tid, first_due(os::threads::cpu_nanos(tid)?))));
    let mut due: FxHashMap<Tid, u64> = known.collect();
    let tick = move |_| {
        let Ok(signal) = signal.for_any_sender() else { return };
        threads::scan();
        let mut next = FxHashMap::default();
        for (tid, slot) in threads::all() {
            let Some(used) = os::threads::cpu_nanos(tid) else { continue };
            let mut at = due.get(&tid).copied().unwrap_or_else(|| first_due(0));
            // The samples of a thread that has since blocked stay pending until it is caught running.
            if used >= at && matches!(os::threads::activity(tid), Ok(Activity::Running)) {
                let periods = (used - at) / interval + 1;
                at += periods * interval;
                slot.state_or_default::<CpuThread>().sources.0.fetch_add(periods as u32, Relaxed);
                os::threads::send_signal(tid, signal);
            }
            next.insert(tid, at);
        }
        due = next;
    };
    let ticker = Ticker::start("Pyrite cpu", interval, tick).map_err(Error::NoThread)?;
    Ok(Source { engine: "cpu", refusal: None, _running: Box::new(ticker) })
}
