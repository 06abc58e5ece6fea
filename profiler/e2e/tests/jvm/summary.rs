//! The summary, its findings, and the gate.

use pyrite_e2e::{Launch, Scratch, default_jvm, tool};
use serde_json::Value;

use crate::profiling::asprof;
use crate::readers::briefly;

/// From a JFR file, which must carry all that the rules need.
fn summary(launch: Launch, options: &str) -> Value {
    let scratch = Scratch::new();
    let file = scratch.file("app.jfr");
    launch.agent(format!("start,event=cpu,interval=2ms,alloc,lock{options},file={file}")).succeed();
    serde_json::from_str(&tool("jfrconv").args(["--json", &file]).succeed().stdout).unwrap()
}

fn ailing(ailment: &str) -> Launch {
    default_jvm().workload("Ailing").args([ailment, "2000"])
}

fn finding<'s>(summary: &'s Value, rule: &str) -> &'s str {
    let found = summary["findings"].as_array().unwrap().iter().find(|finding| finding["rule"] == rule);
    found.unwrap_or_else(|| panic!("no {rule} in {summary:#}"))["text"].as_str().unwrap()
}

#[test]
fn a_healthy_program_fires_no_rule() {
    let summary = summary(ailing("healthy"), ",holders,live");
    assert_eq!(summary["findings"], serde_json::json!([]), "{summary:#}");
    assert_eq!(summary["recorded"]["application"], "Ailing");
    assert!(summary["split"]["application"].as_f64().unwrap() > 0.7, "{summary:#}");
    assert_eq!(summary["events"][0]["methods"][0]["name"], "Work.spin");
}

#[test]
fn each_ailment_fires_its_rule_and_names_its_method() {
    let cases = [
        ("gc", ailing("gc").flags(["-XX:+UseSerialGC", "-Xmn4m"]), "", "Ailing.litter:"),
        ("interpreter", ailing("healthy").flag("-Xint"), "", "most in Work.spin."),
        ("exceptions", ailing("exceptions"), "", "most in Ailing.parse."),
        ("lock", ailing("lock"), "", "Locks of Ailing$Ledger have"),
        ("lock", ailing("lock"), ",holders", "Work.spin holds them"),
        ("leak", default_jvm().workload("SlowLeak").flag("-Xmx200m"), ",alloc=32k,live", "SlowLeak.leak:"),
    ];
    for (rule, launch, options, expected) in cases {
        let summary = summary(launch, options);
        assert!(finding(&summary, rule).contains(expected), "{summary:#}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_cgroup_that_throttles_is_found() {
    use std::fs;
    crate::sandbox::require_root();
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap();
    let own = |controller: &str| {
        let is_it = |names: &str| names.split(',').any(|name| name == controller);
        let group = groups
            .lines()
            .find_map(|line| line.split_once(':')?.1.split_once(':').filter(|it| is_it(it.0)))?
            .1;
        Some(format!("/sys/fs/cgroup/{controller}{group}/pyrite-test-{}", std::process::id()))
    };
    let group = own("cpu").or_else(|| own("")).unwrap();
    let limit = |(file, quota)| fs::write(format!("{group}/{file}"), quota).is_ok();
    if fs::create_dir(&group).is_err()
        || ![("cpu.max", "30000"), ("cpu.cfs_quota_us", "30000")].into_iter().any(limit)
    {
        _ = fs::remove_dir(&group);
        pyrite_e2e::skip("it needs a cgroup whose CPU time it may limit");
    }
    let join = ["sh", "-c", r#"echo $$ > "$0/cgroup.procs" && exec "$@""#, &group];
    let summary = summary(default_jvm().workload("Ailing").args(["healthy", "800"]).wrapped_in(join), "");
    fs::remove_dir(&group).unwrap();
    assert!(finding(&summary, "throttling").contains("its 0.3 cores"), "{summary:#}");
    assert!(summary["recorded"]["coresUsed"].as_f64().unwrap() < 0.4, "{summary:#}");
}

#[test]
fn asprof_summarises_and_answers_the_next_question() {
    let mut app = default_jvm().workload("Pipeline").args(["stdin", "1"]).agent("").spawn();
    app.wait_for_line("ready");
    let text = asprof(&app, &["-d", "2", "-e", "cpu,alloc", "-i", "2ms", "-o", "summary"]).stdout;
    assert!(
        text.starts_with(&format!("Pipeline, pid {}, on ", app.pid())) && text.contains(" cores used\n"),
        "{text}"
    );
    assert!(
        text.contains("\nAllocations: ") && text.contains("Pipeline.format:27 > [String.format]"),
        "{text}"
    );

    let callers = asprof(&app, &["dump", "--callers", "Matcher.matches"]).stdout;
    assert!(callers.contains("%  Pipeline.validate:34\n"), "{callers}");
    let callees: Value =
        serde_json::from_str(&asprof(&app, &["dump", "--callees", "Pipeline.format", "--json"]).stdout)
            .unwrap();
    assert_eq!(callees["events"][0]["calls"][0]["name"], "java.lang.String.format");
    assert!(
        asprof(&app, &["dump", "-e", "cpu", "-o", "collapsed", "--lines"])
            .stdout
            .contains(";Pipeline.format:27;")
    );
    assert!(asprof(&app, &["dump"]).stdout.starts_with("--- Execution profile ---"));
    app.finish().assert_success();
}

/// Seven runs of one build make 21 pairs, and so do three with a doubled method against those seven. Since runs
/// are shared, one that C2 happened to compile badly would fail six pairs, so C1 compiles them all.
#[test]
fn the_gate_passes_one_build_and_catches_a_doubled_method() {
    let scratch = Scratch::new();
    let record = |(run, factor): (usize, &str)| {
        let file = scratch.file(&format!("{run}.jfr"));
        // First touches of a growing heap take up to a quarter of a run on a virtual machine.
        let launch = briefly(default_jvm().workload("Pipeline")).flag("-Xmx32m").args(["5000", factor]);
        launch.agent(format!("start,interval=1ms,file={file}")).succeed();
        file
    };
    let files: Vec<_> = ["1"; 21].into_iter().chain(["2"; 3]).enumerate().map(record).collect();
    let (same, doubled) = files.split_at(21);
    let gate = |old: &str, new: &str| {
        // The workload's own clock loads the JDK's management classes, which truly takes longer in some runs.
        let converter = tool("jfrconv").args(["-X", "Work.cpuMillis"]);
        converter.args(["--diff", "-o", "summary", "--fail-over", "25%", old, new, "-"]).run()
    };

    // Each run against the one before, as in CI. Among all pairs of a few runs, one odd run would count many times.
    let pairs = same.windows(2).map(|pair| gate(&pair[0], &pair[1]));
    let alarms: Vec<_> =
        pairs.filter(|output| !output.status.success()).map(|output| output.to_string()).collect();
    let is_caught = |output: &pyrite_e2e::Output| {
        output.status.code() == Some(2) && output.stdout.contains("FAILED: Pipeline.validate grew")
    };
    let pairs = same[1..].iter().zip(doubled.iter().cycle()).map(|(old, new)| gate(old, new));
    let misses: Vec<_> = pairs.filter(|output| !is_caught(output)).map(|output| output.to_string()).collect();
    eprintln!("of 20 pairs each: {} false alarms, {} misses", alarms.len(), misses.len());
    assert!(alarms.len() <= 1 && misses.len() <= 1, "{}\n{}", alarms.join("\n"), misses.join("\n"));
}
