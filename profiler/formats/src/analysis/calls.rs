//! The callers or the callees of one method.

use std::collections::{BTreeMap, BTreeSet};

use pyrite_options::Question;
use serde::Serialize;

use super::stacks::{Measure, Stacks, Step};
use super::{OwnCode, Recorded, VERSION, ranked, share};
use crate::model::{Series, StackId};
use crate::view::Pattern;

const MOST_LEVELS: usize = 5;
const MOST_CALLS: usize = 60;
const MOST_LINES: usize = 8;
const MOST_SIMILAR: usize = 5;

#[derive(Clone, Debug, Serialize)]
pub struct Calls {
    pub version: u32,
    pub recorded: Recorded,
    pub own: OwnCode,
    /// `callers` or `callees`.
    pub direction: &'static str,
    pub asked: String,
    /// The frames of that name, which count as one.
    pub methods: Vec<String>,
    /// If there are none, some whose name contains it.
    pub similar: Vec<String>,
    /// Those in which it has samples.
    pub events: Vec<EventCalls>,
}

/// Shares are of the whole event.
#[derive(Clone, Debug, Serialize)]
pub struct EventCalls {
    pub event: &'static str,
    pub name: String,
    pub unit: &'static str,
    pub amount: u64,
    pub total: f64,
    #[serde(rename = "self")]
    pub own: f64,
    /// The method's lines and their shares, largest first.
    pub lines: Vec<(u32, f64)>,
    /// A tree, depth first, with the largest sibling first.
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Call {
    /// 0 for a direct call.
    pub depth: usize,
    #[serde(flatten)]
    pub step: Step,
    pub share: f64,
}

pub fn calls(stacks: &Stacks, question: &Question) -> Calls {
    let (direction, asked) = match question {
        Question::Callers(asked) => ("callers", asked),
        Question::Callees(asked) => ("callees", asked),
    };
    let names = || stacks.labels().iter().map(|label| &label.text);
    let is_wanted = names_matching(asked, names());
    let methods: BTreeSet<_> =
        names().zip(&is_wanted).filter(|(_, is_wanted)| **is_wanted).map(|(name, _)| name.clone()).collect();
    let word = asked.rsplit('.').next().unwrap_or(asked).to_lowercase();
    let similar = names().filter(|name| methods.is_empty() && name.to_lowercase().contains(&word));
    let events =
        stacks.view.series(stacks.profile).map(|series| of_event(stacks, series, &is_wanted, question));
    Calls {
        version: VERSION,
        recorded: Recorded::of(stacks.profile),
        own: stacks.own.clone(),
        direction,
        asked: asked.clone(),
        similar: similar.take(MOST_SIMILAR).cloned().collect(),
        methods: methods.into_iter().collect(),
        events: events.filter(|event| event.total > 0.0 || !event.calls.is_empty()).collect(),
    }
}

/// The whole name if there is one, or else its end after a dot. `*` may stand at either end.
fn names_matching<'n>(asked: &str, names: impl Iterator<Item = &'n String> + Clone) -> Vec<bool> {
    let exact: Vec<_> = names.clone().map(|name| name == asked).collect();
    if exact.contains(&true) {
        return exact;
    }
    let dotted = asked.replace('/', ".");
    let patterns = [Pattern::wildcard(&dotted), Pattern::wildcard(&format!("*.{dotted}"))];
    names.map(|name| patterns.iter().any(|pattern| pattern.matches(name))).collect()
}

fn of_event(stacks: &Stacks, series: &Series, is_wanted: &[bool], question: &Question) -> EventCalls {
    let (measure, (unit, whole)) = (Measure::of(series), stacks.whole(series));
    let is_it = |frame: &StackId| is_wanted[stacks.node(Some(*frame)).label as usize];
    let (mut total, mut own, mut lines, mut tree) = (0.0, 0.0, Vec::new(), Tree::default());
    for (stack, amount) in ranked(stacks.samples(series).map(|sample| (sample.stack, measure.amount(sample))))
    {
        // With recursion, a sample counts once: for the innermost call's callers, and the outermost's callees.
        let mut calls = stacks.path(stack).filter(is_it);
        let Some(innermost) = calls.next() else { continue };
        total += amount;
        own +=
            if stack == Some(innermost) || stacks.node(stack).own == Some(innermost) { amount } else { 0.0 };
        lines.push((stacks.line(innermost), amount));
        let way = match question {
            Question::Callers(_) => callers(stacks, innermost),
            Question::Callees(_) => callees(stacks, calls.last().unwrap_or(innermost), stack),
        };
        tree.add(way, amount);
    }
    let lines = ranked(lines).into_iter().filter(|&(line, _)| line != 0).take(MOST_LINES);
    let mut calls = Vec::new();
    tree.flatten(0, tree.least_listed(), whole, &mut calls);
    EventCalls {
        event: series.event.keyword(),
        name: series.name.clone(),
        unit,
        amount: whole.round() as u64,
        total: share(total, whole),
        own: share(own, whole),
        lines: lines.map(|(line, amount)| (line, share(amount, whole))).collect(),
        calls,
    }
}

/// The direct caller is never folded away.
fn callers(stacks: &Stacks, frame: StackId) -> Vec<Step> {
    let direct = stacks.caller(frame).map(|caller| (stacks.single_step(caller), stacks.caller(caller)));
    let steps = std::iter::successors(direct, |(_, below)| Some(stacks.step((*below)?)));
    steps.map(|(step, _)| step).take(MOST_LEVELS).collect()
}

fn callees(stacks: &Stacks, frame: StackId, leaf: Option<StackId>) -> Vec<Step> {
    let mut above: Vec<_> = stacks.path(leaf).take_while(|&callee| callee != frame).collect();
    above.reverse();
    let runs = above.chunk_by(|&caller, &callee| !stacks.is_own(caller) && !stacks.is_own(callee));
    runs.map(|run| Step { line: 0, folded: run.len() as u32 - 1, ..stacks.single_step(run[0]) })
        .take(MOST_LEVELS)
        .collect()
}

/// At most [`MOST_LEVELS`] deep.
#[derive(Default)]
struct Tree {
    amount: f64,
    /// Of the longest run that it stands for.
    folded: u32,
    children: BTreeMap<Step, Tree>,
}

impl Tree {
    fn add(&mut self, way: Vec<Step>, amount: f64) {
        way.into_iter().fold(self, |tree, step| {
            let folded = step.folded;
            let child = tree.children.entry(Step { folded: 0, ..step }).or_default();
            (child.amount, child.folded) = (child.amount + amount, child.folded.max(folded));
            child
        });
    }

    fn amounts(&self) -> Vec<f64> {
        self.children.values().flat_map(|child| [child.amount].into_iter().chain(child.amounts())).collect()
    }

    fn least_listed(&self) -> f64 {
        let mut amounts = self.amounts();
        amounts.sort_by(|left, right| right.total_cmp(left));
        amounts.get(MOST_CALLS - 1).copied().unwrap_or(0.0)
    }

    fn flatten(&self, depth: usize, least: f64, whole: f64, calls: &mut Vec<Call>) {
        let mut children: Vec<_> = self.children.iter().filter(|(_, child)| child.amount >= least).collect();
        children.sort_by(|left, right| right.1.amount.total_cmp(&left.1.amount));
        for (step, child) in children.into_iter().take(MOST_CALLS) {
            calls.push(Call {
                depth,
                step: Step { folded: child.folded, ..step.clone() },
                share: share(child.amount, whole),
            });
            child.flatten(depth + 1, least, whole, calls);
        }
    }
}
