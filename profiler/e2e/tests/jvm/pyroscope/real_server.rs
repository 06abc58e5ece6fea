//! The scenarios of `totals`, against a Pyroscope server that whoever runs the test has started on loopback.

use std::time::SystemTime;

use pyrite_e2e::{Cmd, Scratch, default_jvm, wait_until};
use serde_json::{Value, json};

use super::totals::{FORMATS, SCENARIOS};
use super::{assert_within, profiled_at};

#[test]
#[ignore = "needs a Pyroscope server on loopback, with its address in PYRITE_PYROSCOPE_URL"]
fn current_server_has_the_right_types_labels_and_totals() {
    let (url, tmp, started) = (server_url(), Scratch::new(), now_millis());
    for scenario in &SCENARIOS {
        for (format, name) in FORMATS.iter().enumerate() {
            let service = format!("pyrite.{started}.{}-{name}", scenario.event);
            let budget = profiled_at(&default_jvm(), "Budget", &url, &tmp);
            let truth = scenario.run(budget.env("PYROSCOPE_APPLICATION_NAME", &service), format);
            let query = json!({
                "profileTypeID": scenario.profile_type(format),
                "labelSelector": format!(r#"{{service_name="{service}",region="eu"}}"#),
                "start": started - 60_000,
                "end": now_millis() + 60_000,
            });
            // The server makes an upload visible a moment after it has taken it.
            let found = wait_until(&format!("{query} has all that was sent"), || {
                Some(method_total(&url, &query, scenario.method)).filter(|&found| found * 100 >= truth * 95)
            });
            assert_within(0.05, found, truth, &service);
        }
    }
}

/// Before 1.0 the server took only `/ingest`, and named a profile `APP.TYPE`. It refuses our JFR.
#[test]
#[ignore = "needs Pyroscope 0.37 on loopback, with its address in PYRITE_PYROSCOPE_URL"]
fn old_server_has_the_right_types_labels_and_totals() {
    let (url, tmp, started) = (server_url(), Scratch::new(), now_millis());
    for scenario in &SCENARIOS {
        let app = format!("pyrite.{started}.{}", scenario.event);
        let budget = profiled_at(&default_jvm(), "Budget", &url, &tmp);
        let collapsed = FORMATS.iter().position(|&name| name == "collapsed").unwrap();
        let truth = scenario.run(budget.env("PYROSCOPE_APPLICATION_NAME", &app), collapsed);
        let kind = match scenario.event {
            "alloc" => "alloc_in_new_tlab_bytes",
            "lock" => "mutex_duration",
            timed => timed,
        };
        let query = format!(r#"{app}.{kind}{{region="eu"}}"#);
        let found = wait_until(&format!("{query} has all that was sent"), || {
            Some(old_method_total(&url, &query, scenario.method)).filter(|&found| found * 100 >= truth * 95)
        });
        assert_within(0.05, found, truth, &query);
    }
}

fn server_url() -> String {
    let url =
        std::env::var("PYRITE_PYROSCOPE_URL").expect("set PYRITE_PYROSCOPE_URL to http://127.0.0.1:PORT");
    let port = url.strip_prefix("http://127.0.0.1:").and_then(|port| port.parse::<u16>().ok());
    assert!(port.is_some(), "PYRITE_PYROSCOPE_URL must be http://127.0.0.1:PORT");
    url
}

fn curl(arguments: &[&str]) -> Value {
    let answer = Cmd::new("curl").args(["-sS", "--fail-with-body", "--noproxy", "*"]).args(arguments);
    serde_json::from_str(&answer.succeed().stdout).unwrap()
}

/// In the unit that the server states, with samples turned into nanoseconds.
fn old_method_total(url: &str, query: &str, method: &str) -> u64 {
    let render = format!("{url}/render?format=json&from=now-10m&until=now%2B1m");
    let answer = curl(&["--get", "--data-urlencode", &format!("query={query}"), &render]);
    let (graph, metadata) = (&answer["flamebearer"], &answer["metadata"]);
    let levels = graph["levels"].as_array().into_iter().flatten();
    let boxes = levels.filter_map(Value::as_array).flat_map(|values| values.as_chunks().0);
    let number = |value: &Value| value.as_u64().unwrap();
    let own = boxes.filter(|[_offset, _total, _self, name]| graph["names"][number(name) as usize] == method);
    let total: u64 = own.map(|[_offset, total, ..]| number(total)).sum();
    if metadata["units"] == "samples" {
        total * 1_000_000_000 / number(&metadata["sampleRate"])
    } else {
        total
    }
}

fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

fn method_total(url: &str, query: &Value, method: &str) -> u64 {
    let route = format!("{url}/querier.v1.QuerierService/SelectMergeStacktraces");
    let graph =
        &curl(&["-H", "Content-Type: application/json", "-d", &query.to_string(), &route])["flamegraph"];
    let number = |text: &Value| text.as_str().unwrap().parse::<u64>().unwrap();
    let levels = graph["levels"].as_array().into_iter().flatten();
    let boxes = levels.filter_map(|level| level["values"].as_array()).flat_map(|values| values.as_chunks().0);
    let own = boxes.filter(|[_offset, _total, _self, name]| graph["names"][number(name) as usize] == method);
    own.map(|[_offset, total, ..]| number(total)).sum()
}
