//! `pyroscope.jar` and `asprof --pyroscope`. Every JVM here is pointed at a receiver of the test's own.

mod api;
mod delivery;
mod deployment;
mod network;
mod server;
mod settings;

use pyrite_e2e::{Jvm, Launch, Receiver, Scratch};

/// The library is deployed in `tmp`, and not in the machine's /tmp.
fn profiled(jvm: &Jvm, workload: &str, server: &Receiver, tmp: &Scratch) -> Launch {
    jvm.workload(workload)
        .pyroscope(server.url())
        .flag(format!("-Djava.io.tmpdir={}", tmp.path().display()))
        .env("PYROSCOPE_APPLICATION_NAME", "my.app")
        .env("PYROSCOPE_UPLOAD_INTERVAL", "200ms")
}
