//! A team's queries must not depend on our format, nor on whether Alloy is on the way.

use std::collections::BTreeSet;

use pyrite_e2e::{Receiver, Scratch, default_jvm};

use super::profiled;
use super::server::{Labels, Stored, store, through_alloy};

fn series(stored: &[Stored]) -> BTreeSet<(String, Labels)> {
    // The tests' own reader of JFR does not know this label.
    let labels = |it: &Stored| it.labels.clone().into_iter().filter(|(key, _)| key != "jfr_event").collect();
    stored.iter().map(|it| (format!("{}:{}", it.kind, it.period), labels(it))).collect()
}

#[test]
fn the_default_format_gives_the_series_of_jfr() {
    let tmp = Scratch::new();
    let run = |name: &str, format: &str| {
        let server = Receiver::start();
        let app = profiled(&default_jvm(), "Budget", &server, &tmp).args(["cpu", "100"]);
        app.env("PYROSCOPE_APPLICATION_NAME", name).env("PYROSCOPE_FORMAT", format).succeed();
        server.requests()
    };
    for (name, is_collapsed) in [
        ("shop", true),
        ("shop{service_name=front}", true),
        ("my.shop", false),
        ("shop{service_name=my.front}", false),
    ] {
        let [default, jfr] = ["", "jfr"].map(|format| run(name, format));
        assert!(default.iter().all(|request| request.query("format").is_none() == is_collapsed), "{name}");
        let expected = series(&store(&jfr));
        assert_eq!(series(&store(&default)), expected, "{name}");
        let [default, jfr] =
            [default, jfr].map(|all| store(&all.iter().map(through_alloy).collect::<Vec<_>>()));
        assert_eq!(series(&default), series(&jfr), "{name} through Alloy");
        if name.contains("=front") {
            assert!(["pprof", "otlp"].iter().all(|format| series(&store(&run(name, format))) == expected));
        }
    }
}
