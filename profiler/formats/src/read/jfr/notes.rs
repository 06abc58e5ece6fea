//! The events of a chunk that are not samples: what was recorded, its CPU time, and the collector's pauses.

use rustc_hash::FxHashMap;

use super::chunk::Header;
use super::metadata::{Field, Metadata, Plan, Values};
use super::pools::Pools;
use crate::model::{CpuUsage, Note, NoteKind, Process};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Jvm,
    Cpus,
    CpuUsage,
    GcPause,
}

/// What such an event says.
pub(super) enum Fact {
    /// As [`crate::jfr::process_settings`] would have put it.
    Settings(Vec<(&'static str, String)>),
    /// Its time is since the epoch.
    Note(Note),
}

impl Kind {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "jdk.JVMInformation" => Self::Jvm,
            "jdk.CPUInformation" => Self::Cpus,
            "profiler.CpuUsage" => Self::CpuUsage,
            "profiler.GcPause" | "jdk.GCPhasePause" => Self::GcPause,
            _ => return None,
        })
    }

    pub fn plan<'m>(metadata: &'m Metadata, fields: &'m [Field]) -> Plan<'m> {
        let numbers = [
            "startTime",
            "duration",
            "userTime|pid|hwThreads",
            "systemTime",
            "periods",
            "throttledPeriods",
            "limitMillicores",
        ];
        Plan::new(metadata, fields, &numbers, &["jvmVersion", "javaArguments"])
    }

    pub fn read(self, values: &Values, header: Header, pools: &Pools) -> Fact {
        let [start, duration, first, system_nanos, periods, throttled_periods, limit_millicores, ..] =
            values.numbers;
        let duration_nanos = header.nanos(duration).max(0) as u64;
        let note =
            |kind| Fact::Note(Note { time_nanos: header.time(start).saturating_add(duration_nanos), kind });
        match self {
            Self::Jvm => {
                let [version, command] = values.texts.map(|text| pools.text(text));
                // The JDK's own is a sentence, with the version in its last parentheses before the date.
                let in_sentence = version.split_once("JRE (").and_then(|(_, rest)| rest.split(')').next());
                let jdk = in_sentence.unwrap_or(&version).to_owned();
                Fact::Settings(vec![
                    ("jdk", jdk),
                    ("application", Process::application_of(&command)),
                    ("pid", first.to_string()),
                ])
            }
            Self::Cpus => Fact::Settings(vec![("cores", first.to_string())]),
            Self::CpuUsage => note(NoteKind::CpuUsage(CpuUsage {
                duration_nanos,
                user_nanos: first,
                system_nanos,
                periods,
                throttled_periods,
                limit_millicores,
            })),
            Self::GcPause => note(NoteKind::GcPause { duration_nanos }),
        }
    }
}

pub(super) fn process(settings: &FxHashMap<String, String>) -> Process {
    let text = |name: &str| settings.get(name).cloned().unwrap_or_default();
    Process {
        application: text("application"),
        pid: text("pid").parse().unwrap_or(0),
        host: text("host"),
        jdk: text("jdk"),
        cores: text("cores").parse().unwrap_or(0),
    }
}

/// A recorder that tells its CPU time tells the pauses too. If there was none, its live objects are mostly garbage.
pub(super) fn has_never_collected(notes: &[Note]) -> bool {
    notes.iter().any(|note| matches!(note.kind, NoteKind::CpuUsage(_)))
        && !notes.iter().any(|note| matches!(note.kind, NoteKind::GcPause { .. }))
}

/// With `jfrsync`, the JDK and the profiler each tell of the same pause.
pub(super) fn drop_repeated_pauses(notes: &mut Vec<Note>) {
    notes.sort_by_key(|note| note.time_nanos);
    let mut last_end = None;
    notes.retain(|note| match note.kind {
        NoteKind::GcPause { duration_nanos } => last_end
            .replace(note.time_nanos)
            .is_none_or(|end| note.time_nanos.saturating_sub(duration_nanos) >= end),
        _ => true,
    });
}
