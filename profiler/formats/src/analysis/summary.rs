//! A whole profile at a glance.

use std::fmt;

use serde::Serialize;

use super::findings::{self, Finding};
use super::hot::{self, Section};
use super::stacks::{Measure, Stacks};
use super::units::amount;
use super::{OwnCode, VERSION, share};
use crate::model::{CpuUsage, Event, FrameKind, MemoryAccount, NoteKind, Process, Profile, Series};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub version: u32,
    pub recorded: Recorded,
    pub own: OwnCode,
    pub split: Option<Split>,
    pub findings: Vec<Finding>,
    pub events: Vec<Section>,
    pub memory: Option<MemoryAccount>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recorded {
    #[serde(flatten)]
    pub process: Process,
    pub start_millis: u64,
    pub duration_millis: u64,
    pub cores_used: Option<f64>,
    pub has_only_leaks: bool,
}

/// Shares of the CPU time. The first four add up to 1, and the kernel has its share of each.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Split {
    pub application: f64,
    pub gc: f64,
    pub jit: f64,
    pub other: f64,
    pub kernel: Option<f64>,
}

pub fn summarise(stacks: &Stacks) -> Summary {
    let profile = stacks.profile;
    let all: Vec<_> = stacks.view.series(profile).collect();
    let mut summary = Summary {
        version: VERSION,
        recorded: Recorded::of(profile),
        own: stacks.own.clone(),
        split: cpu_series(stacks).and_then(|series| split(stacks, series)),
        findings: Vec::new(),
        events: all.into_iter().map(|series| hot::section(stacks, series)).collect(),
        memory: profile.memory,
    };
    summary.findings = findings::find(stacks, &summary);
    summary
}

impl Recorded {
    pub fn of(profile: &Profile) -> Self {
        // The spans of several processes overlap.
        let measured = usage(profile).filter(|_| profile.process.pid != 0);
        let measured =
            measured.map(|usage| (usage.user_nanos as f64 + usage.system_nanos as f64, usage.duration_nanos));
        let cpu =
            profile.series.iter().find(|series| series.event == Event::Cpu && !series.engine.is_empty());
        let sampled = cpu.map(|series| {
            (series.samples.iter().map(|sample| sample.weight as f64).sum(), profile.duration_nanos)
        });
        Self {
            process: profile.process.clone(),
            start_millis: profile.start_nanos / 1_000_000,
            duration_millis: profile.duration_nanos / 1_000_000,
            cores_used: measured
                .or(sampled)
                .filter(|used| used.1 > 0)
                .map(|(used, elapsed)| share(used, elapsed as f64)),
            has_only_leaks: profile.has_only_leaks,
        }
    }
}

/// Empty if nothing is known.
impl fmt::Display for Recorded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let process = &self.process;
        let of_all = if process.cores > 0 { format!(" of {}", process.cores) } else { String::new() };
        let parts = [
            (!process.application.is_empty()).then(|| process.application.clone()),
            (process.pid > 0).then(|| format!("pid {}", process.pid)),
            (!process.host.is_empty()).then(|| format!("on {}", process.host)),
            (!process.jdk.is_empty()).then(|| format!("JDK {}", process.jdk)),
            (self.duration_millis > 0).then(|| amount(self.duration_millis as f64 * 1e6, "ns")),
            self.cores_used.map(|used| format!("{used:.2}{of_all} cores used")),
        ];
        out.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

pub(super) fn usage(profile: &Profile) -> Option<CpuUsage> {
    let readings = profile.notes.iter().filter_map(|note| match note.kind {
        NoteKind::CpuUsage(usage) => Some(usage),
        _ => None,
    });
    readings.reduce(CpuUsage::plus)
}

/// Collapsed stacks do not say what they count, and most count CPU time.
pub(super) fn cpu_series<'a>(stacks: &Stacks<'a>) -> Option<&'a Series> {
    let is_untyped = |series: &Series| series.event == Event::Counter && series.name.is_empty();
    stacks.view.series(stacks.profile).find(|series| series.event == Event::Cpu || is_untyped(series))
}

fn split(stacks: &Stacks, series: &Series) -> Option<Split> {
    let (measure, mut by_work, mut in_kernel) = (Measure::of(series), [0.0; 4], 0.0);
    for sample in stacks.samples(series) {
        by_work[stacks.node(sample.stack).work as usize] += measure.amount(sample);
        if stacks.profile.frames(sample.stack).next().is_some_and(|leaf| leaf.kind == FrameKind::Kernel) {
            in_kernel += measure.amount(sample);
        }
    }
    let whole: f64 = by_work.iter().sum();
    let [other, application, gc, jit] = by_work.map(|amount| share(amount, whole));
    let measured = usage(stacks.profile).filter(|_| !stacks.view.has_filters());
    let measured = measured
        .map(|usage| share(usage.system_nanos as f64, usage.user_nanos as f64 + usage.system_nanos as f64));
    let kernel = if in_kernel > 0.0 { Some(share(in_kernel, whole)) } else { measured };
    // The JDK's own recorder sees nothing but Java threads.
    let sees_jvm = !series.engine.is_empty() || gc + jit > 0.0;
    (sees_jvm && application + gc + jit > 0.0).then_some(Split { application, gc, jit, other, kernel })
}
