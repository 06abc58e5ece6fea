//! What runs out degrades the profile, with a message and a count. `engines` has the denial of perf.

use std::fs;

use pyrite_e2e::{Cmd, Collapsed, Scratch, default_jvm, tool, wait_until};

use crate::profiling::{asprof, printed};
use crate::readers::convert;
use crate::sandbox::in_namespaces;

/// The number that comes just before `words`.
#[track_caller]
fn number_before(words: &str, text: &str) -> u64 {
    let number =
        text.split_once(words).and_then(|(before, _)| before.split_whitespace().last()?.parse().ok());
    number.unwrap_or_else(|| panic!("no count before `{words}` in {text}"))
}

/// Three threads start and work while no descriptor can be had. Returns the log.
///
/// Opening files until none is left would not do: the JVM frees one now and then.
fn without_descriptors(options: &str, until_exit: bool) -> String {
    let mut app = default_jvm().workload("Limits").arg("descriptors").agent(options).spawn();
    let pid = app.pid_arg();
    let limit =
        |count: u32| Cmd::new("prlimit").args(["--pid", &pid, &format!("--nofile={count}:")]).succeed();
    app.wait_for_line("ready");
    limit(3);
    app.send_line("");
    app.wait_for_line("done");
    if !until_exit {
        limit(256);
    }
    app.finish().assert_success().stdout.clone()
}

#[test]
fn with_no_descriptor_left_cpu_goes_on_and_counters_say_what_they_miss() {
    let scratch = Scratch::new();
    let file = scratch.file("profile.collapsed");
    let log = without_descriptors(&format!("start,interval=1ms,file={file}"), false);
    let stacks = Collapsed::read(&file);
    assert!(stacks.count("Limits.starved") > 50, "{stacks}");
    assert!(number_before(" threads were sampled with ctimer", &log) >= 3, "{log}");
    assert!(log.contains("raise `ulimit -n`"), "{log}");

    let log = without_descriptors("start,event=page-faults,interval=10", false);
    assert!(log.contains("Too many open files"), "{log}");
    assert!(number_before(" threads could not be sampled", &log) >= 3, "{log}");
}

#[test]
fn with_no_descriptor_left_at_exit_the_application_still_ends_well() {
    let scratch = Scratch::new();
    let log =
        without_descriptors(&format!("start,event=ctimer,file={}", scratch.file("profile.collapsed")), true);
    assert!(log.contains("profile.collapsed: Too many open files"), "{log}");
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
    let all = Collapsed::parse(&asprof(&app, &["dump", "-o", "collapsed"]).stdout).total();
    assert!(written > 0 && missing > 0 && written + missing == all, "{written} + {missing} of {all}");
    app.finish().assert_success();
}

#[test]
fn storage_at_its_cap_still_counts_every_sample() {
    let launch = default_jvm().workload("Limits").arg("stacks").flag("-Xint");
    let mut app = launch.agent("start,interval=1ms,memlimit=10m").spawn();
    app.wait_for_line("reached `memlimit`");
    // The whole stacks would be tens of megabytes of text.
    let stopped = asprof(&app, &["stop", "-o", "collapsed", "-I", "*storage_overflow*"]);
    let metrics = asprof(&app, &["metrics"]).stdout;

    let overflowed = printed(&metrics, "calltracestorage_overflows_total");
    assert!(overflowed > 0 && Collapsed::parse(&stopped.stdout).total() == overflowed, "{stopped}{metrics}");
    assert_eq!(number_before(" samples are counted as [storage_overflow]", &stopped.stderr), overflowed);
    assert!((10 << 10..11 << 10).contains(&printed(&metrics, "mem_calltracestorage_kb")), "{metrics}");
    app.finish().assert_success();
}
