//! One event's samples by time, thread, context and age, for the page's filters.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::Page;
use super::columns::{write_amounts, write_column, write_optional_column};
use crate::analysis::Occupation;
use crate::call_tree::{Amount, NodeId};
use crate::model::{Detail, Event, Sample, Series, StackId};
use crate::waits::{self, Reason};
use crate::write::{Format, Output};

const MILLI: u64 = 1_000_000;
/// The states below this are occupations, and the others reasons to wait.
pub(crate) const FIRST_WAIT: u64 = 4;

pub(super) struct Entries<'p> {
    page: &'p Page<'p>,
    event: Event,
    /// `None` if the samples have no times.
    tick_millis: Option<u64>,
    reasons: FxHashMap<Option<StackId>, Reason>,
    all: Vec<(Key, Amount)>,
}

/// A thread, a context or an age is stored plus one, so that 0 is none.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    tick: u64,
    thread: u32,
    node: NodeId,
    context: u32,
    age_millis: u64,
    state: u8,
}

impl<'p> Entries<'p> {
    /// `None` if the tree says all that there is.
    pub fn new(page: &'p Page<'p>, series: &Series) -> Option<Self> {
        let step = page.profile.time_step_nanos.or((page.format == Format::Heatmap).then_some(MILLI));
        let has_more = |sample: &Sample| {
            sample.thread.is_some()
                || sample.context.is_some()
                || matches!(sample.detail, Detail::Survivor { .. })
        };
        (page.baseline.is_none() && (step.is_some() || series.samples.iter().any(has_more))).then(|| Self {
            page,
            event: series.event,
            tick_millis: step.map(|step| (step / MILLI).max(1)),
            reasons: FxHashMap::default(),
            all: Vec::with_capacity(series.samples.len()),
        })
    }

    pub fn add(&mut self, node: NodeId, sample: &Sample) {
        let profile = self.page.profile;
        let reason = match (self.event, sample.detail) {
            (Event::Lock | Event::NativeLock, _) => Some(Reason::Lock),
            (_, Detail::Sleeping) => Some(
                *self.reasons.entry(sample.stack).or_insert_with(|| waits::reason(profile, sample.stack)),
            ),
            _ => None,
        };
        // The time of a native block may have wrapped, if it was taken just before its window.
        let time_millis = (sample.time_nanos as i64).max(0) as u64 / MILLI;
        let key = Key {
            tick: self.tick_millis.map_or(0, |tick| time_millis / tick),
            thread: sample.thread.map_or(0, |thread| self.page.thread_places[thread.0 as usize] + 1),
            node,
            context: sample.context.map_or(0, |context| context.0 + 1),
            age_millis: if let Detail::Survivor { age_nanos, .. } = sample.detail {
                age_nanos / MILLI + 1
            } else {
                0
            },
            state: reason.map_or_else(
                || {
                    sample
                        .stack
                        .map_or(Occupation::OtherCode, |stack| self.page.occupations[stack.0 as usize])
                        as u8
                },
                |reason| FIRST_WAIT as u8 + reason as u8,
            ),
        };
        self.all.push((key, Amount::of(sample)));
    }

    /// `order` is that of the stored nodes.
    pub fn write(mut self, node_count: usize, order: &[(NodeId, u32)], out: &mut Output) -> io::Result<()> {
        let mut index_of = vec![0; node_count];
        (0..).zip(order).for_each(|(index, &(node, _))| index_of[node as usize] = index);
        self.all.iter_mut().for_each(|(key, _)| key.node = index_of[key.node as usize]);
        self.all.sort_unstable_by_key(|&(key, _)| key);
        self.all.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            if is_same {
                kept.1.add(next.1);
            }
            is_same
        });
        let keys = || self.all.iter().map(|(key, _)| key);
        if let Some(tick_millis) = self.tick_millis {
            write!(out, ",\n\"timeline\":{{\"tickMillis\":{tick_millis},\"size\":{}", self.all.len())?;
            let mut previous = 0;
            write_column(
                "step",
                keys().map(|key| key.tick - std::mem::replace(&mut previous, key.tick)),
                out,
            )?;
        } else {
            write!(out, ",\n\"samples\":{{\"size\":{}", self.all.len())?;
        }
        write_column("node", keys().map(|key| key.node.into()), out)?;
        write_optional_column("thread", keys().map(|key| key.thread.into()), out)?;
        write_optional_column("context", keys().map(|key| key.context.into()), out)?;
        write_optional_column("age", keys().map(|key| key.age_millis), out)?;
        write_optional_column("state", keys().map(|key| key.state.into()), out)?;
        let amounts: Vec<_> = self.all.iter().map(|entry| entry.1).collect();
        write_amounts("own", &amounts, 0..amounts.len(), out)?;
        write!(out, "}}")
    }
}
