//! What a recording holds besides samples.

use crate::model::{Event, ThreadId};

/// The process that was recorded. A part that is unknown is empty or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Process {
    /// The main class, the jar or the program.
    pub application: String,
    pub pid: u64,
    pub host: String,
    pub jdk: String,
    /// Those that it may use.
    pub cores: u32,
}

impl Process {
    /// The main class or the jar's name, from the property `sun.java.command`. Arguments may be secret.
    pub fn application_of(command: &str) -> String {
        let program = command.split(' ').next().unwrap_or_default();
        program.rsplit(['/', '\\']).next().unwrap_or_default().to_owned()
    }
}

/// The CPU time of a process, and the limit of its cgroup, over a span of time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CpuUsage {
    pub duration_nanos: u64,
    pub user_nanos: u64,
    pub system_nanos: u64,
    /// The scheduler's periods in which the cgroup ran, and those in which it used up its quota.
    pub periods: u64,
    pub throttled_periods: u64,
    /// Thousandths of a core; 0 without a limit.
    pub limit_millicores: u64,
}

impl CpuUsage {
    pub fn plus(self, later: Self) -> Self {
        self.combine(later, u64::saturating_add)
    }

    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            duration_nanos: operation(self.duration_nanos, other.duration_nanos),
            user_nanos: operation(self.user_nanos, other.user_nanos),
            system_nanos: operation(self.system_nanos, other.system_nanos),
            periods: operation(self.periods, other.periods),
            throttled_periods: operation(self.throttled_periods, other.throttled_periods),
            limit_millicores: self.limit_millicores.max(other.limit_millicores),
        }
    }
}

/// Facts that hold for a whole recording. An empty string or list is left out of the output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Environment {
    /// The profiler's name and version.
    pub recorder: String,
    /// The path of the file.
    pub destination: String,
    /// Added to, or overriding, the settings that the series imply (`event`, `engine`, `interval`, ...).
    pub settings: Vec<Setting>,
    pub os_version: String,
    pub cpu_name: String,
    pub cpu_description: String,
    pub hardware_threads: u32,
    pub jvm_name: String,
    pub jvm_version: String,
    pub jvm_arguments: String,
    pub jvm_flags: String,
    pub java_arguments: String,
    /// Milliseconds since the Unix epoch.
    pub jvm_start_millis: u64,
    pub pid: u64,
    pub system_properties: Vec<(String, String)>,
    /// Path, base address and top address.
    pub native_libraries: Vec<(String, u64, u64)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setting {
    /// `None` for a setting of the whole recording.
    pub event: Option<Event>,
    pub name: String,
    pub value: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    /// Nanoseconds since [`Profile::start_nanos`](crate::Profile::start_nanos) at which it happened or,
    /// if it has a duration, ended.
    pub time_nanos: u64,
    pub kind: NoteKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NoteKind {
    /// Shares of the whole machine, from 0 to 1.
    CpuLoad {
        jvm_user: f32,
        jvm_system: f32,
        machine_total: f32,
    },
    CpuUsage(CpuUsage),
    /// The collector had stopped the application.
    GcPause {
        duration_nanos: u64,
    },
    HeapSummary(HeapSummary),
    /// `level` runs from 0 (trace) to 4 (error).
    Log {
        level: u8,
        message: String,
    },
    /// The time between the `begin` and `end` functions.
    Window {
        duration_nanos: u64,
        thread: Option<ThreadId>,
    },
    Span {
        duration_nanos: u64,
        thread: Option<ThreadId>,
        tag: String,
    },
    UserEvent {
        thread: Option<ThreadId>,
        type_name: String,
        data: Vec<u8>,
    },
    Process(Box<ProcessSample>),
}

impl NoteKind {
    /// The place for its thread, if it is of a kind that has one.
    pub fn thread_mut(&mut self) -> Option<&mut Option<ThreadId>> {
        match self {
            Self::Window { thread, .. } | Self::Span { thread, .. } | Self::UserEvent { thread, .. } => {
                Some(thread)
            }
            _ => None,
        }
    }

    /// The length of what the application gave it.
    pub fn text_bytes(&self) -> usize {
        match self {
            Self::Span { tag, .. } => tag.len(),
            Self::UserEvent { type_name, data, .. } => type_name.len() + data.len(),
            _ => 0,
        }
    }
}

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct HeapSummary {
    pub gc_id: u32,
    pub after_gc: bool,
    pub committed: u64,
    pub reserved: u64,
    pub used: u64,
}

/// One process of the machine. Sizes are in bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProcessSample {
    pub pid: u32,
    pub parent_pid: u32,
    pub name: String,
    pub command_line: String,
    pub uid: u32,
    /// The letter that `ps` shows.
    pub state: u8,
    /// Milliseconds since the Unix epoch.
    pub start_millis: u64,
    pub user_seconds: f32,
    pub system_seconds: f32,
    /// 1 is one whole CPU.
    pub cpu_share: f32,
    pub threads: u32,
    pub virtual_size: u64,
    pub resident_size: u64,
    pub resident_anonymous: u64,
    pub resident_files: u64,
    pub resident_shared: u64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

/// By how many bytes resident memory has grown, and where.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemoryAccount {
    pub total: i64,
    pub java_heap: i64,
    /// Compiled code, classes and the collector's tables.
    pub jvm: i64,
    pub malloc: i64,
    pub mappings: i64,
    pub stacks: i64,
    pub profiler: i64,
}

impl MemoryAccount {
    /// The parts by their names, and last what they leave.
    pub fn lines(&self) -> [(&'static str, i64); 7] {
        let explained = self.java_heap + self.jvm + self.malloc + self.mappings + self.stacks + self.profiler;
        [
            ("Java heap", self.java_heap),
            ("The JVM's own", self.jvm),
            ("malloc and new", self.malloc),
            ("Mappings", self.mappings),
            ("Thread stacks", self.stacks),
            ("Pyrite's own", self.profiler),
            ("Unexplained", self.total - explained),
        ]
    }
}
