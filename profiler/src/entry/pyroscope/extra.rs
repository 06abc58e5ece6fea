//! `AP_EXTRA_ARGUMENTS`, of which one that cannot be honoured must not end all profiling.

use std::fmt::Display;

/// The arguments, with each of the extra ones that parses.
pub fn with_valid(arguments: &str, extra: &str) -> String {
    let add = |text: String, item| {
        Some(format!("{text},{item}")).filter(|it| pyrite_options::parse(it).is_ok()).unwrap_or(text)
    };
    extra.split(',').fold(arguments.to_owned(), add)
}

/// Calls `attempt` until it succeeds, leaving out the extra arguments that it fails for. Returns a warning for each.
pub fn start<E: Display>(
    arguments: &str,
    extra: &str,
    attempt: impl Fn(&str) -> Result<(), E>,
) -> Result<Vec<String>, E> {
    let mut items: Vec<_> = extra.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
    let attempt_with = |items: &[&str]| attempt(&format!("{arguments},{}", items.join(",")));
    let mut warnings = Vec::new();
    let Err(mut error) = attempt_with(&items) else { return Ok(warnings) };
    while !items.is_empty() {
        let cause = error.to_string();
        // The culprit is one without which it starts, or else fails for another reason.
        let mut suspect = None;
        for index in 0..items.len() {
            match attempt_with(&[&items[..index], &items[index + 1..]].concat()) {
                Ok(()) => return Ok([warnings, vec![warning(&items[index..=index], &cause)]].concat()),
                Err(other) if other.to_string() != cause => suspect = suspect.or(Some((index, other))),
                Err(_) => {}
            }
        }
        let Some((index, other)) = suspect else {
            attempt(arguments)?;
            return Ok([warnings, vec![warning(&items, &cause)]].concat());
        };
        warnings.push(warning(&[items.remove(index)], &cause));
        error = other;
    }
    Err(error)
}

/// Without the values, which may be secrets.
fn warning(items: &[&str], cause: &str) -> String {
    let keys: Vec<_> = items.iter().filter_map(|item| item.split('=').next()).collect();
    format!("Profiling goes on without {} of PYROSCOPE_AP_EXTRA_ARGUMENTS: {cause}", keys.join(", "))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn only_the_arguments_that_fail_are_left_out() {
        let last = RefCell::new(String::new());
        let attempt = |text: &str| {
            last.replace(text.to_owned());
            text.split(',')
                .find(|item| item.starts_with("bad"))
                .map_or(Ok(()), |item| Err(item[..4].to_owned()))
        };
        let warnings = start("base", "good,bad1=secret, fine,bad2", attempt).unwrap();
        assert_eq!(*last.borrow(), "base,good,fine");
        assert!(
            warnings.len() == 2 && warnings[0].contains("without bad1 of") && !warnings[0].contains("secret")
        );
        assert_eq!(start("base", "bad1,bad1", attempt).unwrap().len(), 1);
        assert_eq!(start("bad0", "good", attempt), Err("bad0".to_owned()));
    }
}
