//! Takes one sample, from a signal handler or from anywhere else.
//!
//! A sample needs a lane: buffers and caches that one thread uses at a time. Lanes are tried in order,
//! so the first stays warm, and the others cost memory only if samples really overlap.

#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod overload;

use std::collections::TryReserveError;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed};

use pyrite_core::hotspot::call_trace::{CallFrame, CallTracer};
use pyrite_core::hotspot::current;
use pyrite_core::hotspot::method::MethodLayout;
use pyrite_core::native::{CodeMap, Libraries};
use pyrite_core::os::context::SignalContext;
use pyrite_core::os::cpu::{Cpu, Registers};
use pyrite_core::os::guarded::Guarded;
use pyrite_core::os::memory::Address;
use pyrite_core::os::try_lock::TryLock;
use pyrite_core::os::{self, clock};
use pyrite_core::store::{Batch, Budget, Extra, Extras, Marker, Observation, Recorder};
use pyrite_core::walk::{self, Caches, NativeFrames, Setup, Waiting, Walker};
use pyrite_formats::model::Event;

use crate::annotations::contexts;
use crate::threads::Slot;

#[cfg(feature = "checks")]
type WalkedMemory = pyrite_core::checks::poison::Poisoned;
#[cfg(not(feature = "checks"))]
type WalkedMemory = Guarded;

pub fn walked_memory(memory: impl Into<WalkedMemory>) -> WalkedMemory {
    memory.into()
}

/// How the recordings get their stacks.
pub struct Walking {
    pub setup: Setup<'static, WalkedMemory>,
    /// Where our own walker cannot be used.
    pub fallback: Option<&'static CallTracer>,
    pub methods: Option<MethodLayout>,
    /// Otherwise only JVMTI can name the frames that the JVM gives as method ids.
    pub are_ids_pointers: bool,
}

impl Walking {
    fn methods_behind_ids(&self) -> Option<&MethodLayout> {
        self.methods.as_ref().filter(|_| self.are_ids_pointers)
    }
}

struct Shared {
    walking: Walking,
    /// How far from the end of a Java thread's stack a walk must start: the JVM's guard pages, and the walk's own needs.
    stack_reserve: u64,
    worker: std::thread::Thread,
}

pub struct Lane {
    shared: Arc<Shared>,
    pub recorder: Recorder,
    libraries: Arc<CodeMap>,
    own_library: Option<u16>,
    caches: Caches,
    call_frames: Vec<CallFrame>,
    /// The times of its last two samples.
    used_at: [u64; 2],
}

/// Where a stack is walked from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// The thread itself, in a signal handler.
    Signal(&'a SignalContext),
    /// A thread that is not running Java code, whether or not it is the caller.
    Stopped(&'a Registers),
    /// The thread itself, in a hook of ours, whose frames are left out.
    Hook(&'a Registers),
    /// The thread itself, which has called into the JVM. Only Java frames are wanted.
    Java(Option<&'a SignalContext>),
}

const COOLING_NANOS: u64 = 100_000;

static LANES: [TryLock<Option<Lane>>; 16] = [const { TryLock::new(None) }; 16];
static DEPTH: AtomicUsize = AtomicUsize::new(0);
static IS_OPEN: AtomicBool = AtomicBool::new(false);
/// By [`Event`].
static LOST: [AtomicU64; 16] = [const { AtomicU64::new(0) }; 16];
/// The [`Extras`] that any recording wants.
static EXTRAS: AtomicU8 = AtomicU8::new(0);
static IS_TIMED: AtomicBool = AtomicBool::new(false);
/// With `features=stats`: the number of samples, and the time that they took.
static TIMING: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

/// The dimensions of the lanes' buffers.
#[derive(Clone, Copy)]
pub struct LaneSize {
    pub depth: usize,
    pub budget: Budget,
}

impl LaneSize {
    /// A lane's holder may be preempted, so there are more lanes than CPUs.
    fn count() -> usize {
        std::thread::available_parallelism()
            .map_or(LANES.len(), |cpus| (cpus.get() * 2).clamp(8, LANES.len()))
    }

    fn batch_bytes(self, count: usize) -> usize {
        self.budget.buffers() / (count + 1)
    }
}

/// Returns a spare batch for [`drain`], or `None` if there is no memory for the lanes.
pub fn open(walking: Walking, size: LaneSize, worker: std::thread::Thread) -> Option<Batch> {
    let shared = Arc::new(Shared { walking, stack_reserve: 4 * os::page_size() + (8 << 10), worker });
    let (spare, lanes) = new_lanes(&shared, size, LaneSize::count())?;
    overload::reset(lanes.len() * spare.capacity());
    LOST.iter().chain(&TIMING).for_each(|counter| counter.store(0, Relaxed));
    LANES.iter().zip(lanes).for_each(|(place, lane)| *place.wait() = Some(lane));
    IS_TIMED.store(false, Relaxed);
    IS_OPEN.store(true, Relaxed);
    Some(spare)
}

/// Replaces the open lanes with ones of another size, while sampling goes on. `consume` gets the old lanes' samples.
/// Returns the new spare batch, or `None` if there is no memory, and then changes nothing.
pub fn resize(size: LaneSize, mut consume: impl FnMut(&mut Batch)) -> Option<Batch> {
    let shared = Arc::clone(&LANES.first()?.wait().as_ref()?.shared);
    let (spare, lanes) = new_lanes(&shared, size, LANES.iter().filter(|lane| lane.wait().is_some()).count())?;
    for (place, mut lane) in LANES.iter().zip(lanes) {
        if let Some(old) = place.wait().as_mut() {
            std::mem::swap(&mut old.libraries, &mut lane.libraries);
            std::mem::swap(old, &mut lane);
        }
        let mut batch = Batch::default();
        lane.recorder.swap(&mut batch, false);
        consume(&mut batch);
    }
    Some(spare)
}

fn new_lanes(shared: &Arc<Shared>, size: LaneSize, count: usize) -> Option<(Batch, Vec<Lane>)> {
    let (bytes, refusals) = (size.batch_bytes(count), pyrite_heap::refusals());
    let spare = Batch::new(size.depth, bytes).ok()?;
    DEPTH.store(size.depth, Relaxed);
    // The allocator's reserve is for a recording that is under way.
    let lanes = (0..count)
        .map(|_| Lane::new(shared, size.depth, bytes).ok().filter(|_| pyrite_heap::refusals() == refusals));
    Some((spare, lanes.collect::<Option<_>>()?))
}

/// The most frames that a sample can use.
pub fn deepest_stack() -> usize {
    DEPTH.load(Relaxed) + 1
}

pub fn set_extras(extras: Extras) {
    EXTRAS.store(extras.0, Relaxed);
}

/// Makes [`timing`] count, until the sampler closes.
pub fn start_timing() {
    IS_TIMED.store(true, Relaxed);
}

/// Between `end` and `begin`, samples are neither taken nor counted as lost.
pub fn set_open(is_open: bool) {
    IS_OPEN.store(is_open, Relaxed);
}

pub fn is_open() -> bool {
    IS_OPEN.load(Relaxed)
}

pub fn close() {
    IS_OPEN.store(false, Relaxed);
    for lane in &LANES {
        let _closed = lane.wait().take();
    }
}

pub fn publish(libraries: &Arc<CodeMap>) {
    for lane in &LANES {
        // The old map is freed after the lane is released.
        let _old =
            lane.wait().as_mut().map(|lane| std::mem::replace(&mut lane.libraries, Arc::clone(libraries)));
    }
}

/// Hands each lane's samples to `consume`, which must empty the batch. See [`Recorder::swap`].
pub fn drain(spare: &mut Batch, forget: bool, mut consume: impl FnMut(&mut Batch)) {
    for lane in &LANES {
        let swap = |lane: &mut Lane| {
            lane.recorder.swap(spare, forget);
            if forget {
                lane.caches.forget();
            }
        };
        if lane.wait().as_mut().map(swap).is_some() {
            consume(spare);
        }
    }
}

pub fn count_lost(event: Event, count: u64) {
    if let Some(lost) = LOST.get(event as usize) {
        lost.fetch_add(count, Relaxed);
    }
}

pub fn take_lost(event: Event) -> u64 {
    LOST.get(event as usize).map_or(0, |lost| lost.swap(0, Relaxed))
}

/// The number of timed samples, and their total nanoseconds.
pub fn timing() -> [u64; 2] {
    TIMING.each_ref().map(|counter| counter.load(Relaxed))
}

/// An observation of the calling thread, now.
pub fn observe(event: Event, count: u64, weight: u64) -> Observation {
    Observation {
        event,
        tid: os::threads::current(),
        time_nanos: clock::monotonic_nanos(),
        count,
        weight,
        ..Observation::default()
    }
}

/// Records one sample, whose frames `fill` pushes, unless overload thins it out. See [`record_thinned`].
pub fn record(observation: Observation, fill: impl FnOnce(&mut Lane, &mut Observation) -> bool) -> bool {
    overload::thin(observation).is_some_and(|observation| record_thinned(observation, fill))
}

/// Records a sample that [`overload::thin`] has kept. Returns false if `fill` declined or the sample was lost.
pub fn record_thinned(
    observation: Observation,
    fill: impl FnOnce(&mut Lane, &mut Observation) -> bool,
) -> bool {
    let outcome = try_record(observation, fill);
    if outcome == Outcome::NoRoom {
        count_lost(observation.event, observation.count);
    }
    outcome == Outcome::Recorded
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Recorded,
    /// The sampler is closed, or `fill` returned false.
    Declined,
    NoRoom,
}

/// Like [`record_thinned`], for a caller that can keep a sample for which there is no room.
pub fn try_record(
    mut observation: Observation,
    fill: impl FnOnce(&mut Lane, &mut Observation) -> bool,
) -> Outcome {
    if !IS_OPEN.load(Relaxed) {
        return Outcome::Declined;
    }
    let mut free = LANES.iter().filter_map(TryLock::try_lock);
    let mut guard = free.find_map(|mut guard| guard.as_mut()?.recorder.begin().then_some(guard));
    let Some(lane) = guard.as_mut().and_then(|guard| guard.as_mut()) else { return Outcome::NoRoom };
    observation.tags = contexts::sampled(&observation);
    lane.used_at = [lane.used_at[1], observation.time_nanos];
    let started = IS_TIMED.load(Relaxed).then(clock::monotonic_nanos);
    if !fill(lane, &mut observation) {
        lane.recorder.rewind(0);
        return Outcome::Declined;
    }
    lane.push_roots(&observation);
    let (depth, is_recorded) = (lane.recorder.depth(), lane.recorder.commit(observation));
    if is_recorded {
        overload::add_backlog(observation.event, depth);
    }
    if let Some(started) = started {
        let [samples, nanos] = &TIMING;
        samples.fetch_add(1, Relaxed);
        nanos.fetch_add(clock::monotonic_nanos().saturating_sub(started), Relaxed);
    }
    if lane.recorder.is_filling() {
        // An atomic swap and at most one futex or semaphore call, which a handler may make.
        lane.shared.worker.unpark();
    }
    if is_recorded { Outcome::Recorded } else { Outcome::NoRoom }
}

impl Lane {
    fn new(shared: &Arc<Shared>, depth: usize, batch_bytes: usize) -> Result<Self, TryReserveError> {
        let call_frames = if shared.walking.fallback.is_some() { depth + 1 } else { 0 };
        Ok(Self {
            shared: Arc::clone(shared),
            recorder: Recorder::new(depth, batch_bytes)?,
            libraries: Arc::clone(Libraries::lock().map()),
            own_library: None,
            caches: Caches::default(),
            call_frames: vec![CallFrame::default(); call_frames],
            used_at: [0; 2],
        })
    }

    /// Pushes a thread's stack. `slot` is that thread's.
    pub fn walk(&mut self, origin: Origin<'_>, slot: Option<&Slot>) {
        let Walking { mut setup, fallback, .. } = self.shared.walking;
        setup.is_cold = self.used_at[1].saturating_sub(self.used_at[0]) > COOLING_NANOS;
        setup.extras = Extras(EXTRAS.load(Relaxed));
        if let (Origin::Signal(context), true) = (origin, setup.extras.has(Extra::Address)) {
            self.recorder.push_number(Extra::Address, setup.cpu.code_address(context.registers().pc).0);
        }
        let start = self.recorder.depth();
        let (registers, context) = match origin {
            Origin::Signal(context) | Origin::Java(Some(context)) if !Guarded::is_usable_in(context) => {
                return self.recorder.mark(Marker::BreakNotWalkable);
            }
            Origin::Signal(_) | Origin::Hook(_) if self.is_short_of_stack(slot) => {
                return self.recorder.mark(Marker::BreakNotWalkable);
            }
            Origin::Signal(context) => (&context.registers(), Some(context)),
            Origin::Stopped(registers) => {
                // Only the tables can make up for a frame pointer that the kernel does not tell.
                setup.frame_pointers_only = false;
                (registers, None)
            }
            Origin::Hook(registers) => {
                let find = || self.libraries.find(setup.memory, registers.pc).map(|own| own.id);
                self.own_library = self.own_library.or_else(find);
                setup.hidden_library = self.own_library;
                (registers, None)
            }
            Origin::Java(context) => {
                setup.native_frames = NativeFrames::None;
                (&Registers::NONE, context)
            }
        };
        let libraries = (&*self.libraries, &mut self.caches);
        let mut result =
            Walker::new(setup, libraries, registers, slot.and_then(Slot::java_thread), &mut self.recorder)
                .walk();

        if let (Origin::Signal(_), true, Some(jvm)) =
            (origin, setup.extras.has(Extra::CompileTask), setup.jvm)
            && slot.and_then(Slot::java_thread).is_none()
            && let Some(thread) = current::thread()
        {
            walk::push_compile_task(&mut self.recorder, setup.memory, jvm, thread);
        }
        let can_trace = context.is_some() || matches!(origin, Origin::Hook(_));
        if let (true, Some(tracer), Some(jni)) = (can_trace, fallback, slot.and_then(Slot::jni)) {
            // SAFETY: the slot is the calling thread's, and holds its interface until the thread ends.
            match unsafe { tracer.trace(jni, context, &mut self.call_frames) } {
                Ok([]) => {}
                Ok(frames) => {
                    let methods = self.shared.walking.methods_behind_ids();
                    walk::fallback::push_frames(&mut self.recorder, setup.memory, methods, frames);
                    result = Ok(());
                }
                Err(code) => result = walk::fallback::failure(code).map_or(result, Err),
            }
        }
        match result {
            Err(Marker::BreakNative) if setup.native_frames == NativeFrames::None => {
                self.recorder.mark(Marker::NoJavaFrame)
            }
            Err(marker) => self.recorder.mark(marker),
            Ok(()) if self.recorder.depth() == start => self.recorder.mark(Marker::NoJavaFrame),
            Ok(()) => {}
        }
    }

    fn push_roots(&mut self, &Observation { event, tid, .. }: &Observation) {
        let extras = Extras(EXTRAS.load(Relaxed));
        if extras.has(Extra::Policy)
            && tid != 0
            && let Some(policy) = os::threads::policy(tid)
        {
            self.recorder.push_number(Extra::Policy, policy.into());
        }
        // Only these samples are sure to be taken by their own thread, as it runs.
        if extras.has(Extra::Cpu)
            && matches!(event, Event::Cpu | Event::Counter)
            && let Some(cpu) = os::threads::current_cpu()
        {
            self.recorder.push_number(Extra::Cpu, cpu.into());
        }
    }

    /// Whether the calling thread, whose slot this is, is so near a stack overflow that a walk could end the process.
    fn is_short_of_stack(&self, slot: Option<&Slot>) -> bool {
        let Setup { memory, jvm, .. } = self.shared.walking.setup;
        let thread = jvm.zip(slot.and_then(Slot::java_thread));
        let stack = thread.and_then(|(jvm, thread)| jvm.thread.stack(memory, thread));
        stack.is_some_and(|stack| Address::of(&raw const slot) - stack.start < self.shared.stack_reserve)
    }

    pub fn walking(&self) -> &Walking {
        &self.shared.walking
    }

    /// Pushes frames that JVMTI gave.
    pub fn push_traced(&mut self, frames: &[CallFrame]) {
        let walking = &self.shared.walking;
        walk::fallback::push_frames(
            &mut self.recorder,
            walking.setup.memory,
            walking.methods_behind_ids(),
            frames,
        );
        if frames.is_empty() {
            self.recorder.mark(Marker::NoJavaFrame);
        }
    }

    /// Pushes the stack of another thread, which is blocked.
    pub fn walk_blocked(&mut self, registers: &Registers, slot: &Slot) -> Option<Waiting<'static>> {
        let Setup { memory, jvm, cpu, .. } = self.shared.walking.setup;
        let pc = if cpu == Cpu::Arm {
            walk::arm::with_instruction_set(memory, registers.pc)
        } else {
            registers.pc
        };
        let registers = &Registers { pc, ..*registers };
        // An emulator's kernel reports the emulator's registers, and then only the JVM's anchor is left.
        let is_ours = self.libraries.contains(pc) || jvm.is_some_and(|jvm| jvm.code.contains(pc));
        self.walk(Origin::Stopped(if is_ours { registers } else { &Registers::NONE }), Some(slot));
        Waiting::new(memory, jvm?, slot.java_thread()?, self.caches.stack_end?)
    }
}
