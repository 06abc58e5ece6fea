//! The names of the virtual threads that have just been sampled, kept until the collector has seen those samples.

use std::sync::Mutex;

use pyrite_core::hotspot::jni::{Jni, Object};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os;
use pyrite_core::store::decode_text;
use pyrite_formats::model::Thread;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Those since the last drain, and those of the time before it.
static NAMES: Mutex<[FxHashMap<u64, String>; 2]> =
    Mutex::new([const { FxHashMap::with_hasher(FxBuildHasher) }; 2]);

/// Returns the thread's Java id.
pub fn learn(vm: &Vm, jni: Jni, thread: &Object) -> Option<u64> {
    let id = vm.java_id(jni, thread)?;
    if let Some(name) = vm.jvmti.thread_name(jni, thread).filter(|name| !name.is_empty()) {
        os::lock(&NAMES)[0].insert(id, decode_text(&name));
    }
    Some(id)
}

pub fn describe(id: u64) -> Thread {
    let name = os::lock(&NAMES).iter().find_map(|names| names.get(&id).cloned());
    Thread { os_id: 0, name: name.unwrap_or_else(|| "virtual".to_owned()), java_id: Some(id) }
}

/// Follows each drain.
pub fn forget_older() {
    let mut names = os::lock(&NAMES);
    names[1] = std::mem::take(&mut names[0]);
}
