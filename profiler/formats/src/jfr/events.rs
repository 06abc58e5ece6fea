//! Samples and notes as events.
//!
//! The field that readers add up (a size or a duration) holds the sample's weight, so that their totals
//! are the same estimates as ours.

use super::encoding::{Encode, Records};
use super::labels::ContextIds;
use super::pools::{Pools, STATE_DEFAULT, STATE_RUNNABLE, STATE_SLEEPING};
use super::schema::{self, EVENTS_WITH_CONTEXT};
use crate::model::{Detail, Event, Note, NoteKind, ProcessSample, Profile, Sample, Series, ThreadId};

/// The smallest `long`, which JFR shows as "N/A".
const ABSENT: u64 = 1 << 63;

#[derive(Clone, Copy)]
pub(super) struct Options {
    pub origin_nanos: u64,
    pub batch_wall: bool,
    pub with_contexts: bool,
}

pub(super) fn write(records: &mut Records, pools: &mut Pools, profile: &Profile, options: Options) {
    pools.begin(profile);
    let mut encoder = Encoder {
        records,
        pools,
        profile,
        start_ticks: profile.start_nanos.wrapping_sub(options.origin_nanos),
        batch_wall: options.batch_wall,
        contexts: options.with_contexts.then(|| ContextIds::new(profile)),
        thread_keys: vec![0; profile.threads.len()],
    };
    for series in &profile.series {
        encoder.series(series);
    }
    for note in &profile.notes {
        encoder.note(note);
    }
}

struct Encoder<'a> {
    records: &'a mut Records,
    pools: &'a mut Pools,
    profile: &'a Profile,
    start_ticks: u64,
    batch_wall: bool,
    contexts: Option<ContextIds<'a>>,
    thread_keys: Vec<u64>,
}

impl Encoder<'_> {
    fn series(&mut self, series: &Series) {
        let last = series.samples.iter().rposition(|sample| sample.count > 0);
        for (index, sample) in series.samples.iter().enumerate().filter(|(_, sample)| sample.count > 0) {
            if series.event == Event::Wall && self.is_batched(sample) {
                // Pyroscope counts every later event as many times as the latest wall sample, so that is single.
                let held_back = u64::from(Some(index) == last);
                let mut left = sample.count - held_back;
                while left > 0 {
                    let batch = left.min(i32::MAX as u64);
                    self.sample(series, sample, batch);
                    left -= batch;
                }
                if held_back == 1 {
                    self.sample(series, sample, 1);
                }
            } else if series.event == Event::LockHolder {
                self.sample(series, sample, sample.weight);
            } else if matches!(sample.detail, Detail::NativeMemory { address: 1.., .. }) {
                // Readers keep one block for each address, so it must have the whole weight.
                self.sample(series, sample, sample.weight);
            } else {
                let share = sample.weight / sample.count;
                if sample.count > 1 {
                    self.sample(series, sample, share);
                    self.records.repeat_last(sample.count - 2);
                }
                self.sample(series, sample, share + sample.weight % sample.count);
            }
        }
        if series.lost > 0 {
            let end = self.start_ticks.wrapping_add(self.profile.duration_nanos);
            self.records
                .event(schema::LOST_SAMPLES, end, |out| out.string(series.event.keyword()).long(series.lost));
        }
    }

    /// A virtual thread's sample may stand for thousands, which as single events would flood the file.
    fn is_batched(&self, sample: &Sample) -> bool {
        self.batch_wall || sample.thread.is_some_and(|id| self.profile.threads[id.0 as usize].is_virtual())
    }

    /// Writes one event. `amount` is its weight or, for a batch of wall samples, their number.
    fn sample(&mut self, series: &Series, sample: &Sample, amount: u64) {
        let ticks = self.start_ticks.wrapping_add(sample.time_nanos);
        let thread = self.thread(sample.thread);
        let stack = sample.stack.map_or(0, |stack| self.pools.stack(self.profile, stack)).into();
        let class =
            sample.class.map_or(0, |id| self.pools.class(&self.profile.classes[id.0 as usize])).into();
        let state = if sample.detail == Detail::Sleeping { STATE_SLEEPING } else { STATE_RUNNABLE };
        let (size, address) = match sample.detail {
            Detail::Object { size, .. } | Detail::Survivor { size, .. } => (size, 0),
            Detail::MonitorEnter { address, .. }
            | Detail::Park { address, .. }
            | Detail::NativeMemory { address, .. }
            | Detail::Timed { address, .. } => (0, address),
            Detail::None | Detail::Runnable | Detail::Sleeping | Detail::Argument(_) => (0, 0),
        };
        let began = ticks.wrapping_sub(amount);
        let (owner, allocated) = match sample.detail {
            Detail::MonitorEnter { previous_owner, .. } => (self.thread(previous_owner), ticks),
            Detail::Survivor { age_nanos, .. } => {
                (0, self.start_ticks.wrapping_add(self.profile.duration_nanos).wrapping_sub(age_nanos))
            }
            _ => (0, ticks),
        };
        let (type_id, start, fields): (u64, u64, &[u64]) = match (series.event, sample.detail) {
            (Event::Cpu | Event::Counter | Event::MethodCall, _) => {
                (schema::EXECUTION_SAMPLE, ticks, &[thread, stack, STATE_DEFAULT])
            }
            (Event::Wall, _) if self.is_batched(sample) => {
                (schema::WALL_CLOCK_SAMPLE, ticks, &[thread, stack, state, amount, 0])
            }
            (Event::Wall, _) => (schema::EXECUTION_SAMPLE, ticks, &[thread, stack, state]),
            (Event::Allocation, Detail::Object { outside_tlab: true, .. }) => {
                (schema::ALLOCATION_OUTSIDE_TLAB, ticks, &[thread, stack, class, amount])
            }
            (Event::Allocation, _) => {
                (schema::ALLOCATION_IN_NEW_TLAB, ticks, &[thread, stack, class, size, amount])
            }
            (Event::LiveObject, _) => {
                (schema::LIVE_OBJECT, ticks, &[thread, stack, class, amount, allocated])
            }
            (Event::Lock, Detail::Park { timeout_nanos, .. }) => {
                (schema::THREAD_PARK, began, &[amount, thread, stack, class, timeout_nanos, ABSENT, address])
            }
            (Event::Lock, _) => {
                (schema::MONITOR_ENTER, began, &[amount, thread, stack, class, owner, address])
            }
            (Event::LockHolder, _) => {
                (schema::LOCK_HOLDER, ticks, &[thread, stack, class, sample.count, amount])
            }
            (Event::Malloc, _) => (schema::MALLOC, ticks, &[thread, stack, address, amount]),
            (Event::Free, _) => (schema::FREE, ticks, &[thread, 0, address]),
            (Event::NativeLock, _) => (schema::NATIVE_LOCK, began, &[amount, thread, stack, address]),
            (Event::MethodTrace, _) => (schema::METHOD_TRACE, began, &[amount, thread, stack, 0]),
        };
        let contexts = self.contexts.as_ref().filter(|_| EVENTS_WITH_CONTEXT.contains(&type_id));
        let context = contexts.map(|contexts| contexts.fields(sample.context));
        let fields = fields.iter().chain(context.iter().flatten());
        self.records.event(type_id, start, |out| fields.fold(out, |out, &field| out.long(field)));
    }

    fn thread(&mut self, thread: Option<ThreadId>) -> u64 {
        let Some(index) = thread.map(|thread| thread.0 as usize) else { return 0 };
        if self.thread_keys[index] == 0 {
            self.thread_keys[index] = self.pools.thread(&self.profile.threads[index]);
        }
        self.thread_keys[index]
    }

    fn note(&mut self, note: &Note) {
        let ticks = self.start_ticks.wrapping_add(note.time_nanos);
        match &note.kind {
            &NoteKind::CpuLoad { jvm_user, jvm_system, machine_total } => {
                self.records.event(schema::CPU_LOAD, ticks, |out| {
                    out.float(jvm_user).float(jvm_system).float(machine_total)
                });
            }
            NoteKind::CpuUsage(usage) => {
                self.records.event(schema::CPU_USAGE, ticks.wrapping_sub(usage.duration_nanos), |out| {
                    out.long(usage.duration_nanos).long(usage.user_nanos).long(usage.system_nanos);
                    out.long(usage.periods).long(usage.throttled_periods).long(usage.limit_millicores)
                });
            }
            &NoteKind::GcPause { duration_nanos } => {
                self.records.event(schema::GC_PAUSE, ticks.wrapping_sub(duration_nanos), |out| {
                    out.long(duration_nanos)
                });
            }
            NoteKind::HeapSummary(heap) => self.records.event(schema::HEAP_SUMMARY, ticks, |out| {
                out.long(heap.gc_id.into()).long(1 + u64::from(heap.after_gc));
                out.long(0).long(heap.committed).long(heap.committed).long(heap.reserved).long(heap.reserved);
                out.long(heap.used)
            }),
            NoteKind::Log { level, message } => {
                self.records
                    .event(schema::LOG, ticks, |out| out.long(1 + u64::from(*level).min(4)).string(message));
            }
            &NoteKind::Window { duration_nanos, thread } => {
                let thread = self.thread(thread);
                let began = ticks.wrapping_sub(duration_nanos);
                self.records.event(schema::WINDOW, began, |out| out.long(duration_nanos).long(thread));
            }
            NoteKind::Span { duration_nanos, thread, tag } => {
                let thread = self.thread(*thread);
                let tag = if tag.is_empty() { 0 } else { self.pools.text(schema::STRING, tag).into() };
                let began = ticks.wrapping_sub(*duration_nanos);
                self.records
                    .event(schema::SPAN, began, |out| out.long(*duration_nanos).long(thread).long(tag));
            }
            NoteKind::UserEvent { thread, type_name, data } => {
                const LATIN_1: u64 = 5;
                let thread = self.thread(*thread);
                let event_type = self.pools.text(schema::USER_EVENT_TYPE, type_name).into();
                self.records.event(schema::USER_EVENT, ticks, |out| {
                    out.long(thread)
                        .long(event_type)
                        .long(LATIN_1)
                        .long(data.len() as u64)
                        .extend_from_slice(data);
                    out
                });
            }
            NoteKind::Process(process) => {
                self.records.event(schema::PROCESS_SAMPLE, ticks, |out| process_fields(out, process));
            }
        }
    }
}

fn process_fields<'o>(out: &'o mut Vec<u8>, process: &ProcessSample) -> &'o mut Vec<u8> {
    out.long(process.pid.into()).long(process.parent_pid.into());
    out.string(&process.name).string(&process.command_line).long(process.uid.into()).push(process.state);
    out.long(process.start_millis).float(process.user_seconds).float(process.system_seconds);
    out.float(process.cpu_share).long(process.threads.into());
    out.long(process.virtual_size).long(process.resident_size).long(process.resident_anonymous);
    out.long(process.resident_files).long(process.resident_shared);
    out.long(process.minor_faults)
        .long(process.major_faults)
        .long(process.bytes_read)
        .long(process.bytes_written)
}
