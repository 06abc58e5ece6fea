//! C++'s `new` and `delete`, where an allocator such as jemalloc or tcmalloc defines them. Those of the C++ library call
//! `malloc` and `free`, and are seen there.

use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;

use pyrite_core::hook;
use pyrite_core::native::hook::Hook;
use pyrite_core::native::imports::Family;
use pyrite_core::os::memory::Address;
use pyrite_core::os::{self, LoadedLibrary};

use super::events::Release;
use super::{Allocator, STATE, allocator};
use crate::hooks;

/// A mangled name, with this CPU's letter for `size_t` between the parts.
macro_rules! mangled {
    ($first:literal $(, $part:literal)*) => {
        c_string(if usize::BITS == 64 {
            concat!($first, $("m", $part,)* "\0")
        } else {
            concat!($first, $("j", $part,)* "\0")
        })
    };
}

const fn c_string(text: &'static str) -> &'static CStr {
    let Ok(text) = CStr::from_bytes_with_nul(text.as_bytes()) else {
        panic!("a name has one NUL, at its end")
    };
    text
}

/// Makes a module for each operator. Its further parameters, which are sizes, alignments and tags, are each one word.
macro_rules! operators {
    (
        new: $($new:ident($($option:ident),*) = $new_name:expr,)*;
        delete: $($delete:ident($($hint:ident),*) = $delete_name:expr,)*
    ) => {
        $(mod $new {
            use super::*;

            type Function = unsafe extern "C-unwind" fn(usize $(, $option: usize)*) -> *mut c_void;

            pub(super) static OPERATOR: Allocator = allocator(hook!($new_name, entry), "new_hook");

            unsafe extern "C-unwind" fn entry<const ROUTE: usize>(size: usize $(, $option: usize)*) -> *mut c_void {
                // SAFETY: the type is the function's, and the caller's arguments are passed on. `bad_alloc` must find
                // no destructor in this frame, since it is thrown by an unwinder that is not ours.
                unsafe {
                    let mut call = ManuallyDrop::new(OPERATOR.hook.enter::<Function>(ROUTE));
                    let block = OPERATOR.returned(&call, (call.next)(size $(, $option)*), size);
                    ManuallyDrop::drop(&mut call);
                    block
                }
            }

            pub(super) fn probe() -> Option<*mut c_void> {
                $(let $option = SOME_WORD;)*
                // SAFETY: the word serves as an alignment, and as a reference to a tag that has no contents.
                OPERATOR.probe(&|| unsafe { (OPERATOR.hook.enter::<Function>(0).next)(SOME_WORD $(, $option)*) })
            }
        })*

        $(mod $delete {
            use super::*;

            type Function = unsafe extern "C" fn(*mut c_void $(, $hint: usize)*);

            pub(super) static HOOK: Hook = hook!($delete_name, entry);

            unsafe extern "C" fn entry<const ROUTE: usize>(block: *mut c_void $(, $hint: usize)*) {
                os::align_stack();
                if let Some(release) = Release::of(Address::of(block)) {
                    release.finish();
                }
                // SAFETY: the type is the function's, and the caller's arguments are passed on.
                unsafe {
                    let call = HOOK.enter::<Function>(ROUTE);
                    (call.next)(block $(, $hint)*);
                }
            }
        })*

        static HOOKS: &[&Hook] = &[$(&$delete::HOOK,)* $(&$new::OPERATOR.hook,)*];
        pub(super) static FAMILY: Family = Family::new(HOOKS).sparing_other_definitions();

        const PROBES: &[fn() -> Option<*mut c_void>] = &[$($new::probe),*];
    };
}

const SOME_WORD: usize = 64;

operators! {
    new:
    new() = mangled!("_Znw", ""),
    new_array() = mangled!("_Zna", ""),
    new_nothrow(tag) = mangled!("_Znw", "RKSt9nothrow_t"),
    new_array_nothrow(tag) = mangled!("_Zna", "RKSt9nothrow_t"),
    new_aligned(alignment) = mangled!("_Znw", "St11align_val_t"),
    new_array_aligned(alignment) = mangled!("_Zna", "St11align_val_t"),
    new_aligned_nothrow(alignment, tag) = mangled!("_Znw", "St11align_val_tRKSt9nothrow_t"),
    new_array_aligned_nothrow(alignment, tag) = mangled!("_Zna", "St11align_val_tRKSt9nothrow_t"),
    ;
    delete:
    delete() = c"_ZdlPv",
    delete_array() = c"_ZdaPv",
    delete_sized(size) = mangled!("_ZdlPv", ""),
    delete_array_sized(size) = mangled!("_ZdaPv", ""),
    delete_nothrow(tag) = c"_ZdlPvRKSt9nothrow_t",
    delete_array_nothrow(tag) = c"_ZdaPvRKSt9nothrow_t",
    delete_aligned(alignment) = c"_ZdlPvSt11align_val_t",
    delete_array_aligned(alignment) = c"_ZdaPvSt11align_val_t",
    delete_sized_aligned(size, alignment) = mangled!("_ZdlPv", "St11align_val_t"),
    delete_array_sized_aligned(size, alignment) = mangled!("_ZdaPv", "St11align_val_t"),
    delete_aligned_nothrow(alignment, tag) = c"_ZdlPvSt11align_val_tRKSt9nothrow_t",
    delete_array_aligned_nothrow(alignment, tag) = c"_ZdaPvSt11align_val_tRKSt9nothrow_t",
}

pub(super) fn hook_if_needed() {
    let new = LoadedLibrary::global_symbol(new::OPERATOR.hook.name);
    if new.is_some_and(|new| os::is_same_library(new, STATE.malloc.hook.original())) {
        hooks::add(&FAMILY, Some("nativemem"));
    }
}

/// Only once, since its few blocks are not freed: an allocator may insist on the one `delete` that fits each.
pub(super) fn find_wrappers() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    if !new::OPERATOR.hook.original().is_null() {
        ONCE.call_once(|| PROBES.iter().for_each(|probe| _ = probe()));
    }
}
