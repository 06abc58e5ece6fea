//! Readers for the values that need more than an assignment. An absent value is empty.

use crate::error::invalid;
use crate::units::{self, Units};
use crate::*;
use std::time::Duration;

pub type Outcome = Result<(), Fault>;

/// Far beyond any real stack, and small enough for a buffer per concurrent sample.
pub const MAX_STACK_DEPTH: u64 = 1 << 20;
const MIN_CHUNK_BYTES: u64 = 256 << 10;
const MIN_CHUNK_SECONDS: u64 = 5;
const MIN_MEM_LIMIT: u64 = 10 << 20;

pub fn set<T>(field: &mut T, value: T) -> Outcome {
    *field = value;
    Ok(())
}

pub fn push<T>(field: &mut Vec<T>, value: T) -> Outcome {
    field.push(value);
    Ok(())
}

fn warn_of_suffix(arguments: &mut Arguments, what: &str, value: &str, units: Units) {
    if let Some(unit) = units::misleading_suffix(value, units) {
        arguments
            .warnings
            .push(format!("{what} {value} is read as {unit}: only a unit's first letter counts"));
    }
}

/// `None` for an absent value.
fn number(arguments: &mut Arguments, what: &str, value: &str, units: Units) -> Result<Option<u64>, Fault> {
    if value.is_empty() {
        return Ok(None);
    }
    warn_of_suffix(arguments, what, value, units);
    let cure = match units {
        units::NANOS => "give a whole number with ns, us, ms or s, such as 10ms",
        units::INTERVAL => "give a whole number above 0, bare or with ns, us, ms, s, k or g, such as 10ms",
        units::BYTES => "give a whole number of bytes, bare or with k, m or g, such as 512k",
        units::SECONDS => "give a whole number with s, m, h or d, such as 30s",
        _ => "give a whole number",
    };
    units::parse(value, units).map(Some).ok_or_else(|| invalid(what, value, cure))
}

fn positive(arguments: &mut Arguments, what: &str, value: &str, units: Units) -> Result<Option<u64>, Fault> {
    Ok(number(arguments, what, value, units)?.filter(|&number| number > 0))
}

pub fn event(arguments: &mut Arguments, name: &str) -> Outcome {
    match name {
        "alloc" => _ = arguments.alloc.get_or_insert(DEFAULT_ALLOC_BYTES),
        "lock" => _ = arguments.lock.get_or_insert(DEFAULT_LOCK_NANOS),
        "nativelock" => _ = arguments.native_lock.get_or_insert(DEFAULT_LOCK_NANOS),
        "nativemem" => _ = arguments.native_mem.get_or_insert(0),
        "ttsp" => return time_to_safepoint(arguments, ""),
        _ => match arguments.event.replace(name.to_owned()) {
            Some(first) if first != name => return Err(Fault::TwoEvents(first, name.to_owned())),
            _ => {}
        },
    }
    Ok(())
}

pub fn time_to_safepoint(arguments: &mut Arguments, _: &str) -> Outcome {
    arguments.begin = Some("SafepointSynchronize::begin".to_owned());
    set(&mut arguments.end, Some("RuntimeService::record_safepoint_synchronized".to_owned()))
}

pub fn interval(arguments: &mut Arguments, value: &str) -> Outcome {
    let interval = positive(arguments, "interval", value, units::INTERVAL)?;
    let interval = interval.ok_or_else(|| invalid("interval", value, "it must be above 0, such as 10ms"))?;
    set(&mut arguments.interval, Some(interval))
}

pub fn wall(arguments: &mut Arguments, value: &str) -> Outcome {
    let nanos = positive(arguments, "wall interval", value, units::NANOS)?;
    set(&mut arguments.wall, nanos.or(Some(DEFAULT_WALL_NANOS)))
}

pub fn alloc(arguments: &mut Arguments, value: &str) -> Outcome {
    let bytes = positive(arguments, "alloc interval", value, units::BYTES)?;
    set(&mut arguments.alloc, bytes.or(Some(DEFAULT_ALLOC_BYTES)))
}

pub fn lock(arguments: &mut Arguments, value: &str) -> Outcome {
    let nanos = number(arguments, "lock interval", value, units::NANOS)?;
    set(&mut arguments.lock, nanos.or(Some(DEFAULT_LOCK_NANOS)))
}

pub fn survived(arguments: &mut Arguments, value: &str) -> Outcome {
    let count =
        value.parse().map_err(|_| invalid("survived", value, "give a number of collections, such as 3"))?;
    set(&mut arguments.survived, Some(count))
}

pub fn paths(arguments: &mut Arguments, value: &str) -> Outcome {
    let nanos = positive(arguments, "time limit of paths", value, units::NANOS)?;
    set(&mut arguments.paths, Some(nanos.map_or(Duration::from_secs(1), Duration::from_nanos)))
}

pub fn native_lock(arguments: &mut Arguments, value: &str) -> Outcome {
    let nanos = number(arguments, "nativelock interval", value, units::NANOS)?;
    set(&mut arguments.native_lock, nanos.or(Some(DEFAULT_LOCK_NANOS)))
}

pub fn native_mem(arguments: &mut Arguments, value: &str) -> Outcome {
    let bytes = number(arguments, "nativemem interval", value, units::BYTES)?;
    set(&mut arguments.native_mem, bytes.or(Some(0)))
}

pub fn proc(arguments: &mut Arguments, value: &str) -> Outcome {
    let seconds = positive(arguments, "proc interval", value, units::SECONDS)?;
    set(&mut arguments.proc, Some(seconds.map_or(DEFAULT_PROC_PERIOD, Duration::from_secs)))
}

pub fn trace(arguments: &mut Arguments, value: &str) -> Outcome {
    let (pattern, threshold) = value.split_once(':').unwrap_or((value, ""));
    let threshold_nanos = number(arguments, "trace threshold", threshold, units::NANOS)?.unwrap_or(0);
    push(&mut arguments.traces, TracedMethod { pattern: pattern.to_owned(), threshold_nanos })
}

fn text_limits(arguments: &mut Arguments, what: &str, value: &str) -> Result<[usize; 3], Fault> {
    let limit = number(arguments, what, value, units::PLAIN)?;
    let limit = limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
    Ok(match arguments.output {
        Some(Output::Text { traces, flat }) => [limit, traces, flat],
        _ => [limit, 0, 0],
    })
}

pub fn top_traces(arguments: &mut Arguments, value: &str) -> Outcome {
    let [traces, _, flat] = text_limits(arguments, "number of traces", value)?;
    set(&mut arguments.output, Some(Output::Text { traces, flat }))
}

pub fn top_methods(arguments: &mut Arguments, value: &str) -> Outcome {
    let [flat, traces, _] = text_limits(arguments, "number of methods", value)?;
    set(&mut arguments.output, Some(Output::Text { traces, flat }))
}

pub fn summary(arguments: &mut Arguments, value: &str) -> Outcome {
    match value {
        // The bare word is that of 2017. Later callers send it beside the format that they really want.
        "" => _ = arguments.output.get_or_insert(Output::Counts),
        "text" | "json" => arguments.output = Some(Output::Summary { json: value == "json" }),
        _ => return Err(invalid("summary", value, "write summary=text or summary=json")),
    }
    Ok(())
}

pub fn min_width(arguments: &mut Arguments, value: &str) -> Outcome {
    let percent = value.trim_end_matches('%').parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    let percent = percent.ok_or_else(|| invalid("minwidth", value, "give a percentage, such as 0.5"))?;
    set(&mut arguments.min_width, percent)
}

fn deadline(arguments: &mut Arguments, what: &str, value: &str) -> Result<Deadline, Fault> {
    warn_of_suffix(arguments, what, value, units::SECONDS);
    let cure = "give a whole number above 0 with s, m, h or d, such as 30s, or a time of day, such as 23:30";
    Deadline::parse(value).ok_or_else(|| invalid(what, value, cure))
}

pub fn loop_every(arguments: &mut Arguments, value: &str) -> Outcome {
    let deadline = deadline(arguments, "loop duration", value)?;
    set(&mut arguments.loop_every, Some(deadline))
}

pub fn timeout(arguments: &mut Arguments, value: &str) -> Outcome {
    let deadline = deadline(arguments, "timeout", value)?;
    set(&mut arguments.timeout, Some(deadline))
}

pub fn name(arguments: &mut Arguments, value: &str) -> Outcome {
    if !crate::name::is_valid(value) {
        return Err(invalid(
            "name",
            value,
            "give up to 64 letters, digits and ._-, starting with a letter or a digit",
        ));
    }
    set(&mut arguments.name, Some(value.to_owned()))
}

pub fn keep(arguments: &mut Arguments, value: &str) -> Outcome {
    let length = parse_duration(value).filter(|length| length.as_secs() > 0);
    let length = length
        .ok_or_else(|| invalid("keep", value, "give at least a second, with s, m, h or d, such as 15m"))?;
    set(&mut arguments.keep, Some(length))
}

pub fn moment(field: &mut Option<String>, what: &str, value: &str) -> Outcome {
    Moment::parse(value, |_| 0).ok_or_else(|| invalid(what, value, Moment::SPELLINGS))?;
    set(field, Some(value.to_owned()))
}

pub fn stack_depth(arguments: &mut Arguments, value: &str) -> Outcome {
    let frames = |text| match units::parse(text, units::PLAIN) {
        Some(frames @ 1..=MAX_STACK_DEPTH) => Ok(frames as u32),
        _ => Err(Fault::StackDepth(value.to_owned())),
    };
    let (limit, keep) = value.split_once('/').unwrap_or((value, value));
    let limit = frames(limit)?;
    set(&mut arguments.depth, StackDepth { limit, keep: frames(keep)?.min(limit) })
}

pub fn cstack(arguments: &mut Arguments, value: &str) -> Outcome {
    let mode = match value.to_ascii_lowercase().as_str() {
        "vm" => CStack::Vm,
        "vmx" => {
            arguments.features.mixed = true;
            CStack::Vm
        }
        "fp" => CStack::FramePointer,
        "dwarf" => CStack::Dwarf,
        "no" => CStack::No,
        _ => {
            arguments
                .warnings
                .push(format!("cstack={value} is read as no; the modes are vm, vmx, fp, dwarf"));
            CStack::No
        }
    };
    set(&mut arguments.cstack, Some(mode))
}

pub fn features(arguments: &mut Arguments, value: &str) -> Outcome {
    let features = &mut arguments.features;
    for name in value.split('+').filter(|name| !name.is_empty()) {
        match name.to_ascii_lowercase().as_str() {
            "stats" => features.stats = true,
            "vtable" => features.vtable = true,
            "comptask" => features.comptask = true,
            "pcaddr" => features.pcaddr = true,
            "mixed" => features.mixed = true,
            "agct" => features.agct = true,
            "jnienv" => features.jnienv = true,
            _ => arguments.warnings.push(format!("Unknown feature: {name}")),
        }
    }
    Ok(())
}

pub fn thread_filter(arguments: &mut Arguments, value: &str) -> Outcome {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
    };
    let ranges: Option<Vec<_>> = value.split(';').filter(|text| !text.is_empty()).map(range).collect();
    let ranges = ranges.ok_or_else(|| invalid("filter", value, "give thread ids, such as 120-127;132"))?;
    set(&mut arguments.thread_filter, Some(ranges))
}

pub fn target_cpu(arguments: &mut Arguments, value: &str) -> Outcome {
    let cpu = value.parse::<i32>().ok().filter(|&cpu| cpu >= -1);
    let cpu = cpu.ok_or_else(|| invalid("target-cpu", value, "give a CPU's number, or -1 for all"))?;
    set(&mut arguments.target_cpu, u32::try_from(cpu).ok())
}

pub fn signals(arguments: &mut Arguments, value: &str) -> Outcome {
    let signal = |text| match units::parse(text, units::PLAIN) {
        Some(signal @ 1..=64) => Ok(signal as i32),
        _ => Err(invalid("signal", value, "give one or two signal numbers, such as 27 or 27/26")),
    };
    let (cpu, wall) = value.split_once('/').map_or((value, None), |(cpu, wall)| (cpu, Some(wall)));
    arguments.cpu_signal = Some(signal(cpu)?);
    set(&mut arguments.wall_signal, wall.map(signal).transpose()?)
}

pub fn mem_limit(arguments: &mut Arguments, value: &str) -> Outcome {
    let bytes = positive(arguments, "memlimit", value, units::BYTES)?;
    set(&mut arguments.mem_limit, bytes.map(|bytes| bytes.max(MIN_MEM_LIMIT)))
}

pub fn method_cache_age(arguments: &mut Arguments, value: &str) -> Outcome {
    let age = number(arguments, "mcache age", value, units::PLAIN)?.unwrap_or(1);
    set(&mut arguments.method_cache_age, Some(u32::try_from(age).unwrap_or(u32::MAX)))
}

pub fn jfr_sync(arguments: &mut Arguments, value: &str) -> Outcome {
    arguments.output = Some(Output::Jfr);
    set(&mut arguments.jfr.sync, Some(if value.is_empty() { "default" } else { value }.to_owned()))
}

pub fn jfr_options(arguments: &mut Arguments, value: &str) -> Outcome {
    let mask = match value {
        "mem" => Some(Jfr::IN_MEMORY),
        _ => units::parse(value, units::PLAIN).and_then(|mask| u32::try_from(mask).ok()),
    };
    arguments.jfr.options |= mask.ok_or_else(|| invalid("jfropts", value, "give mem or a bit mask"))?;
    set(&mut arguments.output, Some(Output::Jfr))
}

pub fn chunk_size(arguments: &mut Arguments, value: &str) -> Outcome {
    let bytes = positive(arguments, "chunksize", value, units::BYTES)?;
    set(&mut arguments.jfr.chunk_size, bytes.map(|bytes| bytes.max(MIN_CHUNK_BYTES)))
}

pub fn chunk_time(arguments: &mut Arguments, value: &str) -> Outcome {
    let seconds = positive(arguments, "chunktime", value, units::SECONDS)?;
    set(&mut arguments.jfr.chunk_time, seconds.map(|time| Duration::from_secs(time.max(MIN_CHUNK_SECONDS))))
}

pub fn clock(arguments: &mut Arguments, value: &str) -> Outcome {
    let clock = match value.to_ascii_lowercase().as_str() {
        "tsc" => Clock::Tsc,
        "monotonic" => Clock::Monotonic,
        _ => return Err(invalid("clock", value, "give tsc or monotonic")),
    };
    set(&mut arguments.jfr.clock, Some(clock))
}

pub fn rate_limits(arguments: &mut Arguments, value: &str) -> Outcome {
    let RateLimits { cpu, wall, alloc, lock, native_mem, native_lock, trace, span } =
        &mut arguments.jfr.rate_limits;
    let mut limits = [cpu, wall, alloc, lock, native_mem, native_lock, trace, span];
    const CATEGORIES: [&str; 8] =
        ["cpu", "wall", "alloc", "lock", "nativemem", "nativelock", "trace", "span"];
    let set_limit = |text: &str| {
        let (category, rate) = text.split_once(':')?;
        let rate = units::parse(rate, units::PLAIN).filter(|&rate| rate > 0)?;
        *limits[CATEGORIES.iter().position(|&name| name == category)?] = Some(rate);
        Some(())
    };
    let cure = || format!("give CATEGORY:N;CATEGORY:N, with N above 0, of {}", CATEGORIES.join(", "));
    value.split(';').try_for_each(set_limit).ok_or_else(|| invalid("ratelimit", value, cure()))
}

pub fn log_level(arguments: &mut Arguments, value: &str) -> Outcome {
    arguments.log.level = match value.to_ascii_lowercase().as_str() {
        "trace" => LogLevel::Trace,
        "debug" => LogLevel::Debug,
        "info" => LogLevel::Info,
        "warn" | "warning" => LogLevel::Warn,
        "error" => LogLevel::Error,
        "none" => LogLevel::None,
        _ => {
            let levels = "trace, debug, info, warn, error, none";
            arguments
                .warnings
                .push(format!("Unknown log level {value}, using info; the levels are {levels}"));
            LogLevel::Info
        }
    };
    Ok(())
}

pub fn log_target(arguments: &mut Arguments, value: &str) -> Outcome {
    arguments.log.target = match value {
        "" | "stdout" => LogTarget::Stdout,
        "stderr" => LogTarget::Stderr,
        path => LogTarget::File(path.to_owned()),
    };
    Ok(())
}

pub fn perf_map(arguments: &mut Arguments, action: Action, value: &str) -> Outcome {
    let style = &mut arguments.perf_map;
    for option in value.split('+').filter(|option| !option.is_empty()) {
        match option {
            "unfold" => style.unfold = style.unfold.max(Unfold::LeafInRoot),
            "unfoldsimple" => style.unfold = style.unfold.max(Unfold::Leaf),
            "unfoldall" => style.unfold = Unfold::All,
            "msig" => style.signatures = true,
            "sourcepos" => style.source_positions = true,
            "dottedclass" => style.dotted_class = true,
            "cleanclass" => style.clean_class = true,
            "use_semicolon_unfold_delimiter" => style.semicolon_delimiter = true,
            "annotate_java_frames" => style.annotate = true,
            _ => {
                let cure = "the options are unfold, unfoldsimple, unfoldall, msig, sourcepos, dottedclass, \
                            cleanclass, use_semicolon_unfold_delimiter and annotate_java_frames";
                return Err(invalid("perf map option", option, cure));
            }
        }
    }
    set(&mut arguments.action, Some(action))
}

pub fn pyroscope_setting(arguments: &mut Arguments, value: &str) -> Outcome {
    let setting = percent_decode(value);
    let (name, value) = setting.split_once('=').ok_or(Fault::UploadSetting)?;
    let name = name.trim().to_ascii_uppercase().replace(['.', '-'], "_");
    let name = name.strip_prefix("PYROSCOPE_").unwrap_or(&name);
    push(&mut arguments.pyroscope_settings, (name.to_owned(), value.to_owned()))
}

pub fn file(arguments: &mut Arguments, value: &str) -> Outcome {
    (arguments.file, arguments.endpoint) = if is_url(value) {
        (None, Some(Endpoint::Url(value.to_owned())))
    } else {
        (Some(value.to_owned()), None)
    };
    Ok(())
}

pub fn otel(arguments: &mut Arguments, _: &str) -> Outcome {
    (arguments.file, arguments.endpoint) = (None, Some(Endpoint::Otel));
    Ok(())
}

fn is_url(file: &str) -> bool {
    file.split_once("://")
        .is_some_and(|(scheme, _)| ["http", "https"].contains(&scheme.to_lowercase().as_str()))
}
