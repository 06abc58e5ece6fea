//! One event's call tree, as columns of numbers.

use std::io::{self, Write};

use crate::call_tree::{Amount, CallTree, NodeId, ROOT};
use crate::labels::Spelling;
use crate::model::{Event, Profile, Series};
use crate::view::View;
use crate::write::Output;
use crate::write::json::Quoted;

/// The time resolution of a heatmap.
const TICK_MILLIS: u64 = 20;

pub(super) fn write(
    baseline: Option<&Profile>,
    profile: &Profile,
    series: &Series,
    with_timeline: bool,
    view: &View,
    out: &mut Output,
) -> io::Result<()> {
    let mut tree = CallTree::new(view, Spelling::Bare);
    let mut base = baseline.map(|baseline| {
        if let Some(counterpart) = counterpart(baseline, series, view) {
            tree.add(baseline, counterpart, |_, _| {});
        }
        tree.take_amounts()
    });
    tree.tiers = Some(Vec::new());
    let mut timeline = Vec::new();
    tree.add(profile, series, |node, sample| {
        if with_timeline {
            timeline.push((sample.time_nanos / (TICK_MILLIS * 1_000_000), node, Amount::of(sample)));
        }
    });
    // Callers, ranges and baselines are worked out from the whole tree, so the page hides narrow frames.
    if view.min_width > 0.0 && !view.reverse && !with_timeline && base.is_none() {
        fold_narrow_frames(&mut tree, view);
    }
    tree.seal();
    if let Some(base) = &mut base {
        base.resize(tree.nodes.len(), Amount::default());
    }
    let totals = tree.totals(&tree.own);
    let base_totals = base.as_ref().map(|base| tree.totals(base));
    let order = tree.preorder(|node| {
        let in_baseline = base_totals.as_ref().is_some_and(|totals| !totals[node as usize].is_zero());
        in_baseline || !totals[node as usize].is_zero()
    });

    let name = if series.event == Event::Counter { &series.name } else { series.display_name() };
    write!(out, r#"{{"event":"{}","name":{},"#, series.event.keyword(), Quoted(name))?;
    write!(out, r#""engine":{},"unit":"{}","#, Quoted(&series.engine), series.event.unit())?;
    write!(out, r#""interval":{},"lost":{},"decimals":{},"#, series.interval, series.lost, series.decimals)?;
    write!(out, r#""size":{}"#, order.len())?;
    write_frames(&tree, &order, out)?;
    let mut previous_depth = 0;
    let rises =
        order[1..].iter().map(|&(_, depth)| std::mem::replace(&mut previous_depth, depth) + 1 - depth);
    write_column("rise", rises.map(u64::from), out)?;
    write_amounts("own", &tree.own, order.iter().map(|&(node, _)| node as usize), out)?;
    write_tiers(&tree, &totals, &order, out)?;
    if let Some(base) = base {
        write_amounts("base", &base, order.iter().map(|&(node, _)| node as usize), out)?;
    }
    if with_timeline {
        write_timeline(timeline, tree.nodes.len(), &order, out)?;
    }
    write!(out, "}}")
}

/// A recording of the JDK may have two series of CPU time.
fn counterpart<'p>(baseline: &'p Profile, series: &Series, view: &View) -> Option<&'p Series> {
    let alike = || view.series(baseline).filter(|other| other.is_like(series));
    alike().find(|other| other.name == series.name).or(alike().next())
}

/// Replaces each frame's narrow callees by one marker, so that no one's own time is overstated.
fn fold_narrow_frames(tree: &mut CallTree, view: &View) {
    let totals = tree.totals(&tree.own);
    let least = totals[ROOT as usize].measure(view) as f64 * view.min_width / 100.0;
    let is_narrow = |node: NodeId| node != ROOT && (totals[node as usize].measure(view) as f64) < least;
    let marker = tree.labels.marker("[below minwidth]");
    let mut folded = Vec::new();
    for node in (1..totals.len() as NodeId).filter(|&node| is_narrow(node)) {
        tree.own[node as usize] = Amount::default();
        let parent = tree.nodes[node as usize].parent;
        if !is_narrow(parent) {
            folded.push((parent, totals[node as usize]));
        }
    }
    for (parent, amount) in folded {
        let stand_in = tree.child(parent, marker);
        tree.own[stand_in as usize].add(amount);
    }
}

/// Writes the names in use, the commonest first so that they get the shortest numbers, and each node's.
fn write_frames(tree: &CallTree, order: &[(NodeId, u32)], out: &mut Output) -> io::Result<()> {
    let labels: Vec<_> = order[1..].iter().map(|&(node, _)| tree.nodes[node as usize].label).collect();
    let labels = labels.iter().map(|&label| label as usize);
    let mut uses = vec![0u32; tree.labels.all().len()];
    labels.clone().for_each(|label| uses[label] += 1);
    let mut used: Vec<usize> = (0..uses.len()).filter(|&label| uses[label] > 0).collect();
    used.sort_by_key(|&label| (!uses[label], &tree.labels.all()[label].text));
    let mut index_of = vec![0; uses.len()];
    write!(out, ",\n\"names\":[")?;
    for (index, &label) in used.iter().enumerate() {
        index_of[label] = index as u64;
        write!(out, "{}{}", if index == 0 { "" } else { "," }, Quoted(&tree.labels.all()[label].text))?;
    }
    write!(out, "]")?;
    write_column("category", used.iter().map(|&label| tree.labels.all()[label].category as u64), out)?;
    let marks = used.iter().map(|&label| u64::from(tree.labels.all()[label].is_inexact));
    if marks.clone().any(|mark| mark > 0) {
        write_column("inexact", marks, out)?;
    }
    write_column("frame", labels.map(|label| index_of[label]), out)
}

/// Per node: 0 if no sample was in a lower tier, 1 to 3 if all were in that one, or 4 and three counts.
fn write_tiers(
    tree: &CallTree,
    totals: &[Amount],
    order: &[(NodeId, u32)],
    out: &mut Output,
) -> io::Result<()> {
    let all_tiers = tree.tiers.as_deref().unwrap_or_default();
    let of_node = |node: NodeId| {
        (all_tiers.get(node as usize).copied().unwrap_or_default(), totals[node as usize].count)
    };
    let numbers = in_batches(order.iter().map(|&(node, _)| of_node(node))).flat_map(|(tiers, total)| {
        let (code, length) = match tiers.iter().position(|&count| count == total) {
            _ if tiers == [0; 3] => (0, 1),
            Some(tier) => (tier as u64 + 1, 1),
            None => (4, 4),
        };
        [code, tiers[0], tiers[1], tiers[2]].into_iter().take(length)
    });
    write_column("tiers", numbers, out)
}

fn write_timeline(
    mut entries: Vec<(u64, NodeId, Amount)>,
    node_count: usize,
    order: &[(NodeId, u32)],
    out: &mut Output,
) -> io::Result<()> {
    let mut index_of = vec![0; node_count];
    for (index, &(node, _)) in (0..).zip(order) {
        index_of[node as usize] = index;
    }
    entries.iter_mut().for_each(|entry| entry.1 = index_of[entry.1 as usize]);
    entries.sort_unstable_by_key(|&(tick, node, _)| (tick, node));
    entries.dedup_by(|next, kept| {
        let same = (next.0, next.1) == (kept.0, kept.1);
        if same {
            kept.2.add(next.2);
        }
        same
    });
    write!(out, ",\n\"timeline\":{{\"tickMillis\":{TICK_MILLIS},\"size\":{}", entries.len())?;
    let mut previous = 0;
    write_column(
        "step",
        entries.iter().map(|entry| entry.0 - std::mem::replace(&mut previous, entry.0)),
        out,
    )?;
    write_column("node", entries.iter().map(|entry| entry.1.into()), out)?;
    let amounts: Vec<_> = entries.into_iter().map(|entry| entry.2).collect();
    write_amounts("own", &amounts, 0..amounts.len(), out)?;
    write!(out, "}}")
}

/// Writes counts, and weights unless one factor gives them all.
fn write_amounts(
    key: &str,
    all: &[Amount],
    order: impl Iterator<Item = usize> + Clone,
    out: &mut Output,
) -> io::Result<()> {
    let factor = all.iter().find_map(|amount| amount.weight.checked_div(amount.count)).unwrap_or(0);
    let amounts = || in_batches(order.clone().map(|index| all[index]));
    let proportional = all.iter().all(|amount| amount.count.checked_mul(factor) == Some(amount.weight));
    write!(out, ",\n\"{key}\":{{\"factor\":{}", if proportional { factor } else { 0 })?;
    write_column("count", amounts().map(|amount| amount.count), out)?;
    if !proportional {
        write_column("weight", amounts().map(|amount| amount.weight), out)?;
    }
    write!(out, "}}")
}

/// Reads well ahead of its consumer, so that the waits for items that lie scattered in memory overlap.
fn in_batches<T>(mut items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        Some(Vec::from_iter(items.by_ref().take(512))).filter(|batch| !batch.is_empty())
    })
    .flatten()
}

/// Five bits a character, lowest first: `?` plus the bits if more follow, `_` plus the bits if not. A
/// backslash, which JSON would have to escape, becomes `0`.
fn write_column(key: &str, numbers: impl Iterator<Item = u64>, out: &mut Output) -> io::Result<()> {
    let mut text = Vec::new();
    numbers.for_each(|mut number| {
        while number >= 32 {
            let digit = b'?' + (number & 31) as u8;
            text.push(if digit == b'\\' { b'0' } else { digit });
            number >>= 5;
        }
        text.push(b'_' + number as u8);
    });
    write!(out, ",\n\"{key}\":\"")?;
    out.write_all(&text)?;
    out.write_all(b"\"")
}
