//! What a signal handler may know about a thread, found by its id.
//!
//! A thread-local would do, but reading one from a loaded library can call `malloc`. Slots are never
//! freed, only reused, so a handler needs no lock to follow them.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use pyrite_core::os::memory::Address;
use pyrite_core::os::{self, Tid};

use super::pace::Pace;

/// What an engine keeps for each thread. It stays with the slot, for the next thread that gets that.
pub trait ThreadState: Any + Send + Sync {
    /// Accounts for what is pending, and resets the state, since the thread will take no more samples.
    fn end(&self, tid: Tid);
}

#[derive(Default)]
pub struct Slot {
    /// 0 while the slot is free.
    tid: AtomicU32,
    java_thread: AtomicUsize,
    jni: AtomicUsize,
    /// The thread was blocked when we sent it the signal that is on its way.
    pub was_woken: AtomicBool,
    /// It exists to run virtual threads.
    pub is_carrier: AtomicBool,
    pub pace: Pace,
    /// One for each type.
    states: [OnceLock<Box<dyn ThreadState>>; 4],
    next: OnceLock<&'static Slot>,
}

static BUCKETS: [OnceLock<&'static Slot>; 1021] = [const { OnceLock::new() }; 1021];

fn bucket(tid: Tid) -> &'static OnceLock<&'static Slot> {
    &BUCKETS[tid as usize % BUCKETS.len()]
}

fn chain(tid: Tid) -> impl Iterator<Item = &'static Slot> {
    std::iter::successors(bucket(tid).get().copied(), |slot| slot.next.get().copied())
}

impl Slot {
    /// Safe in a signal handler.
    pub fn of(tid: Tid) -> Option<&'static Self> {
        chain(tid).find(|slot| slot.tid.load(Ordering::Acquire) == tid)
    }

    /// A slot for a thread that has none.
    pub(super) fn claim(tid: Tid) -> &'static Self {
        static CLAIMING: Mutex<()> = Mutex::new(());
        let _alone = os::lock(&CLAIMING);
        let slot = chain(tid).find(|slot| slot.tid.load(Ordering::Acquire) == 0).unwrap_or_else(|| {
            let end = chain(tid).last().map_or(bucket(tid), |last| &last.next);
            *end.get_or_init(|| Box::leak(Box::default()))
        });
        slot.set_java(Address::NULL, Address::NULL);
        slot.was_woken.store(false, Ordering::Relaxed);
        slot.is_carrier.store(false, Ordering::Relaxed);
        slot.tid.store(tid, Ordering::Release);
        slot
    }

    fn tid(&self) -> Tid {
        self.tid.load(Ordering::Acquire)
    }

    pub(super) fn release(&self) {
        self.states.iter().map_while(OnceLock::get).for_each(|state| state.end(self.tid()));
        self.tid.store(0, Ordering::Release);
    }

    /// An engine's state, if [`Self::state_or_default`] has made it. Safe in a signal handler.
    #[inline]
    pub fn state<T: ThreadState>(&self) -> Option<&T> {
        self.states.iter().map_while(OnceLock::get).find_map(|state| (&**state as &dyn Any).downcast_ref())
    }

    pub fn state_or_default<T: ThreadState + Default>(&self) -> &T {
        let mut states = self.states.iter().map(|cell| cell.get_or_init(|| Box::new(T::default())));
        states
            .find_map(|state| (&**state as &dyn Any).downcast_ref())
            .expect("a slot has room for each engine's state")
    }

    /// The `JavaThread*` and the `JNIEnv*`; null for a thread that is not, or no longer, a Java thread.
    pub(super) fn set_java(&self, java_thread: Address, jni: Address) {
        self.java_thread.store(java_thread.0 as usize, Ordering::Release);
        self.jni.store(jni.0 as usize, Ordering::Release);
    }

    pub fn java_thread(&self) -> Option<Address> {
        Address(self.java_thread.load(Ordering::Acquire) as u64).non_null()
    }

    pub fn jni(&self) -> Option<Address> {
        Address(self.jni.load(Ordering::Acquire) as u64).non_null()
    }
}
