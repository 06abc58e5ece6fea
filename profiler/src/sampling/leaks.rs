//! Completes a report of native leaks with an account of the growth in resident memory.
//!
//! The kernel tells what is resident in each mapping, and the mapping's looks tell whose it is. Allocators' mappings
//! are left to the blocks that are still held, so what an allocator keeps in reserve is unexplained.

use std::ops::Range;

use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os;
use pyrite_core::os::resident::{self, Mapping, PageMap};
use pyrite_formats::Profile;
use pyrite_formats::model::{Detail, Event, MemoryAccount, Sample};

/// Blocks of this last part of the time have had no chance to be freed. It is the default of `jfrconv` too.
const TAIL_PERCENT: u64 = 10;

pub struct Leaks {
    start: Option<MemoryAccount>,
    /// Once the recording has stopped.
    last: Option<MemoryAccount>,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    JavaHeap,
    Jvm,
    File,
    Stack,
    Profiler,
    /// An allocator, or whoever called `mmap`.
    Other,
}

impl Leaks {
    pub fn start() -> Self {
        Self { start: measure(&Profile::default()), last: None }
    }

    pub fn stop(&mut self, profile: &Profile) {
        self.last = self.growth(profile);
    }

    pub fn complete(&self, profile: &mut Profile) {
        profile.has_only_leaks = true;
        profile.memory = self.last.or_else(|| self.growth(profile));
        let tail_start = profile.duration_nanos / 100 * (100 - TAIL_PERCENT);
        for series in profile.series.iter_mut().filter(|series| series.event == Event::Malloc) {
            series.samples.retain(|block| block.time_nanos <= tail_start);
        }
    }

    fn growth(&self, profile: &Profile) -> Option<MemoryAccount> {
        let (before, now) = (self.start?, measure(profile)?);
        Some(MemoryAccount {
            total: now.total - before.total,
            java_heap: now.java_heap - before.java_heap,
            jvm: now.jvm - before.jvm,
            malloc: now.malloc,
            mappings: now.mappings - before.mappings,
            stacks: now.stacks - before.stacks,
            profiler: now.profiler - before.profiler,
        })
    }
}

/// What is resident now. `profile` has the blocks that are held.
fn measure(profile: &Profile) -> Option<MemoryAccount> {
    let (all, heap) = (resident::mappings().ok()?, Vm::get().and_then(Vm::heap).unwrap_or_default());
    let owners: Vec<_> = (0..all.len()).map(|index| owner(&all, index, &heap)).collect();
    let mut account = MemoryAccount::default();
    for (mapping, &owner) in all.iter().zip(&owners) {
        account.total += mapping.resident_bytes as i64;
        charge(&mut account, owner, mapping.resident_bytes as i64);
    }
    let page_map = PageMap::open().ok();
    let blocks = profile.series.iter().filter(|series| series.event == Event::Malloc);
    for block in blocks.flat_map(|series| &series.samples) {
        let Detail::NativeMemory { address, size } = block.detail else { continue };
        let index = all.partition_point(|mapping| mapping.range.end <= address);
        let (owner, is_mapping) =
            (owners.get(index).copied().unwrap_or(Owner::Other), is_mapping(profile, block));
        if is_mapping && owner != Owner::Other {
            continue;
        }
        // A small block shares its page with the allocator's own records, so it is as good as resident.
        let pages = page_map.as_ref().filter(|_| size >= os::page_size());
        let share = pages.and_then(|pages| pages.share(address..address + size).ok()).unwrap_or(1.0);
        let bytes = (block.weight as f64 * share) as i64;
        *(if is_mapping { &mut account.mappings } else { &mut account.malloc }) += bytes;
        // The kernel may have joined the block's mapping with a neighbour.
        charge(&mut account, owner, -bytes);
    }
    Some(account)
}

fn is_mapping(profile: &Profile, block: &Sample) -> bool {
    profile
        .frames(block.stack)
        .next()
        .is_some_and(|leaf| profile.method(leaf.method).name.ends_with("map_hook"))
}

fn charge(account: &mut MemoryAccount, owner: Owner, bytes: i64) {
    match owner {
        Owner::JavaHeap => account.java_heap += bytes,
        Owner::Jvm => account.jvm += bytes,
        Owner::File => account.mappings += bytes,
        Owner::Stack => account.stacks += bytes,
        Owner::Profiler => account.profiler += bytes,
        Owner::Other => {}
    }
}

fn owner(all: &[Mapping], index: usize, heap: &Range<u64>) -> Owner {
    const LARGEST_GUARD: u64 = 1 << 20;
    let mapping = &all[index];
    let below =
        index.checked_sub(1).map(|index| &all[index]).filter(|it| it.range.end == mapping.range.start);
    let above = all.get(index + 1).filter(|it| it.range.start == mapping.range.end);
    let is_closed = |it: &&Mapping| it.access == "---p" && it.name.is_empty();
    // `nr` is address space without swap behind it. The JVM commits by mapping anew, and glibc by opening the access.
    let is_reserve = |it: &Mapping| it.has_flag("nr");
    let name = mapping.name.rsplit('/').next().unwrap_or_default();
    if heap.contains(&mapping.range.start) || name.starts_with("memfd:java_heap") {
        Owner::JavaHeap
    } else if ["libjvm.so", "modules"].contains(&name) || name.ends_with(".jsa") {
        Owner::Jvm
    } else if name.starts_with("libasyncProfiler") || name.is_empty() && mapping.has_flag("rr") {
        Owner::Profiler
    } else if mapping.name.starts_with('/') {
        Owner::File
    } else if name == "[stack]" {
        Owner::Stack
    } else if !name.is_empty() || is_reserve(mapping) {
        Owner::Other
    } else if below
        .filter(is_closed)
        .is_some_and(|it| !is_reserve(it) && it.range.end - it.range.start <= LARGEST_GUARD)
    {
        Owner::Stack
    } else if Vm::get().is_some()
        && (mapping.access == "rwxp" || above.filter(is_closed).is_some_and(is_reserve))
    {
        Owner::Jvm
    } else {
        Owner::Other
    }
}
