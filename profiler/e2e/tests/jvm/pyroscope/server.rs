//! Reads uploads by the rules of the Pyroscope server, and panics at what it would refuse or lose.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;

use pyrite_e2e::{Collapsed, Request, Scratch, tool};

pub type Labels = BTreeMap<String, String>;
/// The samples of a profile, and its time in nanoseconds.
type Timed = (u64, Vec<Stored>);

#[derive(Clone, Debug)]
pub struct Stored {
    /// `name:value:unit`, the start of a profile type id.
    pub kind: String,
    /// `type:unit`, the rest of it.
    pub period: String,
    pub labels: Labels,
    /// From the root, joined by `;`.
    pub stack: String,
    pub value: u64,
}

pub fn total(stored: &[Stored], test: impl Fn(&Stored) -> bool) -> u64 {
    stored.iter().filter(|sample| test(sample)).map(|sample| sample.value).sum()
}

pub fn total_in(stored: &[Stored], method: &str) -> u64 {
    total(stored, |sample| sample.stack.contains(method))
}

pub const CPU: &str = "process_cpu:cpu:nanoseconds";

/// Reads a JFR upload's recording and labels, at a rate. The samples lack the labels of the request.
pub type JfrReader<'a> = &'a dyn Fn(&Request, u64) -> Vec<Stored>;

pub fn store(requests: &[Request]) -> Vec<Stored> {
    store_with(requests, &by_converter)
}

pub fn store_with(requests: &[Request], jfr: JfrReader) -> Vec<Stored> {
    let mut seen = HashSet::new();
    let mut stored = Vec::new();
    for request in requests {
        assert_eq!(request.method, "POST");
        let profiles = match route(request) {
            "/ingest" => vec![ingest(request, jfr)],
            "/push.v1.PusherService/Push" => push(request),
            "/v1development/profiles" => otlp(request),
            path => panic!("there is no route {path}"),
        };
        for (nanos, samples) in profiles {
            let series: HashSet<_> =
                samples.iter().map(|it| (it.kind.clone(), it.labels.clone(), nanos / 1_000_000)).collect();
            assert!(
                series.is_disjoint(&seen),
                "a series keeps one profile a millisecond: {}",
                request.target
            );
            seen.extend(series);
            stored.extend(samples);
        }
    }
    stored
}

/// What Alloy's `receive_http` passes on: it takes the whole name for the service, and then the service for the name.
pub fn through_alloy(request: &Request) -> Request {
    let (app, mut labels) = split_name(request);
    labels.insert(if labels.contains_key("service_name") { "app_name" } else { "service_name" }.into(), app);
    let pairs: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let name = format!("{}{{{}}}", labels["service_name"], pairs.join(","));
    let name: String = name.bytes().map(|byte| format!("%{byte:02x}")).collect();
    Request { target: request.target.replacen('?', &format!("?name={name}&old_"), 1), ..request.clone() }
}

/// A proxy is sent the whole address.
fn route(request: &Request) -> &str {
    request.path().strip_prefix("http://").map_or(request.path(), |rest| &rest[rest.find('/').unwrap()..])
}

/// From and until, in nanoseconds.
pub fn span(request: &Request) -> (u64, u64) {
    let [from, until] = ["from", "until"].map(|name| {
        let time = request.query(name).unwrap();
        assert!([10, 19].contains(&time.len()), "the number of digits gives the unit: {}", request.target);
        format!("{time:0<19}").parse().unwrap()
    });
    assert!(from < until, "{}", request.target);
    (from, until)
}

fn split_name(request: &Request) -> (String, Labels) {
    let name = request.query("name").unwrap();
    let (app, labels) =
        name.strip_suffix('}').map_or((name.as_str(), ""), |name| name.split_once('{').unwrap());
    assert!(app.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c)), "{app}");
    let pairs = labels.split_terminator(',').map(|pair| pair.split_once('=').unwrap());
    let labels: Labels = pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    assert!(
        labels.keys().all(|key| key.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))),
        "{name}"
    );
    (app.to_owned(), labels)
}

fn ingest(request: &Request, jfr: JfrReader) -> Timed {
    assert_eq!(request.header("content-encoding"), None, "this route ignores it");
    let (app, mut labels) = split_name(request);
    let rate = request.query("sampleRate").map_or(100, |rate| rate.parse().unwrap());
    let (service, mut stored) = if request.query("format").as_deref() == Some("jfr") {
        assert!(!labels.contains_key("jfr_event"), "the server adds it, and refuses a second one");
        (app.as_str(), jfr(request, rate))
    } else {
        assert!(!labels.contains_key("profile_id"), "the server discards the upload");
        let (service, suffix) = app.rsplit_once('.').unwrap_or((&app, "cpu"));
        (service, collapsed(request, suffix, 1_000_000_000 / rate))
    };
    labels
        .entry(if labels.contains_key("service_name") { "app_name" } else { "service_name" }.into())
        .or_insert(service.into());
    labels.insert("pyroscope_spy".into(), request.query("spyName").unwrap());
    stored.iter_mut().for_each(|sample| sample.labels.extend(labels.clone()));
    (span(request).0, stored)
}

fn collapsed(request: &Request, suffix: &str, tick: u64) -> Vec<Stored> {
    let (kind, unit) = match suffix {
        "cpu" | "itimer" => (CPU, tick),
        "wall" => ("wall:wall:nanoseconds", tick),
        "alloc_in_new_tlab_objects" => ("memory:alloc_in_new_tlab_objects:count", 1),
        "alloc_in_new_tlab_bytes" => ("memory:alloc_in_new_tlab_bytes:bytes", 1),
        "alloc_outside_tlab_objects" => ("memory:alloc_outside_tlab_objects:count", 1),
        "alloc_outside_tlab_bytes" => ("memory:alloc_outside_tlab_bytes:bytes", 1),
        "mutex_count" => ("mutex:contentions:count", 1),
        "mutex_duration" => ("mutex:delay:nanoseconds", 1),
        "block_count" => ("block:contentions:count", 1),
        "block_duration" => ("block:delay:nanoseconds", 1),
        _ => panic!("unknown profile type {suffix}"),
    };
    assert!(Collapsed::parse(&request.text()).total() > 0);
    assert!(request.text().lines().all(|line| line.len() < 65_000));
    lines(&request.text(), kind, if unit == 1 { ":" } else { "cpu:nanoseconds" }, unit)
}

fn lines(text: &str, kind: &str, period: &str, unit: u64) -> Vec<Stored> {
    let read = |line: &str| {
        let (stack, count) = line.rsplit_once(' ').unwrap();
        let value = count.parse::<u64>().unwrap() * unit;
        Stored { kind: kind.into(), period: period.into(), labels: Labels::new(), stack: stack.into(), value }
    };
    text.lines().map(read).collect()
}

/// It knows no labels, and spells native frames in its own way. `interop` has the server's own reader.
fn by_converter(request: &Request, rate: u64) -> Vec<Stored> {
    let (scratch, tick) = (Scratch::new(), 1_000_000_000 / rate);
    std::fs::write(scratch.file("in.jfr"), part(request, "jfr").unwrap()).unwrap();
    let kinds = [
        (CPU, "cpu:nanoseconds", tick, &["--cpu"][..]),
        ("wall:wall:nanoseconds", "wall:nanoseconds", tick, &["--wall"]),
        ("memory:alloc_in_new_tlab_bytes:bytes", "space:bytes", 1, &["--alloc", "--total"]),
        ("memory:live:count", "objects:count", 1, &["--live"]),
        ("mutex:delay:nanoseconds", "mutex:count", 1, &["--lock", "--total"]),
    ];
    let convert = |(kind, period, unit, flags): (&str, &str, u64, &[&str])| {
        let output = scratch.file(&format!("{}.collapsed", flags[0].trim_start_matches('-')));
        // An event that the recording lacks leaves no file.
        tool("jfrconv").args(flags).args([scratch.file("in.jfr"), output.clone()]).run();
        let text = std::fs::read_to_string(output).unwrap_or_default();
        let text = ["_[0]", "_[1]", "_[j]", "_[i]"].iter().fold(text, |text, tier| text.replace(tier, ""));
        lines(&text, kind, period, unit)
    };
    kinds.into_iter().flat_map(convert).collect()
}

/// A part of a multipart body, inflated.
pub fn part(request: &Request, name: &str) -> Option<Vec<u8>> {
    let find =
        |bytes: &[u8], text: &str| bytes.windows(text.len()).position(|window| window == text.as_bytes());
    let boundary = request.header("content-type")?.strip_prefix("multipart/form-data; boundary=")?;
    let rest = &request.body[find(&request.body, &format!("; name=\"{name}\"; filename=\""))?..];
    let rest = &rest[find(rest, "\r\n\r\n")? + 4..];
    let content = &rest[..find(rest, &format!("\r\n--{boundary}"))?];
    Some(if content.starts_with(&[0x1f, 0x8b]) { gunzip(content) } else { content.to_vec() })
}

fn push(request: &Request) -> Vec<Timed> {
    assert_eq!(request.header("content-type"), Some("application/proto"));
    Message::parse(&request.body).messages(1).map(pprof).collect()
}

fn pprof(series: Message) -> Timed {
    let mut labels: Labels = series.messages(1).map(|label| (label.text(1), label.text(2))).collect();
    assert_eq!(labels.remove("__delta__").as_deref(), Some("false"));
    let profile = Message::parse(&gunzip(series.message(2).bytes(1)));
    assert!(profile.number(9) > 0 && profile.messages(2).count() <= 16_000);
    let strings = profile.texts(6);
    let string = |index: u64| strings[index as usize].clone();
    let functions: HashMap<_, _> = profile.messages(5).map(|f| (f.number(1), string(f.number(2)))).collect();
    let names: HashMap<_, _> =
        profile.messages(4).map(|l| (l.number(1), &*functions[&l.message(4).number(1)])).collect();
    let type_of = |field| [1, 2].map(|part| string(profile.message(field).number(part))).join(":");
    let kind = format!("{}:{}", labels.remove("__name__").unwrap(), type_of(1));
    let read = |sample: Message| {
        let own = sample.messages(3).map(|label| (string(label.number(1)), string(label.number(2))));
        Stored {
            kind: kind.clone(),
            period: type_of(11),
            labels: own.chain(labels.clone()).collect(),
            stack: sample
                .packed(1)
                .iter()
                .rev()
                .map(|location| names[location])
                .collect::<Vec<_>>()
                .join(";"),
            value: sample.packed(2)[0],
        }
    };
    (profile.number(9), profile.messages(2).map(read).collect())
}

fn otlp(request: &Request) -> Vec<Timed> {
    assert_eq!(request.header("content-type"), Some("application/x-protobuf"));
    let is_packed = request.header("content-encoding") == Some("gzip");
    let data = Message::parse(&if is_packed { gunzip(&request.body) } else { request.body.clone() });
    let (resource, dictionary) = (data.message(1), data.message(2));
    let mut labels: Labels =
        resource.message(1).messages(1).map(|pair| (pair.text(1), pair.message(2).text(1))).collect();
    let service = labels.remove("service.name").unwrap();
    assert_eq!(labels.insert("service_name".into(), service), None, "the server refuses a second one");
    resource.message(2).messages(2).map(|profile| otlp_profile(&profile, &dictionary, &labels)).collect()
}

fn otlp_profile(profile: &Message, dictionary: &Message, labels: &Labels) -> Timed {
    let strings = dictionary.texts(5);
    let type_of = |field| [1, 2].map(|part| &*strings[profile.message(field).number(part) as usize]);
    assert!(
        profile.number(6) > 0 && !type_of(5)[0].is_empty(),
        "the server names a profile after its period"
    );
    let (kind, unit) = match (type_of(1), type_of(5)) {
        (["samples", "count"], ["cpu", "nanoseconds"]) => (CPU.to_owned(), profile.number(6)),
        ([value, unit], [period, _]) => (format!("{period}:{value}:{unit}"), 1),
    };
    let [locations, functions, links, attributes, stacks] =
        [2, 3, 4, 6, 7].map(|table| dictionary.messages(table).collect::<Vec<_>>());
    let name = |&location: &u64| {
        let function = &functions[locations[location as usize].message(3).number(1) as usize];
        &*strings[function.number(1) as usize]
    };
    let attribute = |index: u64| {
        let pair = &attributes[index as usize];
        (strings[pair.number(1) as usize].clone(), pair.message(2).text(1))
    };
    let read = |sample: Message| {
        let hex = |field| {
            links[sample.number(3) as usize].bytes(field).iter().map(|byte| format!("{byte:02x}")).collect()
        };
        let ids = [("trace_id", 1), ("span_id", 2)].map(|(name, field)| (name.to_owned(), hex(field)));
        let own = sample
            .packed(2)
            .into_iter()
            .map(attribute)
            .chain(ids.into_iter().filter(|_| sample.number(3) != 0));
        Stored {
            kind: kind.clone(),
            period: type_of(5).join(":"),
            labels: own.chain(labels.clone()).collect(),
            stack: stacks[sample.number(1) as usize]
                .packed(1)
                .iter()
                .rev()
                .map(name)
                .collect::<Vec<_>>()
                .join(";"),
            value: sample.packed(4)[0] * unit,
        }
    };
    (u64::from_le_bytes(profile.bytes(3).try_into().unwrap()), profile.messages(2).map(read).collect())
}

fn gunzip(bytes: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(bytes).read_to_end(&mut plain).unwrap();
    assert!(plain.len() <= 4 << 20);
    plain
}

/// Protobuf fields: their number, and their varint or their bytes.
struct Message(Vec<(u64, u64, Vec<u8>)>);

impl Message {
    fn parse(mut bytes: &[u8]) -> Self {
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            let key = varint(&mut bytes);
            let number = if key & 7 == 1 { 8 } else { varint(&mut bytes) };
            let length = if key & 7 == 0 { 0 } else { number as usize };
            fields.push((key >> 3, number, bytes.split_off(..length).unwrap().to_vec()));
        }
        Self(fields)
    }

    fn all(&self, field: u64) -> impl Iterator<Item = &(u64, u64, Vec<u8>)> {
        self.0.iter().filter(move |entry| entry.0 == field)
    }

    fn number(&self, field: u64) -> u64 {
        self.all(field).next().map_or(0, |entry| entry.1)
    }

    fn bytes(&self, field: u64) -> &[u8] {
        self.all(field).next().map_or(&[], |entry| &entry.2)
    }

    fn text(&self, field: u64) -> String {
        String::from_utf8(self.bytes(field).to_vec()).unwrap()
    }

    fn texts(&self, field: u64) -> Vec<String> {
        self.all(field).map(|entry| String::from_utf8(entry.2.clone()).unwrap()).collect()
    }

    fn message(&self, field: u64) -> Self {
        Self::parse(self.bytes(field))
    }

    fn messages(&self, field: u64) -> impl Iterator<Item = Self> {
        self.all(field).map(|entry| Self::parse(&entry.2))
    }

    fn packed(&self, field: u64) -> Vec<u64> {
        let mut bytes = self.bytes(field);
        std::iter::from_fn(|| (!bytes.is_empty()).then(|| varint(&mut bytes))).collect()
    }
}

fn varint(bytes: &mut &[u8]) -> u64 {
    let length = bytes.iter().position(|byte| byte & 0x80 == 0).unwrap() + 1;
    bytes.split_off(..length).unwrap().iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f))
}
