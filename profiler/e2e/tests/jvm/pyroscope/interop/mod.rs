//! Our jar beside Grafana's, and inside real applications. Uploads are read with the server's own JFR parser.

mod applications;
mod released_agent;

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;

use pyrite_e2e::{Cmd, Request, Scratch, external_tool, repository, skip, with_only_loopback};
use serde_json::Value;

use super::server::{Stored, part, store_with};

/// Skips the test where no namespace can be made. All downloads must come before it.
fn isolated(work: impl FnOnce() + Send) {
    parser();
    with_only_loopback(work).unwrap_or_else(|error| skip(error));
}

fn parser() -> &'static PathBuf {
    static PARSER: OnceLock<PathBuf> = OnceLock::new();
    PARSER.get_or_init(|| {
        let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("jfr-samples");
        let go =
            Cmd::new(external_tool("go")).current_dir(repository().join("profiler/e2e/clients/jfr-samples"));
        let go = go.env("CGO_ENABLED", "0").env("GOTOOLCHAIN", "local").env_remove("GOROOT");
        go.args(["build", "-buildvcs=false", "-o"]).arg(&program).succeed();
        program
    })
}

fn store(requests: &[Request]) -> Vec<Stored> {
    store_with(requests, &|request, rate| {
        let scratch = Scratch::new();
        let files = ["jfr", "labels"].map(|name| {
            fs::write(scratch.file(name), part(request, name).unwrap_or_default()).unwrap();
            scratch.file(name)
        });
        let read = |line: &str| {
            let sample: Value = serde_json::from_str(line).unwrap();
            let [kind, period, stack] =
                ["kind", "period", "stack"].map(|key| sample[key].as_str().unwrap().to_owned());
            let labels = serde_json::from_value(sample["labels"].clone()).unwrap();
            Stored { kind, period, labels, stack, value: sample["value"].as_u64().unwrap() }
        };
        Cmd::new(parser()).args(files).arg(rate.to_string()).succeed().stdout.lines().map(read).collect()
    })
}
