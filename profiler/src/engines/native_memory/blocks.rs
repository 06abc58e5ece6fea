//! The addresses of sampled blocks. A block keeps its slot until its free is recorded, so no free is ever lost.
//!
//! An address has a bucket, one cache line, in each of a few ever larger tables, and goes to the next table when its
//! bucket is full. Threads change slots with single atomic steps.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::*};

use pyrite_core::os::memory::Address;

use super::STATE;

/// The low bits of an address are free for a slot's state. With neither, the block is in use.
const FREED: usize = 1;
const CLAIMED: usize = 2;

const SLOTS: usize = 64 / size_of::<usize>() - 1;

#[repr(align(64))]
struct Bucket {
    has_overflowed: AtomicUsize,
    slots: [AtomicUsize; SLOTS],
}

pub struct Tables {
    /// Of 1, 4, 16 and 64 MiB. They are never unmapped, since a hook may be reading one at any time.
    all: [OnceLock<&'static [Bucket]>; 4],
    /// How many of them are in use.
    count: AtomicUsize,
    capacity: AtomicUsize,
    occupied: AtomicUsize,
    /// Slots that are `FREED`.
    pending: AtomicUsize,
}

impl Tables {
    pub const fn new() -> Self {
        let [count, capacity, occupied, pending] = [const { AtomicUsize::new(0) }; 4];
        Self { all: [const { OnceLock::new() }; 4], count, capacity, occupied, pending }
    }
}

/// A slot that no other thread finds until it is given one of its other states.
#[must_use]
pub struct Claim {
    slot: &'static AtomicUsize,
    pub block: Address,
}

/// Readies as many empty tables as fit in `bytes`. Returns false if there is no memory for one.
pub fn open(bytes: usize) -> bool {
    close();
    let (mut count, mut buckets) = (0, 0);
    for (table, length) in STATE.blocks.all.iter().zip([1 << 14, 1 << 16, 1 << 18, 1 << 20]) {
        let fits = count == 0 || (buckets + length) * size_of::<Bucket>() <= bytes;
        let Some(mapped) = fits.then(|| table.get().copied().or_else(|| map(length))).flatten() else {
            break;
        };
        table.get_or_init(|| mapped);
        (count, buckets) = (count + 1, buckets + length);
    }
    STATE.blocks.capacity.store(buckets * SLOTS, Relaxed);
    STATE.blocks.count.store(count, Release);
    count > 0
}

fn map(length: usize) -> Option<&'static [Bucket]> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, aligned and never unmapped, and zeros are empty buckets.
    unsafe {
        let start = libc::mmap64(std::ptr::null_mut(), length * size_of::<Bucket>(), access, flags, -1, 0);
        (start != libc::MAP_FAILED).then(|| {
            // Like our allocator's, it is marked as ours.
            libc::madvise(start, length * size_of::<Bucket>(), libc::MADV_RANDOM);
            std::slice::from_raw_parts(start.cast(), length)
        })
    }
}

/// Forgets every block, and gives the tables' pages back.
pub fn close() {
    STATE.blocks.count.store(0, Release);
    for table in STATE.blocks.all.iter().map_while(OnceLock::get) {
        // SAFETY: the table is a private mapping of atomics, which this only sets to zero.
        if unsafe {
            libc::madvise(table.as_ptr().cast_mut().cast(), size_of_val(*table), libc::MADV_DONTNEED)
        } != 0
        {
            // The process has locked its memory.
            let words = table.iter().flat_map(|bucket| bucket.slots.iter().chain([&bucket.has_overflowed]));
            words.for_each(|word| word.store(0, Relaxed));
        }
    }
    STATE.blocks.occupied.store(0, Relaxed);
    STATE.blocks.pending.store(0, Relaxed);
}

fn tables() -> impl Iterator<Item = &'static [Bucket]> {
    STATE.blocks.all.iter().take(STATE.blocks.count.load(Acquire)).map_while(|table| table.get().copied())
}

#[inline]
fn buckets(block: Address) -> impl Iterator<Item = &'static Bucket> {
    let hash = block.0.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    tables().filter_map(move |table| table.get((hash >> (64 - table.len().ilog2())) as usize))
}

/// How often to halve the chance of sampling a block, so that the tables never fill. It rises from a quarter full.
pub fn halvings() -> u32 {
    let (occupied, quarter) = (STATE.blocks.occupied.load(Relaxed), STATE.blocks.capacity.load(Relaxed) / 4);
    if occupied <= quarter { 0 } else { (1 + (occupied - quarter) / (quarter / 20).max(1)) as u32 }
}

/// Takes a slot for a new block. `None` if all its buckets are full.
pub fn insert(block: Address) -> Option<Claim> {
    for bucket in buckets(block) {
        if let Some(claim) = bucket.slots.iter().find_map(|slot| Claim::take(slot, 0, block)) {
            STATE.blocks.occupied.fetch_add(1, Relaxed);
            return Some(claim);
        }
        bucket.has_overflowed.store(1, Relaxed);
    }
    None
}

/// The slot of a block that is in use, if it was sampled.
#[inline]
pub fn claim(block: Address) -> Option<Claim> {
    find(block, block.0 as usize)
}

/// The slot of an earlier block at this address, if its free is still to be recorded.
pub fn claim_freed(block: Address) -> Option<Claim> {
    let claim = (pending() > 0).then(|| find(block, block.0 as usize | FREED))??;
    uncount(&STATE.blocks.pending);
    Some(claim)
}

#[inline]
fn find(block: Address, value: usize) -> Option<Claim> {
    for bucket in buckets(block) {
        let claim = bucket.slots.iter().find_map(|slot| Claim::take(slot, value, block));
        if claim.is_some() || bucket.has_overflowed.load(Relaxed) == 0 {
            return claim;
        }
    }
    None
}

/// The number of frees that are still to be recorded.
pub fn pending() -> usize {
    STATE.blocks.pending.load(Relaxed)
}

/// Empties the slots of freed blocks, one for each item. Each comes with a time after its block's, and before
/// that of the next block at its address.
pub fn take_freed(now: impl Fn() -> u64) -> impl Iterator<Item = (Address, u64)> {
    let slots = tables().flatten().take_while(|_| pending() > 0).flat_map(|bucket| &bucket.slots);
    slots.filter_map(move |slot| {
        let value = Some(slot.load(Relaxed)).filter(|value| value & FREED != 0)?;
        let (block, before) = (Address((value & !FREED) as u64), now());
        slot.compare_exchange(value, 0, AcqRel, Relaxed).ok()?;
        uncount(&STATE.blocks.pending);
        uncount(&STATE.blocks.occupied);
        // The slot may have served another block at this address since `before`, and a third may be there by `after`.
        let after = now();
        let mut slots = buckets(block).flat_map(|bucket| &bucket.slots);
        let is_reused = slots.any(|slot| slot.load(Acquire) & !(FREED | CLAIMED) == block.0 as usize);
        Some((block, if is_reused { before } else { after }))
    })
}

/// A hook that outlasts its recording finds the counters at zero.
fn uncount(counter: &AtomicUsize) {
    _ = counter.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
}

impl Claim {
    #[inline]
    fn take(slot: &'static AtomicUsize, expected: usize, block: Address) -> Option<Self> {
        let is_taken = slot.load(Acquire) == expected
            && slot.compare_exchange(expected, block.0 as usize | CLAIMED, AcqRel, Relaxed).is_ok();
        is_taken.then_some(Self { slot, block })
    }

    /// The block is in use.
    pub fn keep(self) {
        self.set(self.block.0 as usize);
    }

    /// The block is gone, and nothing is left to record of it.
    pub fn remove(self) {
        self.set(0);
        uncount(&STATE.blocks.occupied);
    }

    /// The block is freed, and the collector is to record that.
    pub fn defer_free(self) {
        STATE.blocks.pending.fetch_add(1, Relaxed);
        self.set(self.block.0 as usize | FREED);
    }

    /// Does nothing if the tables were emptied meanwhile.
    fn set(&self, value: usize) {
        _ = self.slot.compare_exchange(self.block.0 as usize | CLAIMED, value, Release, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_free_of_a_sampled_block_comes_out_once() {
        let _alone = pyrite_core::os::lock(&crate::tests::ALONE);
        let blocks = || (1..=300_000).map(|index| Address(index * 48));
        assert!(open(32 << 20));
        blocks().for_each(|block| insert(block).unwrap().keep());
        assert!(claim(Address(8)).is_none() && halvings() == 0);

        for (index, block) in blocks().enumerate() {
            let claimed = claim(block).unwrap();
            if index % 3 == 0 {
                claimed.remove()
            } else {
                claimed.defer_free()
            }
            assert!(claim(block).is_none());
        }
        claim_freed(Address(96)).unwrap().remove();
        assert!(claim_freed(Address(48)).is_none() && pending() == 199_999);
        let mut freed: Vec<_> = take_freed(|| 0).map(|(block, _)| block).collect();
        freed.sort();
        assert!(freed.into_iter().eq(blocks().enumerate().filter(|it| it.0 % 3 != 0).map(|it| it.1).skip(1)));
        assert_eq!((pending(), STATE.blocks.occupied.load(Relaxed)), (0, 0));

        assert!(open(0));
        blocks().take(STATE.blocks.capacity.load(Relaxed) / 3).filter_map(insert).for_each(Claim::keep);
        assert!(halvings() > 4);
        close();
    }
}
