//! What pprof and OTLP share: samples summed by stack, thread and context, and the names of their types.

use std::collections::BTreeMap;

use crate::call_tree::{Amount, CallTree, NodeId};
use crate::labels::{Category, LabelId, Spelling};
use crate::model::{ContextId, Event, Profile, Series, Thread, ThreadId};
use crate::view::{ProfileType, View};

pub(super) struct Sum {
    /// An index into [`StackSums::series`].
    pub series: usize,
    pub node: NodeId,
    pub thread: Option<ThreadId>,
    pub context: Option<ContextId>,
    pub value: u64,
}

pub(super) struct StackSums<'a> {
    pub tree: CallTree<'a>,
    pub series: Vec<&'a Series>,
    /// For each series.
    pub types: Vec<ProfileType<'a>>,
    pub sums: Vec<Sum>,
}

impl<'a> StackSums<'a> {
    pub fn new(profile: &'a Profile, view: &'a View, spelling: Spelling, by_thread: bool) -> Self {
        let mut tree = CallTree::new(view, spelling);
        let series: Vec<&Series> = view.series(profile).collect();
        let mut sums = Vec::new();
        for (index, series) in series.iter().enumerate() {
            let mut amounts = BTreeMap::<_, Amount>::new();
            tree.add(profile, series, |node, sample| {
                let key = (node, sample.thread.filter(|_| by_thread), sample.context);
                amounts.entry(key).or_default().add(Amount::of(sample));
            });
            amounts.extend(tree.add_lost(series).map(|(node, lost)| ((node, None, None), Amount::of(&lost))));
            let scale = 10u64.saturating_pow(series.decimals.into());
            sums.extend(amounts.into_iter().map(|((node, thread, context), amount)| {
                let value = (amount.measure(view).saturating_add(scale / 2) / scale).min(i64::MAX as u64);
                Sum { series: index, node, thread, context, value }
            }));
        }
        let own_type = |series: &&'a Series| ProfileType {
            value: value_type(series, view.total),
            period: value_type(series, true),
        };
        let types =
            view.types.iter().copied().chain(series.iter().skip(view.types.len()).map(own_type)).collect();
        StackSums { tree, series, types, sums }
    }

    /// Leaf first. The thread is left out, since these formats have a better place for it.
    pub fn frames(&self, node: NodeId) -> impl Iterator<Item = LabelId> {
        self.tree.path(node).filter(|&label| self.tree.labels.get(label).category != Category::Thread)
    }
}

/// What a value measures, and its unit.
pub(super) fn value_type(series: &Series, total: bool) -> (&str, &'static str) {
    let name = match series.event {
        Event::Cpu => "cpu",
        Event::Allocation => "allocations",
        Event::Lock => "locks",
        Event::Malloc => "malloc",
        Event::Counter if series.name.is_empty() => "samples",
        Event::Counter => &series.name,
        other => other.keyword(),
    };
    let unit = match series.event.unit() {
        "ns" if total => "nanoseconds",
        "bytes" if total => "bytes",
        _ => "count",
    };
    (name, unit)
}

pub(super) fn thread_label(thread: &Thread) -> String {
    if thread.name.is_empty() { crate::names::thread_name(thread) } else { thread.name.clone() }
}
