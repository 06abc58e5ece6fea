//! The text report: the counts, the heaviest stacks, and the heaviest leaves.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use super::{Output, decimal, percent};
use crate::call_tree::{Amount, CallTree, NodeId};
use crate::growth::{AgeSpan, Growth};
use crate::labels::{Category, LabelId, Spelling};
use crate::model::{Detail, MemoryAccount, Profile, Sample, Series};
use crate::names::escape;
use crate::view::View;
use crate::waits::is_of_jdk;

const INEXACT: &str = "    (~) compiled before Pyrite came, so the time of inlined methods may be misplaced";

pub(super) fn write(profile: &Profile, view: &View, out: &mut Output) -> io::Result<()> {
    profile.memory.iter().try_for_each(|account| write_account(account, out))?;
    let all: Vec<&Series> = view.series(profile).collect();
    if all.is_empty() {
        return write_series(profile, &Series::default(), view, false, out);
    }
    for (index, series) in all.iter().enumerate() {
        if index > 0 && view.flat > 0 {
            writeln!(out)?;
        }
        write_series(profile, series, view, all.len() > 1, out)?;
    }
    Ok(())
}

fn write_account(account: &MemoryAccount, out: &mut Output) -> io::Result<()> {
    writeln!(out, "--- Growth of resident memory ---")?;
    for (name, bytes) in [("In all", account.total)].into_iter().chain(account.lines()) {
        writeln!(out, "{name:<20}: {:>+9.1} MiB", bytes as f64 / f64::from(1 << 20))?;
    }
    writeln!(out)
}

fn write_series(
    profile: &Profile,
    series: &Series,
    view: &View,
    named: bool,
    out: &mut Output,
) -> io::Result<()> {
    let report = Report::new(profile, series, view, |amount| amount.weight);
    let unit = series.event.unit();
    let number = |value| decimal(value, series.decimals);
    writeln!(out, "--- Execution profile ---")?;
    if named {
        writeln!(out, "{:<20}: {}", "Event", escape(series.display_name(), |_| false))?;
    }
    let shown = report.total.count.saturating_add(series.lost);
    writeln!(out, "{:<20}: {}", "Total samples", number(shown))?;
    if view.has_filters() {
        writeln!(out, "{:<20}: {}", "Filtered out", number(report.samples_due - shown))?;
    }
    for (label, count) in &report.failures {
        writeln!(out, "{label:<20}: {} ({:.2}%)", number(*count), percent(*count, shown))?;
    }
    writeln!(out)?;
    report.write_growth(out)?;

    for &node in report.stacks.iter().take(view.traces) {
        let Amount { count, weight } = report.tree.own[node as usize];
        let share = percent(weight, report.total.weight);
        let (weight, count) = (number(weight), number(count));
        let plural = if count == "1" { "" } else { "s" };
        writeln!(out, "--- {weight} {unit} ({share:.2}%), {count} sample{plural}")?;
        report.write_frames(node, true, out)?;
    }

    if view.flat > 0 {
        // A line of its own would move the rows, which scripts may count.
        let has_marks =
            report.leaves.iter().take(view.flat).any(|&(label, _)| !report.mark(label).is_empty());
        writeln!(out, "{unit:>12}  percent  samples  top{}", if has_marks { INEXACT } else { "" })?;
        writeln!(out, "  ----------  -------  -------  ---")?;
    }
    for &(label, Amount { count, weight }) in report.leaves.iter().take(view.flat) {
        let share = percent(weight, report.total.weight);
        let (name, mark) = (report.name(label), report.mark(label));
        writeln!(out, "{:>12}  {share:>6.2}%  {:>7}  {name}{mark}", number(weight), number(count))?;
    }
    Ok(())
}

/// A series, ranked for either text layout.
pub(super) struct Report<'v> {
    pub tree: CallTree<'v>,
    /// Of the samples that pass the filters.
    pub total: Amount,
    /// All samples, the lost and the filtered ones too.
    pub samples_due: u64,
    /// Samples that were lost, or whose stack has a marker, by cause.
    pub failures: Vec<(String, u64)>,
    /// Those that grow first, and then the heaviest.
    pub stacks: Vec<NodeId>,
    /// Heaviest first.
    pub leaves: Vec<(LabelId, Amount)>,
    /// Of live objects: bytes a second, bytes and the stack, fastest first.
    growing: Vec<(u64, u64, NodeId)>,
}

impl<'v> Report<'v> {
    pub fn new(profile: &Profile, series: &Series, view: &'v View, rank_by: fn(Amount) -> u64) -> Self {
        let age = |sample: &Sample| match sample.detail {
            Detail::Survivor { age_nanos, .. } => Some(age_nanos),
            _ => None,
        };
        let (span, mut growths) =
            (AgeSpan::of(series.samples.iter().filter_map(age)), BTreeMap::<_, Growth>::new());
        let mut tree = CallTree::new(view, Spelling::Text);
        tree.add(profile, series, |node, sample| {
            age(sample).inspect(|&age| growths.entry(node).or_default().add(span, age, sample.weight));
        });
        let rate = |node: NodeId| growths.get(&node).map_or(0, |growth| growth.bytes_per_second(span));
        let totals = tree.totals(&tree.own);
        let mut stacks = tree.leaves();
        stacks.sort_by_key(|&node| Reverse((rate(node), rank_by(tree.own[node as usize]))));
        let growing = stacks.iter().map(|&node| (rate(node), tree.own[node as usize].weight, node));
        let growing = growing.take_while(|&(rate, ..)| rate > 0).collect();

        let mut by_label = vec![Amount::default(); tree.labels.all().len()];
        for &node in &stacks {
            by_label[tree.nodes[node as usize].label as usize].add(tree.own[node as usize]);
        }
        let mut leaves: Vec<_> = (0..).zip(by_label).filter(|(_, amount)| !amount.is_zero()).collect();
        leaves.sort_by_key(|&(label, amount)| (Reverse(rank_by(amount)), &tree.labels.get(label).text));

        let samples_due =
            series.samples.iter().fold(series.lost, |sum, sample| sum.saturating_add(sample.count));
        let mut failures = failures(&tree, &totals);
        if series.lost > 0 {
            failures.push(("skipped".to_owned(), series.lost));
        }
        Report { total: totals[0], samples_due, failures, stacks, leaves, growing, tree }
    }

    fn write_growth(&self, out: &mut Output) -> io::Result<()> {
        const MOST_LISTED: usize = 10;
        if self.growing.is_empty() {
            return Ok(());
        }
        writeln!(out, "     bytes/s         bytes  growing")?;
        writeln!(out, "  ----------  ------------  -------")?;
        for &(rate, bytes, node) in self.growing.iter().take(MOST_LISTED) {
            let is_code = |&label: &LabelId| self.tree.labels.get(label).category == Category::Java;
            let is_own = |&label: &LabelId| !is_of_jdk(&self.tree.labels.get(label).text.replace('.', "/"));
            let code = || self.tree.path(node).filter(is_code);
            let site = code().find(is_own).or_else(|| code().next()).map(|label| self.name(label));
            let class = self.name(self.tree.nodes[node as usize].label);
            writeln!(out, "{rate:>12}  {bytes:>12}  {class} in {}", site.unwrap_or_default())?;
        }
        writeln!(out)
    }

    pub fn name(&self, label: LabelId) -> std::borrow::Cow<'_, str> {
        escape(&self.tree.labels.get(label).text, |_| false)
    }

    fn mark(&self, label: LabelId) -> &'static str {
        if self.tree.labels.get(label).is_inexact { " (~)" } else { "" }
    }

    /// With `marks`, an inexact leaf says so.
    pub fn write_frames(&self, node: NodeId, marks: bool, out: &mut Output) -> io::Result<()> {
        for (index, label) in self.tree.path(node).enumerate() {
            let mark = if marks && index == 0 { self.mark(label) } else { "" };
            writeln!(out, "  [{index:>2}] {}{mark}", self.name(label))?;
        }
        writeln!(out)
    }
}

fn failures(tree: &CallTree, totals: &[Amount]) -> Vec<(String, u64)> {
    let mut counts = BTreeMap::<String, u64>::new();
    for node in 1..tree.nodes.len() as NodeId {
        let label = tree.label(node);
        let cause = label.text.trim_matches(['[', ']']);
        // These markers describe a sample that was taken well.
        let is_annotation =
            ["SCHED_", "CPU-", "blocks ", "held by "].iter().any(|start| cause.starts_with(start));
        if label.category == Category::Marker && !is_annotation && totals[node as usize].count > 0 {
            let count = counts.entry(escape(cause, |_| false).into_owned()).or_default();
            *count = count.saturating_add(totals[node as usize].count);
        }
    }
    counts.into_iter().collect()
}
