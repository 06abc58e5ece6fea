//! What a JFR file is told at regular times: the CPU load, the heap after a collection, and the busiest processes.

use std::time::{Duration, Instant};

use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os::machine::{self, Processes};
use pyrite_core::os::{clock, usage};
use pyrite_formats::Profile;
use pyrite_formats::model::{CpuUsage, HeapSummary, Note, NoteKind};
use pyrite_options::{Arguments, Jfr};

use super::pauses;

const PERIOD: Duration = Duration::from_secs(1);
/// Readings wait here while the file cannot be written.
const MOST_KEPT: usize = 1 << 14;

pub struct Gauges {
    /// Each has its last reading and the time of it, or is `None` if it is not wanted.
    load: Option<(Instant, Load)>,
    heap: Option<(Instant, u64)>,
    processes: Option<(Instant, Processes)>,
    process_period: Duration,
    keeps_arguments: bool,
    /// Their times count from the epoch.
    notes: Vec<Note>,
}

struct Load {
    process: CpuUsage,
    machine: Option<[u64; 2]>,
}

impl Gauges {
    pub fn start(Arguments { jfr, proc, .. }: &Arguments) -> Self {
        // The JDK's recorder has these two events itself.
        let wants = |part| jfr.options & part == 0 && jfr.sync.is_none();
        let (now, mut processes) = (Instant::now(), proc.map(|_| Processes::default()));
        processes.iter_mut().for_each(|processes| _ = processes.busiest());
        Self {
            load: wants(Jfr::NO_CPU_LOAD).then(|| (now, Load::read())),
            heap: wants(Jfr::NO_HEAP_SUMMARY)
                .then(|| (now.checked_sub(PERIOD).unwrap_or(now), pauses::count())),
            processes: processes.map(|processes| (now, processes)),
            process_period: proc.unwrap_or_default(),
            keeps_arguments: jfr.sensitive,
            notes: Vec::new(),
        }
    }

    /// For each of the worker's ticks.
    pub fn read_if_due(&mut self) {
        let mut kinds = Vec::new();
        if let Some(load) = if_due(&mut self.load, PERIOD) {
            let earlier = std::mem::replace(load, Load::read());
            kinds.push(load.since(&earlier));
        }
        let count = pauses::count();
        if self.heap.is_some_and(|(_, seen)| seen != count)
            && let Some(seen) = if_due(&mut self.heap, PERIOD)
        {
            *seen = count;
            kinds.extend(read_heap(count as u32).map(NoteKind::HeapSummary));
        }
        for mut process in
            if_due(&mut self.processes, self.process_period).map_or(Vec::new(), Processes::busiest)
        {
            if !self.keeps_arguments {
                process.command_line.truncate(process.command_line.find(' ').unwrap_or(usize::MAX));
            }
            kinds.push(NoteKind::Process(process.into()));
        }
        let (time_nanos, room) = (clock::epoch_nanos(), MOST_KEPT - self.notes.len());
        self.notes.extend(kinds.into_iter().take(room).map(|kind| Note { time_nanos, kind }));
    }

    /// Adds the readings since the last call.
    pub fn note(&mut self, profile: &mut Profile) {
        let start = profile.start_nanos;
        let since_start = |note: Note| Note { time_nanos: note.time_nanos.wrapping_sub(start), ..note };
        profile.notes.extend(self.notes.drain(..).map(since_start));
    }
}

fn if_due<T>(gauge: &mut Option<(Instant, T)>, period: Duration) -> Option<&mut T> {
    let (read_at, reading) = gauge.as_mut().filter(|(read_at, _)| read_at.elapsed() >= period)?;
    *read_at = Instant::now();
    Some(reading)
}

impl Load {
    fn read() -> Self {
        Self { process: usage::measure(), machine: machine::cpu_nanos() }
    }

    /// Each share is of all the machine's CPUs.
    fn since(&self, earlier: &Self) -> NoteKind {
        let used = self.process.since(earlier.process);
        let machine = self.machine.zip(earlier.machine);
        let machine = machine.map(|(now, then)| [0, 1].map(|part| now[part].saturating_sub(then[part])));
        let cores = || std::thread::available_parallelism().map_or(1, |count| count.get() as u64);
        let passed = machine.map_or_else(|| used.duration_nanos * cores(), |[_, passed]| passed);
        let share = |nanos: u64| (nanos as f32 / passed.max(1) as f32).min(1.0);
        NoteKind::CpuLoad {
            jvm_user: share(used.user_nanos),
            jvm_system: share(used.system_nanos),
            machine_total: machine.map_or(f32::NAN, |[busy, _]| share(busy)),
        }
    }
}

fn read_heap(gc_id: u32) -> Option<HeapSummary> {
    let vm = Vm::get()?;
    let [committed, used] = vm.heap_size()?;
    let reserved = vm.heap().map_or(0, |heap| heap.end - heap.start).max(committed);
    Some(HeapSummary { gc_id, after_gc: true, committed, reserved, used })
}
