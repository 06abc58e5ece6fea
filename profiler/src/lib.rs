//! The profiler library that lives in the JVM. `docs/architecture.md` has the map and the invariants.
//!
//! Imports point one way, in the order of this list.

#![cfg_attr(
    target_os = "macos",
    allow(dead_code, reason = "shared code also serves the engines that only Linux has")
)]

mod entry;

mod recording;

mod push;

mod perfmap;

mod engines;

mod sampling;

mod telemetry;

mod annotations;

mod threads;

mod hooks;

mod log;

#[cfg(test)]
mod tests;

#[cfg(not(any(test, feature = "checks")))]
#[global_allocator]
static ALLOCATOR: pyrite_heap::Guest = pyrite_heap::GUEST;

#[cfg(any(test, feature = "checks"))]
#[global_allocator]
static ALLOCATOR: pyrite_core::checks::allocator::Checking = pyrite_core::checks::allocator::Checking;
