//! Redirecting a library's calls of a function, by overwriting its import slots.
//!
//! A slot is never restored: a call may be on its way through it at any time. Hooks are idle instead.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::elf::{Dynamic, VDSO};
use crate::native::Library;
use crate::native::hook::Hook;
pub use crate::native::hook::Outcome;
use crate::os::guarded::Guarded;
use crate::os::memory::{Address, Memory};
use crate::os::patch::{self, Content, Writable};
use crate::os::{self, LoadedLibrary};

/// Hooks that belong together, such as those of `malloc` and `free`.
pub struct Family {
    hooks: &'static [&'static Hook],
    /// A library whose calls are bound to other definitions of these functions is left alone.
    spares_other_definitions: bool,
    /// So is a library that defines one of these.
    spared_definers: &'static [&'static CStr],
    /// The hooks cannot pass a call on to another tool's.
    needs_originals: bool,
    /// By the library's id and the slot's address.
    slots: Mutex<BTreeMap<(u16, Address), Slot>>,
}

#[derive(Clone, Copy)]
struct Slot {
    /// What it held when we last left it.
    seen: Address,
    /// The entry point that we last put there.
    written: Option<Address>,
}

impl Family {
    pub const fn new(hooks: &'static [&'static Hook]) -> Self {
        Self {
            hooks,
            spares_other_definitions: false,
            spared_definers: &[],
            needs_originals: false,
            slots: Mutex::new(BTreeMap::new()),
        }
    }

    pub const fn sparing_other_definitions(mut self) -> Self {
        self.spares_other_definitions = true;
        self
    }

    pub const fn sparing_definers_of(mut self, functions: &'static [&'static CStr]) -> Self {
        self.spared_definers = functions;
        self
    }

    pub const fn needing_originals(mut self) -> Self {
        self.needs_originals = true;
        self
    }

    /// Gives each hook its original. Our own import slots will not do, since another tool may overwrite them.
    pub fn resolve(&self, memory: Guarded, loaded: &[Library]) {
        for hook in self.hooks.iter().filter(|hook| hook.original().is_null()) {
            if let Some(function) = definition(memory, loaded, hook.name) {
                hook.in_front_of(function);
            }
        }
    }

    /// The ids of the libraries with a slot that someone else has changed. It is cheap.
    pub fn disturbed(&self, memory: Guarded) -> Vec<u16> {
        let slots = os::lock(&self.slots);
        let changed = slots.iter().filter(|((_, address), slot)| memory.pointer(*address) != Some(slot.seen));
        changed.map(|((id, _), _)| *id).collect()
    }

    /// Drops what is known of libraries that have been unloaded.
    pub fn retain(&self, loaded: &[Library]) {
        let holds = |library: &Library, (id, address): (u16, Address)| {
            library.code.id == id && (library.header..library.code.end).contains(&address)
        };
        os::lock(&self.slots).retain(|&key, _| loaded.iter().any(|library| holds(library, key)));
    }

    /// Puts the hooks in front of whatever the library's slots lead to, other tools' hooks included.
    ///
    /// This waits for the loader's lock, so hold no lock that a library's constructor could ask for.
    pub fn redirect(&self, memory: Guarded, library: &Library) -> Outcome {
        // The handle waits until the library is fully relocated, and keeps it there while we write.
        let Some(held) = hold(library) else { return Outcome::Hooked };
        let defines =
            |name: &CStr| held.symbol(name).is_some_and(|export| library.code.text.contains(&export));
        // A profiler's calls, ours included, are not the application's.
        if defines(c"asprof_execute") || self.spared_definers.iter().any(|name| defines(name)) {
            return Outcome::Hooked;
        }
        let slots = self.slots_of(memory, library, &held).unwrap_or_default();
        let outcomes = slots.into_iter().map(|import| self.take(memory, library.code.id, &import));
        outcomes.max().unwrap_or(Outcome::Hooked)
    }

    fn slots_of(&self, memory: Guarded, library: &Library, held: &LoadedLibrary) -> Option<Vec<Import>> {
        let dynamic = Dynamic::of(memory, library)?;
        let calls = dynamic.call_imports().into_iter().map(|import| (import, true));
        let mut imports = Vec::new();
        for ((slot, name), is_call) in calls.chain(dynamic.data_imports().map(|import| (import, false))) {
            let hook = self.hooks.iter().find(|hook| is_named(memory, name, hook.name));
            let Some((&hook, held_now)) = hook.zip(memory.pointer(slot)) else { continue };
            if slot < library.code.text.end || held_now.is_null() || hook.original().is_null() {
                continue;
            }
            let is_fixed = dynamic.read_only.contains(&slot);
            // Until its first call, a lazily bound slot leads back into the library's own PLT.
            let is_unbound = is_call
                && !is_fixed
                && library.code.text.contains(&held_now)
                && held.symbol(hook.name) != Some(held_now);
            let target = if is_unbound { hook.original() } else { held_now };
            if target != hook.original() && hook.displaced_by(target).is_none() {
                if self.needs_originals {
                    continue;
                }
                let owner = LoadedLibrary::containing(target);
                let is_definition = owner.is_some_and(|owner| owner.symbol(hook.name) == Some(target));
                if is_definition && is_call && self.spares_other_definitions {
                    return None;
                }
                // Outside the loader's tables, a slot is a variable that the program itself has set.
                if !is_call && (is_definition || !is_fixed) {
                    os::lock(&self.slots).remove(&(library.code.id, slot));
                    continue;
                }
            }
            imports.push(Import { hook, slot, held: held_now, target });
        }
        Some(imports)
    }

    fn take(&self, memory: Guarded, id: u16, &Import { hook, slot, held, target }: &Import) -> Outcome {
        let note = |seen, written| os::lock(&self.slots).insert((id, slot), Slot { seen, written });
        if hook.displaced_by(held).is_some() {
            note(held, Some(held));
            return Outcome::Hooked;
        }
        let written = os::lock(&self.slots).get(&(id, slot)).and_then(|known| known.written);
        if written.is_some_and(|entry| hook.is_answered_by(entry, target)) {
            note(held, written);
            return Outcome::Hooked;
        }
        let Some(entry) = hook.in_front_of(target).filter(|&entry| replace(memory, slot, held, entry)) else {
            note(held, written);
            return Outcome::Failed;
        };
        note(entry, Some(entry));
        match written {
            None => Outcome::Hooked,
            Some(_) if target == hook.original() => Outcome::Restored,
            Some(_) => Outcome::Retaken,
        }
    }
}

struct Import {
    hook: &'static Hook,
    slot: Address,
    held: Address,
    /// Where a call through the slot ends up.
    target: Address,
}

/// False if the page cannot be written. If another tool has just changed the slot, its value stays, and
/// [`Family::disturbed`] finds it.
fn replace(memory: Guarded, slot: Address, old: Address, new: Address) -> bool {
    let Ok(_page) = Writable::open(memory, slot, Content::Data) else { return false };
    // SAFETY: the slot is an aligned word in the data of a library that the caller holds.
    let word = unsafe { AtomicUsize::from_ptr(slot.as_ptr()) };
    let swap = || word.compare_exchange(old.0 as usize, new.0 as usize, Ordering::Release, Ordering::Relaxed);
    _ = patch::store(slot, Content::Data, swap);
    true
}

/// Whether the library could be a tool that patches others: it calls `mprotect`, and is neither the JVM nor libc.
pub fn may_patch(memory: Guarded, library: &Library) -> bool {
    let name = library.path.file_name().unwrap_or_default().as_bytes();
    let is_known = [b"libjvm.".as_slice(), b"libpthread"].iter().any(|known| name.starts_with(known));
    let imports_mprotect = |dynamic: Dynamic<'_>| {
        let mut imports = dynamic.call_imports().into_iter().chain(dynamic.data_imports());
        imports.any(|(_, name)| is_named(memory, name, c"mprotect"))
    };
    !is_known
        && !library.code.text.contains(&Address::of(may_patch as *const ()))
        && Dynamic::of(memory, library).is_some_and(imports_mprotect)
}

/// The function that the loader binds this name to.
fn definition(memory: Guarded, loaded: &[Library], name: &CStr) -> Option<Address> {
    let found = LoadedLibrary::global_symbol(name)?;
    // A program at a fixed address that takes a function's address exports its own PLT entry under that name.
    let is_stub = |library: &Library| {
        let imports =
            || Dynamic::of(memory, library).map(|dynamic| dynamic.call_imports()).unwrap_or_default();
        is_program(library)
            && library.code.text.contains(&found)
            && imports().iter().any(|&(_, import)| is_named(memory, import, name))
    };
    if !loaded.iter().any(is_stub) {
        return Some(found);
    }
    // Ids follow the order of loading, in which the loader searches.
    let defined = |library: &Library| {
        let function = hold(library)?.symbol(name)?;
        (function != found && library.code.text.contains(&function)).then_some((library.code.id, function))
    };
    loaded.iter().filter_map(defined).min().map(|(_, function)| function)
}

fn is_named(memory: Guarded, name: Option<Address>, wanted: &CStr) -> bool {
    name.is_some_and(|name| memory.c_string(name).eq(wanted.to_bytes().iter().copied()))
}

fn is_program(library: &Library) -> bool {
    std::env::current_exe().is_ok_and(|program| program == library.path)
}

fn hold(library: &Library) -> Option<LoadedLibrary> {
    let path = CString::new(library.path.as_os_str().as_bytes()).ok().filter(|_| library.path != *VDSO)?;
    LoadedLibrary::named((!is_program(library)).then_some(&path))
}
