//! What the server calls each quantity, on each route.

use std::collections::BTreeSet;

use pyrite_formats::model::{Detail, Event, Sample, Series};

pub const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// One profile type: some of an event's samples, and one number of each.
pub struct Measure {
    event: Event,
    amount: fn(&Sample) -> Option<f64>,
    /// Ends the application's name in a collapsed upload. Empty where the server has none.
    pub suffix: &'static str,
    /// The type id is `name:value:unit:period:unit`, the same as a JFR upload gets.
    pub name: &'static str,
    pub value: (&'static str, &'static str),
    pub period: (&'static str, &'static str),
}

const CPU: (&str, &str) = ("cpu", "nanoseconds");
const WALL: (&str, &str) = ("wall", "nanoseconds");
const SPACE: (&str, &str) = ("space", "bytes");

#[rustfmt::skip]
static MEASURES: [Measure; 15] = [
    measure(Event::Cpu, weight, "cpu", "process_cpu", CPU, CPU),
    measure(Event::Wall, weight, "wall", "wall", WALL, WALL),
    measure(Event::Wall, |s| weight(s).filter(|_| s.detail == Detail::Runnable), "cpu", "process_cpu", CPU, CPU),
    measure(Event::Allocation, |s| objects(s).filter(|_| !is_outside_tlab(s)), "alloc_in_new_tlab_objects", "memory", ("alloc_in_new_tlab_objects", "count"), SPACE),
    measure(Event::Allocation, |s| weight(s).filter(|_| !is_outside_tlab(s)), "alloc_in_new_tlab_bytes", "memory", ("alloc_in_new_tlab_bytes", "bytes"), SPACE),
    measure(Event::Allocation, |s| objects(s).filter(|_| is_outside_tlab(s)), "alloc_outside_tlab_objects", "memory", ("alloc_outside_tlab_objects", "count"), SPACE),
    measure(Event::Allocation, |s| weight(s).filter(|_| is_outside_tlab(s)), "alloc_outside_tlab_bytes", "memory", ("alloc_outside_tlab_bytes", "bytes"), SPACE),
    measure(Event::LiveObject, objects, "live", "memory", ("live", "count"), ("objects", "count")),
    measure(Event::LiveObject, weight, "inuse_space", "memory", ("inuse_space", "bytes"), SPACE),
    measure(Event::Lock, |s| waits(s).filter(|_| !is_park(s)), "mutex_count", "mutex", ("contentions", "count"), ("mutex", "count")),
    measure(Event::Lock, |s| weight(s).filter(|_| !is_park(s)), "mutex_duration", "mutex", ("delay", "nanoseconds"), ("mutex", "count")),
    measure(Event::Lock, |s| waits(s).filter(|_| is_park(s)), "block_count", "block", ("contentions", "count"), ("block", "count")),
    measure(Event::Lock, |s| weight(s).filter(|_| is_park(s)), "block_duration", "block", ("delay", "nanoseconds"), ("block", "count")),
    measure(Event::Malloc, objects, "", "memory", ("malloc_objects", "count"), ("", "")),
    measure(Event::Malloc, weight, "", "memory", ("malloc_bytes", "bytes"), ("", "")),
];

const fn measure(
    event: Event,
    amount: fn(&Sample) -> Option<f64>,
    suffix: &'static str,
    name: &'static str,
    value: (&'static str, &'static str),
    period: (&'static str, &'static str),
) -> Measure {
    Measure { event, amount, suffix, name, value, period }
}

pub fn of(event: Event) -> impl Iterator<Item = &'static Measure> {
    MEASURES.iter().filter(move |measure| measure.event == event)
}

/// The types that the server makes of a window. Running threads' wall samples are a CPU profile where there is no other.
pub fn of_window(all: &[Series]) -> impl Iterator<Item = (&Series, &'static Measure)> {
    let has_cpu = all.iter().any(|series| series.event == Event::Cpu);
    let pairs = all.iter().flat_map(|series| of(series.event).map(move |measure| (series, measure)));
    pairs.filter(move |(series, measure)| !(has_cpu && series.event == Event::Wall && measure.is_cpu()))
}

/// How many profiles the server makes of a JFR recording of these, whose main event is `event`.
pub fn count_in_jfr(all: &[Series], event: &str) -> usize {
    let kind = |series: &Series, sample: &Sample| {
        let is_also_cpu = event == "wall" && sample.detail == Detail::Runnable;
        [
            Some((series.event, is_outside_tlab(sample) || is_park(sample))),
            is_also_cpu.then_some((Event::Cpu, false)),
        ]
    };
    let kinds =
        all.iter().flat_map(|series| series.samples.iter().flat_map(move |sample| kind(series, sample)));
    kinds.flatten().collect::<BTreeSet<_>>().len()
}

pub fn is_timed(event: Event) -> bool {
    matches!(event, Event::Cpu | Event::Wall)
}

/// The `units` of a collapsed upload. Servers before 1.0 show its numbers by them; later ones go by the suffix.
pub fn units(suffix: &str) -> &'static str {
    match MEASURES
        .iter()
        .find(|measure| measure.suffix == suffix)
        .map(|measure| (measure.event, measure.value.1))
    {
        Some((Event::Lock, "count")) => "lock_samples",
        Some((Event::Lock, _)) => "lock_nanoseconds",
        Some((_, "count")) => "objects",
        Some((_, "bytes")) => "bytes",
        _ => "samples",
    }
}

/// Those servers add up the uploads of a period, which is wrong for what is alive at a moment.
pub fn aggregation(suffix: &str) -> &'static str {
    if of(Event::LiveObject).any(|measure| measure.suffix == suffix) { "average" } else { "sum" }
}

impl Measure {
    pub fn is_cpu(&self) -> bool {
        self.value == CPU
    }

    /// The samples that count, each with its amount in `unit`s as both count and weight.
    pub fn extract(&self, series: &Series, unit: f64) -> Series {
        // What rounding takes from one sample goes to the next, so that the total stays true.
        let mut remainder = 0.0;
        let mut convert = |sample: &Sample| {
            remainder += (self.amount)(sample)? / unit;
            let amount = remainder.round().max(0.0);
            remainder -= amount;
            Some(Sample { count: amount as u64, weight: amount as u64, ..*sample })
        };
        Series {
            event: series.event,
            name: series.name.clone(),
            engine: series.engine.clone(),
            interval: series.interval,
            samples: series.samples.iter().filter_map(&mut convert).collect(),
            ..Series::default()
        }
    }
}

fn weight(sample: &Sample) -> Option<f64> {
    Some(sample.weight as f64)
}

/// A sample stands for as many like it as its weight holds.
fn occurrences(sample: &Sample, each: u64) -> Option<f64> {
    Some(if each == 0 { sample.count as f64 } else { sample.weight as f64 / each as f64 })
}

fn objects(sample: &Sample) -> Option<f64> {
    match sample.detail {
        Detail::Object { size, .. } | Detail::Survivor { size, .. } | Detail::NativeMemory { size, .. } => {
            occurrences(sample, size)
        }
        _ => occurrences(sample, 0),
    }
}

fn waits(sample: &Sample) -> Option<f64> {
    match sample.detail {
        Detail::MonitorEnter { duration_nanos, .. } | Detail::Park { duration_nanos, .. } => {
            occurrences(sample, duration_nanos)
        }
        _ => occurrences(sample, 0),
    }
}

fn is_outside_tlab(sample: &Sample) -> bool {
    matches!(sample.detail, Detail::Object { outside_tlab: true, .. })
}

fn is_park(sample: &Sample) -> bool {
    matches!(sample.detail, Detail::Park { .. })
}
