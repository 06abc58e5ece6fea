//! The summary: for a terminal or a ticket, or as JSON.

mod calls;
#[cfg(feature = "convert")]
mod comparison;
mod overview;
mod screen;

use std::io::{self, Write};

use serde::Serialize;

use self::screen::{ALWAYS, Screen};
use super::Output;
use crate::analysis::{self, OwnCode, OwnSource, Recorded, Stacks};
use crate::model::Profile;
use crate::view::View;

pub(super) fn write(profile: &Profile, view: &View, out: &mut Output) -> io::Result<()> {
    let stacks = Stacks::new(profile, view);
    match &view.question {
        Some(question) => write_either(&analysis::calls(&stacks, question), calls::draw, view, out),
        None => write_either(&analysis::summarise(&stacks), overview::draw, view, out),
    }
}

#[cfg(feature = "convert")]
pub(super) fn write_comparison(
    baseline: &Profile,
    profile: &Profile,
    view: &View,
    out: &mut Output,
) -> io::Result<()> {
    write_either(&analysis::compare(baseline, profile, view), comparison::draw, view, out)
}

fn write_either<T: Serialize>(
    report: &T,
    draw: fn(&T, &mut Screen),
    view: &View,
    out: &mut Output,
) -> io::Result<()> {
    if view.json {
        serde_json::to_writer_pretty(&mut *out, report)?;
        return writeln!(out);
    }
    let mut screen = Screen::default();
    draw(report, &mut screen);
    screen.write(out)
}

fn draw_heading(recorded: &Recorded, own: &OwnCode, screen: &mut Screen) {
    if let description = recorded.to_string()
        && !description.is_empty()
    {
        screen.add(ALWAYS, description);
    }
    let source = match own.source {
        OwnSource::Given => "",
        OwnSource::MainClass => " (guessed from the main class; --own PACKAGE sets it)",
        OwnSource::Samples => " (guessed from the samples; --own PACKAGE sets it)",
        OwnSource::Unknown => " (--own PACKAGE folds the rest)",
    };
    screen.add(ALWAYS, format!("Your code: {own}{source}"));
}

fn title<'n>(event: &str, name: &'n str) -> &'n str {
    let is_usual = name == event || ["", "itimer", "ctimer"].contains(&name);
    match event {
        _ if !is_usual => name,
        "cpu" => "CPU",
        "wall" => "Wall clock",
        "alloc" => "Allocations",
        "live" => "Live objects",
        "lock" => "Waits for locks",
        "holders" => "Lock holders",
        "nativemem" => "Native allocations",
        "nativelock" => "Waits for native locks",
        "trace" => "Traced calls",
        "calls" => "Calls",
        _ => "Profile",
    }
}

/// A column of shares.
fn cell(share: f64) -> String {
    format!("{:5.1}%", share * 100.0)
}
