//! Who held a lock, and deadlocks.

use pyrite_e2e::{Collapsed, Jvm, Process, Scratch, available, each_jvm, jvm, jvm_since, tool};

use crate::profiling::{asprof, assert_near, collectors, has};

fn start(jvm: &Jvm, flags: &[&str], arguments: &[&str]) -> Process {
    // On JDK 21, a virtual thread keeps its carrier while it is in a monitor.
    let launch = jvm.workload("Holders").flag("-Djdk.virtualThreadScheduler.parallelism=6");
    let mut app = launch.flags(flags).args(arguments).spawn();
    app.wait_for_line("ready");
    app
}

fn assert_holders(profile: &Collapsed) {
    for (kind, class) in
        [("Monitor", "Holders$Gate"), ("Lock", "ReentrantLock$"), ("Table", "ReadWriteLock$")]
    {
        let blocks = format!("[blocks Holders.need{kind}]");
        let is_true = |frames: &[String]| has(frames, &format!("Holders.hold{kind}")) && has(frames, &blocks);
        eprint!("{kind}: ");
        assert_near(profile.count_where(is_true) as f64 / profile.count(&blocks) as f64, 1.0, 0.1, profile);
        assert!(
            profile.count_where(|frames| is_true(frames) && frames[frames.len() - 1].contains(class)) > 0
        );
    }
    assert_eq!(profile.count("[deadlock]"), 0, "{profile}");
}

fn assert_holders_on(jvm: &Jvm, flag: &str, threads: &str) {
    eprintln!("{threads} threads with {flag}");
    let app = start(jvm, &[flag], &[threads]);
    let report = asprof(&app, &["-d", "2", "-e", "lock", "--holders", "--total", "-o", "collapsed"]);
    assert_holders(&Collapsed::parse(&report.stdout));
    let output = app.finish();
    assert!(jvm.version == 8 || !output.stdout.contains("WARNING"), "{}", output.stdout);
}

#[test]
fn waiting_goes_to_the_method_that_holds_the_lock() {
    each_jvm(|jvm| assert_holders_on(jvm, "-Xcheck:jni", "platform"));
}

#[test]
fn waiting_goes_to_virtual_holders_under_each_collector() {
    for jvm in available([21, 25]).into_iter().map(jvm) {
        collectors(&jvm).into_iter().for_each(|collector| assert_holders_on(&jvm, collector, "virtual"));
    }
}

#[test]
fn a_recording_has_the_holders_their_time_and_each_previous_owner() {
    let (jvm, scratch) = (jvm_since(17), Scratch::new());
    let (app, file) = (start(&jvm, &[], &["platform"]), scratch.file("locks.jfr"));
    asprof(&app, &["-d", "4", "--holders", "-f", &file]);
    app.finish().assert_success();
    let convert = |event| {
        Collapsed::parse(
            &tool("jfrconv").args([event, "--total", "-o", "collapsed", &file, "-"]).succeed().stdout,
        )
    };
    let (holders, waits) = (convert("--holders"), convert("--lock"));
    assert_holders(&holders);
    assert_near(holders.total() as f64 / waits.total() as f64, 1.0, 0.1, &holders);
    let events = jvm.tool("jfr").args(["print", "--events", "JavaMonitorEnter", &file]).succeed().stdout;
    assert!(events.matches("previousOwner = \"monitor-holder\"").count() > 10, "{events}");
}

fn assert_deadlocks(jvm: &Jvm, flags: &[&str], threads: &str, pairs: &[(&str, &str)]) {
    let app = start(jvm, flags, &[threads, "deadlock"]);
    let report = asprof(&app, &["-d", "1", "--holders", "--total", "-o", "collapsed"]);
    let profile = Collapsed::parse(&report.stdout);
    for (method, thread) in pairs {
        let is_named = |frames: &[String]| frames[0] == "[deadlock]" && has(frames, method);
        assert_near(profile.count_where(is_named) as f64 / profile.total() as f64, 0.5, 0.05, &profile);
        let is_told = |line: &str| line.contains("Deadlock: ") && line.contains(thread);
        assert!(report.stderr.lines().any(is_told), "{}", report.stderr);
    }
    app.finish().assert_success();
}

#[test]
fn deadlocks_from_before_the_start_are_named() {
    let pairs = [("crossMonitors", "\"left\""), ("crossLocks", "\"up\"")];
    each_jvm(|jvm| assert_deadlocks(jvm, &[], "platform", &pairs));
    for version in available([21, 25]) {
        // From JDK 24 on, only an event tells which monitor a virtual thread waits for.
        assert_deadlocks(&jvm(version), &[], "virtual", &pairs[usize::from(version >= 24)..]);
    }
    for flag in ["-XX:+UseZGC", "-XX:+UseCompactObjectHeaders"] {
        assert_deadlocks(&jvm_since(25), &[flag], "platform", &pairs);
    }
}
