//! An allocator for Linux whose large blocks come straight from the kernel, and go straight back.
//!
//! A mapping grows without being copied, and is zero without being written.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;

const SMALL_PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;

pub struct Heap {
    smallest_mapped: usize,
    page: usize,
}

impl Heap {
    /// For the library. glibc would keep many large blocks resident. Freeing one also raises its thresholds for the
    /// whole process, so that it would keep more of the JVM's own.
    pub const LEAN: Self = Self { smallest_mapped: 128 << 10, page: SMALL_PAGE };

    /// For converting, which is mostly first touches and random reads, where small pages cost a third of the time.
    pub const QUICK: Self = Self { smallest_mapped: HUGE_PAGE, page: HUGE_PAGE };

    /// The length of a block's mapping, if it has one. Linux aligns one to huge pages only if it is whole ones.
    fn mapping(&self, size: usize, layout: Layout) -> Option<usize> {
        (size >= self.smallest_mapped && layout.align() <= SMALL_PAGE)
            .then(|| size.next_multiple_of(self.page))
    }

    fn map(&self, length: usize) -> *mut u8 {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping overlaps nothing, and the advice changes no contents.
        unsafe {
            let block = or_null(libc::mmap64(std::ptr::null_mut(), length, access, flags, -1, 0));
            if !block.is_null() {
                // Random access means next to nothing without a file, but it marks the mapping as ours in `smaps`.
                let advice = if self.page == HUGE_PAGE { libc::MADV_HUGEPAGE } else { libc::MADV_RANDOM };
                libc::madvise(block.cast(), length, advice);
            }
            block
        }
    }
}

fn or_null(mapped: *mut c_void) -> *mut u8 {
    if mapped == libc::MAP_FAILED { std::ptr::null_mut() } else { mapped.cast() }
}

// SAFETY: a block's layout alone says where it is from, and a mapping is zeroed and aligned to a page.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match self.mapping(layout.size(), layout) {
            Some(length) => self.map(length),
            // SAFETY: the caller's promises hold for the system's allocator too.
            None => unsafe { System.alloc(layout) },
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match self.mapping(layout.size(), layout) {
            Some(length) => self.map(length),
            // SAFETY: see `alloc`.
            None => unsafe { System.alloc_zeroed(layout) },
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block goes back to where `alloc` took it from.
        unsafe {
            match self.mapping(layout.size(), layout) {
                Some(length) => _ = libc::munmap(block.cast(), length),
                None => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block is live with this layout, and the caller promises that the new size makes one too.
        unsafe {
            match (self.mapping(layout.size(), layout), self.mapping(size, layout)) {
                (None, None) => System.realloc(block, layout, size),
                (Some(old), Some(new)) => or_null(libc::mremap(block.cast(), old, new, libc::MREMAP_MAYMOVE)),
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, layout.size().min(size));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_bytes_as_it_grows_and_shrinks_past_the_limit() {
        let layout = |size| Layout::from_size_align(size, 64).unwrap();
        for heap in [Heap::LEAN, Heap::QUICK] {
            let limit = heap.smallest_mapped;
            // SAFETY: each call is given the block's present layout, and only bytes within it are touched.
            unsafe {
                let (mut block, mut size) = (heap.alloc_zeroed(layout(limit + 100)), limit + 100);
                assert_eq!(*block.add(size - 1), 0);
                for (next, fill) in
                    [3 * limit + 1, limit + 1, 1000, 5000, limit, limit - 1].into_iter().zip(1..)
                {
                    block.write_bytes(fill, size);
                    block = heap.realloc(block, layout(size), next);
                    assert!(block.addr().is_multiple_of(64));
                    assert!(std::slice::from_raw_parts(block, size.min(next)) == vec![fill; size.min(next)]);
                    size = next;
                }
                heap.dealloc(block, layout(size));
            }
        }
    }
}
