//! What the library exports. Each export catches panics, and turns a command into a call of `recording`.

mod agent;
mod c_api;
mod copies;
mod java_api;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod musl;
mod preload;
mod pyroscope;

use std::ffi::{CStr, c_char};

use pyrite_options::Arguments;

use crate::log::{Level, Log};

/// Parses a command, and on failure logs why.
///
/// # Safety
/// `command` is null or a C string.
unsafe fn parse_command(command: *const c_char) -> Result<Arguments, pyrite_options::Error> {
    // SAFETY: the caller vouches for the string.
    let text = if command.is_null() { c"" } else { unsafe { CStr::from_ptr(command) } };
    pyrite_options::parse(&text.to_string_lossy())
        .inspect_err(|error| Log::for_command(&error.log).write(Level::Error, &error.to_string()))
}
