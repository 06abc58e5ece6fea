//! The JVM that we live in: what is learnt about it once, when it has started.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use jni_sys::{JNI_VERSION_1_6, JavaVM, JavaVMAttachArgs};

use super::call_trace::CallTracer;
use super::code::CodeLayout;
use super::continuation::ContinuationLayout;
use super::heap::{Mirrors, Pauses};
use super::jni::{FieldOffsets, Jni, Local, LongField, Object};
use super::jvmti::{Callback, Event, Jvmti, JvmtiError};
use super::method::{MethodLayout, Symbol};
use super::object::ObjectLayout;
use super::stubs::{self, Stubs};
use super::tables::{Field, Missing, Tables};
use super::thread::{self, ThreadLayout};
use super::{Layout, flags};
use crate::os::guarded::Guarded;
use crate::os::memory::{Address, Memory};
use crate::os::{LoadedLibrary, Tid};

pub struct Vm {
    java_vm: Address,
    libjvm: Option<LoadedLibrary>,
    pub jvmti: Jvmti,
    pub memory: Guarded,
    pub tables: Tables,
    /// 8, 11, 17 and so on.
    pub feature_release: u32,
    thread_fields: Option<[LongField; 2]>,
    /// See [`CodeLayout::first_exact_id`].
    first_exact_id: u64,
    layout: OnceLock<Result<Layout, Missing>>,
    call_tracer: OnceLock<Option<CallTracer>>,
}

/// A `java.lang.Thread` that is running.
#[derive(Clone, Copy)]
pub struct JavaThread {
    /// The `JavaThread*`.
    pub address: Address,
    pub java_id: u64,
}

static VM: OnceLock<Vm> = OnceLock::new();

impl Vm {
    /// `None` in a program without a JVM, and until the JVM has started.
    pub fn get() -> Option<&'static Self> {
        VM.get()
    }

    /// Does its work only the first time.
    ///
    /// # Safety
    /// `java_vm` has finished starting, and the caller is one of its threads.
    pub unsafe fn initialise(java_vm: *mut JavaVM) -> Result<&'static Self, JvmtiError> {
        if let Some(vm) = VM.get() {
            return Ok(vm);
        }
        // SAFETY: the caller vouches for the JVM and for this thread.
        let (jvmti, get_env) = unsafe {
            (
                Jvmti::new(java_vm, &[Callback::DynamicCodeGenerated(stubs::on_code_generated)])?,
                (**java_vm).v1_2.GetEnv,
            )
        };
        let memory = Guarded::install();
        let libjvm = LoadedLibrary::containing(Address::of(get_env as *const ()));
        let version = jvmti.property(c"java.vm.specification.version").unwrap_or_default();
        let mut vm = Self {
            java_vm: Address::of(java_vm),
            tables: Tables::read(memory, |name| libjvm.as_ref()?.symbol(name)),
            libjvm,
            jvmti,
            memory,
            feature_release: version.trim_start_matches("1.").parse().unwrap_or(0),
            thread_fields: None,
            first_exact_id: 0,
            layout: OnceLock::new(),
            call_tracer: OnceLock::new(),
        };
        let thread_fields = |jni: Jni| {
            let class = jni.class(c"java/lang/Thread")?;
            Some([LongField::find(jni, &class, c"eetop")?, LongField::find(jni, &class, c"tid")?])
        };
        vm.thread_fields = vm.if_attached(thread_fields).flatten();
        // Now rather than at `start`, so that code compiled in between is precise too.
        vm.first_exact_id = match flags::is_on(&vm.tables, memory, "DebugNonSafepoints") {
            true => 0,
            false if !flags::enable_debug_non_safepoints(&vm.tables, memory) => u64::MAX,
            false => CodeLayout::new(&vm.tables, memory).map_or(0, |code| code.newest_compile_id(memory) + 1),
        };
        Ok(VM.get_or_init(|| vm))
    }

    pub fn raw(&self) -> *mut JavaVM {
        self.java_vm.as_ptr()
    }

    pub fn export(&self, name: &CStr) -> Option<Address> {
        self.libjvm.as_ref()?.symbol(name)
    }

    /// The caller must be one of the JVM's threads; on any other this fails.
    pub fn new_jvmti(&self, callbacks: &[Callback]) -> Result<Jvmti, JvmtiError> {
        // SAFETY: the JVM has started, and it refuses a thread that is not its own.
        unsafe { Jvmti::new(self.raw(), callbacks) }
    }

    /// Runs `work` only if the caller is one of the JVM's threads.
    pub fn if_attached<T>(&self, work: impl FnOnce(Jni) -> T) -> Option<T> {
        // SAFETY: the JVM has started, and the interface does not outlive the call.
        unsafe { current_jni(self.raw()) }.map(work)
    }

    /// Runs `work` as one of the JVM's threads, joining the JVM for that long if need be.
    pub fn with_jni<T>(&self, work: impl FnOnce(Jni) -> T) -> Option<T> {
        // SAFETY: the JVM has started.
        unsafe { as_jvm_thread(self.raw(), work) }
    }

    /// Starts learning the names of stubs.
    pub fn track_stubs(&self) {
        // Without the events, a stub is merely shown under the name of its bundle.
        if self.jvmti.set_enabled(&[Event::DynamicCodeGenerated], true).is_ok() {
            let _ = self.jvmti.replay(Event::DynamicCodeGenerated);
        }
    }

    /// Turns off the events that walking needs, so that an idle profiler costs nothing.
    pub fn stop_tracking(&self) {
        let _ = self.jvmti.set_enabled(&[Event::DynamicCodeGenerated], false);
        self.call_tracer.get().into_iter().flatten().for_each(CallTracer::disable);
    }

    /// What our own walker needs, or why it cannot walk this JVM. Stubs must be tracked by now.
    pub fn layout(&self, jni: Jni) -> Result<&Layout, &Missing> {
        let discover = || {
            let method = self.method_layout()?;
            let (mut code, thread) =
                (CodeLayout::new(&self.tables, self.memory)?, ThreadLayout::new(&self.tables)?);
            code.first_exact_id = self.first_exact_id;
            let continuation = self.continuation_layout(jni, &method);
            let (object, compile_task) = (ObjectLayout::new(&self.tables, self.memory), self.compile_task());
            Ok(Layout {
                code,
                method,
                thread,
                collections: self.collections(),
                object,
                // Before, the symbol of a lambda's class lacks the number that JVMTI gives it.
                mirrors: Mirrors::new(&self.tables, self.memory).filter(|_| self.feature_release >= 15),
                compile_task,
                continuation,
            })
        };
        self.layout.get_or_init(discover).as_ref()
    }

    /// The name of the class behind a local reference, if it can be read just now.
    #[inline]
    pub fn class_symbol(&self, class: &Object) -> Option<Symbol> {
        let layout = self.layout.get()?.as_ref().ok()?;
        layout.method.class_name(self.memory, layout.mirrors?.klass(self.memory, class.handle())?)
    }

    /// The addresses that are reserved for the Java heap. ZGC maps a file instead, which it calls `java_heap`.
    pub fn heap(&self) -> Option<std::ops::Range<u64>> {
        let Self { tables, memory, .. } = self;
        let heap = Address(tables.value(*memory, "Universe::_collectedHeap").ok()?);
        let region = heap + tables.field("CollectedHeap::_reserved").ok()?.offset;
        let [start, words] =
            ["MemRegion::_start", "MemRegion::_word_size"].map(|it| tables.member(*memory, region, it).ok());
        Some(start?..start?.checked_add(words?.checked_mul(memory.word())?)?)
    }

    /// Committed and in use, in bytes.
    pub fn heap_size(&self) -> Option<[u64; 2]> {
        super::counters::heap_size(&self.tables, self.memory)
    }

    fn compile_task(&self) -> Option<[Field; 3]> {
        let [environment, task, method] = ["CompilerThread::_env", "ciEnv::_task", "CompileTask::_method"]
            .map(|it| self.tables.field(it).ok());
        Some([environment?, task?, method?])
    }

    fn collections(&self) -> Option<Field> {
        // The others do not count a concurrent cycle as it begins.
        let counts_all = ["UseG1GC", "UseSerialGC", "UseParallelGC", "UseZGC"];
        counts_all.iter().find(|flag| flags::is_on(&self.tables, self.memory, flag))?;
        let heap = self.tables.value(self.memory, "Universe::_collectedHeap").ok()?;
        Some(
            self.tables
                .field("CollectedHeap::_total_collections")
                .ok()?
                .within(Field { offset: heap, width: 0 }),
        )
    }

    fn continuation_layout(&self, jni: Jni, methods: &MethodLayout) -> Option<ContinuationLayout> {
        self.tables.field("JavaThread::_vthread").ok()?;
        let continuation = self.boot_class(jni, c"jdk/internal/vm/Continuation")?;
        let chunk = self.boot_class(jni, c"jdk/internal/vm/StackChunk")?;
        let (fields, stubs) = (FieldOffsets::new(jni, &self.tables, self.memory)?, Stubs::snapshot());
        ContinuationLayout::discover(
            (&self.tables, self.memory),
            methods,
            &stubs,
            &fields,
            [&continuation, &chunk],
        )
    }

    /// Unlike `FindClass`, this runs no initialiser, and asks no other loader.
    pub fn boot_class<'a>(&self, jni: Jni<'a>, name: &CStr) -> Option<Local<'a>> {
        type FindClass = unsafe extern "system" fn(Jni, *const c_char) -> jni_sys::jobject;
        let address = self.export(c"JVM_FindClassFromBootLoader")?;
        // SAFETY: libjvm's function of this name has this type, and gives null or a new local reference.
        unsafe {
            Local::from_raw(
                jni,
                std::mem::transmute::<*mut c_void, FindClass>(address.as_ptr())(jni, name.as_ptr()),
            )
        }
    }

    pub fn call_tracer(&self) -> Option<&CallTracer> {
        self.call_tracer.get_or_init(|| CallTracer::new(self)).as_ref()
    }

    pub fn method_layout(&self) -> Result<MethodLayout, Missing> {
        MethodLayout::new(&self.tables, self.feature_release)
    }

    /// Whether a method id points to a `Method*`, as it does up to JDK 25.
    pub fn are_ids_pointers(&self, jni: Jni) -> bool {
        let is_hash_code = || {
            let id = jni.method_id(&*jni.class(c"java/lang/Object")?, c"hashCode", c"()I")?;
            let method =
                self.method_layout().ok()?.method(self.memory, self.memory.pointer(Address(id.raw()))?)?;
            Some(method.name.equals(self.memory, "hashCode"))
        };
        #[cfg(feature = "checks")]
        if std::env::var_os("PYRITE_OPAQUE_METHOD_IDS").is_some() {
            return false;
        }
        is_hash_code() == Some(true)
    }

    /// The `Method*` of this name, among those that the class declares. From JDK 9 on.
    pub fn method_by_name(&self, jni: Jni, class: &Object, name: &str) -> Option<Address> {
        let class = FieldOffsets::new(jni, &self.tables, self.memory)?.klass(class)?;
        self.method_layout().ok()?.find(&self.tables, self.memory, class, name)
    }

    /// What profiles lack because this JVM differs from those that we know.
    pub fn losses(&self, layout: &Layout) -> impl Iterator<Item = &'static str> {
        let is_on = |flag| flags::is_on(&self.tables, self.memory, flag);
        let has_chunks = |continuation: &ContinuationLayout| {
            continuation.chunks.is_some() || Pauses::moves_concurrently(&self.tables, self.memory)
        };
        let losses = [
            (self.thread_fields.is_none(), "threads that ran before it was loaded have no Java frames"),
            (
                !flags::exists(&self.tables, self.memory, "DebugNonSafepoints"),
                "inlined frames may be inexact",
            ),
            (!layout.thread.knows_deoptimisation(), "stacks break while a frame is deoptimised"),
            (
                self.feature_release >= 21
                    && is_on("VMContinuations")
                    && !layout.continuation.as_ref().is_some_and(has_chunks),
                "the stacks of virtual threads may lack their older frames",
            ),
        ];
        losses.into_iter().filter_map(|(is_lost, loss)| is_lost.then_some(loss))
    }

    pub fn java_thread(&self, jni: Jni, thread: &Object) -> Option<JavaThread> {
        let [address, java_id] = self.thread_fields.as_ref()?.each_ref().map(|field| field.get(jni, thread));
        Some(JavaThread { address: Address(address? as usize as u64).non_null()?, java_id: java_id? as u64 })
    }

    /// Unlike [`Vm::java_thread`], it answers for a virtual thread too.
    pub fn java_id(&self, jni: Jni, thread: &Object) -> Option<u64> {
        Some(self.thread_fields.as_ref()?[1].get(jni, thread)? as u64)
    }

    /// For a `java.lang.Thread` that may end at any moment.
    pub fn tid_of_live(&self, jni: Jni, thread: &Object) -> Option<Tid> {
        // If the thread is still there, its id was not read from freed memory.
        self.tid_of(&self.java_thread(jni, thread)?).filter(|_| self.java_thread(jni, thread).is_some())
    }

    pub fn tid_of(&self, thread: &JavaThread) -> Option<Tid> {
        thread::tid(&self.tables, self.memory, thread.address)
    }
}

/// # Safety
/// `vm` has started, and the thread does not leave it for the result's lifetime.
unsafe fn current_jni<'a>(vm: *mut JavaVM) -> Option<Jni<'a>> {
    let mut env = null_mut();
    // SAFETY: `GetEnv` may be called on any thread, and on success gives that thread's interface.
    unsafe { (((**vm).v1_2.GetEnv)(vm, &mut env, JNI_VERSION_1_6) == 0).then(|| Jni::from_raw(env)) }
}

/// [`Vm::with_jni`] for a JVM that we have not joined yet.
///
/// # Safety
/// `vm` has started.
pub unsafe fn as_jvm_thread<T>(vm: *mut JavaVM, work: impl FnOnce(Jni) -> T) -> Option<T> {
    let mut env = null_mut();
    let mut arguments =
        JavaVMAttachArgs { version: JNI_VERSION_1_6, name: c"Pyrite".as_ptr().cast_mut(), group: null_mut() };
    // SAFETY: the thread is attached while `work` has the interface, and is left as it was found.
    unsafe {
        if let Some(jni) = current_jni(vm) {
            return Some(work(jni));
        }
        if ((**vm).v1_4.AttachCurrentThreadAsDaemon)(vm, &mut env, (&raw mut arguments).cast()) != 0 {
            return None;
        }
        let result = crate::os::catch_panic(|| work(Jni::from_raw(env)));
        ((**vm).v1_2.DetachCurrentThread)(vm);
        result
    }
}
