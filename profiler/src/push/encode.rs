//! From windows to Pyroscope's requests. Every format gives the series that JFR gives, as far as its route allows.

use std::collections::BTreeMap;

use pyrite_core::os::clock;
use pyrite_formats::model::{Event, Series, Setting};
use pyrite_formats::protobuf::Message;
use pyrite_formats::{Profile, ProfileType, View};
use pyrite_options::percent_encode;
use pyrite_options::upload::{Format, Settings};

use super::measures::{self, Measure, NANOS_PER_SECOND};
use super::parts::{self, Shape};
use super::request::{Packing, Upload, gzip};

/// The server inflates no more of a part of a JFR upload, but takes a larger one that is not compressed.
const MAX_INFLATED_BYTES: usize = 4 << 20;
const NANOS_PER_MILLI: u64 = 1_000_000;

type Labels = BTreeMap<String, String>;

/// A span of time in Unix nanoseconds.
#[derive(Clone, Copy)]
pub struct Span {
    pub from: u64,
    pub until: u64,
}

pub struct Encoder {
    settings: Settings,
    /// The time of the last upload.
    stamped: u64,
}

impl Encoder {
    pub fn new(settings: Settings) -> Self {
        Self { settings, stamped: 0 }
    }

    pub fn window(&mut self, window: &Profile) -> Vec<Upload> {
        match self.settings.format {
            None if self.is_same_when_collapsed(window) => self.collapsed_window(window, false),
            None | Some(Format::Jfr) => self.jfr_window(window),
            Some(Format::Collapsed) => self.collapsed_window(window, true),
            Some(format @ (Format::Pprof | Format::Otlp)) => self.typed_window(window, format),
        }
    }

    /// The server reads a type from what follows the last dot of a name, and takes a name without one for CPU. Alloy
    /// keeps such a suffix in the service's name, and makes that the whole name. `profile_id` discards the upload.
    fn is_same_when_collapsed(&self, window: &Profile) -> bool {
        let Settings { app, labels, .. } = &self.settings;
        let is_lone_cpu = matches!(&window.series[..], [series] if series.event == Event::Cpu);
        let has_dot = [app].into_iter().chain(labels.get("service_name")).any(|name| name.contains('.'));
        is_lone_cpu && window.contexts.is_empty() && !has_dot && !labels.contains_key("profile_id")
    }

    fn jfr_window(&mut self, window: &Profile) -> Vec<Upload> {
        // One rate values every CPU and wall sample of an upload, so a second timed event goes apart.
        let first_timed = window.series.iter().position(|series| measures::is_timed(series.event));
        let mut groups = vec![Vec::new()];
        for (index, series) in window.series.iter().enumerate() {
            match measures::of(series.event).next() {
                Some(measure) if measures::is_timed(series.event) => {
                    let ticks = measure.extract(series, tick_nanos(series));
                    if Some(index) == first_timed {
                        groups[0].insert(0, ticks)
                    } else {
                        groups.push(vec![ticks])
                    }
                }
                Some(_) => groups[0].push(series.clone()),
                None => {}
            }
        }
        let event = main_event(window);
        let settings = [Setting { event: None, name: "event".to_owned(), value: event.to_owned() }];
        let shape = Shape { by_context: true, is_jfr: true, ..Shape::default() };
        let mut uploads = Vec::new();
        for group in groups {
            for part in parts::split(window, &group, shape) {
                let mut recording = Vec::new();
                pyrite_formats::jfr::write_with_settings(&part, &settings, &mut recording)
                    .expect("a part is small");
                let labels = pyrite_formats::jfr::labels_snapshot(&part);
                let upload = self.jfr(&recording, &labels, span(window), &group[0]);
                let samples = part.series.iter().map(sample_count).sum();
                uploads.push(Upload {
                    samples,
                    profiles: measures::count_in_jfr(&part.series, event),
                    ..upload
                });
            }
        }
        uploads
    }

    fn collapsed_window(&mut self, window: &Profile, has_suffix: bool) -> Vec<Upload> {
        let mut uploads = Vec::new();
        for (series, measure) in measures::of_window(&window.series).filter(|(_, it)| !it.suffix.is_empty()) {
            let unit = if measures::is_timed(series.event) { tick_nanos(series) } else { 1.0 };
            let shape = Shape { has_short_lines: true, ..Shape::default() };
            let parts = parts::split(window, &[measure.extract(series, unit)], shape);
            let suffix =
                has_suffix.then_some(if series.name == "itimer" { "itimer" } else { measure.suffix });
            for part in &parts {
                let text = write(part, pyrite_formats::Format::Collapsed, &view());
                let upload = self.collapsed(&text, suffix, span(window), series, main_event(window));
                uploads.push(Upload { samples: sample_count(series) / parts.len() as u64, ..upload });
            }
        }
        uploads
    }

    /// All types go in one request, since an exit has time for few.
    fn typed_window(&mut self, window: &Profile, format: Format) -> Vec<Upload> {
        let extract = |(series, measure): (&Series, &'static Measure)| {
            // That route values a CPU sample by the period.
            let unit = if format == Format::Otlp && measure.is_cpu() { tick_nanos(series) } else { 1.0 };
            let extracted = measure.extract(series, unit);
            let interval = if unit > 1.0 { unit as u64 } else { series.interval.max(1) };
            (Series { interval, ..extracted }, measure)
        };
        let (series, measures): (Vec<_>, Vec<_>) = measures::of_window(&window.series).map(extract).unzip();
        let shape = Shape { by_thread: self.settings.thread_names, by_context: true, ..Shape::default() };
        let (parts, labels) = (parts::split(window, &series, shape), self.series_labels(main_event(window)));
        let samples = window.series.iter().map(sample_count).sum::<u64>() / parts.len().max(1) as u64;
        let encode = |mut part: Profile| {
            part.start_nanos = self.stamp(window.start_nanos);
            let all = std::mem::take(&mut part.series).into_iter().zip(measures.iter().copied());
            let filled: Vec<_> = all.filter(|(series, _)| !series.samples.is_empty()).collect();
            let profiles = filled.len();
            let upload = match format {
                Format::Pprof => self.pprof(part, filled, &labels),
                _ => self.otlp_part(part, filled, &labels),
            };
            Upload { samples, profiles, ..upload }
        };
        parts.into_iter().map(encode).collect()
    }

    /// Without a `suffix` it is CPU. `main` gives the rate, and `event` the label that a JFR upload would get.
    pub fn collapsed(
        &mut self,
        text: &[u8],
        suffix: Option<&str>,
        span: Span,
        main: &Series,
        event: &str,
    ) -> Upload {
        let mut labels = self.settings.labels.clone();
        add_event_label(&mut labels, event);
        let name =
            suffix.map_or(self.settings.app.clone(), |suffix| format!("{}.{suffix}", self.settings.app));
        let suffix = suffix.unwrap_or("cpu");
        let kind =
            format!("&units={}&aggregationType={}", measures::units(suffix), measures::aggregation(suffix));
        Upload {
            target: self.ingest_target(&name, &labels, span, main) + &kind,
            content_type: "text/plain".to_owned(),
            body: gzip(text, 1),
            // The route ignores `Content-Encoding`.
            packing: Packing::GzipUntilSent,
            profiles: 1,
            is_for_ingest: true,
            ..Upload::default()
        }
    }

    /// `main` gives the rate and the units.
    pub fn jfr(&mut self, recording: &[u8], labels: &[u8], span: Span, main: &Series) -> Upload {
        let boundary = format!("pyrite{:016x}{:016x}", clock::jitter(u64::MAX - 1), clock::epoch_nanos());
        let mut body = Vec::new();
        for (name, content, level) in [
            ("jfr", recording, self.settings.jfr_compression),
            ("labels", labels, self.settings.labels_compression),
        ] {
            if !content.is_empty() {
                // The server overlooks a part without a file name.
                body.extend(format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"; filename=\"{name}\"\r\n").bytes());
                body.extend(b"Content-Type: application/octet-stream\r\n\r\n");
                let is_plain = level == 0 || content.len() > MAX_INFLATED_BYTES;
                body.extend(if is_plain { content.to_vec() } else { gzip(content, level) });
                body.extend(b"\r\n");
            }
        }
        body.extend(format!("--{boundary}--\r\n").bytes());
        let Settings { app, labels, .. } = self.settings.clone();
        let units = if main.event == Event::Allocation { "objects" } else { "samples" };
        Upload {
            target: self.ingest_target(&app, &labels, span, main)
                + &format!("&units={units}&aggregationType=sum&format=jfr"),
            content_type: format!("multipart/form-data; boundary={boundary}"),
            body,
            is_for_ingest: true,
            ..Upload::default()
        }
    }

    fn ingest_target(&mut self, name: &str, labels: &Labels, span: Span, main: &Series) -> String {
        let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let name =
            if labels.is_empty() { name.to_owned() } else { format!("{name}{{{}}}", labels.join(",")) };
        let from = self.stamp(span.from);
        format!(
            "{}/ingest?name={}&from={from}&until={}&spyName=javaspy&sampleRate={}",
            self.settings.path,
            percent_encode(&name),
            span.until.max(from + 1),
            rate(main)
        )
    }

    /// The server's first storage takes two profiles of one series and millisecond for copies, and keeps one. So each
    /// upload has a millisecond of its own, unless the clock was set back.
    fn stamp(&mut self, nanos: u64) -> u64 {
        self.stamped = if nanos + NANOS_PER_SECOND < self.stamped {
            nanos
        } else {
            nanos.max(self.stamped + NANOS_PER_MILLI)
        };
        self.stamped
    }

    /// The labels that the server gives the series of a JFR upload.
    fn series_labels(&self, event: &str) -> Labels {
        let mut labels = self.settings.labels.clone();
        let name = if labels.contains_key("service_name") { "app_name" } else { "service_name" };
        labels.entry(name.to_owned()).or_insert_with(|| self.settings.app.clone());
        labels.insert("pyroscope_spy".to_owned(), "javaspy".to_owned());
        add_event_label(&mut labels, event);
        labels
    }

    fn pprof(&self, mut part: Profile, all: Vec<(Series, &Measure)>, labels: &Labels) -> Upload {
        let mut request = Message::default();
        for (series, measure) in all {
            part.series = vec![series];
            let types = vec![ProfileType { value: measure.value, period: measure.period }];
            let view = View { threads: self.settings.thread_names, types, ..view() };
            let profile = gzip(&write(&part, pyrite_formats::Format::Pprof, &view), 1);
            let mut labels = labels.clone();
            labels.extend(
                [("__name__", measure.name), ("__delta__", "false")].map(|(a, b)| (a.into(), b.into())),
            );
            request.message(1, |series| {
                for (name, value) in &labels {
                    series.message(1, |label| label.bytes(1, name.as_bytes()).bytes(2, value.as_bytes()));
                }
                series.message(2, |sample| sample.bytes(1, &profile))
            });
        }
        Upload {
            target: format!("{}/push.v1.PusherService/Push", self.settings.path),
            content_type: "application/proto".to_owned(),
            body: request.into_bytes(),
            ..Upload::default()
        }
    }

    fn otlp_part(&self, mut part: Profile, all: Vec<(Series, &Measure)>, labels: &Labels) -> Upload {
        let kind = |measure: &Measure| match measure.period {
            // The one shape that the server turns into its standard CPU type.
            period if measure.is_cpu() => ProfileType { value: ("samples", "count"), period },
            // It names any other profile after its period's type, and refuses one that has no period.
            (_, "") => ProfileType { value: measure.value, period: (measure.name, "bytes") },
            (_, unit) => ProfileType { value: measure.value, period: (measure.name, unit) },
        };
        let types;
        (part.series, types) = all.into_iter().map(|(series, measure)| (series, kind(measure))).unzip();
        self.otlp(&write(&part, pyrite_formats::Format::Otlp, &View { types, ..otlp_view(labels) }))
    }

    /// For the application's exporter.
    pub fn otlp_snapshot(&self, window: &Profile) -> Vec<u8> {
        write(window, pyrite_formats::Format::Otlp, &otlp_view(&self.series_labels(main_event(window))))
    }

    pub fn otlp(&self, message: &[u8]) -> Upload {
        Upload {
            target: format!("{}/v1development/profiles", self.settings.path),
            content_type: "application/x-protobuf".to_owned(),
            body: gzip(message, 1),
            packing: Packing::Gzip,
            ..Upload::default()
        }
    }
}

/// What the server labels a JFR upload with as `jfr_event`.
fn main_event(window: &Profile) -> &str {
    window.series.iter().find(|series| measures::is_timed(series.event)).map_or("", Series::display_name)
}

fn add_event_label(labels: &mut Labels, event: &str) {
    if !event.is_empty() {
        labels.insert("jfr_event".to_owned(), event.to_owned());
    }
}

/// The server makes `service_name` of `service.name`, and refuses a second one.
fn otlp_view(labels: &Labels) -> View {
    let mut labels = labels.clone();
    let service = labels.remove("service_name");
    labels.extend(service.map(|name| ("service.name".to_owned(), name)));
    View { resource: labels.into_iter().collect(), ..view() }
}

fn view() -> View {
    View { total: true, ..View::default() }
}

fn sample_count(series: &Series) -> u64 {
    series.samples.iter().map(|sample| sample.count).sum()
}

pub fn write(profile: &Profile, format: pyrite_formats::Format, view: &View) -> Vec<u8> {
    let mut bytes = Vec::new();
    pyrite_formats::write(profile, format, view, &mut bytes).expect("memory takes every write");
    bytes
}

fn span(window: &Profile) -> Span {
    Span { from: window.start_nanos, until: window.start_nanos + window.duration_nanos }
}

/// The protocol has only whole hertz, so samples are recounted in ticks of that rate.
fn rate(series: &Series) -> u64 {
    match series.interval {
        interval @ 1.. if measures::is_timed(series.event) => NANOS_PER_SECOND.div_ceil(interval),
        _ => 100,
    }
}

fn tick_nanos(series: &Series) -> f64 {
    (NANOS_PER_SECOND / rate(series)) as f64
}

#[cfg(test)]
mod tests {
    use std::io::read_to_string;

    use pyrite_formats::model::Detail;

    use super::super::parts::tests::window;
    use super::*;

    fn settings(extra: &str) -> Settings {
        let arguments = format!("pyroscope=http://server.invalid,app=a,{extra}");
        Settings::read(&pyrite_options::parse(&arguments).unwrap()).unwrap()
    }

    fn text(upload: &Upload) -> String {
        read_to_string(flate2::read::GzDecoder::new(&upload.body[..])).unwrap()
    }

    #[test]
    fn a_collapsed_upload() {
        let uploads = Encoder::new(settings("app=shop{env=a b}")).window(&window(1, 1));
        assert_eq!(
            uploads[0].target,
            "/ingest?name=shop%7Benv%3Da%20b%2Cjfr_event%3Ditimer%7D&from=1700000000500000000&until=1700000010500000000\
             &spyName=javaspy&sampleRate=100&units=samples&aggregationType=sum"
        );
        assert_eq!(text(&uploads[0]), "a/B.m0;a/B.m1 1\n");
    }

    #[test]
    fn the_default_is_jfr_wherever_collapsed_would_give_another_series() {
        let is_jfr = |extra, event| {
            let mut window = window(1, 1);
            window.series[0].event = event;
            Encoder::new(settings(extra)).window(&window)[0].target.ends_with("&format=jfr")
        };
        assert!(!is_jfr("app=a{service_name=b}", Event::Cpu));
        assert!(
            ["app=a.b", "app=a{service_name=b.c}", "app=a{profile_id=1}"]
                .iter()
                .all(|it| is_jfr(it, Event::Cpu))
        );
        assert!([Event::Wall, Event::Allocation, Event::Lock].into_iter().all(|event| is_jfr("", event)));
    }

    #[test]
    fn each_part_has_a_millisecond_of_its_own() {
        let uploads = Encoder::new(settings("")).window(&window(40_000, 1));
        let millis = |upload: &Upload| upload.target.split_once("&from=").unwrap().1[..13].to_owned();
        assert_eq!(
            uploads.iter().map(millis).collect::<Vec<_>>(),
            ["1700000000500", "1700000000501", "1700000000502"]
        );
    }

    #[test]
    fn an_interval_that_is_no_whole_rate_keeps_its_time() {
        let mut window = window(1, 0);
        window.series[0].interval = 3_000_000_000;
        window.series[0].samples[0].weight = 3_000_000_000;
        let upload = &Encoder::new(settings("")).window(&window)[0];
        assert!(upload.target.contains("&sampleRate=1&"));
        assert_eq!(text(upload), "a/B.m0 3\n");
    }

    #[test]
    fn allocations_are_sent_as_estimated_objects_and_bytes() {
        let mut window = window(1, 0);
        window.series[0].event = Event::Allocation;
        window.series[0].name = "alloc".into();
        window.series[0].samples[0].detail = Detail::Object { size: 1000, outside_tlab: false };
        let uploads = Encoder::new(settings("pyroscope-set=FORMAT=collapsed")).window(&window);
        assert!(uploads[0].target.contains("&units=objects&") && uploads[1].target.contains("&units=bytes&"));
        let sent: Vec<_> = uploads
            .iter()
            .map(|upload| (upload.target.split(['=', '&']).nth(1).unwrap(), text(upload)))
            .collect();
        assert_eq!(
            sent,
            [
                ("a.alloc_in_new_tlab_objects", "a/B.m0 10000\n".into()),
                ("a.alloc_in_new_tlab_bytes", "a/B.m0 10000000\n".into())
            ]
        );
    }

    #[test]
    fn no_collapsed_line_reaches_the_length_at_which_the_server_stops_reading() {
        let mut window = window(1, 900);
        window.methods.iter_mut().for_each(|method| method.owner = "x".repeat(200));
        let line = text(&Encoder::new(settings("")).window(&window)[0]);
        assert!(line.len() < 64_000 && line.starts_with(".truncated;") && line.ends_with(".m900 1\n"));
    }
}
