//! Several recordings in one JVM, their logs, and their histories.

use std::fs;
use std::time::Instant;

use pyrite_e2e::{Collapsed, Jvm, Output, Process, Scratch, default_jvm, each_jvm, tool, wait_until};

use crate::profiling::{asprof, assert_near, printed};
use crate::readers::{briefly, convert, count_events, count_of};

/// A `Budget` that waits for orders.
fn idle(jvm: &Jvm) -> Process {
    let mut app = briefly(jvm.workload("Budget")).args(["wall", "1"]).spawn();
    app.wait_for_line("wall");
    app
}

/// Returns the true amount.
pub fn spend(app: &mut Process, what: &str, amount: u64) -> f64 {
    app.send_line(&format!("{what} {amount}"));
    printed(&app.wait_for_line(what), what) as f64
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[track_caller]
fn run(app: &Process, line: &str) -> Output {
    asprof(app, &words(line))
}

#[track_caller]
fn collapsed(app: &Process, line: &str) -> Collapsed {
    Collapsed::parse(&run(app, &format!("{line} -o collapsed")).stdout)
}

/// Returns what it printed.
#[track_caller]
fn refused(app: &Process, line: &str) -> String {
    let output = tool("asprof").args(words(line)).arg(app.pid_arg()).run();
    assert_eq!(output.status.code(), Some(200), "{output}");
    output.stderr
}

#[test]
fn each_recording_has_true_totals_of_its_own_time_at_its_own_interval() {
    each_jvm(|jvm| {
        let mut app = idle(jvm);
        run(&app, "start --name coarse -e itimer -i 10ms --wall 20ms --lock 10ms");
        let before = spend(&mut app, "cpu", 400);
        run(&app, "start --name fine -e cpu -i 1ms --wall 2ms --lock 0 -j 3000");
        let during =
            [spend(&mut app, "cpu", 800), spend(&mut app, "wall", 1000), spend(&mut app, "lock", 200)];
        run(&app, "stop --name fine");
        let after = spend(&mut app, "cpu", 400);
        run(&app, "stop --name coarse");

        for (name, event, method, truth) in [
            ("fine", "cpu", "Budget.burn", during[0]),
            ("fine", "wall", "Budget.idle", during[1]),
            ("fine", "lock", "Budget.awaitMonitor", during[2]),
            ("coarse", "itimer", "Budget.burn", before + during[0] + after),
            ("coarse", "wall", "Budget.idle", during[1]),
            ("coarse", "lock", "Budget.awaitMonitor", during[2]),
        ] {
            let profile = collapsed(&app, &format!("dump --name {name} -e {event} --total"));
            assert_near(
                profile.count(method) as f64 / truth,
                1.0,
                0.1,
                format_args!("{name} {event} {profile}"),
            );
        }
        let counted = collapsed(&app, "dump --name coarse -e itimer");
        assert_near(
            counted.count("Budget.burn") as f64 * 1e7 / (before + during[0] + after),
            1.0,
            0.1,
            &counted,
        );
        assert_eq!(counted.count("_[k]"), 0, "{counted}");
        app.finish().assert_success();
    });
}

#[test]
fn allocations_and_live_objects_are_shared_out() {
    let mut app = idle(&pyrite_e2e::jvm_since(11));
    run(&app, "start --name coarse --alloc 256k");
    let before = spend(&mut app, "alloc", 1024);
    run(&app, "start --name fine --alloc 16k");
    run(&app, "start --name live --alloc 64k --live --survived 0");
    let (during, kept) = (spend(&mut app, "alloc", 1024), spend(&mut app, "keep", 100));
    let [live, fine, coarse] =
        ["live", "fine", "coarse"].map(|name| collapsed(&app, &format!("stop --name {name} --total")));

    assert_near(coarse.count("Budget.allocate") as f64 / (before + during), 1.0, 0.07, &coarse);
    assert_near(fine.count("Budget.allocate") as f64 / during, 1.0, 0.05, &fine);
    assert_near(live.count("Budget.keep") as f64 / kept, 1.0, 0.15, &live);
    let samples = |name| collapsed(&app, &format!("dump --name {name}")).count("Budget.allocate") as f64;
    assert_near(samples("coarse") / samples("fine"), 2.0 / 16.0, 0.02, "the coarse one keeps fewer");
}

#[cfg(target_os = "linux")]
#[test]
fn a_perf_counter_runs_beside_a_clock() {
    if !crate::kernel::allows_perf_events() {
        pyrite_e2e::skip("this machine denies perf events");
    }
    let mut app = idle(&default_jvm());
    run(&app, "start --name clock -e ctimer -i 5ms");
    run(&app, "start -e page-faults -i 8");
    assert!(
        refused(&app, "start --name other -e context-switches").contains("the unnamed recording differs")
    );
    let (_, burnt) = (spend(&mut app, "keep", 64), spend(&mut app, "cpu", 600));

    let (faults, clock) = (collapsed(&app, "stop"), collapsed(&app, "stop --name clock --total"));
    assert!(faults.count("Budget.keep") > 10 * faults.count("Budget.burn").max(1), "{faults}");
    assert_near(clock.count("Budget.burn") as f64 / burnt, 1.0, 0.1, &clock);
}

#[test]
fn names_address_recordings_and_the_ninth_is_refused() {
    let app = idle(&default_jvm());
    run(&app, "start -e cpu -i 5ms --alloc 1m -f /dev/null -o pprof");
    assert!(refused(&app, "start").ends_with("Profiler already started\n"));
    (1..8).for_each(|number| _ = run(&app, &format!("start --name r{number} --keep 90s")));
    assert!(refused(&app, "start --name r1").contains("already started under the name r1"));
    assert!(refused(&app, "start --name r8").contains("8 recordings are running"));

    let status = run(&app, "status").stdout;
    let lines: Vec<_> = status.lines().collect();
    assert!(lines[0].starts_with("Profiling is running for ") && lines.len() == 1 + 8 * 6, "{status}");
    assert!(
        lines[1].starts_with("Recording (unnamed): started ") && lines[4].starts_with("  Memory: "),
        "{status}"
    );
    assert_eq!(lines[2..4], ["  Events: cpu every 5ms, alloc every 1048576 bytes", "  Outputs: /dev/null"]);
    assert_eq!(lines[5..7], ["  Losses: none", "  Last error: none"]);
    assert_eq!(lines[8..10], ["  Events: cpu every 10ms", "  Outputs: history of 1m30s"]);

    run(&app, "stop");
    (2..8).for_each(|number| _ = run(&app, &format!("stop --name r{number}")));
    assert!(run(&app, "stop").stderr.contains("to stop it, use `stop --name r1`"));
    assert!(
        run(&app, "status --name r2").stdout.starts_with("Profiler is not active\nRecording r2: stopped\n")
    );
    assert!(refused(&app, "dump --name absent").contains("has not started under the name absent"));
    assert!(run(&app, "status").stdout.starts_with("Profiling is running"));
}

#[test]
fn a_request_that_cannot_be_merged_names_the_other_recording_and_leaves_it_alone() {
    let (mut app, scratch) = (idle(&default_jvm()), Scratch::new());
    let file = scratch.file("first.jfr");
    run(&app, &format!("start --name first -i 2ms -f {file}"));
    for request in ["--cstack no", "-F agct", &format!("-f {file}")] {
        assert!(refused(&app, &format!("start {request}")).contains("the recording first"), "{request}");
    }
    // This one fails after the engine was retuned for it.
    refused(&app, "start -i 200us -f /no/such/folder/x.jfr");
    let burnt = spend(&mut app, "cpu", 500);
    run(&app, "stop --name first");
    let profile = convert(&file, &["--total"]);
    assert_near(profile.count("Budget.burn") as f64 / burnt, 1.0, 0.1, &profile);
}

#[test]
fn asprof_takes_a_private_recording_if_the_unnamed_one_is_busy() {
    let mut app = idle(&default_jvm());
    run(&app, "start -e wall");
    let mut look =
        tool("asprof").args(words("-d 600 -i 2ms -o collapsed --total")).arg(app.pid_arg()).spawn();
    look.wait_for_error_line("Profiling for");
    let burnt = spend(&mut app, "cpu", 500);
    look.signal(libc::SIGINT);
    let profile = Collapsed::parse(&look.wait().stdout);
    assert_near(profile.count("Budget.burn") as f64 / burnt, 1.0, 0.1, &profile);
    assert!(collapsed(&app, "stop").count("Budget.burn") > 0);
    assert!(run(&app, "status").stdout.starts_with("Profiler is not active\n"));
}

#[test]
fn a_recordings_errors_reach_its_log_status_and_the_next_command() {
    let (app, scratch) = (idle(&default_jvm()), Scratch::new());
    let (missing, log) = (scratch.file("missing/p-%n.collapsed"), scratch.file("own.log"));
    run(&app, &format!("start --loop 1s -f {missing}"));
    run(&app, &format!("start --name logged --loop 1s -f {missing}.txt --log-file {log}"));
    let has_two =
        |text: String| (text.matches("Last error: Could not open output file").count() == 2).then_some(());
    wait_until("status shows both errors", || has_two(run(&app, "status").stdout));

    assert!(fs::read_to_string(&log).unwrap().contains("p-0.collapsed.txt: No such file"));
    let stopped = run(&app, "stop").stderr;
    assert!(stopped.contains("[ERROR] Could not open output file") && !stopped.contains(".txt"), "{stopped}");
    assert!(!run(&app, "dump").stderr.contains("[ERROR]"));
    // The log of `asprof start` is gone, so the error also goes where the application's own would.
    let output = app.finish();
    assert!(
        output.stderr.contains("p-0.collapsed: No such file") && !output.stderr.contains(".txt"),
        "{output}"
    );
    assert!(!output.stdout.contains("[ERROR]"), "{output}");
}

#[test]
fn a_dump_during_a_jfr_recording_is_a_snapshot() {
    let (mut app, scratch) = (idle(&default_jvm()), Scratch::new());
    let [live, now, last] = ["live.jfr", "now.jfr", "last.jfr"].map(|name| scratch.file(name));
    run(&app, &format!("start -i 2ms -f {live}"));
    let first = spend(&mut app, "cpu", 400);
    run(&app, &format!("dump -f {now}"));
    // Its own name, or none, only brings the file up to date.
    assert_eq!(run(&app, &format!("dump -f {live}")).stderr + &run(&app, "dump -o jfr").stdout, "");
    let second = spend(&mut app, "cpu", 400);
    run(&app, &format!("stop -f {last}"));

    for (file, truth) in [(&now, first), (&live, first + second), (&last, first + second)] {
        let profile = convert(file, &["--total"]);
        assert_near(profile.count("Budget.burn") as f64 / truth, 1.0, 0.1, &profile);
    }
    assert_eq!(
        count_of(&count_events(&default_jvm(), &[&now]), &["jdk.ExecutionSample"]),
        convert(&now, &[]).total()
    );
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 3);
}

#[test]
fn a_spike_is_found_in_the_history_in_any_format() {
    let (mut app, scratch) = (idle(&default_jvm()), Scratch::new());
    run(&app, "start --keep 10m -i 2ms");
    spend(&mut app, "wall", 1500);
    let began = Instant::now();
    let spike = spend(&mut app, "cpu", 600);
    spend(&mut app, "wall", 1500);
    run(&app, "stop");
    // The history ends at the stop.
    let since_spike = format!("--from -{}ms --to -1s", began.elapsed().as_millis());

    let found = collapsed(&app, &format!("dump {since_spike} --total -t"));
    assert_near(found.count("Budget.burn") as f64 / spike, 1.0, 0.1, &found);
    assert_eq!(
        found.count_where(|frames| frames[0].starts_with("[main") && frames.contains(&"Budget.burn".into())),
        found.count("Budget.burn")
    );
    for calm in ["--from -1s", "--to 1s"] {
        assert_eq!(collapsed(&app, &format!("dump {calm}")).count("Budget.burn"), 0, "{calm}");
    }
    for name in ["spike.jfr", "spike.html", "spike.pprof"] {
        let file = scratch.file(name);
        run(&app, &format!("dump {since_spike} -f {file}"));
        assert_eq!(
            convert(&file, &[]).count("Budget.burn"),
            found.count("Budget.burn") / 2_000_000,
            "{name}"
        );
    }
    assert_eq!(
        convert(&scratch.file("spike.jfr"), &["--from", "-1h", "--to", "5m"]).count("Budget.burn"),
        found.count("Budget.burn") / 2_000_000
    );
    run(&app, "resume -i 2ms");
    assert_eq!(collapsed(&app, "dump --from -5m --total").count("Budget.burn"), found.count("Budget.burn"));
}

#[test]
fn a_range_that_the_history_has_dropped_is_named() {
    let mut app = idle(&default_jvm());
    run(&app, "start --name plain");
    assert!(refused(&app, "dump --name plain --from -1m").contains("the recording plain has none"));
    run(&app, "start --name ring --keep 1s -i 2ms");
    spend(&mut app, "cpu", 200);
    let is_dropped = || (collapsed(&app, "dump --from -1h").count("Budget.burn") == 0).then_some(());
    wait_until("the history has dropped the work", is_dropped);
    let is_named = || {
        run(&app, "dump --from -1h")
            .stderr
            .contains("is missing: the history has dropped all before")
            .then_some(())
    };
    wait_until("the loss is named", is_named);
    assert!(refused(&app, "dump --from -2h --to -1h").contains("no samples of the range up to -1h"));
}
