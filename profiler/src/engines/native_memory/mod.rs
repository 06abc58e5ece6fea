//! Native memory: calls of `malloc`, `new` and `mmap`, and the frees that tell a leak from the rest.
//!
//! The hooks run under any lock and in forked children, so like a signal handler they never wait or allocate.

mod blocks;
mod events;
mod mappings;
mod new_libraries;
mod operators;
mod ranges;

use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use pyrite_core::hook;
use pyrite_core::native::hook::{Call, Hook};
use pyrite_core::native::imports::Family;
use pyrite_core::os;
use pyrite_core::os::cpu::Registers;
use pyrite_core::os::memory::Address;
use pyrite_core::store::Observation;
use pyrite_formats::model::{Detail, Event, Series};
use pyrite_options::Arguments;

use events::Release;

use crate::hooks;
use crate::sampling::{Conflict, Context, Engine, Error, Feed, chance, sampler, series};

/// No option can give this interval.
const IDLE: u64 = u64::MAX;

/// The hooks, and what they share with the collector.
static STATE: State = State {
    interval: AtomicU64::new(IDLE),
    records_frees: AtomicBool::new(false),
    blocks: blocks::Tables::new(),
    malloc: allocator(hook!(c"malloc", malloc_hook), "malloc_hook"),
    calloc: allocator(hook!(c"calloc", calloc_hook), "calloc_hook"),
    realloc: allocator(hook!(c"realloc", realloc_hook), "realloc_hook"),
    posix_memalign: allocator(hook!(c"posix_memalign", posix_memalign_hook), "posix_memalign_hook"),
    aligned_alloc: allocator(hook!(c"aligned_alloc", aligned_alloc_hook), "aligned_alloc_hook"),
    memalign: allocator(hook!(c"memalign", memalign_hook), "memalign_hook"),
    free: hook!(c"free", free_hook),
    hooks: [
        &STATE.free,
        &STATE.realloc.hook,
        &STATE.malloc.hook,
        &STATE.calloc.hook,
        &STATE.posix_memalign.hook,
        &STATE.aligned_alloc.hook,
        &STATE.memalign.hook,
    ],
    // An allocator that only some libraries use may have other wrappers, and would be counted twice.
    family: Family::new(&STATE.hooks).sparing_other_definitions(),
    probing_thread: AtomicU32::new(0),
    probed_calls: AtomicU32::new(0),
};

struct State {
    interval: AtomicU64,
    records_frees: AtomicBool,
    blocks: blocks::Tables,
    malloc: Allocator,
    calloc: Allocator,
    realloc: Allocator,
    posix_memalign: Allocator,
    aligned_alloc: Allocator,
    memalign: Allocator,
    free: Hook,
    hooks: [&'static Hook; 7],
    family: Family,
    /// The thread that is finding the wrappers, and the hooks that it has passed.
    probing_thread: AtomicU32,
    probed_calls: AtomicU32,
}

/// One of the allocating functions.
struct Allocator {
    hook: Hook,
    leaf: &'static str,
    /// It calls another hooked function, as musl's `calloc` calls `malloc`, which then records the block.
    is_wrapper: AtomicBool,
}

const fn allocator(hook: Hook, leaf: &'static str) -> Allocator {
    Allocator { hook, leaf, is_wrapper: AtomicBool::new(false) }
}

type Malloc = unsafe extern "C" fn(usize) -> *mut c_void;
/// Also the type of `aligned_alloc` and `memalign`.
type Calloc = unsafe extern "C" fn(usize, usize) -> *mut c_void;
type Realloc = unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void;
type PosixMemalign = unsafe extern "C" fn(*mut *mut c_void, usize, usize) -> c_int;
type Free = unsafe extern "C" fn(*mut c_void);

#[derive(Clone, Copy, PartialEq)]
pub struct Settings {
    interval: u64,
    records_frees: bool,
}

pub struct NativeMemory(());

impl Engine for NativeMemory {
    type Settings = Settings;

    fn settings(arguments: &Arguments) -> Result<Option<Settings>, Error> {
        // Other outputs do not keep the addresses and times by which a free finds its block.
        let records_frees = arguments.leak || !arguments.no_free && arguments.records_to_jfr_file();
        Ok(arguments.native_mem.map(|interval| Settings { interval, records_frees }))
    }

    fn merge(first: &Settings, second: &Settings) -> Result<Settings, Conflict> {
        let records_frees = first.records_frees || second.records_frees;
        Ok(Settings { interval: first.interval.min(second.interval), records_frees })
    }

    fn start(settings: &Settings, context: Context) -> Result<Self, Error> {
        let mut engine = Self(());
        hooks::add(&STATE.family, Some("nativemem"));
        hooks::add(&mappings::FAMILY, Some("nativemem"));
        operators::hook_if_needed();
        new_libraries::watch();
        find_wrappers();
        engine.retune(settings, context)?;
        STATE.probing_thread.store(0, Relaxed);
        Ok(engine)
    }

    fn retune(&mut self, settings: &Settings, context: Context) -> Result<bool, Error> {
        if settings.records_frees && !STATE.records_frees.load(Relaxed) {
            ranges::clear();
            if !blocks::open(context.budget.queue()) {
                return Err(Error::NoMemory("keeping track of native blocks. Add `nofree`"));
            }
        }
        STATE.records_frees.store(settings.records_frees, Relaxed);
        STATE.interval.store(settings.interval, Relaxed);
        Ok(true)
    }

    fn series(&self, asked: &Settings) -> Vec<Series> {
        let events = [Event::Malloc].into_iter().chain(asked.records_frees.then_some(Event::Free));
        events.map(|event| series(event, "hooks", asked.interval)).collect()
    }

    fn feed() -> Option<Box<dyn Feed>> {
        Some(Box::new(events::DeferredFrees))
    }
}

fn find_wrappers() {
    STATE.probing_thread.store(os::threads::current(), Relaxed);
    STATE.interval.store(0, Relaxed);
    let probe = |allocator: &Allocator, allocate: &dyn Fn() -> *mut c_void| {
        // SAFETY: the block is null or was just allocated.
        allocator.probe(allocate).inspect(|&block| unsafe { (STATE.free.enter::<Free>(0).next)(block) });
    };
    operators::find_wrappers();
    // Route 0 is the original. Our own imports may lead through another tool, and from there to our hooks.
    // SAFETY: the types and the arguments are right, and each block is freed above.
    unsafe {
        probe(&STATE.calloc, &|| (STATE.calloc.hook.enter::<Calloc>(0).next)(1, 64));
        probe(&STATE.realloc, &|| {
            (STATE.realloc.hook.enter::<Realloc>(0).next)(
                (STATE.malloc.hook.enter::<Malloc>(0).next)(64),
                1 << 16,
            )
        });
        probe(&STATE.aligned_alloc, &|| (STATE.aligned_alloc.hook.enter::<Calloc>(0).next)(64, 64));
        probe(&STATE.memalign, &|| (STATE.memalign.hook.enter::<Calloc>(0).next)(64, 64));
        probe(&STATE.posix_memalign, &|| {
            let mut block = std::ptr::null_mut();
            (STATE.posix_memalign.hook.enter::<PosixMemalign>(0).next)(&mut block, 64, 64);
            block
        });
    }
}

impl Drop for NativeMemory {
    fn drop(&mut self) {
        STATE.records_frees.store(false, Relaxed);
        STATE.interval.store(IDLE, Relaxed);
        [&STATE.family, &mappings::FAMILY, &operators::FAMILY, &new_libraries::FAMILY]
            .into_iter()
            .for_each(hooks::remove);
    }
}

impl Allocator {
    /// Finds out whether it is a wrapper. Returns the block that `allocate` gave, or `None` if there is no such function.
    fn probe(&self, allocate: &dyn Fn() -> *mut c_void) -> Option<*mut c_void> {
        self.hook.original().non_null()?;
        STATE.probed_calls.store(0, Relaxed);
        let block = black_box(allocate());
        self.is_wrapper.store(STATE.probed_calls.load(Relaxed) > 0, Relaxed);
        Some(block)
    }

    #[inline(always)]
    fn returned<F>(&self, call: &Call<F>, block: *mut c_void, size: usize) -> *mut c_void {
        os::align_stack();
        let interval = STATE.interval.load(Relaxed);
        if interval != IDLE
            && call.is_outermost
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
        let prober = STATE.probing_thread.load(Relaxed);
        if prober != 0 {
            STATE.probed_calls.fetch_add((prober == observation.tid).into(), Relaxed);
        } else if !self.is_wrapper.load(Relaxed) {
            events::record_block(observation, block, self.leaf, registers);
        }
    }
}

unsafe extern "C" fn free_hook<const ROUTE: usize>(block: *mut c_void) {
    os::align_stack();
    if let Some(release) = Release::of(Address::of(block)) {
        release.finish();
    }
    // SAFETY: here and in the other hooks, the type is the function's, and the caller's arguments are passed on.
    unsafe {
        let call = STATE.free.enter::<Free>(ROUTE);
        (call.next)(block);
    }
}

unsafe extern "C" fn realloc_hook<const ROUTE: usize>(old: *mut c_void, size: usize) -> *mut c_void {
    os::align_stack();
    let released = Release::of(Address::of(old));
    // SAFETY: see `free_hook`.
    let call = unsafe { STATE.realloc.hook.enter::<Realloc>(ROUTE) };
    // SAFETY: as above.
    let block = unsafe { (call.next)(old, size) };
    match released {
        // The call failed, and the old block is still in use.
        Some(release) if block.is_null() && size != 0 => release.cancel(),
        Some(release) => release.finish(),
        None => {}
    }
    STATE.realloc.returned(&call, block, size)
}

unsafe extern "C" fn malloc_hook<const ROUTE: usize>(size: usize) -> *mut c_void {
    // SAFETY: see `free_hook`.
    unsafe {
        let call = STATE.malloc.hook.enter::<Malloc>(ROUTE);
        STATE.malloc.returned(&call, (call.next)(size), size)
    }
}

unsafe extern "C" fn calloc_hook<const ROUTE: usize>(count: usize, size: usize) -> *mut c_void {
    // SAFETY: see `free_hook`.
    unsafe {
        let call = STATE.calloc.hook.enter::<Calloc>(ROUTE);
        STATE.calloc.returned(&call, (call.next)(count, size), count.wrapping_mul(size))
    }
}

unsafe extern "C" fn aligned_alloc_hook<const ROUTE: usize>(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: see `free_hook`.
    unsafe {
        let call = STATE.aligned_alloc.hook.enter::<Calloc>(ROUTE);
        STATE.aligned_alloc.returned(&call, (call.next)(alignment, size), size)
    }
}

unsafe extern "C" fn memalign_hook<const ROUTE: usize>(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: see `free_hook`.
    unsafe {
        let call = STATE.memalign.hook.enter::<Calloc>(ROUTE);
        STATE.memalign.returned(&call, (call.next)(alignment, size), size)
    }
}

unsafe extern "C" fn posix_memalign_hook<const ROUTE: usize>(
    block: *mut *mut c_void,
    alignment: usize,
    size: usize,
) -> c_int {
    // SAFETY: see `free_hook`. On success the function has written the block's address.
    unsafe {
        let call = STATE.posix_memalign.hook.enter::<PosixMemalign>(ROUTE);
        let error = (call.next)(block, alignment, size);
        if error == 0 {
            STATE.posix_memalign.returned(&call, *block, size);
        }
        error
    }
}
