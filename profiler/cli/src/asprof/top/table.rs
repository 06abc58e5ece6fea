//! What `top` lists: methods, threads, or the callers of a method.

use pyrite_formats::analysis::units::{amount, count, short_name};
use pyrite_formats::analysis::{self, Recorded, Stacks, Tally};
use pyrite_formats::{Profile, View};
use pyrite_options::Question;

#[derive(Clone, Default)]
pub struct Choices {
    /// An index into the profile's series.
    pub series: usize,
    pub shows_threads: bool,
    pub is_by_total: bool,
    pub only_own: bool,
    /// The methods that were drilled into; the last is shown.
    pub trail: Vec<String>,
}

#[derive(Default)]
pub struct Table {
    pub recorded: String,
    pub event: String,
    pub heading: String,
    pub rows: Vec<Row>,
}

/// Shares are of the whole event.
pub struct Row {
    pub total: f64,
    pub own: Option<f64>,
    pub text: String,
    pub is_own: bool,
    /// What a drill-down would show the callers of.
    pub method: Option<String>,
}

pub fn build(profile: &Profile, view: &View, choices: &Choices) -> Table {
    let recorded = Recorded::of(profile).to_string();
    let Some(series) = profile.series.get(choices.series) else {
        return Table { recorded, heading: "Waiting for samples".to_owned(), ..Table::default() };
    };
    let view = View { event: Some(series.event), ..view.clone() };
    let stacks = Stacks::new(profile, &view);
    let ((unit, whole), samples) =
        (stacks.whole(series), stacks.samples(series).map(|sample| sample.count).sum());
    let event = format!(
        "{}: {} in {} samples; your code: {}",
        series.display_name(),
        amount(whole, unit),
        count(samples),
        stacks.own
    );
    let (heading, rows) = if let Some(method) = choices.trail.last() {
        (format!("Callers of {method}"), callers(&stacks, method))
    } else if choices.shows_threads {
        let row = |(text, amount): (String, f64)| Row {
            total: amount / whole,
            own: None,
            text,
            is_own: false,
            method: None,
        };
        ("Threads".to_owned(), stacks.threads(series).into_iter().map(row).collect())
    } else {
        let [whose, order] = [
            if choices.only_own { "Your methods" } else { "Methods" },
            if choices.is_by_total { "total" } else { "self" },
        ];
        (format!("{whose}, by {order}"), methods(stacks.tallies(series), whole, choices))
    };
    Table { recorded, event, heading, rows }
}

fn methods(mut tallies: Vec<Tally>, whole: f64, choices: &Choices) -> Vec<Row> {
    let order = |it: &Tally| {
        if choices.is_by_total { (it.total.amount, it.own.amount) } else { (it.own.amount, it.total.amount) }
    };
    tallies.retain(|tally| tally.is_own || !choices.only_own);
    tallies.sort_by(|left, right| {
        let (first, second) = (order(right), order(left));
        first.0.total_cmp(&second.0).then(first.1.total_cmp(&second.1)).then(left.name.cmp(&right.name))
    });
    let row = |Tally { name, is_own, total, own }| Row {
        total: total.amount / whole,
        own: Some(own.amount / whole),
        text: name.clone(),
        is_own,
        method: Some(name),
    };
    tallies.into_iter().map(row).collect()
}

fn callers(stacks: &Stacks, method: &str) -> Vec<Row> {
    let events = analysis::calls(stacks, &Question::Callers(method.to_owned())).events;
    let calls = events.into_iter().next().map(|event| event.calls).unwrap_or_default();
    let row = |call: analysis::Call| Row {
        total: call.share,
        own: None,
        text: format!("{}{}", "  ".repeat(call.depth), call.step),
        is_own: call.step.is_own,
        method: Some(call.step.name),
    };
    calls.into_iter().map(row).collect()
}

/// A name for the page that is saved.
pub fn page_name(profile: &Profile) -> String {
    let application =
        short_name(&profile.process.application).replace(|letter: char| !letter.is_alphanumeric(), "-");
    format!("{application}-%p-%t.html")
}
