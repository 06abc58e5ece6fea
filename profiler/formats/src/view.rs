//! The choices that shape an output.

use std::fmt;
use std::sync::Arc;

use pyrite_options::{Arguments, Output, Question};

use crate::model::{Event, Profile, Series};
use crate::write::Format;

/// What to show of a profile, and how. A format ignores what makes no sense for it; JFR ignores it all.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// Write only this event. Otherwise formats that hold one event take the first series.
    pub event: Option<Event>,
    pub style: NameStyle,
    /// Put each stack under a frame for its thread.
    pub threads: bool,
    /// Sum weights instead of counting samples.
    pub total: bool,
    /// If there are any, a stack stays only when one of its frames matches one.
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    /// The number of frames to drop from the root of each stack.
    pub skip: u32,
    /// Plain text, not HTML.
    pub title: Option<String>,
    /// Leave frames narrower than this percentage out of a page.
    pub min_width: f64,
    /// Merge stacks from the leaf.
    pub reverse: bool,
    pub inverted: bool,
    /// A regular expression that a page searches for when it opens.
    pub highlight: Option<String>,
    /// The most stacks that text lists: 0 for none, `usize::MAX` for all.
    pub traces: usize,
    /// The most methods that text lists: 0 for none, `usize::MAX` for all.
    pub flat: usize,
    /// What pprof and OTLP call each series, in place of its event's own names.
    pub types: Vec<ProfileType<'static>>,
    /// OTLP's resource attributes, such as `service.name`.
    pub resource: Vec<(String, String)>,
    /// The packages or classes that are the user's own. With none, they are guessed.
    pub own: Vec<String>,
    pub question: Option<Question>,
    /// A summary is JSON.
    pub json: bool,
    /// What to call the baseline of a comparison.
    pub baseline_name: String,
    /// A baseline is scaled to the total of the profile that it is compared with.
    pub same_total: bool,
    /// The growth at which a frame fails a comparison: 0.25 for a quarter.
    pub fail_over: Option<f64>,
}

/// The name and the unit of a series' values, and of its sampling period.
#[derive(Clone, Copy, Debug)]
pub struct ProfileType<'a> {
    pub value: (&'a str, &'a str),
    pub period: (&'a str, &'a str),
}

/// How frames are spelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NameStyle {
    /// No packages.
    pub simple: bool,
    /// No address or serial number after the name of a hidden class.
    pub norm: bool,
    /// With descriptors and parameter lists.
    pub sig: bool,
    /// With a suffix for the tier: `_[j]`, `_[1]`, `_[0]`, `_[i]`.
    pub ann: bool,
    /// With the library before a native name.
    pub lib: bool,
    /// Dots between packages.
    pub dot: bool,
    /// With `:line`.
    pub lines: bool,
    /// With `@index` of the bytecode.
    pub bci: bool,
}

/// A test of a whole frame name.
#[derive(Clone)]
pub struct Pattern(Arc<dyn Fn(&str) -> bool + Send + Sync>);

impl Pattern {
    /// The agent's kind of pattern: a name, with `*` allowed at either end.
    pub fn wildcard(pattern: &str) -> Self {
        let pattern = pattern.to_owned();
        Self::new(move |name| pyrite_options::matches_wildcard(&pattern, name))
    }

    pub fn new(matches: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(matches))
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        (self.0)(name)
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Pattern")
    }
}

impl View {
    pub fn has_filters(&self) -> bool {
        !(self.include.is_empty() && self.exclude.is_empty())
    }

    /// The series that have stacks and are of the chosen event.
    pub(crate) fn series<'p>(&self, profile: &'p Profile) -> impl Iterator<Item = &'p Series> + use<'p> {
        let chosen = self.event;
        let wanted = move |event| event != Event::Free && chosen.is_none_or(|chosen| chosen == event);
        profile.series.iter().filter(move |series| wanted(series.event))
    }

    /// The baseline's series to compare with. A recording of the JDK may have two of CPU time.
    pub(crate) fn counterpart<'p>(&self, baseline: &'p Profile, series: &Series) -> Option<&'p Series> {
        let alike = || self.series(baseline).filter(|other| other.is_like(series));
        alike().find(|other| other.name == series.name).or(alike().next())
    }
}

/// The report that an agent's arguments ask for, if they do.
pub fn format_and_view(arguments: &Arguments) -> Option<(Format, View)> {
    const ALL: usize = usize::MAX;
    let (format, traces, flat) = match arguments.output? {
        Output::Text { traces, flat } => (Format::Text, traces, flat),
        Output::Collapsed => (Format::Collapsed, 0, 0),
        Output::FlameGraph => (Format::FlameGraph, 0, 0),
        Output::Tree => (Format::Tree, 0, 0),
        Output::Jfr => (Format::Jfr, 0, 0),
        Output::Otlp => (Format::Otlp, 0, 0),
        Output::Pprof => (Format::Pprof, 0, 0),
        Output::Summary { .. } => (Format::Summary, 0, 0),
        Output::Counts => (Format::LegacyText, 0, 0),
        Output::Methods => (Format::LegacyText, 0, ALL),
        Output::RawTraces => (Format::RawTraces, ALL, 0),
    };
    let (style, patterns) = (arguments.style, |patterns: &[String]| {
        patterns.iter().map(|pattern| Pattern::wildcard(pattern)).collect()
    });
    let view = View {
        style: NameStyle {
            simple: style.simple,
            norm: style.normalize,
            sig: style.signatures,
            ann: style.annotate,
            lib: style.library,
            dot: style.dotted,
            lines: style.lines,
            ..NameStyle::default()
        },
        threads: arguments.threads,
        total: arguments.total,
        include: patterns(&arguments.include),
        exclude: patterns(&arguments.exclude),
        title: arguments.title.clone(),
        min_width: arguments.min_width,
        reverse: arguments.reverse,
        inverted: arguments.inverted,
        traces,
        flat,
        own: arguments.own.clone(),
        question: arguments.question.clone(),
        json: arguments.output == Some(Output::Summary { json: true }),
        ..View::default()
    };
    Some((format, view))
}
