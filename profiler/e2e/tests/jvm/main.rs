//! Tests that drive real JVMs. They are one program, because linking is slow.

mod attach;
mod commands;
#[cfg(target_os = "linux")]
mod engines;
mod events;
mod harness;
mod install;
#[cfg(target_os = "linux")]
mod native_frames;
mod profiling;
mod pyroscope;
#[cfg(target_os = "linux")]
mod sandbox;
mod smoke;
mod stacks;
