//! The text of a [`Comparison`].

use super::screen::{ALWAYS, Screen};
use super::title;
use crate::analysis::units::{amount, count, located, percent};
use crate::analysis::{Change, Comparison, EventChanges, Verdict};

/// Recordings whose lengths differ by more get a hint.
const LENGTH_TOLERANCE: f64 = 0.2;

pub(super) fn draw(comparison: &Comparison, screen: &mut Screen) {
    for (side, recorded) in [("Baseline:", &comparison.baseline), ("New:", &comparison.recorded)] {
        if let description = recorded.to_string()
            && !description.is_empty()
        {
            screen.add(ALWAYS, format!("{side:<9} {description}"));
        }
    }
    let [old, new] =
        [&comparison.baseline, &comparison.recorded].map(|recorded| recorded.duration_millis as f64);
    if comparison.same_total {
        screen.add(ALWAYS, "The baseline's frames are scaled to the same total.");
    } else if old > 0.0 && new > 0.0 && (new / old - 1.0).abs() > LENGTH_TOLERANCE {
        screen.add(ALWAYS, "Their lengths differ. If both are of a steady load rather than of the same work, add --same-total.");
    }
    screen.add(ALWAYS, format!("Your code: {}", comparison.own));
    if let Some(limit) = comparison.fail_over.map(percent) {
        let changes = comparison.events.iter().flat_map(|event| &event.changes);
        let line = match changes.into_iter().find(|change| change.verdict == Verdict::Failed) {
            Some(worst) => format!(
                "FAILED: {} grew by more than {limit}, and more than noise explains.",
                located(&worst.name, 0)
            ),
            None => format!(
                "PASSED: none of your methods grew by more than {limit} and more than noise explains."
            ),
        };
        screen.add(ALWAYS, line);
    }
    comparison.events.iter().for_each(|event| draw_event(event, screen));
}

fn draw_event(event: &EventChanges, screen: &mut Screen) {
    let [old, new] = event.amount.map(|value| amount(value as f64, event.unit));
    let [old_count, new_count] = event.samples.map(count);
    let samples = if event.unit == "samples" {
        " samples".to_owned()
    } else {
        format!(", in {old_count} and {new_count} samples")
    };
    screen.add(1, "");
    screen.add(
        1,
        format!("{}: {old} to {new}{samples} ({})", title(event.event, &event.name), growth(event.amount)),
    );
    if !event.changes.is_empty() {
        screen.add(
            2,
            format!(
                "  {:6}  {:>10}  {:>10}  {:>6}  {:>10}  {:>6}",
                "", "baseline", "new", "total", "noise", "self"
            ),
        );
    }
    for (place, change) in event.changes.iter().enumerate() {
        screen.add(2 + place, describe_change(change, event.unit));
    }
    if event.frames_within_noise > 0 {
        let other = if event.changes.is_empty() { "All" } else { "Another" };
        screen.add(
            2,
            format!("  {other} {} frames are within the noise.", count(event.frames_within_noise as u64)),
        );
    }
}

fn describe_change(change: &Change, unit: &str) -> String {
    let verdict = match change.verdict {
        Verdict::Failed => "FAILED",
        Verdict::Grew => "grew",
        Verdict::Shrank => "shrank",
    };
    let [old, new, noise] =
        [change.total[0], change.total[1], change.noise].map(|value| amount(value as f64, unit));
    let (total, own, name) = (growth(change.total), growth(change.own), located(&change.name, 0));
    format!("  {verdict:6}  {old:>10}  {new:>10}  {total:>6}  {noise:>10}  {own:>6}  {name}")
}

fn growth(pair: [u64; 2]) -> String {
    match pair {
        [0, 0] => "-".to_owned(),
        [0, _] => "new".to_owned(),
        [_, 0] => "gone".to_owned(),
        [old, new] if new / 10 >= old => format!("{}x", new / old),
        [old, new] => format!("{:+.0}%", (new as f64 / old as f64 - 1.0) * 100.0),
    }
}
