//! Chooses how stacks are walked. Each is walked once, so all recordings must agree on that.

use pyrite_core::hotspot::call_trace::survives_code_access_switches;
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::hotspot::{Layout, current};
use pyrite_core::os::FEATURES;
use pyrite_core::os::cpu::Cpu;
use pyrite_core::os::guarded::Guarded;
use pyrite_core::store::Extras;
use pyrite_core::walk::{NativeFrames, Setup};
use pyrite_options::{Arguments, CStack};

use super::sampler::{self, Walking};
use super::{Error, in_jvm};
use crate::log::log;

#[derive(Clone, Copy, PartialEq)]
pub struct Settings {
    native_frames: NativeFrames,
    frame_pointers_only: bool,
    asks_for_agct: bool,
}

impl Settings {
    pub fn of(arguments: &Arguments) -> Self {
        Self {
            native_frames: match arguments.cstack {
                Some(CStack::No) => NativeFrames::None,
                _ if arguments.features.mixed => NativeFrames::All,
                _ => NativeFrames::Top,
            },
            frame_pointers_only: arguments.cstack == Some(CStack::FramePointer),
            asks_for_agct: arguments.features.agct,
        }
    }
}

pub fn choose(
    Settings { native_frames, frame_pointers_only, asks_for_agct }: Settings,
) -> Result<Walking, Error> {
    let mut setup = Setup {
        memory: sampler::walked_memory(Guarded::install()),
        cpu: Cpu::HOST,
        jvm: None,
        native_frames,
        frame_pointers_only,
        hidden_library: None,
        is_cold: false,
        extras: Extras::default(),
    };
    let Some(vm) = Vm::get() else {
        return Ok(Walking { setup, fallback: None, methods: None, are_ids_pointers: false });
    };
    in_jvm(vm, |jni| {
        vm.track_stubs();
        let (methods, are_ids_pointers) = (vm.method_layout().ok(), vm.are_ids_pointers(jni));
        let reason: &dyn std::fmt::Display = match vm.layout(jni) {
            _ if asks_for_agct => &"features=agct asks for it",
            Ok(layout) => {
                setup.jvm = Some(layout);
                for loss in vm.losses(layout) {
                    log!(Warn, "Pyrite does not fully know this JVM, so {loss}");
                }
                return Ok(Walking { setup, fallback: None, methods, are_ids_pointers });
            }
            Err(reason) => reason,
        };
        let version = || vm.jvmti.property(c"java.vm.version").unwrap_or_default();
        if FEATURES.switches_code_access && !survives_code_access_switches(&version()) {
            return Err(Error::UnsafeCallTrace);
        }
        log!(Info, "Java stacks come from AsyncGetCallTrace, because {reason}");
        let tracer = vm.call_tracer().ok_or(Error::NotHotSpot)?;
        tracer.enable(jni).map_err(|error| Error::Jvmti { what: "The JVM refused class events", error })?;
        Ok(Walking { setup, fallback: Some(tracer), methods, are_ids_pointers })
    })
}

pub fn prepare_features(Arguments { features, .. }: &Arguments, has_walker: bool) {
    let Some(vm) = Vm::get().filter(|_| features.vtable || features.comptask) else { return };
    let layout = vm.with_jni(|jni| vm.layout(jni).ok()).flatten().filter(|_| has_walker);
    let finds_tasks = |layout: &Layout| {
        layout.compile_task.is_some()
            && vm.with_jni(|jni| current::find_key(jni, Guarded::install(), layout)) == Some(true)
    };
    let missing = [
        ("vtable", features.vtable && layout.is_none_or(|layout| layout.object.is_none())),
        ("comptask", features.comptask && !layout.is_some_and(finds_tasks)),
    ];
    for (feature, _) in missing.into_iter().filter(|&(_, is_missing)| is_missing) {
        let cause = if has_walker { "this JVM does not describe" } else { "AsyncGetCallTrace does not give" };
        log!(Warn, "features={feature} adds no frames, since {cause} what it needs");
    }
}
