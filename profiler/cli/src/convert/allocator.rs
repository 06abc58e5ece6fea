//! Large tables get mappings of their own, in huge pages.
//!
//! Converting is mostly first touches and random reads of a few hundred megabytes, where small pages cost a
//! third of the time. A mapping also grows without being copied, and is zero without being written.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::ptr::null_mut;

const HUGE_PAGE: usize = 2 << 20;
const LEAST_PAGE: usize = 4096;

pub struct Allocator;

fn is_large(size: usize, layout: Layout) -> bool {
    size >= HUGE_PAGE && layout.align() <= LEAST_PAGE
}

/// Linux aligns a mapping to huge pages only if its length is whole ones.
fn mapped_length(size: usize) -> usize {
    size.next_multiple_of(HUGE_PAGE)
}

fn checked(address: *mut c_void) -> *mut u8 {
    if address == libc::MAP_FAILED { null_mut() } else { address.cast() }
}

fn map(size: usize) -> *mut u8 {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping overlaps nothing, and the advice changes no contents.
    unsafe {
        let block = checked(libc::mmap(null_mut(), mapped_length(size), access, kind, -1, 0));
        if !block.is_null() {
            libc::madvise(block.cast(), mapped_length(size), libc::MADV_HUGEPAGE);
        }
        block
    }
}

// SAFETY: a block's layout decides, the same way each time, whether it is a mapping or the system's.
// Mappings are zeroed, and aligned to a page.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        if is_large(layout.size(), layout) { map(layout.size()) } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_large(layout.size(), layout) {
            map(layout.size())
        } else {
            // SAFETY: as above.
            unsafe { System.alloc_zeroed(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from this allocator, with this layout.
        unsafe {
            if is_large(layout.size(), layout) {
                libc::munmap(block.cast(), mapped_length(layout.size()));
            } else {
                System.dealloc(block, layout);
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block came from this allocator, with this layout, and the caller vouches for the size.
        unsafe {
            match (is_large(layout.size(), layout), is_large(size, layout)) {
                (false, false) => System.realloc(block, layout, size),
                (true, true) => {
                    let [old, new] = [layout.size(), size].map(mapped_length);
                    checked(libc::mremap(block.cast(), old, new, libc::MREMAP_MAYMOVE))
                }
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
    fn a_block_keeps_its_contents_as_it_crosses_the_limit_both_ways() {
        let mut layout = Layout::from_size_align(100, 8).unwrap();
        // SAFETY: each call gets the block's current layout, and only its first 100 bytes are touched.
        unsafe {
            let mut block = Allocator.alloc_zeroed(layout);
            block.add(99).write(7);
            for size in [200, HUGE_PAGE, 5 * HUGE_PAGE + 1, HUGE_PAGE + 1, 100] {
                block = Allocator.realloc(block, layout, size);
                layout = Layout::from_size_align(size, 8).unwrap();
                assert_eq!((block.read(), block.add(99).read()), (0, 7), "{size}");
            }
            Allocator.dealloc(block, layout);
        }
    }
}
