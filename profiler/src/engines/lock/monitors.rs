//! Waits to enter `synchronized` code.

use pyrite_core::hotspot::jni::{Jni, Object};
use pyrite_core::hotspot::jvmti::{Callback, Event, Jvmti};
use pyrite_core::os;
use pyrite_formats::model::Detail;

use super::Wait;
use super::holders::contended;
use super::waiting::{self, Cause};

pub const EVENTS: [Event; 2] = [Event::MonitorContendedEntered, Event::MonitorContendedEnter];
pub const CALLBACKS: [Callback; 2] =
    [Callback::MonitorContendedEnter(on_enter), Callback::MonitorContendedEntered(on_entered)];

extern "system" fn on_enter(_: Jvmti, jni: Jni, thread: Object, monitor: Object) {
    os::catch_panic(|| {
        waiting::begin(jni, &thread, Cause::Monitor);
        contended::begin(jni, &thread, &monitor);
    });
}

extern "system" fn on_entered(jvmti: Jvmti, jni: Jni, thread: Object, monitor: Object) {
    os::catch_panic(|| {
        let owner = contended::end(jni, &thread);
        let wait = Wait::since(waiting::end(jni, &thread, Cause::Monitor)?)?;
        wait.record(jvmti, jni, monitor.non_null()?, owner, |duration_nanos, address| Detail::MonitorEnter {
            duration_nanos,
            address,
            previous_owner: None,
        });
        Some(())
    });
}
