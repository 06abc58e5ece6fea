//! Every event in every format, against a workload that knows its own totals.

use pyrite_e2e::{Launch, Receiver, Scratch, default_jvm};

use super::network::{Tls, with_proxy};
use super::server::{CPU, Stored, store, total};
use super::{assert_within, profiled, spent};

pub const FORMATS: [&str; 4] = ["collapsed", "jfr", "pprof", "otlp"];

pub struct Scenario {
    pub event: &'static str,
    /// `Budget`'s arguments, and the method in which it spends them.
    work: [&'static str; 2],
    pub method: &'static str,
    /// The start of the profile type's id, and its end in each of the formats.
    kind: &'static str,
    periods: [&'static str; 4],
}

const ALLOCATED: &str = "memory:alloc_in_new_tlab_bytes:bytes";
const WAITED: &str = "mutex:delay:nanoseconds";

#[rustfmt::skip]
pub const SCENARIOS: [Scenario; 5] = [
    Scenario { event: "itimer", work: ["cpu", "1500"], method: "Budget.burn", kind: CPU, periods: ["cpu:nanoseconds"; 4] },
    Scenario { event: "cpu", work: ["cpu", "1000"], method: "Budget.burn", kind: CPU, periods: ["cpu:nanoseconds"; 4] },
    Scenario {
        event: "wall", work: ["wall", "2000"], method: "Budget.idle", kind: "wall:wall:nanoseconds",
        periods: ["cpu:nanoseconds", "wall:nanoseconds", "wall:nanoseconds", "wall:nanoseconds"],
    },
    Scenario {
        event: "alloc", work: ["alloc", "1024"], method: "Budget.allocate", kind: ALLOCATED,
        periods: [":", "space:bytes", "space:bytes", "memory:bytes"],
    },
    Scenario {
        event: "lock", work: ["lock", "600"], method: "Budget.awaitMonitor", kind: WAITED,
        periods: [":", "mutex:count", "mutex:count", "mutex:count"],
    },
];

impl Scenario {
    pub fn profile_type(&self, format: usize) -> String {
        format!("{}:{}", self.kind, self.periods[format])
    }

    /// Returns the true total.
    pub fn run(&self, budget: Launch, format: usize) -> u64 {
        // 6 ms is no whole rate, and an allocation every 64 KiB puts 5% at six standard deviations.
        // A wall tick that start-up delays would misplace some time.
        let warm_up = if self.work[0] == "cpu" { ["wall", "400"] } else { ["cpu", "200"] };
        let output = budget
            .flag("-XX:TieredStopAtLevel=1")
            .args(warm_up)
            .args(self.work)
            .env("PYROSCOPE_FORMAT", FORMATS[format])
            .env("PYROSCOPE_LABELS", "region=eu")
            .env("PYROSCOPE_UPLOAD_INTERVAL", "500ms")
            .env("PYROSCOPE_PROFILER_EVENT", self.event)
            .env("PYROSCOPE_PROFILING_INTERVAL", "6ms")
            .env("PYROSCOPE_PROFILER_ALLOC", if self.event == "alloc" { "64k" } else { "" })
            .env("PYROSCOPE_PROFILER_LOCK", if self.event == "lock" { "0" } else { "" })
            .succeed();
        assert!(!output.stderr.contains("ERROR") && !output.stderr.contains("Dropped"), "{output}");
        spent(&output, self.work[0])
    }
}

/// Each event and each format also goes each way once: directly, by TLS, and by a proxy for either.
#[test]
fn every_event_in_every_format_has_its_type_labels_and_total() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let (tls, proxy) = (Tls::before(&server), Receiver::start());
    let (tunnel, connects) = tls.tunnel();
    for (index, scenario) in SCENARIOS.iter().enumerate() {
        for (format, name) in FORMATS.iter().enumerate() {
            let (budget, way) = (profiled(&default_jvm(), "Budget", &server, &tmp), (index + format) % 4);
            let (budget, receiver) = match way {
                0 => (budget, &server),
                1 => (tls.trusted_by(budget), &server),
                2 => (with_proxy(tls.trusted_by(budget), "https", tunnel), &server),
                _ => (with_proxy(budget, "http", proxy.port()), &proxy),
            };
            let earlier = receiver.requests().len();
            let truth = scenario.run(budget, format);
            let stored = store(&receiver.requests()[earlier..]);
            assert!(
                stored.iter().all(|it| it.labels["service_name"] == "shop" && it.labels["region"] == "eu")
            );
            let is_its_type =
                |it: &Stored| format!("{}:{}", it.kind, it.period) == scenario.profile_type(format);
            let found = total(&stored, |it| is_its_type(it) && it.stack.contains(scenario.method));
            assert_within(0.05, found, truth, format_args!("{} as {name}", scenario.event));
            let tunnelled = connects.try_iter().filter(|head| head.starts_with("CONNECT 127.0.0.1:")).count();
            assert_eq!(tunnelled > 0, way == 2);
        }
    }
}

#[test]
fn several_events_at_once_and_live_objects() {
    for (format, live) in [("", "memory:live:count"), ("pprof", "memory:inuse_space:bytes")] {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let output = profiled(&default_jvm(), "Budget", &server, &tmp)
            .args(["cpu", "600", "alloc", "512", "keep", "128", "lock", "300"])
            .env("PYROSCOPE_FORMAT", format)
            .env("PYROSCOPE_UPLOAD_INTERVAL", "1h")
            .env("PYROSCOPE_PROFILER_EVENT", "cpu")
            .env("PYROSCOPE_PROFILER_ALLOC", "32k")
            .env("PYROSCOPE_PROFILER_LOCK", "1ms")
            .env("PYROSCOPE_ALLOC_LIVE", "yes")
            .env("PYROSCOPE_AP_EXTRA_ARGUMENTS", "survived=0")
            .succeed();
        let requests = server.requests();
        assert_eq!(requests[0].query("format").as_deref(), format.is_empty().then_some("jfr"));
        assert_eq!(requests.len(), 1, "an exit has time for few");
        let stored = store(&requests);
        let sum =
            |kind: &str, method: &str| total(&stored, |it| it.kind == kind && it.stack.contains(method));
        assert_within(0.05, sum(CPU, "Budget.burn"), spent(&output, "cpu"), "cpu");
        assert_within(0.05, sum(ALLOCATED, "Budget.allocate"), spent(&output, "alloc"), "alloc");
        assert_within(0.05, sum(WAITED, "Budget.awaitMonitor"), spent(&output, "lock"), "lock");
        match format {
            "pprof" => assert_within(0.1, sum(live, "Budget.keep"), spent(&output, "keep"), "live"),
            _ => assert!(sum(live, "Budget.keep") > 0),
        }
    }
}
