//! `mmap`, `mremap` and `munmap`. A mapping is a block like any other, but is never left to chance: they are few.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use pyrite_core::hook;
use pyrite_core::native::hook::Hook;
use pyrite_core::native::imports::Family;
use pyrite_core::os;
use pyrite_core::os::cpu::Registers;
use pyrite_core::os::memory::Address;
use pyrite_core::store::Observation;
use pyrite_formats::model::{Detail, Event};

use super::events::{self, Release};
use super::{IDLE, STATE, ranges};
use crate::sampling::sampler;

static MMAP: Hook = hook!(c"mmap", mmap_hook);
static MMAP64: Hook = hook!(c"mmap64", mmap64_hook);
static MREMAP: Hook = hook!(c"mremap", mremap_hook);
static MUNMAP: Hook = hook!(c"munmap", munmap_hook);
static HOOKS: [&Hook; 4] = [&MUNMAP, &MREMAP, &MMAP, &MMAP64];

/// What an allocator maps is counted as it is handed out, and the JVM maps its heap.
pub static FAMILY: Family = Family::new(&HOOKS).sparing_definers_of(&[c"malloc", c"JNI_CreateJavaVM"]);

/// On 32-bit CPUs the offset takes one word or two, and perhaps one of padding, by the function and the C library.
/// So three are passed on as they are; one too many is merely read from the caller's stack.
type Mmap = unsafe extern "C" fn(usize, usize, c_int, c_int, c_int, usize, usize, usize) -> *mut c_void;
type Mremap = unsafe extern "C" fn(usize, usize, usize, c_int, ...) -> *mut c_void;
type Munmap = unsafe extern "C" fn(usize, usize) -> c_int;

macro_rules! mmap_hook {
    ($name:ident, $hook:ident) => {
        unsafe extern "C" fn $name<const ROUTE: usize>(
            at: usize,
            length: usize,
            access: c_int,
            flags: c_int,
            file: c_int,
            first: usize,
            second: usize,
            third: usize,
        ) -> *mut c_void {
            os::align_stack();
            // SAFETY: here and in the other hooks, the type is the function's, and the caller's arguments are passed on.
            let call = unsafe { $hook.enter::<Mmap>(ROUTE) };
            // SAFETY: as above.
            let start = unsafe { (call.next)(at, length, access, flags, file, first, second, third) };
            if start != libc::MAP_FAILED && call.is_outermost {
                if flags & libc::MAP_FIXED != 0 {
                    unmapping(pages(at, length), "mmap_hook");
                }
                if access != libc::PROT_NONE {
                    mapped(pages(start.addr(), length), "mmap_hook");
                }
            }
            start
        }
    };
}

mmap_hook!(mmap_hook, MMAP);
mmap_hook!(mmap64_hook, MMAP64);

unsafe extern "C" fn mremap_hook<const ROUTE: usize>(
    old: usize,
    old_length: usize,
    length: usize,
    flags: c_int,
    at: usize,
) -> *mut c_void {
    os::align_stack();
    // SAFETY: see `mmap_hook`.
    let call = unsafe { MREMAP.enter::<Mremap>(ROUTE) };
    let was_recorded = call.is_outermost && unmapping(pages(old, old_length), "mremap_hook");
    // SAFETY: as above.
    let start = unsafe { (call.next)(old, old_length, length, flags, at) };
    if start != libc::MAP_FAILED && call.is_outermost {
        mapped(pages(start.addr(), length), "mremap_hook");
    } else if was_recorded {
        mapped(pages(old, old_length), "mremap_hook");
    }
    start
}

unsafe extern "C" fn munmap_hook<const ROUTE: usize>(start: usize, length: usize) -> c_int {
    os::align_stack();
    // SAFETY: see `mmap_hook`.
    let call = unsafe { MUNMAP.enter::<Munmap>(ROUTE) };
    if call.is_outermost {
        unmapping(pages(start, length), "munmap_hook");
    }
    // SAFETY: as above.
    unsafe { (call.next)(start, length) }
}

/// Empty if the kernel will refuse it.
fn pages(start: usize, length: usize) -> Range<usize> {
    let page = os::page_size() as usize;
    let end = length.checked_next_multiple_of(page).and_then(|length| start.checked_add(length));
    start..end.filter(|_| start.is_multiple_of(page)).unwrap_or(start)
}

#[inline(never)]
fn mapped(range: Range<usize>, leaf: &str) {
    if STATE.interval.load(Relaxed) == IDLE || range.is_empty() {
        return;
    }
    let (block, size) = (Address(range.start as u64), range.len() as u64);
    if STATE.records_frees.load(Relaxed) {
        ranges::insert(range);
    }
    let detail = Detail::NativeMemory { address: block.0, size };
    let observation = Observation { detail, ..sampler::observe(Event::Malloc, 1, size) };
    events::record_block(observation, block, leaf, &Registers::here());
}

/// Ends the recorded mappings that overlap the range, and returns whether there was one. What is left of one
/// becomes a new block, as after a `realloc`.
#[inline(never)]
fn unmapping(range: Range<usize>, leaf: &str) -> bool {
    if !STATE.records_frees.load(Relaxed) || range.is_empty() {
        return false;
    }
    let release = |start: usize| Release::of(Address(start as u64)).map(Release::finish).is_some();
    let mut was_recorded = false;
    for old in ranges::take_overlapping(range.clone()).filter(|old| release(old.start)) {
        mapped(old.start..range.start, leaf);
        mapped(range.end..old.end, leaf);
        was_recorded = true;
    }
    release(range.start) || was_recorded
}
