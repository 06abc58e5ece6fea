//! Tests that drive real JVMs. They are one program, because linking is slow.

mod harness;
mod install;
mod pyroscope;
#[cfg(target_os = "linux")]
mod sandbox;
mod smoke;
