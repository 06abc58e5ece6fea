//! Engines with a source on each thread: a perf event, or a timer on the thread's CPU clock.

mod access;
mod clock_check;
mod events;
mod thread_event;

use std::ffi::c_int;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyrite_core::os::memory::Address;
use pyrite_core::os::perf::{Selector, Settings as EventSettings};
use pyrite_core::os::try_lock::TryLock;
use pyrite_core::os::{self, Tid, clock};
use pyrite_formats::model::Event;

use access::{explain, try_open, try_open_past_filters};
use clock_check::ClockCheck;
use thread_event::{Argument, Plan, ThreadEvent, Trial, feeds_itself, take_overflows};

use super::timers::{self, Poller, ThreadTimer, Timers};
use super::{Kind, STATE, Settings, Source, Turn};
use crate::log::log;
use crate::sampling::signals::Signal;
use crate::sampling::{Error, Feed, sampler};
use crate::threads::{Attach, Attached, Slot};

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("Unsupported event type `{0}`: {1}")]
    UnknownEvent(String, events::Error),
    #[error("This machine has no CPU {0}. Give `target-cpu` a number that `lscpu` lists")]
    NoCpu(u32),
    #[error("Perf events unavailable: {}. Or use event=cpu", explain(.0))]
    NoClock(io::Error),
    #[error("Perf events unavailable for {event}: {}", explain(error))]
    NoCounter { event: String, error: io::Error },
    #[error("Perf events unavailable for {0}, which happens only in the kernel. Leave out `alluser`")]
    KernelOnly(String),
    #[error(
        "Taking a sample causes {event} itself, so the application would stall. Choose a larger interval than {interval}"
    )]
    FeedsItself { event: String, interval: u64 },
    #[error(
        "Perf events unavailable for {event} on {count} threads. Each needs two pages of locked memory or a descriptor: \
         raise `ulimit -l`"
    )]
    TooManyThreads { event: String, count: u32 },
}

impl crate::sampling::Refusal for Refusal {}

pub(super) struct State {
    /// By [`Kind`].
    running: [Mutex<Option<Running>>; 2],
    trial: Trial,
}

impl State {
    pub const fn new() -> Self {
        Self { running: [const { Mutex::new(None) }; 2], trial: Trial::new() }
    }
}

/// What signals one thread.
#[derive(Default)]
pub(super) struct Sources {
    /// By [`Kind`].
    events: [TryLock<Option<ThreadEvent>>; 2],
    pub timer: TryLock<Option<ThreadTimer>>,
}

impl Sources {
    pub fn has(&self, kind: Kind) -> bool {
        self.events[kind as usize].try_lock().is_some_and(|event| event.is_some())
            || kind == Kind::Clock && self.timer.try_lock().is_some_and(|timer| timer.is_some())
    }

    /// Returns the number of periods that are left to sample.
    pub fn take_periods(&self, turn: &mut Turn<'_>) -> u64 {
        let by_timer =
            if turn.kind == Kind::Clock { timers::take_periods(turn.signal, &self.timer) } else { 0 };
        by_timer + take_overflows(turn)
    }

    /// Forgets the counter's overflows so far.
    pub fn discard_counted(&self) {
        if let Some(Some(event)) = self.events[Kind::Counter as usize].try_lock().as_deref() {
            event.discard_overflows();
        }
    }
}

/// Tries again to give a thread a perf event. It is told whether the thread has a source already.
type Retry = Box<dyn Fn(Tid, &'static Slot, bool) -> Option<Box<dyn Send>> + Send>;

struct Running {
    attached: Attached,
    retry: Option<Retry>,
    retried: Instant,
    /// Only a clock has timers.
    poller: Option<Poller>,
    signal: Arc<Signal>,
    /// The signal that the threads' sources send.
    number: Option<c_int>,
}

/// Stops every thread's source when dropped.
struct OnAllThreads(Kind);

impl Drop for OnAllThreads {
    fn drop(&mut self) {
        let _running = os::lock(&STATE.system.running[self.0 as usize]).take();
    }
}

fn on_all_threads(
    kind: Kind,
    engine: &'static str,
    signal: &Arc<Signal>,
    attach: Attach,
    retry: Option<Retry>,
) -> Source {
    let (number, poller) = (signal.number(), (kind == Kind::Clock).then(|| Poller::new(signal)));
    let attached = Attached::new(attach);
    let running =
        Running { attached, retry, retried: Instant::now(), poller, signal: Arc::clone(signal), number };
    *os::lock(&STATE.system.running[kind as usize]) = Some(running);
    Source { engine, refusal: None, _running: Box::new(OnAllThreads(kind)) }
}

/// Looks after the sources of one engine.
struct Upkeep(Kind);

pub(super) fn feed(kind: Kind) -> Option<Box<dyn Feed>> {
    Some(Box::new(Upkeep(kind)))
}

impl Feed for Upkeep {
    fn tick(&mut self) {
        const RETRY_PAUSE: Duration = Duration::from_millis(500);
        let mut running = os::lock(&STATE.system.running[self.0 as usize]);
        let Some(Running { attached, retry, retried, poller, signal, number }) = running.as_mut() else {
            return;
        };
        if std::mem::replace(number, signal.number()) != *number {
            attached.renew();
        }
        if let Some(retry) = retry.as_ref().filter(|_| retried.elapsed() >= RETRY_PAUSE) {
            attached.retry(retry);
            *retried = Instant::now();
        }
        if let Some(poller) = poller {
            poller.poll();
        }
    }
}

/// The names of the perf events, if this process may open any.
pub fn perf_events() -> Vec<&'static str> {
    if access::is_available() { events::names().collect() } else { Vec::new() }
}

pub(super) fn default_interval(name: &str) -> Result<u64, Error> {
    Ok(events::parse(name)?.default_interval)
}

pub(super) fn start_clock(asked: &Settings, signal: &Arc<Signal>) -> Result<Source, Error> {
    check_target_cpu(asked)?;
    let (name, interval, timers) = (asked.name.as_str(), asked.interval, Timers::new(asked, signal));
    let start_timers = |timers: Arc<Timers>| {
        on_all_threads(
            Kind::Clock,
            "ctimer",
            signal,
            Arc::new(move |tid, slot| timers.attach(tid, slot)),
            None,
        )
    };
    if ["ctimer", "itimer"].contains(&name) {
        return Ok(start_timers(timers));
    }
    let is_cpu = name == "cpu";
    let selector = events::parse(if is_cpu { "cpu-clock" } else { name })?.selector;
    // A clock is never limited to user mode unasked: that would leave system time out, which timers include.
    let settings = event_settings(selector, asked);
    let tried = if is_cpu { try_open(&settings, signal) } else { try_open_past_filters(&settings, signal) };
    match tried {
        Ok(()) => {}
        Err(error) if is_cpu => return Ok(Source { refusal: Some(explain(&error)), ..start_timers(timers) }),
        Err(error) => return Err(Refusal::NoClock(error).into()),
    }
    let counts_all_time = settings.in_kernel && settings.cpu.is_none();
    let check = move || is_cpu.then(|| ClockCheck::new(interval, counts_all_time));
    let plan = Plan { kind: Kind::Clock, summed: None, settings, signal: Arc::clone(signal) };
    // A thread that proves busy can do without a random first period, and so without holding a descriptor.
    let own_plan = plan.clone();
    let retry = move |tid, slot, _| {
        timers::is_busy(slot).then(|| own_plan.attach(tid, slot, interval, check()).ok())?
    };
    // A thread that cannot have an event, as when our share of the descriptors is spent, gets a timer.
    let substitutes = Substitutes::default();
    let attach = move |tid, slot| {
        // The first period lasts until its signal is handled, which a thread may put off; so it has a floor.
        let first_period = clock::jitter(interval).max(interval / 16).max(interval.min(100_000));
        plan.attach(tid, slot, first_period, check())
            .or_else(|error| timers.attach(tid, slot).inspect(|_| substitutes.add(error)))
    };
    Ok(on_all_threads(Kind::Clock, "perf_events", signal, Arc::new(attach), Some(Box::new(retry))))
}

fn check_target_cpu(asked: &Settings) -> Result<(), Refusal> {
    // A sandbox may have no /sys.
    let cpus = std::path::Path::new("/sys/devices/system/cpu");
    match asked.target_cpu {
        Some(cpu) if cpus.is_dir() && !cpus.join(format!("cpu{cpu}")).exists() => Err(Refusal::NoCpu(cpu)),
        _ => Ok(()),
    }
}

/// The number of threads that got a timer for want of an event, and the last cause. Reported when dropped.
#[derive(Default)]
struct Substitutes(Mutex<(u64, Option<io::Error>)>);

impl Substitutes {
    fn add(&self, cause: io::Error) {
        // A thread that is ending can still get a timer, and has lost nothing.
        if cause.raw_os_error() == Some(libc::ESRCH) {
            return;
        }
        let (count, last_cause) = &mut *os::lock(&self.0);
        (*count, *last_cause) = (*count + 1, Some(cause));
    }
}

impl Drop for Substitutes {
    fn drop(&mut self) {
        if let (count, Some(cause)) = &*os::lock(&self.0) {
            log!(
                Info,
                "{count} threads were at first sampled with ctimer, which has no kernel frames: {}",
                explain(cause)
            );
        }
    }
}

pub(super) fn start_counter(asked: &Settings, signal: &Arc<Signal>) -> Result<Source, Error> {
    check_target_cpu(asked)?;
    let (name, interval, event) = (&asked.name, asked.interval, events::parse(&asked.name)?);
    if event.is_kernel_only && asked.is_user_only {
        return Err(Refusal::KernelOnly(name.clone()).into());
    }
    let summed = event.argument.map(|index| Argument { function: Address(event.selector.config[1]), index });
    let period = event.period(interval);
    let mut settings = EventSettings { period, ..event_settings(event.selector, asked) };
    let mut tried = try_open_past_filters(&settings, signal);
    let is_denied = tried.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
    if is_denied && settings.in_kernel && !event.is_kernel_only {
        settings.in_kernel = false;
        tried = try_open(&settings, signal).inspect(|()| {
            log!(
                Info,
                "Perf events are limited to user mode, so {name} is not counted in the kernel. To count it there, run `sysctl kernel.perf_event_paranoid=1`"
            );
        });
    }
    tried.map_err(|error| Refusal::NoCounter { event: name.clone(), error })?;
    let plan = Plan { kind: Kind::Counter, summed, settings, signal: Arc::clone(signal) };
    if feeds_itself(&plan) {
        return Err(Refusal::FeedsItself { event: name.clone(), interval }.into());
    }
    let own_plan = plan.clone();
    let retry = move |tid, slot, is_attached: bool| {
        (!is_attached).then(|| own_plan.attach(tid, slot, period, None).ok())?
    };
    let missed = Arc::new(AtomicU32::new(0));
    let missed_by_attach = Arc::clone(&missed);
    let attach = move |tid, slot| {
        plan.attach(tid, slot, period, None).inspect_err(|error| {
            // What the thread misses is unknown. One lost sample marks each output as incomplete.
            if error.raw_os_error() != Some(libc::ESRCH) {
                missed_by_attach.fetch_add(1, Ordering::Relaxed);
                sampler::count_lost(Event::Counter, 1);
            }
        })
    };
    let source =
        on_all_threads(Kind::Counter, "perf_events", signal, Arc::new(attach), Some(Box::new(retry)));
    match missed.load(Ordering::Relaxed) {
        0 => Ok(source),
        count => Err(Refusal::TooManyThreads { event: name.clone(), count }.into()),
    }
}

fn event_settings(selector: Selector, asked: &Settings) -> EventSettings {
    EventSettings {
        selector,
        period: asked.interval,
        in_kernel: !asked.is_user_only,
        kernel_stacks: asked.has_kernel_stacks,
        cpu: asked.target_cpu,
    }
}
