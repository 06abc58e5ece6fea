//! `pyroscope.jar` and `asprof --pyroscope`. Every JVM here is pointed at a receiver of the test's own.

mod api;
mod beside;
mod delivery;
mod deployment;
#[cfg(target_os = "linux")]
mod interop;
mod loaders;
mod network;
mod otel;
#[cfg(target_os = "linux")]
mod outages;
mod real_server;
mod series;
mod server;
mod settings;
mod totals;

use pyrite_e2e::{Jvm, Launch, Output, Receiver, Scratch};

/// The library is deployed in `tmp`, and not in the machine's /tmp.
fn profiled(jvm: &Jvm, workload: &str, server: &Receiver, tmp: &Scratch) -> Launch {
    profiled_at(jvm, workload, &server.url(), tmp)
}

fn profiled_at(jvm: &Jvm, workload: &str, url: &str, tmp: &Scratch) -> Launch {
    jvm.workload(workload)
        .pyroscope(url)
        .flag(format!("-Djava.io.tmpdir={}", tmp.path().display()))
        .env("PYROSCOPE_APPLICATION_NAME", "shop")
        .env("PYROSCOPE_UPLOAD_INTERVAL", "200ms")
}

/// What `Budget` says that it spent.
fn spent(output: &Output, what: &str) -> u64 {
    crate::profiling::printed(&output.stdout, what)
}

#[track_caller]
fn assert_within(tolerance: f64, found: u64, truth: u64, what: impl std::fmt::Display) {
    let ratio = found as f64 / truth as f64;
    eprintln!("{what}: {ratio:.4} of the truth");
    assert!((ratio - 1.0).abs() <= tolerance, "{what}: {found} for {truth}");
}
