//! The harness for tests that drive real JVMs.
//!
//! `cargo xtask test` builds the product, provides the JDKs and names both in a file that `PYRITE_E2E`
//! points to. Every function here panics with the evidence when something goes wrong, and calls [`skip`]
//! when this machine lacks something. For that, a test program takes its `#[test]` from here with `#[macro_use]`.
//!
//! ```ignore
//! let scratch = Scratch::new();
//! let profile = scratch.file("cpu.collapsed");
//! let mut app = default_jvm().workload("Smoke").agent(format!("start,file={profile}")).spawn();
//! app.wait_for_line("ready");
//! app.finish().assert_success();
//! assert!(Collapsed::read(&profile).share("Smoke.spin") > 0.5);
//! ```

mod collapsed;
mod command;
mod http;
mod jvm;
mod network;
mod process;
mod scratch;
mod setup;
mod skip;
mod workloads;

use std::time::{Duration, Instant};

pub use collapsed::Collapsed;
pub use command::{Cmd, Output};
pub use http::{Receiver, Reply, Request};
pub use jvm::{Jvm, Launch, available, default_jvm, each_jvm, jvm, jvm_since, jvms};
pub use network::with_only_loopback;
pub use process::Process;
pub use pyrite_e2e_macros::test;
pub use scratch::Scratch;
pub use setup::{
    external_tool, is_emulated, jar, library, optional_tool, platform, repository, setting, staged, tool,
};
pub use skip::{skip, skip_part, skippable};
pub use workloads::{native_library, native_program, on_musl, workload_classes};

/// How long anything may take. It is generous because tests share the machine with compilers.
pub const DEADLINE: Duration = Duration::from_secs(180);

/// Calls `probe` until it gives a value, and panics at the deadline.
#[track_caller]
pub fn wait_until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}
