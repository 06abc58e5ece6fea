//! The native side of `one.profiler.Recording`, through which Java code emits spans.

use std::sync::Mutex;

use pyrite_core::hotspot::jni::{Jni, Local, Object, Weak};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os::memory::Address;
use pyrite_core::os::{self, clock};
use pyrite_formats::model::NoteKind;

use super::mounts::Following;
use super::{contexts, notes};

const STOPPED: i32 = 1;
const RUNNING: i32 = 2;

/// Weak references to each class loader's copy of the class.
static CLASSES: Mutex<Vec<Weak>> = Mutex::new(Vec::new());

/// Only an application that has the class pays for the events of virtual threads.
fn follow_mounts_if_wanted() {
    static FOLLOWING: Mutex<Option<Following>> = Mutex::new(None);
    let mut following = os::lock(&FOLLOWING);
    let is_wanted = notes::is_open() && !os::lock(&CLASSES).is_empty();
    *following = is_wanted.then(|| following.take().unwrap_or_else(Following::start));
}

fn state() -> i32 {
    if notes::is_open() { RUNNING } else { STOPPED }
}

/// Finds the copies that were loaded before the library was, or that cannot see it.
pub(super) fn find_classes() {
    let Some(vm) = Vm::get() else { return };
    vm.with_jni(|jni| {
        for class in vm.jvmti.loaded_classes(jni) {
            if vm.jvmti.class_signature(&class).is_some_and(|name| name.ends_with(b"one/profiler/Recording;"))
                && bind(jni, &class).is_some()
            {
                remember(jni, &class);
            }
        }
    });
}

fn bind(jni: Jni, class: &Object) -> Option<()> {
    let methods = [
        (c"registerNatives", c"()I", register as *const ()),
        (c"getThreadLocalBuffer", c"()Ljava/nio/ByteBuffer;", last_sample as *const ()),
        (c"emitSpan", c"(JJLjava/lang/String;)V", emit as *const ()),
    ];
    // SAFETY: each function has the type of the static method beside it.
    methods
        .into_iter()
        .try_for_each(|(name, kind, code)| unsafe { jni.bind(class, name, kind, Address::of(code)) })
}

pub(super) fn publish_state() {
    follow_mounts_if_wanted();
    let Some(vm) = Vm::get().filter(|_| !os::lock(&CLASSES).is_empty()) else { return };
    vm.with_jni(|jni| {
        // Not under the lock: writing the field waits for the class's initialiser, which takes it.
        let classes: Vec<_> = os::lock(&CLASSES).iter().filter_map(|weak| jni.upgrade(weak)).collect();
        classes.into_iter().for_each(|class| _ = jni.set_static_int(&class, c"state", state()));
    });
}

fn remember(jni: Jni, class: &Object) {
    let mut classes = os::lock(&CLASSES);
    classes.retain(|weak| !jni.is_collected(weak));
    if !classes.iter().filter_map(|weak| jni.upgrade(weak)).any(|known| jni.is_same(&known, class)) {
        classes.extend(jni.weak(class));
    }
}

/// Also binds the other methods.
pub extern "system" fn register(jni: Jni, class: Object) -> i32 {
    os::catch_panic(|| {
        bind(jni, &class).inspect(|()| remember(jni, &class));
        follow_mounts_if_wanted();
    });
    state()
}

extern "system" fn last_sample<'a>(jni: Jni<'a>, _: Object) -> Object<'a> {
    let buffer = os::catch_panic(|| jni.direct_buffer(contexts::own_last_sample()?)).flatten();
    buffer.map(Local::into_result).unwrap_or_default()
}

extern "system" fn emit(jni: Jni, _: Object, start: i64, end: i64, tag: Object) {
    if let (Ok(duration_nanos), true) = (u64::try_from(end.wrapping_sub(start)), notes::is_open()) {
        os::catch_panic(|| {
            let span = NoteKind::Span { duration_nanos, thread: None, tag: jni.text(&tag) };
            notes::add((end as u64).wrapping_add(clock::lead_over_java()), span);
        });
    }
}
