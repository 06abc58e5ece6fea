//! The events of one chunk, as samples.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};

use super::chunk::Header;
use super::cursor::{Cursor, Parsed};
use super::metadata::{Metadata, Plan, Values};
use super::notes::{self, Fact};
use super::pools::Pools;
use super::spans::SpanIndex;
use super::stacks::{ReadStack, Stacks};
use super::times::Times;
use crate::model::{Detail, Event, Note, NoteKind, Sample, Series, ThreadId};
use crate::read::builder::Builder;
use crate::read::{ReadOptions, Source};

/// What a chunk holds. Times are nanoseconds since the epoch, or 0 where none are kept.
#[derive(Default)]
pub(super) struct Contents {
    /// Has a series for each of [`Source::ALL`]. Execution samples have no weight yet.
    pub builder: Builder,
    pub present: [bool; Source::ALL.len()],
    /// Names and values, with the JDK's `period` renamed after the source that it is for.
    pub settings: Vec<(String, String)>,
    pub notes: Vec<Note>,
    pub span_index: SpanIndex,
    /// What its times are rounded to.
    pub time_step: Option<u64>,
    /// For finding leaks: each block, with its address in the detail, and each free, with a count of 0.
    pub blocks: Vec<Sample>,
    /// Batches of wall samples, each with the time of its first, if single samples' times matter.
    pub batches: Vec<Sample>,
    /// It is of async-profiler 2, whose samples do not say whether they are of CPU or wall time. They are taken for wall.
    pub is_undecided: bool,
    /// When frees were last reported as lost.
    pub lost_frees_at: Option<u64>,
    pub spans: Vec<(ThreadId, RangeInclusive<u64>)>,
    /// Samples whose stacks were in the part that is cut off.
    pub dropped: u64,
}

impl Contents {
    /// Replaces the stand-ins. Of a chunk that is cut, samples with frames that cannot be named are dropped.
    pub fn place_stacks(&mut self, stacks: &[ReadStack], is_cut: bool) {
        let series = self.builder.profile.series.iter_mut().map(|series| &mut series.samples);
        for samples in series.chain([&mut self.blocks, &mut self.batches]) {
            samples.retain_mut(|sample| {
                let Some(stack) = sample.stack.map(|stand_in| stacks[stand_in.0 as usize]) else {
                    return true;
                };
                sample.stack = stack.id;
                let is_kept = stack.is_whole || !is_cut;
                self.dropped = self.dropped.saturating_add(if is_kept { 0 } else { sample.count });
                is_kept
            });
        }
        self.builder.join_sums();
    }
}

pub(super) fn new_builder() -> Builder {
    let mut builder = Builder::default();
    builder.profile.series =
        Source::ALL.map(|source| Series { event: source.event(), ..Series::default() }).into();
    builder
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Execution,
    NativeMethod,
    Other(Source),
    OutsideTlab,
    Free,
    Span,
    Setting,
    Note(notes::Kind),
    /// With the source to charge unless the event names one.
    Lost(Source),
}

/// The fields that are read of any event, in the order in which [`Events::sample`] takes them apart.
const NUMBERS: [&str; 9] = [
    "startTime",
    "duration",
    "eventThread|sampledThread",
    "stackTrace",
    "objectClass|monitorClass|parkedClass",
    "state|id",
    "allocationSize|size|samples|count|lostSamples",
    "tlabSize|weight|samplingPeriod|waitTime",
    "address|allocationTime",
];

fn kind(name: &str) -> Option<Kind> {
    Some(match name {
        "jdk.ExecutionSample" => Kind::Execution,
        "jdk.NativeMethodSample" => Kind::NativeMethod,
        "jdk.CPUTimeSample" => Kind::Other(Source::CpuTime),
        "profiler.WallClockSample" => Kind::Other(Source::Wall),
        "jdk.ObjectAllocationInNewTLAB" | "jdk.ObjectAllocationSample" => Kind::Other(Source::Alloc),
        "jdk.ObjectAllocationOutsideTLAB" => Kind::OutsideTlab,
        "profiler.LiveObject" => Kind::Other(Source::Live),
        "jdk.JavaMonitorEnter" | "jdk.ThreadPark" => Kind::Other(Source::Lock),
        "profiler.LockHolder" => Kind::Other(Source::Holders),
        "profiler.Malloc" => Kind::Other(Source::NativeMemory),
        "profiler.Free" => Kind::Free,
        "profiler.NativeLock" => Kind::Other(Source::NativeLock),
        "jdk.MethodTrace" => Kind::Other(Source::Trace),
        "profiler.Span" => Kind::Span,
        "jdk.ActiveSetting" => Kind::Setting,
        "profiler.LostSamples" => Kind::Lost(Source::Cpu),
        "jdk.CPUTimeSamplesLost" => Kind::Lost(Source::CpuTime),
        _ => Kind::Note(notes::Kind::named(name)?),
    })
}

pub(super) struct Events<'a, 'm> {
    contents: Contents,
    plans: FxHashMap<u64, (Kind, Plan<'a>)>,
    pools: Pools<'a, 'm>,
    header: Header,
    times: Times,
    window: RangeInclusive<u64>,
    is_cut: bool,
    options: &'a ReadOptions,
    /// Only a profiler's chunks have this state. It marks their CPU samples.
    default_state: Option<u64>,
    runnable_state: Option<u64>,
}

impl<'a, 'm> Events<'a, 'm> {
    pub fn new(
        metadata: &'a Metadata,
        pools: Pools<'a, 'm>,
        header: Header,
        first_start: u64,
        is_cut: bool,
        options: &'a ReadOptions,
    ) -> Self {
        let plans = metadata.types.iter().filter_map(|(&id, declared)| {
            let kind = kind(&declared.name)?;
            let plan = match kind {
                Kind::Note(_) => notes::Kind::plan(metadata, &declared.fields),
                _ => Plan::new(metadata, &declared.fields, &NUMBERS, &["name|tag|event", "value"]),
            };
            Some((id, (kind, plan)))
        });
        let default_state = pools.state_key("STATE_DEFAULT");
        let is_jdk = metadata.types.values().any(|declared| declared.name == "jdk.GarbageCollection");
        let is_undecided = !is_jdk && default_state.is_none();
        Events {
            contents: Contents { builder: new_builder(), is_undecided, ..Contents::default() },
            plans: plans.collect(),
            default_state,
            runnable_state: pools.state_key("STATE_RUNNABLE"),
            pools,
            header,
            times: Times::new(first_start, options),
            window: super::window(options, first_start, None),
            is_cut,
            options,
        }
    }

    /// The JDK can tell of the same bytes by its buffers and by samples. Buffers are exact, and a thread's first sample
    /// also stands for all that it allocated before the recording.
    pub fn count_allocations_once(&mut self, metadata: &Metadata, used_types: &FxHashSet<u64>) {
        let used =
            |name| used_types.iter().find(|id| metadata.types.get(id).is_some_and(|it| it.name == name));
        let Some(samples) = used("jdk.ObjectAllocationSample") else { return };
        let surplus = match used("jdk.ObjectAllocationInNewTLAB") {
            Some(_) => Some(samples),
            None => used("jdk.ObjectAllocationOutsideTLAB"),
        };
        self.plans.retain(|id, _| Some(id) != surplus);
    }

    /// If spans are to be kept. They end after their samples, so they are read first.
    pub fn span_type(&self, used_types: &FxHashSet<u64>) -> Option<u64> {
        let is_span = |id: &u64| self.plans.get(id).is_some_and(|plan| plan.0 == Kind::Span);
        used_types.iter().copied().find(is_span).filter(|_| self.options.labels)
    }

    pub fn note_span(&mut self, type_id: u64, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let values = self.plans[&type_id].1.read(cursor)?;
        let [start, duration, thread, ..] = values.numbers;
        let (duration_nanos, tag) =
            (self.header.nanos(duration).max(0) as u64, self.pools.text(values.texts[0]));
        let kind = NoteKind::Span {
            duration_nanos,
            thread: Some(self.pools.thread(thread, &mut self.contents.builder)),
            tag,
        };
        self.contents
            .notes
            .push(Note { time_nanos: self.header.time(start).saturating_add(duration_nanos), kind });
        Ok(())
    }

    pub fn index_spans(&mut self) {
        self.contents.span_index = SpanIndex::new(&self.contents.notes, &mut self.contents.builder);
    }

    pub fn read(&mut self, type_id: u64, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let Some((kind, plan)) = self.plans.get(&type_id) else { return Ok(()) };
        let values = plan.read(cursor)?;
        let state = Some(values.numbers[5]);
        match *kind {
            Kind::Execution if self.contents.is_undecided => self.sample(Source::Wall, false, &values),
            // The JDK samples threads that run Java, on a CPU or not, so its samples serve as either kind.
            Kind::Execution if self.default_state.is_none() && self.options.sources == [Source::Wall] => {
                self.sample(Source::Wall, false, &values);
            }
            Kind::Execution if self.default_state.is_none_or(|default| state == Some(default)) => {
                self.sample(Source::Cpu, false, &values)
            }
            Kind::Execution | Kind::NativeMethod => self.sample(Source::Wall, false, &values),
            Kind::OutsideTlab => self.sample(Source::Alloc, true, &values),
            Kind::Other(source) => {
                if source == Source::Trace && self.options.tag.is_none() {
                    self.span(&values);
                }
                self.sample(source, false, &values);
            }
            Kind::Free => self.free(&values),
            Kind::Span
                if self.options.tag.as_ref().is_some_and(|tag| *tag != self.pools.text(values.texts[0])) => {}
            Kind::Span => self.span(&values),
            Kind::Setting => self.setting(&values),
            Kind::Note(kind) => match kind.read(&values, self.header, &self.pools) {
                Fact::Note(note) => self.contents.notes.push(note),
                Fact::Settings(all) => {
                    self.contents.settings.extend(all.into_iter().map(|(name, value)| (name.into(), value)))
                }
            },
            Kind::Lost(usual) => self.lost(usual, &values),
        }
        Ok(())
    }

    /// The samples' stacks are still stand-ins.
    pub fn finish(mut self) -> (Contents, Stacks<'m>) {
        let stacks = self.pools.into_stacks(&mut self.contents.builder);
        self.contents.builder.forget_sums();
        self.contents.time_step = self.times.step;
        (self.contents, stacks)
    }

    fn sample(&mut self, source: Source, outside_tlab: bool, values: &Values) {
        let [start, duration, thread, stack, class, state, size, estimate, address] = values.numbers;
        self.contents.present[source as usize] = true;
        let time = self.header.time(start);
        let wants = |source| self.options.sources.is_empty() || self.options.sources.contains(&source);
        let is_wanted =
            wants(source) || source == Source::Wall && self.contents.is_undecided && wants(Source::Cpu);
        let is_batch = source == Source::Wall && size > 1 && self.options.needs_times();
        if !is_wanted || !(is_batch || self.window.contains(&time)) || !self.has_wanted_state(source, state) {
            return;
        }
        let (count, weight, detail) = match source {
            Source::Cpu => (1, 0, Detail::None),
            Source::CpuTime => (1, self.header.nanos(estimate).max(0) as u64, Detail::None),
            Source::Wall if Some(state) == self.runnable_state => (size.max(1), 0, Detail::Runnable),
            Source::Wall => (size.max(1), 0, Detail::Sleeping),
            Source::Holders => (size, estimate, Detail::None),
            Source::Live => {
                let end = self.header.start_nanos.saturating_add(self.header.duration_nanos);
                (1, size, Detail::Survivor { size, age_nanos: end.saturating_sub(self.header.time(address)) })
            }
            Source::Alloc => {
                (1, if estimate == 0 { size } else { estimate }, Detail::Object { size, outside_tlab })
            }
            Source::NativeMemory => (1, size, Detail::NativeMemory { address, size }),
            Source::Lock | Source::NativeLock | Source::Trace => {
                (1, self.header.nanos(duration).max(0) as u64, Detail::None)
            }
        };
        let builder = &mut self.contents.builder;
        self.pools.met_missing = false;
        let stack = self.pools.stack(stack, thread);
        let class = if class == 0 { None } else { self.pools.class(class, builder) };
        if self.is_cut && self.pools.met_missing {
            self.contents.dropped = self.contents.dropped.saturating_add(count);
            return;
        }
        let thread = (self.options.threads || self.options.filters_late() || is_batch)
            .then(|| self.pools.thread(thread, builder));
        let context = self.contents.span_index.context(&builder.profile.threads, thread, time);
        let sample = Sample { stack, thread, class, context, time_nanos: time, count, weight, detail };
        if source == Source::NativeMemory && self.options.leak_tail.is_some() {
            self.contents.blocks.push(sample);
        } else if self.options.filters_late() {
            builder.add(source as usize, sample);
        } else if is_batch {
            self.contents.batches.push(sample);
        } else {
            self.times.add(builder, source as usize, sample);
        }
    }

    fn has_wanted_state(&self, source: Source, state: u64) -> bool {
        match self.options.states {
            Some(states) if matches!(source, Source::Cpu | Source::Wall) => match Some(state) {
                state if state == self.default_state => states.default,
                state if state == self.runnable_state => states.runnable,
                _ => states.sleeping,
            },
            _ => true,
        }
    }

    /// A free after `--to` does not count: the block was still held at the end of the range.
    fn free(&mut self, values: &Values) {
        let time_nanos = self.header.time(values.numbers[0]);
        if self.options.leak_tail.is_some() && self.window.contains(&time_nanos) {
            let detail = Detail::NativeMemory { address: values.numbers[8], size: 0 };
            self.contents.blocks.push(Sample { time_nanos, detail, ..Sample::default() });
        }
    }

    fn span(&mut self, values: &Values) {
        let [start, duration, thread, ..] = values.numbers;
        let (start, duration) = (self.header.time(start), self.header.nanos(duration).max(0) as u64);
        if self.options.filters_by_span() && duration >= self.options.latency_nanos.unwrap_or(0) {
            let thread = self.pools.thread(thread, &mut self.contents.builder);
            self.contents.spans.push((thread, start..=start.saturating_add(duration)));
        }
    }

    fn setting(&mut self, values: &Values) {
        let name = match (self.pools.text(values.texts[0]), self.plans.get(&values.numbers[5])) {
            (name, Some((Kind::Execution, _))) if name == "period" => "interval".into(),
            (name, Some((Kind::NativeMethod, _))) if name == "period" => "wall".into(),
            (name, _) => name,
        };
        self.contents.settings.push((name, self.pools.text(values.texts[1])));
    }

    fn lost(&mut self, usual: Source, values: &Values) {
        let event = self.pools.text(values.texts[0]);
        let time = self.header.time(values.numbers[0]);
        if event == Event::Free.keyword() {
            if self.window.contains(&time) {
                self.contents.lost_frees_at = self.contents.lost_frees_at.max(Some(time));
            }
        } else if self.window.contains(&time) {
            let source = Source::ALL.into_iter().find(|source| source.keyword() == event).unwrap_or(usual);
            self.contents.present[source as usize] = true;
            let lost = &mut self.contents.builder.profile.series[source as usize].lost;
            *lost = lost.saturating_add(values.numbers[6]);
        }
    }
}
