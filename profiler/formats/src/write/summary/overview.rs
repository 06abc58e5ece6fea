//! The text of a [`Summary`].

use super::screen::{ALWAYS, Rank, Screen};
use super::{cell, draw_heading, title};
use crate::analysis::units::{amount, clip, count, located, percent, short_name};
use crate::analysis::{HotMethod, Section, Split, Summary};
use crate::model::{Event, MemoryAccount};

/// A margin below this is not worth its room.
const LEAST_MARGIN: f64 = 0.02;
/// Of a method that is listed.
const LEAST_SHARE: f64 = 0.005;
const WIDTH: usize = 118;

pub(super) fn draw(summary: &Summary, screen: &mut Screen) {
    draw_heading(&summary.recorded, &summary.own, screen);
    if let Some(split) = summary.split {
        screen.add(ALWAYS, describe_split(split));
    }
    if let Some(account) = summary.memory {
        screen.add(ALWAYS, describe_account(account));
    }
    if !summary.findings.is_empty() {
        screen.add(ALWAYS, "");
    }
    for finding in &summary.findings {
        screen.add(ALWAYS, format!("! {}", finding.text));
        screen.add(ALWAYS, format!("  Next: {}", finding.next));
    }
    if summary.events.is_empty() {
        screen.add(ALWAYS, "No samples were collected.");
    }
    for (index, section) in summary.events.iter().enumerate() {
        let is_leaks = section.kind == Event::Malloc && summary.recorded.has_only_leaks;
        let title =
            if is_leaks { "Native allocations never freed" } else { title(section.event, &section.name) };
        draw_section(section, title, index == 0, screen);
    }
}

fn describe_split(Split { application, gc, jit, other, kernel }: Split) -> String {
    let [application, gc, jit, other] = [application, gc, jit, other].map(percent);
    let kernel =
        kernel.map(|share| format!("; {} of all that in the kernel", percent(share))).unwrap_or_default();
    format!("CPU time: application {application}, GC {gc}, JIT {jit}, other threads {other}{kernel}")
}

fn describe_account(account: MemoryAccount) -> String {
    let signed =
        |bytes: i64| format!("{}{}", if bytes > 0 { "+" } else { "" }, amount(bytes as f64, "bytes"));
    let mut parts = account.lines();
    parts.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes.unsigned_abs()));
    let parts: Vec<_> =
        parts.iter().take(4).map(|&(name, bytes)| format!("{name} {}", signed(bytes))).collect();
    format!("Resident memory {}: {}", signed(account.total), parts.join(", "))
}

fn draw_section(section: &Section, title: &str, is_first: bool, screen: &mut Screen) {
    let mut heading = format!("{}: ", clip(title, 40));
    if section.unit != "samples" {
        heading += &format!("{} in ", amount(section.amount as f64, section.unit));
    }
    heading += &format!("{} sample{}", count(section.samples), if section.samples == 1 { "" } else { "s" });
    if section.lost > 0 {
        heading += &format!(", and {} lost", count(section.lost));
    }
    if section.margin >= LEAST_MARGIN {
        heading += &format!("; shares are within {:.0} points", section.margin * 100.0);
    }
    screen.add(if is_first { 1 } else { 5 }, "");
    screen.add(1, heading);
    if !section.methods.is_empty() {
        screen.add(if is_first { 1 } else { 20 }, "   total    self");
    }
    let is_listed = |method: &&HotMethod| method.own >= LEAST_SHARE || method.bytes_per_second.is_some();
    for (place, method) in section.methods.iter().filter(is_listed).enumerate() {
        // Each event gets its first method, and then the first event gets two for each that the others get.
        let rank: Rank = 2 + place * if is_first { 2 } else { 4 };
        screen.add(
            rank,
            format!("  {}  {}  {}", cell(method.total), cell(method.own), describe_method(method)),
        );
        if !method.callers.is_empty() {
            screen.add(rank + if is_first { 1 } else { 7 }, describe_callers(method));
        }
    }
    if section.outside >= LEAST_SHARE {
        let parts = section.most_outside.iter().filter(|part| part.share >= LEAST_SHARE);
        let parts: Vec<_> =
            parts.map(|part| format!("{} {}", located(&part.name, 0), percent(part.share))).collect();
        let line = format!("  {}          outside your code: {}", cell(section.outside), parts.join(", "));
        screen.add(if section.outside > 0.5 { 3 } else { 8 }, clip(line.trim_end_matches([':', ' ']), WIDTH));
    }
}

fn describe_method(method: &HotMethod) -> String {
    let mut text = located(&method.name, method.line);
    if method.is_inexact {
        text += " (~)";
    }
    if let Some(rate) = method.bytes_per_second {
        text += &format!(", growing {}/s", amount(rate as f64, "bytes"));
    }
    if let Some(part) = method.mostly.as_ref().filter(|part| part.share >= 0.25) {
        text += &format!(" > [{}] {}", clip(short_name(&part.name), 50), percent(part.share));
    }
    text
}

fn describe_callers(method: &HotMethod) -> String {
    let mut line = " ".repeat(19);
    for (index, step) in method.callers.iter().map(ToString::to_string).enumerate() {
        if index > 0 && line.len() + step.len() + 9 > WIDTH {
            return line + " < ...";
        }
        line += &format!(" < {step}");
    }
    line
}
