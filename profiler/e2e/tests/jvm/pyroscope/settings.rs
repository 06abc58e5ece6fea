use pyrite_e2e::{Receiver, Scratch, default_jvm};

use super::profiled;

#[test]
fn settings_as_people_type_them_from_every_source() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let file = "\u{feff}pyroscope.labels = city = Zürich , env=\"prod\",broken \r\n\
                pyroscope.application.name=loses.to.the.environment\r\n\
                PYROSCOPE_TENANT_ID='team-a'\r\n\
                pyroscope.http.headers={ \"X-Extra\" : \"a,b\\\\u0021\" }\r\n\
                pyroscope.agent.enabled=Yes\r\n";
    std::fs::write(tmp.file("pyroscope.properties"), file).unwrap();
    let output = profiled(&default_jvm(), "Budget", &server, &tmp)
        .args(["cpu", "100"])
        .current_dir(tmp.path())
        .env(
            "PYROSCOPE_SERVER_ADDRESS",
            format!(" \"{}/base/\" ", server.url().replace("//", "//me:pa55word@")),
        )
        .env("PYROSCOPE_PROFILER_EVENT", "loses to the property")
        .flag("-Dpyroscope.profiler.event= WALL ")
        .env("PYROSCOPE_UPLOAD_INTERVAL", "1.5 M")
        .env("PYROSCOPE_PROFILING_INTERVAL", "10")
        .env("PYROSCOPE_FORMAT", "svg")
        .env("PYROSCOPE_PROFILER_ALLOC", "0")
        .succeed();

    let [request] = &server.requests()[..] else { panic!("{output}") };
    assert_eq!(request.path(), "/base/ingest");
    assert!(request.query("name").unwrap().starts_with("shop{city=Zürich,env=prod,otel.scope.name="));
    let headers = ["x-scope-orgid", "x-extra", "authorization"].map(|name| request.header(name).unwrap());
    assert_eq!(headers, ["team-a", "a,b!", "Basic bWU6cGE1NXdvcmQ="]);
    for message in [
        "PYROSCOPE_PROFILING_INTERVAL is '10', but must be at least 10us (a bare number is nanoseconds); using 10ms",
        "PYROSCOPE_FORMAT is 'svg', but must be one of [jfr, otlp, collapsed, pprof]; using jfr",
        "PYROSCOPE_PROFILER_ALLOC is 0",
        "Ignoring the label 'broken'",
    ] {
        assert!(output.stderr.contains(message), "{message}: {output}");
    }
    assert!(!output.stderr.contains("pa55word"), "{output}");
}

#[test]
fn the_application_runs_whatever_keeps_the_agent_from_it() {
    for (flag, message) in [
        ("-Dpyroscope.agent.enabled=off", "The agent is off"),
        (
            "-Dpyroscope.server.address=ftp://me:pa55word@127.0.0.1",
            "Error starting profiler: PYROSCOPE_SERVER_ADDRESS must",
        ),
        (
            "-Dpyroscope.server.address=http://me:pa55word@127.0.0.1:x",
            "Error starting profiler: The Pyroscope server's address",
        ),
        ("-Dos.arch=s390x", "on s390x is not supported"),
    ] {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let output =
            profiled(&default_jvm(), "Budget", &server, &tmp).args(["cpu", "1"]).flag(flag).succeed();
        assert!(output.stderr.contains(message) && !output.stderr.contains("pa55word"), "{output}");
        assert!(output.stdout.contains("cpu ") && server.requests().is_empty(), "{output}");
    }
}

#[test]
fn extra_arguments_that_cannot_be_honoured_are_left_out() {
    for (name, value) in [("PYROSCOPE_LABELS", ""), ("PYROSCOPE_GC_BEFORE_DUMP", "true")] {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let extra = "jstackdepth=0,threads,begin=no_such_function,interval=5ms,jfrsync=default";
        let launch =
            profiled(&default_jvm(), "Budget", &server, &tmp).env("PYROSCOPE_AP_EXTRA_ARGUMENTS", extra);
        let output = launch.env(name, value).args(["cpu", "300"]).succeed();
        for key in ["jstackdepth", "begin", "jfrsync"] {
            assert_eq!(output.stderr.matches(&format!("goes on without {key} of")).count(), 1, "{output}");
        }
        assert_eq!(output.stderr.matches("goes on without").count(), 3, "{output}");
        let request = &server.requests()[0];
        assert_eq!((request.path(), request.query("sampleRate").as_deref()), ("/ingest", Some("200")));
    }
}
