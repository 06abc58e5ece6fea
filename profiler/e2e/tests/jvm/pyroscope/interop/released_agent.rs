//! `io.pyroscope:agent`, as a black box.

use std::collections::BTreeSet;
use std::path::Path;

use pyrite_e2e::{Output, Receiver, Scratch, external_tool, jar, jvm, workload_classes};

use super::super::server::{Labels, Stored, total};
use super::super::{assert_within, spent};
use super::{isolated, store};

/// Each event, with its type, the method that spends it, and the name of the true amount.
const EVENTS: [(&str, &str, &str, &str); 6] = [
    ("itimer", "process_cpu:cpu:nanoseconds", "Budget.burn", "cpu"),
    ("cpu", "process_cpu:cpu:nanoseconds", "Budget.burn", "cpu"),
    ("ctimer", "process_cpu:cpu:nanoseconds", "Budget.burn", "cpu"),
    ("wall", "wall:wall:nanoseconds", "Budget.idle", "wall"),
    ("alloc", "memory:alloc_in_new_tlab_bytes:bytes", "Budget.allocate", "alloc"),
    ("lock", "mutex:delay:nanoseconds", "Budget.awaitMonitor", "lock"),
];

fn run(agent: &Path, event: &str, work: &str, labels: &str) -> (Vec<Stored>, Output) {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let launch = jvm(17).workload("Dashboard").args([work, labels]).flag("-XX:TieredStopAtLevel=1");
    let mut app = (launch.flag(format!("-javaagent:{}", agent.display())))
        .flag(format!("-Djava.io.tmpdir={}", tmp.path().display()))
        .env("PYROSCOPE_SERVER_ADDRESS", server.url())
        .env("PYROSCOPE_APPLICATION_NAME", "shop{env=prod}")
        .env("PYROSCOPE_UPLOAD_INTERVAL", "2s")
        .env("PYROSCOPE_PROFILER_EVENT", event)
        .env("PYROSCOPE_PROFILER_ALLOC", if event == "alloc" { "64k" } else { "" })
        .env("PYROSCOPE_PROFILER_LOCK", if event == "lock" { "1ms" } else { "" })
        .spawn();
    app.wait_for_line("done");
    // The released agent sends nothing at the exit.
    if agent != jar("pyroscope.jar") {
        server.wait_for(server.requests().len() + 1);
    }
    let output = app.finish();
    output.assert_success();
    (store(&server.requests()), output)
}

/// The type, the labels and the frames down to `method` of each sample in it.
fn series(stored: &[Stored], method: &str) -> BTreeSet<(String, Labels, String)> {
    let describe = |it: &Stored| {
        let mut labels = it.labels.clone();
        labels
            .entry("otel.scope.version".into())
            .and_modify(|version| *version = version.replace("-pyrite", ""));
        let callers = it.stack.split_once(method)?.0.to_owned();
        Some((format!("{}:{}", it.kind, it.period), labels, callers))
    };
    stored.iter().filter_map(describe).collect()
}

#[test]
fn both_jars_give_the_same_types_labels_and_frames_for_each_event() {
    let (ours, theirs) = (jar("pyroscope.jar"), external_tool("pyroscope-agent"));
    workload_classes("Dashboard");
    isolated(|| {
        // Without labels on its samples, a lone CPU event is sent as collapsed stacks.
        let cases = EVENTS.iter().map(|event| (event, "labelled")).chain([(&EVENTS[0], "plain")]);
        for (&(event, kind, method, work), labels) in cases {
            let [(ours, output), (theirs, _)] = [&ours, &theirs].map(|agent| run(agent, event, work, labels));
            // A sleeper that is sampled as it goes to sleep or wakes up is also in the CPU profile.
            let [our_series, their_series] = [&ours, &theirs].map(|stored| {
                let mut series = series(stored, method);
                series.retain(|(id, ..)| event != "wall" || id.starts_with("wall"));
                series
            });
            assert!(!our_series.is_empty());
            assert_eq!(our_series, their_series, "{event}");
            let found = total(&ours, |it| it.kind == kind && it.stack.contains(method));
            assert_within(0.05, found, spent(&output, work), format_args!("{event}, {labels}"));
            if event == "wall" {
                let has = |stored: &[Stored], test: fn(&Stored) -> bool| stored.iter().any(test);
                assert!([&ours, &theirs].iter().all(|it| has(it, |it| it.kind.starts_with("process_cpu:"))));
                assert!(
                    [&ours, &theirs]
                        .iter()
                        .all(|it| has(it, |it| it.stack.contains(";libjvm.so.JVM_Sleep;")))
                );
            }
        }
    });
}

/// The members of the released jar that ours lacks on purpose, by a part of their line.
const LEFT_OUT: [(&str, &[&str]); 5] = [
    (
        "the libraries that it carries",
        &["io.pyroscope.vendor.com.", "io.pyroscope.vendor.ok", "io.pyroscope.vendor.kotlin."],
    ),
    ("its helpers", &["Preconditions", "javaagent.util.", "OverfillQueue", "CurrentPidProvider"]),
    ("profiling with the JDK's recorder", &["javaagent.JFR"]),
    (
        "async-profiler.jar's spans, JMX bean and agent",
        &[
            "profiler.Recording",
            "profiler.Span",
            "profiler.AsyncProfilerMXBean",
            "profiler.Agent",
            "OBJECT_NAME",
        ],
    ),
    (
        "what protobuf has deprecated, or generates for its own use",
        &[
            ".getLabels()",
            ".getContexts()",
            ".getStrings()",
            ".getMutable",
            "ForType()",
            ".isInitialized()",
            ".buildPartial()",
            ".parseDelimitedFrom(",
            "BuilderIfAbsent(",
            "JfrLabels$Context.parseFrom(",
            "JfrLabels$Context.getSerializedSize()",
        ],
    ),
];

#[test]
fn our_api_has_every_member_of_the_released_jars_but_those_listed() {
    let members = |agent: &Path| -> BTreeSet<String> {
        jvm(17).workload("PublicApi").arg(agent).succeed().stdout.lines().map(str::to_owned).collect()
    };
    let (ours, theirs) = (members(&jar("pyroscope.jar")), members(&external_tool("pyroscope-agent")));
    let mut missing: Vec<_> = theirs.difference(&ours).collect();
    for (why, parts) in LEFT_OUT {
        for part in parts {
            assert!(
                theirs.difference(&ours).any(|line| line.contains(part)),
                "{part} is not missing ({why})"
            );
            missing.retain(|line| !line.contains(part));
        }
    }
    assert!(missing.is_empty(), "{missing:#?}");
}
