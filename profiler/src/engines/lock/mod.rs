//! Waits for Java locks: contended monitors, and the locks of `java.util.concurrent`.

mod blockers;
mod holders;
mod monitors;
mod parks;
mod waiting;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyrite_core::hotspot::jni::{Jni, Object};
use pyrite_core::hotspot::jvmti::{Capability, Jvmti, JvmtiError};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os::clock;
use pyrite_core::os::memory::{Address, Memory};
use pyrite_core::store::{Observation, ThreadKey};
use pyrite_formats::model::{Detail, Event, Series};
use pyrite_options::Arguments;

pub use holders::Holders;

use crate::sampling::{Conflict, Context, Engine, Error, caller, chance, in_jvm, jvm, sampler, series};

/// What the JVM's callbacks and the hook of `Unsafe.park` share.
static STATE: State = State {
    interval: AtomicU64::new(0),
    started_at: AtomicU64::new(u64::MAX),
    jvmti: OnceLock::new(),
    waiting: waiting::Table::new(),
    parks: parks::State::new(),
};

struct State {
    interval: AtomicU64,
    /// When the engine started; `u64::MAX` while it does not run. Waits that began earlier are not its own.
    started_at: AtomicU64,
    jvmti: OnceLock<Result<Jvmti, JvmtiError>>,
    waiting: waiting::Table,
    parks: parks::State,
}

pub struct Locks {
    vm: &'static Vm,
    jvmti: Jvmti,
}

impl Engine for Locks {
    /// The interval.
    type Settings = u64;

    const OPTIONAL_AS: Option<&'static str> = Some("lock");

    fn settings(arguments: &Arguments) -> Result<Option<u64>, Error> {
        Ok(arguments.lock)
    }

    fn merge(first: &u64, second: &u64) -> Result<u64, Conflict> {
        Ok(*first.min(second))
    }

    fn start(&interval: &u64, _: Context) -> Result<Self, Error> {
        let (vm, [on_enter, on_entered]) = (jvm()?, monitors::CALLBACKS);
        let callbacks = [on_enter, on_entered, parks::CALLBACK];
        let begin = |jni: Jni| {
            let engine = Self { vm, jvmti: (*STATE.jvmti.get_or_init(|| vm.new_jvmti(&callbacks)))? };
            STATE.interval.store(interval, Relaxed);
            STATE.started_at.store(clock::monotonic_nanos(), Relaxed);
            engine.jvmti.acquire(Capability::MonitorEvents)?;
            engine.jvmti.set_enabled(&monitors::EVENTS, true)?;
            parks::follow(vm, engine.jvmti, jni);
            Ok(engine)
        };
        in_jvm(vm, |jni| {
            begin(jni)
                .map_err(|error| Error::Jvmti { what: "This JVM does not report waits for locks", error })
        })
    }

    fn retune(&mut self, &interval: &u64, _: Context) -> Result<bool, Error> {
        STATE.interval.store(interval, Relaxed);
        Ok(true)
    }

    fn series(&self, &asked: &u64) -> Vec<Series> {
        vec![series(Event::Lock, "jvmti", asked)]
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        STATE.started_at.store(u64::MAX, Relaxed);
        self.vm.with_jni(|_| {
            parks::unfollow(self.jvmti);
            self.jvmti.set_enabled(&monitors::EVENTS, false)
        });
        waiting::clear();
    }
}

/// A wait that has just ended, and was picked.
struct Wait {
    duration_nanos: u64,
    weight: u64,
}

impl Wait {
    fn since(began: u64) -> Option<Self> {
        let duration_nanos = clock::monotonic_nanos().saturating_sub(began);
        let weight = chance::choose(duration_nanos, STATE.interval.load(Relaxed))?;
        (began >= STATE.started_at.load(Relaxed)).then_some(Self { duration_nanos, weight })
    }

    /// `detail` is given the duration and the lock's address.
    fn record(
        self,
        jvmti: Jvmti,
        jni: Jni,
        lock: &Object,
        owner: Option<ThreadKey>,
        detail: impl FnOnce(u64, u64) -> Detail,
    ) {
        let class = jni.class_of(lock).map(|class| jvmti.class_name(&class));
        let detail = detail(self.duration_nanos, address_of(lock).0);
        let observation = Observation {
            detail,
            owner: owner.unwrap_or_default(),
            ..sampler::observe(Event::Lock, 1, self.weight)
        };
        caller::record_java(jvmti, observation, class.as_deref().map(caller::Class::Named));
    }
}

/// A local reference points to the object's present address, which only tells locks apart.
fn address_of(lock: &Object) -> Address {
    Vm::get().and_then(|vm| vm.memory.pointer(lock.handle())).unwrap_or_default()
}
