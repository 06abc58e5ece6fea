//! Charges the time that threads wait for a lock to the stack of the thread that holds it.
//!
//! Nothing tells us when a lock is released, so this samples: each round finds the waiters, and asks for their locks'
//! owners. That also sees the waits that began before the recording, and those that never end.

pub mod contended;
mod graph;

use std::collections::BTreeSet;
use std::sync::Arc;

use pyrite_core::hotspot::call_trace::CallFrame;
use pyrite_core::hotspot::jni::{Jni, Local, Object};
use pyrite_core::hotspot::monitor::MonitorLayout;
use pyrite_core::hotspot::tables::Missing;
use pyrite_core::hotspot::virtual_threads::{FirstUse, VirtualThreads};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os::memory::Address;
use pyrite_core::store::{Observation, ThreadKey, decode_text, random};
use pyrite_formats::model::{Event, Series};
use pyrite_formats::waits::is_of_jdk;
use pyrite_options::Arguments;
use rustc_hash::FxHashMap;

use graph::{Graph, Holder, Lock};

use super::blockers::Blockers;
use crate::log::log;
use crate::sampling::method_names::MethodNames;
use crate::sampling::poller::Poller;
use crate::sampling::{self, Conflict, Context, Engine, Error, in_jvm, jvm, sampler, series};
use crate::threads::virtual_names;

const INTERVAL_NANOS: u64 = 10_000_000;
const MOST_VIRTUAL_THREADS: usize = 128;

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("This JVM does not tell who owns a monitor: {0}. Leave holders out")]
    NoMonitors(Missing),
    #[error("This JVM does not tell who owns a lock. Leave holders out")]
    NoBlockers,
}

impl sampling::Refusal for Refusal {}

pub struct Holders(Option<Poller>);

impl Engine for Holders {
    type Settings = ();

    fn settings(arguments: &Arguments) -> Result<Option<()>, Error> {
        Ok(arguments.holders.then_some(()))
    }

    fn merge((): &(), (): &()) -> Result<(), Conflict> {
        Ok(())
    }

    fn start((): &(), _: Context) -> Result<Self, Error> {
        let vm = jvm()?;
        let monitors =
            Arc::new(MonitorLayout::new(&vm.tables, vm.feature_release).map_err(Refusal::NoMonitors)?);
        let (blockers, first_use) = in_jvm(vm, |jni| {
            Ok((Blockers::new(vm, jni).ok_or(Refusal::NoBlockers)?, FirstUse::new(vm, jni)))
        })?;
        contended::open(Arc::clone(&monitors));
        let mut engine = Self(None);
        let sites =
            MethodNames::new(|class, name| (!is_of_jdk(class)).then(|| format!("{class}.{name}").into()));
        let charger = Charger { sites, deadlocks: BTreeSet::new() };
        let sampler = Sampler { vm, monitors, blockers, first_use, virtual_threads: None, charger };
        let poller = Poller::start("Pyrite holders", INTERVAL_NANOS, move |rounds| {
            rounds.run(vm, |_| Some(sampler), Sampler::round);
        });
        engine.0 = Some(poller.map_err(Error::NoThread)?);
        Ok(engine)
    }

    fn series(&self, (): &()) -> Vec<Series> {
        vec![series(Event::LockHolder, "jvmti", INTERVAL_NANOS)]
    }
}

impl Drop for Holders {
    fn drop(&mut self) {
        self.0 = None;
        contended::close();
    }
}

struct Sampler {
    vm: &'static Vm,
    monitors: Arc<MonitorLayout>,
    blockers: Blockers,
    /// Until it has come.
    first_use: Option<FirstUse>,
    virtual_threads: Option<VirtualThreads>,
    charger: Charger,
}

/// The threads that wait for one lock.
struct Queue<'a> {
    lock: Lock<'a>,
    length: u64,
    /// One of them, drawn fairly.
    waiter: &'a Object<'a>,
}

impl Sampler {
    fn round(&mut self, jni: Jni, nanos: u64) {
        let Self { vm, monitors, blockers, first_use, virtual_threads, charger } = self;
        if first_use.take_if(|it| it.has_come()).is_some() {
            *virtual_threads = VirtualThreads::new(vm, jni);
        }
        let virtual_threads = virtual_threads.as_ref();
        let (platform, native): (Vec<_>, Vec<_>) = vm
            .jvmti
            .threads(jni)
            .into_iter()
            .filter_map(|it| vm.java_thread(jni, &it).map(|native| (it, native)))
            .unzip();
        let graph = Graph { vm, jni, blockers, monitors, virtual_threads, platform, native: native.into() };
        contended::set_threads(Arc::clone(&graph.native));

        let drawn = virtual_threads.map(|all| all.draw(jni, MOST_VIRTUAL_THREADS)).unwrap_or_default();
        jni.expect_locals(2 * (graph.platform.len() + drawn.len()));
        let is_itself = |thread: &&Local| virtual_threads.is_none_or(|all| !all.is_carrying(jni, thread));
        let platform = graph.platform.iter().filter(is_itself).map(|thread| (&**thread, 1));
        let mut queues = FxHashMap::<Address, Queue>::default();
        for (waiter, weight) in platform.chain(drawn.iter().map(|it| (&*it.thread, it.weight))) {
            let Some(lock) = graph.awaited_by(waiter) else { continue };
            let queue = queues.entry(lock.address()).or_insert(Queue { lock, length: 0, waiter });
            queue.length += weight;
            if random::below(queue.length) < weight {
                queue.waiter = waiter;
            }
        }
        for queue in queues.values() {
            if let count @ 1.. = random::scale(queue.length, nanos, INTERVAL_NANOS) {
                charger.charge(&graph, queue, count);
            }
        }
    }
}

struct Charger {
    /// `None` for the JDK's methods.
    sites: MethodNames<Option<Arc<str>>>,
    /// Those that the log has told of, each by its lowest thread id.
    deadlocks: BTreeSet<u64>,
}

impl Charger {
    fn charge(&mut self, graph: &Graph, Queue { lock, waiter, .. }: &Queue, count: u64) {
        /// Deeper than the JDK's own frames of any wait.
        const WAITER_FRAMES: usize = 32;
        let Graph { vm, jni, .. } = *graph;
        // The holder comes first, as it may be about to let go.
        let held = holder_stack(graph, lock);
        let frames = vm.jvmti.stack_of(waiter, WAITER_FRAMES).map(|stack| stack.frames).unwrap_or_default();
        let site = frames.iter().find_map(|frame| self.sites.get(vm.jvmti, jni, frame));
        let remark = format!("blocks {}", site.as_deref().unwrap_or("the JDK"));
        let is_deadlock = graph.deadlock_behind(lock).map(|cycle| self.tell_of(vm, jni, &cycle)).is_some();
        let thread = key(vm, jni, held.as_ref().map_or(waiter, |(holder, _)| holder));
        let class = graph.class_of(lock);
        let observation = sampler::observe(Event::LockHolder, count, count * INTERVAL_NANOS);
        sampler::record(Observation { tid: thread.tid, ..observation }, |lane, observation| {
            observation.tags.virtual_thread = thread.virtual_thread;
            observation.class = class.and_then(|name| lane.recorder.class(&name));
            lane.recorder.push_remark(&remark);
            match &held {
                Ok((_, frames)) => lane.push_traced(frames),
                Err(why_not) => lane.recorder.push_remark(why_not),
            }
            if is_deadlock {
                lane.recorder.push_remark("deadlock");
            }
            true
        });
    }

    fn tell_of(&mut self, vm: &Vm, jni: Jni, cycle: &[(u64, Local)]) {
        const MOST_TOLD: usize = 100;
        let lowest = cycle.iter().map(|(id, _)| *id).min().unwrap_or(0);
        if self.deadlocks.len() < MOST_TOLD && self.deadlocks.insert(lowest) {
            let name = |(id, thread): &(u64, Local)| {
                format!("{:?} #{id}", decode_text(&vm.jvmti.thread_name(jni, thread).unwrap_or_default()))
            };
            let names: Vec<_> = cycle.iter().chain(cycle.first()).map(name).collect();
            log!(Warn, "Deadlock: {}. Their stacks are under [deadlock]", names.join(" waits for "));
        }
    }
}

/// A thread that had the lock before and after its stack was taken, or the frame to show in its place.
fn holder_stack<'a>(graph: &Graph<'a>, lock: &Lock) -> Result<(Local<'a>, Vec<CallFrame>), &'static str> {
    const ATTEMPTS: usize = 4;
    for _ in 0..ATTEMPTS {
        let owner = graph.owner(lock);
        match graph.holder(lock, owner) {
            Holder::Nobody => return Err("no holder"),
            Holder::Unknown => {}
            Holder::Thread(thread) => match graph.vm.jvmti.stack_of(&thread, sampler::deepest_stack()) {
                _ if graph.owner(lock) != owner => {}
                Some(stack) => return Ok((thread, stack.frames)),
                None => return Err("holder has ended"),
            },
        }
    }
    Err("unknown holder")
}

fn key(vm: &Vm, jni: Jni, thread: &Object) -> ThreadKey {
    match vm.tid_of_live(jni, thread) {
        Some(tid) => ThreadKey { tid, virtual_thread: 0 },
        None => ThreadKey { tid: 0, virtual_thread: virtual_names::learn(vm, jni, thread).unwrap_or(0) },
    }
}
