//! Reads uploads by the rules of the Pyroscope server, and panics at what it would refuse or lose.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;

use pyrite_e2e::{Collapsed, Request, Scratch, tool};

#[derive(Clone, Debug)]
pub struct Stored {
    /// `name:value:unit`, the start of a profile type id.
    pub kind: String,
    pub labels: BTreeMap<String, String>,
    /// From the root, joined by `;`.
    pub stack: String,
    pub value: u64,
}

pub fn total(stored: &[Stored], test: impl Fn(&Stored) -> bool) -> u64 {
    stored.iter().filter(|sample| test(sample)).map(|sample| sample.value).sum()
}

pub const CPU: &str = "process_cpu:cpu:nanoseconds";

pub fn store(requests: &[Request]) -> Vec<Stored> {
    let mut seen = HashSet::new();
    let mut stored = Vec::new();
    for request in requests {
        assert_eq!(request.method, "POST");
        assert!(seen.insert((&request.target, &request.body)), "{} came twice", request.target);
        stored.extend(match route(request) {
            "/ingest" => ingest(request),
            "/push.v1.PusherService/Push" => push(request),
            "/v1development/profiles" => otlp(request),
            path => panic!("there is no route {path}"),
        });
    }
    stored
}

/// A proxy is sent the whole address.
fn route(request: &Request) -> &str {
    request.path().strip_prefix("http://").map_or(request.path(), |rest| &rest[rest.find('/').unwrap()..])
}

/// From and until, in nanoseconds.
pub fn span(request: &Request) -> (u64, u64) {
    let [from, until] = ["from", "until"].map(|name| request.query(name).unwrap());
    assert!(from.len() == 19 && until.len() == 19 && from < until, "{}", request.target);
    (from.parse().unwrap(), until.parse().unwrap())
}

fn ingest(request: &Request) -> Vec<Stored> {
    assert_eq!(request.header("content-encoding"), None, "this route ignores it");
    span(request);
    let name = request.query("name").unwrap();
    let (app, labels) =
        name.strip_suffix('}').map_or((name.as_str(), ""), |name| name.split_once('{').unwrap());
    assert!(app.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c)), "{app}");
    let pairs = labels.split_terminator(',').map(|pair| pair.split_once('=').unwrap());
    let mut labels: BTreeMap<_, _> = pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    let tick = 1_000_000_000 / request.query("sampleRate").unwrap().parse::<u64>().unwrap();

    let (service, texts) = if request.query("format").as_deref() == Some("jfr") {
        (app, jfr(request, tick))
    } else {
        let (service, suffix) = app.rsplit_once('.').unwrap();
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
        (service, vec![(kind, unit, request.text())])
    };
    labels.insert("service_name".into(), service.into());
    let mut stored = Vec::new();
    for (kind, unit, text) in texts {
        for line in text.lines() {
            assert!(line.len() < 65_000);
            let (stack, count) = line.rsplit_once(' ').unwrap();
            let value = count.parse::<u64>().unwrap() * unit;
            stored.push(Stored { kind: kind.into(), labels: labels.clone(), stack: stack.into(), value });
        }
    }
    stored
}

fn jfr(request: &Request, tick: u64) -> Vec<(&'static str, u64, String)> {
    let scratch = Scratch::new();
    std::fs::write(scratch.file("in.jfr"), part(request, "jfr").unwrap()).unwrap();
    let kinds = [
        (CPU, tick, &["--cpu"][..]),
        ("wall:wall:nanoseconds", tick, &["--wall"]),
        ("memory:alloc_in_new_tlab_bytes:bytes", 1, &["--alloc", "--total"]),
        ("memory:live:count", 1, &["--live"]),
        ("mutex:delay:nanoseconds", 1, &["--lock", "--total"]),
    ];
    let convert = |(kind, unit, flags): (&'static str, u64, &[&str])| {
        let output = scratch.file(&format!("{}.collapsed", flags[0].trim_start_matches('-')));
        // An event that the recording lacks leaves no file.
        tool("jfrconv").args(flags).args([scratch.file("in.jfr"), output.clone()]).run();
        (kind, unit, std::fs::read_to_string(output).unwrap_or_default())
    };
    kinds.into_iter().map(convert).collect()
}

/// A part of a multipart body, inflated.
pub fn part(request: &Request, name: &str) -> Option<Vec<u8>> {
    let find =
        |bytes: &[u8], text: &str| bytes.windows(text.len()).position(|window| window == text.as_bytes());
    let boundary = request.header("content-type")?.strip_prefix("multipart/form-data; boundary=")?;
    let rest = &request.body[find(&request.body, &format!("; name=\"{name}\"; filename=\""))?..];
    let rest = &rest[find(rest, "\r\n\r\n")? + 4..];
    Some(gunzip(&rest[..find(rest, &format!("\r\n--{boundary}"))?]))
}

fn push(request: &Request) -> Vec<Stored> {
    assert_eq!(request.header("content-type"), Some("application/proto"));
    let series = Message::parse(&request.body).message(1);
    let labels: BTreeMap<_, _> = series.messages(1).map(|label| (label.text(1), label.text(2))).collect();
    assert_eq!(labels["__delta__"], "false");
    let profile = Message::parse(&gunzip(series.message(2).bytes(1)));
    assert!(profile.number(9) > 0 && profile.messages(2).count() <= 16_000);
    let strings = profile.texts(6);
    let string = |index: u64| strings[index as usize].clone();
    let functions: HashMap<_, _> = profile.messages(5).map(|f| (f.number(1), string(f.number(2)))).collect();
    let names: HashMap<_, _> =
        profile.messages(4).map(|l| (l.number(1), &*functions[&l.message(4).number(1)])).collect();
    let value_type = profile.message(1);
    let kind =
        format!("{}:{}:{}", labels["__name__"], string(value_type.number(1)), string(value_type.number(2)));
    let read = |sample: Message| {
        let own = sample.messages(3).map(|label| (string(label.number(1)), string(label.number(2))));
        Stored {
            kind: kind.clone(),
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
    profile.messages(2).map(read).collect()
}

fn otlp(request: &Request) -> Vec<Stored> {
    assert_eq!(request.header("content-type"), Some("application/x-protobuf"));
    assert_eq!(request.header("content-encoding"), Some("gzip"));
    let data = Message::parse(&gunzip(&request.body));
    let (resource, dictionary) = (data.message(1), data.message(2));
    let attribute =
        |pair: Message| (pair.text(1).replace("service.name", "service_name"), pair.message(2).text(1));
    let labels: BTreeMap<_, _> = resource.message(1).messages(1).map(attribute).collect();
    let (profile, strings) = (resource.message(2).message(2), dictionary.texts(5));
    let type_of = |field| [1, 2].map(|part| &*strings[profile.message(field).number(part) as usize]);
    assert!(
        profile.number(6) > 0 && !type_of(5)[0].is_empty(),
        "the server names a profile after its period"
    );
    let (kind, unit) = match (type_of(1), type_of(5)) {
        (["samples", "count"], ["cpu", "nanoseconds"]) => (CPU.to_owned(), profile.number(6)),
        ([value, unit], [period, _]) => (format!("{period}:{value}:{unit}"), 1),
    };
    let [locations, functions, stacks] =
        [2, 3, 7].map(|table| dictionary.messages(table).collect::<Vec<_>>());
    let name = |&location: &u64| {
        let function = &functions[locations[location as usize].message(3).number(1) as usize];
        &*strings[function.number(1) as usize]
    };
    let read = |sample: Message| Stored {
        kind: kind.clone(),
        labels: labels.clone(),
        stack: stacks[sample.number(1) as usize]
            .packed(1)
            .iter()
            .rev()
            .map(name)
            .collect::<Vec<_>>()
            .join(";"),
        value: sample.packed(4)[0] * unit,
    };
    profile.messages(2).map(read).collect()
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
