//! Redirecting a library's calls of a function, by overwriting its import slots.
//!
//! A slot is never restored: a call may be on its way through it at any time. Hooks are idle instead.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Library;
use super::elf::{Dynamic, VDSO};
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

impl Hook {
    pub fn new(name: &'static CStr, original: *const (), replacement: *const ()) -> Self {
        Self { name, original: Address::of(original), replacement: Address::of(replacement) }
    }
}

/// The hooks are one family, such as `malloc` and `free`. A library is left alone if any of its slots for them
/// leads elsewhere than ours do: it has an allocator of its own, or another tool has hooked it.
///
/// This waits for the loader's lock, so hold no lock that a library's constructor could ask for.
pub fn redirect(memory: Guarded, library: &Library, hooks: &[Hook]) {
    let is_ours = hooks.iter().any(|hook| library.code.text.contains(&hook.replacement));
    if is_ours || library.path.as_os_str() == VDSO {
        return;
    }
    let is_program = std::env::current_exe().is_ok_and(|program| program == library.path);
    let Ok(path) = CString::new(library.path.as_os_str().as_bytes()) else { return };
    // The handle waits until the library is fully relocated, and keeps it there while we write.
    let Some(held) = LoadedLibrary::named((!is_program).then_some(&path)) else { return };
    // Two profilers that hooked each other's imports would call each other for ever.
    if held.symbol(c"asprof_execute").is_some_and(|export| library.code.text.contains(&export)) {
        return;
    }
    let Some(dynamic) = Dynamic::of(memory, library) else { return };

    let calls = dynamic.call_imports().into_iter().map(|import| (import, true));
    let mut slots = Vec::new();
    for ((slot, name), is_call) in calls.chain(dynamic.data_imports().map(|import| (import, false))) {
        let is_named = |hook: &&Hook| {
            name.is_some_and(|name| memory.c_string(name).eq(hook.name.to_bytes().iter().copied()))
        };
        let Some((hook, target)) = hooks.iter().find(is_named).zip(memory.pointer(slot)) else { continue };
        // Until its first call, a lazily bound slot leads back into the library's own PLT.
        let is_inside = |address: Address| library.code.text.contains(&address);
        let is_unbound = || is_inside(target) && held.symbol(hook.name) != Some(target);
        if target == hook.original || is_call && is_unbound() {
            slots.push((slot, hook.replacement));
        } else if is_call && target != hook.replacement {
            return;
        }
    }
    for (slot, replacement) in slots.into_iter().filter(|&(slot, _)| slot >= library.code.text.end) {
        overwrite(slot, replacement, &dynamic);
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
