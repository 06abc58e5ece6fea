//! Each thread's [`Tags`], where a signal handler can read them.
//!
//! They outlive a recording, unlike a `Slot`, since a scope may span a stop and a start. A virtual
//! thread keeps its tags in JVMTI's thread-local storage, and lends them to each carrier in turn.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*, fence};

use pyrite_core::hotspot::jni::{Jni, Object};
use pyrite_core::hotspot::jvmti::{Callback, Capability, Event, Jvmti};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os::memory::Address;
use pyrite_core::os::{self, Tid, clock};
use pyrite_core::store::Observation;
use pyrite_core::store::labels::Tags;

use crate::log::log;

/// Written by its own thread, except in [`replace_labels`]. Never freed, only reused.
#[derive(Default)]
struct Cell {
    /// 0 while the cell is free.
    tid: AtomicU32,
    /// Odd during a change.
    version: AtomicU32,
    words: [AtomicU64; 4],
    /// Written by whoever samples the thread.
    last_sample: AtomicU64,
    next: OnceLock<&'static Cell>,
}

static BUCKETS: [OnceLock<&'static Cell>; 509] = [const { OnceLock::new() }; 509];

struct Owned(&'static Cell);

// Only the thread's own JNI calls use it. In a loaded library, reading one can call `malloc`.
thread_local! {
    static OWN: Owned = Owned(Cell::claim(os::threads::current()));
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.write(Tags::default());
        self.0.tid.store(0, Release);
    }
}

/// Notes that a thread is being sampled, and returns its tags. Safe in a signal handler.
pub fn sampled(&Observation { tid, time_nanos, .. }: &Observation) -> Tags {
    let Some(cell) = Cell::of(tid) else { return Tags::default() };
    cell.last_sample.store(time_nanos.wrapping_sub(clock::lead_over_java()), Relaxed);
    cell.read()
}

/// When the calling thread was last sampled, by `System.nanoTime`; 0 until a sample follows its first call.
pub fn own_last_sample() -> Option<&'static AtomicU64> {
    OWN.try_with(|&Owned(cell)| &cell.last_sample).ok()
}

/// Changes the calling thread's tags.
#[inline]
pub fn update(is_virtual: bool, change: impl FnOnce(&mut Tags)) {
    // Tags left on a carrier would go to the next virtual thread, which is worse than none.
    let storage = if is_virtual { virtual_threads() } else { None };
    if is_virtual && storage.is_none() {
        return;
    }
    let _ = OWN.try_with(|Owned(cell)| {
        let mut tags = cell.read();
        change(&mut tags);
        cell.write(tags);
        if let Some(jvmti) = storage {
            store_tags(jvmti, &Object::NULL, tags);
        }
    });
}

/// Changes the labels of a platform thread, if it still has the `old` ones. A change that the thread makes itself at the
/// same moment wins.
pub fn replace_labels(tid: Tid, old: u32, new: u32) {
    let replace = |ids: u64| (ids as u32 == old).then_some(ids >> 32 << 32 | u64::from(new));
    if let Some(cell) = Cell::of(tid) {
        _ = cell.words[0].try_update(Relaxed, Relaxed, replace);
    }
}

impl Cell {
    fn of(tid: Tid) -> Option<&'static Self> {
        let chain =
            std::iter::successors(BUCKETS[tid as usize % BUCKETS.len()].get(), |cell| cell.next.get());
        chain.copied().find(|cell| cell.tid.load(Acquire) == tid)
    }

    fn claim(tid: Tid) -> &'static Self {
        let mut link = &BUCKETS[tid as usize % BUCKETS.len()];
        loop {
            let cell = *link.get_or_init(|| Box::leak(Box::default()));
            if cell.tid.compare_exchange(0, tid, AcqRel, Relaxed).is_ok() {
                cell.last_sample.store(0, Relaxed);
                return cell;
            }
            link = &cell.next;
        }
    }

    /// A sample in the midst of a change gets no tags rather than mixed ones.
    #[inline]
    fn read(&self) -> Tags {
        let version = self.version.load(Acquire);
        let [ids, span_id, high, low] = self.words.each_ref().map(|word| word.load(Relaxed));
        fence(Acquire);
        if version % 2 == 1 || self.version.load(Relaxed) != version {
            return Tags::default();
        }
        Tags { labels: ids as u32, span_name: (ids >> 32) as u32, span_id, trace_id: [high, low] }
    }

    #[inline]
    fn write(&self, Tags { labels, span_name, span_id, trace_id: [high, low] }: Tags) {
        let version = self.version.load(Relaxed);
        self.version.store(version.wrapping_add(1), Relaxed);
        fence(Release);
        for (word, value) in
            self.words.iter().zip([u64::from(span_name) << 32 | u64::from(labels), span_id, high, low])
        {
            word.store(value, Relaxed);
        }
        self.version.store(version.wrapping_add(2), Release);
    }
}

/// Mount events slow every switch of virtual threads, so they begin only with the first tag on one.
fn virtual_threads() -> Option<Jvmti> {
    static JVMTI: OnceLock<Option<Jvmti>> = OnceLock::new();
    let follow = || {
        let jvmti = Vm::get()?.new_jvmti(&[Callback::VirtualThreadEnd(on_end)]).ok()?;
        jvmti.acquire(Capability::VirtualThreads).ok()?;
        jvmti.set_enabled(&[Event::VirtualThreadEnd], true).ok()?;
        jvmti.follow_mounts(Some([on_mount, on_unmount]))?;
        Some(jvmti)
    };
    Vm::get()?;
    *JVMTI.get_or_init(|| {
        follow().or_else(|| {
            log!(
                Warn,
                "This JVM does not report the mounts of virtual threads, so their samples get no labels"
            );
            None
        })
    })
}

/// Replaces what a virtual thread keeps. Only that thread, or its carrier at its end, does this.
fn store_tags(jvmti: Jvmti, thread: &Object, tags: Tags) {
    let old = jvmti.thread_storage(thread).cast::<Tags>();
    let new = if tags == Tags::default() { std::ptr::null_mut() } else { Box::into_raw(Box::new(tags)) };
    let unused = if jvmti.set_thread_storage(thread, Address::of(new)).is_ok() { old } else { new };
    if !unused.is_null() {
        // SAFETY: it came from `Box::into_raw` above, and the storage does not refer to it.
        drop(unsafe { Box::from_raw(unused) });
    }
}

fn lend(tags: Tags) {
    os::catch_panic(|| OWN.try_with(|Owned(cell)| cell.write(tags)));
}

extern "system" fn on_mount(jvmti: Jvmti) {
    // SAFETY: the storage is null or a box that `store_tags` made, which only this thread frees.
    lend(unsafe { jvmti.thread_storage(&Object::NULL).cast::<Tags>().as_ref() }.copied().unwrap_or_default());
}

extern "system" fn on_unmount(_: Jvmti) {
    lend(Tags::default());
}

extern "system" fn on_end(jvmti: Jvmti, _: Jni, thread: Object) {
    os::catch_panic(|| store_tags(jvmti, &thread, Tags::default()));
    lend(Tags::default());
}
