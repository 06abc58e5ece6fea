//! The values of options.

use pyrite_formats::Pattern;
use pyrite_formats::read::{Moment, States};

type Parsed<T> = Result<T, String>;

const MILLI: u64 = 1_000_000;

/// A regular expression that must match a whole frame name.
pub fn pattern(text: &str) -> Parsed<Pattern> {
    let compile = |text: &str| {
        regex_lite::Regex::new(text)
            .map_err(|error| format!("{error}; it is a regular expression, in which .* stands for any text"))
    };
    // On its own first, so that a stray parenthesis cannot pair up with ours.
    compile(text)?;
    let regex = compile(&format!("^(?:{text})$"))?;
    Ok(Pattern::new(move |name| regex.is_match(name)))
}

/// A number of at least 0.
pub fn amount(text: &str) -> Parsed<f64> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| "give a number of at least 0".into())
}

pub fn percentage(text: &str) -> Parsed<f64> {
    let number = amount(text.strip_suffix('%').unwrap_or(text)).ok().filter(|&number| number <= 100.0);
    number.ok_or_else(|| "give a percentage from 0 to 100".into())
}

/// `0.1` or `10%`.
pub fn ratio(text: &str) -> Parsed<f64> {
    let ratio =
        if text.ends_with('%') { percentage(text).map(|percent| percent / 100.0) } else { amount(text) };
    ratio
        .ok()
        .filter(|&ratio| ratio <= 1.0)
        .ok_or_else(|| "give a ratio from 0 to 1, or a percentage such as 10%".into())
}

pub fn states(text: &str) -> Parsed<States> {
    let mut states = States::default();
    for name in text.split(',').map(|name| name.trim().to_lowercase()) {
        let name = name.strip_prefix("state_").unwrap_or(&name);
        let all = [
            ("default", &mut states.default),
            ("runnable", &mut states.runnable),
            ("sleeping", &mut states.sleeping),
        ];
        let found = all.into_iter().find(|(full, _)| !name.is_empty() && full.starts_with(name));
        *found.ok_or("the states are runnable, sleeping and default (that of CPU samples)")?.1 = true;
    }
    Ok(states)
}

pub fn moment(text: &str) -> Parsed<Moment> {
    parse_moment(text, utc_offset).ok_or_else(|| {
        "give milliseconds from the start, from the end (negative) or since 1970, or local time as HH:mm:ss.S or \
         yyyy-MM-ddTHH:mm:ss.S"
            .into()
    })
}

fn parse_moment(text: &str, utc_offset: fn(i64) -> i64) -> Option<Moment> {
    /// No recording is this many milliseconds long, and none is older.
    const EARLIEST_DATE: i64 = 1_000_000_000_000;
    if let Ok(millis) = text.parse::<i64>() {
        let nanos = millis.unsigned_abs().saturating_mul(MILLI);
        return Some(match millis {
            ..0 => Moment::BeforeEnd(nanos),
            0..EARLIEST_DATE => Moment::AfterStart(nanos),
            _ => Moment::SinceEpoch(nanos),
        });
    }
    let Some((date, time)) = text.split_once(['T', ' ']) else {
        return Some(Moment::TimeOfDay(time_of_day(text)?, utc_offset));
    };
    let (time, is_utc) = time.strip_suffix('Z').map_or((time, false), |time| (time, true));
    let nanos = time_of_day(time)?;
    let local = days_since_epoch(date)? * 86_400 + (nanos / (1000 * MILLI)) as i64;
    let seconds = if is_utc { local } else { local - utc_offset(local - utc_offset(local)) };
    Some(Moment::SinceEpoch(u64::try_from(seconds).ok()?.checked_mul(1000 * MILLI)? + nanos % (1000 * MILLI)))
}

fn time_of_day(text: &str) -> Option<u64> {
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "0"));
    let hours = hours.parse::<u64>().ok().filter(|&hours| hours < 24)?;
    let minutes = minutes.parse::<u64>().ok().filter(|&minutes| minutes < 60)?;
    let seconds = amount(seconds).ok().filter(|&seconds| seconds < 60.0)?;
    Some((hours * 60 + minutes) * 60_000 * MILLI + (seconds * 1e9).round() as u64)
}

fn days_since_epoch(date: &str) -> Option<i64> {
    let parts: Vec<i64> = date.split('-').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let &[year @ 1970..2500, month @ 1..=12, day] = &parts[..] else { return None };
    let is_leap = |year: i64| year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let lengths = [31, 28 + i64::from(is_leap(year)), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let years: i64 = (1970..year).map(|year| 365 + i64::from(is_leap(year))).sum();
    let months: i64 = lengths[..month as usize - 1].iter().sum();
    (1..=lengths[month as usize - 1]).contains(&day).then_some(years + months + day - 1)
}

// `time_t` and `long` are narrower than 64 bits on some targets.
#[allow(clippy::useless_conversion, clippy::unnecessary_fallible_conversions)]
fn utc_offset(epoch_seconds: i64) -> i64 {
    let seconds = epoch_seconds.try_into().unwrap_or_default();
    // SAFETY: all zeros is a valid `tm`, and both pointers are to locals.
    let local = unsafe {
        let mut local: libc::tm = std::mem::zeroed();
        libc::localtime_r(&seconds, &mut local);
        local
    };
    local.tm_gmtoff.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moments_in_every_spelling() {
        let parse = |text| parse_moment(text, |_| 3600);
        assert!(matches!(parse("1500"), Some(Moment::AfterStart(1_500_000_000))));
        assert!(matches!(parse("-2"), Some(Moment::BeforeEnd(2_000_000))));
        assert!(matches!(parse("1700000000000"), Some(Moment::SinceEpoch(1_700_000_000_000_000_000))));
        assert!(matches!(
            parse("2023-11-14T23:13:20.5"),
            Some(Moment::SinceEpoch(1_700_000_000_500_000_000))
        ));
        assert!(matches!(parse("2023-11-14T22:13:20Z"), Some(Moment::SinceEpoch(1_700_000_000_000_000_000))));
        assert!(matches!(parse("00:01:01.25"), Some(Moment::TimeOfDay(61_250_000_000, _))));
        for bad in ["", "1.5", "24:00:00", "2023-02-29T00:00:00", "10s"] {
            assert!(parse(bad).is_none(), "{bad}");
        }
    }

    #[test]
    fn shares_and_states() {
        assert_eq!((ratio("25%"), ratio("0.5")), (Ok(0.25), Ok(0.5)));
        assert!(ratio("10").is_err() && amount("NaN").is_err() && pattern("a)(b").is_err());
        assert_eq!(states("RUNNABLE, s"), Ok(States { default: false, runnable: true, sleeping: true }));
        assert!(states("blocked").is_err());
    }
}
