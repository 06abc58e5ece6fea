//! `dump` with `from` and `to`: a range of what `keep` has kept.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use pyrite_core::os::clock;
use pyrite_core::store::{LiveQuery, Purpose};
use pyrite_formats::Profile;
use pyrite_options::{Arguments, Moment, describe_recording, show_duration};

use super::recordings::{Recording, Recordings};
use crate::log::log;

const TO_KEEP: &str = "To keep the recent past, start it with `keep`, as in --keep 15m";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("from and to need a history, and {} has none. {TO_KEEP}", describe_recording(.0.as_deref()))]
    NotKept(Option<String>),
    #[error("The samples of {} go to a server, so there is no report. {TO_KEEP}", describe_recording(.0.as_deref()))]
    OnlyUploaded(Option<String>),
    #[error("There are no samples of the range up to {0}: {1}")]
    TooEarly(Offset, Beginning),
    #[error("The range {0} to {1} is empty. Give a `from` that is before `to`")]
    Empty(Offset, Offset),
    #[error("The range {0} to {1} is after the end of the history. Count back from the end, as in -3m")]
    TooLate(Offset, Offset),
}

/// Why a history has nothing earlier.
#[derive(Debug, thiserror::Error)]
pub enum Beginning {
    #[error("the history has dropped all before {0}. To keep more, raise `keep`")]
    Dropped(Offset),
    #[error("the recording began at {0}")]
    Started(Offset),
}

/// Nanoseconds from the end of a history.
#[derive(Debug)]
pub struct Offset(i128);

impl fmt::Display for Offset {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let distance = Duration::from_secs((self.0.unsigned_abs() as f64 / 1e9).round() as u64);
        write!(out, "{}{}", if self.0 > 0 { "+" } else { "-" }, show_duration(distance))
    }
}

/// The name of the recording that a dump is for. A range without a name finds the only history there is, which is
/// usually that of `pyroscope.jar`.
pub fn addressee(recordings: &Recordings, arguments: &Arguments) -> Option<String> {
    let with_history: Vec<_> = recordings.iter().filter(|recording| recording.has_history()).collect();
    match with_history[..] {
        [only] if arguments.has_range() && arguments.name.is_none() => only.arguments.name.clone(),
        _ => arguments.name.clone(),
    }
}

pub fn profile(recording: &Recording, arguments: &Arguments) -> Result<Profile, Error> {
    let subscription = &recording.subscription;
    let Some((held, length)) = subscription.history_span().zip(recording.arguments.keep) else {
        let error = if subscription.is_open(Purpose::Totals) { Error::NotKept } else { Error::OnlyUploaded };
        return Err(error(recording.arguments.name.clone()));
    };
    let resolve = |text: &Option<String>| {
        Some(resolve(Moment::parse(text.as_ref()?, clock::utc_offset)?, recording.start_nanos, held.end))
    };
    let by_default = held.start.max(held.end.saturating_sub(length.as_nanos() as u64));
    let asked = resolve(&arguments.from).unwrap_or(by_default.into())
        ..resolve(&arguments.to).unwrap_or(held.end.into());
    let (times, warning) = fit(asked, held, recording.start_nanos)?;
    if let Some(warning) = warning {
        log!(Warn, "{warning}");
    }
    subscription.count_live(&[Purpose::History], LiveQuery::of(arguments));
    let profile = subscription.history(times);
    report_losses(&profile);
    Ok(profile)
}

fn report_losses(profile: &Profile) {
    for series in profile.series.iter().filter(|series| series.lost > 0) {
        let recorded = series.samples.iter().map(|sample| sample.count).sum();
        log!(Warn, "{}", pyrite_formats::describe_loss(series.display_name(), recorded, series.lost));
    }
}

/// The arguments and the result are readings of the monotonic clock. A moment before the machine's start is negative.
fn resolve(moment: Moment, start: u64, end: u64) -> i128 {
    let epoch_end = clock::epoch_at(end);
    i128::from(moment.resolve_recent(epoch_end - (end - start), epoch_end)) - i128::from(epoch_end)
        + i128::from(end)
}

/// The part of `asked` that a history holds, and a warning if that is not all. Its recording began at `start`.
fn fit(asked: Range<i128>, held: Range<u64>, start: u64) -> Result<(Range<u64>, Option<String>), Error> {
    let (first, last) = (i128::from(held.start), i128::from(held.end));
    let offset = |time: i128| Offset(time - last);
    // A history begins a moment after its recording does.
    let has_dropped_any = held.start > start + 1_000_000_000;
    let cause = if has_dropped_any { Beginning::Dropped } else { Beginning::Started }(offset(first));
    if asked.end <= first {
        Err(Error::TooEarly(offset(asked.end), cause))
    } else if asked.is_empty() {
        Err(Error::Empty(offset(asked.start), offset(asked.end)))
    } else if asked.start >= last {
        Err(Error::TooLate(offset(asked.start), offset(asked.end)))
    } else {
        let is_cut = asked.start < first - if has_dropped_any { 0 } else { 1_000_000_000 };
        let warning = is_cut
            .then(|| format!("The range {} to {} is missing: {cause}", offset(asked.start), offset(first)));
        Ok((asked.start.max(first) as u64..asked.end.min(last) as u64, warning))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    /// The history has the last ten minutes up to second 1000.
    fn fitted(asked: Range<i128>, start: u64) -> String {
        let asked = asked.start * SECOND as i128..asked.end * SECOND as i128;
        match fit(asked, 400 * SECOND..1000 * SECOND, start * SECOND) {
            Ok((times, warning)) => {
                format!("{}..{} {}", times.start / SECOND, times.end / SECOND, warning.unwrap_or_default())
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_range_that_the_history_lacks_is_named() {
        let dropped = "the history has dropped all before -10m. To keep more, raise `keep`";
        assert_eq!(fitted(820..2000, 0), "820..1000 ");
        assert_eq!(fitted(310..940, 0), format!("400..940 The range -11m30s to -10m is missing: {dropped}"));
        assert_eq!(
            fitted(-2600..940, 400),
            "400..940 The range -1h to -10m is missing: the recording began at -10m"
        );
        assert_eq!(fitted(100..280, 0), format!("There are no samples of the range up to -12m: {dropped}"));
        assert!(fitted(Range { start: 940, end: 820 }, 0).starts_with("The range -1m to -3m is empty"));
        assert!(fitted(1060..1120, 0).starts_with("The range +1m to +2m is after the end"));
    }
}
