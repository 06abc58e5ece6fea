//! Waits for the locks of `java.util.concurrent`.
//!
//! A platform thread waits in `Unsafe.park`, which we wrap. A virtual thread is unmounted instead.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use pyrite_core::hook;
use pyrite_core::hotspot::jni::{Jni, Object};
use pyrite_core::hotspot::jvmti::{Callback, Capability, Event, Jvmti, MethodId};
use pyrite_core::hotspot::rebind::NativeMethod;
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::native::hook::Hook;
use pyrite_core::os::memory::Address;
use pyrite_core::os::{self, clock};
use pyrite_formats::model::Detail;

use super::blockers::Blockers;
use super::waiting::{self, Cause};
use super::{STATE, Wait};
use crate::log::log;

type Park = unsafe extern "system" fn(Jni, Object, u8, i64);

struct Parking {
    blockers: Blockers,
    park: MethodId,
}

pub struct State {
    parking: OnceLock<Option<Parking>>,
    hook: Hook,
    /// The entry point that we last bound the method to.
    bound: Mutex<Address>,
}

impl State {
    pub const fn new() -> Self {
        Self { parking: OnceLock::new(), hook: hook!(c"park", park_hook), bound: Mutex::new(Address::NULL) }
    }
}

pub const CALLBACK: Callback = Callback::NativeMethodBind(on_bind);

pub fn follow(vm: &Vm, jvmti: Jvmti, jni: Jni) {
    let class = if vm.feature_release > 8 { c"jdk/internal/misc/Unsafe" } else { c"sun/misc/Unsafe" };
    let park = NativeMethod { class, name: c"park", signature: c"(ZJ)V" };
    let parking = STATE
        .parks
        .parking
        .get_or_init(|| Some(Parking { blockers: Blockers::new(vm, jni)?, park: park.id(jni)? }));
    if parking.is_none() || wrap(park, vm, jvmti, jni).is_none() {
        log!(Warn, "Pyrite cannot wrap Unsafe.park in this JVM, so lock shows monitors alone");
    } else if jvmti.acquire(Capability::VirtualThreads).is_ok()
        && jvmti.follow_mounts(Some([on_mount, on_unmount])).is_none()
    {
        log!(Warn, "This JVM does not report the mounts of virtual threads, so lock misses their parks");
    }
}

pub fn unfollow(jvmti: Jvmti) {
    jvmti.follow_mounts(None);
    _ = jvmti.set_enabled(&[Event::NativeMethodBind], false);
}

/// Another profiler may have rebound the method since our last recording, and may do so during this one.
fn wrap(park: NativeMethod, vm: &Vm, jvmti: Jvmti, jni: Jni) -> Option<()> {
    let function = park.function(vm, jni)?;
    let bound = *os::lock(&STATE.parks.bound);
    if STATE.parks.hook.displaced_by(function).is_none() && !STATE.parks.hook.is_answered_by(bound, function)
    {
        let entry = STATE.parks.hook.in_front_of(function)?;
        // SAFETY: the hook has the method's type.
        unsafe { park.bind(jni, entry) }?;
        *os::lock(&STATE.parks.bound) = entry;
    }
    // Without the event, the next recording still notices.
    _ = jvmti
        .acquire(Capability::NativeMethodBindEvents)
        .and_then(|()| jvmti.set_enabled(&[Event::NativeMethodBind], true));
    Some(())
}

/// Puts our hook in front of whatever function another tool binds `park` to.
extern "system" fn on_bind(
    _: Jvmti,
    _: *mut c_void,
    _: Object,
    method: MethodId,
    _: *const c_void,
    chosen: *mut *const c_void,
) {
    os::catch_panic(|| {
        STATE.parks.parking.get()?.as_ref().filter(|parking| parking.park == method)?;
        // SAFETY: the JVM passes the place of the function that it is about to bind, for us to change.
        let chosen = unsafe { chosen.as_mut() }?;
        let function = Address::of(*chosen);
        if STATE.parks.hook.displaced_by(function).is_none() {
            let Some(entry) = STATE.parks.hook.in_front_of(function) else {
                log!(Warn, "Another tool has taken over Unsafe.park, so lock now shows monitors alone");
                return None;
            };
            *chosen = entry.as_ptr();
            *os::lock(&STATE.parks.bound) = entry;
        }
        Some(())
    });
}

/// Runs `work` with the calling thread, and with the lock that it is parked for if there is one.
fn with_blocker(jvmti: Jvmti, jni: Jni, work: impl FnOnce(&Object, Option<&Object>)) -> Option<()> {
    let parking = STATE.parks.parking.get()?.as_ref().filter(|_| !jni.has_exception())?;
    let thread = jvmti.current_thread(jni)?;
    work(&thread, parking.blockers.lock_of(jni, &thread).as_deref());
    Some(())
}

unsafe extern "system" fn park_hook<const ROUTE: usize>(jni: Jni, this: Object, is_absolute: u8, time: i64) {
    os::align_stack();
    // SAFETY: every route leads to a function of the method's type.
    let call = unsafe { STATE.parks.hook.enter::<Park>(ROUTE) };
    if STATE.started_at.load(Relaxed) == u64::MAX || !call.is_outermost {
        // SAFETY: the caller's arguments are passed on.
        return unsafe { (call.next)(jni, this, is_absolute, time) };
    }
    let began = clock::monotonic_nanos();
    // SAFETY: as above.
    unsafe { (call.next)(jni, this, is_absolute, time) };
    let timeout_nanos = if is_absolute == 0 { time.max(0) as u64 } else { 0 };
    os::catch_panic(|| {
        let (wait, jvmti) = (Wait::since(began)?, Vm::get()?.jvmti);
        with_blocker(jvmti, jni, |_, lock| {
            if let Some(lock) = lock {
                record(wait, jvmti, jni, lock, timeout_nanos);
            }
        })
    });
}

extern "system" fn on_unmount(jvmti: Jvmti) {
    let begin = |jni: Jni| {
        with_blocker(jvmti, jni, |thread, lock| {
            if lock.is_some() {
                waiting::begin(jni, thread, Cause::Park);
            }
        })
    };
    os::catch_panic(|| Vm::get()?.if_attached(begin));
}

extern "system" fn on_mount(jvmti: Jvmti) {
    let end = |jni: Jni| {
        with_blocker(jvmti, jni, |thread, lock| {
            if let Some(lock) = lock
                && let Some(wait) = waiting::end(jni, thread, Cause::Park).and_then(Wait::since)
            {
                record(wait, jvmti, jni, lock, 0);
            }
        })
    };
    os::catch_panic(|| Vm::get()?.if_attached(end));
}

fn record(wait: Wait, jvmti: Jvmti, jni: Jni, lock: &Object, timeout_nanos: u64) {
    wait.record(jvmti, jni, lock, None, |duration_nanos, address| Detail::Park {
        duration_nanos,
        timeout_nanos,
        address,
    });
}
