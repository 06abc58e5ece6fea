//! A writer per format, behind one entry point.

mod collapsed;
#[cfg(feature = "convert")]
mod firefox;
mod json;
mod legacy;
mod otlp;
mod page;
mod pprof;
#[cfg(feature = "convert")]
mod speedscope;
mod stack_sums;
mod summary;
mod text;

use std::io::{self, BufWriter, Write};

#[cfg(feature = "convert")]
pub(crate) use page::{FIRST_WAIT, VERSION as PAGE_VERSION};

use crate::call_tree::CallTree;
use crate::labels::Spelling;
use crate::model::Profile;
use crate::view::View;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    Collapsed,
    /// The answer to [`View::question`], or else an overview: in at most 50 lines, or as JSON.
    Summary,
    /// The counts, then [`View::traces`] stacks and [`View::flat`] methods.
    Text,
    FlameGraph,
    /// The page, opened at the call tree.
    Tree,
    /// The page, opened with its heatmap.
    Heatmap,
    /// One chunk, with Pyroscope's context fields if the profile has contexts. Refused above 1 GiB.
    Jfr,
    /// Not compressed.
    Pprof,
    /// OpenTelemetry's `ProfilesData`.
    Otlp,
    /// The JSON of speedscope.app.
    #[cfg(feature = "convert")]
    Speedscope,
    /// The Firefox profiler's, which Perfetto reads too. It holds one event.
    #[cfg(feature = "convert")]
    Firefox,
    /// As [`Format::Text`], in the layout of async-profiler's 2017 agent.
    LegacyText,
    /// The traces of the Lightweight Java Profiler, which `stackcollapse-ljp.awk` reads.
    RawTraces,
}

impl Format {
    pub fn is_page(self) -> bool {
        matches!(self, Self::FlameGraph | Self::Tree | Self::Heatmap)
    }
}

/// Writes a profile, buffering the output and flushing it at the end.
pub fn write(profile: &Profile, format: Format, view: &View, mut output: impl Write) -> io::Result<()> {
    buffered(&mut output, |out| match format {
        Format::Collapsed => collapsed::write(None, profile, view, out),
        Format::Summary => summary::write(profile, view, out),
        Format::Text => text::write(profile, view, out),
        Format::FlameGraph | Format::Tree | Format::Heatmap => page::write(None, profile, format, view, out),
        Format::Jfr => crate::jfr::write(profile, out),
        Format::Pprof => pprof::write(profile, view, out),
        Format::Otlp => otlp::write(profile, view, out),
        #[cfg(feature = "convert")]
        Format::Speedscope => speedscope::write(profile, view, out),
        #[cfg(feature = "convert")]
        Format::Firefox => firefox::write(profile, view, out),
        Format::LegacyText => legacy::write_text(profile, view, out),
        Format::RawTraces => legacy::write_raw_traces(profile, view, out),
    })
}

/// Writes a profile beside the baseline that it is compared with, as a page, a summary or collapsed stacks.
#[cfg(feature = "convert")]
pub fn write_difference(
    baseline: &Profile,
    profile: &Profile,
    format: Format,
    view: &View,
    mut output: impl Write,
) -> io::Result<()> {
    buffered(&mut output, |out| match format {
        Format::Collapsed => collapsed::write(Some(baseline), profile, view, out),
        Format::Summary => summary::write_comparison(baseline, profile, view, out),
        Format::FlameGraph | Format::Tree => page::write(Some(baseline), profile, format, view, out),
        _ => Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "only a page, a summary or collapsed stacks can hold a difference",
        )),
    })
}

/// Whether any sample passes the view's filters.
pub fn has_visible_samples(profile: &Profile, view: &View) -> bool {
    view.series(profile).any(|series| {
        if !view.has_filters() {
            return !series.samples.is_empty();
        }
        CallTree::of(profile, series, view, Spelling::Collapsed).own.iter().any(|own| !own.is_zero())
    })
}

/// Not generic, so that the library holds one copy of each writer.
type Output<'a> = BufWriter<&'a mut dyn Write>;

fn buffered(output: &mut dyn Write, write: impl FnOnce(&mut Output) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, output);
    write(&mut out)?;
    out.flush()
}

/// A number in units of ten to the minus `decimals`, with no trailing zeros.
fn decimal(value: u64, decimals: u8) -> String {
    let scale = 10u64.saturating_pow(decimals.into());
    if value.is_multiple_of(scale) {
        return (value / scale).to_string();
    }
    let text = format!("{}.{:02$}", value / scale, value % scale, usize::from(decimals));
    text.trim_end_matches('0').to_owned()
}

fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 * 100.0 / whole as f64 }
}
