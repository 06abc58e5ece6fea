use std::fs;

use pyrite_e2e::{Collapsed, Scratch, default_jvm, library};

use super::{assert_explains, assert_unharmed, await_progress, smoke, tool};

#[test]
fn actions_and_their_exit_codes() {
    let app = smoke(&default_jvm(), &[]);
    let asprof = |words: &str| tool("asprof").args(words.split(' ')).arg(app.pid_arg()).run();
    let says = |words: &str, text: &str| {
        let output = asprof(words);
        assert!(output.assert_success().stdout.contains(text), "{output}");
    };
    assert_explains(&asprof("dump"), 200, &["[ERROR] Profiler has not started"]);
    assert_explains(&asprof("start -o jfr"), 200, &["[ERROR] Flight Recorder output file is not specified"]);
    assert_explains(&asprof("start -i 0"), 100, &["[ERROR] Invalid interval"]);
    assert_explains(&asprof("-f a.svg"), 100, &["SVG format is obsolete"]);
    assert_explains(&asprof("--nope"), 1, &["Unrecognized option: --nope"]);
    assert_explains(&asprof("-f /absent/a.html"), 200, &["Could not open output file /absent/a.html"]);
    assert_explains(&asprof("start --libpath /absent.so"), 255, &["Target JVM failed to load /absent.so"]);
    says("list", "Basic events:\n  cpu\n");
    says("status", "Profiler is not active");

    assert_eq!(
        crate::profiling::without_engine_notice(
            &asprof(&format!("start --interval=2ms --libpath={}", library().display())).stderr
        ),
        "Profiling started\n"
    );
    assert_explains(&asprof("start"), 200, &["[ERROR] Profiler already started"]);
    await_progress(&app);
    says("status", "Profiling is running for");
    says("metrics", "samples_total ");
    says("dump -o flat=3", "Smoke.");
    says("dump -o flamegraph --title a,b", "<!DOCTYPE html>");
    let first = Collapsed::parse(&asprof("stop -o collapsed").stdout).total();
    says("stop", "--- Execution profile ---");
    asprof("resume").assert_success();
    await_progress(&app);
    assert!(Collapsed::parse(&asprof("stop -o collapsed").stdout).total() > first);
    says("jcmd VM.version", "JVM response code = 0\n");
    assert_unharmed(app);

    assert!(tool("asprof").arg("-v").succeed().stdout.starts_with("Async-profiler 4.6 "));
    let (help, bare) = (tool("asprof").arg("--help").succeed(), tool("asprof").run());
    assert!(help.stdout.contains("Examples:") && bare.stdout == help.stdout && bare.status.code() == Some(1));
}

#[test]
fn an_interrupted_collection_is_still_written_where_the_caller_said() {
    let app = smoke(&default_jvm(), &[]);
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let scratch = Scratch::new();
        let mut asprof = tool("asprof")
            .current_dir(scratch.path())
            .args(["-d=1m", "-f", "a,%p.folded", &app.pid_arg()])
            .spawn();
        asprof.wait_for_error_line("Profiling for 60 seconds");
        await_progress(&app);
        asprof.signal(signal);
        assert_explains(&asprof.wait(), 0, &["Interrupted"]);
        assert!(Collapsed::read(scratch.file(&format!("a,{}.folded", app.pid()))).count("Smoke.main") > 0);
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
    }
    assert_unharmed(app);
}

#[test]
fn a_failure_keeps_the_old_file_and_a_link_is_not_followed() {
    let (app, scratch) = (smoke(&default_jvm(), &[]), Scratch::new());
    let (old, link) = (scratch.file("old.txt"), scratch.file("link.txt"));
    fs::write(&old, "precious").unwrap();
    std::os::unix::fs::symlink(&old, &link).unwrap();
    assert_explains(&tool("asprof").args(["dump", "-f", &old, &app.pid_arg()]).run(), 200, &[]);
    tool("asprof").args(["-d", "0.1", "-f", &link, &app.pid_arg()]).succeed();
    assert_eq!(fs::read_to_string(old).unwrap(), "precious");
    assert!(fs::read_to_string(link).unwrap().contains("Execution profile"));
    assert!(
        tool("asprof")
            .args(["dump", "-f", "/dev/stdout", &app.pid_arg()])
            .succeed()
            .stdout
            .contains("Execution profile")
    );
    assert_unharmed(app);
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_a_progress_bar() {
    let app = smoke(&default_jvm(), &[]);
    let line = format!("'{}' -d 1 -o flat=1 {}", pyrite_e2e::staged("bin/asprof").display(), app.pid());
    let output =
        pyrite_e2e::Cmd::new("script").env("TERM", "xterm").args(["-qec", &line, "/dev/null"]).spawn().wait();
    assert!(output.stdout.contains("] 1 s left") && output.stdout.contains("\x1b[KDone"), "{output}");
    assert_unharmed(app);
}

#[cfg(target_os = "linux")]
#[test]
fn targets_by_name_and_as_jps() {
    use crate::sandbox::{Container, inside};

    let container = Container::new(&default_jvm()).with_tools();
    let two = ["sh", "-c", "exec 3<&0; \"$@\" <&3 & \"$@\"; wait", "sh"].map(str::to_owned);
    let (mut app, pid) = container.start(&two);
    app.wait_for_line("ready");
    let asprof = |words: [&str; 2]| inside(&pid, &[], "asprof").args(words).run();
    assert_explains(&asprof(["status", "Smoke"]), 1, &["Multiple Java processes found", " (Smoke), "]);
    assert_explains(&asprof(["status", "Other"]), 1, &["No Java process is named Other", "(Smoke)"]);
    asprof(["start", "jps"]).assert_success();
    assert!(asprof(["status", "jps"]).stdout.contains("is running"));
    assert_unharmed(app);

    let (app, pid) = container.start(&[]);
    inside(&pid, &[], "asprof").args(["status", "smoke"]).succeed();
    assert_unharmed(app);
}
