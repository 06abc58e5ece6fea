//! The outputs of async-profiler's 2017 agent, which old scripts still parse.

use std::io::{self, Write};

use super::text::Report;
use super::{Output, percent};
use crate::call_tree::CallTree;
use crate::labels::{Category, Label, Spelling};
use crate::model::{Profile, Series};
use crate::view::View;

pub(super) fn write_text(profile: &Profile, view: &View, out: &mut Output) -> io::Result<()> {
    let empty = Series::default();
    let report =
        Report::new(profile, view.series(profile).next().unwrap_or(&empty), view, |amount| amount.count);
    let share = |count| percent(count, report.samples_due);
    writeln!(out, "--- Execution profile ---")?;
    writeln!(out, "{:<21}{}", "Total:", report.samples_due)?;
    for (cause, count) in &report.failures {
        writeln!(out, "{:<20} {count} ({:.2}%)", format!("{}:", failure_label(cause)), share(*count))?;
    }
    writeln!(out)?;
    for &node in report.stacks.iter().take(view.traces) {
        let count = report.tree.own[node as usize].count;
        writeln!(out, "Samples: {count} ({:.2}%)", share(count))?;
        report.write_frames(node, false, out)?;
    }
    for &(label, amount) in report.leaves.iter().take(view.flat) {
        writeln!(out, "{:>6} ({:.2}%) {}", amount.count, share(amount.count), report.name(label))?;
    }
    Ok(())
}

fn failure_label(cause: &str) -> &str {
    match cause {
        "no_Java_frame" => "No Java frame",
        "GC_active" => "GC active",
        "unknown_Java" => "Unknown (Java)",
        "unknown_not_Java" => "Unknown (native)",
        "not_walkable_Java" => "Not walkable (Java)",
        "not_walkable_not_Java" => "Not walkable (native)",
        "deoptimization" => "Deopt",
        "safepoint" => "Safepoint",
        "skipped" => "Skipped",
        other => other,
    }
}

pub(super) fn write_raw_traces(profile: &Profile, view: &View, out: &mut Output) -> io::Result<()> {
    if let Some(series) = view.series(profile).next() {
        let mut tree = CallTree::of(profile, series, view, Spelling::Text);
        tree.add_lost(series);
        let names: Vec<String> = tree.labels.all().iter().map(raw_name).collect();
        for node in tree.leaves() {
            write!(out, "{}\t{}\t", tree.own[node as usize].measure(view), tree.path(node).count())?;
            for (index, label) in tree.path(node).enumerate() {
                writeln!(out, "{}{}", if index == 0 { "" } else { "\t\t" }, names[label as usize])?;
            }
        }
    }
    writeln!(out, "Total")
}

/// The awk script tells lines apart by their number of fields, and deletes what is in parentheses. So a
/// name may hold neither white space nor a parenthesis.
fn raw_name(label: &Label) -> String {
    let mut name = label.text.clone();
    if label.category == Category::Java
        && let Some(dot) = name.rfind('.')
    {
        name.replace_range(dot..=dot, "::");
    }
    let safe = |letter: char| match letter {
        '(' => '[',
        ')' => ']',
        ';' => '|',
        _ if letter.is_whitespace() || letter.is_control() => '_',
        _ => letter,
    };
    name.chars().map(safe).collect()
}
