//! The library's allocator. Large blocks come straight from the kernel, and go straight back.
//!
//! glibc would keep many of them resident. Freeing one also raises its thresholds for the whole process, so that it
//! would keep more of the JVM's own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;

pub struct Heap;

fn is_mapped(size: usize, alignment: usize) -> bool {
    size >= 128 << 10 && alignment <= 4096
}

fn map(size: usize) -> *mut u8 {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping at an address of the kernel's choice.
    or_null(unsafe { libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0) })
}

fn or_null(mapped: *mut c_void) -> *mut u8 {
    if mapped == libc::MAP_FAILED { std::ptr::null_mut() } else { mapped.cast() }
}

// SAFETY: a block's layout alone says where it is from, and a mapping is zeroed and aligned to a page.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout.size(), layout.align()) {
            return map(layout.size());
        }
        // SAFETY: here and below, the caller's promises hold for the system's allocator too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout.size(), layout.align()) {
            return map(layout.size());
        }
        // SAFETY: see `alloc`.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block goes back to where `alloc` took it from.
        unsafe {
            match is_mapped(layout.size(), layout.align()) {
                true => _ = libc::munmap(block.cast(), layout.size()),
                false => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block is live with this layout, and the caller promises that the new size makes one too.
        unsafe {
            match (is_mapped(layout.size(), layout.align()), is_mapped(size, layout.align())) {
                (false, false) => System.realloc(block, layout, size),
                (true, true) => {
                    or_null(libc::mremap(block.cast(), layout.size(), size, libc::MREMAP_MAYMOVE))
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
    fn a_block_keeps_its_bytes_as_it_grows_and_shrinks_past_the_limit() {
        let layout = |size| Layout::from_size_align(size, 64).unwrap();
        // SAFETY: each call is given the block's present layout, and only bytes within it are touched.
        unsafe {
            let (mut block, mut size) = (Heap.alloc_zeroed(layout(200_000)), 200_000);
            assert_eq!(*block.add(size - 1), 0);
            for (next, fill) in [3_000_000, 150_000, 1000, 5000, 131_072, 131_071].into_iter().zip(1..) {
                block.write_bytes(fill, size);
                block = Heap.realloc(block, layout(size), next);
                assert!(block.addr().is_multiple_of(64));
                assert!(std::slice::from_raw_parts(block, size.min(next)).iter().all(|&byte| byte == fill));
                size = next;
            }
            Heap.dealloc(block, layout(size));
        }
    }
}
