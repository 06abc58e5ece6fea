//! What runs out degrades the profile, with a message and a count. `engines` has descriptors and perf.

use std::fs;

use pyrite_e2e::{Collapsed, Scratch, default_jvm, tool, wait_until};

use crate::profiling::{asprof, assert_near, printed};
use crate::readers::convert;
use crate::sandbox::in_namespaces;

/// The number that comes just before `words`.
#[track_caller]
fn number_before(words: &str, text: &str) -> u64 {
    let number =
        text.rsplit_once(words).and_then(|(before, _)| before.split_whitespace().last()?.parse().ok());
    number.unwrap_or_else(|| panic!("no count before `{words}` in {text}"))
}

#[test]
fn a_full_disk_leaves_a_valid_recording_and_counts_what_it_lacks() {
    let scratch = Scratch::new();
    let small_disk =
        in_namespaces(&["--mount"], r#"mount -t tmpfs -o size=2m none "$0" && exec "$@""#, scratch.path());
    let options = format!("start,interval=500us,file={}", scratch.file("cut.jfr"));
    let mut app = default_jvm().workload("Smoke").agent(options).wrapped_in(small_disk).spawn();
    app.wait_for_line("ready");
    let [file, filler] =
        ["cut.jfr", "filler"].map(|name| format!("/proc/{}/root{}", app.pid(), scratch.file(name)));
    wait_until("samples are on disk", || {
        String::from_utf8_lossy(&fs::read(&file).ok()?).contains("spin").then_some(())
    });
    fs::write(filler, vec![1; 2 << 20]).unwrap_err();
    app.wait_for_line("No space left on device");

    let stopped = tool("asprof").args(["stop", &app.pid_arg()]).run();
    assert_eq!(stopped.status.code(), Some(200), "{stopped}");
    let (written, missing) =
        (convert(&file, &[]).total(), number_before(" samples are not in it", &stopped.stderr));
    let all = Collapsed::parse(&asprof(&app, &["dump", "-o", "collapsed"]).stdout).without_lost().total();
    assert!(written > 0 && missing > 0 && written + missing == all, "{written} + {missing} of {all}");
    app.finish().assert_success();
}

#[test]
fn storage_at_its_cap_still_counts_every_sample() {
    let launch = default_jvm().workload("Limits").arg("stacks").flag("-Xint");
    let mut app = launch.agent("start,interval=1ms,memlimit=10m").spawn();
    app.wait_for_line("reached `memlimit`");
    let stacks = Collapsed::parse(&asprof(&app, &["stop", "-o", "collapsed"]).stdout);
    let metrics = asprof(&app, &["metrics"]).stdout;
    assert_near(stacks.total() as f64 / printed(&metrics, "samples_total") as f64, 1.0, 0.05, &metrics);
    assert!(printed(&metrics, "mem_calltracestorage_kb") <= 10 << 10, "{metrics}");
    app.finish().assert_success();
}
