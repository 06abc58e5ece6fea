//! Keeps up with libraries as they come and go: handlers get a new map, and new libraries get our hooks.

use std::ffi::c_void;
use std::sync::OnceLock;

use super::sampler;
use crate::hotspot::jni::Object;
use crate::hotspot::jvmti::{Callback, Capability, Event, Jvmti, MethodId};
use crate::hotspot::vm::Vm;
use crate::native::Libraries;
#[cfg(target_os = "linux")]
use crate::native::imports::{self, Hook};
use crate::os::{self, guarded::Guarded};

static JVMTI: OnceLock<Option<Jvmti>> = OnceLock::new();
#[cfg(target_os = "linux")]
static HOOKS: std::sync::Mutex<Vec<Vec<Hook>>> = std::sync::Mutex::new(Vec::new());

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
    if let Some((vm, Some(jvmti))) = Vm::get().zip(JVMTI.get().copied()) {
        vm.with_jni(|_| jvmti.set_enabled(&[Event::NativeMethodBind], false));
    }
}

pub fn refresh() {
    let mut libraries = Libraries::lock();
    let Some(new) = libraries.refresh(Guarded::install()) else { return };
    sampler::publish(libraries.map());
    drop(libraries);
    #[cfg(target_os = "linux")]
    {
        let hooks = os::lock(&HOOKS).clone();
        hooks.iter().for_each(|family| redirect(&new, family));
    }
    #[cfg(not(target_os = "linux"))]
    drop(new);
}

/// Redirects a family of functions in every library, now and as each is loaded.
#[cfg(target_os = "linux")]
pub(super) fn add_hooks(family: &[Hook]) {
    let mut known = os::lock(&HOOKS);
    if known.iter().all(|known| known[0].name != family[0].name) {
        known.push(family.to_vec());
        drop(known);
        let loaded = Libraries::lock().loaded();
        redirect(&loaded, family);
    }
}

#[cfg(target_os = "linux")]
fn redirect(libraries: &[crate::native::Library], family: &[Hook]) {
    libraries.iter().for_each(|library| imports::redirect(Guarded::install(), library, family));
}

extern "system" fn on_bind(
    _: Jvmti,
    _: *mut c_void,
    _: Object,
    _: MethodId,
    _: *const c_void,
    _: *mut *const c_void,
) {
    os::catch_panic(refresh);
}
