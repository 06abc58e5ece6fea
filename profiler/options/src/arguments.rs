//! What an argument string means, with defaults filled in.

use crate::Deadline;
use std::ops::RangeInclusive;
use std::time::Duration;

pub const DEFAULT_CPU_NANOS: u64 = 10_000_000;
pub const DEFAULT_ALLOC_BYTES: u64 = 524_287;
pub const DEFAULT_LOCK_NANOS: u64 = 10_000;
pub const DEFAULT_WALL_NANOS: u64 = 50_000_000;
pub const DEFAULT_PROC_PERIOD: Duration = Duration::from_secs(30);

/// One command. For an engine's field, `None` means that the engine is off.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arguments {
    /// `None`: load and idle.
    pub action: Option<Action>,
    /// Of the recording that the command is for. `None` is the unnamed one.
    pub name: Option<String>,

    /// The main event: anything but `alloc`, `lock`, `nativemem` and `nativelock`, which have
    /// their own fields. A start that chooses no engine gets `cpu`.
    pub event: Option<String>,
    /// Of the main event, above 0. `None`: that event's default.
    pub interval: Option<u64>,
    /// Nanoseconds between wall samples taken beside the main event. `event=wall` does not set it.
    pub wall: Option<u64>,
    /// Bytes between samples, above 0.
    pub alloc: Option<u64>,
    pub live: bool,
    /// The collections that a live object must have survived. `None`: one, if any has run.
    pub survived: Option<u32>,
    /// Find what holds the largest leaks, with pauses of at most so long in all.
    pub paths: Option<Duration>,
    pub tlab: bool,
    /// Nanoseconds of waiting between samples; 0 records every wait.
    pub lock: Option<u64>,
    pub holders: bool,
    pub native_lock: Option<u64>,
    /// Bytes between samples; 0 records every call.
    pub native_mem: Option<u64>,
    pub no_free: bool,
    /// Report only the native blocks that were not freed.
    pub leak: bool,
    pub traces: Vec<TracedMethod>,
    pub proc: Option<Duration>,
    /// `all` was given: engines that are unavailable should be left out rather than refused.
    pub all: bool,

    /// As given, else by the file's extension. `None` when there is neither.
    pub output: Option<Output>,
    /// A pattern for [`expand_pattern`](crate::expand_pattern).
    pub file: Option<String>,
    /// Where reports are posted, in place of a file.
    pub endpoint: Option<Endpoint>,
    /// Sum weights instead of counting samples.
    pub total: bool,
    pub threads: bool,
    /// End each waiting wall sample with why it waits.
    pub reasons: bool,
    pub sched: bool,
    pub record_cpu: bool,
    pub style: Style,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// Plain text: the launcher's HTML entities are decoded, so a page must escape it.
    pub title: Option<String>,
    /// Percent.
    pub min_width: f64,
    pub reverse: bool,
    pub inverted: bool,
    /// The packages or classes that are the user's own.
    pub own: Vec<String>,
    pub question: Option<Question>,

    pub loop_every: Option<Deadline>,
    pub timeout: Option<Deadline>,
    /// The recording lasts as long as this file is there, and is touched.
    pub lease: Option<String>,
    /// The length of the history.
    pub keep: Option<Duration>,
    /// The range of the history to report. Each is a valid [`Moment`](crate::Moment), in the reader's time zone.
    pub from: Option<String>,
    pub to: Option<String>,
    /// Sample only between these native functions.
    pub begin: Option<String>,
    pub end: Option<String>,
    pub no_stop: bool,

    pub depth: StackDepth,
    /// `None`: the engine's choice. `vmx` reads as `Vm` with [`Features::mixed`].
    pub cstack: Option<CStack>,
    pub features: Features,
    pub all_user: bool,
    /// Native thread ids for wall sampling. Empty: only threads added through the Java API.
    pub thread_filter: Option<Vec<RangeInclusive<u64>>>,
    pub thread_names: ThreadNames,
    pub target_cpu: Option<u32>,
    pub cpu_signal: Option<i32>,
    pub wall_signal: Option<i32>,
    pub no_batch: bool,
    /// Bytes of stack storage.
    pub mem_limit: Option<u64>,
    /// The socket of the helper that opens perf events.
    pub fdtransfer: Option<String>,
    /// For how many recordings method names are kept.
    pub method_cache_age: Option<u32>,

    pub jfr: Jfr,
    pub perf_map: PerfMapStyle,
    /// The Pyroscope server's address, and the application's name there.
    pub pyroscope: Option<String>,
    pub app: Option<String>,
    /// Further upload settings as `(NAME, value)`, named like the `PYROSCOPE_NAME` variables.
    pub pyroscope_settings: Vec<(String, String)>,

    pub log: Log,
    /// The log of the recording that the command starts, in place of the command's own.
    pub log_file: Option<String>,
    /// No line for start and stop.
    pub quiet: bool,
    /// To be logged at level warn.
    pub warnings: Vec<String>,
    /// The [`Spec::key`](crate::Spec::key) of each option given, once each. Obsolete keys that are
    /// ignored are left out.
    pub given: Vec<&'static str>,
}

impl Arguments {
    /// Whether a start with these writes its samples to a JFR file as it runs.
    pub fn records_to_jfr_file(&self) -> bool {
        self.output == Some(Output::Jfr) && self.file.is_some()
    }

    /// Whether a start with these sends its samples to a server as it runs.
    pub fn uploads(&self) -> bool {
        self.pyroscope.is_some() || self.endpoint.is_some()
    }

    /// Whether a range of a history is asked for.
    pub fn has_range(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    /// How many engines are on. More than one needs JFR.
    pub fn engine_count(&self) -> usize {
        let wall_beside_main = self.wall.is_some() && self.event.as_deref() != Some("wall");
        [
            self.event.is_some(),
            wall_beside_main,
            self.alloc.is_some(),
            self.lock.is_some(),
            self.native_lock.is_some(),
            self.native_mem.is_some(),
            !self.traces.is_empty(),
        ]
        .into_iter()
        .filter(|&on| on)
        .count()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Start,
    Resume,
    Stop,
    Dump,
    Status,
    Metrics,
    List,
    Version,
    /// Write a perf map to the file.
    PerfMap,
    /// Begin a jitdump log in the directory that the file names.
    JitDump,
    JitDumpStop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// At most so many stacks and top methods; `usize::MAX` is all of them.
    Text {
        traces: usize,
        flat: usize,
    },
    Collapsed,
    FlameGraph,
    Tree,
    Jfr,
    Otlp,
    Pprof,
    Summary {
        json: bool,
    },
    /// The 2017 `summary`.
    Counts,
    /// The 2017 `dumpMethods`.
    Methods,
    /// The 2017 `dumpRawTraces`.
    RawTraces,
}

/// What a summary is to say of one method, in place of its overview.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    Callers(String),
    Callees(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// A pattern, like a file's.
    Url(String),
    /// The one in OpenTelemetry's settings.
    Otel,
}

/// How frames are named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub simple: bool,
    pub dotted: bool,
    pub normalize: bool,
    pub signatures: bool,
    pub annotate: bool,
    pub library: bool,
    pub lines: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TracedMethod {
    /// `pkg.Class.method`, with or without a descriptor.
    pub pattern: String,
    pub threshold_nanos: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackDepth {
    pub limit: u32,
    /// How many top frames are kept of a stack that reaches the limit.
    pub keep: u32,
}

impl Default for StackDepth {
    fn default() -> Self {
        let limit = crate::settings::JAVA_STACK_DEPTH_MAX.default.unsigned_abs();
        Self { limit, keep: limit }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CStack {
    Vm,
    FramePointer,
    Dwarf,
    No,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    pub stats: bool,
    pub vtable: bool,
    pub comptask: bool,
    pub pcaddr: bool,
    pub mixed: bool,
    pub agct: bool,
    pub jnienv: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jfr {
    /// A JDK profile name, a `.jfc` path or `+Event+Event`.
    pub sync: Option<String>,
    /// Keep what may hold secrets: arguments, properties, the environment and the like.
    pub sensitive: bool,
    /// Bytes; `None` is unlimited.
    pub chunk_size: Option<u64>,
    pub chunk_time: Option<Duration>,
    /// A mask of the constants below.
    pub options: u32,
    pub clock: Option<Clock>,
    pub rate_limits: RateLimits,
}

/// Events per second; never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RateLimits {
    pub cpu: Option<u64>,
    pub wall: Option<u64>,
    pub alloc: Option<u64>,
    pub lock: Option<u64>,
    pub native_mem: Option<u64>,
    pub native_lock: Option<u64>,
    pub trace: Option<u64>,
    pub span: Option<u64>,
}

/// Chooses threads by name. A pattern is a whole name, with an optional `*` at either end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ThreadNames {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

impl ThreadNames {
    pub fn is_empty(&self) -> bool {
        self.include.is_empty() && self.exclude.is_empty()
    }

    pub fn admits(&self, name: &str) -> bool {
        let matches = |pattern: &String| crate::matches_wildcard(pattern, name);
        (self.include.is_empty() || self.include.iter().any(matches)) && !self.exclude.iter().any(matches)
    }
}

impl Jfr {
    pub const NO_SYSTEM_INFO: u32 = 1;
    pub const NO_PROPERTIES: u32 = 2;
    pub const NO_LIBRARIES: u32 = 4;
    pub const NO_CPU_LOAD: u32 = 8;
    pub const NO_HEAP_SUMMARY: u32 = 16;
    pub const IN_MEMORY: u32 = 0x100;
}

impl Default for Jfr {
    fn default() -> Self {
        Self {
            sync: None,
            sensitive: false,
            chunk_size: Some(100 << 20),
            chunk_time: Some(Duration::from_secs(3600)),
            options: 0,
            clock: None,
            rate_limits: RateLimits::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Tsc,
    Monotonic,
}

/// How a perf map or jitdump spells Java methods. The options are perf-map-agent's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerfMapStyle {
    pub unfold: Unfold,
    pub signatures: bool,
    pub source_positions: bool,
    pub dotted_class: bool,
    pub clean_class: bool,
    pub semicolon_delimiter: bool,
    pub annotate: bool,
}

/// How a range of inlined code is named. Of several, the greatest wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unfold {
    /// `ROOT`
    #[default]
    No,
    /// `LEAF in ROOT`
    LeafInRoot,
    /// `LEAF`
    Leaf,
    /// `ROOT->MIDDLE->LEAF`
    All,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Log {
    pub level: LogLevel,
    pub target: LogTarget,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    Trace,
    Debug,
    #[default]
    Info,
    Warn,
    Error,
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum LogTarget {
    #[default]
    Stdout,
    Stderr,
    File(String),
}
