//! The text of [`Calls`].

use super::screen::{ALWAYS, Screen};
use super::{cell, draw_heading, title};
use crate::analysis::units::amount;
use crate::analysis::{Calls, EventCalls};

pub(super) fn draw(calls: &Calls, screen: &mut Screen) {
    draw_heading(&calls.recorded, &calls.own, screen);
    screen.add(ALWAYS, "");
    if calls.events.is_empty() {
        screen.add(
            ALWAYS,
            format!(
                "No sample has a frame named {}. Give Class.method; * may stand at either end.",
                calls.asked
            ),
        );
        calls.similar.iter().for_each(|name| screen.add(ALWAYS, format!("  Similar: {name}")));
        return;
    }
    screen.add(ALWAYS, format!("The {} of {}", calls.direction, calls.methods.join(", ")));
    calls.events.iter().for_each(|event| draw_event(event, calls.direction == "callees", screen));
}

fn draw_event(event: &EventCalls, has_lines: bool, screen: &mut Screen) {
    let (total, own) = (cell(event.total), cell(event.own));
    let whole =
        amount(event.amount as f64, event.unit) + if event.unit == "samples" { " samples" } else { "" };
    screen.add(1, "");
    screen.add(
        1,
        format!(
            "{}: total {}, self {}, of {whole}",
            title(event.event, &event.name),
            total.trim(),
            own.trim()
        ),
    );
    if has_lines && !event.lines.is_empty() {
        let lines: Vec<_> =
            event.lines.iter().map(|&(line, share)| format!("{line} {}", cell(share).trim())).collect();
        screen.add(2, format!("  By line: {}", lines.join(", ")));
    }
    for call in &event.calls {
        // A call never outranks the one above it in the tree.
        let rank = 2 + call.depth + (3.0 * (event.total / call.share).log2()).clamp(0.0, 100.0) as usize;
        screen.add(rank, format!("  {}  {}{}", cell(call.share), "  ".repeat(call.depth), call.step));
    }
}
