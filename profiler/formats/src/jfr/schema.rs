//! The types that a recording declares. async-profiler's converter reads fields by position, so their
//! order is fixed, and it does not skip fields that it does not know.

pub(super) const STRING: u64 = 20;
pub(super) const CLASS: u64 = 21;
pub(super) const THREAD: u64 = 22;
pub(super) const FRAME_TYPE: u64 = 24;
pub(super) const THREAD_STATE: u64 = 25;
pub(super) const STACK_TRACE: u64 = 26;
pub(super) const METHOD: u64 = 28;
pub(super) const PACKAGE: u64 = 29;
pub(super) const SYMBOL: u64 = 30;
pub(super) const GC_WHEN: u64 = 32;
pub(super) const LOG_LEVEL: u64 = 33;
pub(super) const USER_EVENT_TYPE: u64 = 34;

pub(super) const EXECUTION_SAMPLE: u64 = 101;
pub(super) const ALLOCATION_IN_NEW_TLAB: u64 = 102;
pub(super) const ALLOCATION_OUTSIDE_TLAB: u64 = 103;
pub(super) const MONITOR_ENTER: u64 = 104;
pub(super) const THREAD_PARK: u64 = 105;
pub(super) const CPU_LOAD: u64 = 106;
pub(super) const ACTIVE_RECORDING: u64 = 107;
pub(super) const ACTIVE_SETTING: u64 = 108;
pub(super) const OS_INFORMATION: u64 = 109;
pub(super) const CPU_INFORMATION: u64 = 110;
pub(super) const JVM_INFORMATION: u64 = 111;
pub(super) const SYSTEM_PROPERTY: u64 = 112;
pub(super) const NATIVE_LIBRARY: u64 = 113;
pub(super) const HEAP_SUMMARY: u64 = 114;
pub(super) const METHOD_TRACE: u64 = 115;
pub(super) const LOG: u64 = 116;
pub(super) const WINDOW: u64 = 117;
pub(super) const LIVE_OBJECT: u64 = 118;
pub(super) const WALL_CLOCK_SAMPLE: u64 = 119;
pub(super) const MALLOC: u64 = 120;
pub(super) const FREE: u64 = 121;
pub(super) const NATIVE_LOCK: u64 = 122;
pub(super) const SPAN: u64 = 123;
pub(super) const USER_EVENT: u64 = 124;
pub(super) const PROCESS_SAMPLE: u64 = 125;
pub(super) const LOST_SAMPLES: u64 = 126;
pub(super) const LOCK_HOLDER: u64 = 127;
pub(super) const CPU_USAGE: u64 = 128;
pub(super) const GC_PAUSE: u64 = 129;

/// Fields are separated by spaces, each `name:type` or `name:type:meaning`. A type is the last part of
/// its name, then `*` if it is pooled or `[]` if it is an array.
pub(super) struct Type {
    pub id: u64,
    pub name: &'static str,
    /// Of an event: the categories, then the label, separated by `/`.
    pub path: &'static str,
    pub fields: &'static str,
}

const fn value(id: u64, name: &'static str, fields: &'static str) -> Type {
    Type { id, name, path: "", fields }
}

const fn event(id: u64, name: &'static str, path: &'static str, fields: &'static str) -> Type {
    Type { id, name, path, fields }
}

/// What Pyroscope reads of a sample's context.
pub(super) const CONTEXT_FIELDS: &str =
    "contextId:long spanId:long spanName:long traceIdHi:long traceIdLo:long";
pub(super) const EVENTS_WITH_CONTEXT: [u64; 5] =
    [EXECUTION_SAMPLE, WALL_CLOCK_SAMPLE, ALLOCATION_IN_NEW_TLAB, ALLOCATION_OUTSIDE_TLAB, MONITOR_ENTER];

#[rustfmt::skip]
pub(super) const VALUES: &[Type] = &[
    value(4, "boolean", ""),
    value(5, "char", ""),
    value(6, "float", ""),
    value(7, "double", ""),
    value(8, "byte", ""),
    value(9, "short", ""),
    value(10, "int", ""),
    value(11, "long", ""),
    value(STRING, "java.lang.String", ""),
    value(CLASS, "java.lang.Class", "classLoader:ClassLoader* name:Symbol* package:Package* modifiers:int"),
    value(THREAD, "java.lang.Thread", "osName:String osThreadId:long javaName:String javaThreadId:long"),
    value(23, "jdk.types.ClassLoader", "type:Class* name:Symbol*"),
    value(FRAME_TYPE, "jdk.types.FrameType", "description:String"),
    value(THREAD_STATE, "jdk.types.ThreadState", "name:String"),
    value(STACK_TRACE, "jdk.types.StackTrace", "truncated:boolean frames:StackFrame[]"),
    value(27, "jdk.types.StackFrame", "method:Method* lineNumber:int bytecodeIndex:int type:FrameType*"),
    value(METHOD, "jdk.types.Method", "type:Class* name:Symbol* descriptor:Symbol* modifiers:int hidden:boolean"),
    value(PACKAGE, "jdk.types.Package", "name:Symbol*"),
    value(SYMBOL, "jdk.types.Symbol", "string:String"),
    value(31, "jdk.types.VirtualSpace",
        "start:long:address committedEnd:long:address committedSize:long:bytes reservedEnd:long:address \
         reservedSize:long:bytes"),
    value(GC_WHEN, "jdk.types.GCWhen", "when:String"),
    value(LOG_LEVEL, "profiler.types.LogLevel", "name:String"),
    value(USER_EVENT_TYPE, "profiler.types.UserEventType", "name:String"),
];

#[rustfmt::skip]
pub(super) const ANNOTATIONS: &[Type] = &[
    value(201, "jdk.jfr.Label", "value:String"),
    value(202, "jdk.jfr.Category", "value:String[]"),
    value(203, "jdk.jfr.ContentType", ""),
    value(204, "jdk.jfr.Timestamp", "value:String"),
    value(205, "jdk.jfr.Timespan", "value:String"),
    value(206, "jdk.jfr.DataAmount", "value:String"),
    value(207, "jdk.jfr.MemoryAddress", ""),
    value(208, "jdk.jfr.Unsigned", ""),
    value(209, "jdk.jfr.Percentage", ""),
];

/// Each also has `startTime` before these fields.
#[rustfmt::skip]
pub(super) const EVENTS: &[Type] = &[
    event(EXECUTION_SAMPLE, "jdk.ExecutionSample", "Java Virtual Machine/Profiling/Method Profiling Sample",
        "sampledThread:Thread* stackTrace:StackTrace* state:ThreadState*"),
    event(ALLOCATION_IN_NEW_TLAB, "jdk.ObjectAllocationInNewTLAB", "Java Application/Allocation in new TLAB",
        "eventThread:Thread* stackTrace:StackTrace* objectClass:Class* allocationSize:long:bytes tlabSize:long:bytes"),
    event(ALLOCATION_OUTSIDE_TLAB, "jdk.ObjectAllocationOutsideTLAB", "Java Application/Allocation outside TLAB",
        "eventThread:Thread* stackTrace:StackTrace* objectClass:Class* allocationSize:long:bytes"),
    event(MONITOR_ENTER, "jdk.JavaMonitorEnter", "Java Application/Java Monitor Blocked",
        "duration:long:ticks eventThread:Thread* stackTrace:StackTrace* monitorClass:Class* previousOwner:Thread* \
         address:long:address"),
    event(THREAD_PARK, "jdk.ThreadPark", "Java Application/Java Thread Park",
        "duration:long:ticks eventThread:Thread* stackTrace:StackTrace* parkedClass:Class* timeout:long:nanos \
         until:long:date address:long:address"),
    event(CPU_LOAD, "jdk.CPULoad", "Operating System/Processor/CPU Load",
        "jvmUser:float:share jvmSystem:float:share machineTotal:float:share"),
    event(ACTIVE_RECORDING, "jdk.ActiveRecording", "Flight Recorder/Recording",
        "id:long name:String destination:String maxAge:long:millis maxSize:long:bytes recordingStart:long:date \
         recordingDuration:long:millis"),
    event(ACTIVE_SETTING, "jdk.ActiveSetting", "Flight Recorder/Recording Setting", "id:long name:String value:String"),
    event(OS_INFORMATION, "jdk.OSInformation", "Operating System/OS Information", "osVersion:String"),
    event(CPU_INFORMATION, "jdk.CPUInformation", "Operating System/Processor/CPU Information",
        "cpu:String description:String sockets:int:unsigned cores:int:unsigned hwThreads:int:unsigned"),
    event(JVM_INFORMATION, "jdk.JVMInformation", "Java Virtual Machine/JVM Information",
        "jvmName:String jvmVersion:String jvmArguments:String jvmFlags:String javaArguments:String \
         jvmStartTime:long:date pid:long"),
    event(SYSTEM_PROPERTY, "jdk.InitialSystemProperty", "Java Virtual Machine/Initial System Property",
        "key:String value:String"),
    event(NATIVE_LIBRARY, "jdk.NativeLibrary", "Java Virtual Machine/Runtime/Native Library",
        "name:String baseAddress:long:address topAddress:long:address"),
    event(HEAP_SUMMARY, "jdk.GCHeapSummary", "Java Virtual Machine/GC/Heap/Heap Summary",
        "gcId:int:unsigned when:GCWhen* heapSpace:VirtualSpace heapUsed:long:bytes"),
    event(METHOD_TRACE, "jdk.MethodTrace", "Java Virtual Machine/Method Tracing/Method Trace",
        "duration:long:ticks eventThread:Thread* stackTrace:StackTrace* method:Method*"),
    event(LOG, "profiler.Log", "Profiler/Log Message", "level:LogLevel* message:String"),
    event(WINDOW, "profiler.Window", "Profiler/Profiling Window", "duration:long:ticks eventThread:Thread*"),
    event(LIVE_OBJECT, "profiler.LiveObject", "Java Application/Live Object",
        "eventThread:Thread* stackTrace:StackTrace* objectClass:Class* allocationSize:long:bytes allocationTime:long:time"),
    event(WALL_CLOCK_SAMPLE, "profiler.WallClockSample", "Java Virtual Machine/Profiling/Wall Clock Sample",
        "sampledThread:Thread* stackTrace:StackTrace* state:ThreadState* samples:int timeSpan:long:ticks"),
    event(MALLOC, "profiler.Malloc", "Java Virtual Machine/Native Memory/malloc",
        "eventThread:Thread* stackTrace:StackTrace* address:long:address size:long:bytes"),
    event(FREE, "profiler.Free", "Java Virtual Machine/Native Memory/free",
        "eventThread:Thread* stackTrace:StackTrace* address:long:address"),
    event(NATIVE_LOCK, "profiler.NativeLock", "Java Virtual Machine/Runtime/Native Lock",
        "duration:long:ticks eventThread:Thread* stackTrace:StackTrace* address:long:address"),
    event(SPAN, "profiler.Span", "Profiler/Span", "duration:long:ticks eventThread:Thread* tag:String*"),
    event(USER_EVENT, "profiler.UserEvent", "Profiler/User Event", "eventThread:Thread* type:UserEventType* data:String"),
    event(PROCESS_SAMPLE, "profiler.ProcessSample", "Operating System/Process Sample",
        "pid:int:unsigned ppid:int:unsigned name:String cmdLine:String uid:int:unsigned state:byte \
         processStartTime:long:date cpuUser:float cpuSystem:float cpuPercent:float:share threads:int:unsigned \
         vmSize:long:bytes vmRss:long:bytes rssAnon:long:bytes rssFiles:long:bytes rssShmem:long:bytes \
         minorFaults:long:unsigned majorFaults:long:unsigned ioRead:long:bytes ioWrite:long:bytes"),
    event(LOST_SAMPLES, "profiler.LostSamples", "Profiler/Lost Samples", "event:String count:long:unsigned"),
    event(LOCK_HOLDER, "profiler.LockHolder", "Java Application/Lock Holder",
        "eventThread:Thread* stackTrace:StackTrace* monitorClass:Class* samples:long waitTime:long:nanos"),
    event(CPU_USAGE, "profiler.CpuUsage", "Operating System/Processor/CPU Usage",
        "duration:long:ticks userTime:long:nanos systemTime:long:nanos periods:long throttledPeriods:long \
         limitMillicores:long"),
    event(GC_PAUSE, "profiler.GcPause", "Java Virtual Machine/GC/GC Pause", "duration:long:ticks"),
];
