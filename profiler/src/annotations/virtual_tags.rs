//! A virtual thread keeps its [`Tags`] in JVMTI's thread-local storage, and lends them to each carrier in turn.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst, fence};
use std::sync::{Mutex, OnceLock};

use pyrite_core::hotspot::jni::{Jni, Object};
use pyrite_core::hotspot::jvmti::{Callback, Capability, Event, Jvmti};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os;
use pyrite_core::os::memory::Address;
use pyrite_core::store::labels::Tags;

use super::contexts::lend;
use crate::log::log;

static JVMTI: OnceLock<Option<Jvmti>> = OnceLock::new();
/// Threads that are reading another's tags. A lock in its place could deadlock with the JVM's own.
static READERS: AtomicUsize = AtomicUsize::new(0);
/// Tags that were replaced meanwhile.
#[expect(clippy::vec_box, reason = "a reader may have the address")]
static RETIRED: Mutex<Vec<Box<Tags>>> = Mutex::new(Vec::new());

/// Mount events slow every switch of virtual threads, so they begin only with the first tag on one.
pub(super) fn storage() -> Option<Jvmti> {
    let follow = || {
        let jvmti = Vm::get()?.new_jvmti(&[Callback::VirtualThreadEnd(on_end)]).ok()?;
        jvmti.acquire(Capability::VirtualThreads).ok()?;
        jvmti.set_enabled(&[Event::VirtualThreadEnd], true).ok()?;
        jvmti.follow_mounts(Some([on_mount, on_unmount]))?;
        Some(jvmti)
    };
    Vm::get()?;
    *JVMTI.get_or_init(|| {
        follow().or_else(|| {
            log!(
                Warn,
                "This JVM does not report the mounts of virtual threads, so their samples get no labels"
            );
            None
        })
    })
}

/// Replaces what a virtual thread keeps. Only that thread, or its carrier at its end, does this.
pub(super) fn store(jvmti: Jvmti, thread: &Object, tags: Tags) {
    let old = jvmti.thread_storage(thread).cast::<Tags>();
    let new = if tags == Tags::default() { std::ptr::null_mut() } else { Box::into_raw(Box::new(tags)) };
    let unused = if jvmti.set_thread_storage(thread, Address::of(new)).is_ok() { old } else { new };
    if !unused.is_null() {
        // SAFETY: it came from `Box::into_raw` above, and the storage does not refer to it.
        let unused = unsafe { Box::from_raw(unused) };
        fence(SeqCst);
        if READERS.load(SeqCst) > 0 {
            os::lock(&RETIRED).push(unused);
        }
    }
}

/// The tags of any virtual thread.
pub fn of(thread: &Object) -> Tags {
    let Some(&Some(jvmti)) = JVMTI.get() else { return Tags::default() };
    READERS.fetch_add(1, SeqCst);
    let tags = read(jvmti, thread);
    let mut retired = os::lock(&RETIRED);
    if READERS.fetch_sub(1, SeqCst) == 1 {
        retired.clear();
    }
    tags
}

/// For the thread itself, or for one of the [`READERS`].
fn read(jvmti: Jvmti, thread: &Object) -> Tags {
    // SAFETY: the storage is null or a box that `store` made, which it does not free under either kind of caller.
    unsafe { jvmti.thread_storage(thread).cast::<Tags>().as_ref() }.copied().unwrap_or_default()
}

extern "system" fn on_mount(jvmti: Jvmti) {
    os::catch_panic(|| lend(read(jvmti, &Object::NULL)));
}

extern "system" fn on_unmount(_: Jvmti) {
    os::catch_panic(|| lend(Tags::default()));
}

extern "system" fn on_end(jvmti: Jvmti, _: Jni, thread: Object) {
    os::catch_panic(|| store(jvmti, &thread, Tags::default()));
    on_unmount(jvmti);
}
