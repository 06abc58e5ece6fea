//! Waits for the locks of `java.util.concurrent`.
//!
//! A platform thread waits in `Unsafe.park`, which we wrap. A virtual thread is unmounted instead. Either way
//! its `parkBlocker` tells a lock from an idle pool, a queue or a condition.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use pyrite_formats::model::Detail;

use super::waiting::{self, Cause};
use super::{STARTED_AT, Wait};
use crate::hotspot::jni::{FieldId, Jni, Object};
use crate::hotspot::jvmti::{Capability, Jvmti};
use crate::hotspot::rebind::NativeMethod;
use crate::hotspot::vm::Vm;
use crate::log::log;
use crate::os::memory::Address;
use crate::os::{self, clock};

const BLOCKERS: [&CStr; 4] = [
    c"java/util/concurrent/locks/ReentrantLock$Sync",
    c"java/util/concurrent/locks/ReentrantReadWriteLock$Sync",
    c"java/util/concurrent/locks/StampedLock",
    c"java/util/concurrent/Semaphore$Sync",
];

type Park = unsafe extern "system" fn(Jni, Object, u8, i64);

struct Parking {
    blocker: FieldId,
    lock_classes: Vec<Object>,
    original: Park,
}

static PARKING: OnceLock<Option<Parking>> = OnceLock::new();

pub fn follow(vm: &Vm, jvmti: Jvmti, jni: Jni) {
    static IS_BOUND: OnceLock<bool> = OnceLock::new();
    let class = if vm.feature_release > 8 { c"jdk/internal/misc/Unsafe" } else { c"sun/misc/Unsafe" };
    let park = NativeMethod { class, name: c"park", signature: c"(ZJ)V" };
    let parking = PARKING.get_or_init(|| {
        Some(Parking {
            blocker: jni.field(jni.class(c"java/lang/Thread")?, c"parkBlocker", c"Ljava/lang/Object;")?,
            lock_classes: BLOCKERS
                .iter()
                .filter_map(|name| Some(jni.global(vm.boot_class(jni, name)?)))
                .collect(),
            // SAFETY: the function that the method is bound to has the method's type.
            original: unsafe { std::mem::transmute::<*mut (), Park>(park.function(vm, jni)?.as_ptr()) },
        })
    });
    // SAFETY: the hook has the method's type.
    let bind = || unsafe { park.bind(jni, Address::of(park_hook as Park as *const ())) }.is_some();
    if parking.is_none() || !IS_BOUND.get_or_init(bind) {
        log!(Warn, "Pyrite cannot wrap Unsafe.park in this JVM, so lock shows monitors alone");
    } else if jvmti.acquire(Capability::VirtualThreads).is_ok()
        && jvmti.follow_mounts(Some([on_mount, on_unmount])).is_none()
    {
        log!(Warn, "This JVM does not report the mounts of virtual threads, so lock misses their parks");
    }
}

/// Runs `work` with the calling thread, and with the lock that it is parked for if there is one.
fn with_blocker(jvmti: Jvmti, jni: Jni, work: impl FnOnce(Object, Option<Object>)) -> Option<()> {
    let parking = PARKING.get()?.as_ref().filter(|_| !jni.has_exception())?;
    let thread = jvmti.current_thread()?;
    let blocker = jni.object_field(thread, parking.blocker);
    work(
        thread,
        blocker.filter(|&blocker| parking.lock_classes.iter().any(|&class| jni.is_instance(blocker, class))),
    );
    [Some(thread), blocker].into_iter().flatten().for_each(|reference| jni.delete_local(reference));
    Some(())
}

unsafe extern "system" fn park_hook(jni: Jni, this: Object, is_absolute: u8, time: i64) {
    let Some(Some(Parking { original, .. })) = PARKING.get() else { return };
    if STARTED_AT.load(Relaxed) == u64::MAX {
        // SAFETY: the caller's arguments are passed on.
        return unsafe { original(jni, this, is_absolute, time) };
    }
    let began = clock::monotonic_nanos();
    // SAFETY: as above.
    unsafe { original(jni, this, is_absolute, time) };
    let timeout_nanos = if is_absolute == 0 { time.max(0) as u64 } else { 0 };
    os::catch_panic(|| {
        let (wait, jvmti) = (Wait::since(began)?, Vm::get()?.jvmti);
        with_blocker(jvmti, jni, |_, lock| _ = lock.map(|lock| record(wait, jvmti, jni, lock, timeout_nanos)))
    });
}

extern "system" fn on_unmount(jvmti: Jvmti) {
    os::catch_panic(|| {
        let jni = Vm::get()?.jni()?;
        with_blocker(jvmti, jni, |thread, lock| _ = lock.map(|_| waiting::begin(jni, thread, Cause::Park)))
    });
}

extern "system" fn on_mount(jvmti: Jvmti) {
    os::catch_panic(|| {
        let jni = Vm::get()?.jni()?;
        with_blocker(jvmti, jni, |thread, lock| {
            let waited =
                lock.and_then(|lock| Some((lock, Wait::since(waiting::end(jni, thread, Cause::Park)?)?)));
            if let Some((lock, wait)) = waited {
                record(wait, jvmti, jni, lock, 0);
            }
        })
    });
}

fn record(wait: Wait, jvmti: Jvmti, jni: Jni, lock: Object, timeout_nanos: u64) {
    wait.record(jvmti, jni, lock, |duration_nanos, address| Detail::Park {
        duration_nanos,
        timeout_nanos,
        address,
    });
}
