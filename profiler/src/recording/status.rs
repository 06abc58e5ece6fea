//! The answers to `status` and `metrics`.

use std::time::Duration;

use pyrite_core::hotspot::stubs::Stubs;
use pyrite_core::os::Tid;
use pyrite_core::store::Purpose;
use pyrite_formats::model::{Event, Series};
use pyrite_options::show_duration;

use super::recordings::{Recording, Recordings};
use super::report;
use crate::sampling::{Usage, sampler};
use crate::threads;

/// With a name, only that recording is described.
pub fn describe(recordings: &Recordings, name: Option<&str>) -> String {
    let first_line = match recordings.in_question(name).and_then(|recording| recording.run.as_ref()) {
        Some(run) => format!("Profiling is running for {} seconds\n", run.age().as_secs()),
        None => "Profiler is not active\n".to_owned(),
    };
    // Scripts compare the whole answer after a stop, so the unnamed recording is then listed only for an error.
    let is_listed = |it: &&Recording| match name {
        Some(_) => it.name() == name,
        None => it.is_running() || it.name().is_some() || it.log.last_error().is_some(),
    };
    recordings.iter().filter(is_listed).fold(first_line, |text, recording| text + &describe_one(recording))
}

fn describe_one(recording: &Recording) -> String {
    let Recording { run, subscription, arguments, log, .. } = recording;
    let state = run
        .as_ref()
        .map_or("stopped".to_owned(), |run| format!("started {} seconds ago", run.age().as_secs()));
    let tally = subscription.tally(Purpose::Totals);
    let events =
        tally.iter().filter(|it| it.series.event != Event::Free).map(|it| describe_event(&it.series));
    let history = arguments.keep.map(|length| format!("history of {}", show_duration(length)));
    let outputs = run.iter().flat_map(|run| run.outputs()).chain(history);
    let lines = [
        ("Events", events.collect::<Vec<_>>().join(", ")),
        ("Outputs", outputs.collect::<Vec<_>>().join(", ")),
        ("Memory", format!("{} KiB", subscription.usage().store_bytes.div_ceil(1024))),
        ("Losses", report::describe_losses(&tally).join("; ")),
        ("Last error", log.last_error().unwrap_or_default()),
    ];
    let heading = format!("Recording {}: {state}\n", recording.name().unwrap_or("(unnamed)"));
    lines.iter().fold(heading, |text, (what, value)| {
        format!("{text}  {what}: {}\n", if value.is_empty() { "none" } else { value })
    })
}

fn describe_event(series: &Series) -> String {
    let name = series.display_name();
    match (series.event, series.interval) {
        (_, 0) | (Event::MethodTrace | Event::MethodCall, 1) => name.to_owned(),
        (Event::MethodTrace | Event::MethodCall, calls) => format!("{name} every {calls} calls"),
        (Event::Counter, count) => format!("{name} every {count}"),
        (event, nanos) if event.unit() == "ns" => {
            format!("{name} every {:?}", Duration::from_nanos(nanos)).replace('µ', "u")
        }
        (_, bytes) => format!("{name} every {bytes} bytes"),
    }
}

pub fn usage(recordings: &Recordings, name: Option<&str>) -> Usage {
    recordings.in_question(name).map(|recording| recording.subscription.usage()).unwrap_or_default()
}

pub fn metrics(recordings: &Recordings, name: Option<&str>) -> String {
    let Usage { counts, store_bytes, name_bytes, symbol_bytes } = usage(recordings, name);
    let run = recordings.in_question(name).and_then(|recording| recording.run.as_ref());
    let kib = |bytes: usize| bytes.div_ceil(1024) as u64;
    let stub_bytes = Stubs::known().bytes();
    let mut metrics = vec![
        ("mem_calltracestorage_kb", kib(store_bytes)),
        ("mem_flightrecorder_kb", kib(run.map_or(0, |run| run.jfr_bytes()))),
        ("mem_classmap_kb", kib(name_bytes)),
        ("mem_threadfilter_kb", kib(threads::filter::added().len() * size_of::<Tid>())),
        ("mem_runtimestubs_kb", kib(stub_bytes)),
        ("mem_nativelibs_kb", kib(symbol_bytes)),
        ("samples_total", counts.recorded + counts.lost),
        ("samples_skipped_total", counts.lost),
        ("calltracestorage_overflows_total", counts.overflowed),
    ];
    if let [samples @ (1..), nanos] = sampler::timing() {
        metrics.extend([("stackwalk_ns_total", nanos), ("stackwalk_ns_avg", nanos / samples)]);
    }
    metrics.iter().map(|(name, value)| format!("{name} {value}\n")).collect()
}
