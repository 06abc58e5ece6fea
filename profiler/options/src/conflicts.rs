//! Options that are each valid, but that a command could not honour together.
//!
//! [`parse`](crate::parse) does not ask for these checks, since its errors keep a JVM from starting.

use crate::{Arguments, Output};

/// Names the options, and the cure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Conflict(&'static str);

impl Arguments {
    /// Refuses a `start` or `resume` that would ignore one of its options.
    pub fn check_start(&self) -> Result<(), Conflict> {
        let event = self.event.as_deref();
        let is_given = |key| self.given.contains(&key);
        let has_wall = self.wall.is_some() || event == Some("wall");
        let has_cpu_engine = event.is_some_and(|event| event != "wall" && !is_java_method(event));
        let has_upload_settings = self.app.is_some() || !self.pyroscope_settings.is_empty();
        first_of([
            (
                self.interval.is_some() && event.is_none() && self.traces.is_empty(),
                "interval belongs to the main event, and there is none. Give each event its own, as in alloc=1m,lock=10ms",
            ),
            (self.live && self.alloc.is_none(), "live chooses among allocations. Add alloc"),
            (
                !self.live && (self.survived.is_some() || self.paths.is_some()),
                "survived and paths are about live objects. Add live",
            ),
            (self.holders && self.lock.is_none(), "holders are those of Java locks. Add lock"),
            (
                self.leak && self.native_mem.is_none(),
                "leak is about native memory. Add nativemem; for the Java heap take live",
            ),
            (self.leak && self.no_free, "leak needs the frees. Leave nofree out"),
            (
                self.leak && (self.uploads() || self.keep.is_some()),
                "Uploads and histories cannot tell leaks. For leak, start a second recording, with `name`",
            ),
            (self.tlab && self.alloc.is_none(), "tlab is a way to sample allocations. Add alloc"),
            (
                self.no_stop && self.begin.is_none() && self.end.is_none(),
                "nostop marks the windows between two functions. Add begin and end, or ttsp",
            ),
            (
                self.thread_filter.as_ref().is_some_and(|ids| !ids.is_empty()) && !has_wall,
                "filter chooses the threads of wall sampling only. Add wall, or take `threads` and `include`",
            ),
            (
                !self.thread_names.is_empty() && !has_wall,
                "ithread and xthread choose the threads of wall sampling only. Add wall, or take `threads` and `include`",
            ),
            (self.record_cpu && !has_cpu_engine, "record-cpu is for CPU time and perf events. Add event=cpu"),
            (
                self.proc.is_some() && !self.all && !self.records_to_jfr_file(),
                "Process sampling requires JFR output format. Add file=NAME.jfr",
            ),
            (
                self.target_cpu.is_some() && !has_cpu_engine,
                "target-cpu needs cpu, ctimer, itimer or a perf event as the main event. Leave it out",
            ),
            (
                self.jfr.sync.is_some() && self.output != Some(Output::Jfr),
                "jfrsync records to a JFR file. Leave the other format out",
            ),
            (
                is_given("loop") && self.output.is_none() && self.pyroscope.is_none(),
                "loop would discard the samples of each period. Add a file, such as profile-%t.jfr",
            ),
            (
                self.has_range(),
                "from and to choose a range of a history, for dump and stop. Start with keep, such as keep=15m",
            ),
            (
                self.endpoint.is_some() && self.pyroscope.is_some(),
                "A recording has one server. For the other, start a second recording, with `name`",
            ),
            (
                has_upload_settings && self.pyroscope.is_none(),
                "app and pyroscope-set describe uploads. Add pyroscope=URL",
            ),
        ])?;
        self.check_report()
    }

    /// Refuses a report that would not be what its options or its file's name ask for.
    pub fn check_report(&self) -> Result<(), Conflict> {
        let Some(output) = self.output else { return Ok(()) };
        let is_page = matches!(output, Output::FlameGraph | Output::Tree);
        let is_summary = matches!(output, Output::Summary { .. });
        let is_text_by_default = matches!(output, Output::Text { .. })
            && !["traces", "flat", "methods"].iter().any(|key| self.given.contains(key));
        let name = self.file.as_deref().unwrap_or_default().to_ascii_lowercase();
        first_of([
            (
                is_text_by_default && [".gz", ".json"].iter().any(|extension| name.ends_with(extension)),
                "Only jfrconv writes .gz and .json files. Record to a .jfr file and convert that, or name a format, as --json does",
            ),
            (
                output == Output::Jfr && self.endpoint.is_some(),
                "Flight Recorder requires a local file. Post otlp or pprof, or take pyroscope=URL",
            ),
            (
                output == Output::Jfr && !(self.include.is_empty() && self.exclude.is_empty()),
                "A JFR file holds every sample. Give include and exclude to jfrconv, as -I and -X",
            ),
            (
                output == Output::Jfr && self.reasons,
                "A JFR file has no use for reasons. Give --reasons to jfrconv",
            ),
            (
                self.reverse && !is_page && output != Output::Collapsed,
                "reverse needs flamegraph, tree or collapsed. Leave it out",
            ),
            (
                output == Output::Jfr && self.leak,
                "A JFR file holds every block and its free. Give --leak to jfrconv",
            ),
            (
                self.question.is_some() && !is_summary,
                "callers and callees are answered by a summary. Leave the other format out",
            ),
            (
                !self.own.is_empty() && !is_page && !is_summary,
                "own needs a summary, flamegraph or tree. Leave it out",
            ),
            (self.min_width > 0.0 && !is_page, "minwidth needs flamegraph or tree. Leave it out"),
        ])
    }
}

/// Whether an event's name is a Java method's, rather than a tracepoint's or a counter's.
pub fn is_java_method(event: &str) -> bool {
    let name = event.split('(').next().unwrap_or_default();
    name.contains('.') && !name.contains([':', '/'])
}

fn first_of<const N: usize>(conflicts: [(bool, &'static str); N]) -> Result<(), Conflict> {
    conflicts.into_iter().find(|&(applies, _)| applies).map_or(Ok(()), |(_, message)| Err(Conflict(message)))
}
