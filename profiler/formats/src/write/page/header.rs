//! What a page says besides its graphs: how it opens, the summary, and the threads with their spans.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde::Serialize;

use super::columns::write_column;
use super::{Page, VERSION};
use crate::analysis;
use crate::model::{Context, Detail, NoteKind, Profile, Thread};
use crate::write::json::Quoted;
use crate::write::{Format, Output};

/// Ends inside the array of graphs.
pub(super) fn write(page: &Page, title: &str, out: &mut Output) -> io::Result<()> {
    let Page { profile, view, .. } = *page;
    let opening_view = match page.format {
        Format::Tree => "tree",
        Format::Heatmap => "heatmap",
        _ => "flame",
    };
    write!(
        out,
        r#"{{"version":{VERSION},"title":{},"hasOwnTitle":{},"#,
        Quoted(title),
        view.title.is_some()
    )?;
    write!(out, r#""startMillis":{},"#, profile.start_nanos / 1_000_000)?;
    write!(out, r#""durationMillis":{},"#, profile.duration_nanos / 1_000_000)?;
    write!(out, r#""view":"{opening_view}","reverse":{},"inverted":{},"#, view.reverse, view.inverted)?;
    let min_width = if view.min_width.is_finite() { view.min_width } else { 0.0 };
    write!(out, r#""total":{},"minWidth":{min_width},"#, view.total)?;
    write!(out, r#""search":{}"#, Quoted(view.highlight.as_deref().unwrap_or("")))?;
    if let Some(baseline) = page.baseline {
        write_json("comparison", &analysis::compare(baseline, profile, view), out)?;
    } else {
        write_json("summary", &page.summary, out)?;
        write_threads(page, out)?;
        write_json("contexts", &Vec::from_iter(profile.contexts.iter().map(labels)), out)?;
        write_intervals(page, out)?;
    }
    write!(out, ",\n\"graphs\":[")
}

fn write_json(key: &str, value: &impl Serialize, out: &mut Output) -> io::Result<()> {
    write!(out, ",\n\"{key}\":{}", serde_json::to_string(value)?.replace('<', "\\u003c"))
}

fn labels(context: &Context) -> Vec<(&str, &str)> {
    let span = (!context.span_name.is_empty()).then_some(("span", &*context.span_name));
    context.labels.iter().map(|(key, value)| (&**key, &**value)).chain(span).collect()
}

/// The threads of a pool differ only in their numbers.
fn pool(thread: &Thread) -> String {
    let mut letters: Vec<_> =
        thread.name.chars().map(|letter| if letter.is_ascii_digit() { '*' } else { letter }).collect();
    letters.dedup_by(|next, kept| [*next, *kept] == ['*'; 2]);
    letters.into_iter().collect()
}

/// Each thread's place on the page: pool by pool, the busiest first.
pub(super) fn thread_places(profile: &Profile) -> Vec<u32> {
    let mut busy = vec![0.0; profile.threads.len()];
    for series in &profile.series {
        let whole: f64 = series.samples.iter().map(|sample| sample.count as f64).sum();
        for sample in
            series.samples.iter().filter(|sample| sample.detail != Detail::Sleeping && sample.count > 0)
        {
            if let Some(thread) = sample.thread {
                busy[thread.0 as usize] += sample.count as f64 / whole;
            }
        }
    }
    let mut pools = BTreeMap::<String, (f64, Vec<usize>)>::new();
    for (index, thread) in profile.threads.iter().enumerate() {
        let (sum, members) = pools.entry(pool(thread)).or_default();
        *sum += busy[index];
        members.push(index);
    }
    let mut pools = Vec::from_iter(pools.into_values());
    pools.sort_by(|left, right| right.0.total_cmp(&left.0));
    for (_, members) in &mut pools {
        members.sort_by_key(|&index| {
            (profile.threads[index].name.len(), &profile.threads[index].name, profile.threads[index].id())
        });
    }
    let mut places = vec![0; busy.len()];
    (0..).zip(pools.into_iter().flat_map(|pool| pool.1)).for_each(|(place, index)| places[index] = place);
    places
}

fn write_threads(page: &Page, out: &mut Output) -> io::Result<()> {
    let mut threads: Vec<_> = page.thread_places.iter().zip(&page.profile.threads).collect();
    threads.sort_by_key(|&(place, _)| place);
    let rows =
        threads.into_iter().map(|(_, thread)| (&thread.name, thread.os_id, thread.java_id, pool(thread)));
    write_json("threads", &Vec::from_iter(rows), out)
}

/// Spans, and the collector's pauses, which have no thread.
fn write_intervals(page: &Page, out: &mut Output) -> io::Result<()> {
    let intervals = page.profile.notes.iter().filter_map(|note| {
        let (length, thread, tag) = match &note.kind {
            &NoteKind::GcPause { duration_nanos } => (duration_nanos, 0, ""),
            NoteKind::Span { duration_nanos, thread, tag } => {
                (*duration_nanos, page.thread_places[(*thread)?.0 as usize] + 1, &**tag)
            }
            _ => return None,
        };
        let start = note.time_nanos.saturating_sub(length);
        Some((start / 1000, (note.time_nanos - start) / 1000, thread, tag))
    });
    let intervals: Vec<_> = intervals.collect();
    if intervals.is_empty() {
        return Ok(());
    }
    write!(out, ",\n\"intervals\":{{\"size\":{}", intervals.len())?;
    write_column("start", intervals.iter().map(|interval| interval.0), out)?;
    write_column("length", intervals.iter().map(|interval| interval.1), out)?;
    write_column("thread", intervals.iter().map(|interval| interval.2.into()), out)?;
    let tags = Vec::from_iter(BTreeSet::from_iter(intervals.iter().map(|interval| interval.3)));
    write_column(
        "tag",
        intervals.iter().map(|interval| tags.partition_point(|&tag| tag < interval.3) as u64),
        out,
    )?;
    write_json("tags", &tags, out)?;
    write!(out, "}}")
}
