//! The load of the machine, and its busiest processes.

use std::time::Instant;

use procfs::process::{Process, Stat};
use procfs::{Current, CurrentSI, KernelStats, Meminfo};
use pyrite_formats::model::ProcessSample;
use rustc_hash::FxHashMap;

/// Of one CPU, or of the machine's memory.
const LEAST_SHARE: f32 = 0.05;

/// The time that all CPUs were busy, and that which has passed on them.
pub fn cpu_nanos() -> Option<[u64; 2]> {
    let time = KernelStats::current().ok()?.total;
    let stolen: u64 = [time.irq, time.softirq, time.steal].into_iter().flatten().sum();
    let busy = time.user + time.nice + time.system + stolen;
    Some(
        [busy, busy + time.idle + time.iowait.unwrap_or(0)]
            .map(|ticks| ticks.wrapping_mul(1_000_000_000 / procfs::ticks_per_second())),
    )
}

#[derive(Default)]
pub struct Processes {
    /// At the last look, by pid and start time.
    ticks: FxHashMap<(i32, u64), u64>,
    looked: Option<Instant>,
}

impl Processes {
    /// Those that are large, or have been busy since the last call. The first call finds none.
    pub fn busiest(&mut self) -> Vec<ProcessSample> {
        let (earlier, since) = (std::mem::take(&mut self.ticks), self.looked.replace(Instant::now()));
        let passed = since.map(|since| since.elapsed().as_secs_f32() * procfs::ticks_per_second() as f32);
        let memory = Meminfo::current().map_or(u64::MAX, |memory| memory.mem_total);
        let sample = |process: Process| {
            let stat = process.stat().ok()?;
            let (key, ticks) = ((stat.pid, stat.starttime), stat.utime + stat.stime);
            self.ticks.insert(key, ticks);
            let cpu_share = ticks.saturating_sub(earlier.get(&key).copied().unwrap_or(0)) as f32 / passed?;
            let memory_share = (stat.rss * procfs::page_size()) as f32 / memory as f32;
            (cpu_share.max(memory_share) > LEAST_SHARE).then(|| describe(&process, stat, cpu_share))?
        };
        procfs::process::all_processes().into_iter().flatten().flatten().filter_map(sample).collect()
    }
}

/// Reading `cmdline` waits for the lock on that process's memory map, so it is read of these few alone.
fn describe(process: &Process, stat: Stat, cpu_share: f32) -> Option<ProcessSample> {
    let (status, io) = (process.status().ok()?, process.io().ok());
    let (bytes, per_second) = (|kib: Option<u64>| kib.unwrap_or(0) << 10, procfs::ticks_per_second());
    Some(ProcessSample {
        pid: stat.pid as u32,
        parent_pid: stat.ppid as u32,
        command_line: process.cmdline().unwrap_or_default().join(" "),
        uid: status.ruid,
        state: stat.state as u8,
        start_millis: procfs::boot_time_secs().ok()? * 1000 + stat.starttime * 1000 / per_second,
        user_seconds: stat.utime as f32 / per_second as f32,
        system_seconds: stat.stime as f32 / per_second as f32,
        cpu_share,
        threads: stat.num_threads as u32,
        virtual_size: stat.vsize,
        resident_size: bytes(status.vmrss),
        resident_anonymous: bytes(status.rssanon),
        resident_files: bytes(status.rssfile),
        resident_shared: bytes(status.rssshmem),
        minor_faults: stat.minflt,
        major_faults: stat.majflt,
        bytes_read: io.map_or(0, |io| io.read_bytes),
        bytes_written: io.map_or(0, |io| io.write_bytes),
        name: stat.comm,
    })
}
