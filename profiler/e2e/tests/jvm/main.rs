//! Tests that drive real JVMs. They are one program, because linking is slow.

#[macro_use]
extern crate pyrite_e2e;

mod apis;
mod attach;
mod commands;
mod converter;
#[cfg(target_os = "linux")]
mod engines;
mod events;
mod extras;
mod files;
mod harness;
mod holders;
mod install;
mod interop;
mod jfr_files;
#[cfg(target_os = "linux")]
mod kernel;
mod leaks;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod memory;
mod methods;
#[cfg(target_os = "linux")]
mod native_frames;
#[cfg(target_os = "linux")]
mod native_leaks;
#[cfg(target_os = "linux")]
mod neighbours;
#[cfg(target_os = "linux")]
mod page;
mod profiling;
mod pyroscope;
mod readers;
mod recordings;
mod requests;
mod run;
#[cfg(target_os = "linux")]
mod sandbox;
mod secrets;
#[cfg(target_os = "linux")]
mod sharing;
mod smoke;
mod stacks;
mod summary;
mod terminal;
mod virtual_threads;
