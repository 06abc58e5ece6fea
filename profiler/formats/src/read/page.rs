//! The data in our own pages, of every version so far.

use serde::Deserialize;
use serde_json::Value;

use super::builder::Builder;
use super::{Error, MAX_DEPTH, ReadOptions, Reading, Result, frame_text};
use crate::labels::Category;
use crate::model::*;
use crate::write::{FIRST_WAIT, PAGE_VERSION};

pub(super) fn read(page: &[u8], options: &ReadOptions) -> Result<Reading> {
    let find = |from: usize, text: &[u8]| {
        Some(from + page[from..].windows(text.len()).position(|found| found == text)?)
    };
    let Some(start) = find(0, br#" id="pyrite-profile""#).and_then(|tag| Some(find(tag, b">")? + 1)) else {
        return super::peer_page::read(&String::from_utf8_lossy(page));
    };
    let end = find(start, b"</script")
        .ok_or_else(|| Error::at_byte(page.len() as u64, "the page is cut off inside its data"))?;
    let data: Value = serde_json::from_slice(&page[start..end]).map_err(|error| {
        Error::at_byte(start as u64, format_args!("the page's data is damaged: {error} of the data"))
    })?;
    let version = data["version"].as_u64().unwrap_or(0);
    if version > PAGE_VERSION.into() {
        return Err(Error(format!(
            "the page has data of version {version}; a newer Pyrite is needed to read it"
        )));
    }
    let damaged =
        |what| Error::at_byte(start as u64, format_args!("the page's data is damaged: bad `{what}`"));

    let mut builder = Builder::default();
    let graphs = data["graphs"].as_array().ok_or_else(|| damaged("graphs"))?;
    let tables = read_header(&data, options, &mut builder).map_err(damaged)?;
    for graph in graphs {
        read_graph(graph, &tables, options, &mut builder).map_err(damaged)?;
    }
    let nanos = |key: &str| data[key].as_u64().unwrap_or(0).saturating_mul(1_000_000);
    (builder.profile.start_nanos, builder.profile.duration_nanos) =
        (nanos("startMillis"), nanos("durationMillis"));
    let tick_millis = graphs.iter().filter_map(|graph| graph["timeline"]["tickMillis"].as_u64()).max();
    builder.profile.time_step_nanos = tick_millis.map(|millis| millis.saturating_mul(1_000_000));
    let is_difference = graphs.iter().any(|graph| graph["base"].is_object());
    Ok(Reading {
        profile: builder.profile,
        has_times: tick_millis.is_some(),
        total: data["total"] == true,
        title: data["title"].as_str().filter(|_| data["hasOwnTitle"] != false).map(str::to_owned),
        warnings: is_difference
            .then(|| "the page compares two profiles; the newer was read".into())
            .into_iter()
            .collect(),
        ..Reading::default()
    })
}

/// On failure, the key whose value is bad.
type Parsed<T> = std::result::Result<T, &'static str>;

/// What entries refer to, by their numbers: the first of each is none.
struct Tables {
    threads: Vec<Option<ThreadId>>,
    contexts: Vec<Option<ContextId>>,
}

fn read_header(data: &Value, options: &ReadOptions, builder: &mut Builder) -> Parsed<Tables> {
    fn parse<T: Default + for<'a> Deserialize<'a>>(object: &Value, key: &'static str) -> Parsed<T> {
        Ok(Option::deserialize(&object[key]).map_err(|_| key)?.unwrap_or_default())
    }
    let summary = &data[if data["summary"].is_null() { "comparison" } else { "summary" }];
    (builder.profile.process, builder.profile.memory) =
        (parse(summary, "recorded")?, parse(summary, "memory")?);
    builder.profile.has_only_leaks = summary["recorded"]["hasOnlyLeaks"] == true;
    let mut tables = Tables { threads: vec![None], contexts: vec![None] };
    for (name, os_id, java_id, _) in parse::<Vec<(String, u64, Option<u64>, String)>>(data, "threads")? {
        tables.threads.push(options.threads.then(|| builder.thread(Thread { os_id, name, java_id })));
    }
    for labels in parse::<Vec<_>>(data, "contexts")? {
        tables
            .contexts
            .push(options.labels.then(|| builder.context(Context { labels, ..Context::default() })));
    }
    let intervals = &data["intervals"];
    let tags: Vec<String> = parse(intervals, "tags")?;
    let [starts, lengths, threads, tag_indexes] =
        ["start", "length", "thread", "tag"].map(|key| optional_column(intervals, key));
    for (((start, length), thread), tag) in starts?.into_iter().zip(lengths?).zip(threads?).zip(tag_indexes?)
    {
        let duration_nanos = length.saturating_mul(1000);
        let kind = match thread {
            0 => NoteKind::GcPause { duration_nanos },
            _ => NoteKind::Span {
                duration_nanos,
                thread: *at(&tables.threads, thread).ok_or("thread")?,
                tag: at(&tags, tag).ok_or("tag")?.clone(),
            },
        };
        builder
            .profile
            .notes
            .push(Note { time_nanos: start.saturating_mul(1000).saturating_add(duration_nanos), kind });
    }
    Ok(tables)
}

fn read_graph(graph: &Value, tables: &Tables, options: &ReadOptions, builder: &mut Builder) -> Parsed<()> {
    let events = Event::ALL.into_iter().filter(|&event| event != Event::Free);
    let text = |key: &str| graph[key].as_str().unwrap_or_default().to_owned();
    let number = |key: &str| graph[key].as_u64().unwrap_or(0);
    let series = builder.profile.series.len();
    builder.profile.series.push(Series {
        event: events.into_iter().find(|event| graph["event"] == event.keyword()).ok_or("event")?,
        name: text("name"),
        engine: text("engine"),
        interval: number("interval"),
        lost: number("lost"),
        decimals: Some(number("decimals")).filter(|&decimals| decimals < 20).ok_or("decimals")? as u8,
        samples: Vec::new(),
    });
    let own = amounts(&graph["own"])?;
    let entries = [&graph["timeline"], &graph["samples"]].into_iter().find(|entries| entries.is_object());
    let has_threads = options.threads && entries.is_some_and(|entries| entries["thread"].is_string());
    let nodes = read_nodes(graph, &own, has_threads, options, builder)?;
    match entries {
        Some(entries) => read_entries(entries, &nodes, tables, builder)?,
        None => {
            for (node, &(count, weight)) in nodes.iter().zip(&own).filter(|(_, amount)| **amount != (0, 0)) {
                builder.add(series, Sample { count, weight, ..*node });
            }
        }
    }
    Ok(())
}

/// Adds to the last series.
fn read_entries(entries: &Value, nodes: &[Sample], tables: &Tables, builder: &mut Builder) -> Parsed<()> {
    let series = builder.profile.series.len() - 1;
    let is_wall = builder.profile.series[series].event == Event::Wall;
    let tick_millis = entries["tickMillis"].as_u64().unwrap_or(0);
    let (indexes, own) = (column(entries, "node")?, amounts(&entries["own"])?);
    let mut columns = Vec::new();
    for key in ["step", "thread", "context", "age", "state"] {
        columns.push(
            Some(optional_column(entries, key)?)
                .filter(|it| it.is_empty() || it.len() == own.len())
                .ok_or(key)?,
        );
    }
    if indexes.len() != own.len() {
        return Err("node");
    }
    let mut time_nanos = 0u64;
    for (entry, (index, (count, weight))) in indexes.into_iter().zip(own).enumerate() {
        let [step, thread, context, age, state] =
            std::array::from_fn(|key| columns[key].get(entry).copied().unwrap_or(0));
        time_nanos = time_nanos.saturating_add(step.saturating_mul(tick_millis).saturating_mul(1_000_000));
        let node = *at(nodes, index).ok_or("node")?;
        let detail = match age.checked_sub(1) {
            Some(millis) => Detail::Survivor { size: 0, age_nanos: millis.saturating_mul(1_000_000) },
            None if is_wall && state >= FIRST_WAIT => Detail::Sleeping,
            None => node.detail,
        };
        let (thread, context) =
            (*at(&tables.threads, thread).ok_or("thread")?, *at(&tables.contexts, context).ok_or("context")?);
        builder.add(series, Sample { thread, context, time_nanos, count, weight, detail, ..node });
    }
    Ok(())
}

/// For each node, an empty sample that ends there. Samples that will get a thread need no frame for it.
fn read_nodes(
    graph: &Value,
    own: &[(u64, u64)],
    has_threads: bool,
    options: &ReadOptions,
    builder: &mut Builder,
) -> Parsed<Vec<Sample>> {
    let (frames, rises, categories) =
        (column(graph, "frame")?, column(graph, "rise")?, column(graph, "category")?);
    let names = graph["names"].as_array().filter(|names| names.len() == categories.len()).ok_or("names")?;
    if own.len() != frames.len() + 1 || rises.len() != frames.len() {
        return Err("size");
    }
    let mut meanings = Vec::new();
    for (name, &category) in names.iter().zip(&categories) {
        let name = name.as_str().ok_or("names")?;
        let kind = match category {
            0 => FrameKind::Compiled,
            1 => FrameKind::Native,
            2 => FrameKind::Cpp,
            3 => FrameKind::Kernel,
            4 | 5 => FrameKind::Marker,
            6 | 7 => {
                meanings.push(Meaning::Class(builder.class(name.into()), category == 7));
                continue;
            }
            _ => return Err("category"),
        };
        meanings.push(Meaning::Frame(Frame {
            method: builder.method(frame_text::method(name, kind)),
            kind,
            ..Frame::default()
        }));
    }

    let mut parents = vec![0];
    let mut path = vec![0];
    for (node, rise) in (1..).zip(rises) {
        let depth =
            (path.len() as u64).checked_sub(rise).filter(|depth| (1..=MAX_DEPTH as u64 + 2).contains(depth));
        path.truncate(depth.ok_or("rise")? as usize);
        parents.extend(path.last());
        path.push(node);
    }
    let tiers = commonest_tiers(graph, own, &parents)?;
    let lines = if options.positions { optional_column(graph, "line")? } else { Vec::new() };
    let mut nodes = vec![Sample::default()];
    for (node, frame) in (1..).zip(frames) {
        let caller: Option<StackId> = nodes[parents[node]].stack;
        let is_thread_root = parents[node] == 0 && at(&categories, frame) == Some(&(Category::Thread as u64));
        nodes.push(match *at(&meanings, frame).ok_or("frame")? {
            _ if has_threads && is_thread_root => Sample::default(),
            Meaning::Frame(frame) => {
                let kind = if frame.kind.is_java() { tiers[node] } else { frame.kind };
                let line = lines.get(node - 1).map_or(0, |&line| line as u32);
                Sample {
                    stack: Some(builder.child(caller, Frame { kind, line, ..frame })),
                    ..Sample::default()
                }
            }
            Meaning::Class(class, outside_tlab) => Sample {
                stack: caller,
                class: Some(class),
                detail: Detail::Object { size: 0, outside_tlab },
                ..Sample::default()
            },
        });
    }
    Ok(nodes)
}

#[derive(Clone, Copy)]
enum Meaning {
    Frame(Frame),
    Class(ClassId, bool),
}

/// A large page knows each box's shares of the tiers, but not which stack ran in which.
fn commonest_tiers(graph: &Value, own: &[(u64, u64)], parents: &[usize]) -> Parsed<Vec<FrameKind>> {
    const TIERS: [FrameKind; 4] =
        [FrameKind::Compiled, FrameKind::Interpreted, FrameKind::C1Compiled, FrameKind::Inlined];
    let mut totals: Vec<u64> = own.iter().map(|&(count, _)| count).collect();
    for node in (1..totals.len()).rev() {
        totals[parents[node]] = totals[parents[node]].saturating_add(totals[node]);
    }
    let mut numbers = column(graph, "tiers")?.into_iter();
    let tier = |total: u64| match numbers.next()? {
        4 => {
            let lower = [numbers.next()?, numbers.next()?, numbers.next()?];
            let counts = [
                lower.iter().fold(total, |rest, &count| rest.saturating_sub(count)),
                lower[0],
                lower[1],
                lower[2],
            ];
            counts.into_iter().zip(TIERS).max().map(|(_, tier)| tier)
        }
        code => at(&TIERS, code).copied(),
    };
    totals.into_iter().map(tier).collect::<Option<_>>().ok_or("tiers")
}

fn at<T>(values: &[T], index: u64) -> Option<&T> {
    values.get(usize::try_from(index).ok()?)
}

fn amounts(stored: &Value) -> Parsed<Vec<(u64, u64)>> {
    let counts = column(stored, "count")?;
    if stored["weight"].is_null() {
        let factor = stored["factor"].as_u64().ok_or("factor")?;
        return Ok(counts.into_iter().map(|count| (count, count.saturating_mul(factor))).collect());
    }
    let weights =
        Some(column(stored, "weight")?).filter(|weights| weights.len() == counts.len()).ok_or("weight")?;
    Ok(counts.into_iter().zip(weights).collect())
}

fn optional_column(object: &Value, key: &'static str) -> Parsed<Vec<u64>> {
    if object[key].is_null() { Ok(Vec::new()) } else { column(object, key) }
}

fn column(object: &Value, key: &'static str) -> Parsed<Vec<u64>> {
    let mut numbers = Vec::new();
    let (mut number, mut shift) = (0, 0);
    for digit in
        object[key].as_str().ok_or(key)?.bytes().map(|digit| if digit == b'0' { b'\\' } else { digit })
    {
        if !(b'?'..=b'~').contains(&digit) || shift > 60 {
            return Err(key);
        }
        number |= u64::from((digit - b'?') & 31) << shift;
        shift += 5;
        if digit >= b'_' {
            numbers.push(std::mem::take(&mut number));
            shift = 0;
        }
    }
    if shift == 0 { Ok(numbers) } else { Err(key) }
}
