//! asprof, jattach and jmaps against real processes. Only processes that a test started are touched.

mod asprof;
#[cfg(target_os = "linux")]
mod containers;
mod jattach;
#[cfg(target_os = "linux")]
mod jmaps;
#[cfg(target_os = "linux")]
mod load_failures;
#[cfg(target_os = "linux")]
mod target_failures;

use pyrite_e2e::{Cmd, Jvm, Output, Process};

/// One of our commands, with time to spare on a busy machine.
fn tool(name: &str) -> Cmd {
    pyrite_e2e::tool(name).env("PYRITE_ATTACH_TIMEOUT", "120")
}

fn smoke(jvm: &Jvm, flags: &[&str]) -> Process {
    let mut app = jvm.workload("Smoke").flags(flags).spawn();
    app.wait_for_line("ready");
    app
}

/// Waits until the workload has done some more work, which also shows that it lives.
fn await_progress(app: &Process) {
    let rounds = || app.stdout().matches("progress").count();
    let before = rounds();
    pyrite_e2e::wait_until("the workload goes on", || (rounds() > before + 1).then_some(()));
}

/// The command failed with this exit code, and its message has each of these.
#[track_caller]
fn assert_explains(output: &Output, code: i32, phrases: &[&str]) {
    assert_eq!(output.status.code(), Some(code), "{output}");
    for phrase in phrases {
        assert!(output.stderr.contains(phrase), "no {phrase:?} in {output}");
    }
}

/// The JVM still works, ends well, and never printed a thread dump for a stray signal.
#[track_caller]
fn assert_unharmed(app: Process) {
    await_progress(&app);
    let output = app.finish();
    assert!(!output.assert_success().stdout.contains("Full thread dump"), "{output}");
}
