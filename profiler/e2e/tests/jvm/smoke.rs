//! What must work on every target. These run on a JVM of the target's CPU, and again on the packed release.

use pyrite_e2e::{
    Collapsed, Launch, Process, Receiver, Scratch, default_jvm, platform, setting, tool, wait_until,
};

use crate::profiling::{has, interval_millis, is_marker, profile};
use crate::readers::convert;

/// Starts the workload, and checks that the JVM is for the CPU that we claim to test.
fn start(launch: Launch) -> Process {
    let mut app = launch.spawn();
    let line = app.wait_for_line("ready on ");
    let cpus: &[&str] = match platform() {
        "linux-x64" => &["amd64"],
        "linux-x86" => &["i386", "x86"],
        "linux-arm64" => &["aarch64"],
        "linux-arm" => &["arm"],
        _ => &[std::env::consts::ARCH],
    };
    assert!(cpus.iter().any(|cpu| line.ends_with(&format!(" {cpu}"))), "{line}");
    app
}

/// Waits for work rather than for time, so that a loaded machine gives as many samples as an idle one.
fn let_it_spin(app: &mut Process) {
    let already = app.stdout().matches("progress").count();
    (0..already + 10).for_each(|_| _ = app.wait_for_line("progress"));
}

/// The heaviest stack of the main thread, less the native frames that differ between systems.
fn normalised(profile: &Collapsed) -> String {
    assert!(profile.count("Smoke.spin") >= 20, "too few samples: {profile}");
    let (frames, _) =
        profile.stacks.iter().find(|(frames, _)| frames.iter().any(|it| it.contains("Smoke.main"))).unwrap();
    let java = frames.iter().filter(|frame| frame.contains("Smoke")).map(String::as_str);
    let spinning = profile.count("Smoke.spin") * 10 >= profile.count("Smoke.main") * 8;
    format!("heaviest: {}\nmain mostly spins: {spinning}", java.collect::<Vec<_>>().join(";"))
}

#[test]
fn the_library_profiles_from_the_start() {
    let scratch = Scratch::new();
    let file = scratch.file("cpu.collapsed");
    let mut app =
        start(default_jvm().workload("Smoke").agent(format!("start,event=cpu,interval=5ms,file={file}")));
    let_it_spin(&mut app);
    app.finish().assert_success();
    insta::assert_snapshot!("stack", normalised(&Collapsed::read(file)));
}

/// These lead through the system's own libraries, whose return addresses macOS signs.
#[test]
fn native_stacks_reach_the_start_of_their_threads() {
    let launch = default_jvm().workload("Split").arg("500");
    let (stacks, _) = profile(launch, "event=wall,interval=10ms,threads,cstack=vmx");
    let mut expected = vec![("[main ", "Split.batch", "jni_CallStaticVoidMethod")];
    // QEMU's user mode does not tell where a thread is blocked.
    expected.extend(setting("tool-runner").is_none().then_some(("[VM Thread ", "", "VMThread::run")));
    for (thread, chosen, frame) in expected {
        let is_chosen = |frames: &[String]| frames[0].starts_with(thread) && has(frames, chosen);
        let is_whole = |frames: &[String]| has(frames, frame) && !frames.iter().any(|it| is_marker(it));
        let (all, whole) =
            (stacks.count_where(is_chosen), stacks.count_where(|it| is_chosen(it) && is_whole(it)));
        assert!(all >= 20 && whole * 10 >= all * 9, "{thread}: {whole} of {all} in {stacks}");
    }
}

#[test]
fn asprof_profiles_a_running_jvm() {
    let scratch = Scratch::new();
    let file = scratch.file("cpu.collapsed");
    // Code that was compiled before the profiler came has exact frames only with this flag.
    let flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"];
    let mut app = start(default_jvm().workload("Smoke").flags(flags));
    tool("asprof").args(["start", "-e", "itimer", "-i", "5ms", &app.pid_arg()]).succeed();
    let_it_spin(&mut app);
    tool("asprof").args(["stop", "-f", &file, &app.pid_arg()]).succeed();
    app.finish().assert_success();
    insta::assert_snapshot!("stack", normalised(&Collapsed::read(file)));
}

#[test]
fn the_jar_uploads_a_profile() {
    let (server, scratch) = (Receiver::start(), Scratch::new());
    let launch =
        default_jvm().workload("Smoke").flag(format!("-Djava.io.tmpdir={}", scratch.path().display()));
    let launch = launch.pyroscope(server.url()).env("PYROSCOPE_APPLICATION_NAME", "smoke");
    let app = start(launch.env("PYROSCOPE_UPLOAD_INTERVAL", "1s").env("PYROSCOPE_FORMAT", "collapsed"));
    let profile = wait_until("enough samples are uploaded", || {
        assert!(app.is_running(), "{}", app.stderr());
        let bodies: Vec<_> = server.requests().iter().map(|request| request.text()).collect();
        Some(Collapsed::parse(&bodies.join("\n"))).filter(|profile| profile.count("Smoke.spin") >= 100)
    });
    app.finish().assert_success();
    let request = &server.requests()[0];
    assert_eq!((request.method.as_str(), request.path()), ("POST", "/ingest"));
    assert!(request.query("name").unwrap().starts_with("smoke"), "{}", request.target);
    insta::assert_snapshot!("stack", normalised(&profile));
}

#[test]
#[cfg(target_os = "linux")]
fn the_library_profiles_a_program_on_musl() {
    use pyrite_e2e::{library, on_musl};
    let scratch = Scratch::new();
    let file = scratch.file("cpu.collapsed");
    let program = on_musl("musl_spin", &library());
    let output = program.env("ASPROF_COMMAND", format!("start,event=cpu,interval=5ms,file={file}")).succeed();
    assert_eq!(output.stdout.lines().last(), Some("musl"), "{output}");
    let profile = Collapsed::read(file);
    assert!(profile.total() >= 20 && profile.share("spin_on_musl") > 0.5, "{profile}{output}");
}

/// Callbacks and hooks are entered from the JVM's own code, whose conventions differ by CPU.
#[test]
fn every_engine_runs_at_once() {
    let scratch = Scratch::new();
    let file = scratch.file("all.jfr");
    let launch = default_jvm().workload("Locks").args(["platform", "20"]);
    let (cpu, wall) = (interval_millis(), 5 * interval_millis());
    let options =
        format!("start,all,interval={cpu}ms,wall={wall}ms,alloc=64,nativemem=4k,lock=0,file={file}");
    launch.agent(options).succeed();
    let mut expected = vec![
        ("--cpu", "Locks.main"),
        ("--wall", "Locks.hold"),
        ("--alloc", "Locks.turnAt"),
        ("--lock", "Locks$Gate"),
        ("--lock", "Semaphore$FairSync"),
    ];
    expected.extend(cfg!(target_os = "linux").then_some(("--nativemem", "malloc_hook")));
    for (event, frame) in expected {
        let profile = convert(&file, &[event]);
        assert!(profile.count(frame) > 0, "{event} has no {frame}: {profile}");
    }
}

/// The hook of `dlsym` is written for each CPU, and the arguments of `mmap` differ between them.
#[test]
#[cfg(target_os = "linux")]
fn a_new_librarys_first_block_and_mapping_are_seen() {
    let launch = default_jvm().workload("Hoarder").native_library("hoarder");
    let (profile, _) = crate::profiling::profile(launch, "nativemem=64k,total");
    assert_eq!(
        profile.count_where(|frames| frames.contains(&"hoard".into())),
        100_000 + (2 << 20),
        "{profile}"
    );
}
