//! Tells each carrier's samples which virtual thread it runs, so that a span or a traced call finds its own.
//!
//! The events slow every switch of virtual threads, so they are on only while something needs them.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use pyrite_core::hotspot::jni::Jni;
use pyrite_core::hotspot::jvmti::{Capability, Jvmti};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os;

use super::contexts;

static JVMTI: OnceLock<Option<Jvmti>> = OnceLock::new();
static FOLLOWERS: AtomicUsize = AtomicUsize::new(0);

/// Mounts are followed for as long as one exists.
pub struct Following(());

impl Following {
    pub fn start() -> Self {
        FOLLOWERS.fetch_add(1, SeqCst);
        switch_events();
        Self(())
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        FOLLOWERS.fetch_sub(1, SeqCst);
        switch_events();
    }
}

fn switch_events() {
    static ARE_ON: Mutex<bool> = Mutex::new(false);
    let Some(vm) = Vm::get().filter(|vm| vm.feature_release >= 21) else { return };
    let create = || vm.new_jvmti(&[]).ok().filter(|jvmti| jvmti.acquire(Capability::VirtualThreads).is_ok());
    vm.with_jni(|_| {
        let (mut are_on, are_wanted) = (os::lock(&ARE_ON), FOLLOWERS.load(SeqCst) > 0);
        if std::mem::replace(&mut *are_on, are_wanted) != are_wanted {
            JVMTI
                .get_or_init(create)
                .map(|jvmti| jvmti.follow_mounts(are_wanted.then_some([on_mount, on_unmount])));
            if !are_wanted {
                contexts::forget_mounted();
            }
        }
    });
}

extern "system" fn on_mount(jvmti: Jvmti) {
    let id =
        |vm: &Vm, jni: Jni| vm.java_id(jni, &*(!jni.has_exception()).then(|| jvmti.current_thread(jni))??);
    os::catch_panic(|| {
        contexts::set_mounted(Vm::get().and_then(|vm| vm.if_attached(|jni| id(vm, jni))?).unwrap_or(0));
        // No unmount would follow an event that was on its way as they were turned off.
        if FOLLOWERS.load(SeqCst) == 0 {
            contexts::set_mounted(0);
        }
    });
}

extern "system" fn on_unmount(_: Jvmti) {
    os::catch_panic(|| contexts::set_mounted(0));
}
