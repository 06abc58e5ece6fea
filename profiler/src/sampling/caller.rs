//! Samples of the calling thread, taken in ordinary code rather than in a signal handler.

use pyrite_core::hotspot::jvmti::Jvmti;
use pyrite_core::hotspot::method::Symbol;
use pyrite_core::os::cpu::Registers;
use pyrite_core::os::guarded::Guarded;
use pyrite_core::os::signal;
use pyrite_core::store::Observation;

use super::sampler::{self, Lane, Origin, overload};
use crate::threads::Slot;

pub struct Recorded {
    pub weight: u64,
    /// Of the stack and the class, if the sample has a `live_id`.
    pub origin: u64,
}

/// The name of the class that was allocated or locked.
#[derive(Clone, Copy)]
pub enum Class<'a> {
    /// Spelt as in JFR.
    Named(&'a [u8]),
    /// The caller holds a reference to the class.
    InJvm(Symbol),
}

/// For a JVMTI callback or a JNI method. The stack has Java frames alone.
pub fn record_java(jvmti: Jvmti, observation: Observation, class: Option<Class>) -> Option<Recorded> {
    record_thinned_java(jvmti, overload::thin(observation)?, class)
}

/// Like [`record_java`], for a sample that [`overload::thin`] has kept.
pub fn record_thinned_java(jvmti: Jvmti, observation: Observation, class: Option<Class>) -> Option<Recorded> {
    let mut origin = 0;
    let mut finish = |lane: &mut Lane, observation: &mut Observation| {
        observation.class = class.and_then(|class| match class {
            Class::Named(name) => lane.recorder.class(name),
            Class::InJvm(name) => {
                lane.recorder.class_at(lane.walking().setup.memory, name.bytes, name.length)
            }
        });
        if observation.live_id != 0 {
            origin = lane.recorder.hash_with(observation.class);
        }
    };
    let mut depth_to_ask_for = None;
    let mut is_recorded = sampler::record_thinned(observation, |lane, observation| {
        lane.walk(Origin::Java(None), Slot::of(observation.tid));
        finish(lane, observation);
        depth_to_ask_for = lane.recorder.has_marker().then(|| lane.recorder.depth_limit() + 1);
        depth_to_ask_for.is_none()
    });
    if let Some(depth) = depth_to_ask_for {
        // Slower, but it never fails. It may wait for a safepoint, so no lane is held meanwhile.
        let frames = jvmti.stack_trace(depth);
        is_recorded = sampler::record_thinned(observation, |lane, observation| {
            lane.push_traced(&frames);
            finish(lane, observation);
            true
        });
    }
    is_recorded.then_some(Recorded { weight: observation.weight, origin })
}

/// For a hook in front of a C function, on any thread and under any lock. `leaf` names the hook.
/// `registers` are those of the hook itself, which spares unwinding the frames between.
pub fn record_native(observation: Observation, leaf: &str, registers: &Registers) -> bool {
    overload::thin(observation).is_some_and(|observation| record_thinned_native(observation, leaf, registers))
}

/// Like [`record_native`], for a sample that [`overload::thin`] has kept.
#[inline(never)]
pub fn record_thinned_native(observation: Observation, leaf: &str, registers: &Registers) -> bool {
    let record = |lane: &mut Lane, observation: &mut Observation| {
        lane.recorder.push_named(leaf.as_bytes());
        lane.walk(Origin::Hook(registers), Slot::of(observation.tid));
        true
    };
    signal::preserving_errno(|| {
        Guarded::with_faults_unblocked(|| sampler::record_thinned(observation, record))
    })
}
