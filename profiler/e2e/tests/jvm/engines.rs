//! Each engine counts what it says it does, and leaves the application as it was.

mod cpu_time;
mod descriptors;
mod seccomp;
mod signals;

use std::fs;

use pyrite_e2e::{
    Cmd, Collapsed, Launch, Output, Scratch, default_jvm, each_jvm, external_tool, library, native_library,
    wait_until,
};

use seccomp::confined;

use crate::kernel::{self, require_perf_events};
use crate::native_frames::native_calls;
use crate::profiling::{
    asprof, assert_near, has, interval_millis, is_marker, printed, profile, wait_for_samples,
};
use crate::sandbox::require_root;

#[test]
fn every_cpu_engine_accounts_for_the_cpu_time_used() {
    for (event, engine) in [("cpu", "perf_events"), ("ctimer", "ctimer"), ("itimer", "itimer")] {
        let engine = if event == "cpu" && !kernel::allows_perf_events() { "ctimer" } else { engine };
        let launch = default_jvm().workload("Split").arg("1500");
        let (stacks, output) = profile(launch, &format!("event={event},interval=1ms,total,loglevel=debug"));
        assert!(output.stdout.contains(&format!("Sampling {event} with {engine}")), "{output}");
        assert_near(stacks.total() as f64 / 1e6 / printed(&output.stdout, "cpu") as f64, 0.98, 0.06, &stacks);
        assert!(stacks.share("Split.sixty") > 0.4, "{stacks}");
    }
}

#[test]
fn one_stack_runs_from_the_kernel_to_the_java_root() {
    require_root();
    require_perf_events();
    let millis = interval_millis() as u32;
    let (stacks, output) = profile(native_calls("read", 300 * millis), &format!("interval={millis}ms"));
    let is_whole = |frames: &[String]| {
        frames[0] == "NativeCalls.main" && has(frames, "calls::read_zeros") && has(frames, "vfs_read_[k]")
    };
    assert!(stacks.count_where(is_whole) > 50, "{output}{stacks}");

    let (stacks, _) = profile(native_calls("read", 100 * millis), &format!("interval={millis}ms,alluser"));
    assert_eq!(stacks.count("_[k]"), 0, "{stacks}");
}

/// Takes from root the capabilities that let it past perf's checks. Other users have none.
fn without_capabilities(launch: Launch) -> Launch {
    // SAFETY: the call has no preconditions.
    if unsafe { libc::geteuid() } != 0 {
        return launch;
    }
    let setpriv = external_tool("setpriv");
    launch.wrapped_in([setpriv.to_str().unwrap(), "--bounding-set=-all", "--inh-caps=-all"])
}

#[test]
fn cpu_says_how_far_the_kernel_limits_it() {
    let paranoia = kernel::perf_event_paranoid();
    let (stacks, output) = profile(without_capabilities(native_calls("burn", 300)), "interval=1ms");
    assert_eq!(output.stdout.contains("cpu is sampled with ctimer"), paranoia >= 2, "{output}");
    assert!(stacks.count("calls::burn") > 50, "{stacks}");

    let launch = confined(native_calls("burn", 300), "errno");
    let (stacks, output) = profile(launch, "interval=1ms");
    assert!(
        output.stdout.contains("cpu is sampled with ctimer") && output.stdout.contains("seccomp"),
        "{output}"
    );
    assert!(stacks.count("calls::burn") > 50, "{stacks}");
}

#[test]
fn threads_fall_back_to_timers_before_descriptors_run_out() {
    let launch = native_calls("threads", 600).flag("-XX:-MaxFDLimit").wrapped_in([
        "sh",
        "-c",
        "ulimit -n 24 && exec \"$@\"",
        "-",
    ]);
    let (stacks, output) = profile(launch, "interval=1ms");
    let sampled = stacks.count("calls::short_life") as f64 * 1000.0;
    assert_near(sampled / printed(&output.stdout, "burnt") as f64, 1.0, 0.25, &stacks);
}

/// Runs the JVM in a mount namespace of its own, where tracefs is mounted.
fn with_tracefs(launch: Launch) -> Launch {
    require_root();
    require_perf_events();
    let script =
        "[ -d /sys/kernel/tracing/events ] || mount -t tracefs nodev /sys/kernel/tracing; exec \"$@\"";
    launch.wrapped_in([external_tool("unshare").to_str().unwrap(), "--mount", "sh", "-c", script, "-"])
}

#[test]
fn perf_events_are_counted_exactly() {
    let calls = native_library("calls");
    let symbols = Cmd::new("nm").arg(&calls).succeed().stdout;
    let offset = symbols.lines().find_map(|line| line.strip_suffix(" T counted_call")).unwrap();
    let uprobe = format!("uprobe:{}+0x{offset}", calls.display());
    // With a limit of 0 the routine runs once, and does each of these things 100 times.
    let cases = [
        ("pages", "page-faults", "calls::touch_pages"),
        ("count", "syscalls:sys_enter_getppid", "getppid"),
        ("count", &uprobe, "Java_NativeCalls_run"),
        ("count", "getppid", "getppid"),
    ];
    for (routine, event, frame) in cases {
        let (stacks, output) = profile(with_tracefs(native_calls(routine, 0)), &format!("event={event}"));
        let count = stacks.count_where(|frames| frames[0] == "NativeCalls.main" && has(frames, frame));
        assert!((100..=110).contains(&count), "{event}: {count} in {stacks}{output}");
    }

    let (stacks, _) = profile(native_calls("block", 50), "event=context-switches");
    assert!(stacks.count("calls::block_briefly") > 10, "{stacks}");
}

#[test]
fn a_breakpoint_sums_an_argument() {
    require_perf_events();
    for (options, amount) in [
        ("malloc", 100),
        ("malloc,total", 30_000),
        ("malloc{0},total", 100),
        ("write,total", 7000),
        ("write{3},interval=10,total", 7000),
    ] {
        let (stacks, output) = profile(native_calls("count", 0), &format!("event={options}"));
        let is_direct =
            |frames: &[String]| frames.iter().rev().nth(1).is_some_and(|it| it == "Java_NativeCalls_run");
        assert_eq!(stacks.count_where(is_direct), amount, "{options}: {stacks}{output}");
    }
}

fn has_cycle_counter() -> bool {
    let mut units = fs::read_dir("/sys/bus/event_source/devices").unwrap().map(|unit| unit.unwrap().path());
    units.any(|unit| ["events/cpu-cycles", "events/cpu_cycles"].iter().any(|event| unit.join(event).exists()))
}

#[test]
fn cycles_are_sampled_where_there_is_a_counter_and_refused_elsewhere() {
    require_perf_events();
    let scratch = Scratch::new();
    let file = scratch.file("cycles.collapsed");
    let output = native_calls("burn", 2000)
        .agent(format!("start,event=cycles,interval=10000000,file={file}"))
        .succeed();
    if has_cycle_counter() {
        let stacks = Collapsed::read(file);
        assert!(
            stacks.count_where(|frames| has(frames, "NativeCalls.main") && has(frames, "calls::burn")) > 20,
            "{stacks}"
        );
    } else {
        assert!(output.stdout.contains("no hardware counters"), "{output}");
    }
}

fn failed_start(options: &str) -> Output {
    let output = with_tracefs(native_calls("burn", 0)).agent(format!("start,{options}")).succeed();
    assert!(!output.stdout.contains("Profiling started"), "{output}");
    output
}

#[test]
fn an_event_that_cannot_be_had_is_explained() {
    assert!(failed_start("event=cylces").stdout.contains("`cylces`: it is neither an event nor a symbol"));
    assert!(failed_start("event=sched:nothing").stdout.contains("has no such tracepoint"));
    assert!(
        failed_start("event=raw_syscalls:sys_enter").stdout.contains("causes raw_syscalls:sys_enter itself")
    );

    let denied = confined(native_calls("burn", 0), "errno").agent("start,event=page-faults").succeed();
    assert!(denied.stdout.contains("sysctl kernel.perf_event_paranoid=1"), "{denied}");
}

fn context_switches(pid: u32, thread_name: &str) -> u64 {
    let status = wait_until("the thread is there", || {
        let tasks = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
        let mut statuses = tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
        statuses.find(|status| status.starts_with(&format!("Name:\t{thread_name}\n")))
    });
    printed(&status.replace(":\t", " "), "voluntary_ctxt_switches")
}

#[test]
fn wall_samples_every_thread_and_wakes_no_idle_one() {
    each_jvm(|jvm| {
        let mut app = jvm.workload("Idle").spawn();
        app.wait_for_line("ready");
        asprof(&app, &["status"]);
        let switches = || ["parker", "sleeper"].map(|name| context_switches(app.pid(), name));
        let before = switches();
        asprof(&app, &["start", "-e", "wall", "-i", "5ms", "-t"]);
        wait_for_samples(&app, 2500);
        let stacks = Collapsed::parse(&asprof(&app, &["stop", "-o", "collapsed"]).stdout);
        assert_eq!(switches(), before);

        let count = |thread: &str, frame: &str| {
            stacks
                .count_where(|frames| frames[0].starts_with(&format!("[{thread} tid=")) && has(frames, frame))
                as f64
        };
        let parked = count("parker", "Idle.park");
        assert!(parked > 50.0, "{stacks}");
        for (thread, frame) in [
            ("sleeper", "Idle.sleep"),
            ("blocked", "Idle.enter"),
            ("worker", "Idle.work"),
            ("main", "Work.awaitEndOfInput"),
            ("VM Thread", "VMThread::"),
        ] {
            assert_near(count(thread, frame) / parked, 1.0, 0.1, format!("{thread} in {stacks}"));
        }
        assert!(count("parker", "Parker::park") > 0.9 * parked, "{stacks}");
    });
}

fn check_naps(launch: Launch) {
    let (stacks, output) = profile(launch, "event=wall,interval=2ms");
    let [longer, shorter] = ["longer", "shorter"].map(|name| printed(&output.stdout, name) as f64);
    let share = stacks.count("Naps.longer") as f64 / stacks.count("Naps.nap") as f64;
    assert_near(share, longer / (longer + shorter), 0.1, &stacks);
}

#[test]
fn wall_follows_a_thread_between_waits_that_look_alike() {
    check_naps(default_jvm().workload("Naps"));
}

#[test]
fn wall_follows_a_thread_whose_cpu_clock_moves_in_steps() {
    check_naps(default_jvm().workload("Naps").env("LD_PRELOAD", native_library("coarse_clock")));
}

#[test]
fn wall_shows_whole_native_stacks_of_blocked_threads() {
    let mut app = default_jvm().workload("Idle").spawn();
    app.wait_for_line("ready");
    asprof(&app, &["start", "-e", "wall", "-i", "20ms", "-t", "--cstack", "vmx"]);
    wait_for_samples(&app, 2000);
    let mut stacks = Collapsed::parse(&asprof(&app, &["stop", "-o", "collapsed"]).stdout);
    stacks.stacks.retain(|(frames, _)| !frames[0].starts_with("[worker "));
    // The thread's name, and at least the C library's start of a thread, the thread's function and what blocks it.
    let is_whole = |frames: &[String]| frames.len() > 4 && !frames.iter().any(|frame| is_marker(frame));
    eprintln!("{} of {} stacks are whole", stacks.count_where(is_whole), stacks.total());
    assert!(stacks.count_where(is_whole) * 100 >= stacks.total() * 99, "{stacks}");
    for (thread, path) in [
        (
            "[parker ",
            &["thread_native_entry", "Idle.park", "Unsafe_Park", "Parker::park", "pthread_cond_wait"][..],
        ),
        ("[main ", &["JavaMain", "Idle.main", "handleRead"]),
        ("[VM Thread ", &["thread_native_entry", "VMThread::run", "pthread_cond_"]),
    ] {
        let is_on_path = |frames: &[String]| {
            let mut rest = frames.iter();
            frames[0].starts_with(thread) && path.iter().all(|name| rest.any(|frame| frame.contains(name)))
        };
        assert!(stacks.count_where(is_on_path) * 2 > stacks.count(thread), "{thread}: {stacks}");
    }
}

#[test]
fn wall_interrupts_no_blocking_call() {
    let (stacks, output) = profile(native_calls("block", 1000), "event=wall,interval=200us");
    assert_eq!(printed(&output.stdout, "interrupted"), 0);
    for frame in ["poll", "nanosleep", "calls::burn"] {
        assert!(
            stacks.count_where(|frames| has(frames, "calls::block_briefly") && has(frames, frame)) > 20,
            "{frame}: {stacks}"
        );
    }
}

#[test]
fn a_second_copy_of_the_library_takes_another_signal() {
    let scratch = Scratch::new();
    let (copy, second) = (scratch.file("libasyncProfiler.so"), scratch.file("second.collapsed"));
    fs::copy(library(), &copy).unwrap();
    let launch = default_jvm()
        .workload("Split")
        .arg("500")
        .flag(format!("-agentpath:{copy}=start,interval=1ms,file={second}"));
    let (first, _) = profile(launch, "event=itimer,interval=1ms");
    for stacks in [first, Collapsed::read(&second)] {
        assert!(stacks.count("Split.sixty") > 100, "{stacks}");
    }
}

/// A walk of this stack takes longer than the interval, which our own work counts towards.
#[test]
fn a_thread_advances_even_if_its_samples_outlast_the_interval() {
    let launch = default_jvm().workload("Deep").flags(["-Xint", "-Xss16m"]).arg("20000");
    let (profile, output) = profile(launch, "event=cpu,interval=50us,jstackdepth=30000");
    assert!(output.stdout.contains("reached the bottom") && profile.count("Deep.descend") > 0, "{output}");
}
