//! The one model that the library and every reader produce, and that every writer consumes.
//!
//! Tables refer to each other by index. Build values with `..Default::default()`, so that a new
//! field breaks no caller.

pub use crate::telemetry::{
    CpuUsage, Environment, HeapSummary, MemoryAccount, Note, NoteKind, Process, ProcessSample, Setting,
};

/// Samples of one or more events over one span of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// Nanoseconds since the Unix epoch; 0 if unknown.
    pub start_nanos: u64,
    pub duration_nanos: u64,
    /// What the times of the samples are rounded down to; `None` if they have no times.
    pub time_step_nanos: Option<u64>,
    pub process: Process,
    pub methods: Vec<Method>,
    /// A prefix tree in which a parent precedes its children. One stack may appear twice.
    pub stacks: Vec<StackNode>,
    pub threads: Vec<Thread>,
    /// Allocated and locked classes in JFR's spelling: `java/lang/String`, `[B`, `[Ljava/lang/Object;`.
    pub classes: Vec<String>,
    pub contexts: Vec<Context>,
    pub series: Vec<Series>,
    /// Events that are not samples.
    pub notes: Vec<Note>,
    /// The native allocations are only those that were never freed.
    pub has_only_leaks: bool,
    /// Of a report of native leaks.
    pub memory: Option<MemoryAccount>,
}

/// An index into [`Profile::methods`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MethodId(pub u32);

/// An index into [`Profile::stacks`]: the stack that ends with that node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StackId(pub u32);

/// An index into [`Profile::threads`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadId(pub u32);

/// An index into [`Profile::classes`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClassId(pub u32);

/// An index into [`Profile::contexts`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContextId(pub u32);

/// A Java method, a native function, a JVM stub or a marker.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Method {
    /// Java: the class, with slashes. Native: the library's base name. Otherwise empty.
    pub owner: String,
    /// Demangled, without parameters. A marker's name has no brackets.
    pub name: String,
    /// Java: the descriptor. C++: the parameter list that follows the name. Otherwise empty.
    pub signature: String,
    /// Java access flags.
    pub modifiers: u16,
}

/// How a frame's code was running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FrameKind {
    Interpreted,
    /// Compiled by C2 or Graal, or a native method's wrapper.
    Compiled,
    Inlined,
    /// A C or Rust function, or a JVM stub.
    #[default]
    Native,
    Cpp,
    Kernel,
    C1Compiled,
    /// Not code: says why a stack is cut or missing. Shown in brackets, as in `[truncated]`.
    Marker,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    pub method: MethodId,
    pub kind: FrameKind,
    /// 0 if unknown.
    pub line: u32,
    pub bytecode_index: u32,
    /// Its code was compiled without exact tables, so the sample may belong to a method that is inlined nearby.
    pub is_inexact: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StackNode {
    /// The caller; `None` at the root.
    pub parent: Option<StackId>,
    pub frame: Frame,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    /// The operating system's id; 0 for a virtual thread that is not mounted.
    pub os_id: u64,
    /// Empty if unknown.
    pub name: String,
    /// `None` for a thread that runs no Java. A carrier may have that of the virtual thread that it ran.
    pub java_id: Option<u64>,
}

/// What the application was working on when a sample was taken.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context {
    pub labels: Vec<(String, String)>,
    /// 0 outside a span.
    pub span_id: u64,
    pub span_name: String,
    /// 0 outside a trace.
    pub trace_id: u128,
}

/// The samples of one event.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    pub event: Event,
    /// The event as the user names it: `cpu`, `itimer`, `alloc`, `cache-misses`.
    pub name: String,
    /// What took the samples: `perf_events`, `ctimer`, `itimer`, `wall`.
    pub engine: String,
    /// The mean weight between samples; 0 if every occurrence was recorded.
    pub interval: u64,
    /// Samples that were due but could not be recorded.
    pub lost: u64,
    /// Counts and weights are in units of ten to the minus this. Not 0 only for fractional collapsed input.
    pub decimals: u8,
    pub samples: Vec<Sample>,
}

/// What was sampled, which fixes the unit of [`Sample::weight`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Event {
    /// Nanoseconds on a CPU.
    #[default]
    Cpu,
    /// Nanoseconds of elapsed time.
    Wall,
    /// Occurrences of a perf event.
    Counter,
    /// Bytes allocated in the Java heap.
    Allocation,
    /// Bytes of Java objects not yet collected.
    LiveObject,
    /// Nanoseconds spent waiting for a Java lock.
    Lock,
    /// Bytes from `malloc` and its kin.
    Malloc,
    /// Calls of `free`, which have an address but no stack or weight.
    Free,
    /// Nanoseconds spent waiting for a pthread lock.
    NativeLock,
    /// Calls of a Java method.
    MethodCall,
    /// Nanoseconds spent in a Java method.
    MethodTrace,
    /// Nanoseconds that other threads waited for a Java lock, while this stack held it.
    LockHolder,
}

/// One observation, or the sum of several that differ only in time and detail.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub stack: Option<StackId>,
    pub thread: Option<ThreadId>,
    /// The class that was allocated or locked.
    pub class: Option<ClassId>,
    pub context: Option<ContextId>,
    /// Nanoseconds since [`Profile::start_nanos`] at which it happened or, if it took time, ended; 0 in a sum.
    pub time_nanos: u64,
    /// The number of observations that this stands for.
    pub count: u64,
    /// The estimated true total of all `count` observations, in the event's unit.
    pub weight: u64,
    pub detail: Detail,
}

/// What only some events know about a sample. A sum keeps the variant and zeroes its numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Detail {
    #[default]
    None,
    /// A wall sample of a thread that was running, or ready to.
    Runnable,
    /// A wall sample of a thread that was blocked.
    Sleeping,
    Object {
        size: u64,
        outside_tlab: bool,
    },
    /// An object that had outlived a collection, and was still alive when a report was made. A sum keeps its numbers.
    Survivor {
        size: u64,
        age_nanos: u64,
    },
    MonitorEnter {
        duration_nanos: u64,
        address: u64,
        previous_owner: Option<ThreadId>,
    },
    Park {
        duration_nanos: u64,
        timeout_nanos: u64,
        address: u64,
    },
    NativeMemory {
        address: u64,
        size: u64,
    },
    /// A wait for a native lock, or a traced call (address 0).
    Timed {
        duration_nanos: u64,
        address: u64,
    },
    /// A call at a breakpoint, which weighs as much as this argument. No profile keeps it.
    Argument(u64),
}

impl Event {
    pub const ALL: [Event; 12] = [
        Event::Cpu,
        Event::Wall,
        Event::Counter,
        Event::Allocation,
        Event::LiveObject,
        Event::Lock,
        Event::Malloc,
        Event::Free,
        Event::NativeLock,
        Event::MethodCall,
        Event::MethodTrace,
        Event::LockHolder,
    ];

    /// The unit of a weight, as the text output spells it.
    pub fn unit(self) -> &'static str {
        match self {
            Event::Cpu
            | Event::Wall
            | Event::Lock
            | Event::LockHolder
            | Event::NativeLock
            | Event::MethodTrace => "ns",
            Event::Allocation | Event::LiveObject | Event::Malloc => "bytes",
            Event::MethodCall | Event::Free => "calls",
            Event::Counter => "total",
        }
    }

    /// The word that selects the event in options and in stored pages.
    pub fn keyword(self) -> &'static str {
        match self {
            Event::Cpu => "cpu",
            Event::Wall => "wall",
            Event::Counter => "counter",
            Event::Allocation => "alloc",
            Event::LiveObject => "live",
            Event::Lock => "lock",
            Event::Malloc => "nativemem",
            Event::Free => "free",
            Event::NativeLock => "nativelock",
            Event::MethodCall => "calls",
            Event::MethodTrace => "trace",
            Event::LockHolder => "holders",
        }
    }
}

impl Detail {
    /// As a sum keeps it.
    pub fn without_numbers(self) -> Detail {
        match self {
            Detail::Object { outside_tlab, .. } => Detail::Object { size: 0, outside_tlab },
            Detail::MonitorEnter { .. } => {
                Detail::MonitorEnter { duration_nanos: 0, address: 0, previous_owner: None }
            }
            Detail::Park { .. } => Detail::Park { duration_nanos: 0, timeout_nanos: 0, address: 0 },
            Detail::NativeMemory { .. } => Detail::NativeMemory { address: 0, size: 0 },
            Detail::Timed { .. } => Detail::Timed { duration_nanos: 0, address: 0 },
            Detail::Argument(_) => Detail::None,
            Detail::None | Detail::Runnable | Detail::Sleeping | Detail::Survivor { .. } => self,
        }
    }
}

impl Thread {
    pub fn is_virtual(&self) -> bool {
        self.os_id == 0 && self.java_id.is_some()
    }

    /// The id to show. A virtual thread has none but Java's.
    pub fn id(&self) -> u64 {
        self.java_id.filter(|_| self.os_id == 0).unwrap_or(self.os_id)
    }
}

impl FrameKind {
    pub fn is_java(self) -> bool {
        matches!(self, Self::Interpreted | Self::Compiled | Self::Inlined | Self::C1Compiled)
    }
}

impl Series {
    /// Whether the two measure the same thing.
    pub fn is_like(&self, other: &Series) -> bool {
        self.event == other.event && (self.event != Event::Counter || self.name == other.name)
    }

    /// Collapsed stacks have one number, which serves as both count and weight.
    pub fn has_weights(&self) -> bool {
        self.samples.iter().any(|sample| sample.weight != sample.count)
    }

    /// Like [`Self::display_name`], but empty for stacks that do not say what they count.
    pub fn stored_name(&self) -> &str {
        if self.event == Event::Counter { &self.name } else { self.display_name() }
    }

    /// The name that the user gave the event, or else its keyword.
    pub fn display_name(&self) -> &str {
        if self.name.is_empty() { self.event.keyword() } else { &self.name }
    }
}

impl Profile {
    /// The frames of a stack, leaf first.
    pub fn frames(&self, stack: Option<StackId>) -> impl Iterator<Item = Frame> + '_ {
        let node = |id: Option<StackId>| self.stacks.get(id?.0 as usize);
        std::iter::successors(node(stack), move |child| node(child.parent)).map(|node| node.frame)
    }

    pub fn method(&self, id: MethodId) -> &Method {
        &self.methods[id.0 as usize]
    }
}
