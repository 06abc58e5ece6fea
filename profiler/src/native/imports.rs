//! Redirecting a library's calls of a function, by overwriting its import slots.
//!
//! A slot is never restored: a call may be on its way through it at any time. Hooks are idle instead.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Library;
use super::elf::Dynamic;
use crate::os::LoadedLibrary;
use crate::os::guarded::Guarded;
use crate::os::memory::{Address, Memory};

#[derive(Clone, Copy)]
pub struct Hook {
    pub name: &'static CStr,
    /// What our own import of the function resolved to, which the replacement calls.
    pub original: Address,
    pub replacement: Address,
}

/// Leaves a slot alone if it leads anywhere but to the original, as when another tool has hooked it.
///
/// This waits for the loader's lock, so hold no lock that a library's constructor could ask for.
pub fn redirect(memory: Guarded, library: &Library, hooks: &[Hook]) {
    if hooks.iter().any(|hook| library.code.text.contains(&hook.replacement)) {
        return;
    }
    let is_program = std::env::current_exe().is_ok_and(|program| program == library.path);
    let Ok(path) = CString::new(library.path.as_os_str().as_bytes()) else { return };
    // The handle waits until the library is fully relocated, and keeps it there while we write.
    let Some(_held) = LoadedLibrary::named((!is_program).then_some(&path)) else { return };
    let Some(dynamic) = Dynamic::of(memory, library) else { return };

    let calls = dynamic.call_imports().into_iter().map(|import| (import, true));
    for ((slot, name), is_call) in calls.chain(dynamic.data_imports().map(|import| (import, false))) {
        let is_named = |hook: &&Hook| {
            name.is_some_and(|name| memory.c_string(name).eq(hook.name.to_bytes().iter().copied()))
        };
        let Some(hook) = hooks.iter().find(is_named) else { continue };
        // Until its first call, a lazily bound slot leads back into the library's own PLT.
        let is_plain =
            |target: Address| target == hook.original || is_call && library.code.text.contains(&target);
        if memory.pointer(slot).is_some_and(is_plain) && slot >= library.code.text.end {
            overwrite(slot, hook.replacement, &dynamic);
        }
    }
}

fn overwrite(slot: Address, value: Address, dynamic: &Dynamic<'_>) {
    // Two writers could otherwise protect a page between the other's unprotecting it and storing.
    static WRITING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = crate::os::lock(&WRITING);
    // SAFETY: the slot is an aligned word in the data of a library that the caller holds. Its page is
    // writable while we store, and then has the protection that the loader gave it: the loader protects
    // only whole pages, so it leaves the last, partial one writable.
    unsafe {
        let page_size = libc::sysconf(libc::_SC_PAGESIZE) as u64;
        let page = slot - slot.0 % page_size;
        let protect = |access| libc::mprotect(page.as_ptr(), page_size as usize, access) == 0;
        let is_protected = slot >= dynamic.read_only.start && page + page_size <= dynamic.read_only.end;
        if protect(libc::PROT_READ | libc::PROT_WRITE) {
            AtomicUsize::from_ptr(slot.as_ptr()).store(value.0 as usize, Ordering::Release);
            if is_protected {
                protect(libc::PROT_READ);
            }
        }
    }
}
