//! Allocations, live objects, locks and native memory, against workloads that know their own truth.

use pyrite_e2e::{Collapsed, Jvm, Scratch, available, default_jvm, each_jvm, jvm, jvm_since, jvms};

use crate::profiling::{asprof, assert_near, has, is_marker, printed, profile};

#[track_caller]
fn assert_total(profile: &Collapsed, frame: &str, truth: u64, tolerance: f64) {
    eprint!("{frame}: ");
    assert_near(profile.count(frame) as f64 / truth as f64, 1.0, tolerance, profile);
}

#[test]
fn allocated_bytes_are_true_for_objects_of_every_size() {
    // JDK 8 has symbols for this only on Linux.
    for jvm in jvms().iter().filter(|jvm| jvm.version > 8 || cfg!(target_os = "linux")) {
        eprintln!("on JDK {}", jvm.version);
        let launch = jvm.workload("Allocations").flags(["-Xmx256m", "-XX:+UseParallelGC"]).arg("1600");
        let (profile, output) = profile(launch, "alloc=128k,total");
        for phase in ["bytes16", "bytes256", "kib64", "kib128", "kib512", "mib4"] {
            assert_total(&profile, &format!("Allocations.{phase}"), printed(&output.stdout, phase), 0.05);
        }
        let is_plain = |frames: &[String]| {
            frames[0] == "Allocations.main"
                && frames[frames.len() - 2..] == ["Allocations.bytes16", "Allocations_[i]"]
        };
        assert!(profile.count_where(is_plain) > profile.count("Allocations.bytes16") / 100 * 98, "{profile}");
        assert!(profile.leaf_count("byte[]_[") >= profile.count("Allocations.arrays"), "{profile}");
    }
}

#[test]
fn each_allocation_has_its_own_class_while_collections_run() {
    for jvm in jvms().iter().filter(|jvm| jvm.version >= 17) {
        for collector in ["-XX:+UseG1GC", "-XX:+UseParallelGC", "-XX:+UseSerialGC"] {
            let (profile, _) = profile(jvm.workload("Kinds").flags([collector, "-Xmn4m"]), "alloc=2k");
            let count = |method: &str, class: &str| {
                let ends_so = |last: &[String; 2]| last[0] == method && last[1].starts_with(class);
                profile.count_where(|frames| frames.last_chunk().is_some_and(ends_so))
            };
            for (method, class) in [("Kinds.plain", "Kinds_["), ("Kinds.array", "Kinds[][]_[")] {
                let (right, all) = (count(method, class), count(method, ""));
                assert!(right > 100 && right == all, "JDK {}, {collector}: {profile}", jvm.version);
            }
            assert!(profile.leaf_count("Kinds$$Lambda") > 100 && profile.count("+0x") == 0, "{profile}");
        }
    }
}

#[test]
fn without_buffers_every_allocation_of_the_main_thread_is_seen() {
    for jvm in jvms().iter().filter(|jvm| jvm.version >= 11) {
        let (profile, _) = profile(jvm.workload("FirstAllocations").flag("-XX:-UseTLAB"), "alloc=1");
        assert_eq!(profile.leaf_count("FirstAllocations_["), 1000, "JDK {}: {profile}", jvm.version);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn jdk_8_shows_what_c1_compiled_code_allocates() {
    let launch = jvm(8).workload("Allocations").args(["800", "wait"]);
    let launch = launch.flags(["-Xmx256m", "-XX:+UseParallelGC", "-XX:TieredStopAtLevel=1"]);
    let mut app = launch.clone().spawn();
    app.wait_for_line("ready");
    let scratch = Scratch::new();
    let file = scratch.file("attached.collapsed");
    asprof(&app, &["start", "--alloc", "128k", "--total", "-f", &file]);
    let output = app.finish();
    for (profile, output) in [(Collapsed::read(file), output), profile(launch, "alloc=128k,total")] {
        for phase in ["bytes16", "bytes256", "kib64"] {
            assert_total(&profile, &format!("Allocations.{phase}"), printed(&output.stdout, phase), 0.1);
        }
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn jdk_8_shows_what_interpreted_code_allocates() {
    let launch = jvm(8).workload("Allocations").flags(["-Xmx256m", "-XX:+UseParallelGC", "-Xint"]).arg("64");
    let (profile, output) = profile(launch, "alloc=16k,total");
    assert_total(&profile, "Allocations.bytes16", printed(&output.stdout, "bytes16"), 0.1);
}

#[test]
fn allocations_have_whole_stacks_without_our_walker() {
    let launch = default_jvm().workload("Allocations").flag("-Xcheck:jni").arg("64");
    let (profile, output) = profile(launch, "alloc=64k,live,survived=0,features=agct,total");
    assert!(!output.stdout.contains("WARNING"), "{}", output.stdout);
    assert!(profile.count("Allocations.main") > 4 << 20, "{profile}");
    assert_eq!(
        profile.count_where(|frames| has(frames, "Allocations.") && is_marker(&frames[0])),
        0,
        "{profile}"
    );
}

#[test]
fn live_bytes_are_true_at_each_dump_and_show_a_leak_that_starts_late() {
    for jvm in available([11, 25]).into_iter().map(jvm) {
        // This interval samples several times the objects that are kept track of.
        let mut app = jvm.workload("Leaks").flag("-Xmx1g").agent("start,alloc=8k,live").spawn();
        app.wait_for_line("ready");
        for action in ["dump", "dump", "stop"] {
            let live = Collapsed::parse(&asprof(&app, &[action, "-o", "collapsed", "--total"]).stdout);
            assert_total(&live, "Leaks.early", 192 << 20, 0.1);
            assert_total(&live, "Leaks.late", 64 << 20, 0.1);
            assert_eq!(live.count("Leaks.discard"), 0, "{live}");
            assert_eq!(
                live.count("Leaks.late"),
                live.count_where(|frames| frames.ends_with(&["Leaks.late".into(), "long[]_[i]".into()]))
            );
        }
        app.finish().assert_success();
    }
}

fn assert_lock_times(jvm: &Jvm, threads: &str, turns: &str, options: &str) {
    let (profile, output) =
        profile(jvm.workload("Locks").flag("-Xcheck:jni").args([threads, turns]), options);
    // JDK 8's own launcher fails these checks.
    assert!(
        !output.stdout.contains("[warning]") && (jvm.version == 8 || !output.stdout.contains("WARNING")),
        "{}",
        output.stdout
    );
    for (method, class) in [
        ("monitor", "Locks$Gate"),
        ("reentrant", "java.util.concurrent.locks.ReentrantLock$FairSync"),
        ("writing", "java.util.concurrent.locks.ReentrantReadWriteLock$FairSync"),
        ("semaphore", "java.util.concurrent.Semaphore$FairSync"),
    ] {
        let is_wait = |frames: &[String]| {
            has(frames, &format!("Locks.{method}")) && frames.last() == Some(&format!("{class}_[i]"))
        };
        eprint!("{method}: ");
        assert_near(
            profile.count_where(is_wait) as f64 / printed(&output.stdout, method) as f64,
            1.0,
            0.1,
            &profile,
        );
    }
    assert_eq!(profile.count("CountDownLatch"), 0, "{profile}");
    assert_eq!(
        profile.count_where(|frames| has(frames, "Locks.") && frames.iter().any(|frame| is_marker(frame))),
        0,
        "{profile}"
    );
}

#[test]
fn lock_wait_time_is_true_for_monitors_and_concurrent_locks() {
    each_jvm(|jvm| assert_lock_times(jvm, "platform", "40", "lock,total"));
}

#[test]
fn lock_wait_time_is_true_for_virtual_threads() {
    for version in available([21, 25]) {
        assert_lock_times(&jvm(version), "virtual", "40", "lock,total");
    }
}

#[test]
fn all_records_every_event_into_one_file() {
    for version in available([8, 21]) {
        let scratch = Scratch::new();
        let file = scratch.file("all.jfr");
        let launch = jvm(version).workload("Locks").args(["platform", "10"]);
        launch.agent(format!("start,all,interval=1ms,alloc=1k,nativemem=1k,file={file}")).succeed();
        let summary = jvm_since(17).tool("jfr").args(["summary", &file]).succeed().stdout;
        let mut types = vec!["jdk.JavaMonitorEnter", "jdk.ThreadPark", "profiler.WallClockSample"];
        if cfg!(target_os = "linux") {
            types.extend(["jdk.ExecutionSample", "profiler.Malloc", "profiler.Free"]);
        }
        if version > 8 {
            types.extend(["jdk.ObjectAllocationInNewTLAB", "profiler.LiveObject"]);
        }
        for event_type in types {
            assert!(events_in(&summary, event_type) > 0, "no {event_type} on JDK {version}: {summary}");
        }
    }
}

/// From the output of `jfr summary`.
pub fn events_in(summary: &str, event_type: &str) -> u64 {
    let count = |line: &str| {
        line.trim().strip_prefix(event_type)?.strip_prefix(' ')?.split_whitespace().next()?.parse().ok()
    };
    summary.lines().find_map(count).unwrap_or(0)
}

#[cfg(target_os = "linux")]
mod native {
    use pyrite_e2e::{Launch, tool};

    use super::*;
    use crate::profiling::wait_for_samples;

    fn routine(name: &str) -> Launch {
        default_jvm().workload("NativeEvents").native_library("events").arg(name)
    }

    #[test]
    fn leaked_native_bytes_are_true_whether_or_not_calls_are_sampled() {
        for options in ["nativemem", "nativemem=4k"] {
            let scratch = Scratch::new();
            let file = scratch.file("leak.jfr");
            let output = routine("leak").agent(format!("start,{options},file={file}")).succeed();
            let convert = |more: &[&str]| {
                let converted = scratch.file("out.collapsed");
                tool("jfrconv")
                    .args(["--nativemem", "--total"])
                    .args(more)
                    .args([&file, &converted])
                    .succeed();
                Collapsed::read(converted)
            };
            let leaks = convert(&["--leak", "--tail", "0"]);
            assert_total(&leaks, "forget", printed(&output.stdout, "leaked"), 0.1);
            assert_eq!(leaks.count("borrow"), 0, "{leaks}");
            for hook in ["malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign"] {
                let stack = format!(
                    "NativeEvents.main_[0];NativeEvents.leak_[0];Java_NativeEvents_leak;forget;{hook}_hook"
                );
                assert!(
                    leaks.count_where(|frames| frames.join(";") == stack) > 3_500_000,
                    "{stack}: {leaks}"
                );
            }
            assert_total(&convert(&[]), "borrow", 25_000 * 3000, 0.1);
        }
    }

    #[test]
    fn native_lock_wait_time_is_true_on_threads_that_block_all_signals() {
        let (profile, output) = profile(routine("contend"), "nativelock,total");
        assert_total(&profile, "take_turns", printed(&output.stdout, "waited"), 0.1);
        for hook in ["pthread_mutex_lock_hook", "pthread_rwlock_rdlock_hook", "pthread_rwlock_wrlock_hook"] {
            assert!(
                profile.count_where(|frames| frames.ends_with(&["take_turns".into(), hook.into()])) > 0,
                "{profile}"
            );
        }
    }

    #[test]
    fn begin_and_end_limit_sampling_or_with_nostop_mark_windows() {
        let mut app = routine("phases").spawn();
        app.wait_for_line("ready");
        let triggers = ["start", "-i", "1ms", "--begin", "window_opens", "--end", "window_closes"];
        asprof(&app, &triggers);
        wait_for_samples(&app, 200);
        let profile = Collapsed::parse(&asprof(&app, &["stop", "-o", "collapsed"]).stdout);
        assert!(profile.count("inside") > 100 && profile.count("outside") == 0, "{profile}");

        let scratch = Scratch::new();
        let file = scratch.file("marked.jfr");
        asprof(&app, &[&triggers[..], &["--nostop", "-f", &file]].concat());
        wait_for_samples(&app, 200);
        let profile = Collapsed::parse(&asprof(&app, &["stop", "-o", "collapsed"]).stdout);
        assert!(profile.count("inside") > 40 && profile.count("outside") > 40, "{profile}");
        let summary = default_jvm().tool("jfr").args(["summary", &file]).succeed().stdout;
        assert!(events_in(&summary, "profiler.Window") >= 3, "{summary}");

        let refusal = tool("asprof").args(["start", "--begin", "no_such_function"]).arg(app.pid_arg()).run();
        assert!(
            refusal.stderr.contains("No loaded library has a function no_such_function"),
            "{}",
            refusal.stderr
        );
        app.finish().assert_success();
    }

    #[test]
    fn ttsp_marks_each_safepoint() {
        each_jvm(|jvm| {
            let scratch = Scratch::new();
            let file = scratch.file("ttsp.jfr");
            let launch = jvm.workload("Allocations").flags(["-Xmn8m", "-XX:+UseSerialGC"]).arg("64");
            launch.agent(format!("start,ttsp,file={file}")).succeed();
            let counts = crate::readers::count_events(&default_jvm(), &[&file]);
            assert!(crate::readers::count_of(&counts, &["profiler.Window"]) >= 30, "{counts}");
        });
    }
}
