//! A profile's stacks by method, with what each says about its samples.

use std::fmt;
use std::num::NonZeroU32;

use serde::Serialize;

use super::activity::{GC, JIT, activity_named, is_throwing};
use super::own::{OwnCode, OwnSource};
use super::ranked;
use super::units::located;
use crate::labels::{Category, Label, LabelId, Labels, Matches, Spelling};
use crate::model::{ClassId, Profile, Sample, Series, StackId, ThreadId};
use crate::names::thread_name;
use crate::view::View;

pub(super) const OUTSIDE: &str = "[outside your code]";

pub struct Stacks<'a> {
    pub(super) profile: &'a Profile,
    pub(super) view: &'a View,
    pub own: OwnCode,
    labels: Labels<'a>,
    /// By label.
    traits: Vec<Traits>,
    nodes: Vec<Node>,
    classes: Vec<LabelId>,
    /// Empty unless the view has threads.
    threads: Vec<Matches>,
}

/// Whose work a stack is. A later one overrides an earlier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Work {
    #[default]
    Other,
    Application,
    Gc,
    Jit,
}

/// Stored pages hold these numbers, so they never change.
#[derive(Clone, Copy)]
pub(crate) enum Occupation {
    OwnCode = 0,
    OtherCode = 1,
    Gc = 2,
    Jit = 3,
}

#[derive(Clone, Copy, Default)]
struct Traits {
    is_own: bool,
    work: Work,
    throws: bool,
    /// It says what a thread waits for, or whom it blocks.
    is_remark: bool,
    /// It is code that somebody wrote.
    is_callee: bool,
}

/// What is known of a stack.
#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub label: LabelId,
    /// The innermost frame that is the user's.
    pub own: Option<StackId>,
    /// What says most about the frames above that one: the innermost remark, or else the outermost callee. It is a
    /// label plus one, which keeps a node small.
    above: Option<NonZeroU32>,
    pub work: Work,
    pub throws: bool,
    matches: Matches,
}

impl Node {
    pub fn above(self) -> Option<LabelId> {
        self.above.map(|label| label.get() - 1)
    }
}

/// A frame of a folded stack: the user's, or the outermost of a run of others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub name: String,
    /// 0 if unknown.
    pub line: u32,
    pub is_own: bool,
    /// The further frames that it stands for.
    pub folded: u32,
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = located(&self.name, self.line);
        match self.folded {
            _ if self.is_own => out.write_str(&name),
            0 => write!(out, "[{}]", name.trim_start_matches('[').trim_end_matches(']')),
            folded => write!(out, "[{name} +{folded}]"),
        }
    }
}

/// An estimate, and its variance from sampling.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    pub amount: f64,
    pub variance: f64,
}

/// What one frame has of an event.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub name: String,
    pub is_own: bool,
    pub total: Estimate,
    /// With the user's own method, that includes the other code that it calls.
    pub own: Estimate,
}

/// How a series' samples become amounts.
#[derive(Clone, Copy)]
pub(super) struct Measure {
    by_weight: bool,
    scale: f64,
}

impl Measure {
    pub fn of(series: &Series) -> Self {
        Self::new(series, series.has_weights() && series.samples.iter().any(|sample| sample.weight > 0))
    }

    pub fn new(series: &Series, by_weight: bool) -> Self {
        Self { by_weight, scale: 10f64.powi(-i32::from(series.decimals)) }
    }

    pub fn unit(self, series: &Series) -> &'static str {
        if self.by_weight { series.event.unit() } else { "samples" }
    }

    pub fn count(self, sample: &Sample) -> f64 {
        sample.count as f64 * self.scale
    }

    pub fn amount(self, sample: &Sample) -> f64 {
        if self.by_weight { sample.weight as f64 * self.scale } else { self.count(sample) }
    }

    pub fn estimate(self, sample: &Sample) -> Estimate {
        let amount = self.amount(sample);
        Estimate { amount, variance: amount * amount / self.count(sample).max(self.scale) }
    }
}

impl std::ops::AddAssign for Estimate {
    fn add_assign(&mut self, other: Self) {
        *self = Self { amount: self.amount + other.amount, variance: self.variance + other.variance };
    }
}

impl<'a> Stacks<'a> {
    pub fn new(profile: &'a Profile, view: &'a View) -> Self {
        Self::with_own(profile, view, OwnCode::of(profile, &view.own))
    }

    pub fn with_own(profile: &'a Profile, view: &'a View, own: OwnCode) -> Self {
        let mut labels = Labels::new(view, Spelling::Method);
        labels.begin(profile);
        // In a program without Java, there is nothing to fold around.
        let owns_native =
            own.source == OwnSource::Unknown && !profile.stacks.iter().any(|node| node.frame.kind.is_java());
        let (mut traits, mut nodes) = (Vec::new(), Vec::<Node>::with_capacity(profile.stacks.len()));
        for (id, stack) in (0..).map(StackId).zip(&profile.stacks) {
            let label = labels.frame(profile, stack.frame);
            traits
                .extend(labels.all()[traits.len()..].iter().map(|label| traits_of(label, &own, owns_native)));
            let caller = stack.parent.map_or_else(Node::default, |parent| nodes[parent.0 as usize]);
            let Traits { is_own, work, throws, is_remark, is_callee } = traits[label as usize];
            let says_more = is_remark || is_callee && caller.above.is_none();
            nodes.push(Node {
                label,
                own: if is_own { Some(id) } else { caller.own },
                above: if says_more { NonZeroU32::new(label + 1) } else { caller.above }.filter(|_| !is_own),
                work: work.max(caller.work),
                throws: throws || caller.throws,
                matches: caller.matches.and(labels.matches(label)),
            });
        }
        let of_class = |class| Sample { class: Some(ClassId(class)), ..Sample::default() };
        let classes = (0..profile.classes.len() as u32)
            .filter_map(|class| labels.leaf(profile, &of_class(class)))
            .collect();
        let threads = profile.threads.iter().filter(|_| view.threads).map(|thread| {
            let label = labels.thread(thread);
            labels.matches(label)
        });
        let threads = threads.collect();
        Self { profile, view, own, labels, traits, nodes, classes, threads }
    }

    /// Those that pass the view's filters.
    pub fn samples<'s>(&'s self, series: &'s Series) -> impl Iterator<Item = &'s Sample> + Clone {
        let has_filters = self.view.has_filters();
        series.samples.iter().filter(move |sample| !has_filters || self.passes(sample))
    }

    fn passes(&self, sample: &Sample) -> bool {
        let class = sample.class.map(|class| self.labels.matches(self.classes[class.0 as usize]));
        let thread = sample.thread.and_then(|thread| self.threads.get(thread.0 as usize).copied());
        [class, thread]
            .into_iter()
            .flatten()
            .fold(self.node(sample.stack).matches, Matches::and)
            .passes(self.view)
    }

    pub(super) fn node(&self, stack: Option<StackId>) -> Node {
        stack.map_or_else(Node::default, |stack| self.nodes[stack.0 as usize])
    }

    pub(super) fn labels(&self) -> &[Label] {
        self.labels.all()
    }

    pub(super) fn label(&self, stack: StackId) -> &Label {
        self.labels.get(self.node(Some(stack)).label)
    }

    pub(super) fn line(&self, stack: StackId) -> u32 {
        self.profile.stacks[stack.0 as usize].frame.line
    }

    pub(super) fn class(&self, class: Option<ClassId>) -> Option<&str> {
        class.map(|class| &*self.labels.get(self.classes[class.0 as usize]).text)
    }

    pub(super) fn is_own(&self, stack: StackId) -> bool {
        self.node(Some(stack)).own == Some(stack)
    }

    pub(super) fn caller(&self, stack: StackId) -> Option<StackId> {
        self.profile.stacks[stack.0 as usize].parent
    }

    /// A stack and its callers, leaf first.
    pub(super) fn path(&self, stack: Option<StackId>) -> impl Iterator<Item = StackId> + Clone + '_ {
        std::iter::successors(stack, |&stack| self.caller(stack))
    }

    /// A stack's innermost step, and the stack below that. The step is the frame alone if that is the user's.
    pub(super) fn step(&self, stack: StackId) -> (Step, Option<StackId>) {
        let others = self.path(Some(stack)).take_while(|&frame| !self.is_own(frame));
        let (folded, outermost) = others.enumerate().last().unwrap_or((0, stack));
        (Step { folded: folded as u32, ..self.single_step(outermost) }, self.caller(outermost))
    }

    pub(super) fn single_step(&self, stack: StackId) -> Step {
        let is_own = self.is_own(stack);
        Step {
            name: self.label(stack).text.clone(),
            line: if is_own { self.line(stack) } else { 0 },
            is_own,
            folded: 0,
        }
    }

    /// The user's innermost method or, without one, what else says most about a sample.
    pub(super) fn culprit(&self, sample: &Sample) -> &str {
        let java = || self.path(sample.stack).find(|&frame| self.label(frame).category == Category::Java);
        // Without code, the first marker says why.
        let is_marker = |frame: &StackId| self.label(*frame).category == Category::Marker;
        let marker = || self.path(sample.stack).take_while(is_marker).last();
        let node = self.node(sample.stack);
        match node.work {
            Work::Gc => GC,
            Work::Jit => JIT,
            _ => node
                .own
                .or_else(java)
                .or_else(marker)
                .or(sample.stack)
                .map_or("[unknown]", |frame| &self.label(frame).text),
        }
    }

    /// For each stack, whether it is the collector's or the compiler's, or else has the user's code.
    pub(crate) fn occupations(&self) -> Vec<Occupation> {
        let of_node = |node: &Node| match node {
            Node { work: Work::Gc, .. } => Occupation::Gc,
            Node { work: Work::Jit, .. } => Occupation::Jit,
            Node { own: Some(_), .. } => Occupation::OwnCode,
            _ => Occupation::OtherCode,
        };
        self.nodes.iter().map(of_node).collect()
    }

    /// The unit of [`Self::tallies`], and the sum of all samples.
    pub fn whole(&self, series: &Series) -> (&'static str, f64) {
        let measure = Measure::of(series);
        (measure.unit(series), self.samples(series).map(|sample| measure.amount(sample)).sum())
    }

    /// The threads' names and amounts, largest first.
    pub fn threads(&self, series: &Series) -> Vec<(String, f64)> {
        let measure = Measure::of(series);
        let amounts =
            self.samples(series).filter_map(|sample| Some((sample.thread?, measure.amount(sample))));
        let name = |thread: ThreadId| thread_name(&self.profile.threads[thread.0 as usize]);
        ranked(ranked(amounts).into_iter().map(|(thread, amount)| (name(thread), amount)))
    }

    /// Every frame that has samples. The collector and the compiler count as one frame each.
    pub fn tallies(&self, series: &Series) -> Vec<Tally> {
        self.tallies_by(series, Measure::of(series))
    }

    pub(super) fn tallies_by(&self, series: &Series, measure: Measure) -> Vec<Tally> {
        let mut by_stack = vec![Estimate::default(); self.nodes.len()];
        for sample in self.samples(series) {
            if let Some(stack) = sample.stack {
                by_stack[stack.0 as usize] += measure.estimate(sample);
            }
        }
        let (gc, jit) = (self.traits.len(), self.traits.len() + 1);
        // Each with the last stack that counted towards its total, since recursion must count once.
        let mut sums = vec![(Estimate::default(), Estimate::default(), None); jit + 1];
        for (stack, estimate) in
            (0..).map(StackId).zip(by_stack).filter(|(_, estimate)| estimate.amount > 0.0)
        {
            let node = self.node(Some(stack));
            if let Work::Gc | Work::Jit = node.work {
                let (total, own, _) = &mut sums[if node.work == Work::Gc { gc } else { jit }];
                *total += estimate;
                *own = *total;
                continue;
            }
            for frame in self.path(Some(stack)) {
                let (total, own, counted) = &mut sums[self.node(Some(frame)).label as usize];
                if counted.replace(stack) != Some(stack) {
                    *total += estimate;
                }
                if frame == stack || Some(frame) == node.own {
                    *own += estimate;
                }
            }
        }
        let names =
            self.labels().iter().zip(&self.traits).map(|(label, traits)| (&*label.text, traits.is_own));
        let all =
            names.chain([(GC, false), (JIT, false)]).zip(sums).filter(|(_, (total, ..))| total.amount > 0.0);
        all.map(|((name, is_own), (total, own, _))| Tally { name: name.to_owned(), is_own, total, own })
            .collect()
    }

    /// The stacks that have none of the user's code, as one frame. The collector and the compiler are left out.
    pub(super) fn outside(&self, series: &Series, measure: Measure) -> Option<Tally> {
        let mut total = Estimate::default();
        let is_outside = |node: Node| node.own.is_none() && node.work < Work::Gc;
        self.samples(series)
            .filter(|sample| is_outside(self.node(sample.stack)))
            .for_each(|sample| total += measure.estimate(sample));
        (total.amount > 0.0).then(|| Tally { name: OUTSIDE.to_owned(), is_own: false, total, own: total })
    }

    /// The totals of up to 32 frames, in one pass over the stacks.
    pub(super) fn totals(&self, series: &Series, measure: Measure, frames: &[LabelId]) -> Vec<f64> {
        let mut bits = vec![0u32; self.traits.len()];
        frames.iter().enumerate().for_each(|(index, &label)| bits[label as usize] = 1 << index);
        let mut masks: Vec<u32> = Vec::with_capacity(self.nodes.len());
        for (node, stack) in self.nodes.iter().zip(&self.profile.stacks) {
            masks.push(bits[node.label as usize] | stack.parent.map_or(0, |parent| masks[parent.0 as usize]));
        }
        let mut totals = vec![0.0; frames.len()];
        for sample in self.samples(series) {
            let mut mask = sample.stack.map_or(0, |stack| masks[stack.0 as usize]);
            while mask != 0 {
                totals[mask.trailing_zeros() as usize] += measure.amount(sample);
                mask &= mask - 1;
            }
        }
        totals
    }
}

pub(super) fn is_remark(frame: &str) -> bool {
    ["[blocks ", "[waits: "].iter().any(|start| frame.starts_with(start))
}

fn traits_of(label: &Label, own: &OwnCode, owns_native: bool) -> Traits {
    let is_java = label.category == Category::Java;
    let work = match activity_named(&label.text) {
        Some(GC) => Work::Gc,
        Some(JIT) => Work::Jit,
        _ if is_java || label.text.ends_with("_Java]") => Work::Application,
        _ => Work::Other,
    };
    let is_native = matches!(label.category, Category::Native | Category::Cpp);
    Traits {
        is_own: if is_java { own.contains(&label.text) } else { owns_native && is_native },
        work,
        throws: is_throwing(&label.text),
        is_remark: is_remark(&label.text),
        is_callee: label.category != Category::Marker && !label.text.contains("$$"),
    }
}
