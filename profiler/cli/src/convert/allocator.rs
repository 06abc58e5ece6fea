//! Ends the converter with a message of its own when memory runs out.

use std::alloc::{GlobalAlloc, Layout};

use pyrite_heap::{Heap, QUICK};

pub struct Allocator;

static HEAP: Heap = QUICK;

fn or_exit(block: *mut u8) -> *mut u8 {
    const MESSAGE: &str = "There is not enough memory to convert this\n  \
        Choose one event or a range, as with --cpu or --from, leave out --lines and --threads, or allow more memory.\n";
    if block.is_null() {
        // SAFETY: the message is valid for its length. Neither call allocates.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
    }
    block
}

// SAFETY: every call goes on to `HEAP` as it came.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: here and below, the caller keeps the trait's rules.
        or_exit(unsafe { HEAP.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { HEAP.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { HEAP.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { HEAP.dealloc(block, layout) }
    }
}
