//! Turns a command's output options into a file or an answer.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::PathBuf;

use pyrite_core::os;
use pyrite_core::store::{Purpose, Tally};
use pyrite_formats::{Format, Profile, format_and_view};
use pyrite_options::{Arguments, Endpoint, LocalTime, PatternContext, expand_pattern};

use super::Error;
use crate::log::log;
use crate::push::{self, Report};
use crate::sampling::Subscription;

/// A line for each event that has lost samples.
pub fn describe_losses(tally: &[Tally]) -> Vec<String> {
    let describe =
        |it: &Tally| pyrite_formats::describe_loss(it.series.display_name(), it.recorded, it.series.lost);
    tally.iter().filter(|it| it.series.lost > 0).map(describe).collect()
}

/// Those of the totals, since the start or the last round of `loop`. Uploads and ranges of a history tell their own.
pub fn log_losses(subscription: &Subscription) {
    if subscription.is_open(Purpose::Totals) {
        describe_losses(&subscription.tally(Purpose::Totals)).iter().for_each(|loss| log!(Warn, "{loss}"));
    }
}

pub fn write(
    profile: &Profile,
    arguments: &Arguments,
    loop_index: u64,
    out: Option<&mut dyn Write>,
) -> Result<(), Error> {
    let (format, view) = format_and_view(arguments).ok_or(Error::NoFormat)?;
    let mut profile = Cow::Borrowed(profile);
    if arguments.reasons {
        pyrite_formats::waits::add_reasons(profile.to_mut());
    }
    let profile = &*profile;
    if profile.series.iter().all(|series| series.samples.is_empty()) {
        log!(Info, "No samples were collected");
    } else if view.has_filters() && !pyrite_formats::has_visible_samples(profile, &view) {
        log!(Info, "All samples were filtered out");
    }
    if let Some(account) = profile.memory.filter(|_| !matches!(format, Format::Text | Format::Summary)) {
        let show = |(name, bytes): (&str, i64)| format!("{name} {:+.1}", bytes as f64 / f64::from(1 << 20));
        let (total, parts) = (show(("in all", account.total)), account.lines().map(show).join("; "));
        log!(Info, "Growth of resident memory in MiB, {total}: {parts}");
    }
    if arguments.endpoint.is_some() {
        return Ok(push::post_now(Report {
            profile,
            format,
            view,
            url: url(arguments, loop_index).as_deref(),
        })?);
    }
    deliver(arguments, loop_index, out, |out| pyrite_formats::write(profile, format, &view, out))
}

/// Writes to the command's `file`, else to `out`, else to the process's standard output.
pub fn deliver(
    arguments: &Arguments,
    loop_index: u64,
    out: Option<&mut dyn Write>,
    write: impl Fn(&mut dyn Write) -> io::Result<()> + Sync,
) -> Result<(), Error> {
    if let Some(path) = output_path(arguments, loop_index) {
        let replace = || os::file::replace(&path, &write);
        let written = match replace() {
            // An application that leaks descriptors is one whose profile is wanted.
            Err(error) if os::descriptors::are_used_up(&error) => {
                // SAFETY: a report is written from memory, to the one file that is opened for it.
                unsafe { os::descriptors::with_own_table(replace) }
            }
            written => written,
        };
        return written.map_err(|error| {
            let cure = "The path is as the profiled process sees it, and its user must be able to write there. The samples are kept for another dump";
            Error::File { what: "open output file", path, error, cure: cure.to_owned() }
        });
    }
    let mut stdout = io::BufWriter::new(io::stdout());
    let out = out.unwrap_or(&mut stdout);
    write(out).and_then(|()| out.flush()).map_err(Error::Output)
}

pub fn output_path(arguments: &Arguments, index: u64) -> Option<PathBuf> {
    Some(expand(arguments.file.as_deref()?, index).into())
}

pub fn url(arguments: &Arguments, index: u64) -> Option<String> {
    let Some(Endpoint::Url(pattern)) = &arguments.endpoint else { return None };
    Some(expand(pattern, index))
}

fn expand(pattern: &str, index: u64) -> String {
    let variable = |name: &str| std::env::var(name).ok();
    expand_pattern(
        pattern,
        &PatternContext { pid: std::process::id(), time: local_time(), index, variable: &variable },
    )
}

pub fn local_time() -> LocalTime {
    let now = os::clock::local_time();
    let [year, month, day, hour, minute, second] =
        [now.tm_year + 1900, now.tm_mon + 1, now.tm_mday, now.tm_hour, now.tm_min, now.tm_sec]
            .map(i32::unsigned_abs);
    LocalTime { year, month, day, hour, minute, second }
}
