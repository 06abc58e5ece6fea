//! The extents of the recorded mappings, since `munmap` may take any part of one, or several at once.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::*};

/// Past this many, a mapping ends only when its very start is unmapped.
const MOST: usize = 1 << 14;
const FREE: usize = 0;
const CLAIMED: usize = 1;

/// Each is a start and an end.
static SLOTS: [[AtomicUsize; 2]; MOST] = [const { [const { AtomicUsize::new(FREE) }; 2] }; MOST];
/// The slots beyond have never been used.
static USED: AtomicUsize = AtomicUsize::new(0);

fn used() -> impl Iterator<Item = &'static [AtomicUsize; 2]> {
    SLOTS.iter().take(USED.load(Acquire))
}

pub fn clear() {
    used().for_each(|[start, _]| start.store(FREE, Relaxed));
}

pub fn insert(range: Range<usize>) {
    let claim = |start: &AtomicUsize| {
        start.load(Relaxed) == FREE && start.compare_exchange(FREE, CLAIMED, Acquire, Relaxed).is_ok()
    };
    if let Some((index, [start, end])) = SLOTS.iter().enumerate().find(|(_, [start, _])| claim(start)) {
        end.store(range.end, Relaxed);
        start.store(range.start, Release);
        USED.fetch_max(index + 1, Release);
    }
}

/// Takes out the ranges that overlap this one.
pub fn take_overlapping(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    used().filter_map(move |[start, end]| {
        let found = start.load(Acquire)..end.load(Relaxed);
        let overlaps = found.start > CLAIMED && found.start < range.end && range.start < found.end;
        (overlaps && start.compare_exchange(found.start, FREE, AcqRel, Relaxed).is_ok()).then_some(found)
    })
}
