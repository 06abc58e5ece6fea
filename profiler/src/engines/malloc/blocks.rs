//! The addresses of sampled blocks, so that only their frees are recorded.
//!
//! Each address has one bucket, a cache line, which threads change with single atomic steps. A bucket that
//! has overflowed claims every address from then on: a needless free is harmless, but a missed one is a leak.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::os::memory::Address;

#[repr(align(64))]
struct Bucket {
    has_overflowed: AtomicUsize,
    blocks: [AtomicUsize; 64 / size_of::<usize>() - 1],
}

const BITS: u32 = 14;
static BUCKETS: [Bucket; 1 << BITS] =
    [const { Bucket { has_overflowed: AtomicUsize::new(0), blocks: [const { AtomicUsize::new(0) }; _] } }; _];

#[inline]
fn bucket(block: Address) -> &'static Bucket {
    &BUCKETS[(block.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BITS)) as usize]
}

pub fn insert(block: Address) {
    let bucket = bucket(block);
    if !bucket.blocks.iter().any(|slot| slot.compare_exchange(0, block.0 as usize, Relaxed, Relaxed).is_ok())
    {
        bucket.has_overflowed.store(1, Relaxed);
    }
}

/// Whether the block may have been sampled. Only its owner frees it, so nobody races for its slot.
#[inline]
pub fn remove(block: Address) -> bool {
    let bucket = bucket(block);
    let slot = bucket.blocks.iter().find(|slot| slot.load(Relaxed) == block.0 as usize);
    slot.map(|slot| slot.store(0, Relaxed)).is_some() || bucket.has_overflowed.load(Relaxed) != 0
}

pub fn clear() {
    // Pages that were never written stay out of resident memory.
    let words = BUCKETS.iter().flat_map(|bucket| bucket.blocks.iter().chain([&bucket.has_overflowed]));
    words.filter(|word| word.load(Relaxed) != 0).for_each(|word| word.store(0, Relaxed));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_sampled_block_is_missed_however_many_there_are() {
        let blocks = |count: u64| (1..=count).map(|index| Address(index * 48));
        blocks(1000).for_each(insert);
        assert!(!remove(Address(8)));
        assert!(blocks(1000).all(remove));
        assert!(!blocks(1000).any(remove));
        blocks(500_000).for_each(insert);
        assert!(blocks(500_000).all(remove));
        clear();
        assert!(!blocks(500_000).any(remove));
    }
}
