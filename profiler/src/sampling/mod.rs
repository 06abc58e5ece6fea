//! Takes samples for all recordings at once: it merges what they ask for, and runs each engine for all that want it.

pub mod breakpoint;
pub mod caller;
pub mod chance;
mod collector;
pub mod deferred;
mod engine;
mod error;
mod fair_mutex;
mod leaks;
pub mod libraries;
pub mod method_names;
mod names;
pub mod poller;
pub mod sampler;
pub mod signals;
mod subscription;
#[cfg(test)]
mod tests;
pub mod ticker;
mod triggers;
mod walking;

use std::sync::Arc;
use std::thread::Thread;
use std::time::Instant;

use pyrite_core::hotspot::jni::Jni;
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os::fdtransfer;
use pyrite_core::store::{Budget, Extras, SubscriptionId};
use pyrite_formats::model::{Event, Series};
use pyrite_options::Arguments;

pub use collector::Collector;
pub use engine::{Conflict, Context, Engine, Feed, SharedEngine, shared};
pub use error::{Error, Refusal};
pub use fair_mutex::FairMutex;
use sampler::LaneSize;
pub use subscription::{Subscription, Usage};

use crate::log::log;
use crate::threads;

/// The engines, and the recordings that they serve.
pub struct Sampling {
    collector: Arc<FairMutex<Collector>>,
    engines: Vec<Box<dyn SharedEngine>>,
    members: Vec<Member>,
    /// Present while there are members.
    open: Option<Open>,
}

struct Member {
    id: SubscriptionId,
    name: Option<String>,
    budget: Budget,
    extras: Extras,
    /// The helper of `fdtransfer` ends with the last member that asked for one.
    helper: Option<Arc<fdtransfer::Connection>>,
}

/// The lanes, and the tracking of threads and libraries. Dropping it ends them.
struct Open {
    collector: Arc<FairMutex<Collector>>,
    walking: walking::Settings,
    has_walker: bool,
    size: LaneSize,
}

impl Sampling {
    /// Engines start in this order, which is also that of a recording's series.
    pub fn new(engines: Vec<Box<dyn SharedEngine>>) -> Self {
        // First, so that no sample is taken before `begin`.
        let engines: Vec<_> = std::iter::once(shared::<triggers::Triggers>()).chain(engines).collect();
        let collector = Collector::new(engines.iter().filter_map(|engine| engine.feed()).collect());
        Self { collector: Arc::new(FairMutex::new(collector)), engines, members: Vec::new(), open: None }
    }

    pub fn collector(&self) -> &Arc<FairMutex<Collector>> {
        &self.collector
    }

    /// Starts sampling for a recording. `worker` is the thread that calls [`keep_up`]. After a failure,
    /// [`Self::leave`] lets the other recordings go on as before.
    pub fn join(
        &mut self,
        subscription: &Subscription,
        arguments: &Arguments,
        budget: Budget,
        worker: Thread,
    ) -> Result<(), Error> {
        self.members.push(Member {
            id: subscription.id,
            name: arguments.name.clone(),
            budget,
            extras: Extras::of(arguments),
            helper: self.connect_helper(arguments)?,
        });
        self.share_extras();
        self.start_engines(subscription, arguments, budget, worker)
    }

    fn share_extras(&self) {
        sampler::set_extras(Extras(self.members.iter().fold(0, |all, member| all | member.extras.0)));
    }

    fn connect_helper(&self, arguments: &Arguments) -> Result<Option<Arc<fdtransfer::Connection>>, Error> {
        let Some(socket) = &arguments.fdtransfer else { return Ok(None) };
        let connected = self.members.iter().find_map(|member| member.helper.clone());
        let connection = connected.map_or_else(|| fdtransfer::Connection::open(socket).map(Arc::new), Ok);
        connection.map(Some).map_err(|error| Error::NoHelper { socket: socket.clone(), error })
    }

    fn start_engines(
        &mut self,
        subscription: &Subscription,
        arguments: &Arguments,
        budget: Budget,
        worker: Thread,
    ) -> Result<(), Error> {
        let (walking, depth) = (walking::Settings::of(arguments), arguments.depth.limit as usize);
        let open = match &mut self.open {
            Some(open) => open,
            closed => closed.insert(Open::new(&self.collector, walking, LaneSize { depth, budget }, worker)?),
        };
        if open.walking != walking {
            let other = self.members[0].name.clone();
            return Err(Error::Conflict { option: "cstack, and the features mixed and agct", other });
        }
        if depth > open.size.depth {
            self.collector.lock().resize(LaneSize { depth, ..open.size })?;
            open.size.depth = depth;
        }
        if self.members.len() > 1 {
            // What waits in the lanes is from before this recording began.
            self.collector.lock().drain();
        }
        if arguments.features.stats {
            sampler::start_timing();
        }
        walking::prepare_features(arguments, open.has_walker);
        let context = Context { has_walker: open.has_walker, budget };
        for engine in &mut self.engines {
            let all = engine.add(subscription.id, arguments, context)?;
            for series in &all {
                log!(Debug, "Sampling {} with {}, interval {}", series.name, series.engine, series.interval);
            }
            subscription.describe(all);
        }
        Ok(())
    }

    /// Stops sampling for a recording, and takes in its last samples.
    pub fn leave(&mut self, subscription: &Subscription) {
        // The member is kept to the end, since its helper is still needed to name the kernel's frames.
        let leaving = self.members.extract_if(.., |member| member.id == subscription.id).next();
        if let Some((member, open)) = leaving.as_ref().zip(self.open.as_ref()) {
            let context = Context { has_walker: open.has_walker, budget: member.budget };
            self.engines.iter_mut().for_each(|engine| engine.remove(member.id, context));
            threads::refresh_names();
        }
        subscription.pause();
        self.share_extras();
        if self.members.is_empty() {
            self.open = None;
        }
    }
}

impl Open {
    fn new(
        collector: &Arc<FairMutex<Collector>>,
        settings: walking::Settings,
        size: LaneSize,
        worker: Thread,
    ) -> Result<Self, Error> {
        // From here on, an early return undoes all that was done.
        let mut open = Self { collector: Arc::clone(collector), walking: settings, has_walker: false, size };
        let walking = walking::choose(settings)?;
        open.has_walker = walking.fallback.is_none();
        collector.lock().open(walking, size, worker)?;
        libraries::track();
        threads::track();
        Ok(open)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.collector.lock().close();
        threads::untrack();
        libraries::untrack();
        if let Some(vm) = Vm::get() {
            vm.with_jni(|_| vm.stop_tracking());
        }
    }
}

/// For each of the worker's ticks, on its thread. `scanned` is when the threads were last listed.
pub fn keep_up(collector: &FairMutex<Collector>, scanned: &mut Instant) {
    libraries::refresh();
    threads::scan_if_due(scanned);
    signals::move_if_displaced();
    signals::unblock();
    collector.lock().keep_up();
}

/// The description of an event that goes by its keyword.
pub fn series(event: Event, engine: &str, interval: u64) -> Series {
    Series {
        event,
        name: event.keyword().to_owned(),
        engine: engine.to_owned(),
        interval,
        ..Series::default()
    }
}

/// The interval that a clock runs at, if this one is asked for.
pub fn time_interval(asked: u64) -> u64 {
    /// Below this, delivering signals could take all of a thread's time, and it would never advance.
    const SHORTEST_NANOS: u64 = 50_000;
    if asked < SHORTEST_NANOS {
        log!(
            Warn,
            "An interval of {asked} ns would stall the application; using 50us. A bare number means nanoseconds"
        );
    }
    asked.max(SHORTEST_NANOS)
}

pub fn jvm() -> Result<&'static Vm, Error> {
    Vm::get().ok_or(Error::NoJvm)
}

pub fn in_jvm<T>(vm: &Vm, work: impl FnOnce(Jni) -> Result<T, Error>) -> Result<T, Error> {
    vm.with_jni(work).unwrap_or(Err(Error::JvmIsStopping))
}
