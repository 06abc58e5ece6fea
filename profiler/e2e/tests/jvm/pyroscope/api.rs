//! The Java API, and labels.

use pyrite_e2e::{Jvm, Launch, Receiver, Scratch, available, default_jvm, jar, jvm};

use super::profiled;
use super::server::{Stored, part, store, total, total_in};

pub fn client(jvm: &Jvm, scenario: &str, server: &Receiver, tmp: &Scratch) -> Launch {
    // JDK 8's own launcher trips the JNI checks.
    let checks = ["-Xcheck:jni", "-XX:+AllowUserSignalHandlers"].into_iter().filter(|_| jvm.version > 8);
    let java = jvm.workload("PyroscopeClient").classpath(jar("pyroscope.jar")).flags(checks);
    java.flag(format!("-Djava.io.tmpdir={}", tmp.path().display())).args([scenario, &server.url()])
}

/// Every sample in `method` has this value of the label, and there are some.
fn assert_labelled(stored: &[Stored], method: &str, label: &str, value: Option<&str>) {
    let found: Vec<_> =
        stored.iter().filter(|sample| sample.stack.contains(&format!(".{method};"))).collect();
    assert!(!found.is_empty(), "no sample in {method}");
    for sample in found {
        assert_eq!(sample.labels.get(label).map(String::as_str), value, "{sample:?}");
    }
}

#[test]
fn labels_and_spans_tag_exactly_their_own_samples() {
    for version in available([8, 25]) {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let output = client(&jvm(version), "labels", &server, &tmp).succeed();
        assert!(!output.stdout.contains("WARNING"), "{output}");
        let stored = store(&server.requests());
        for (method, label, value) in [
            ("inScope", "http-route", Some("/a,b😀")),
            ("inScope", "pod", Some("static")),
            ("inMergedScopes", "outer", Some("1")),
            ("inMergedScopes", "inner", Some("2")),
            ("afterInnerScope", "inner", None),
            ("inConstant", "route", Some("constant")),
            ("inSpan", "span_name", Some("GET /")),
            ("inSpan", "span_id", Some("00000000000000ff")),
            ("inSpan", "trace_id", Some("f123456789abcdef0123456789abcdef")),
            ("afterAll", "route", None),
            ("afterAll", "span_id", None),
            ("afterMovedScope", "moved", None),
            ("inNextScope", "moved", None),
            ("inNextScope", "next", Some("1")),
            ("afterClosing", "closer", Some("1")),
        ] {
            assert_labelled(&stored, method, label, value);
        }
    }
}

#[test]
fn labels_follow_a_virtual_thread_and_turn_the_default_format_to_jfr() {
    let formats =
        |version| if version == 25 { vec![(25, "pprof"), (25, "")] } else { vec![(version, "pprof")] };
    for (version, format) in available([21, 25]).into_iter().flat_map(formats) {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let app = profiled(&jvm(version), "jdk21/LabelledVirtualThreads", &server, &tmp)
            .env("PYROSCOPE_FORMAT", format);
        app.env("PYROSCOPE_PROFILER_EVENT", "cpu").env("PYROSCOPE_PROFILING_INTERVAL", "1ms").succeed();
        if format.is_empty() {
            let labels = server.requests().iter().find_map(|request| part(request, "labels")).unwrap();
            assert!(String::from_utf8_lossy(&labels).contains("colour"));
            continue;
        }
        let stored = store(&server.requests());
        for (method, colour) in [("red", Some("red")), ("blue", Some("blue")), ("plain", None)] {
            assert_labelled(&stored, method, "colour", colour);
        }
    }
}

#[test]
fn unmounted_virtual_threads_are_uploaded_with_their_labels() {
    for version in available([21, 25]) {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let app = profiled(&jvm(version), "jdk21/LabelledVirtualThreads", &server, &tmp).arg("parked");
        app.env("PYROSCOPE_PROFILER_EVENT", "wall").env("PYROSCOPE_FORMAT", "pprof").succeed();
        let stored = store(&server.requests());
        for (method, colour) in [("parkRed", Some("red")), ("parkPlain", None)] {
            assert_labelled(&stored, method, "colour", colour);
        }
    }
}

#[test]
fn the_application_can_replace_the_exporter_logger_and_scheduler() {
    for version in available([8, 25]) {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let output = client(&jvm(version), "parts", &server, &tmp).succeed();
        for line in [
            "INFO Profiling started",
            "ERROR Error starting profiler: it is already started",
            "exported JFR ITIMER FLR",
            "DEBUG Uploaded",
            "INFO Profiling stopped",
            "dumped JFR CPU FLR",
        ] {
            assert!(output.stdout.contains(line) && !output.stdout.contains("WARNING"), "{line}: {output}");
        }
        assert!(total_in(&store(&server.requests()), "Budget.burn") > 0);
    }
}

#[test]
fn the_rest_of_the_public_api_compiles_and_answers() {
    let labels = "labels [{inner=1, k=v, old=2}, true, true, true, {}]";
    let expected = [
        "config [true, surface, ASYNC, PT0.004S, CPU, 1m, 5ms, [CPU, LOCK, ALLOC], PT1M, 64, WARN, token, a.jfc, \
         surface, JFR, 9, {k=v}, 3, 9, 2, true, true, {X-A=1, X-B=2}, PT20S, PT30S, tenant, error, cstack=no, user, \
         password, surface, true, 250]",
        "values [javaspy, true, ctimer, true, otlp, 2, PT0.015S, a{b=c}, {x=y}, false]",
        "providers [{p=q}, set, set]",
        labels,
        labels,
        "snapshot [1970-01-01T00:00:00Z, true, true, false]",
        "message [true, true, é, -1, 1]",
        "additions [a{b=c,d=e}, true, true]",
    ];
    for version in available([8, 25]) {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let java =
            jvm(version).workload("PyroscopeSurface").classpath(jar("pyroscope.jar")).env("SURFACE", "set");
        let java = java.flags(["-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8"]);
        let output =
            java.flag(format!("-Djava.io.tmpdir={}", tmp.path().display())).arg(server.url()).succeed();
        assert_eq!(output.stdout.lines().collect::<Vec<_>>(), expected, "{output}");
        let requests = server.requests();
        assert!(requests.len() >= 2 && requests.iter().all(|it| it.header("x-b") == Some("2")), "{output}");
        assert!(total_in(&store(&requests), "Budget.burn") > 0);
    }
}

#[test]
fn settings_that_need_the_java_scheduler_also_send_their_last_window() {
    for (name, value) in [("PYROSCOPE_GC_BEFORE_DUMP", "true"), ("PYROSCOPE_SAMPLING_RATE", "0.5")] {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let app = profiled(&default_jvm(), "Budget", &server, &tmp).env("PYROSCOPE_UPLOAD_INTERVAL", "1h");
        let output = app.env(name, value).args(["cpu", "300"]).succeed();
        assert!(total_in(&store(&server.requests()), "Budget.burn") > 0, "{output}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_hundred_starts_and_stops_leak_nothing() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let flags = ["-Xint", "-XX:+UseSerialGC"];
    let output = client(&default_jvm(), "cycles", &server, &tmp).flags(flags).succeed();
    let counts: Vec<_> = output.stdout.lines().filter(|line| line.starts_with("threads ")).collect();
    assert!(counts.len() == 2 && counts[0] == counts[1] && !output.stderr.contains("ERROR"), "{output}");
    assert!(!server.requests().is_empty());
}

/// A workload that starts the agent itself, from its settings.
fn embedding(workload: &str, server: &Receiver, tmp: &Scratch) -> Launch {
    let java = default_jvm().workload(workload).classpath(jar("pyroscope.jar"));
    java.flag(format!("-Djava.io.tmpdir={}", tmp.path().display()))
        .env("PYROSCOPE_SERVER_ADDRESS", server.url())
}

#[test]
fn a_large_window_is_split_whichever_way_it_takes() {
    for (exporter, sampling) in [("plain", "1h"), ("wrapped", "")] {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let app = embedding("Exporters", &server, &tmp).arg(exporter).env("PYROSCOPE_UPLOAD_INTERVAL", "1h");
        let app = app.env("PYROSCOPE_SAMPLING_DURATION", sampling).env("PYROSCOPE_PROFILER_ALLOC", "8k");
        let output = app.succeed();
        let (requests, kind) = (server.requests(), "memory:alloc_in_new_tlab_bytes:bytes");
        let arrived = total(&store(&requests), |it| it.kind == kind && it.stack.contains("Budget.allocate"));
        assert!(requests.len() > 1, "{output}");
        super::assert_within(0.05, arrived, super::spent(&output, "alloc"), exporter);
    }
}

#[test]
fn an_exporter_that_fails_gets_the_next_snapshot() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let output = embedding("Exporters", &server, &tmp)
        .arg("failing")
        .env("PYROSCOPE_UPLOAD_INTERVAL", "50ms")
        .succeed();
    assert!(output.stderr.matches("OutOfMemoryError: in the exporter").count() >= 2, "{output}");
}

#[test]
fn an_exporter_that_blocks_costs_no_more_than_the_limit() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let app = embedding("Exporters", &server, &tmp).arg("blocked").env("PYROSCOPE_UPLOAD_INTERVAL", "50ms");
    let mut app =
        app.env("PYROSCOPE_PROFILER_ALLOC", "4k").env("PYROSCOPE_AP_EXTRA_ARGUMENTS", "memlimit=16m").spawn();
    (0..2).for_each(|_| _ = app.wait_for_line("allocated"));
    let status = crate::profiling::asprof(&app, &["status"]).stdout;
    let memory =
        status.split_once("Memory: ").and_then(|(_, rest)| rest.split(' ').next()?.parse::<u64>().ok());
    assert!(memory.is_some_and(|kibibytes| kibibytes <= 8 << 10), "{status}");
    app.finish().assert_success();
}

#[cfg(target_os = "linux")]
#[test]
fn a_checkpoint_finds_the_agent_stopped_and_it_goes_on_afterwards() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let api = format!("-Xbootclasspath/a:{}", pyrite_e2e::workload_classes("jdk/crac/Core").display());
    let output =
        embedding("Checkpoint", &server, &tmp).flag(api).env("PYROSCOPE_PROFILER_EVENT", "cpu").succeed();
    assert_eq!(output.stdout, "false 0\n", "{output}");
    assert!(total_in(&store(&server.requests()), "Checkpoint.afterRestore") > 0, "{output}");
}
