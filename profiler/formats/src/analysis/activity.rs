//! What the JVM was doing, as a frame's name tells.

pub(crate) const GC: &str = "[gc]";
pub(crate) const JIT: &str = "[jit]";

/// Work that shows in any frame of a stack, by the start of a method's or its class's name. The frame
/// nearest to the leaf decides.
const ACTIVITIES: [(&str, &[&str]); 7] = [
    (
        GC,
        &[
            "ConcurrentGCThread::run",
            "WorkerThread::run",
            "GangWorker::",
            "GCTaskThread::run",
            "VM_G1",
            "VM_GenCollect",
            "VM_SerialCollect",
            "VM_ParallelGC",
            "VM_ParallelCollect",
            "VM_CollectFor",
            "VM_Shenandoah",
            "VM_Z",
            "ZThread::run",
        ],
    ),
    (JIT, &["CompileBroker::compiler_thread_loop", "CompileBroker::invoke_compiler_on_method"]),
    ("[class_verify]", &["Verifier::verify"]),
    ("[class_init]", &["InstanceKlass::initialize", "<clinit>"]),
    (
        "[class_load]",
        &[
            "JVM_DefineClass",
            "JVM_LookupDefineClass",
            "KlassFactory::create_from_stream",
            "SystemDictionary::load_instance_class",
            "java/lang/ClassLoader.loadClass",
        ],
    ),
    ("[class_resolve]", &["LinkResolver::", "SystemDictionary::resolve", "SharedRuntime::resolve_"]),
    (
        "[lambda_init]",
        &["java/lang/invoke/LambdaMetafactory.", "java/lang/invoke/InnerClassLambdaMetafactory."],
    ),
];

const THROWING: [&str; 7] = [
    "java.lang.Throwable.fillInStackTrace",
    "java.lang.Throwable.<init>",
    "OptoRuntime::handle_exception",
    "OptoRuntime::rethrow",
    "Runtime1::exception_handler_for_pc",
    "SharedRuntime::exception_handler_for",
    "InterpreterRuntime::exception_handler_for",
];

pub(crate) fn activity_named(name: &str) -> Option<&'static str> {
    let matches = |start: &&str| name.starts_with(start);
    ACTIVITIES.iter().find(|(_, starts)| starts.iter().any(matches)).map(|&(category, _)| category)
}

/// Whether the frame of this dotted name makes an exception, or looks for its handler.
pub(super) fn is_throwing(name: &str) -> bool {
    THROWING.iter().any(|start| name.starts_with(start))
}
