//! Ties each Java thread to its native one: its name, and the JVM's structure that a walk starts from.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use pyrite_core::hotspot::jni::{Jni, Local, Object};
use pyrite_core::hotspot::jvmti::{Callback, Event, Jvmti};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os::memory::Address;
use pyrite_core::os::{self, Tid};
use pyrite_core::store::decode_text;
use pyrite_formats::model::Thread;

use crate::log::log;
use crate::threads::{self, Slot};

static JVMTI: OnceLock<Option<Jvmti>> = OnceLock::new();
const EVENTS: [Event; 2] = [Event::ThreadStart, Event::ThreadEnd];

pub fn track() {
    let Some(vm) = Vm::get() else { return };
    vm.with_jni(|jni| {
        let jvmti = JVMTI.get_or_init(|| {
            vm.new_jvmti(&[Callback::ThreadStart(on_start), Callback::ThreadEnd(on_end)]).ok()
        });
        let is_tracking = jvmti.is_some_and(|jvmti| jvmti.set_enabled(&EVENTS, true).is_ok());
        if !is_tracking || register_running(vm, jni).is_none() {
            log!(
                Warn,
                "This JVM does not tell which threads are its own, so some will lack their Java frames"
            );
        }
    });
}

pub fn untrack() {
    if let Some((vm, Some(jvmti))) = Vm::get().zip(JVMTI.get().copied()) {
        vm.with_jni(|_| jvmti.set_enabled(&EVENTS, false));
    }
}

/// Learns of renamed threads. It does nothing on a thread of ours, which must not wait for the JVM.
pub fn refresh_names() {
    Vm::get().and_then(|vm| vm.if_attached(|jni| register_running(vm, jni)));
}

fn register_running(vm: &Vm, jni: Jni) -> Option<()> {
    let current = vm.jvmti.current_thread(jni)?;
    let is_own = |tid: Tid| tid == os::threads::current();
    // The interface is a member of the thread, at the same offset in each.
    let own = vm
        .java_thread(jni, &current)
        .map(|own| (jni.address() - own.address, vm.tid_of(&own).is_some_and(is_own)));
    let Some((jni_offset, true)) = own else {
        announce(jni, &current, true);
        return None;
    };
    for object in &vm.jvmti.threads(jni) {
        let found = vm.java_thread(jni, object).and_then(|thread| Some((vm.tid_of(&thread)?, thread)));
        // If the thread is still there, its id was not read from freed memory.
        if let Some((tid, thread)) = found.filter(|_| vm.java_thread(jni, object).is_some()) {
            threads::set_java(
                describe(vm, jni, object, tid),
                [thread.address, thread.address + jni_offset],
                false,
            );
            note_if_carrier(vm, jni, object, tid);
        }
    }
    Some(())
}

fn describe(vm: &Vm, jni: Jni, object: &Object, tid: Tid) -> Thread {
    let name = decode_text(&vm.jvmti.thread_name(jni, object).unwrap_or_default());
    Thread {
        os_id: tid.into(),
        name,
        java_id: Some(vm.java_thread(jni, object).map_or(0, |thread| thread.java_id)),
    }
}

fn announce(jni: Jni, object: &Object, is_running: bool) {
    let Some(vm) = Vm::get() else { return };
    let address = vm.java_thread(jni, object).map_or(Address::NULL, |thread| thread.address);
    let pointers = if is_running { [address, jni.address()] } else { [Address::NULL; 2] };
    threads::set_java(describe(vm, jni, object, os::threads::current()), pointers, true);
    note_if_carrier(vm, jni, object, os::threads::current());
}

fn note_if_carrier(vm: &Vm, jni: Jni, object: &Object, tid: Tid) {
    let is_carrier = |class: Local| vm.jvmti.class_name(&class) == b"jdk/internal/misc/CarrierThread";
    if vm.feature_release >= 21
        && jni.class_of(object).is_some_and(is_carrier)
        && let Some(slot) = Slot::of(tid)
    {
        slot.is_carrier.store(true, Ordering::Relaxed);
    }
}

extern "system" fn on_start(_: Jvmti, jni: Jni, thread: Object) {
    os::catch_panic(|| announce(jni, &thread, true));
}

extern "system" fn on_end(_: Jvmti, jni: Jni, thread: Object) {
    os::catch_panic(|| announce(jni, &thread, false));
}
