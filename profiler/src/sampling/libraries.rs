//! Keeps up with libraries as they come and go: handlers get a new map, and new libraries get our hooks.

use std::ffi::c_void;
use std::sync::OnceLock;

use pyrite_core::hotspot::jni::Object;
use pyrite_core::hotspot::jvmti::{Callback, Capability, Event, Jvmti, MethodId};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::native::Libraries;
use pyrite_core::os::{self, guarded::Guarded};

use super::sampler;
use crate::hooks;

static JVMTI: OnceLock<Option<Jvmti>> = OnceLock::new();

/// The JVM binds a JNI method before its first call, which is our cue that its library is there.
/// Wrapping `dlopen` would tell as much, but would change which search path it uses.
pub(super) fn track() {
    refresh();
    let Some(vm) = Vm::get() else { return };
    let create = || {
        vm.new_jvmti(&[Callback::NativeMethodBind(on_bind)])
            .and_then(|jvmti| jvmti.acquire(Capability::NativeMethodBindEvents).map(|()| jvmti))
    };
    // Without the event, the worker still notices within a tick.
    vm.with_jni(|_| {
        JVMTI.get_or_init(|| create().ok()).map(|jvmti| jvmti.set_enabled(&[Event::NativeMethodBind], true))
    });
}

pub(super) fn untrack() {
    hooks::clear();
    if let Some((vm, Some(jvmti))) = Vm::get().zip(JVMTI.get().copied()) {
        vm.with_jni(|_| jvmti.set_enabled(&[Event::NativeMethodBind], false));
    }
}

/// Also takes back our signal handlers and the import slots, if another tool has put itself in front.
pub fn refresh() {
    take_in_changes();
    os::trap::keep_in_front();
    hooks::retake(Guarded::install());
}

/// Returns whether there were any.
pub fn take_in_changes() -> bool {
    let memory = Guarded::install();
    let mut libraries = Libraries::lock();
    let Some(new) = libraries.refresh(memory) else { return false };
    sampler::publish(libraries.map());
    drop(libraries);
    hooks::apply_to(memory, &new);
    true
}

extern "system" fn on_bind(
    _: Jvmti,
    _: *mut c_void,
    _: Object,
    _: MethodId,
    _: *const c_void,
    _: *mut *const c_void,
) {
    os::catch_panic(take_in_changes);
}
