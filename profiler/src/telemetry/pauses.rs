//! The collector's pauses, for the recordings that have a timeline.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use pyrite_core::hotspot::jvmti::{Callback, Capability, Event, Jvmti};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os::{self, clock};
use pyrite_formats::Profile;
use pyrite_formats::model::{Note, NoteKind};

/// Far more than fit between two writes of a file.
const MOST_KEPT: usize = 2048;
const EVENTS: [Event; 2] = [Event::GarbageCollectionStart, Event::GarbageCollectionFinish];

static JVMTI: OnceLock<Option<Jvmti>> = OnceLock::new();
/// When the present pause began, or 0.
static BEGAN: AtomicU64 = AtomicU64::new(0);
/// The paused JVM waits for this lock, so no call into the JVM is made under it.
static RECENT: Mutex<Recent> = Mutex::new(Recent { pauses: VecDeque::new(), count: 0, listeners: 0 });

struct Recent {
    pauses: VecDeque<Pause>,
    /// Of all so far.
    count: u64,
    listeners: usize,
}

#[derive(Clone, Copy)]
struct Pause {
    /// Since the epoch.
    end_nanos: u64,
    duration_nanos: u64,
}

/// Pauses are recorded for as long as one of these exists. Commands make and drop them one at a time.
pub struct Pauses {
    seen: u64,
}

impl Pauses {
    pub fn listen() -> Self {
        let mut recent = os::lock(&RECENT);
        if recent.listeners == 0 {
            _ = recent.pauses.try_reserve_exact(MOST_KEPT);
        }
        recent.listeners += 1;
        let seen = recent.count;
        drop(recent);
        set_enabled(true);
        Self { seen }
    }

    /// Adds those since the last call.
    pub fn note(&mut self, profile: &mut Profile) {
        let recent = os::lock(&RECENT);
        let unseen = recent.count - std::mem::replace(&mut self.seen, recent.count);
        for pause in recent.pauses.iter().skip(recent.pauses.len().saturating_sub(unseen as usize)) {
            let time_nanos = pause.end_nanos.wrapping_sub(profile.start_nanos);
            profile
                .notes
                .push(Note { time_nanos, kind: NoteKind::GcPause { duration_nanos: pause.duration_nanos } });
        }
    }
}

impl Drop for Pauses {
    fn drop(&mut self) {
        let mut recent = os::lock(&RECENT);
        recent.listeners -= 1;
        if recent.listeners == 0 {
            recent.pauses = VecDeque::new();
            drop(recent);
            set_enabled(false);
        }
    }
}

/// Grows with each pause that is recorded.
pub fn count() -> u64 {
    os::lock(&RECENT).count
}

/// A JVM that refuses only goes without pauses in its recording.
fn set_enabled(is_enabled: bool) {
    let Some(vm) = Vm::get() else { return };
    let create = || {
        let callbacks =
            [Callback::GarbageCollectionStart(on_start), Callback::GarbageCollectionFinish(on_finish)];
        vm.new_jvmti(&callbacks)
            .ok()
            .filter(|jvmti| jvmti.acquire(Capability::GarbageCollectionEvents).is_ok())
    };
    vm.with_jni(|_| JVMTI.get_or_init(create).map(|jvmti| jvmti.set_enabled(&EVENTS, is_enabled)));
}

extern "system" fn on_start(_: Jvmti) {
    BEGAN.store(clock::monotonic_nanos(), Relaxed);
}

extern "system" fn on_finish(_: Jvmti) {
    let began @ 1.. = BEGAN.swap(0, Relaxed) else { return };
    let pause = Pause {
        end_nanos: clock::epoch_nanos(),
        duration_nanos: clock::monotonic_nanos().saturating_sub(began),
    };
    let Recent { pauses, count, .. } = &mut *os::lock(&RECENT);
    // It never grows here.
    if pauses.len() < pauses.capacity() || pauses.pop_front().is_some() {
        pauses.push_back(pause);
        *count += 1;
    }
}
