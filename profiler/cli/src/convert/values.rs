//! The values of options.

use pyrite_formats::Pattern;
use pyrite_formats::read::{Moment, States};

use crate::local_time::utc_offset;

type Parsed<T> = Result<T, String>;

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

/// A percentage of any size, as a ratio.
pub fn growth(text: &str) -> Parsed<f64> {
    let percent = text.strip_suffix('%').and_then(|number| amount(number).ok());
    percent
        .map(|percent| percent / 100.0)
        .ok_or_else(|| "give a percentage with its sign, such as 25%".into())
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
    Moment::parse(text, utc_offset).ok_or_else(|| Moment::SPELLINGS.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_and_states() {
        assert_eq!((ratio("25%"), ratio("0.5")), (Ok(0.25), Ok(0.5)));
        assert!(ratio("10").is_err() && amount("NaN").is_err() && pattern("a)(b").is_err());
        assert_eq!(states("RUNNABLE, s"), Ok(States { default: false, runnable: true, sleeping: true }));
        assert!(states("blocked").is_err());
    }
}
