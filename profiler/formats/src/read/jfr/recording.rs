//! Chunks joined in order, and the filters that need the whole recording.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::chunk::Header;
use super::events::{Contents, new_builder};
use super::leaks::Leaks;
use super::times::Times;
use super::{notes, spans};
use crate::model::{Detail, Event, Note, Profile, Sample, Series, Thread, ThreadId};
use crate::read::builder::Builder;
use crate::read::{ReadOptions, Reading, Source};

/// A longer batch of wall samples is looked at in so many places.
const MOST_POINTS: u64 = 256;

pub(super) struct Recording<'o> {
    options: &'o ReadOptions,
    builder: Builder,
    /// From the first chunk on.
    times: Option<Times>,
    start: u64,
    end: u64,
    present: [bool; Source::ALL.len()],
    /// A profiler may write them in its first chunk only.
    settings: FxHashMap<String, String>,
    notes: Vec<Note>,
    leaks: Leaks,
    spans: Vec<(ThreadId, RangeInclusive<u64>)>,
    pub dropped: u64,
}

impl<'o> Recording<'o> {
    pub fn new(options: &'o ReadOptions) -> Self {
        Recording {
            options,
            builder: new_builder(),
            times: None,
            start: u64::MAX,
            end: 0,
            present: Default::default(),
            settings: FxHashMap::default(),
            notes: Vec::new(),
            leaks: Leaks::default(),
            spans: Vec::new(),
            dropped: 0,
        }
    }

    /// Sharing stacks and sums between chunks keeps memory flat. Near the end of the input it no longer pays.
    pub fn add(&mut self, header: Header, mut chunk: Contents, is_near_end: bool) {
        if is_near_end {
            self.builder.stop_sharing();
        }
        let mut times = self.times.take().unwrap_or_else(|| Times::new(header.start_nanos, self.options));
        times.step = times.step.max(chunk.time_step);
        self.start = self.start.min(header.start_nanos);
        self.end = self.end.max(header.start_nanos.saturating_add(header.duration_nanos));
        self.dropped = self.dropped.saturating_add(chunk.dropped);
        self.settings.extend(std::mem::take(&mut chunk.settings));
        if chunk.is_undecided {
            self.tell_cpu_from_wall(&mut chunk);
        }
        self.present = std::array::from_fn(|index| self.present[index] || chunk.present[index]);
        for (source, series) in Source::ALL.into_iter().zip(&mut chunk.builder.profile.series) {
            self.describe(source, series);
            if matches!(source, Source::Cpu | Source::Wall) {
                series
                    .samples
                    .iter_mut()
                    .for_each(|sample| sample.weight = sample.count.saturating_mul(series.interval));
            }
        }

        self.cut_batches(&mut chunk, &mut times);

        let ours = &self.builder.profile;
        let is_empty = ours.methods.is_empty() && ours.threads.is_empty() && ours.classes.is_empty();
        if is_empty && ours.series.iter().all(|series| series.samples.is_empty() && series.lost == 0) {
            self.builder = chunk.builder;
        } else {
            let mut profile = std::mem::take(&mut chunk.builder).profile;
            let adopted = self.builder.adopt(&mut profile);
            chunk.blocks.iter_mut().for_each(|sample| *sample = adopted(*sample));
            let adopted_thread = |thread| adopted(Sample { thread, ..Sample::default() }).thread;
            chunk
                .spans
                .iter_mut()
                .for_each(|(thread, _)| *thread = adopted_thread(Some(*thread)).unwrap_or_default());
            let threads = chunk.notes.iter_mut().filter_map(|note| note.kind.thread_mut());
            threads.for_each(|thread| *thread = adopted_thread(*thread));
            for (index, series) in profile.series.into_iter().enumerate() {
                self.add_series(index, series, &adopted, &mut times);
            }
        }
        self.times = Some(times);
        self.spans.extend(chunk.spans);
        self.notes.extend(chunk.notes);
        spans::drop_shortest(&mut self.notes);
        self.leaks.add(chunk.blocks, chunk.lost_frees_at);
    }

    /// By the recorded event. Of wall samples, those of running threads serve as CPU samples if only those are wanted.
    fn tell_cpu_from_wall(&self, chunk: &mut Contents) {
        let (cpu, wall) = (Source::Cpu as usize, Source::Wall as usize);
        let is_wall = self.settings.get("event").is_some_and(|event| event == "wall");
        if is_wall && (self.options.sources.is_empty() || self.options.sources.contains(&Source::Wall)) {
            return;
        }
        let series = &mut chunk.builder.profile.series;
        let samples = std::mem::take(&mut series[wall].samples).into_iter();
        let running = samples.filter(|sample| !is_wall || sample.detail == Detail::Runnable);
        series[cpu].samples.extend(running.map(|sample| Sample { detail: Detail::None, ..sample }));
        chunk.present[cpu] = chunk.present[wall];
        chunk.present[wall] &= is_wall;
    }

    /// Adds a chunk's batches to its sums, cut where they leave the range or a span.
    fn cut_batches(&self, chunk: &mut Contents, times: &mut Times) {
        let (wall, window) = (Source::Wall as usize, super::window(self.options, times.origin, None));
        let interval = chunk.builder.profile.series[wall].interval;
        let mut parts: Vec<Sample> = Vec::new();
        for batch in std::mem::take(&mut chunk.batches) {
            let threads = &chunk.builder.profile.threads;
            let last = batch.time_nanos.saturating_add(batch.count.saturating_mul(interval));
            // A batch can stay one only as long as its thread is known.
            let stays_batch = self.options.threads || times.step.is_none();
            if stays_batch
                && chunk.span_index.is_empty()
                && window.contains(&batch.time_nanos)
                && window.contains(&last)
            {
                parts.push(batch);
            } else {
                for (time_nanos, count) in
                    spread(&batch, interval, threads, self.end).filter(|point| window.contains(&point.0))
                {
                    let context = chunk.span_index.context(threads, batch.thread, time_nanos);
                    match parts.last_mut().filter(|part| stays_batch && part.context == context) {
                        Some(part) => part.count += count,
                        None => parts.push(Sample { time_nanos, count, context, ..batch }),
                    }
                }
            }
            for part in parts.drain(..) {
                let (thread, weight) =
                    (part.thread.filter(|_| self.options.threads), part.count.saturating_mul(interval));
                times.add(&mut chunk.builder, wall, Sample { thread, weight, ..part });
            }
        }
    }

    fn add_series(
        &mut self,
        index: usize,
        mut series: Series,
        adopted: &impl Fn(Sample) -> Sample,
        times: &mut Times,
    ) {
        let samples = std::mem::take(&mut series.samples);
        let ours = &mut self.builder.profile.series[index];
        let lost = ours.lost.saturating_add(series.lost);
        if ours.samples.is_empty() {
            *ours = series;
        }
        ours.lost = lost;
        for sample in samples.into_iter().map(adopted) {
            if self.options.filters_late() {
                self.builder.add(index, sample)
            } else {
                times.add(&mut self.builder, index, sample)
            }
        }
    }

    /// Names a series, and gives it the interval that its samples were taken at.
    fn describe(&self, source: Source, series: &mut Series) {
        let setting = |name: &str| self.settings.get(name).map_or("", String::as_str);
        let interval = |name: &str| parse_interval(setting(name)).filter(|&interval| interval > 0);
        series.name = source.keyword().into();
        match (source, setting("event")) {
            (Source::Cpu, "" | "cpu" | "itimer" | "ctimer" | "cpu-clock" | "wall" | "alloc" | "lock") => {
                series.engine = setting("engine").into();
                series.interval = interval("interval").unwrap_or(10_000_000);
            }
            (Source::Cpu, event) => {
                let is_method = event.contains('.') && !event.contains(':');
                series.event = if is_method { Event::MethodCall } else { Event::Counter };
                series.name = event.into();
                series.interval = interval("interval").unwrap_or(1);
            }
            (Source::Wall, event) => {
                let is_jdk = !self.settings.contains_key("event") && self.settings.contains_key("stackTrace");
                if is_jdk && self.options.sources != [Source::Wall] {
                    series.name = "in native methods".into();
                }
                let as_main_event =
                    interval("interval").filter(|_| event == "wall" || setting("engine") == "wall");
                series.interval = interval("wall").or(as_main_event).unwrap_or(50_000_000);
            }
            _ => series.interval = interval(source.keyword()).unwrap_or(0),
        }
    }

    pub fn finish(mut self) -> Reading {
        let times = self.times.take().unwrap_or_else(|| Times::new(0, self.options));
        let window = super::window(self.options, times.origin, Some(self.end));
        let (start, end) = (self.start.max(*window.start()), self.end.min(*window.end()));
        let mut profile = std::mem::take(&mut self.builder).profile;
        let mut warnings = Vec::new();
        if let Some(tail) = self.options.leak_tail {
            let tail_start = end.saturating_sub((end.saturating_sub(start) as f64 * tail) as u64);
            let series = &mut profile.series[Source::NativeMemory as usize];
            warnings = std::mem::take(&mut self.leaks)
                .finish(series, if tail == 0.0 { u64::MAX } else { tail_start });
        }
        if self.options.filters_late() {
            self.filter(&mut profile, &window);
        }
        for sample in profile.series.iter_mut().flat_map(|series| &mut series.samples) {
            sample.time_nanos = times.kept(sample.time_nanos).saturating_sub(start);
        }
        (profile.start_nanos, profile.duration_nanos) = (start, end.saturating_sub(start));
        profile.time_step_nanos = times.step;
        (profile.process, profile.has_only_leaks) =
            (notes::process(&self.settings), self.options.leak_tail.is_some());
        if notes::has_never_collected(&self.notes) {
            let live = &mut profile.series[Source::Live as usize].samples;
            live.iter_mut()
                .for_each(|sample| sample.detail = Detail::Object { size: 0, outside_tlab: false });
        }
        self.notes.retain(|note| window.contains(&note.time_nanos));
        notes::drop_repeated_pauses(&mut self.notes);
        profile.notes = self.notes;
        profile.notes.iter_mut().for_each(|note| note.time_nanos = note.time_nanos.saturating_sub(start));

        let present: Vec<_> =
            Source::ALL.into_iter().filter(|&source| self.present[source as usize]).collect();
        let is_kept = |source: &Source| {
            present.contains(source)
                && (self.options.sources.is_empty() || self.options.sources.contains(source))
        };
        let kept = Source::ALL
            .into_iter()
            .zip(std::mem::take(&mut profile.series))
            .filter(|(source, _)| is_kept(source));
        let (sources, series) = kept.unzip();
        Reading {
            profile: Profile { series, ..profile },
            sources,
            present: Some(present),
            has_times: true,
            warnings,
            ..Reading::default()
        }
    }

    fn filter(&mut self, profile: &mut Profile, window: &RangeInclusive<u64>) {
        // By thread and start, each with the latest end so far, since spans may nest.
        let identity = |thread| spans::identity(&profile.threads, thread);
        let mut spans: Vec<_> =
            self.spans.iter().map(|(thread, span)| (identity(*thread), *span.start(), *span.end())).collect();
        spans.sort_unstable();
        for index in 1..spans.len() {
            if spans[index - 1].0 == spans[index].0 {
                spans[index].2 = spans[index].2.max(spans[index - 1].2);
            }
        }
        let in_span = |sample: &Sample, time: u64| {
            let Some(thread) = sample.thread.map(identity) else { return false };
            let begun = spans.partition_point(|&(owner, start, _)| (owner, start) <= (thread, time));
            spans[..begun].last().is_some_and(|&(owner, _, end)| owner == thread && time <= end)
        };
        for series in &mut profile.series {
            let interval = if series.event == Event::Wall { series.interval } else { 0 };
            series.samples.retain_mut(|sample| {
                let is_kept = |(time, _): &(u64, u64)| {
                    window.contains(time) && (!self.options.filters_by_span() || in_span(sample, *time))
                };
                let mut points =
                    spread(sample, interval, &profile.threads, self.end).filter(is_kept).peekable();
                let first = points.peek().map_or(0, |point| point.0);
                let kept: u64 = points.map(|point| point.1).sum();
                sample.time_nanos = first;
                sample.weight =
                    (u128::from(sample.weight) * u128::from(kept) / u128::from(sample.count.max(1))) as u64;
                sample.count = kept;
                kept > 0
            });
        }
    }
}

/// The times of a batch's samples, each with their number there. It has that of the first, and the others follow at the
/// interval, up to `end`.
fn spread(
    batch: &Sample,
    interval: u64,
    threads: &[Thread],
    end: u64,
) -> impl Iterator<Item = (u64, u64)> + use<> {
    let Sample { time_nanos, count, .. } = *batch;
    // A virtual thread's sample stands for other threads, rather than for later moments.
    let is_drawn = batch.thread.is_some_and(|id| threads[id.0 as usize].is_virtual());
    let points = if interval == 0 || is_drawn { 1 } else { count.clamp(1, MOST_POINTS) };
    let before = move |point: u64| (u128::from(count) * u128::from(point) / u128::from(points)) as u64;
    (0..points).map(move |point| {
        let time = time_nanos.saturating_add(before(point).saturating_mul(interval));
        (time.min(end.max(time_nanos)), before(point + 1) - before(point))
    })
}

/// A profiler writes a bare number; the JDK writes `20 ms`.
fn parse_interval(text: &str) -> Option<u64> {
    let (number, unit) =
        text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    let units = [("", 1), ("ns", 1), ("us", 1000), ("ms", 1_000_000), ("s", 1_000_000_000)];
    number.parse::<u64>().ok()?.checked_mul(units.into_iter().find(|(name, _)| *name == unit.trim())?.1)
}
