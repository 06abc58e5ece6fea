//! The hottest of the user's methods in one event, and the way to each.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::stacks::{Measure, Stacks, Step, is_remark};
use super::units::short_name;
use super::{ranked, share};
use crate::growth::{AgeSpan, Growth};
use crate::labels::LabelId;
use crate::model::{ClassId, Detail, Event, Sample, Series, StackId};
use crate::waits;

const MOST_METHODS: usize = 12;
const MOST_STEPS: usize = 6;
const MOST_OUTSIDE: usize = 3;
/// A method that grows with fewer samples may do so by chance.
const LEAST_GROWING_SAMPLES: f64 = 8.0;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Section {
    #[serde(skip)]
    pub kind: Event,
    pub event: &'static str,
    pub name: String,
    pub unit: &'static str,
    pub amount: u64,
    pub samples: u64,
    pub lost: u64,
    /// How far a share may be off by chance, 19 times in 20.
    pub margin: f64,
    /// By growth, and then by their own share.
    pub methods: Vec<HotMethod>,
    /// The share of the stacks that have none of the user's code.
    pub outside: f64,
    pub most_outside: Vec<Part>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HotMethod {
    pub name: String,
    /// Its hottest; 0 if unknown.
    pub line: u32,
    pub total: f64,
    /// In the method itself, and in the other people's code that it calls.
    #[serde(rename = "self")]
    pub own: f64,
    pub is_inexact: bool,
    /// The callee, class or kind of wait that has the most of `own`.
    pub mostly: Option<Part>,
    /// Of live objects.
    pub bytes_per_second: Option<u64>,
    /// Its hottest way from the root, innermost first, and cut short.
    pub callers: Vec<Step>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Part {
    pub name: String,
    pub share: f64,
}

pub(super) fn section(stacks: &Stacks, series: &Series) -> Section {
    let measure = Measure::of(series);
    let (mut by_method, mut outside) = (FxHashMap::<LabelId, Vec<&Sample>>::default(), Vec::new());
    for sample in stacks.samples(series) {
        match stacks.node(sample.stack).own {
            Some(own) => by_method.entry(stacks.node(Some(own)).label).or_default().push(sample),
            None => outside.push(sample),
        }
    }
    let sum = |samples: &[&Sample]| samples.iter().map(|sample| measure.amount(sample)).sum::<f64>();
    let (_, whole) = stacks.whole(series);
    let count: f64 = stacks.samples(series).map(|sample| measure.count(sample)).sum();
    let span = AgeSpan::of(series.samples.iter().filter_map(age));
    // If collections ran only early on, the survivors are those of start-up.
    let tells_growth = span.nanos() >= stacks.profile.duration_nanos / 2;
    let mut hottest: Vec<_> = by_method
        .iter()
        .map(|(&label, samples)| {
            (growth(samples, span, measure).filter(|_| tells_growth), sum(samples), label)
        })
        .collect();
    let name = |label: LabelId| &stacks.labels()[label as usize].text;
    hottest.sort_by(|left, right| {
        right.0.cmp(&left.0).then(right.1.total_cmp(&left.1)).then(name(left.2).cmp(name(right.2)))
    });
    hottest.truncate(MOST_METHODS);

    let totals = stacks.totals(series, measure, &Vec::from_iter(hottest.iter().map(|hot| hot.2)));
    let methods = hottest.into_iter().zip(totals).map(|((bytes_per_second, own, label), total)| {
        let samples = by_method[&label].iter().map(|&sample| (sample, measure.amount(sample)));
        let frames = ranked(
            samples.clone().filter_map(|(sample, amount)| Some((stacks.node(sample.stack).own?, amount))),
        );
        let lines = ranked(frames.iter().map(|&(frame, amount)| (stacks.line(frame), amount)));
        let subjects = ranked(samples.map(|(sample, amount)| (Subject::of(stacks, sample), amount)));
        let objects = ranked(
            subjects.into_iter().filter_map(|(subject, amount)| Some((subject.object(stacks)?, amount))),
        );
        HotMethod {
            name: name(label).clone(),
            line: lines.first().map_or(0, |line| line.0),
            total: share(total, whole),
            own: share(own, whole),
            is_inexact: stacks.labels()[label as usize].is_inexact,
            mostly: objects
                .into_iter()
                .next()
                .map(|(name, amount)| Part { name: name.into(), share: share(amount, own) }),
            bytes_per_second,
            callers: hottest_way(stacks, frames),
        }
    });
    let strangers = ranked(outside.iter().map(|sample| (stacks.culprit(sample), measure.amount(sample))));
    let part = |(name, amount): (&str, f64)| Part { name: name.to_owned(), share: share(amount, whole) };
    Section {
        kind: series.event,
        event: series.event.keyword(),
        name: series.stored_name().to_owned(),
        unit: measure.unit(series),
        amount: whole.round() as u64,
        samples: count.round() as u64,
        lost: series.lost,
        margin: share(0.98, count.sqrt()).min(1.0),
        methods: methods.collect(),
        outside: share(sum(&outside), whole),
        most_outside: strangers.into_iter().take(MOST_OUTSIDE).map(part).collect(),
    }
}

fn age(sample: &Sample) -> Option<u64> {
    match sample.detail {
        Detail::Survivor { age_nanos, .. } => Some(age_nanos),
        _ => None,
    }
}

fn growth(samples: &[&Sample], span: AgeSpan, measure: Measure) -> Option<u64> {
    let (mut growth, mut count) = (Growth::default(), 0.0);
    for sample in samples {
        if let Some(age) = age(sample) {
            growth.add(span, age, sample.weight);
            count += measure.count(sample);
        }
    }
    Some(growth.bytes_per_second(span)).filter(|&rate| rate > 0 && count >= LEAST_GROWING_SAMPLES)
}

/// What many samples share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Subject {
    above: Option<LabelId>,
    class: Option<ClassId>,
    /// The stack, of a thread that waits.
    waiting: Option<Option<StackId>>,
}

impl Subject {
    fn of(stacks: &Stacks, sample: &Sample) -> Self {
        let waiting = (sample.detail == Detail::Sleeping).then_some(sample.stack);
        Self { above: stacks.node(sample.stack).above(), class: sample.class, waiting }
    }

    /// What the user's method was busy with: a class, a wait, or the call into other people's code.
    fn object<'s>(&self, stacks: &'s Stacks) -> Option<Cow<'s, str>> {
        let above = self.above.map(|label| stacks.labels()[label as usize].text.as_str());
        let remark = above.filter(|text| is_remark(text)).map(|text| text.trim_matches(['[', ']']));
        if let Some(waiter) = remark.and_then(|remark| remark.strip_prefix("blocks ")) {
            Some(format!("blocks {}", short_name(&waiter.replace('/', "."))).into())
        } else if let Some(name) = remark.or(stacks.class(self.class)) {
            Some(name.into())
        } else if let Some(stack) = self.waiting {
            Some(waits::reason(stacks.profile, stack).remark().into())
        } else {
            above.map(Cow::from)
        }
    }
}

/// At each step, follows the caller that has the most of what is left.
fn hottest_way(stacks: &Stacks, frames: Vec<(StackId, f64)>) -> Vec<Step> {
    let mut left: Vec<_> = frames.into_iter().map(|(frame, amount)| (stacks.caller(frame), amount)).collect();
    let mut way = Vec::new();
    while way.len() < MOST_STEPS {
        let steps: Vec<_> =
            left.iter().filter_map(|&(stack, amount)| Some((stacks.step(stack?), amount))).collect();
        let Some(&(hottest, _)) = ranked(steps.iter().map(|((step, _), amount)| (step, *amount))).first()
        else {
            break;
        };
        let followed = steps.iter().filter(|((step, _), _)| step == hottest);
        left = ranked(followed.map(|&((_, below), amount)| (below, amount)));
        way.push(hottest.clone());
    }
    way
}
