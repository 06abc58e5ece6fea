//! The JVMTI functions that we use, each with its position and its name in the specification.

#![allow(non_snake_case, reason = "the names are those of jvmti.h")]

use std::ffi::{c_char, c_void};

use jni_sys::jobject;

use super::extras::ExtensionEvent;
use super::stacks::{FrameInfo, StackInfo};
use super::{Jvmti, JvmtiError, MethodId};

/// A `jvmtiThreadInfo`: the name, the priority, whether it is a daemon, its group and its class loader.
#[repr(C)]
pub(super) struct ThreadInfo(pub *mut c_char, pub i32, pub u8, pub jobject, pub jobject);

/// A `jvmtiLineNumberEntry`: a bytecode index and its line.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct LineEntry(pub i64, pub i32);

macro_rules! functions {
    ($($position:literal $name:ident($($parameter:ident: $kind:ty),*);)*) => {
        impl Jvmti {$(
            /// # Safety
            /// The arguments are valid as the specification demands.
            pub(super) unsafe fn $name(self, $($parameter: $kind),*) -> Result<(), JvmtiError> {
                type Function = unsafe extern "system" fn(Jvmti, $($kind),*) -> u32;
                // SAFETY: the function at this position has this type, and the caller vouches for the arguments.
                outcome(unsafe { std::mem::transmute::<usize, Function>(self.function($position))(self, $($parameter),*) })
            }
        )*}
    };
}

functions! {
    4 GetAllThreads(count: *mut i32, threads: *mut *mut jobject);
    9 GetThreadInfo(thread: jobject, info: *mut ThreadInfo);
    18 GetCurrentThread(thread: *mut jobject);
    45 IsModifiableClass(class: jobject, is_modifiable: *mut u8);
    46 Allocate(size: i64, block: *mut *mut u8);
    47 Deallocate(block: *mut c_void);
    48 GetClassSignature(class: jobject, signature: *mut *mut c_char, generic: *mut *mut c_char);
    49 GetClassStatus(class: jobject, status: *mut i32);
    50 GetSourceFileName(class: jobject, name: *mut *mut c_char);
    52 GetClassMethods(class: jobject, count: *mut i32, methods: *mut *mut MethodId);
    53 GetClassFields(class: jobject, count: *mut i32, fields: *mut *mut usize);
    54 GetImplementedInterfaces(class: jobject, count: *mut i32, interfaces: *mut *mut jobject);
    57 GetClassLoader(class: jobject, loader: *mut jobject);
    60 GetFieldName(class: jobject, field: usize, name: *mut *mut c_char, signature: *mut *mut c_char, generic: *mut *mut c_char);
    64 GetMethodName(method: MethodId, name: *mut *mut c_char, signature: *mut *mut c_char, generic: *mut *mut c_char);
    65 GetMethodDeclaringClass(method: MethodId, class: *mut jobject);
    66 GetMethodModifiers(method: MethodId, modifiers: *mut i32);
    70 GetLineNumberTable(method: MethodId, count: *mut i32, lines: *mut *mut LineEntry);
    75 GetBytecodes(method: MethodId, length: *mut i32, bytes: *mut *mut u8);
    78 GetLoadedClasses(count: *mut i32, classes: *mut *mut jobject);
    88 GetVersionNumber(version: *mut i32);
    100 GetAllStackTraces(most_frames: i32, stacks: *mut *mut StackInfo, count: *mut i32);
    101 GetThreadListStackTraces(count: i32, threads: *const jobject, most_frames: i32, stacks: *mut *mut StackInfo);
    102 GetThreadLocalStorage(thread: jobject, data: *mut *mut c_void);
    103 SetThreadLocalStorage(thread: jobject, data: *mut c_void);
    104 GetStackTrace(thread: jobject, first: i32, most: i32, frames: *mut FrameInfo, count: *mut i32);
    107 SetTag(object: jobject, tag: i64);
    114 GetObjectsWithTags(tag_count: i32, tags: *const i64, count: *mut i32, objects: *mut *mut jobject, their_tags: *mut *mut i64);
    115 FollowReferences(filter: i32, class: jobject, start: jobject, callbacks: *const [usize; 16], data: *mut c_void);
    122 SetEventCallbacks(callbacks: *const usize, size: i32);
    123 GenerateEvents(event: u32);
    125 GetExtensionEvents(count: *mut i32, events: *mut *mut ExtensionEvent);
    126 SetExtensionEventCallback(index: i32, callback: usize);
    130 GetSystemProperties(count: *mut i32, names: *mut *mut *mut c_char);
    131 GetSystemProperty(name: *const c_char, value: *mut *mut c_char);
    142 AddCapabilities(capabilities: *const u128);
    143 RelinquishCapabilities(capabilities: *const u128);
    146 GetConstantPool(class: jobject, count: *mut i32, length: *mut i32, bytes: *mut *mut u8);
    152 RetransformClasses(count: i32, classes: *const jobject);
    156 SetHeapSamplingInterval(bytes: i32);
}

impl Jvmti {
    /// A null thread stands for all. The function is apart from the others because it is variadic.
    ///
    /// # Safety
    /// An event that is enabled has no callback, or one of its own type.
    pub(super) unsafe fn SetEventNotificationMode(
        self,
        mode: u32,
        event: u32,
        thread: jobject,
    ) -> Result<(), JvmtiError> {
        type Function = unsafe extern "C" fn(Jvmti, u32, u32, jobject, ...) -> u32;
        // SAFETY: the function at this position has this type.
        outcome(unsafe {
            std::mem::transmute::<usize, Function>(self.function(2))(self, mode, event, thread)
        })
    }

    /// # Safety
    /// This JVM's table reaches that far. Positions count from 1.
    unsafe fn function(self, position: usize) -> usize {
        // SAFETY: an environment begins with a pointer to its table.
        unsafe { *(*self.0).add(position - 1) }
    }
}

fn outcome(code: u32) -> Result<(), JvmtiError> {
    if code == 0 { Ok(()) } else { Err(JvmtiError(code)) }
}
