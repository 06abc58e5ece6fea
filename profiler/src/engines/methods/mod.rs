//! Counting and timing Java methods, by putting probes into their bytecode for the length of a recording.

mod busy_loops;
mod loaded;
mod loaders;
mod plan;
mod probes;
mod redefine;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use pyrite_core::hotspot::jni::Global;
use pyrite_core::hotspot::jvmti::{Callback, Capability, Jvmti, JvmtiError};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os;
use pyrite_core::rewrite::pattern::InvalidPattern;
use pyrite_core::store::PROBE_CLASS;
use pyrite_formats::model::{Event, Series};
use pyrite_options::{Arguments, TracedMethod, is_java_method};

use loaded::LoadedClasses;
use plan::{Plan, Rule};

use crate::annotations::mounts::Following;
use crate::log::log;
use crate::sampling::{self, Conflict, Context, Engine, Error, deferred, in_jvm, jvm, series};

/// What the class hook and the probes share with the engine.
static STATE: State = State {
    jvmti: OnceLock::new(),
    hook_users: Mutex::new(0),
    plan: Mutex::new(None),
    unrestored: Mutex::new(BTreeSet::new()),
    attempts: Mutex::new(Vec::new()),
    probes: probes::State::new(),
};

struct State {
    jvmti: OnceLock<Result<Jvmti, JvmtiError>>,
    /// One start's classes may be redefined while those of the stop before it still are.
    hook_users: Mutex<usize>,
    plan: Mutex<Option<Arc<Plan>>>,
    /// The names of the classes that kept their probes at a stop. The next stop tries again.
    unrestored: Mutex<BTreeSet<String>>,
    attempts: Mutex<Vec<redefine::Attempt>>,
    probes: probes::State,
}

/// A global reference, since JDK 8's -Xcheck:jni would count local ones against each call in our hook.
type Class = Arc<Global>;

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(transparent)]
    Pattern(InvalidPattern),
    #[error("Could not define {PROBE_CLASS:?}. Another copy of this library may have; use that one")]
    NoProbeClass,
    #[error("{class} cannot take probes now, because {}", busy_loops::explain(method))]
    BusyLoop { class: String, method: String },
}

impl sampling::Refusal for Refusal {}

#[derive(Clone, PartialEq)]
pub struct Settings {
    /// The main event, if that is a method.
    counted: Option<String>,
    traces: Vec<TracedMethod>,
    call_interval: u64,
    trace_interval: u64,
}

pub struct Methods {
    loaded: Arc<LoadedClasses>,
    _mounts: Option<Following>,
}

impl Engine for Methods {
    type Settings = Settings;

    fn settings(arguments: &Arguments) -> Result<Option<Settings>, Error> {
        let counted = arguments.event.clone().filter(|event| is_java_method(event));
        let interval = |is_meant: bool| arguments.interval.filter(|_| is_meant).unwrap_or(1);
        Ok((counted.is_some() || !arguments.traces.is_empty()).then(|| Settings {
            call_interval: interval(counted.is_some()),
            trace_interval: interval(arguments.event.is_none()),
            counted,
            traces: arguments.traces.clone(),
        }))
    }

    /// A sample does not tell which pattern its probe came from.
    fn merge(first: &Settings, second: &Settings) -> Result<Settings, Conflict> {
        Conflict::unless_equal(
            "the methods that they count or trace, and the interval of those",
            first,
            second,
        )
    }

    fn start(settings: &Settings, context: Context) -> Result<Self, Error> {
        let vm = jvm()?;
        let traced = settings.traces.iter().map(|trace| (&trace.pattern, Some(trace.threshold_nanos)));
        let patterns = settings.counted.iter().map(|text| (text, None)).chain(traced);
        let rules = patterns.map(|(text, threshold_nanos)| Rule::new(text, threshold_nanos));
        let rules = rules.collect::<Result<_, _>>().map_err(Refusal::Pattern)?;
        in_jvm(vm, |jni| {
            let refused =
                |error| Error::Jvmti { what: "The JVM does not let its classes be rewritten", error };
            let jvmti = STATE.jvmti.get_or_init(|| new_jvmti(vm)).map_err(refused)?;
            probes::install(jni).ok_or(Refusal::NoProbeClass)?;
            let recording = probes::open(settings.call_interval, settings.trace_interval);
            probes::publish(jni);
            let spares_jdk = !context.has_walker && vm.feature_release >= 19;
            if spares_jdk {
                log!(Info, "With AsyncGetCallTrace on this JVM, the JDK's own methods cannot be profiled");
            }
            let plan = Arc::new(Plan::new(rules, recording, spares_jdk));
            let loaded = Arc::new(LoadedClasses::new(vm, jvmti, Arc::clone(&plan)).map_err(refused)?);
            *os::lock(&STATE.plan) = Some(plan);
            let engine = Self {
                loaded: Arc::clone(&loaded),
                _mounts: (!settings.traces.is_empty()).then(Following::start),
            };
            let classes = loaded.choose(jni)?;
            deferred::add(move || _ = vm.with_jni(move |jni| loaded.add_probes(jni, &classes)));
            Ok(engine)
        })
    }

    fn series(&self, asked: &Settings) -> Vec<Series> {
        let calls = asked
            .counted
            .clone()
            .map(|name| Series { name, ..series(Event::MethodCall, "instrument", asked.call_interval) });
        let traces = (!asked.traces.is_empty())
            .then(|| series(Event::MethodTrace, "instrument", asked.trace_interval));
        calls.into_iter().chain(traces).collect()
    }
}

fn new_jvmti(vm: &Vm) -> Result<Jvmti, JvmtiError> {
    let jvmti = vm.new_jvmti(&[Callback::ClassFileLoad(plan::on_class_file)])?;
    let capabilities = [Capability::RetransformClasses, Capability::Bytecodes, Capability::ConstantPool];
    capabilities.into_iter().try_for_each(|capability| jvmti.acquire(capability)).map(|()| jvmti)
}

impl Drop for Methods {
    fn drop(&mut self) {
        *os::lock(&STATE.plan) = None;
        probes::close();
        let (vm, loaded) = (self.loaded.vm, Arc::clone(&self.loaded));
        vm.with_jni(probes::publish);
        deferred::add(move || _ = vm.with_jni(move |jni| loaded.remove_probes(jni)));
    }
}
