//! The threads of the process while a recording runs, whoever started them.
//!
//! Most announce themselves, through JVMTI or the `pthread_create` hook. A periodic scan finds the rest.

pub mod filter;
mod hook;
mod java;
mod pace;
mod slots;
pub mod virtual_names;

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyrite_core::os::memory::Address;
use pyrite_core::os::{self, Tid};
use pyrite_formats::model::Thread;
use rustc_hash::FxHashMap;

pub use java::refresh_names;
pub use slots::{Slot, ThreadState};

use crate::log::log;

/// Sets an engine up for one thread. Dropping the result undoes that.
pub type Attach = Arc<dyn Fn(Tid, &'static Slot) -> io::Result<Box<dyn Send>> + Send + Sync>;

struct Tracked {
    slot: &'static Slot,
    /// Of a Java thread: its full name and its Java id.
    java: Option<Thread>,
    has_left_java: bool,
    /// By the id of their [`Attached`].
    attachments: FxHashMap<usize, Box<dyn Send>>,
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.attachments.clear();
        CHANGES.fetch_add(1, Ordering::Relaxed);
        self.slot.release();
    }
}

#[derive(Default)]
struct Registry {
    threads: FxHashMap<Tid, Tracked>,
    /// Threads that have ended, and whose last samples may not have been collected yet.
    departed: Vec<Thread>,
    /// By the id of their [`Attached`].
    attachers: FxHashMap<usize, Attach>,
    unattached: u64,
}

static REGISTRY: Mutex<Option<Registry>> = Mutex::new(None);
static CHANGES: AtomicUsize = AtomicUsize::new(0);

fn with_registry<T>(work: impl FnOnce(&mut Registry) -> T) -> Option<T> {
    os::lock(&REGISTRY).as_mut().map(work)
}

impl Registry {
    fn entry(&mut self, tid: Tid) -> &mut Tracked {
        let (attachers, unattached) = (&self.attachers, &mut self.unattached);
        self.threads.entry(tid).or_insert_with(|| {
            CHANGES.fetch_add(1, Ordering::Relaxed);
            let slot = Slot::claim(tid);
            let attach = |(&id, attach)| Some((id, try_attach(attach, tid, slot, unattached)?));
            Tracked {
                slot,
                java: None,
                has_left_java: false,
                attachments: attachers.iter().filter_map(attach).collect(),
            }
        })
    }
}

fn try_attach(attach: &Attach, tid: Tid, slot: &'static Slot, unattached: &mut u64) -> Option<Box<dyn Send>> {
    let is_alive = || os::threads::cpu_nanos(tid).is_some();
    let warn = |error: &io::Error| {
        if error.raw_os_error() == Some(libc::ESRCH) {
            return;
        }
        *unattached += u64::from(is_alive());
        if *unattached == 1 && is_alive() {
            log!(
                Warn,
                "Thread {tid} is not sampled until this passes, and others may follow: {error}. Raise `ulimit -n` and `ulimit -l`"
            );
        }
    };
    attach(tid, slot).inspect_err(warn).ok()
}

pub fn track() {
    *os::lock(&REGISTRY) = Some(Registry::default());
    // The hook comes before the scan, so that no thread starts unseen between the two.
    hook::install();
    scan();
    java::track();
}

pub fn untrack() {
    java::untrack();
    let registry = os::lock(&REGISTRY).take();
    if let Some(Registry { unattached: count @ 1.., .. }) = registry {
        log!(Warn, "{count} threads could not be sampled for all of their time");
    }
}

/// An engine's set-up of each thread there is and will be. Dropping it undoes that.
pub struct Attached {
    id: usize,
    attach: Attach,
}

impl Attached {
    pub fn new(attach: Attach) -> Self {
        static LAST_ID: AtomicUsize = AtomicUsize::new(0);
        let attached = Self { id: LAST_ID.fetch_add(1, Ordering::Relaxed), attach };
        attached.renew();
        attached
    }

    /// Sets every thread up anew.
    pub fn renew(&self) {
        with_registry(|registry| {
            for (&tid, tracked) in &mut registry.threads {
                tracked.attachments.remove(&self.id);
                let attachment = try_attach(&self.attach, tid, tracked.slot, &mut registry.unattached);
                tracked.attachments.extend(attachment.map(|attachment| (self.id, attachment)));
            }
            registry.attachers.insert(self.id, Arc::clone(&self.attach));
        });
    }

    /// Offers each thread to `attach`, with whether it is set up already. What that returns replaces the old set-up.
    pub fn retry(&self, attach: impl Fn(Tid, &'static Slot, bool) -> Option<Box<dyn Send>>) {
        with_registry(|registry| {
            for (&tid, tracked) in &mut registry.threads {
                if let Some(attachment) =
                    attach(tid, tracked.slot, tracked.attachments.contains_key(&self.id))
                {
                    tracked.attachments.insert(self.id, attachment);
                }
            }
        });
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        with_registry(|registry| {
            registry.attachers.remove(&self.id);
            registry.threads.values_mut().for_each(|tracked| drop(tracked.attachments.remove(&self.id)));
        });
    }
}

/// Scans if the number of threads is off. Otherwise one start would have to hide one end, which is so rare that
/// it is looked for no more often than a small share of a CPU allows.
pub fn scan_if_due(scanned: &mut Instant) {
    const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
    const PAUSE_PER_THREAD: Duration = Duration::from_millis(20);
    if scanned.elapsed() < SHORTEST_PAUSE {
        return;
    }
    let known = with_registry(|registry| registry.threads.len()).unwrap_or(0);
    if os::threads::count() != Some(known) || scanned.elapsed() >= PAUSE_PER_THREAD * known as u32 {
        scan();
        *scanned = Instant::now();
    }
}

/// Finds threads that started or ended unannounced.
pub fn scan() {
    let Ok(mut listed) = os::threads::list() else { return };
    listed.sort_unstable();
    with_registry(|registry| {
        // A thread that started since the listing is not in it, but is alive.
        registry.threads.retain(|&tid, tracked| {
            let is_alive = listed.binary_search(&tid).is_ok() || os::threads::cpu_nanos(tid).is_some();
            registry.departed.extend(tracked.java.take_if(|_| !is_alive));
            is_alive
        });
        listed.iter().for_each(|&tid| _ = registry.entry(tid));
    });
}

/// Called on a new thread. False if no recording runs.
pub fn started() -> bool {
    with_registry(|registry| _ = registry.entry(os::threads::current())).is_some()
}

/// Called on a thread that is about to end.
fn ending() {
    let tid = os::threads::current();
    let Some(mut tracked) = with_registry(|registry| registry.threads.remove(&tid)).flatten() else { return };
    let thread = tracked.java.take().or_else(|| native_description(tid));
    with_registry(|registry| registry.departed.extend(thread));
}

/// Records a thread's Java side. With `is_own` the thread itself calls; another caller may not know that it has left.
fn set_java(thread: Thread, [java_thread, jni]: [Address; 2], is_own: bool) {
    with_registry(|registry| {
        let tracked = registry.entry(thread.os_id as Tid);
        if is_own || !tracked.has_left_java {
            tracked.slot.set_java(java_thread, jni);
            (tracked.java, tracked.has_left_java) = (Some(thread), jni.is_null());
        }
    });
}

/// A counter that changes whenever the result of [`all`] does.
pub fn changes() -> usize {
    CHANGES.load(Ordering::Relaxed)
}

pub fn all() -> Vec<(Tid, &'static Slot)> {
    with_registry(|registry| registry.threads.iter().map(|(&tid, tracked)| (tid, tracked.slot)).collect())
        .unwrap_or_default()
}

pub fn describe(tid: Tid) -> Option<Thread> {
    let java = with_registry(|registry| registry.threads.get(&tid)?.java.clone());
    java.flatten().or_else(|| native_description(tid))
}

pub fn take_departed() -> Vec<Thread> {
    with_registry(|registry| std::mem::take(&mut registry.departed)).unwrap_or_default()
}

fn native_description(tid: Tid) -> Option<Thread> {
    Some(Thread { os_id: tid.into(), name: os::threads::name(tid)?, java_id: None })
}
