//! CPU time without perf events: a timer on each thread's CPU clock.
//!
//! The kernel looks at such a timer only at its ticks. A thread that the ticks keep missing, or that has no
//! timer, is signalled by the worker when that finds it running.

mod periods;

use std::ffi::c_int;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyrite_core::os::signal::Sender;
use pyrite_core::os::timer::{CpuTimer, ThreadClock};
use pyrite_core::os::try_lock::TryLock;
use pyrite_core::os::{self, Activity, Tid, clock};
use pyrite_formats::model::Event;

use periods::{HeadStart, Periods};

use super::{CpuThread, Settings};
use crate::sampling::sampler;
use crate::sampling::signals::{Interruption, Signal};
use crate::threads::{self, Slot};

/// A thread that has run for this long past a sample that was due is not merely waiting for a tick.
const OVERDUE_NANOS: u64 = 100_000_000;

/// A thread that has run for this long past one blocks the signal.
const HOPELESS_NANOS: u64 = 2_000_000_000;

/// What the timers of all threads share.
pub(super) struct Timers {
    interval: u64,
    signal: Arc<Signal>,
    is_user_only: bool,
    target_cpu: Option<u32>,
    head_start: Mutex<HeadStart>,
}

pub struct ThreadTimer {
    clock: ThreadClock,
    /// Absent if the kernel or our quota refused it.
    timer: Option<CpuTimer>,
    /// False until the timer's expiries coincide with the ends of the periods.
    is_in_phase: bool,
    periods: Periods,
    /// The clock when the worker last found a sample overdue.
    overdue_at: u64,
    target_cpu: Option<u32>,
}

fn timer_of(slot: &Slot) -> &TryLock<Option<ThreadTimer>> {
    &slot.state_or_default::<CpuThread>().sources.timer
}

/// Removes a thread's timer when dropped.
struct InSlot(&'static Slot, Arc<Timers>);

impl Timers {
    pub fn new(settings: &Settings, signal: &Arc<Signal>) -> Arc<Self> {
        let interval = settings.interval;
        Arc::new(Self {
            interval,
            signal: Arc::clone(signal),
            is_user_only: settings.is_user_only,
            target_cpu: settings.target_cpu,
            head_start: Mutex::new(HeadStart::new(os::timer::tick_nanos(), interval)),
        })
    }

    pub fn attach(self: &Arc<Self>, tid: Tid, slot: &'static Slot) -> io::Result<Box<dyn Send>> {
        // A timer on user time counts ticks, so it never waits for one.
        let (clock, head_start) = match self.is_user_only {
            true => (ThreadClock::user_time(tid), 0),
            false => (ThreadClock::cpu_time(tid), os::lock(&self.head_start).nanos()),
        };
        let now = clock.read().ok_or(io::Error::from_raw_os_error(libc::ESRCH))?;
        // The random phase gives a thread that lives for part of a period that chance of a sample.
        let periods = Periods::new(self.interval, now, head_start + clock::jitter(self.interval) - 1);
        let timer = self.signal.number().and_then(|signal| CpuTimer::new(clock, signal).ok());
        let is_in_phase = periods.pending(now) == 0;
        let first = if is_in_phase { periods.until_next(now) } else { 0 };

        let mut guard = timer_of(slot).wait();
        let timer = timer.filter(|timer| timer.arm(first, self.interval).is_ok());
        *guard = Some(ThreadTimer {
            clock,
            timer,
            is_in_phase,
            periods,
            overdue_at: 0,
            target_cpu: self.target_cpu,
        });
        Ok(Box::new(InSlot(slot, Arc::clone(self))))
    }
}

impl Drop for InSlot {
    fn drop(&mut self) {
        let Self(slot, timers) = self;
        let Some(thread) = timer_of(slot).wait().take() else { return };
        let Some(now) = thread.clock.read() else { return };
        let lost = if thread.periods.lateness(now) > OVERDUE_NANOS {
            thread.periods.pending(now)
        } else if thread.clock == ThreadClock::cpu_time(os::threads::current()) {
            // The thread itself is here because it ends.
            os::lock(&timers.head_start).learn(thread.periods.unsampled_nanos(now))
        } else {
            0
        };
        sampler::count_lost(Event::Cpu, lost);
    }
}

/// The number of periods that a signal to the timer's own thread stands for.
pub(super) fn take_periods(signal: &Interruption<'_>, timer: &TryLock<Option<ThreadTimer>>) -> u64 {
    let mut guard = timer.try_lock();
    let Some(thread) = guard.as_mut().and_then(|guard| guard.as_mut()) else { return 0 };
    // A thread that was woken, or that a counter has interrupted, is not where it spent its time.
    if signal.sender != Sender::Timer && signal.was_woken || signal.sender.is_perf_event() {
        return 0;
    }
    let Some(now) = thread.clock.read() else { return 0 };
    if let Some(timer) = thread.timer.as_ref().filter(|_| !thread.is_in_phase) {
        thread.is_in_phase = timer.arm(thread.periods.until_next(now), thread.periods.length()).is_ok();
    }
    let periods = thread.periods.take(now);
    if thread.target_cpu.is_none_or(|cpu| os::threads::current_cpu() == Some(cpu)) { periods } else { 0 }
}

/// Whether the slot's thread has a timer, and has had a few samples by it.
pub(super) fn is_busy(slot: &Slot) -> bool {
    timer_of(slot).wait().as_ref().is_some_and(|thread| thread.periods.taken() >= 3)
}

/// Signals the threads that their timers do not reach.
pub(super) struct Poller {
    signal: Arc<Signal>,
    polled: Vec<(Tid, &'static Slot)>,
    next_survey: Instant,
}

impl Poller {
    pub fn new(signal: &Arc<Signal>) -> Self {
        Self { signal: Arc::clone(signal), polled: Vec::new(), next_survey: Instant::now() }
    }

    pub fn poll(&mut self) {
        const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
        const PAUSE_PER_THREAD: Duration = Duration::from_millis(2);
        if Instant::now() >= self.next_survey {
            self.polled = threads::all();
            let pause = SHORTEST_PAUSE.max(PAUSE_PER_THREAD * self.polled.len() as u32);
            self.next_survey = Instant::now() + pause;
        }
        let signal = self.signal.for_any_sender().ok();
        let mut elusive = Vec::new();
        self.polled.retain(|&(tid, slot)| {
            // The slot is released before the clock is read, so that the thread's handler finds it free.
            let copy = |thread: &ThreadTimer| (thread.clock, thread.periods, thread.timer.is_some());
            let Some((clock, periods, has_timer)) = timer_of(slot).wait().as_ref().map(copy) else {
                return false;
            };
            let Some(now) = clock.read() else { return false };
            let is_due =
                if has_timer { periods.lateness(now) > OVERDUE_NANOS / 2 } else { periods.pending(now) > 0 };
            if periods.lateness(now) > HOPELESS_NANOS {
                // A recording that never stops reports the loss too.
                let lost = timer_of(slot)
                    .wait()
                    .as_mut()
                    .filter(|thread| thread.clock == clock)
                    .map_or(0, |thread| thread.periods.take(now));
                sampler::count_lost(Event::Cpu, lost);
            } else if is_due && signal.is_some_and(|signal| !signal_if_running(tid, signal)) && has_timer {
                let note = |thread: &mut ThreadTimer| std::mem::replace(&mut thread.overdue_at, now);
                let has_run = timer_of(slot).wait().as_mut().map(note).is_some_and(|before| before != now);
                elusive.extend(has_run.then_some(tid));
            }
            is_due || !has_timer
        });
        if let Some(signal) = signal {
            pursue(elusive, signal);
        }
    }
}

fn signal_if_running(tid: Tid, signal: c_int) -> bool {
    matches!(os::threads::activity(tid), Ok(Activity::Running)) && os::threads::send_signal(tid, signal)
}

/// Looks a few more times for threads that work briefly and in step with the ticks, as under a timer of 1 ms.
fn pursue(mut threads: Vec<Tid>, signal: c_int) {
    const LOOKS: u32 = 24;
    const LONGEST_PAUSE_NANOS: u64 = 200_000;
    // Each look reads a file. The others have their turn once these are caught.
    threads.truncate(4);
    for _ in 0..LOOKS {
        if threads.is_empty() {
            return;
        }
        std::thread::sleep(Duration::from_nanos(clock::jitter(LONGEST_PAUSE_NANOS)));
        threads.retain(|&tid| !signal_if_running(tid, signal));
    }
}
