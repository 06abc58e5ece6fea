//! The JVM's ways in: `-agentpath` and attach.

use std::ffi::{c_char, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use jni_sys::JavaVM;
use pyrite_core::hotspot::jni::{Jni, Object};
use pyrite_core::hotspot::jvmti::{Callback, Event, Jvmti, JvmtiError};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os::{self, LoadedLibrary};
use pyrite_options::Arguments;

use super::copies::defer_to_first_copy;
use super::parse_command;
use crate::log::{Level, Log, log};
use crate::recording::{self, execute_logging};

const BAD_ARGUMENTS: i32 = 100;
const COMMAND_FAILED: i32 = 200;

#[derive(Debug, thiserror::Error)]
#[error("The profiler cannot run in this JVM ({0})")]
pub(super) struct CannotJoin(JvmtiError);

static JAVA_VM: AtomicPtr<JavaVM> = AtomicPtr::new(std::ptr::null_mut());
/// Commands given with `-agentpath`, which wait until the JVM has started.
static WAITING: Mutex<Vec<Arguments>> = Mutex::new(Vec::new());

/// # Safety
/// Only the JVM calls this, as it starts.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn Agent_OnLoad(
    java_vm: *mut JavaVM,
    options: *const c_char,
    _: *mut c_void,
) -> i32 {
    super::copies::stand_alone();
    let load = || {
        // SAFETY: the JVM passes null or a C string.
        let Ok(arguments) = (unsafe { parse_command(options) }) else { return BAD_ARGUMENTS };
        // SAFETY: an agent that is being loaded may ask for JVMTI.
        match unsafe { watch_lifecycle(java_vm).and_then(|()| Jvmti::new(java_vm, &[])) } {
            Ok(jvmti) => crate::engines::prepare_first_thread(jvmti, &arguments),
            Err(error) => log!(Error, "{}", CannotJoin(error)),
        }
        os::lock(&WAITING).push(arguments);
        0
    };
    // Whatever went wrong with us, the application still starts.
    os::catch_panic(load).unwrap_or(0)
}

/// # Safety
/// Only the JVM calls this, on its attach thread.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn Agent_OnAttach(
    java_vm: *mut JavaVM,
    options: *const c_char,
    reserved: *mut c_void,
) -> i32 {
    defer_to_first_copy!(c"Agent_OnAttach"(java_vm: *mut JavaVM, options: *const c_char, reserved: *mut c_void) -> i32);
    let attach = || {
        // SAFETY: the JVM passes null or a C string.
        let Ok(arguments) = (unsafe { parse_command(options) }) else { return BAD_ARGUMENTS };
        // SAFETY: the JVM is running, and this is one of its threads.
        match unsafe { join(java_vm) } {
            Ok(_) if execute_logging(&arguments) => 0,
            Ok(_) => COMMAND_FAILED,
            Err(error) => {
                Log::for_command(&arguments.log).write(Level::Error, &error.to_string());
                COMMAND_FAILED
            }
        }
    };
    os::catch_panic(attach).unwrap_or(COMMAND_FAILED)
}

/// Makes the library part of a JVM. Every way in calls this first; later calls do nothing.
///
/// # Safety
/// `java_vm` has finished starting, and the caller is one of its threads.
pub(super) unsafe fn join(java_vm: *mut JavaVM) -> Result<&'static Vm, CannotJoin> {
    // SAFETY: the caller vouches for both calls.
    unsafe { watch_lifecycle(java_vm).and_then(|()| Vm::initialise(java_vm)) }.map_err(CannotJoin)
}

/// # Safety
/// As for [`Jvmti::new`].
unsafe fn watch_lifecycle(java_vm: *mut JavaVM) -> Result<(), JvmtiError> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if IS_WATCHING.swap(true, Ordering::AcqRel) {
        return Ok(());
    }
    LoadedLibrary::pin_self();
    JAVA_VM.store(java_vm, Ordering::Release);
    let callbacks = [Callback::VmInit(on_vm_init), Callback::VmDeath(on_vm_death)];
    // SAFETY: the caller vouches for it.
    let create = || unsafe { Jvmti::new(java_vm, &callbacks) };
    // A starting JVM answers an attach a moment before it offers JVMTI.
    let mut jvmti = create();
    for _ in 0..500 {
        if !jvmti.as_ref().is_err_and(JvmtiError::is_too_early) {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
        jvmti = create();
    }
    jvmti?.set_enabled(&[Event::VmInit, Event::VmDeath], true)
}

extern "system" fn on_vm_init(_: Jvmti, _: Jni, _: Object) {
    os::catch_panic(|| {
        let commands = std::mem::take(&mut *os::lock(&WAITING));
        // SAFETY: this event says that the JVM has started, on one of its threads.
        match unsafe { join(JAVA_VM.load(Ordering::Acquire)) } {
            Ok(_) => commands.iter().for_each(|command| _ = execute_logging(command)),
            Err(error) => log!(Error, "{error}"),
        }
    });
}

extern "system" fn on_vm_death(_: Jvmti, _: Jni) {
    os::catch_panic(recording::shut_down);
}
