//! What has changed between two profiles, told from the noise of sampling.

use std::collections::BTreeMap;

use serde::Serialize;

use super::activity::GC;
use super::stacks::{Estimate, Measure, OUTSIDE, Stacks, Tally};
use super::{OwnCode, Recorded, VERSION};
use crate::model::{Profile, Sample, Series};
use crate::view::View;

/// The standard deviations that noise may explain. Among hundreds of frames, some exceed three by chance.
const SIGMAS: f64 = 4.0;
/// Of the larger total. Two runs of a JVM differ by this much in what they load, compile and inline.
const LEAST_SHARE: f64 = 0.01;
const MOST_CHANGES: usize = 40;
/// Of them, frames that are not the user's.
const MOST_OTHERS: usize = 8;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub version: u32,
    pub baseline: Recorded,
    /// Its file.
    pub baseline_name: String,
    pub recorded: Recorded,
    pub own: OwnCode,
    pub same_total: bool,
    pub fail_over: Option<f64>,
    pub has_failed: bool,
    pub sigmas: f64,
    pub least_share: f64,
    pub events: Vec<EventChanges>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EventChanges {
    pub event: &'static str,
    pub name: String,
    pub unit: &'static str,
    /// Pairs are the baseline's and the new one's.
    pub amount: [u64; 2],
    pub samples: [u64; 2],
    /// Those that noise does not explain, the worst first. None unless both sides have the event.
    pub changes: Vec<Change>,
    pub frames_within_noise: usize,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub name: String,
    pub is_own: bool,
    pub verdict: Verdict,
    pub total: [u64; 2],
    #[serde(rename = "self")]
    pub own: [u64; 2],
    /// The change of the total that noise may explain.
    pub noise: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Failed,
    Grew,
    Shrank,
}

/// The two must have been through `make_comparable`.
pub fn compare(baseline: &Profile, profile: &Profile, view: &View) -> Comparison {
    let new = Stacks::new(profile, view);
    let old = Stacks::with_own(baseline, view, new.own.clone());
    let of_event = |series| changes((&old, view.counterpart(baseline, series)), (&new, series), view);
    let events: Vec<_> = view.series(profile).map(of_event).collect();
    Comparison {
        version: VERSION,
        baseline: Recorded::of(baseline),
        baseline_name: view.baseline_name.clone(),
        recorded: Recorded::of(profile),
        own: new.own.clone(),
        same_total: view.same_total,
        fail_over: view.fail_over,
        has_failed: events
            .iter()
            .flat_map(|event| &event.changes)
            .any(|change| change.verdict == Verdict::Failed),
        sigmas: SIGMAS,
        least_share: LEAST_SHARE,
        events,
    }
}

fn changes(
    (old, baseline): (&Stacks, Option<&Series>),
    (new, series): (&Stacks, &Series),
    view: &View,
) -> EventChanges {
    let none = Series::default();
    let sides = [(old, baseline.unwrap_or(&none)), (new, series)];
    let by_weight = sides.iter().all(|(_, series)| series.samples.is_empty() || series.has_weights());
    let sum = |part: fn(Measure, &Sample) -> f64| {
        sides.map(|(stacks, series)| {
            stacks.samples(series).map(|sample| part(Measure::new(series, by_weight), sample)).sum::<f64>()
        })
    };
    let (wholes, counts) = (sum(Measure::amount), sum(Measure::count));
    let scale = if view.same_total && wholes[0] > 0.0 { wholes[1] / wholes[0] } else { 1.0 };
    let mut frames = BTreeMap::<String, [Tally; 2]>::new();
    let is_on_both = baseline.is_some() && counts[1] > 0.0;
    for (side, (stacks, series)) in sides.into_iter().enumerate().filter(|_| is_on_both) {
        let measure = Measure::new(series, by_weight);
        for tally in stacks.tallies_by(series, measure).into_iter().chain(stacks.outside(series, measure)) {
            let name = tally.name.clone();
            frames.entry(name).or_default()[side] = tally;
        }
    }
    let scaled = |it: Estimate| Estimate { amount: it.amount * scale, variance: it.variance * scale * scale };
    let (frame_count, least) = (frames.len(), LEAST_SHARE * wholes[1].max(wholes[0] * scale));
    let judge = |(name, [old, new]): (String, [Tally; 2])| {
        let (total, own) = ([scaled(old.total), new.total], [scaled(old.own), new.own]);
        // The JIT inlines and works differently in each run, which can double a library's frame or its own time.
        let is_own = old.is_own || new.is_own;
        let limit = view.fail_over.filter(|_| is_own || [GC, OUTSIDE].contains(&&*name));
        let verdict = [total, own].into_iter().filter_map(|pair| verdict(pair, least, limit)).min()?;
        let rounded = |pair: [Estimate; 2]| pair.map(|estimate| estimate.amount.round() as u64);
        Some(Change {
            name,
            is_own,
            verdict,
            total: rounded(total),
            own: rounded(own),
            noise: noise(total).max(least) as u64,
        })
    };
    let mut changes: Vec<_> = frames.into_iter().filter_map(judge).collect();
    let frames_within_noise = frame_count - changes.len();
    // The frame that spends the time comes before those that merely call it, and the user's before the one that it calls.
    let size = |[old, new]: [u64; 2]| std::cmp::Reverse(old.abs_diff(new));
    changes.sort_by_key(|it| (it.verdict != Verdict::Failed, size(it.own), !it.is_own, size(it.total)));
    let mut others = 0..MOST_OTHERS;
    changes.retain(|change| change.is_own || change.verdict == Verdict::Failed || others.next().is_some());
    changes.truncate(MOST_CHANGES);
    EventChanges {
        event: series.event.keyword(),
        name: series.stored_name().to_owned(),
        unit: Measure::new(series, by_weight).unit(series),
        amount: wholes.map(|whole| whole.round() as u64),
        samples: counts.map(|count| count.round() as u64),
        changes,
        frames_within_noise,
    }
}

fn noise([old, new]: [Estimate; 2]) -> f64 {
    SIGMAS * (old.variance + new.variance).sqrt()
}

/// `None` if noise explains the change.
fn verdict(pair @ [old, new]: [Estimate; 2], least: f64, limit: Option<f64>) -> Option<Verdict> {
    match new.amount - old.amount {
        change if change.abs() <= noise(pair).max(least) => None,
        change if limit.is_some_and(|limit| change > old.amount * limit) => Some(Verdict::Failed),
        change if change > 0.0 => Some(Verdict::Grew),
        _ => Some(Verdict::Shrank),
    }
}
