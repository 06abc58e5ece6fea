//! The commands of 2017, and keys that old callers still send.

use crate::error::invalid;
use crate::{Action, Arguments, Deadline, Fault, Output, escape_pattern, units};

/// Accepted without effect.
const OBSOLETE_KEYS: [&str; 6] = ["safemode", "framebuf", "framebuffersize", "allkernel", "width", "height"];

/// `interval:N` meant milliseconds at first, and later cycles, which are about nanoseconds.
const SMALLEST_INTERVAL_IN_NANOS: u64 = 10_000;

/// Applies `item` if it is an old spelling, and says whether it was.
pub fn apply(arguments: &mut Arguments, item: &str) -> Result<bool, Fault> {
    let (word, rest) = item.split_at(item.find([':', '=', ' ']).unwrap_or(item.len()));
    let word = word.to_ascii_lowercase();
    let value = rest.strip_prefix(':');
    match (word.as_str(), value) {
        (word, _) if OBSOLETE_KEYS.contains(&word) => {}
        ("server", _) => arguments.warnings.push("server is ignored: Pyrite has no HTTP endpoint".to_owned()),
        ("start", None) if rest.starts_with(' ') => {
            arguments.action = Some(Action::Start);
            arguments.warnings.push(format!(
                "Ignoring '{}' after start. For an interval and a duration, write start,interval=1ms,timeout=10",
                rest.trim()
            ));
        }
        ("dumprawtraces", _) => {
            // Only the form with a path stopped the profiler.
            if value.is_some() {
                arguments.action.get_or_insert(Action::Stop);
            }
            report(arguments, Output::RawTraces, item, value)?;
        }
        ("dumpmethods", _) => report(arguments, Output::Methods, item, value)?,
        ("summary", Some(_)) => report(arguments, Output::Counts, item, value)?,
        ("interval", Some(value)) => {
            let interval = units::parse(value, units::INTERVAL).filter(|&interval| interval > 0);
            let interval = interval.ok_or_else(|| invalid("interval", value, "write interval=10ms"))?;
            let is_millis = interval < SMALLEST_INTERVAL_IN_NANOS && value.parse::<u64>().is_ok();
            arguments.interval = Some(if is_millis { interval * 1_000_000 } else { interval });
        }
        ("duration", Some(value)) => {
            let deadline = Deadline::parse(value);
            arguments.timeout = Some(deadline.ok_or_else(|| invalid("timeout", value, "write timeout=30"))?);
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn report(arguments: &mut Arguments, output: Output, item: &str, path: Option<&str>) -> Result<(), Fault> {
    arguments.output = Some(output);
    match path {
        Some("") => return Err(Fault::Empty { key: "file", example: format!("{item}/path/to/file") }),
        Some(path) => arguments.file = Some(escape_pattern(path)),
        None => {}
    }
    Ok(())
}
