//! One thread under the wall clock: whether it has moved since the last tick, and which of its samples are pending.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use pyrite_core::os::cpu::{Cpu, Registers};
use pyrite_core::os::guarded::Guarded;
use pyrite_core::os::memory::{Address, Memory};
use pyrite_core::os::timer::{CpuTimer, ThreadClock};
use pyrite_core::os::{self, Activity, Tid, clock};
use pyrite_core::store::Observation;
use pyrite_core::store::labels::Tags;
use pyrite_core::walk::Waiting;
use pyrite_formats::model::{Detail, Event};

use super::{Rules, WallThread, count_again, observation};
use crate::annotations::contexts;
use crate::sampling::sampler;
use crate::sampling::signals::Signal;
use crate::threads::Slot;

pub(super) struct Watched {
    pub tid: Tid,
    slot: &'static Slot,
    state: &'static WallThread,
    /// The reading of its CPU clock when its blocked stack was recorded.
    asleep_at: Option<u64>,
    /// A cheaper proof of the same, for most Java threads; and the thread's tags then.
    waiting: Option<(Waiting<'static>, Tags)>,
    /// The intervals that it has slept since, and that the collector has not been told of.
    slept: u64,
    /// The time and the tags of the first of them.
    sleep_start: (u64, Tags),
    /// It was signalled while blocked, so its clock has moved although it has not.
    was_woken: bool,
    /// When it was first seen running since its last signal.
    pending_since: Option<u64>,
    /// With the number of the signal that it sends.
    timer: Option<(CpuTimer, std::ffi::c_int)>,
}

/// Only for the wall clock's own thread.
fn activity(tid: Tid) -> std::io::Result<Activity> {
    match os::threads::activity(tid) {
        Err(error) if os::descriptors::are_used_up(&error) => {
            // SAFETY: that thread uses no descriptor but those that it opens for this very purpose.
            unsafe { os::descriptors::leave_shared_table() }.and_then(|()| os::threads::activity(tid))
        }
        result => result,
    }
}

impl Watched {
    pub fn new(tid: Tid, slot: &'static Slot) -> Self {
        Self {
            tid,
            slot,
            state: slot.state_or_default(),
            asleep_at: None,
            waiting: None,
            slept: 0,
            sleep_start: Default::default(),
            was_woken: false,
            pending_since: None,
            timer: None,
        }
    }

    pub fn set_slot(&mut self, slot: &'static Slot) {
        (self.slot, self.state) = (slot, slot.state_or_default());
    }

    /// Counts all that is left, as the engine stops.
    pub fn finish(&mut self, rules: &Rules) {
        self.report_sleep(rules);
        self.state.count_pending(self.tid, rules.is_batched);
    }

    /// Asks for what [`Self::tick`] reads of a thread that sleeps on.
    pub fn prefetch(&self, memory: Guarded) {
        [Address::of(self.slot), Address::of(self.state)].into_iter().for_each(|it| memory.prefetch(it));
        self.waiting.iter().for_each(|(waiting, _)| waiting.prefetch(memory));
    }

    pub fn tick(&mut self, now: u64, count: u64, rules: &Rules) {
        let tags =
            contexts::sampled(&Observation { tid: self.tid, time_nanos: now, ..Observation::default() });
        if self.is_idle_carrier(rules) == Some(true) {
            self.report_sleep(rules);
        } else if self.sleeps_on(tags, count, rules) {
            if self.slept == 0 {
                self.sleep_start = (clock::monotonic_nanos(), tags);
            }
            self.slept += count;
            if !rules.is_batched {
                self.report_sleep(rules);
            }
        }
        // A thread that runs in short bursts may miss the kernel's tick for long.
        const TIMEOUT_NANOS: u64 = 1_000_000_000;
        self.pending_since.take_if(|_| self.state.pending.load(Relaxed) == 0);
        if self.pending_since.is_some_and(|since| now.saturating_sub(since) > TIMEOUT_NANOS) {
            self.state.count_pending(self.tid, rules.is_batched);
        }
    }

    /// Its time is nobody's wait: the virtual threads that it could run are counted themselves.
    fn is_idle_carrier(&self, &Rules { memory, jvm, .. }: &Rules) -> Option<bool> {
        let (jvm, thread) =
            jvm.filter(|_| self.slot.is_carrier.load(Relaxed)).zip(self.slot.java_thread())?;
        Some(
            jvm.continuation.as_ref()?.entry(memory, thread).is_none()
                && jvm.thread.is_blocked(memory, thread),
        )
    }

    /// Returns true if the thread is still asleep where it was. Otherwise it is sampled.
    fn sleeps_on(&mut self, tags: Tags, count: u64, rules: &Rules) -> bool {
        if self
            .waiting
            .as_ref()
            .is_some_and(|(waiting, then)| *then == tags && waiting.is_unchanged(rules.memory))
        {
            return true;
        }
        // The clock is read second, so that it vouches for this too.
        let renewed = self.waiting.take().and_then(|(waiting, _)| waiting.renewed(rules.memory));
        let Some(used) = os::threads::cpu_nanos(self.tid) else { return false };
        if self.asleep_at == Some(used) {
            self.waiting = renewed.map(|waiting| (waiting, tags));
            return true;
        }
        !self.sample(used, count, rules)
    }

    /// Samples the thread. Returns false if it is where it was at its last sample.
    fn sample(&mut self, used: u64, count: u64, rules: &Rules) -> bool {
        let (tid, slot) = (self.tid, self.slot);
        self.report_sleep(rules);
        self.asleep_at = None;
        let was_woken = std::mem::take(&mut self.was_woken);
        match activity(tid) {
            Ok(Activity::Blocked { .. }) if was_woken && self.state.pending.load(Relaxed) == 0 => {
                self.asleep_at = Some(used).filter(|_| !rules.is_clock_coarse);
                return false;
            }
            Ok(Activity::Blocked { .. }) if !rules.can_walk_others && slot.jni().is_some() => {
                self.add_pending(count, true);
                if !slot.pace.is_resting(clock::monotonic_nanos()) {
                    self.was_woken =
                        rules.signal.number().is_some_and(|signal| os::threads::send_signal(tid, signal));
                }
            }
            Ok(Activity::Blocked { pc, sp, fp, link }) => {
                // The application may have installed a fault handler since the tick began.
                Guarded::install();
                let (mut has_moved, mut waiting) = (false, None);
                let is_recorded =
                    sampler::record(observation(tid, Detail::Sleeping, count), |lane, sample| {
                        let registers = Registers::of_frame(Cpu::HOST, pc, sp, fp).with_link(Cpu::HOST, link);
                        waiting = lane.walk_blocked(&registers, slot).map(|waiting| (waiting, sample.tags));
                        has_moved = os::threads::cpu_nanos(tid) != Some(used);
                        !has_moved
                    });
                let is_proved = is_recorded && !rules.is_clock_coarse;
                (self.asleep_at, self.waiting) = (is_proved.then_some(used), waiting.filter(|_| is_proved));
                if has_moved {
                    self.sample_running(count, rules);
                }
            }
            Ok(Activity::Running) => self.sample_running(count, rules),
            Err(_) if os::threads::cpu_nanos(tid).is_none() => {}
            Err(_) => sampler::count_lost(Event::Wall, count),
        }
        true
    }

    fn sample_running(&mut self, count: u64, rules: &Rules) {
        self.add_pending(count, false);
        if self.timer.take_if(|(_, signal)| Some(*signal) != rules.signal.number()).is_some() {
            self.state.expects_signal.store(false, Relaxed);
        }
        // An armed timer is left alone: arming it again would push its deadline back.
        let expected = &self.state.expects_signal;
        if !expected.load(Acquire) && !self.slot.pace.is_resting(clock::monotonic_nanos()) {
            expected.store(true, Relaxed);
            if !self.order_signal(&rules.signal) {
                expected.store(false, Relaxed);
            }
        }
    }

    /// Has the thread signalled as soon as it runs: by a timer, or directly if it can have none.
    fn order_signal(&mut self, signal: &Signal) -> bool {
        let create = |number| Some((CpuTimer::new(ThreadClock::cpu_time(self.tid), number).ok()?, number));
        self.timer = self.timer.take().or_else(|| create(signal.number()?));
        if let Some((timer, _)) = &self.timer {
            return timer.arm(0, 0).is_ok();
        }
        signal.for_any_sender().is_ok_and(|number| os::threads::send_signal(self.tid, number))
    }

    fn add_pending(&mut self, count: u64, is_asleep: bool) {
        self.slot.was_woken.store(is_asleep, Relaxed);
        if self.state.pending.fetch_add(count as u32, Relaxed) == 0 {
            self.pending_since = Some(clock::monotonic_nanos());
        }
    }

    pub fn report_sleep(&mut self, rules: &Rules) {
        if let count @ 1.. = std::mem::take(&mut self.slept) {
            let (time_nanos, tags) = self.sleep_start;
            count_again(
                Observation { time_nanos, tags, ..observation(self.tid, Detail::Sleeping, count) },
                rules.is_batched,
            );
        }
    }
}
