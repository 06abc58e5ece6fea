//! Reports that are posted to a URL, as for an OpenTelemetry collector.

use pyrite_e2e::{Collapsed, Receiver, Reply, Scratch, default_jvm, tool};

use super::server::{store, total, total_in};
use super::{assert_within, spent};
use crate::profiling::{asprof, wait_for_samples};

#[test]
fn each_turn_of_a_loop_is_posted_with_the_standard_settings() {
    let server = Receiver::start();
    let output = (default_jvm().workload("Budget").args(["cpu", "1500"]))
        .agent("start,event=cpu,interval=2ms,total,loop=1s,otel")
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", server.url())
        .env("OTEL_EXPORTER_OTLP_HEADERS", "api-key=a%20b")
        .env("OTEL_EXPORTER_OTLP_PROFILES_COMPRESSION", "gzip")
        .env("OTEL_RESOURCE_ATTRIBUTES", "service.name=loses,env=prod")
        .flag("-Dotel.service.name=shop")
        .succeed();
    let requests = server.requests();
    let headers = ["api-key", "content-encoding"].map(|name| requests[0].header(name));
    assert!(requests.len() >= 2 && headers == [Some("a b"), Some("gzip")], "{output}");
    let stored = store(&requests);
    assert!(stored.iter().all(|it| it.labels["service_name"] == "shop" && it.labels["env"] == "prod"));
    assert_within(0.05, total_in(&stored, "Budget.burn"), spent(&output, "cpu"), "cpu");
}

#[test]
fn samples_have_the_ids_of_their_spans() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let client = super::api::client(&default_jvm(), "span", &server, &tmp);
    client.agent(format!("start,event=cpu,interval=2ms,file={}", server.url())).succeed();
    let stored = store(&server.requests());
    let ids = ["span_name", "span_id", "trace_id"].map(|name| name.to_owned());
    let expected = ["GET /", "00000000000000ff", "f123456789abcdef0123456789abcdef"];
    let tagged = total(&stored, |it| {
        it.stack.contains(".inSpan;") && ids.iter().zip(expected).all(|(name, id)| it.labels[name] == id)
    });
    assert!(tagged > 0 && tagged == total_in(&stored, ".inSpan;"));
}

#[test]
fn asprof_has_the_jvm_post_a_report_and_tells_of_a_refusal() {
    let server =
        Receiver::with(|request| Some(Reply::status(if request.path() == "/no" { 403 } else { 200 })));
    let mut app = default_jvm().workload("Smoke").spawn();
    app.wait_for_line("ready");
    asprof(&app, &["-d", "1", "-o", "collapsed", "-f", &format!("{}/own-%p?a=b", server.url())]);
    let [request] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert_eq!(request.target, format!("/own-{}?a=b", app.pid()));
    assert!(Collapsed::parse(&request.text()).count("Smoke.main") > 0);

    asprof(&app, &["start"]);
    wait_for_samples(&app, 10);
    let refused = tool("asprof").args(["stop", "-f", &format!("{}/no", server.url()), &app.pid_arg()]).run();
    assert!(!refused.status.success() && refused.stderr.contains("403. The samples are kept"), "{refused}");
    asprof(&app, &["dump", "-f", &server.url()]);
    assert!(total_in(&store(&server.requests()[2..]), "Smoke.main") > 0);
    app.finish().assert_success();
}
