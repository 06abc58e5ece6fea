//! Each thread's [`Tags`], where a signal handler can read them.
//!
//! They outlive a recording, unlike a `Slot`, since a scope may span a stop and a start.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*, fence};

use pyrite_core::hotspot::jni::Object;
use pyrite_core::os::{self, Tid, clock};
use pyrite_core::store::labels::Tags;
use pyrite_core::store::{Observation, ThreadKey};

use super::virtual_tags;

/// Written by its own thread, except in [`replace_labels`]. Never freed, only reused.
#[derive(Default)]
struct Cell {
    /// 0 while the cell is free.
    tid: AtomicU32,
    /// Odd during a change.
    version: AtomicU32,
    words: [AtomicU64; 4],
    /// The Java id of the virtual thread that is mounted, while `mounts` follows those.
    mounted: AtomicU64,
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
        self.0.mounted.store(0, Relaxed);
        self.0.tid.store(0, Release);
    }
}

/// Notes that a thread is being sampled, and returns its tags. Safe in a signal handler.
pub fn sampled(&Observation { tid, time_nanos, .. }: &Observation) -> Tags {
    let Some(cell) = Cell::of(tid) else { return Tags::default() };
    cell.last_sample.store(time_nanos.wrapping_sub(clock::lead_over_java()), Relaxed);
    Tags { virtual_thread: cell.mounted.load(Relaxed), ..cell.read() }
}

/// The calling thread, with the virtual thread that it runs if that is known.
pub fn own_thread() -> ThreadKey {
    let tid = os::threads::current();
    ThreadKey { tid, virtual_thread: Cell::of(tid).map_or(0, |cell| cell.mounted.load(Relaxed)) }
}

pub(super) fn set_mounted(virtual_thread: u64) {
    _ = OWN.try_with(|Owned(cell)| cell.mounted.store(virtual_thread, Relaxed));
}

pub(super) fn forget_mounted() {
    let chain =
        |bucket: &'static OnceLock<&Cell>| std::iter::successors(bucket.get(), |cell| cell.next.get());
    BUCKETS.iter().flat_map(chain).for_each(|cell| cell.mounted.store(0, Relaxed));
}

/// When the calling thread was last sampled, by `System.nanoTime`; 0 until a sample follows its first call.
pub fn own_last_sample() -> Option<&'static AtomicU64> {
    OWN.try_with(|&Owned(cell)| &cell.last_sample).ok()
}

/// Changes the calling thread's tags.
#[inline]
pub fn update(is_virtual: bool, change: impl FnOnce(&mut Tags)) {
    // Tags left on a carrier would go to the next virtual thread, which is worse than none.
    let storage = if is_virtual { virtual_tags::storage() } else { None };
    if is_virtual && storage.is_none() {
        return;
    }
    let _ = OWN.try_with(|Owned(cell)| {
        let mut tags = cell.read();
        change(&mut tags);
        cell.write(tags);
        if let Some(jvmti) = storage {
            virtual_tags::store(jvmti, &Object::NULL, tags);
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
        Tags {
            labels: ids as u32,
            span_name: (ids >> 32) as u32,
            span_id,
            trace_id: [high, low],
            virtual_thread: 0,
        }
    }

    #[inline]
    fn write(&self, Tags { labels, span_name, span_id, trace_id: [high, low], .. }: Tags) {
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

/// Gives the calling carrier the tags of its virtual thread.
pub(super) fn lend(tags: Tags) {
    _ = OWN.try_with(|Owned(cell)| cell.write(tags));
}
