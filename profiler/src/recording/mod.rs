//! Commands, and the recordings that they start, report and stop.
//!
//! One command at a time changes the recordings. Its answer is written after that, so neither a slow file nor a
//! caller's own writer holds the others up.

mod answer;
mod commands;
mod environment;
mod error;
mod history;
mod jdk_recorder;
mod jfr;
mod lease;
mod recordings;
mod report;
mod reservation;
mod run;
mod sink;
mod status;
mod support;
mod worker;

use std::io::Write;
use std::sync::{Arc, LazyLock, Mutex};

use pyrite_core::os;
use pyrite_core::store::Budget;
use pyrite_heap::ReportScope;
use pyrite_options::{Action, Arguments, JAR_RECORDING};

use answer::Answer;
use commands::Profiler;
pub use error::Error;
pub use sink::Sink;

use crate::log::{Level, Log};
use crate::push;
use crate::sampling::deferred;
use crate::{engines, perfmap};

static PROFILER: LazyLock<Mutex<Profiler>> = LazyLock::new(|| Mutex::new(Profiler::new(engines::all())));

/// The version of async-profiler whose interface we offer comes first, for callers that parse it.
const VERSION: &str = concat!("4.6-pyrite-", env!("CARGO_PKG_VERSION"));

/// Runs a command. What it has to say goes to its `file`, else to `out`, else to its log.
pub fn execute(arguments: &Arguments, out: Option<&mut dyn Write>) -> Result<(), Error> {
    with_log(arguments, |log| run(arguments, log)?.deliver(arguments, log, out))
}

/// Runs a command whose caller cannot be told why it failed, except through the log. Returns whether it succeeded.
pub fn execute_logging(arguments: &Arguments) -> bool {
    with_log(arguments, |log| {
        let outcome = run(arguments, log).and_then(|answer| answer.deliver(arguments, log, None));
        outcome.inspect_err(|error| log.write(Level::Error, &error.to_string())).is_ok()
    })
}

fn with_log<T>(arguments: &Arguments, work: impl FnOnce(&Arc<Log>) -> T) -> T {
    let (_reports, log) = (ReportScope::enter(), Log::for_command(&arguments.log));
    arguments.warnings.iter().for_each(|warning| log.write(Level::Warn, warning));
    log.during(|| work(&log))
}

/// Code of the application, such as its logger or a class loader, runs only when the lock is free again.
fn with_profiler<T>(work: impl FnOnce(&mut Profiler) -> T) -> T {
    let _reports = ReportScope::enter();
    let mut profiler = os::lock(&PROFILER);
    let (result, tasks) = (work(&mut profiler), deferred::take());
    drop(profiler);
    tasks.run();
    push::forward_waiting_messages();
    result
}

fn run(arguments: &Arguments, log: &Log) -> Result<Answer, Error> {
    let Some(action) = arguments.action else { return Ok(Answer::default()) };
    let path = || report::output_path(arguments, 0);
    with_profiler(|profiler| match action {
        Action::Start | Action::Resume if arguments.name.as_deref() == Some(JAR_RECORDING) => {
            Err(Error::NameIsTheJars)
        }
        Action::Start | Action::Resume => {
            profiler.start(arguments, log, |own_log, budget| Sink::of(arguments, own_log, budget))?;
            Ok(Answer::notice("Profiling started\n"))
        }
        Action::Stop => profiler.stop(arguments, log),
        Action::Dump => profiler.dump(arguments, log),
        Action::Status => Ok(Answer::text(status::describe(&profiler.recordings, arguments.name.as_deref()))),
        Action::Metrics => Ok(Answer::text(status::metrics(&profiler.recordings, arguments.name.as_deref()))),
        Action::List => Ok(Answer::text(engines::list_events())),
        Action::Version => Ok(Answer::text(VERSION.to_owned())),
        Action::PerfMap => perfmap::write_map(arguments.perf_map, path().as_deref())
            .map(Answer::none)
            .map_err(Error::PerfMap),
        Action::JitDump => perfmap::start_jit_dump(arguments.perf_map, path().as_deref())
            .map(Answer::none)
            .map_err(Error::PerfMap),
        Action::JitDumpStop => perfmap::stop_jit_dump().map(Answer::none).map_err(Error::PerfMap),
    })
}

/// Starts the recording of `pyroscope.jar`. Its history goes on from the jar's last recording, since a scheduler may
/// stop and start for every window.
pub fn start_for_jar(
    arguments: &Arguments,
    open_sink: impl FnOnce(&Arc<Log>, Budget) -> Result<Sink, Error>,
) -> Result<(), Error> {
    with_log(arguments, |log| {
        with_profiler(|profiler| {
            let action = if profiler.recordings.get(Some(JAR_RECORDING)).is_some() {
                Action::Resume
            } else {
                Action::Start
            };
            let arguments =
                Arguments { action: Some(action), name: Some(JAR_RECORDING.to_owned()), ..arguments.clone() };
            profiler.start(&arguments, log, |log, budget| open_sink(log, budget).map(Some))
        })
    })
}

/// Ends the window of the jar's recording, if that runs; its sink has had the window when this returns.
pub fn cut_jar_window() {
    with_profiler(|profiler| profiler.cut_window(JAR_RECORDING));
}

pub fn is_jar_running() -> bool {
    with_profiler(|profiler| {
        profiler.recordings.running().any(|recording| recording.name() == Some(JAR_RECORDING))
    })
}

/// Stops the jar's recording, if that runs.
pub fn stop_for_jar() {
    with_profiler(|profiler| profiler.end_where(|recording| recording.name() == Some(JAR_RECORDING)));
}

/// The samples that `metrics` counts.
pub fn sample_count() -> u64 {
    let counts = with_profiler(|profiler| status::usage(&profiler.recordings, None)).counts;
    counts.recorded + counts.lost
}

/// Stops the recordings that still run as the process ends, and writes each as its start asked.
pub fn shut_down() {
    if LazyLock::get(&PROFILER).is_some() {
        with_profiler(|profiler| profiler.end_where(|_| true));
        answer::wait_for_files();
    }
}
