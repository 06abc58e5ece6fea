//! Native code in the same process has habits of its own about signals, and must come to no harm.

use pyrite_e2e::{Cmd, Collapsed, Launch, default_jvm, library};

use crate::profiling::asprof;

fn neighbour(routine: &str) -> Launch {
    default_jvm().workload("Neighbours").native_library("neighbours").arg(routine)
}

/// Runs the routine once, under a recording that starts after its library was loaded.
fn profile_unharmed(launch: Launch, options: &[&str]) -> (Collapsed, String) {
    let mut app = launch.spawn();
    app.wait_for_line("ready");
    let started = asprof(&app, &[&["start", "-i", "1ms"], options].concat());
    app.send_line("");
    app.wait_for_line("result 0");
    let stacks = Collapsed::parse(&asprof(&app, &["stop", "-o", "collapsed"]).stdout);
    app.finish().assert_success();
    (stacks, started.stderr)
}

#[test]
fn no_signal_lands_on_the_tiny_stacks_of_a_go_library() {
    let (stacks, _) = profile_unharmed(neighbour("tinyStack"), &[]);
    assert!(stacks.count("spin") > 10, "{stacks}");
}

#[test]
fn a_real_time_signal_does_not_pile_up_on_a_thread_that_blocks_it() {
    let launch = neighbour("blockSignals").wrapped_in(["prlimit", "--sigpending=2000"]);
    let (_, log) = profile_unharmed(launch, &["--signal", "40", "-i", "50us"]);
    assert!(log.contains("signal 40 is a real-time one"), "{log}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_crash_reporter_under_libjsig_hears_of_no_fault_of_ours() {
    let library = default_jvm().home.join(if default_jvm().version > 8 { "lib" } else { "jre/lib/amd64" });
    let launch = neighbour("reportCrashes").env("LD_PRELOAD", library.join("libjsig.so"));
    let (stacks, _) = profile_unharmed(launch, &["--cstack", "fp"]);
    assert!(stacks.count("run_with_wild_frame_pointer") > 10, "{stacks}");
}

#[test]
fn a_preloaded_program_may_execute_another() {
    let chain = Cmd::new("env").args(["env"; 10]).arg("true").env("LD_PRELOAD", library());
    chain.env("ASPROF_COMMAND", "start,quiet,interval=100us").succeed();
}

#[test]
fn a_preloaded_program_prints_only_its_own_output() {
    let echo = Cmd::new("echo").arg("answer").env("LD_PRELOAD", library());
    assert_eq!(echo.env("ASPROF_COMMAND", "start,file=/dev/null,collapsed").succeed().stdout, "answer\n");
}
