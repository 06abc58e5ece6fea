//! Allocations as the JVM tells its own recorder of them: when a thread needs a new buffer, or bypasses its own.
//!
//! The first kind stands for the whole buffer. Both functions do nothing else, so the trap returns in their place.

mod fast_paths;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use pyrite_core::hotspot::vm::Vm;
use pyrite_core::native::Symbols;
use pyrite_core::os::context::SignalContext;
use pyrite_core::os::memory::Address;
use pyrite_core::store::{Observation, SiteKey};
use pyrite_formats::model::{Detail, Event};

use super::{Refusal, STATE};
use crate::log::log;
use crate::sampling::breakpoint::Breakpoint;
use crate::sampling::sampler::{self, Lane, Origin};
use crate::sampling::{Error, chance};
use crate::threads::Slot;

/// The mangled names of the two functions, and whether the object is their second argument.
const GENERATIONS: [([&str; 2], bool); 3] = [
    (["27send_allocation_in_new_tlab", "28send_allocation_outside_tlab"], true),
    (
        [
            "33send_allocation_in_new_tlab_eventE11KlassHandleP8HeapWord",
            "34send_allocation_outside_tlab_eventE11KlassHandleP8HeapWord",
        ],
        true,
    ),
    (["33send_allocation_in_new_tlab_event", "34send_allocation_outside_tlab_event"], false),
];

pub struct State {
    has_object_argument: AtomicBool,
    detours: fast_paths::Detours,
}

impl State {
    pub const fn new() -> Self {
        Self {
            has_object_argument: AtomicBool::new(false),
            detours: [const { [const { AtomicU64::new(0) }; 2] }; _],
        }
    }
}

/// Dropping it restores the JVM's code.
pub struct Traps {
    _detours: Vec<Breakpoint>,
    _traps: [Breakpoint; 2],
}

pub(super) fn start(vm: &Vm) -> Result<Traps, Error> {
    if !pyrite_core::os::FEATURES.has_breakpoints {
        return Err(Refusal::NoBreakpoints.into());
    }
    let mut symbols = Symbols::new(vm.memory);
    let mut find = |name: &str| symbols.find_in("libjvm.so", &format!("_ZN11AllocTracer{name}*"));
    let found = GENERATIONS
        .iter()
        .find_map(|([new, outside], has_object)| Some((find(new)?, find(outside)?, *has_object)));
    let (new, outside, has_object) = found.ok_or(Refusal::NoSymbols)?;
    if let Err(missing) = vm.method_layout() {
        log!(Warn, "tlab cannot name the allocated classes, because {missing}");
    }
    STATE.tlab.has_object_argument.store(has_object, Relaxed);
    // SAFETY: libjvm's symbol table gives both as the starts of functions.
    let traps = unsafe {
        [
            Breakpoint::new(new, |context| on_allocation(context, false))?,
            Breakpoint::new(outside, |context| on_allocation(context, true))?,
        ]
    };
    traps.iter().for_each(|trap| trap.switch().set(true));
    Ok(Traps { _detours: fast_paths::divert(vm)?, _traps: traps })
}

fn on_allocation(context: &mut SignalContext, outside_tlab: bool) {
    let first_size = 1 + usize::from(STATE.tlab.has_object_argument.load(Relaxed));
    // SAFETY: the thread is at the first instruction of a function that has these arguments and no result.
    let (class, amount, size) = unsafe {
        (
            context.argument(0),
            context.argument(first_size),
            context.argument(first_size + usize::from(!outside_tlab)),
        )
    };
    if let Some(weight) = chance::choose(amount.0, STATE.interval.load(Relaxed)) {
        let detail = Detail::Object { size: size.0, outside_tlab };
        sampler::record(
            Observation { detail, ..sampler::observe(Event::Allocation, 1, weight) },
            |lane, observation| {
                lane.walk(Origin::Java(Some(context)), Slot::of(observation.tid));
                observation.class = name_class(lane, class);
                true
            },
        );
    }
    // SAFETY: as above.
    unsafe { context.return_to_caller() };
}

fn name_class(lane: &mut Lane, class: Address) -> Option<SiteKey> {
    let memory = lane.walking().setup.memory;
    let symbol = lane.walking().methods.as_ref()?.class_name(memory, class)?;
    lane.recorder.class_at(memory, symbol.bytes, symbol.length)
}
