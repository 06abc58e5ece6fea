//! What to keep of an input. Whatever is not asked for is summed away, which keeps memory flat.

pub use pyrite_options::Moment;

use crate::Format;
use crate::model::Event;

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Empty for all.
    pub sources: Vec<Source>,
    pub threads: bool,
    /// Keep line numbers and bytecode indexes.
    pub positions: bool,
    /// Keep labels and spans.
    pub labels: bool,
    /// Keep the times of samples, rounded down to a multiple of this or, if they are very many, of a larger step. With
    /// `threads`, a wall sample may stand for several that follow each other at the interval.
    pub time_step_nanos: Option<u64>,
    pub states: Option<States>,
    pub from: Option<Moment>,
    pub to: Option<Moment>,
    /// Keep only native allocations that were never freed, except in this last share of the recording.
    pub leak_tail: Option<f64>,
    /// Keep only samples inside a span or traced call of their thread that lasted at least this long.
    pub latency_nanos: Option<u64>,
    /// Keep only samples inside a span of their thread that has this tag.
    pub tag: Option<String>,
}

impl ReadOptions {
    /// Also keeps what a format has a place of its own for. `length` is that of the input, if it is known.
    pub fn for_format(mut self, format: Format, length: Option<u64>) -> Self {
        // Lines multiply the stacks, and so the time that a large page takes to make and to open.
        const MOST_BYTES_WITH_LINES: u64 = 16 << 20;
        let has_timeline = format.is_page() || matches!(format, Format::Jfr | Format::Firefox);
        self.time_step_nanos = has_timeline.then_some(1_000_000);
        self.labels = has_timeline && format != Format::Jfr;
        self.threads |= has_timeline || format == Format::Otlp;
        self.positions |= matches!(format, Format::Pprof | Format::Summary | Format::Jfr)
            || format.is_page() && length.is_none_or(|length| length <= MOST_BYTES_WITH_LINES);
        self
    }

    pub(super) fn filters_by_span(&self) -> bool {
        self.latency_nanos.is_some() || self.tag.is_some()
    }

    pub(super) fn needs_times(&self) -> bool {
        self.time_step_nanos.is_some() || self.from.is_some() || self.to.is_some()
    }

    /// Whether some filter can be applied only once the whole recording is known.
    pub(super) fn filters_late(&self) -> bool {
        self.filters_by_span()
            || [self.from, self.to].iter().any(|moment| matches!(moment, Some(Moment::BeforeEnd(_))))
    }
}

/// A kind of sample in a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Source {
    Cpu,
    /// `jdk.CPUTimeSample`, of JDK 25.
    CpuTime,
    Wall,
    Alloc,
    Live,
    Lock,
    Holders,
    NativeMemory,
    NativeLock,
    Trace,
}

impl Source {
    pub const ALL: [Source; 10] = [
        Source::Cpu,
        Source::CpuTime,
        Source::Wall,
        Source::Alloc,
        Source::Live,
        Source::Lock,
        Source::Holders,
        Source::NativeMemory,
        Source::NativeLock,
        Source::Trace,
    ];

    pub fn event(self) -> Event {
        match self {
            Source::Cpu | Source::CpuTime => Event::Cpu,
            Source::Wall => Event::Wall,
            Source::Alloc => Event::Allocation,
            Source::Live => Event::LiveObject,
            Source::Lock => Event::Lock,
            Source::Holders => Event::LockHolder,
            Source::NativeMemory => Event::Malloc,
            Source::NativeLock => Event::NativeLock,
            Source::Trace => Event::MethodTrace,
        }
    }

    /// The converter's flag for it, without the dashes.
    pub fn keyword(self) -> &'static str {
        if self == Source::CpuTime { "cpu-time" } else { self.event().keyword() }
    }
}

/// The thread states whose execution samples are kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct States {
    /// That of the profiler's CPU samples.
    pub default: bool,
    pub runnable: bool,
    pub sleeping: bool,
}
