//! One event's call tree, as columns of numbers.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::Page;
use super::columns::{in_batches, write_amounts, write_column, write_optional_column};
use super::entries::Entries;
use crate::analysis::OwnSource;
use crate::analysis::activity::{GC, JIT, activity_named};
use crate::call_tree::{Amount, CallTree, NodeId};
use crate::labels::{Category, Label, Spelling};
use crate::model::Series;
use crate::write::json::Quoted;
use crate::write::{Format, Output};

/// A profile with more frames gets one node for all the lines and tiers of a call, so that it still opens quickly.
const MOST_DETAILED_FRAMES: usize = 600_000;

pub(super) fn write(page: &Page, series: &Series, out: &mut Output) -> io::Result<()> {
    let Page { baseline, profile, view, .. } = *page;
    let is_detailed = baseline.is_none()
        && (page.format == Format::Heatmap || profile.stacks.len() <= MOST_DETAILED_FRAMES);
    let mut tree = CallTree::new(view, if is_detailed { Spelling::Detailed } else { Spelling::Bare });
    let mut base = baseline.map(|baseline| {
        if let Some(counterpart) = view.counterpart(baseline, series) {
            tree.add(baseline, counterpart, |_, _| {});
        }
        tree.take_amounts()
    });
    tree.tiers = Some(Vec::new());
    let mut entries = Entries::new(page, series);
    tree.add(profile, series, |node, sample| {
        entries.iter_mut().for_each(|entries| entries.add(node, sample))
    });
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

    let name = series.stored_name();
    write!(out, r#"{{"event":"{}","name":{},"#, series.event.keyword(), Quoted(name))?;
    write!(out, r#""engine":{},"unit":"{}","#, Quoted(&series.engine), series.event.unit())?;
    write!(out, r#""interval":{},"lost":{},"decimals":{},"#, series.interval, series.lost, series.decimals)?;
    write!(out, r#""size":{}"#, order.len())?;
    write_frames(page, &tree, &order, out)?;
    let mut previous_depth = 0;
    let rises =
        order[1..].iter().map(|&(_, depth)| std::mem::replace(&mut previous_depth, depth) + 1 - depth);
    write_column("rise", rises.map(u64::from), out)?;
    write_amounts("own", &tree.own, order.iter().map(|&(node, _)| node as usize), out)?;
    write_tiers(&tree, &totals, &order, out)?;
    if let Some(base) = base {
        write_amounts("base", &base, order.iter().map(|&(node, _)| node as usize), out)?;
    }
    if let Some(entries) = entries {
        entries.write(tree.nodes.len(), &order, out)?;
    }
    write!(out, "}}")
}

/// Writes the names in use, the commonest first so that they get the shortest numbers, and each node's.
fn write_frames(page: &Page, tree: &CallTree, order: &[(NodeId, u32)], out: &mut Output) -> io::Result<()> {
    let all = tree.labels.all();
    let labels: Vec<_> =
        order[1..].iter().map(|&(node, _)| tree.nodes[node as usize].label as usize).collect();
    // The labels of a name's lines and tiers count as its first.
    let mut firsts = FxHashMap::default();
    let first_of = |(index, label): (usize, &'_ Label)| {
        *firsts.entry((label.text.clone(), label.category)).or_insert(index)
    };
    let first: Vec<_> = all.iter().enumerate().map(first_of).collect();
    let (mut uses, mut is_inexact) = (vec![0u32; all.len()], vec![false; all.len()]);
    labels.iter().for_each(|&label| uses[first[label]] += 1);
    all.iter().zip(&first).for_each(|(label, &first)| is_inexact[first] |= label.is_inexact);
    let mut used: Vec<usize> = (0..uses.len()).filter(|&label| uses[label] > 0).collect();
    used.sort_by_key(|&label| (!uses[label], &all[label].text));
    let mut index_of = vec![0; uses.len()];
    write!(out, ",\n\"names\":[")?;
    for (index, &label) in used.iter().enumerate() {
        index_of[label] = index as u64;
        write!(out, "{}{}", if index == 0 { "" } else { "," }, Quoted(&all[label].text))?;
    }
    write!(out, "]")?;
    write_column("category", used.iter().map(|&label| all[label].category as u64), out)?;
    write_optional_column("inexact", used.iter().map(|&label| is_inexact[label].into()), out)?;
    // Without packages, names do not say whose they are.
    if page.own.source != OwnSource::Unknown && !page.view.style.simple {
        write_column("role", used.iter().map(|&label| role(page, &all[label]) as u64), out)?;
    }
    write_column("frame", labels.iter().map(|&label| index_of[first[label]]), out)?;
    if all.iter().any(|label| label.line != 0) {
        write_column("line", labels.iter().map(|&label| all[label].line.into()), out)?;
    }
    Ok(())
}

/// Stored pages hold these numbers, so they never change.
enum Role {
    Foldable = 0,
    Own = 1,
    /// Not the user's, but it says what a stack is.
    Landmark = 2,
}

fn role(page: &Page, label: &Label) -> Role {
    match label.category {
        Category::Java if page.own.contains(&label.text) => Role::Own,
        Category::Cpp if matches!(activity_named(&label.text), Some(GC | JIT)) => Role::Landmark,
        Category::Java | Category::Native | Category::Cpp | Category::Kernel => Role::Foldable,
        Category::Marker | Category::Thread | Category::Class | Category::ClassOutsideTlab => Role::Landmark,
    }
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
