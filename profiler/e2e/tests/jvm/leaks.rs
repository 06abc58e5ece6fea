//! Leaks in the Java heap: their rate, their age, and what holds them.

use pyrite_e2e::{Collapsed, Jvm, Process, Scratch, available, jvm, jvm_since, tool};

use crate::profiling::{asprof, assert_near, collectors, has, printed};

fn leaking(jvm: &Jvm, flag: &str, options: &str) -> Process {
    let launch = jvm.workload("SlowLeak").flags(["-Xmx200m", flag]);
    let mut app = launch.agent(format!("start,alloc=32k,live{options}")).spawn();
    app.wait_for_line("ready");
    app
}

fn assert_leak_is_first(app: &Process, text: &str) {
    let first = text.lines().skip_while(|line| !line.contains("bytes/s")).nth(2).unwrap_or_default();
    assert!(first.ends_with("long[] in SlowLeak.leak"), "{text}");
    let rate: f64 = first.split_whitespace().next().unwrap().parse().unwrap();
    assert_near(rate / printed(&app.stdout(), "rate") as f64, 1.0, 0.25, text);
}

#[test]
fn a_small_leak_comes_first_with_its_rate_and_no_fresh_garbage_under_each_collector() {
    for jvm in available([11, 21, 25]).into_iter().map(jvm) {
        for collector in collectors(&jvm).into_iter().take(if jvm.version < 21 { 1 } else { usize::MAX }) {
            eprintln!("on JDK {} with {collector}", jvm.version);
            let app = leaking(&jvm, collector, "");
            assert_leak_is_first(&app, &asprof(&app, &["dump"]).stdout);
            let live = Collapsed::parse(&asprof(&app, &["stop", "-o", "collapsed", "--total"]).stdout);
            assert!(live.count("SlowLeak.discard") < live.count("SlowLeak.leak") / 10, "{live}");
            app.finish().assert_success();
        }
    }
}

#[test]
fn survived_sets_the_bar_for_one_report() {
    let app = leaking(&jvm_since(11), "-XX:+UseSerialGC", "");
    let live = |bar: &[&str]| {
        let report = asprof(&app, &[&["dump", "-o", "collapsed", "--total"], bar].concat());
        let live = Collapsed::parse(&report.stdout);
        ["discard", "cache", "leak", "table"].map(|site| live.count(&format!("SlowLeak.{site}")))
    };
    let (all, old, usual) = (live(&["--survived", "0"]), live(&["--survived", "12"]), live(&[]));
    assert!(all[0] > usual[0] && all[1] >= usual[1] && usual[1] > old[1], "{all:?} {usual:?} {old:?}");
    assert!(usual[2] > old[2] && old[2] > 0 && usual[3] == old[3], "{usual:?} {old:?}");
    app.finish().assert_success();
}

#[test]
fn paths_lead_from_a_root_to_the_leak_past_weak_references_and_keep_their_time_limit() {
    for jvm in available([11, 25]).into_iter().map(jvm) {
        let scratch = Scratch::new();
        let file = scratch.file("live.jfr");
        let app = leaking(&jvm, "-Xcheck:jni", &format!(",file={file}"));
        let cut = asprof(&app, &["dump", "-o", "collapsed", "--paths", "1"]);
        assert!(
            cut.stderr.contains("time limit") && cut.stdout.contains("what was not found"),
            "{}",
            cut.stderr
        );

        let report = asprof(&app, &["stop", "--paths", "20s"]);
        assert!(report.stderr.contains("paused the JVM"), "{}", report.stderr);
        let convert = |format| tool("jfrconv").args(["--live", "-o", format, &file, "-"]).succeed().stdout;
        assert_leak_is_first(&app, &convert("text"));
        let live = Collapsed::parse(&convert("collapsed"));
        let path = "[held by static SlowLeak.REGISTRY];[held by SlowLeak$Registry.sessions];\
                    [held by java.util.HashMap.table];[held by java.util.HashMap$Node[]];\
                    [held by java.util.HashMap$Node.value];long[]";
        let has_path = |frames: &[String]| has(frames, "SlowLeak.leak") && frames.join(";").contains(path);
        assert_eq!(live.count_where(has_path), live.count("SlowLeak.leak"), "{live}");
        let output = app.finish();
        assert!(!output.stdout.contains("WARNING"), "{}", output.stdout);
    }
}
