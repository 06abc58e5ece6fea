//! Allocations in the Java heap: picked by the JVM from JDK 11, and before that seen as buffers run out.

mod ages;
mod calibration;
mod live;
mod paths;
mod tlab;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyrite_core::hotspot::jni::{Jni, Object};
use pyrite_core::hotspot::jvmti::{self, Callback, Capability, Jvmti, JvmtiError};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os;
use pyrite_core::store::Observation;
use pyrite_formats::model::{Detail, Event, Series};
use pyrite_options::Arguments;

use crate::log::log;
use crate::sampling::caller::Class;
use crate::sampling::{Conflict, Context, Engine, Error, Feed, caller, chance, in_jvm, jvm, sampler, series};

const EVENTS: [jvmti::Event; 1] = [jvmti::Event::SampledObjectAlloc];

/// What the JVM's callback, the traps and the collector share.
static STATE: State = State {
    interval: AtomicU64::new(1),
    jvmti: OnceLock::new(),
    live: live::Tracker::new(),
    calibration: OnceLock::new(),
    tlab: tlab::State::new(),
};

struct State {
    interval: AtomicU64,
    jvmti: OnceLock<Result<Jvmti, JvmtiError>>,
    live: live::Tracker,
    calibration: calibration::Fields,
    tlab: tlab::State,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("live needs JDK 11 or later, and cannot be combined with tlab")]
    LiveByTlab,
    #[error(
        "The JVM lets one agent at a time sample allocations, and refused ({0}). Stop the other profiler, or add `tlab`"
    )]
    InUse(JvmtiError),
    #[error("On {}, alloc needs JDK 11 or later, and cannot be combined with tlab", os::FEATURES.name)]
    NoBreakpoints,
    #[error(
        "No AllocTracer symbols found. alloc on JDK 8, and tlab, need the JVM's debug symbols: install the JDK's -dbg \
         or -debuginfo package"
    )]
    NoSymbols,
    #[error("This JVM hides the allocations of C1-compiled code. Start it with -XX:-FastTLABRefill")]
    HiddenByC1,
}

impl crate::sampling::Refusal for Refusal {}

#[derive(Clone, Copy, PartialEq)]
pub struct Settings {
    interval: u64,
    by_tlab: bool,
    is_live: bool,
}

pub enum Allocations {
    Picked(HeapSampling),
    ByTlab { _traps: tlab::Traps },
}

pub struct HeapSampling {
    vm: &'static Vm,
    jvmti: Jvmti,
}

impl Engine for Allocations {
    type Settings = Settings;

    const OPTIONAL_AS: Option<&'static str> = Some("alloc");

    fn settings(arguments: &Arguments) -> Result<Option<Settings>, Error> {
        let Some(interval) = arguments.alloc else { return Ok(None) };
        if !arguments.tlab && jvm()?.feature_release >= 11 {
            return Ok(Some(Settings {
                interval: interval.min(i32::MAX as u64),
                by_tlab: false,
                is_live: arguments.live,
            }));
        }
        match (arguments.live, arguments.all) {
            (true, true) => log!(Info, "`all` leaves out live, which needs JDK 11 or later without `tlab`"),
            (true, false) => return Err(Refusal::LiveByTlab.into()),
            _ => {}
        }
        Ok(Some(Settings { interval, by_tlab: true, is_live: false }))
    }

    fn merge(first: &Settings, second: &Settings) -> Result<Settings, Conflict> {
        Ok(Settings {
            interval: first.interval.min(second.interval),
            by_tlab: Conflict::unless_equal("tlab", &first.by_tlab, &second.by_tlab)?,
            is_live: first.is_live || second.is_live,
        })
    }

    fn start(settings: &Settings, context: Context) -> Result<Self, Error> {
        let vm = jvm()?;
        if settings.by_tlab {
            STATE.interval.store(settings.interval, Relaxed);
            return Ok(Self::ByTlab { _traps: tlab::start(vm)? });
        }
        let begin = || {
            let callbacks =
                [Callback::SampledObjectAlloc(on_sample), Callback::GarbageCollectionFinish(ages::on_pause)];
            let jvmti = (*STATE.jvmti.get_or_init(|| vm.new_jvmti(&callbacks)))?;
            jvmti.acquire(Capability::SampledObjectAllocEvents)?;
            let sampling = HeapSampling { vm, jvmti };
            sampling.tune(settings, context)?;
            jvmti.set_enabled(&EVENTS, true).map(|()| Self::Picked(sampling))
        };
        in_jvm(vm, |_| Ok(begin().map_err(Refusal::InUse)?))
    }

    fn retune(&mut self, settings: &Settings, context: Context) -> Result<bool, Error> {
        match self {
            Self::Picked(sampling) => {
                in_jvm(sampling.vm, |_| Ok(sampling.tune(settings, context).map_err(Refusal::InUse)?))?
            }
            Self::ByTlab { .. } => STATE.interval.store(settings.interval, Relaxed),
        }
        Ok(true)
    }

    fn series(&self, asked: &Settings) -> Vec<Series> {
        // A format that holds one event takes the first.
        let events = asked.is_live.then_some(Event::LiveObject).into_iter().chain([Event::Allocation]);
        events
            .map(|event| series(event, if asked.by_tlab { "tlab" } else { "jvmti" }, asked.interval))
            .collect()
    }

    fn feed() -> Option<Box<dyn Feed>> {
        Some(Box::new(live::Survivors::default()))
    }
}

/// For a JVM that is being loaded. A thread draws the gap before its first sample as it is made, and the main thread
/// is made before any recording can start.
pub fn prepare_first_thread(jvmti: Jvmti, arguments: &Arguments) {
    let Some(interval) = arguments.alloc.filter(|_| !arguments.tlab) else { return };
    // A failure is told by the start.
    if jvmti.acquire(Capability::SampledObjectAllocEvents).is_ok() {
        _ = jvmti.set_heap_sampling_interval(interval.min(i32::MAX as u64) as i32);
        _ = jvmti.relinquish(Capability::SampledObjectAllocEvents);
    }
}

impl HeapSampling {
    /// Tracking ends later, once the last recording that wants it has counted its objects.
    fn tune(&self, settings: &Settings, context: Context) -> Result<(), JvmtiError> {
        if settings.is_live {
            STATE.live.start(self.jvmti, context.budget)?;
        }
        STATE.interval.store(settings.interval, Relaxed);
        calibration::reset();
        self.jvmti.set_heap_sampling_interval(settings.interval as i32)
    }
}

impl Drop for HeapSampling {
    fn drop(&mut self) {
        self.vm.with_jni(|_| {
            let _ = self.jvmti.set_enabled(&EVENTS, false);
            self.jvmti.relinquish(Capability::SampledObjectAllocEvents)
        });
    }
}

extern "system" fn on_sample(jvmti: Jvmti, jni: Jni, _: Object, object: Object, class: Object, size: i64) {
    os::catch_panic(|| {
        let size = size.unsigned_abs();
        let weight = chance::heap_sample_weight(size, STATE.interval.load(Relaxed));
        let mut observation = Observation {
            detail: Detail::Object { size, outside_tlab: false },
            live_id: if jni.has_exception() { 0 } else { STATE.live.new_id() },
            ..sampler::observe(Event::Allocation, 1, weight)
        };
        observation.weight = calibration::correct(observation.tid, weight).unwrap_or(weight);
        let record = |class: Class| caller::record_java(jvmti, observation, Some(class));
        let recorded = match Vm::get().and_then(|vm| vm.class_symbol(&class)) {
            Some(symbol) => record(Class::InJvm(symbol)),
            None => record(Class::Named(&jvmti.class_name(&class))),
        };
        if let Some(recorded) = recorded.filter(|_| observation.live_id != 0) {
            STATE.live.track(jni, &object, observation.live_id, recorded);
        }
    });
}
