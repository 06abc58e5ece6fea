//! What the tests of the library share.

use pyrite_e2e::{Collapsed, Jvm, Launch, Output, Process, Scratch, jvm_since, repository, tool, wait_until};

/// Runs a workload to its end under the agent, and returns the profile and what was printed.
#[track_caller]
pub fn profile(launch: Launch, options: &str) -> (Collapsed, Output) {
    let scratch = Scratch::new();
    let file = scratch.file("profile.collapsed");
    let output = launch.agent(format!("start,{options},file={file}")).succeed();
    (Collapsed::read(&file), output)
}

/// A short interval. Under QEMU, delivering a signal takes most of a millisecond.
pub fn interval_millis() -> u64 {
    if pyrite_e2e::is_emulated() { 10 } else { 1 }
}

/// In-process javac, over our own workloads.
pub fn javac(jvm: &Jvm, limit: &str) -> Launch {
    jvm.workload("Javac").arg(repository().join("profiler/e2e/workloads")).arg(limit)
}

/// The events of one type as the JDK's reader sees them: `Class.method:line`, or `native name`.
#[track_caller]
pub fn read_jfr(file: &str, event_type: &str) -> Collapsed {
    let reader = jvm_since(17).workload("JfrStacks").flag("-XX:TieredStopAtLevel=1");
    Collapsed::parse(&reader.args([file, event_type]).succeed().stdout)
}

/// The number on the line `name NUMBER`.
#[track_caller]
pub fn printed(text: &str, name: &str) -> u64 {
    let line = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    line.and_then(|number| number.parse().ok()).unwrap_or_else(|| panic!("no `{name}` in {text}"))
}

#[track_caller]
pub fn asprof(app: &Process, arguments: &[&str]) -> Output {
    tool("asprof").args(arguments).arg(app.pid_arg()).succeed()
}

#[track_caller]
pub fn wait_for_samples(app: &Process, count: u64) {
    let has_enough = || (printed(&asprof(app, &["metrics"]).stdout, "samples_total") >= count).then_some(());
    wait_until("there are enough samples", has_enough);
}

/// Drops the notice that `cpu` gives on a machine that denies it perf events.
pub fn without_engine_notice(log: &str) -> String {
    #[cfg(target_os = "linux")]
    if !crate::kernel::allows_perf_events() {
        return log
            .split_inclusive('\n')
            .filter(|line| !line.starts_with("[INFO] cpu is sampled with ctimer"))
            .collect();
    }
    log.to_owned()
}

pub fn is_marker(frame: &str) -> bool {
    frame.starts_with('[') && frame != "[vdso]" && !frame.contains("tid=")
}

pub fn has(frames: &[String], text: &str) -> bool {
    frames.iter().any(|frame| frame.contains(text))
}

#[track_caller]
pub fn assert_near(measured: f64, expected: f64, tolerance: f64, what: impl std::fmt::Display) {
    eprintln!("measured {measured:.4}, expected {expected:.4}");
    assert!(
        (measured - expected).abs() <= tolerance,
        "{measured} is not within {tolerance} of {expected}: {what}"
    );
}

/// The flags of the collectors that this JVM has.
pub fn collectors(jvm: &Jvm) -> Vec<&'static str> {
    let all =
        ["-XX:+UseG1GC", "-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseZGC", "-XX:+UseShenandoahGC"];
    all.into_iter().filter(|flag| jvm.java().flag(flag).arg("-version").run().status.success()).collect()
}
