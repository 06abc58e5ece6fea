//! The names behind method ids, for an engine that must look at a stack before it records it.

use pyrite_core::hotspot::call_trace::CallFrame;
use pyrite_core::hotspot::jni::Jni;
use pyrite_core::hotspot::jvmti::{Jvmti, MethodId};
use pyrite_core::store::decode_text;
use rustc_hash::FxHashMap;

/// Remembers what `describe` makes of each method's class, which has slashes, and name.
pub struct MethodNames<T> {
    known: FxHashMap<MethodId, T>,
    describe: fn(&str, &str) -> T,
}

impl<T: Clone> MethodNames<T> {
    /// An application may make classes without end.
    const MOST: usize = 4096;

    pub fn new(describe: fn(&str, &str) -> T) -> Self {
        Self { known: FxHashMap::default(), describe }
    }

    pub fn get(&mut self, jvmti: Jvmti, jni: Jni, frame: &CallFrame) -> T {
        if self.known.len() >= Self::MOST {
            self.known.clear();
        }
        let describe = || {
            let method = jvmti.describe(jni, frame.method);
            let names = method.map_or_else(Default::default, |it| [it.class_signature, it.name]);
            let [class, name] = names.map(|name| decode_text(&name));
            (self.describe)(class.strip_prefix('L').unwrap_or(&class).trim_end_matches(';'), &name)
        };
        self.known.entry(frame.method).or_insert_with(describe).clone()
    }
}
