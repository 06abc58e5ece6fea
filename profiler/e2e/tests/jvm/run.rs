//! `asprof run`.

use std::os::unix::process::ExitStatusExt;

use pyrite_e2e::{Cmd, Collapsed, Scratch, default_jvm, tool, wait_until, workload_classes};

/// In the script, `java` runs the workload Pipeline.
fn run(options: &[&str], script: &str) -> Cmd {
    let script = format!(r#"java() {{ "$JAVA" -cp "$CLASSES" Pipeline "$@" 1; }}; {script}"#);
    let command = tool("asprof").arg("run").args(options).args(["--", "sh", "-c", &script]);
    command.env("JAVA", default_jvm().home.join("bin/java")).env("CLASSES", workload_classes("Pipeline"))
}

#[test]
fn each_jvm_gets_a_root_and_the_command_keeps_its_output_and_exit_code() {
    let scratch = Scratch::new();
    let (file, temporary) = (scratch.file("all.collapsed"), scratch.file("with space"));
    std::fs::create_dir(&temporary).unwrap();
    let command = run(&["-i", "2ms", "--total", "-f", &file], "java 600 & java 1200; wait; exit 7");
    let output = command.env("TMPDIR", &temporary).env("JAVA_TOOL_OPTIONS", "-Dkept=1").run();
    assert_eq!(output.status.code(), Some(7), "{output}");
    assert!(output.stdout.lines().all(|line| line == "ready" || line.starts_with("cpu ")), "{output}");
    assert!(output.stderr.contains("-Dkept=1 "), "{output}");

    let text = std::fs::read_to_string(&file).unwrap();
    let mut roots: Vec<_> = text
        .lines()
        .filter_map(|line| line.split(';').next())
        .filter(|root| root.starts_with("[Pipeline pid="))
        .collect();
    roots.dedup();
    let mut millis: Vec<_> =
        roots.iter().map(|root| Collapsed::parse(&text).count(root) / 1_000_000).collect();
    millis.sort();
    assert!(matches!(millis[..], [300..800, 800..1500]), "{millis:?}");
    assert_eq!(std::fs::read_dir(&temporary).unwrap().count(), 0);
}

#[test]
fn a_signal_reaches_the_command_and_the_summary_is_still_written() {
    let command = run(&["-i", "2ms"], r#"java 300; exec "$JAVA" -cp "$CLASSES" Pipeline stdin 1"#).spawn();
    wait_until("the second JVM runs", || (command.stdout().matches("ready").count() == 2).then_some(()));
    command.signal(libc::SIGTERM);
    wait_until("it has ended", || (!command.is_running()).then_some(()));
    let output = command.finish();
    assert_eq!(output.status.code(), Some(128 + libc::SIGTERM), "{output}");
    assert!(output.stderr.contains("\nCPU: ") && output.stderr.contains("Pipeline.format:"), "{output}");

    let killed = run(&[], "java 100; kill -INT $$").run();
    assert_eq!(killed.status.signal(), Some(libc::SIGINT), "{killed}");
}

#[test]
fn a_jvm_that_outlives_the_command_is_reported_and_let_go() {
    let scratch = Scratch::new();
    let script = r#"exec 3<&0; "$JAVA" -cp "$CLASSES" Pipeline stdin 1 <&3 >out 2>&1 & echo $! >pid
        until grep -q ready out; do sleep 0.1; done; sleep 0.5"#;
    // The outer shell keeps the daemon's input open, and so the daemon alive.
    let outer = ["sh", "-c", r#""$@"; echo done; cat"#, "sh"];
    let mut command = run(&[], script).wrapped_in(outer).current_dir(scratch.path()).spawn();
    command.wait_for_line("done");
    let pid = std::fs::read_to_string(scratch.file("pid")).unwrap();
    assert!(
        tool("asprof").args(["status", pid.trim()]).succeed().stdout.starts_with("Profiler is not active")
    );
    assert!(command.finish().stderr.contains("Pipeline.format:"));
}

#[test]
fn what_cannot_be_profiled_is_explained() {
    let missing = tool("asprof").args(["run", "--", "/no/such/program"]).run();
    assert!(missing.status.code() == Some(127) && missing.stderr.contains("/no/such/program"), "{missing}");
    let no_jvm = run(&[], "true").run();
    assert!(no_jvm.status.code() == Some(1) && no_jvm.stderr.contains("started no JVM"), "{no_jvm}");
    let no_file = run(&["-o", "flamegraph"], "echo ran").run();
    assert!(no_file.stdout.is_empty() && no_file.stderr.contains("Name one with -f"), "{no_file}");
}
