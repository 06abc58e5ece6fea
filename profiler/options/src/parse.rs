//! From an argument string to [`Arguments`].

use crate::table::{OPTIONS, Value};
use crate::*;

/// Reads comma-separated `key[=value]` items. Later items win; an unknown key is a warning.
pub fn parse(text: &str) -> Result<Arguments, Error> {
    let mut arguments = Arguments::default();
    let mut outcome = Ok(());
    let (mut first_unknown, mut follows_secret) = (None, false);
    for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        match apply(&mut arguments, item) {
            Ok(true) => follows_secret = item.to_ascii_lowercase().starts_with("pyroscope"),
            // It may be the rest of a password.
            Ok(false) if follows_secret => {
                first_unknown =
                    first_unknown.or(Some("one after a Pyroscope option, in which a comma is written %2C"));
            }
            // Without its value, which may be a secret.
            Ok(false) => first_unknown = first_unknown.or(item.split('=').next()),
            Err(fault) => outcome = outcome.and(Err(fault)),
        }
    }
    arguments.warnings.extend(first_unknown.map(|key| format!("Unknown argument: {key}")));
    match outcome.and_then(|()| fill_in_defaults(&mut arguments)) {
        Ok(()) => Ok(arguments),
        Err(fault) => Err(Error { fault, log: arguments.log }),
    }
}

/// Says whether the item's key is known.
fn apply(arguments: &mut Arguments, item: &str) -> Result<bool, Fault> {
    let (key, value) = item.split_once('=').unwrap_or((item, ""));
    let Some(spec) = OPTIONS.iter().find(|spec| spec.key.eq_ignore_ascii_case(key.trim_end())) else {
        return legacy::apply(arguments, item);
    };
    if let (Value::Required(placeholder), "") = (spec.value, value) {
        return Err(Fault::Empty { key: spec.key, example: format!("{}={placeholder}", spec.key) });
    }
    if spec.value == Value::Absent
        && ["false", "no", "off", "0"].iter().any(|no| no.eq_ignore_ascii_case(value))
    {
        return Ok(true);
    }
    (spec.apply)(arguments, value)?;
    if !arguments.given.contains(&spec.key) {
        arguments.given.push(spec.key);
    }
    Ok(true)
}

fn fill_in_defaults(arguments: &mut Arguments) -> Result<(), Fault> {
    if arguments.all {
        if cfg!(target_os = "linux") {
            arguments.event.get_or_insert_with(|| "cpu".to_owned());
            arguments.proc.get_or_insert(DEFAULT_PROC_PERIOD);
        }
        arguments.wall.get_or_insert(DEFAULT_WALL_NANOS);
        arguments.alloc.get_or_insert(DEFAULT_ALLOC_BYTES);
        arguments.lock.get_or_insert(DEFAULT_LOCK_NANOS);
        arguments.native_lock.get_or_insert(DEFAULT_LOCK_NANOS);
        arguments.native_mem.get_or_insert(DEFAULT_ALLOC_BYTES);
        arguments.live = true;
    }
    if matches!(arguments.action, Some(Action::Start | Action::Resume)) && arguments.engine_count() == 0 {
        if arguments.leak {
            arguments.native_mem = Some(0);
        } else if arguments.holders {
            arguments.lock = Some(DEFAULT_LOCK_NANOS);
        } else if arguments.live {
            arguments.alloc = Some(DEFAULT_ALLOC_BYTES);
        } else {
            arguments.event = Some("cpu".to_owned());
        }
    }
    give_interval_to_only_event(arguments);
    if arguments.question.is_some() {
        arguments.output.get_or_insert(Output::Summary { json: false });
    }
    if let (None, Some(file)) = (arguments.output, &arguments.file) {
        arguments.output = Some(output_for_file(file)?);
    }
    if arguments.endpoint.is_some() {
        arguments.output.get_or_insert(Output::Otlp);
    }
    if arguments.output.is_some() {
        arguments.action.get_or_insert(Action::Dump);
    }
    Ok(())
}

/// In `event=alloc,interval=1m` there is no main event that the interval could belong to.
fn give_interval_to_only_event(arguments: &mut Arguments) {
    if arguments.interval.is_none() || arguments.engine_count() != 1 || arguments.event.is_some() {
        return;
    }
    let engines = [
        (&mut arguments.wall, DEFAULT_WALL_NANOS),
        (&mut arguments.alloc, DEFAULT_ALLOC_BYTES),
        (&mut arguments.lock, DEFAULT_LOCK_NANOS),
        (&mut arguments.native_lock, DEFAULT_LOCK_NANOS),
        (&mut arguments.native_mem, 0),
    ];
    if let Some((own, _)) = engines.into_iter().find(|(own, default)| **own == Some(*default)) {
        *own = arguments.interval.take();
    }
}

fn output_for_file(file: &str) -> Result<Output, Fault> {
    let extension = file.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
    Ok(match extension.as_deref() {
        Some("html" | "htm") => Output::FlameGraph,
        Some("jfr") => Output::Jfr,
        Some("collapsed" | "folded") => Output::Collapsed,
        Some("pprof" | "pb") => Output::Pprof,
        Some("otlp") => Output::Otlp,
        Some("svg") => return Err(Fault::Svg),
        _ => Output::Text { traces: 100, flat: 200 },
    })
}
