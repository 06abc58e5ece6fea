//! The perf event of one thread, and its overflows.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use pyrite_core::os::context::SignalContext;
use pyrite_core::os::cpu::Cpu;
use pyrite_core::os::mask::Mask;
use pyrite_core::os::memory::Address;
use pyrite_core::os::perf::{PerfEvent, Settings};
use pyrite_core::os::try_lock::TryLock;
use pyrite_core::os::{self, Tid};
use pyrite_formats::model::Detail;

use super::access::open;
use super::clock_check::ClockCheck;
use crate::engines::cpu::{CpuThread, Kind, STATE, Turn};
use crate::sampling::sampler;
use crate::sampling::signals::Signal;
use crate::threads::{self, Slot};

pub struct ThreadEvent {
    event: PerfEvent,
    /// The period to switch to after the first, which is random so that short lives are sampled too.
    later_period: Option<u64>,
    first_period: u64,
    check: Option<ClockCheck>,
    summed: Option<Argument>,
}

/// An argument of the function that has the breakpoint.
#[derive(Clone, Copy)]
pub(super) struct Argument {
    pub function: Address,
    pub index: usize,
}

impl Argument {
    /// 0 if the signal came late, so that the call has moved on.
    fn value(self, context: &SignalContext) -> u64 {
        let is_at_start = Cpu::HOST.code_address(context.registers().pc) == self.function;
        // SAFETY: the thread is at the first instruction of a function.
        if is_at_start { unsafe { context.argument(self.index).0 } } else { 0 }
    }
}

impl ThreadEvent {
    pub fn discard_overflows(&self) {
        drop(self.event.overflows());
    }
}

/// Removes a thread's event when dropped.
struct InSlot(&'static TryLock<Option<ThreadEvent>>, Kind);

impl Drop for InSlot {
    fn drop(&mut self) {
        let Some(ThreadEvent { event, later_period, first_period, .. }) = self.0.wait().take() else {
            return;
        };
        // Touching the ring can fault. The kernel restarts that fault for a pending signal, which under
        // `page-faults` each attempt raises anew.
        let unread: u64 = Mask::all()
            .during(|| event.overflows().into_iter().flatten().map(|overflow| overflow.count).sum());
        // The thread blocks the signal, or has long been in the kernel. A single overflow is merely on its way.
        if unread > 1 {
            let periods = later_period.map_or(unread, |period| unread.saturating_mul(first_period) / period);
            sampler::count_lost(self.1.event(), periods);
        }
    }
}

/// The event that each thread is to get.
#[derive(Clone)]
pub(super) struct Plan {
    pub kind: Kind,
    pub summed: Option<Argument>,
    pub settings: Settings,
    pub signal: Arc<Signal>,
}

impl Plan {
    pub fn attach(
        &self,
        tid: Tid,
        slot: &'static Slot,
        first_period: u64,
        check: Option<ClockCheck>,
    ) -> io::Result<Box<dyn Send>> {
        let event = open(&self.settings, tid, &self.signal, first_period)?;
        let later_period = (first_period != self.settings.period).then_some(self.settings.period);
        let place = &slot.state_or_default::<CpuThread>().sources.events[self.kind as usize];
        let mut guard = place.wait();
        let event = &mut guard
            .insert(ThreadEvent { event, later_period, first_period, check, summed: self.summed })
            .event;
        event.set_enabled(true);
        if later_period.is_none() && !STATE.system.trial.is_on(self.kind, tid) {
            event.close_descriptor();
        }
        Ok(Box::new(InSlot(place, self.kind)))
    }
}

/// The thread that is testing a counter, and the signals that it has had.
pub(super) struct Trial {
    thread: AtomicU32,
    signals: AtomicU32,
}

impl Trial {
    const ENDLESS: u32 = 1000;

    pub const fn new() -> Self {
        Self { thread: AtomicU32::new(0), signals: AtomicU32::new(0) }
    }

    fn is_on(&self, kind: Kind, tid: Tid) -> bool {
        kind == Kind::Counter && self.thread.load(Ordering::Relaxed) == tid
    }
}

/// Whether one signal leads to another without end, as for a tracepoint on every system call.
pub(super) fn feeds_itself(plan: &Plan) -> bool {
    let (plan, trial) = (plan.clone(), &STATE.system.trial);
    let test = move || {
        let (tid, Some(number)) = (os::threads::current(), plan.signal.number()) else { return };
        os::mask::unblock(number);
        threads::started();
        trial.thread.store(tid, Ordering::Relaxed);
        if let Some(_attached) =
            Slot::of(tid).and_then(|slot| plan.attach(tid, slot, plan.settings.period, None).ok())
        {
            (0..20).for_each(|_| _ = os::threads::send_signal(tid, number));
        }
        trial.thread.store(0, Ordering::Relaxed);
    };
    trial.signals.store(0, Ordering::Relaxed);
    let _ = os::spawn("Pyrite trial", test).map(std::thread::JoinHandle::join);
    trial.signals.load(Ordering::Relaxed) >= Trial::ENDLESS
}

/// Samples the overflows that have kernel frames, and returns the number of periods left to sample.
pub(super) fn take_overflows(turn: &mut Turn<'_>) -> u64 {
    let (tid, trial) = (turn.signal.tid, &STATE.system.trial);
    let mut guard = turn.thread.sources.events[turn.kind as usize].try_lock();
    let Some(ThreadEvent { event, later_period, check, summed, .. }) =
        guard.as_mut().and_then(|guard| guard.as_mut())
    else {
        return 0;
    };
    if trial.is_on(turn.kind, tid) && trial.signals.fetch_add(1, Ordering::Relaxed) >= Trial::ENDLESS {
        event.set_enabled(false);
    }
    if !event.has_overflows().unwrap_or_else(|| event.has_sent(turn.signal.sender)) {
        return 0;
    }
    if let Some(argument) = summed {
        turn.unit.detail = Detail::Argument(argument.value(turn.signal.context));
    }
    let mut most = usize::MAX;
    if let Some(period) = later_period.take() {
        event.set_period(period);
        event.close_descriptor();
        // Overflows that came at the short first period would each be taken for a whole one.
        most = 1;
    }
    let mut keep = |periods| check.as_mut().map_or(periods, |check| check.keep(periods));

    let overflows = event.overflows();
    let mut in_user_mode = if overflows.is_none() { keep(1) } else { 0 };
    for overflow in overflows.into_iter().flatten().take(most) {
        let count = keep(overflow.count);
        if turn.is_resting || count == 0 || overflow.kernel_stack().next().is_none() {
            in_user_mode = in_user_mode.saturating_add(count);
        } else {
            turn.sample(count, overflow.kernel_stack());
        }
    }
    if let Some(check) = check {
        in_user_mode = in_user_mode.saturating_add(check.compare(|| os::threads::cpu_nanos(tid)));
    }
    in_user_mode
}
