//! Keeps the copies of this library in one process from becoming rival profilers.
//!
//! The JVM gives a file to one class loader only, so each deployment of an application loads a copy of its own. A later
//! copy passes every call from the JVM on to the first, installs nothing, and goes away with its loader.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyrite_core::native;
use pyrite_core::os::memory::Address;
use pyrite_core::os::{self, LoadedLibrary};

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "\0");
/// The names that our jars and commands give the file.
const NAMES: [&str; 2] = ["asyncProfiler", "pyrite"];

/// Only copies of one version share their work.
#[unsafe(no_mangle)]
pub extern "C" fn asprof_pyrite_version() -> *const c_char {
    VERSION.as_ptr().cast()
}

/// Returns from an export with what the first copy's export of the same name gives, unless this copy is the first.
macro_rules! defer_to_first_copy {
    ($name:literal($($argument:ident: $kind:ty),*) -> $result:ty) => {
        if let Some(export) = super::copies::in_first_copy($name) {
            type Export = unsafe extern "system" fn($($kind),*) -> $result;
            // SAFETY: the same version exports the same function, to which the caller's guarantees carry over.
            return unsafe { std::mem::transmute::<*mut std::ffi::c_void, Export>(export.as_ptr())($($argument),*) };
        }
    };
}
pub(super) use defer_to_first_copy;

static STANDS_ALONE: AtomicBool = AtomicBool::new(false);

/// For a copy that `-agentpath` names: whoever lists two wants both.
pub(super) fn stand_alone() {
    STANDS_ALONE.store(true, Relaxed);
}

/// `None` if this copy is the first, or stands alone.
pub(super) fn in_first_copy(export: &CStr) -> Option<Address> {
    let find = || {
        let names = native::names();
        let names =
            names.split_inclusive(|&byte| byte == 0).filter_map(|name| CStr::from_bytes_with_nul(name).ok());
        let is_ours =
            |path: &str| NAMES.iter().any(|part| path.rsplit('/').next().is_some_and(|it| it.contains(part)));
        let candidates = names.filter(|name| !STANDS_ALONE.load(Relaxed) && is_ours(&name.to_string_lossy()));
        let first = candidates.filter_map(|name| LoadedLibrary::named(Some(name))).find(is_this_version)?;
        let address =
            first.symbol(export).filter(|&it| !os::is_same_library(it, Address::of(VERSION.as_ptr())))?;
        // It must outlast the call, in which it pins itself.
        std::mem::forget(first);
        Some(address)
    };
    os::catch_panic(find).flatten()
}

fn is_this_version(library: &LoadedLibrary) -> bool {
    library.symbol(c"asprof_pyrite_version").is_some_and(|export| {
        // SAFETY: in every version, this export takes nothing and returns a static C string.
        let version = unsafe {
            CStr::from_ptr(std::mem::transmute::<*mut std::ffi::c_void, extern "C" fn() -> *const c_char>(
                export.as_ptr(),
            )())
        };
        version.to_bytes_with_nul() == VERSION.as_bytes()
    })
}
