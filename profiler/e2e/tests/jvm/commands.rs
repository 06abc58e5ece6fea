//! The library's commands, through `-agentpath` and by attach.

use std::fs;
use std::path::Path;

use pyrite_e2e::{Collapsed, Output, Process, Scratch, default_jvm, each_jvm, library, tool, wait_until};

use crate::profiling::{asprof, javac, read_jfr, wait_for_samples};

fn smoke() -> Process {
    let mut app = default_jvm().workload("Smoke").spawn();
    app.wait_for_line("ready");
    app
}

#[track_caller]
fn refused(app: &Process, arguments: &[&str], code: i32, message: &str) -> Output {
    let output = tool("asprof").args(arguments).arg(app.pid_arg()).run();
    assert!(output.status.code() == Some(code) && output.stderr.contains(message), "{output}");
    output
}

#[test]
fn start_status_dump_and_stop_work_by_attach() {
    each_jvm(|jvm| {
        let mut app = jvm.workload("Smoke").flag("-Xcheck:jni").spawn();
        app.wait_for_line("ready");
        assert_eq!(asprof(&app, &["status"]).stdout, "Profiler is not active\n");
        assert!(asprof(&app, &["start", "-i", "1ms"]).stderr.contains("Profiling started"));
        assert!(asprof(&app, &["status"]).stdout.starts_with("Profiling is running for "));
        wait_for_samples(&app, 100);
        let dumped = Collapsed::parse(&asprof(&app, &["dump", "-o", "collapsed"]).stdout);
        wait_for_samples(&app, dumped.total() + 50);
        let stopped = Collapsed::parse(&asprof(&app, &["stop", "-o", "collapsed"]).stdout);

        assert!(
            dumped.count("Smoke.spin") > 20 && stopped.total() >= dumped.total() + 50,
            "{dumped}{stopped}"
        );
        assert_eq!(
            Collapsed::parse(&asprof(&app, &["dump", "-o", "collapsed"]).stdout).total(),
            stopped.total()
        );
        let output = app.finish();
        assert!(!output.assert_success().stdout.contains("WARNING in native method"), "{output}");
    });
}

#[test]
fn a_running_javac_becomes_a_page() {
    let scratch = Scratch::new();
    let page = scratch.file("flamegraph.html");
    let mut app = javac(&default_jvm(), "stdin").spawn();
    app.wait_for_line("ready");
    asprof(&app, &["-d", "2", "-i", "1ms", "-f", &page]);
    app.kill();
    let html = fs::read_to_string(&page).unwrap();
    assert!(html.starts_with("<!DOCTYPE html>") && html.contains("Javac"), "{}", html.len());
}

#[test]
fn resume_keeps_the_samples_and_start_drops_them() {
    let app = smoke();
    let stop = || Collapsed::parse(&asprof(&app, &["stop", "-o", "collapsed"]).stdout).total();
    asprof(&app, &["start", "-i", "1ms"]);
    wait_for_samples(&app, 100);
    let first = stop();
    asprof(&app, &["resume", "-i", "1000000s"]);
    assert_eq!(stop(), first);
    asprof(&app, &["start", "-i", "1000000s"]);
    assert_eq!(stop(), 0);
}

#[test]
fn mistakes_are_explained_and_lose_no_samples() {
    let app = smoke();
    refused(&app, &["dump", "-o", "collapsed"], 200, "Profiler has not started");
    refused(&app, &["start", "-o", "jfr"], 200, "output file is not specified");
    asprof(&app, &["start", "-i", "1ms"]);
    refused(&app, &["start"], 200, "Profiler already started");
    wait_for_samples(&app, 50);

    let load = |command: &str| {
        tool("jattach").arg(app.pid_arg()).arg("load").arg(library()).args(["true", command]).run()
    };
    assert_eq!(load("start,interval=soon").status.code(), Some(100));
    // Only Linux has a device that is always full. Elsewhere a folder refuses the report.
    let (unwritable, fault) = if cfg!(target_os = "linux") {
        ("/dev/full", "No space left on device")
    } else {
        ("/", "Is a directory")
    };
    assert_eq!(load(&format!("stop,collapsed,file={unwritable}")).status.code(), Some(200));
    assert_eq!(load("dump,file=/no/such/folder/profile.html").status.code(), Some(200));
    assert!(Collapsed::parse(&asprof(&app, &["dump", "-o", "collapsed"]).stdout).total() >= 50);
    let log = app.finish().stdout;
    assert!(log.contains(fault) && log.contains("/no/such/folder/profile.html"), "{log}");
}

#[test]
fn a_failed_start_leaves_the_application_running() {
    let output =
        default_jvm().workload("Split").arg("0").agent("start,jfr,file=/no/such/folder/x.jfr").succeed();
    assert!(output.stdout.contains("[ERROR] Could not open") && output.stdout.contains("ready"), "{output}");
}

#[test]
fn loop_writes_each_round_until_the_timeout() {
    let scratch = Scratch::new();
    let pattern = scratch.file("round-%n.collapsed");
    let mut app = default_jvm()
        .workload("Smoke")
        .agent(format!("start,interval=1ms,loop=1s,timeout=3s,file={pattern}"))
        .spawn();
    app.wait_for_line("ready");
    wait_until("the timeout", || {
        (asprof(&app, &["status"]).stdout == "Profiler is not active\n").then_some(())
    });
    let rounds: Vec<Collapsed> =
        fs::read_dir(scratch.path()).unwrap().map(|file| Collapsed::read(file.unwrap().path())).collect();
    assert!(rounds.len() >= 2 && Path::new(&scratch.file("round-1.collapsed")).exists());
    // No sample falls between two rounds.
    let taken = crate::profiling::printed(&asprof(&app, &["metrics"]).stdout, "samples_total");
    assert_eq!(rounds.iter().map(Collapsed::total).sum::<u64>(), taken);
}

#[test]
fn a_recording_survives_kill_9() {
    let scratch = Scratch::new();
    let file = scratch.file("killed.jfr");
    let mut app = default_jvm().workload("Smoke").agent(format!("start,interval=1ms,file={file}")).spawn();
    app.wait_for_line("ready");
    wait_until("samples are on disk", || {
        String::from_utf8_lossy(&fs::read(&file).ok()?).contains("spin").then_some(())
    });
    let size = fs::metadata(&file).unwrap().len();
    wait_until("more are being written", || (fs::metadata(&file).unwrap().len() > size).then_some(()));
    app.kill();
    assert!(read_jfr(&file, "jdk.ExecutionSample").count("Smoke.spin") > 0);
}

#[test]
#[cfg(target_os = "linux")]
fn many_recordings_leak_no_thread_descriptor_or_timer() {
    let app = smoke();
    let usage = || {
        let count = |folder: &str| fs::read_dir(format!("/proc/{}/{folder}", app.pid())).unwrap().count();
        let threads = fs::read_dir(format!("/proc/{}/task", app.pid()))
            .unwrap()
            .filter_map(|task| fs::read_to_string(task.unwrap().path().join("comm")).ok());
        (
            count("fd"),
            threads.filter(|name| name.starts_with("Pyrite")).count(),
            fs::read_to_string(format!("/proc/{}/timers", app.pid())).unwrap_or_default(),
        )
    };
    asprof(&app, &["status"]);
    let before = usage();
    let mut events = vec!["cpu", "ctimer", "itimer", "wall"];
    match crate::kernel::allows_perf_events() {
        true => events.push("page-faults"),
        false => pyrite_e2e::skip_part(crate::kernel::NO_PERF_EVENTS),
    }
    for event in events.repeat(4) {
        asprof(&app, &["start", "-e", event, "-i", "1000000"]);
        asprof(&app, &["stop", "-o", "collapsed"]);
    }
    // The JVM closes the attach socket a moment after it has answered.
    wait_until("all is given back", || {
        Some(usage()).filter(|now| now.0 <= before.0 && (now.1, &now.2) == (0, &before.2))
    });
}
