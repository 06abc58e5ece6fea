//! Where virtual threads wait, and what belongs to their spans.

use std::time::{Duration, Instant};

use pyrite_e2e::{Collapsed, Jvm, Process, Scratch, available, jar, jvm, jvm_since, tool};

use crate::profiling::{asprof, assert_near, collectors, has, profile};

/// The main thread waits here all along, so its time is the recording's.
const CLOCK: &str = "Work.awaitEndOfInput";
/// Draws take a fixed share of the time, so a busy machine makes few.
const PATIENCE: Duration = Duration::from_secs(600);

fn waiting(jvm: &Jvm, flags: &[&str], count: u64, millis: u64) -> Process {
    let launch = jvm.workload("jdk21/VirtualWaits").flag("--enable-preview").flags(flags).deadline(PATIENCE);
    let mut app = launch.args([count, millis].map(|number| number.to_string())).spawn();
    app.wait_for_line("ready");
    app
}

/// Records until there is enough, so all threads were parked before the start and stay so past the stop.
fn record(app: &Process, options: &[&str], is_enough: impl Fn(&Collapsed) -> bool) -> Collapsed {
    asprof(app, &[&["start", "-e", "wall", "-t"], options].concat());
    let report = |action| Collapsed::parse(&asprof(app, &[action, "-o", "collapsed", "--total"]).stdout);
    // A dump of many threads takes the CPU that the draws need, so the pauses grow.
    let (started, mut pause) = (Instant::now(), Duration::from_millis(1100));
    loop {
        std::thread::sleep(pause);
        if is_enough(&report("dump")) {
            break;
        }
        assert!(started.elapsed() < PATIENCE, "there are too few samples");
        pause = (pause * 2).min(Duration::from_secs(5));
    }
    report("stop")
}

fn assert_sites(profile: &Collapsed, count: u64, sites: &[&str]) {
    let quarter = (profile.count(CLOCK) * count / 4) as f64;
    for site in sites {
        eprint!("{site}: ");
        assert_near(profile.count(&format!("VirtualWaits.{site}")) as f64 / quarter, 1.0, 0.05, profile);
    }
}

#[test]
fn a_few_waiting_threads_have_their_time_names_stacks_and_reasons_under_each_collector() {
    for jvm in available([21, 25]).into_iter().map(jvm) {
        for collector in collectors(&jvm) {
            eprintln!("on JDK {} with {collector}", jvm.version);
            let app = waiting(&jvm, &[collector, "-Xcheck:jni"], 8, 5);
            let profile = record(&app, &["-i", "5ms"], |profile| profile.count(CLOCK) > 1_000_000_000);
            assert_sites(&profile, 8, &["stuck", "pool"]);
            assert_sites(&profile, 16, &["turns"]);
            assert_sites(&profile, 4, &["backend", "subtask"]);
            for (thread, site, reason) in [
                ("[task-0 tid=", "stuck", "[waits: park]"),
                ("[lone-5 tid=", "pool", "[waits: lock]"),
                ("[task-2 tid=", "first", "[waits: sleep]"),
                ("[virtual tid=", "backend", "[waits: socket]"),
            ] {
                let is_it = |frames: &[String]| {
                    frames[0].starts_with(thread)
                        && has(frames, "VirtualThread.run")
                        && has(frames, site)
                        && frames[frames.len() - 1] == reason
                };
                assert!(profile.count_where(is_it) > 0, "{thread} {site} {reason}: {profile}");
            }
            assert!(profile.count("ForkJoinPool.awaitWork") < profile.count(CLOCK) / 4, "{profile}");
            let output = app.finish();
            assert!(!output.stdout.contains("WARNING"), "{}", output.stdout);
        }
    }
}

/// Samples of unequal weight tell as much as so many equal ones.
fn effective_draws(profile: &Collapsed) -> f64 {
    let squares: f64 = profile.stacks.iter().map(|(_, weight)| (*weight as f64).powi(2)).sum();
    (profile.total() as f64).powi(2) / squares
}

#[test]
fn the_time_of_many_waiting_threads_is_true_by_call_site() {
    for jvm in available([21, 25]).into_iter().map(jvm) {
        let app = waiting(&jvm, &[], 100_000, 20_000);
        // So many put 5% at four standard errors.
        let profile = record(&app, &["-i", "10ms"], |profile| effective_draws(profile) > 20_000.0);
        assert_sites(&profile, 100_000, &["stuck", "pool", "first", "second"]);
        app.finish().assert_success();
    }
}

#[test]
fn a_recording_has_the_same_waits_and_jfrconv_tells_the_reasons_of_platform_threads() {
    let (scratch, app) = (Scratch::new(), waiting(&jvm_since(21), &[], 8, 5));
    let file = scratch.file("wall.jfr");
    asprof(&app, &["-d", "2", "-e", "wall", "-i", "5ms", "--nobatch", "-f", &file]);
    app.finish().assert_success();
    let converted =
        tool("jfrconv").args(["--wall", "--total", "-t", "--reasons", "-o", "collapsed", &file, "-"]);
    let profile = Collapsed::parse(&converted.succeed().stdout);
    assert_sites(&profile, 8, &["stuck", "pool"]);
    assert!(profile.count("[task-0 tid=") > 0, "{profile}");
    let reads_input = |frames: &[String]| has(frames, CLOCK) && frames[frames.len() - 1] == "[waits: file]";
    assert_eq!(profile.count_where(reads_input), profile.count(CLOCK), "{profile}");
    assert_eq!(profile.count_where(|frames| frames.iter().filter(|it| it.contains("waits:")).count() > 1), 0);
}

#[test]
fn a_thread_that_is_ready_but_has_no_carrier_says_so() {
    let launch =
        jvm_since(21).workload("jdk21/VirtualRequests").flag("-Djdk.virtualThreadScheduler.parallelism=1");
    let (profile, _) = profile(launch.arg("plain"), "event=wall,interval=2ms");
    let is_starved =
        |frames: &[String]| has(frames, "LockSupport.parkNanos") && has(frames, "[waits: no free carrier]");
    assert!(profile.count_where(is_starved) > 10, "{profile}");
}

#[test]
fn latency_keeps_the_samples_of_the_slow_request_and_none_of_its_carriers_other_work() {
    for jvm in available([21, 25]).into_iter().map(jvm) {
        for (mode, option) in [("spans", ""), ("plain", "trace=VirtualRequests.handle:500ms,")] {
            let scratch = Scratch::new();
            let file = scratch.file("requests.jfr");
            let launch = jvm.workload("jdk21/VirtualRequests").classpath(jar("async-profiler.jar")).arg(mode);
            launch.agent(format!("start,event=cpu,interval=1ms,wall=5ms,{option}file={file}")).succeed();
            let convert = |options: &[&str]| {
                Collapsed::parse(
                    &tool("jfrconv").args(options).args(["-o", "collapsed", &file, "-"]).succeed().stdout,
                )
            };
            let (all, slow) = (convert(&["--cpu"]), convert(&["--cpu", "--latency", "1000"]));
            assert!(
                all.count("VirtualRequests.quick") > 20 && slow.count("VirtualRequests.quick") == 0,
                "{slow}"
            );
            assert_near(slow.count(".slow") as f64 / all.count(".slow") as f64, 1.0, 0.1, &slow);
            assert!(convert(&["--wall", "--latency", "1000"]).count("[waits: sleep]") > 100);
        }
    }
}
