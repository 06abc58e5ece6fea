//! The format that Firefox records in, version 24, as the Firefox profiler and Perfetto read it.
//!
//! It has no weights, so each sample is an entry of its own.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::Output;
use super::stack_sums::thread_label;
use crate::call_tree::{CallTree, NodeId, ROOT};
use crate::labels::{Category, Spelling};
use crate::model::{Event, NoteKind, Profile, Sample, Series, ThreadId};
use crate::view::{NameStyle, View};

const MOST_SAMPLES: u64 = 20_000_000;
/// The name and the colour of each.
const CATEGORIES: [(&str, &str); 4] =
    [("Other", "grey"), ("Java", "green"), ("Native", "yellow"), ("Kernel", "orange")];

pub(super) fn write(profile: &Profile, view: &View, out: &mut Output) -> io::Result<()> {
    let none = Series::default();
    let series = view.series(profile).next().unwrap_or(&none);
    let scale = 10u64.saturating_pow(series.decimals.into());
    let view = View { threads: false, style: NameStyle { dot: true, ..view.style }, ..view.clone() };
    let (mut tree, mut threads, mut count) =
        (CallTree::new(&view, Spelling::Bare), BTreeMap::<_, Vec<_>>::new(), 0u64);
    tree.add(profile, series, |node, sample| {
        let sample = Sample { count: sample.count.div_ceil(scale), ..*sample };
        count = count.saturating_add(sample.count);
        threads.entry(sample.thread).or_default().extend((node != ROOT).then_some((node, sample)));
    });
    if count > MOST_SAMPLES {
        let reason = format!(
            "this format has an entry for each of {count} samples, and the limit is {MOST_SAMPLES}; take --from, --to or --grain"
        );
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
    }
    let is_timed = matches!(series.event, Event::Cpu | Event::Wall) && series.interval > 0;
    let interval = if is_timed { series.interval } else { 1_000_000 };
    let categories =
        CATEGORIES.map(|(name, color)| json!({"name": name, "color": color, "subcategories": ["Other"]}));
    let meta = json!({
        "version": 24, "interval": millis(interval), "startTime": millis(profile.start_nanos), "shutdownTime": null,
        "product": view.title.as_ref().unwrap_or(&profile.process.application), "processType": 0, "stackwalk": 1,
        "debug": 0, "gcpoison": 0, "asyncstack": 0, "presymbolicated": true, "categories": categories, "markerSchema": [],
    });
    // Perfetto knows the format by its first key.
    write!(out, r#"{{"meta":{meta},"libs":[],"processes":[],"pausedRanges":[],"threads":["#)?;
    for (index, (thread, samples)) in threads.into_iter().enumerate() {
        let times = sample_times(samples, profile.time_step_nanos.is_some(), series.event, interval);
        writeln!(
            out,
            "{}{}",
            if index == 0 { "" } else { "," },
            thread_json(profile, &tree, thread, index == 0, times)
        )?;
    }
    writeln!(out, "]}}")
}

fn millis(nanos: u64) -> f64 {
    nanos as f64 / 1e6
}

/// In order. Samples that have no time follow each other.
fn sample_times(
    samples: Vec<(NodeId, Sample)>,
    has_times: bool,
    event: Event,
    interval: u64,
) -> Vec<(u64, NodeId)> {
    let mut times = Vec::new();
    for (node, sample) in samples {
        let start = if has_times { sample.time_nanos } else { (times.len() as u64).saturating_mul(interval) };
        let step = if event == Event::Wall || !has_times { interval } else { 0 };
        times.extend((0..sample.count).map(|index| (start.saturating_add(index.saturating_mul(step)), node)));
    }
    times.sort_unstable();
    times
}

/// Each thread has tables of its own. The first also gets the collector's pauses.
fn thread_json(
    profile: &Profile,
    tree: &CallTree,
    id: Option<ThreadId>,
    is_first: bool,
    times: Vec<(u64, NodeId)>,
) -> Value {
    let (mut strings, mut frames, mut stacks) = (Vec::new(), Vec::new(), Vec::new());
    let (mut frame_indexes, mut stack_indexes) =
        (FxHashMap::default(), FxHashMap::<NodeId, usize>::default());
    let parent_of = |node: NodeId| tree.nodes[node as usize].parent;
    let mut samples = Vec::with_capacity(times.len());
    for (time, leaf) in times {
        let path = std::iter::successors(Some(leaf), |&node| Some(parent_of(node)));
        let new: Vec<_> =
            path.take_while(|node| *node != ROOT && !stack_indexes.contains_key(node)).collect();
        for node in new.into_iter().rev() {
            let frame = *frame_indexes.entry(tree.nodes[node as usize].label).or_insert_with(|| {
                let category = match tree.label(node).category {
                    Category::Java => 1,
                    Category::Native | Category::Cpp => 2,
                    Category::Kernel => 3,
                    _ => 0,
                };
                frames.push((strings.len(), false, 0, (), (), (), (), category, 0));
                strings.push(format!("{} (in {})", tree.label(node).text, CATEGORIES[category].0));
                frames.len() - 1
            });
            stacks.push((stack_indexes.get(&parent_of(node)).copied(), frame));
            stack_indexes.insert(node, stacks.len() - 1);
        }
        samples.push((stack_indexes[&leaf], millis(time), 0));
    }
    let markers = profile.notes.iter().filter_map(|note| {
        const INTERVAL_PHASE: u8 = 1;
        let (name, duration) = match &note.kind {
            NoteKind::Span { duration_nanos, thread, tag } if *thread == id => (&**tag, *duration_nanos),
            NoteKind::GcPause { duration_nanos } if is_first => ("GC pause", *duration_nanos),
            _ => return None,
        };
        strings.push(name.to_owned());
        Some((
            strings.len() - 1,
            millis(note.time_nanos.saturating_sub(duration)),
            millis(note.time_nanos),
            INTERVAL_PHASE,
            0,
            (),
        ))
    });
    let markers: Vec<_> = markers.collect();
    let thread = id.map(|id| &profile.threads[id.0 as usize]);
    let schema = |names: &str| Value::from_iter(names.split(' ').zip(0..));
    json!({
        "name": thread.map_or("All threads".to_owned(), thread_label), "tid": thread.map_or(0, |thread| thread.id()),
        "pid": profile.process.pid, "processType": "default", "registerTime": 0, "unregisterTime": null,
        "samples": {"schema": schema("stack time responsiveness"), "data": samples},
        "markers": {"schema": schema("name startTime endTime phase category data"), "data": markers},
        "stackTable": {"schema": schema("prefix frame"), "data": stacks},
        "frameTable": {
            "schema": schema("location relevantForJS innerWindowID implementation optimizations line column category subcategory"),
            "data": frames,
        },
        "stringTable": strings,
    })
}
