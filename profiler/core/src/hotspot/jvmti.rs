//! The JVMTI functions and events that we use.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use jni_sys::{JavaVM, jobject};

use super::jni::{Jni, Local, Object};
use crate::os::memory::Address;

/// One JVMTI environment, and a callback's `jvmtiEnv*` as it stands. Each part of the library makes
/// its own, since callbacks and capabilities belong to the environment.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Jvmti(*const *const usize);

// SAFETY: an environment is valid on every thread, and we never dispose of one.
unsafe impl Send for Jvmti {}
// SAFETY: as above.
unsafe impl Sync for Jvmti {}

/// A `jvmtiError`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JvmtiError(pub u32);

impl std::fmt::Display for JvmtiError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "JVMTI error {}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    VmInit = 50,
    VmDeath = 51,
    ThreadStart = 52,
    ThreadEnd = 53,
    ClassFileLoad = 54,
    ClassLoad = 55,
    ClassPrepare = 56,
    NativeMethodBind = 67,
    CompiledMethodLoad = 68,
    DynamicCodeGenerated = 70,
    MonitorContendedEnter = 75,
    MonitorContendedEntered = 76,
    GarbageCollectionStart = 81,
    GarbageCollectionFinish = 82,
    SampledObjectAlloc = 86,
    VirtualThreadEnd = 88,
}

/// An event's callback, whose variant fixes its signature.
#[derive(Clone, Copy)]
pub enum Callback {
    VmInit(extern "system" fn(Jvmti, Jni, Object)),
    VmDeath(extern "system" fn(Jvmti, Jni)),
    ThreadStart(extern "system" fn(Jvmti, Jni, Object)),
    ThreadEnd(extern "system" fn(Jvmti, Jni, Object)),
    ClassFileLoad(classes::ClassFileHook),
    ClassLoad(extern "system" fn(Jvmti, Jni, Object, Object)),
    ClassPrepare(extern "system" fn(Jvmti, Jni, Object, Object)),
    NativeMethodBind(
        extern "system" fn(Jvmti, *mut c_void, Object, MethodId, *const c_void, *mut *const c_void),
    ),
    CompiledMethodLoad(
        extern "system" fn(Jvmti, MethodId, i32, *const c_void, i32, *const c_void, *const c_void),
    ),
    MonitorContendedEnter(extern "system" fn(Jvmti, Jni, Object, Object)),
    MonitorContendedEntered(extern "system" fn(Jvmti, Jni, Object, Object)),
    /// In these two the JVM is paused, and takes no calls.
    GarbageCollectionStart(extern "system" fn(Jvmti)),
    GarbageCollectionFinish(extern "system" fn(Jvmti)),
    SampledObjectAlloc(extern "system" fn(Jvmti, Jni, Object, Object, Object, i64)),
    VirtualThreadEnd(extern "system" fn(Jvmti, Jni, Object)),
    DynamicCodeGenerated(extern "system" fn(Jvmti, *const c_char, *const c_void, i32)),
}

impl Callback {
    fn slot(self) -> (Event, usize) {
        match self {
            Self::VmInit(function) => (Event::VmInit, function as usize),
            Self::VmDeath(function) => (Event::VmDeath, function as usize),
            Self::ThreadStart(function) => (Event::ThreadStart, function as usize),
            Self::ThreadEnd(function) => (Event::ThreadEnd, function as usize),
            Self::ClassFileLoad(function) => (Event::ClassFileLoad, function as usize),
            Self::ClassLoad(function) => (Event::ClassLoad, function as usize),
            Self::ClassPrepare(function) => (Event::ClassPrepare, function as usize),
            Self::NativeMethodBind(function) => (Event::NativeMethodBind, function as usize),
            Self::CompiledMethodLoad(function) => (Event::CompiledMethodLoad, function as usize),
            Self::MonitorContendedEnter(function) => (Event::MonitorContendedEnter, function as usize),
            Self::MonitorContendedEntered(function) => (Event::MonitorContendedEntered, function as usize),
            Self::GarbageCollectionStart(function) => (Event::GarbageCollectionStart, function as usize),
            Self::GarbageCollectionFinish(function) => (Event::GarbageCollectionFinish, function as usize),
            Self::SampledObjectAlloc(function) => (Event::SampledObjectAlloc, function as usize),
            Self::VirtualThreadEnd(function) => (Event::VirtualThreadEnd, function as usize),
            Self::DynamicCodeGenerated(function) => (Event::DynamicCodeGenerated, function as usize),
        }
    }
}

/// A bit of `jvmtiCapabilities`.
#[derive(Clone, Copy, Debug)]
pub enum Capability {
    TagObjects = 0,
    Bytecodes = 3,
    SourceFileName = 11,
    LineNumbers = 12,
    CompiledMethodLoadEvents = 27,
    MonitorEvents = 28,
    NativeMethodBindEvents = 30,
    GarbageCollectionEvents = 31,
    ConstantPool = 35,
    RetransformClasses = 37,
    /// Only one environment at a time can have it.
    SampledObjectAllocEvents = 43,
    VirtualThreads = 44,
}

/// A `jmethodID`, or null. The JVM recognises one whose class has been unloaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct MethodId(usize);

impl MethodId {
    /// # Safety
    /// The JVM gave this id.
    pub unsafe fn from_raw(id: usize) -> Self {
        Self(id)
    }

    pub fn raw(self) -> u64 {
        self.0 as u64
    }
}

/// A method as JVMTI describes it, in modified UTF-8.
pub struct MethodDescription {
    pub class_signature: Vec<u8>,
    pub name: Vec<u8>,
    pub signature: Vec<u8>,
    pub modifiers: u16,
    /// Bytecode index and line.
    pub lines: Vec<(i64, i32)>,
}

/// Calls a function of the [`table`].
macro_rules! call {
    ($jvmti:expr, $function:ident($($argument:expr),*)) => {
        // SAFETY: every pointer argument refers to a local of the caller, or to what the JVM has allocated.
        unsafe { $jvmti.$function($($argument),*) }
    };
}

mod classes;
mod extras;
mod heap;
mod sampling;
mod stacks;
mod table;

pub use heap::{Reference, ReferenceKind};
pub use stacks::ThreadStack;
use table::{LineEntry, ThreadInfo};

impl JvmtiError {
    /// How [`Jvmti::new`] fails between the loading of agents and the live phase.
    pub fn is_too_early(&self) -> bool {
        const JNI_EDETACHED: u32 = 2;
        self.0 == JNI_EDETACHED
    }
}

impl Jvmti {
    /// A new environment with these callbacks, none of them enabled yet.
    ///
    /// # Safety
    /// `vm` is a running JVM, and the caller is one of its threads or is loading an agent.
    pub unsafe fn new(vm: *mut JavaVM, callbacks: &[Callback]) -> Result<Self, JvmtiError> {
        const VERSION_1_2: i32 = 0x3001_0200;
        let mut env = null_mut();
        // SAFETY: the caller vouches for `vm`.
        match unsafe { ((**vm).v1_2.GetEnv)(vm, &mut env, VERSION_1_2) } {
            0 => {}
            error => return Err(JvmtiError(error.unsigned_abs())),
        }
        let jvmti = Self(env.cast());
        let mut table = [0_usize; 40];
        for (event, function) in callbacks.iter().map(|callback| callback.slot()) {
            table[event as usize - Event::VmInit as usize] = function;
        }
        call!(jvmti, SetEventCallbacks(table.as_ptr(), size_of_val(&table) as i32)).map(|()| jvmti)
    }

    pub fn set_enabled(self, events: &[Event], enabled: bool) -> Result<(), JvmtiError> {
        events.iter().try_for_each(|&event| self.set_enabled_by_number(event as u32, enabled))
    }

    fn set_enabled_by_number(self, event: u32, enabled: bool) -> Result<(), JvmtiError> {
        call!(self, SetEventNotificationMode(enabled.into(), event, null_mut()))
    }

    /// Has the JVM send the events for code that it generated before they were enabled.
    pub fn replay(self, event: Event) -> Result<(), JvmtiError> {
        call!(self, GenerateEvents(event as u32))
    }

    pub fn acquire(self, capability: Capability) -> Result<(), JvmtiError> {
        call!(self, AddCapabilities(&(1 << capability as u32)))
    }

    pub fn property(self, name: &CStr) -> Option<String> {
        let mut value = null_mut();
        call!(self, GetSystemProperty(name.as_ptr(), &mut value)).ok()?;
        String::from_utf8(self.take_text(value)).ok()
    }

    pub fn property_names(self) -> Vec<String> {
        let names = self.list(|count, items| call!(self, GetSystemProperties(count, items)));
        names.into_iter().filter_map(|name| String::from_utf8(self.take_text(name)).ok()).collect()
    }

    pub fn threads<'a>(self, jni: Jni<'a>) -> Vec<Local<'a>> {
        self.objects(jni, |count, items| call!(self, GetAllThreads(count, items)))
    }

    pub fn loaded_classes<'a>(self, jni: Jni<'a>) -> Vec<Local<'a>> {
        self.objects(jni, |count, items| call!(self, GetLoadedClasses(count, items)))
    }

    pub fn current_thread<'a>(self, jni: Jni<'a>) -> Option<Local<'a>> {
        object(jni, |thread| call!(self, GetCurrentThread(thread)))
    }

    pub fn thread_name(self, jni: Jni, thread: &Object) -> Option<Vec<u8>> {
        let mut info = ThreadInfo(null_mut(), 0, 0, null_mut(), null_mut());
        call!(self, GetThreadInfo(thread.raw(), &mut info)).ok()?;
        // SAFETY: the group and the loader are new local references.
        drop([info.3, info.4].map(|raw| unsafe { Local::from_raw(jni, raw) }));
        Some(self.take_text(info.0))
    }

    /// Also makes the JVM create their ids, which AsyncGetCallTrace cannot do.
    pub fn methods(self, class: &Object) -> Vec<MethodId> {
        self.list(|count, items| call!(self, GetClassMethods(class.raw(), count, items)))
    }

    /// As in `Ljava/lang/String;` or `[B`.
    pub fn class_signature(self, class: &Object) -> Option<Vec<u8>> {
        let mut signature = null_mut();
        call!(self, GetClassSignature(class.raw(), &mut signature, null_mut())).ok()?;
        Some(self.take_text(signature))
    }

    pub fn declaring_class<'a>(self, jni: Jni<'a>, method: MethodId) -> Option<Local<'a>> {
        object(jni, |class| call!(self, GetMethodDeclaringClass(method, class)))
    }

    pub fn describe(self, jni: Jni, method: MethodId) -> Option<MethodDescription> {
        // The reference comes first: it keeps the class loaded during the other calls.
        let class = self.declaring_class(jni, method)?;
        let (mut name, mut signature, mut modifiers) = (null_mut(), null_mut(), 0);
        call!(self, GetMethodModifiers(method, &mut modifiers)).ok()?;
        call!(self, GetMethodName(method, &mut name, &mut signature, null_mut())).ok()?;
        let lines = self.list(|count, items| call!(self, GetLineNumberTable(method, count, items)));
        Some(MethodDescription {
            class_signature: self.class_signature(&class).unwrap_or_default(),
            name: self.take_text(name),
            signature: self.take_text(signature),
            modifiers: modifiers as u16,
            lines: lines.into_iter().map(|LineEntry(start, line)| (start, line)).collect(),
        })
    }

    fn objects<'a>(
        self,
        jni: Jni<'a>,
        get: impl FnOnce(*mut i32, *mut *mut jobject) -> Result<(), JvmtiError>,
    ) -> Vec<Local<'a>> {
        let all = self.list(get);
        jni.expect_locals(all.len());
        // SAFETY: each object that JVMTI lists is a new local reference.
        all.into_iter().filter_map(|raw| unsafe { Local::from_raw(jni, raw) }).collect()
    }

    fn list<T: Copy>(self, get: impl FnOnce(*mut i32, *mut *mut T) -> Result<(), JvmtiError>) -> Vec<T> {
        let (mut count, mut items) = (0, null_mut());
        if get(&mut count, &mut items).is_err() || items.is_null() {
            return Vec::new();
        }
        // SAFETY: JVMTI allocated `count` items, which are copied before they are freed.
        let copy = unsafe { std::slice::from_raw_parts(items, count.max(0) as usize) }.to_vec();
        self.free(Address::of(items));
        copy
    }

    fn take_text(self, text: *mut c_char) -> Vec<u8> {
        if text.is_null() {
            return Vec::new();
        }
        // SAFETY: JVMTI allocated a C string, which is copied before it is freed.
        let copy = unsafe { CStr::from_ptr(text) }.to_bytes().to_vec();
        self.free(Address::of(text));
        copy
    }

    fn free(self, allocation: Address) {
        let _ = call!(self, Deallocate(allocation.as_ptr()));
    }
}

fn object<'a>(jni: Jni<'a>, get: impl FnOnce(*mut jobject) -> Result<(), JvmtiError>) -> Option<Local<'a>> {
    let mut raw = null_mut();
    get(&mut raw).ok()?;
    // SAFETY: an object that JVMTI gives is null or a new local reference.
    unsafe { Local::from_raw(jni, raw) }
}
