//! Refuses what the grammar accepts but this library cannot do, so that no option is silently ignored.

use pyrite_core::os::{FEATURES, threads};
use pyrite_formats::Profile;
use pyrite_formats::model::{Event, Series};
use pyrite_options::{Arguments, Clock, Conflict, Output};

use super::Error;
use crate::log::log;

const DEEPEST_STACK: u32 = pyrite_options::settings::JAVA_STACK_DEPTH_MAX.most.unsigned_abs();

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Conflict(Conflict),
    #[error("Pyrite does not support {0}. Leave it out")]
    Unsupported(&'static str),
    #[error("Pyrite does not support {} on {}. Leave it out", .0, FEATURES.name)]
    NotOnThisSystem(&'static str),
    #[error(
        "sched needs sched_getscheduler, for which a seccomp filter would end this process. Leave it out"
    )]
    PolicyIsFiltered,
    #[error("jstackdepth must be at most {DEEPEST_STACK}")]
    TooDeep,
    #[error("Only JFR output supports multiple events, besides flamegraph, tree, pprof, otlp and text")]
    SeveralEvents,
}

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error(transparent)]
    Conflict(#[from] Conflict),
    #[error("Samples are kept by thread only if the start has `threads` (-t)")]
    NoThreads,
    #[error("Blocks are matched with their frees only if the start has `leak`, and not in a history")]
    NoLeaks,
    #[error("`leak` cannot span a pause, since it has missed the frees. Use start in place of resume")]
    LeakResumed,
    #[error(
        "This format holds one event, and the recording has {}. Choose one with `event=` (-e), or take flamegraph, \
         pprof or text",
        .0.join(", ")
    )]
    SeveralEvents(Vec<String>),
}

pub fn check(arguments: &Arguments, has_sink: bool) -> Result<(), Error> {
    arguments.check_start().map_err(StartError::Conflict)?;
    let has_output = arguments.file.is_some() || !has_sink;
    if has_output && arguments.output == Some(Output::Jfr) && arguments.file.is_none() {
        return Err(Error::NoJfrFile);
    }
    let (features, jfr) = (&arguments.features, &arguments.jfr);
    let lacks_hooks = !FEATURES.has_import_hooks && !arguments.all;
    let absent = [
        ("nativemem", arguments.native_mem.is_some() && lacks_hooks),
        ("nativelock", arguments.native_lock.is_some() && lacks_hooks),
        (
            "begin, end and ttsp",
            (arguments.begin.is_some() || arguments.end.is_some()) && !FEATURES.has_breakpoints,
        ),
        ("target-cpu", arguments.target_cpu.is_some() && !FEATURES.has_cpu_timers),
        ("alluser", arguments.all_user && !FEATURES.has_cpu_timers),
        ("fdtransfer", arguments.fdtransfer.is_some() && !FEATURES.has_perf_events),
        ("proc", arguments.proc.is_some() && !arguments.all && !FEATURES.shows_scheduling),
        ("sched and record-cpu", (arguments.sched || arguments.record_cpu) && !FEATURES.shows_scheduling),
    ];
    if let Some((option, _)) = absent.into_iter().find(|&(_, is_given)| is_given) {
        return Err(StartError::NotOnThisSystem(option).into());
    }
    if arguments.sched && !threads::may_ask_policy() {
        return Err(StartError::PolicyIsFiltered.into());
    }
    if jfr.sync.is_some() && !has_output {
        return Err(StartError::Unsupported("jfrsync together with Pyroscope, without a file").into());
    }
    if jfr.clock == Some(Clock::Tsc) {
        log!(Info, "clock=tsc has no effect: times are nanoseconds of the monotonic clock");
    }
    let needless = [("mcache", arguments.method_cache_age.is_some()), ("features=jnienv", features.jnienv)];
    for (option, _) in needless.into_iter().filter(|&(_, is_given)| is_given) {
        log!(Info, "{option} has no effect: Pyrite always does what it asks for");
    }
    if arguments.all && !FEATURES.has_import_hooks {
        log!(Info, "`all` leaves out what Pyrite does not support: nativemem, nativelock and proc");
    }
    if arguments.depth.limit > DEEPEST_STACK {
        return Err(StartError::TooDeep.into());
    }
    if arguments.engine_count() > 1
        && holds_one_event(arguments)
        && (has_output || arguments.endpoint.is_some())
    {
        return Err(StartError::SeveralEvents.into());
    }
    Ok(())
}

/// Narrows a recording to the event that a `dump` or `stop` chose for a format that holds only one, and refuses a
/// report that the recording cannot give.
pub fn fit_report(
    profile: &mut Profile,
    arguments: &Arguments,
    is_by_thread: bool,
) -> Result<(), ReportError> {
    arguments.check_report()?;
    if arguments.threads && !is_by_thread {
        return Err(ReportError::NoThreads);
    }
    if !holds_one_event(arguments) {
        return Ok(());
    }
    // Frees have no stacks. `live` and `holders` each ask for their series in place of the plain one.
    let has = |event| profile.series.iter().any(|series| series.event == event);
    let narrowed = [(Event::LiveObject, Event::Allocation), (Event::LockHolder, Event::Lock)];
    let replaced = narrowed.map(|(narrow, plain)| if has(narrow) { plain } else { Event::Free });
    profile.series.retain(|series| series.event != Event::Free && !replaced.contains(&series.event));
    if profile.series.len() > 1 {
        let is_chosen = |series: &Series| match series.event {
            Event::Allocation | Event::LiveObject => arguments.alloc.is_some() || arguments.live,
            Event::Lock | Event::LockHolder => arguments.lock.is_some() || arguments.holders,
            Event::Malloc => arguments.native_mem.is_some(),
            Event::NativeLock => arguments.native_lock.is_some(),
            Event::MethodTrace => !arguments.traces.is_empty(),
            _ => arguments.event.as_ref() == Some(&series.name),
        };
        let names: Vec<_> = profile.series.iter().map(|series| series.name.clone()).collect();
        profile.series.retain(is_chosen);
        if profile.series.len() != 1 {
            return Err(ReportError::SeveralEvents(names));
        }
    }
    Ok(())
}

/// These formats have one count per stack. A page, a text report and pprof show each event apart.
fn holds_one_event(arguments: &Arguments) -> bool {
    matches!(arguments.output, Some(Output::Collapsed | Output::Counts | Output::Methods | Output::RawTraces))
}
