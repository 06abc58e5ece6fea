//! The data in our own pages, of every version so far.

use serde_json::Value;

use super::builder::Builder;
use super::{Error, MAX_DEPTH, Reading, Result, frame_text};
use crate::model::{ClassId, Detail, Event, Frame, FrameKind, Sample, Series, StackId};
use crate::write::PAGE_VERSION;

pub(super) fn read(page: &[u8]) -> Result<Reading> {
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
    for graph in graphs {
        read_graph(graph, &mut builder).map_err(damaged)?;
    }
    let nanos = |key: &str| data[key].as_u64().unwrap_or(0).saturating_mul(1_000_000);
    (builder.profile.start_nanos, builder.profile.duration_nanos) =
        (nanos("startMillis"), nanos("durationMillis"));
    let is_difference = graphs.iter().any(|graph| graph["base"].is_object());
    Ok(Reading {
        profile: builder.profile,
        has_times: graphs.iter().any(|graph| graph["timeline"].is_object()),
        total: data["total"] == true,
        title: data["title"].as_str().map(str::to_owned),
        warnings: is_difference
            .then(|| "the page compares two profiles; the newer was read".into())
            .into_iter()
            .collect(),
        ..Reading::default()
    })
}

/// On failure, the key whose value is bad.
type Parsed<T> = std::result::Result<T, &'static str>;

fn read_graph(graph: &Value, builder: &mut Builder) -> Parsed<()> {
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
    let nodes = read_nodes(graph, &own, builder)?;
    let timeline = &graph["timeline"];
    if !timeline.is_object() {
        for (node, &(count, weight)) in nodes.iter().zip(&own).filter(|(_, amount)| **amount != (0, 0)) {
            builder.add(series, Sample { count, weight, ..*node });
        }
        return Ok(());
    }
    let tick_nanos = timeline["tickMillis"].as_u64().ok_or("tickMillis")?.saturating_mul(1_000_000);
    let (steps, indexes, own) =
        (column(timeline, "step")?, column(timeline, "node")?, amounts(&timeline["own"])?);
    if steps.len() != own.len() || indexes.len() != own.len() {
        return Err("timeline");
    }
    let mut time_nanos = 0u64;
    for ((step, index), (count, weight)) in steps.into_iter().zip(indexes).zip(own) {
        time_nanos = time_nanos.saturating_add(step.saturating_mul(tick_nanos));
        builder.add(series, Sample { time_nanos, count, weight, ..*at(&nodes, index).ok_or("node")? });
    }
    Ok(())
}

/// For each node, an empty sample that ends there.
fn read_nodes(graph: &Value, own: &[(u64, u64)], builder: &mut Builder) -> Parsed<Vec<Sample>> {
    let (frames, rises, categories) =
        (column(graph, "frame")?, column(graph, "rise")?, column(graph, "category")?);
    let names = graph["names"].as_array().filter(|names| names.len() == categories.len()).ok_or("names")?;
    if own.len() != frames.len() + 1 || rises.len() != frames.len() {
        return Err("size");
    }
    let mut meanings = Vec::new();
    for (name, category) in names.iter().zip(categories) {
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
    let mut nodes = vec![Sample::default()];
    for (node, frame) in (1..).zip(frames) {
        let caller: Option<StackId> = nodes[parents[node]].stack;
        nodes.push(match *at(&meanings, frame).ok_or("frame")? {
            Meaning::Frame(frame) => {
                let kind = if frame.kind.is_java() { tiers[node] } else { frame.kind };
                Sample { stack: Some(builder.child(caller, Frame { kind, ..frame })), ..Sample::default() }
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

/// A page knows each box's shares of the tiers, but not which stack ran in which.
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
