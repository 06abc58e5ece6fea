//! Native memory: calls of `malloc` and its kin, and the frees that tell a leak from the rest.
//!
//! The hooks run under any lock and in forked children, so like a signal handler they never wait or allocate.

mod blocks;

use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use pyrite_formats::model::{Detail, Event, Series};
use pyrite_options::{Arguments, Output};

use super::{Engine, caller, chance, libraries, sampler, series};
use crate::native::imports::Hook;
use crate::os::cpu::Registers;
use crate::os::memory::Address;
use crate::os::{self, signal};
use crate::store::Observation;

const IDLE: u64 = u64::MAX;
static INTERVAL: AtomicU64 = AtomicU64::new(IDLE);
static RECORDS_FREES: AtomicBool = AtomicBool::new(false);

/// One of the allocating functions.
struct Allocator {
    leaf: &'static str,
    /// It calls another hooked function, as musl's `calloc` calls `malloc`, which then records the block.
    is_wrapper: AtomicBool,
}

const fn allocator(leaf: &'static str) -> Allocator {
    Allocator { leaf, is_wrapper: AtomicBool::new(false) }
}

static MALLOC: Allocator = allocator("malloc_hook");
static CALLOC: Allocator = allocator("calloc_hook");
static REALLOC: Allocator = allocator("realloc_hook");
static POSIX_MEMALIGN: Allocator = allocator("posix_memalign_hook");
static ALIGNED_ALLOC: Allocator = allocator("aligned_alloc_hook");

/// The thread that is finding the wrappers, and the hooks that it has passed.
static PROBING_THREAD: AtomicU32 = AtomicU32::new(0);
static PROBED_CALLS: AtomicU32 = AtomicU32::new(0);

struct NativeMemory;

pub(super) fn start(interval: u64, arguments: &Arguments) -> Box<dyn Engine> {
    libraries::add_hooks(&[
        Hook::new(c"free", libc::free as _, free_hook as _),
        Hook::new(c"realloc", libc::realloc as _, realloc_hook as _),
        Hook::new(c"malloc", libc::malloc as _, malloc_hook as _),
        Hook::new(c"calloc", libc::calloc as _, calloc_hook as _),
        Hook::new(c"posix_memalign", libc::posix_memalign as _, posix_memalign_hook as _),
        Hook::new(c"aligned_alloc", libc::aligned_alloc as _, aligned_alloc_hook as _),
    ]);
    find_wrappers();
    blocks::clear();
    // Only JFR keeps the addresses and times by which a free finds its block.
    RECORDS_FREES.store(!arguments.no_free && arguments.output == Some(Output::Jfr), Relaxed);
    INTERVAL.store(interval.min(IDLE - 1), Relaxed);
    PROBING_THREAD.store(0, Relaxed);
    Box::new(NativeMemory)
}

fn find_wrappers() {
    PROBING_THREAD.store(os::threads::current(), Relaxed);
    INTERVAL.store(0, Relaxed);
    let probe = |allocator: &Allocator, allocate: &dyn Fn() -> *mut c_void| {
        PROBED_CALLS.store(0, Relaxed);
        let block = black_box(allocate());
        allocator.is_wrapper.store(PROBED_CALLS.load(Relaxed) > 0, Relaxed);
        // SAFETY: the block is null or was just allocated.
        unsafe { libc::free(block) };
    };
    // SAFETY: the arguments are valid, and each block is freed above.
    unsafe {
        probe(&CALLOC, &|| libc::calloc(1, 64));
        probe(&REALLOC, &|| libc::realloc(black_box(libc::malloc(64)), 1 << 16));
        probe(&ALIGNED_ALLOC, &|| libc::aligned_alloc(64, 64));
        probe(&POSIX_MEMALIGN, &|| {
            let mut block = std::ptr::null_mut();
            libc::posix_memalign(&mut block, 64, 64);
            block
        });
    }
}

impl Engine for NativeMemory {
    fn series(&self) -> Vec<Series> {
        let events = [Event::Malloc].into_iter().chain(RECORDS_FREES.load(Relaxed).then_some(Event::Free));
        events.map(|event| series(event, "hooks", INTERVAL.load(Relaxed))).collect()
    }
}

impl Drop for NativeMemory {
    fn drop(&mut self) {
        RECORDS_FREES.store(false, Relaxed);
        INTERVAL.store(IDLE, Relaxed);
    }
}

impl Allocator {
    #[inline(always)]
    fn returned(&self, block: *mut c_void, size: usize) -> *mut c_void {
        os::align_stack();
        let interval = INTERVAL.load(Relaxed);
        if interval != IDLE
            && !block.is_null()
            && let Some(weight) = chance::choose(size as u64, interval)
        {
            self.record(Address::of(block), size as u64, weight, &Registers::here());
        }
        block
    }

    #[inline(never)]
    fn record(&self, block: Address, size: u64, weight: u64, registers: &Registers) {
        let detail = Detail::NativeMemory { address: block.0, size };
        let observation = Observation { detail, ..sampler::observe(Event::Malloc, 1, weight) };
        let prober = PROBING_THREAD.load(Relaxed);
        if prober != 0 {
            PROBED_CALLS.fetch_add((prober == observation.tid).into(), Relaxed);
        } else if !self.is_wrapper.load(Relaxed)
            && caller::record_native(observation, self.leaf, registers)
            && RECORDS_FREES.load(Relaxed)
        {
            blocks::insert(block);
        }
    }
}

/// Called before a block is released, so that its reuse by another thread comes later in time.
#[inline(always)]
fn releasing(block: *mut c_void) -> Option<Observation> {
    os::align_stack();
    let block = Address::of(block)
        .non_null()
        .filter(|&block| RECORDS_FREES.load(Relaxed) && blocks::remove(block))?;
    Some(Observation {
        detail: Detail::NativeMemory { address: block.0, size: 0 },
        ..sampler::observe(Event::Free, 1, 0)
    })
}

#[inline(never)]
fn record_free(observation: Observation) {
    signal::preserving_errno(|| sampler::record(observation, |_, _| true));
}

unsafe extern "C" fn free_hook(block: *mut c_void) {
    if let Some(observation) = releasing(block) {
        record_free(observation);
    }
    // SAFETY: here and in the other hooks, the caller's arguments are passed on.
    unsafe { libc::free(block) }
}

unsafe extern "C" fn realloc_hook(old: *mut c_void, size: usize) -> *mut c_void {
    let released = releasing(old);
    // SAFETY: see `free_hook`.
    let block = unsafe { libc::realloc(old, size) };
    match released {
        // It failed, and the old block stands.
        Some(_) if block.is_null() && size != 0 => blocks::insert(Address::of(old)),
        Some(observation) => record_free(observation),
        None => {}
    }
    REALLOC.returned(block, size)
}

unsafe extern "C" fn malloc_hook(size: usize) -> *mut c_void {
    // SAFETY: see `free_hook`.
    MALLOC.returned(unsafe { libc::malloc(size) }, size)
}

unsafe extern "C" fn calloc_hook(count: usize, size: usize) -> *mut c_void {
    // SAFETY: see `free_hook`.
    CALLOC.returned(unsafe { libc::calloc(count, size) }, count.wrapping_mul(size))
}

unsafe extern "C" fn aligned_alloc_hook(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: see `free_hook`.
    ALIGNED_ALLOC.returned(unsafe { libc::aligned_alloc(alignment, size) }, size)
}

unsafe extern "C" fn posix_memalign_hook(block: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    // SAFETY: see `free_hook`. On success the function has written the block's address.
    unsafe {
        let error = libc::posix_memalign(block, alignment, size);
        if error == 0 {
            POSIX_MEMALIGN.returned(*block, size);
        }
        error
    }
}
