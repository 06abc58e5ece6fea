//! Engines with a source on each thread: a perf event, or a timer on the thread's CPU clock.

use std::ffi::c_int;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use pyrite_options::{Arguments, CStack};

use super::cpu::{Interruption, Source};
use super::slots::Slot;
use super::stolen_time::StolenTime;
use super::{perf_events, threads};
use crate::log::log;
use crate::os::perf::{PerfEvent, Selector, Settings};
use crate::os::timer::{self, CpuTimer};
use crate::os::{self, Tid, clock};

pub struct ThreadEvent {
    event: PerfEvent,
    /// The period to switch to after the first, which is random so that short lives are sampled too.
    later_period: Option<u64>,
    stolen: Option<StolenTime>,
}

/// Removes a thread's event when dropped.
struct InSlot(&'static Slot);

impl Drop for InSlot {
    fn drop(&mut self) {
        let _event = self.0.perf.wait().take();
    }
}

/// Stops every thread's source when dropped.
struct OnAllThreads;

impl Drop for OnAllThreads {
    fn drop(&mut self) {
        threads::set_attach(None);
    }
}

fn on_all_threads(engine: &'static str, attach: threads::Attach) -> Source {
    threads::set_attach(Some(attach));
    Source { engine, running: Box::new(OnAllThreads) }
}

pub fn start_timers(interval: u64, signal: c_int) -> Result<Source, String> {
    CpuTimer::new(os::threads::current(), signal)
        .map_err(|error| format!("Could not create a CPU timer: {error}. Try event=itimer"))?;
    Ok(on_all_threads("ctimer", Arc::new(move |tid, _| attach_timer(tid, interval, signal))))
}

fn attach_timer(tid: Tid, interval: u64, signal: c_int) -> io::Result<Box<dyn Send>> {
    let timer = CpuTimer::new(tid, signal)?;
    timer.arm(clock::jitter(interval), interval)?;
    Ok(Box::new(timer))
}

pub fn start_clock(
    name: &str,
    interval: u64,
    signal: c_int,
    arguments: &Arguments,
) -> Result<Source, String> {
    // A perf event's signals would queue up on a thread that blocks them, until the kernel sends a fatal SIGIO.
    if signal >= libc::SIGRTMIN() && name == "cpu" && arguments.target_cpu.is_none() {
        log!(
            Info,
            "cpu is sampled with ctimer, which has no kernel frames: signal {signal} is a real-time one"
        );
        return start_timers(interval, signal);
    }
    let selector = perf_events::parse(if name == "cpu" { "cpu-clock" } else { name })?.selector;
    let settings = match permitted(selector, interval, signal, arguments) {
        Ok(settings) => settings,
        Err(error) if name == "cpu" && arguments.target_cpu.is_none() => {
            log!(
                Info,
                "cpu is sampled with ctimer, which has no kernel frames. Perf events unavailable: {}",
                explain(&error)
            );
            return start_timers(interval, signal);
        }
        Err(error) => return Err(format!("Perf events unavailable: {}", explain(&error))),
    };
    // A thread that cannot have an event, as when descriptors run short, still gets a timer.
    let substitutes = Substitutes::default();
    let follows_cpu_clock = name == "cpu";
    let attach = move |tid, slot| {
        // The first period lasts until its signal is handled, which a thread may put off; so it has a floor.
        let first_period = clock::jitter(interval).max(interval / 16).max(interval.min(100_000));
        let stolen = follows_cpu_clock.then(|| StolenTime::new(interval));
        attach_event(&settings, tid, slot, signal, first_period, stolen)
            .or_else(|error| attach_timer(tid, interval, signal).inspect(|_| substitutes.add(error)))
    };
    Ok(on_all_threads("perf_events", Arc::new(attach)))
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
                "{count} threads were sampled with ctimer, which has no kernel frames: {}",
                explain(cause)
            );
        }
    }
}

/// Also returns the interval.
pub fn start_counter(name: &str, signal: c_int, arguments: &Arguments) -> Result<(Source, u64), String> {
    let event = perf_events::parse(name)?;
    let interval = arguments.interval.unwrap_or(event.default_interval);
    let settings = permitted(event.selector, interval, signal, arguments)
        .map_err(|error| format!("Perf events unavailable for {name}: {}", explain(&error)))?;
    if event.is_kernel_only && !settings.in_kernel {
        let cause = if arguments.all_user {
            "Leave out `alluser`".to_owned()
        } else {
            explain(&io::ErrorKind::PermissionDenied.into())
        };
        return Err(format!("Perf events unavailable for {name}, which happens only in the kernel. {cause}"));
    }
    if feeds_itself(&settings, signal) {
        return Err(format!(
            "Taking a sample causes {name} itself, so the application would stall. Choose a larger interval than {interval}"
        ));
    }
    let attach = move |tid, slot| attach_event(&settings, tid, slot, signal, interval, None);
    Ok((on_all_threads("perf_events", Arc::new(attach)), interval))
}

/// As much as the kernel allows: with kernel mode, else without.
fn permitted(selector: Selector, period: u64, signal: c_int, arguments: &Arguments) -> io::Result<Settings> {
    let kernel_stacks = arguments.cstack != Some(CStack::No);
    let mut settings = Settings {
        selector,
        period,
        in_kernel: !arguments.all_user,
        kernel_stacks,
        cpu: arguments.target_cpu,
    };
    let try_open =
        |settings: &Settings| PerfEvent::open(settings, os::threads::current(), signal, period).map(drop);
    match try_open(&settings) {
        Err(error) if settings.in_kernel && error.kind() == io::ErrorKind::PermissionDenied => {
            settings.in_kernel = false;
            try_open(&settings)?;
            log!(
                Info,
                "Perf events are limited to user mode, so time in the kernel is left out. To include it, run `sysctl kernel.perf_event_paranoid=1` or use event=ctimer"
            );
            Ok(settings)
        }
        result => result.map(|()| settings),
    }
}

pub fn is_available() -> bool {
    let is_permitted = |selector| {
        let settings =
            Settings { selector, period: 1 << 30, in_kernel: false, kernel_stacks: false, cpu: None };
        PerfEvent::open(&settings, os::threads::current(), libc::SIGPROF, settings.period).is_ok()
    };
    perf_events::parse("cpu-clock").is_ok_and(|event| is_permitted(event.selector))
}

fn explain(error: &io::Error) -> String {
    let paranoia =
        std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or("unknown".into());
    match error.raw_os_error() {
        _ if error.kind() == io::ErrorKind::PermissionDenied => format!(
            "access is denied (kernel.perf_event_paranoid is {}). Run `sysctl kernel.perf_event_paranoid=1` or use `asprof --fdtransfer`; a container also needs CAP_PERFMON, or a seccomp profile that allows perf_event_open",
            paranoia.trim()
        ),
        Some(libc::ENOSYS) => "this kernel or sandbox has no perf_event_open".into(),
        Some(libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV) => {
            "this machine cannot count it; virtual machines often have no hardware counters (PMU)".into()
        }
        Some(libc::ENOSPC) => "all hardware breakpoints are in use".into(),
        Some(libc::EMFILE) => "too few file descriptors are left; raise `ulimit -n`".into(),
        _ => format!("the kernel refused it: {error}"),
    }
}

fn attach_event(
    settings: &Settings,
    tid: Tid,
    slot: &'static Slot,
    signal: c_int,
    first_period: u64,
    stolen: Option<StolenTime>,
) -> io::Result<Box<dyn Send>> {
    let event = PerfEvent::open(settings, tid, signal, first_period)?;
    let later_period = (first_period != settings.period).then_some(settings.period);
    slot.perf.wait().insert(ThreadEvent { event, later_period, stolen }).event.set_enabled(true);
    Ok(Box::new(InSlot(slot)))
}

/// The thread that is testing an event, and the signals that it has had.
static TRIAL_THREAD: AtomicU32 = AtomicU32::new(0);
static TRIAL_SIGNALS: AtomicU32 = AtomicU32::new(0);
const ENDLESS: u32 = 1000;

/// Whether one signal leads to another without end, as for a tracepoint on every system call.
fn feeds_itself(settings: &Settings, signal: c_int) -> bool {
    let settings = settings.clone();
    let trial = move || {
        let tid = os::threads::current();
        threads::started();
        TRIAL_THREAD.store(tid, Ordering::Relaxed);
        if let Some(_attached) = Slot::of(tid)
            .and_then(|slot| attach_event(&settings, tid, slot, signal, settings.period, None).ok())
        {
            (0..20).for_each(|_| _ = os::threads::send_signal(tid, signal));
        }
        TRIAL_THREAD.store(0, Ordering::Relaxed);
    };
    TRIAL_SIGNALS.store(0, Ordering::Relaxed);
    let _ = os::spawn("Pyrite trial", trial).map(std::thread::JoinHandle::join);
    TRIAL_SIGNALS.load(Ordering::Relaxed) >= ENDLESS
}

/// Samples the overflows that have kernel frames, and returns the number of periods left to sample.
pub fn handle_signal(info: &libc::siginfo_t, interruption: &Interruption<'_>) -> u64 {
    if info.si_code == libc::SI_TIMER {
        return timer::periods(info);
    }
    let (tid, Some(slot)) = (interruption.tid(), interruption.slot) else { return 0 };
    let mut guard = slot.perf.try_lock();
    let Some(ThreadEvent { event, later_period, stolen }) = guard.as_mut().and_then(|guard| guard.as_mut())
    else {
        return 0;
    };
    if TRIAL_THREAD.load(Ordering::Relaxed) == tid && TRIAL_SIGNALS.fetch_add(1, Ordering::Relaxed) >= ENDLESS
    {
        event.set_enabled(false);
    }
    // Overflows that came at the short first period would each be taken for a whole one.
    let most = later_period.take().inspect(|&period| event.set_period(period)).map_or(usize::MAX, |_| 1);
    let mut keep = |periods| stolen.as_mut().map_or(periods, |stolen| stolen.keep(periods));

    let overflows = event.overflows();
    let mut in_user_mode = if overflows.is_none() { keep(1) } else { 0 };
    for overflow in overflows.into_iter().flatten().take(most) {
        let count = keep(overflow.count);
        if interruption.is_resting || count == 0 || overflow.kernel_stack().next().is_none() {
            in_user_mode = in_user_mode.saturating_add(count);
        } else {
            interruption.sample(count, overflow.kernel_stack());
        }
    }
    if let Some(stolen) = stolen {
        stolen.check(|| os::threads::cpu_nanos(tid));
    }
    in_user_mode
}
