//! What only the JVM's event knows of a wait for a monitor: the monitor's class, and which monitor an unmounted
//! virtual thread waits for.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pyrite_core::hotspot::jni::{Jni, Object};
use pyrite_core::hotspot::monitor::{MonitorLayout, Owner};
use pyrite_core::hotspot::vm::{JavaThread, Vm};
use pyrite_core::os;
use pyrite_core::os::memory::Address;
use pyrite_core::store::ThreadKey;
use rustc_hash::FxHashMap;

use crate::threads::Slot;

#[derive(Clone)]
pub struct Contended {
    pub monitor: Address,
    pub class: Arc<[u8]>,
    /// As the wait began.
    owner: Option<ThreadKey>,
}

struct Table {
    layout: Arc<MonitorLayout>,
    /// As of the latest round.
    threads: Arc<[JavaThread]>,
    /// By the waiter's Java id.
    waits: FxHashMap<u64, Contended>,
}

static TABLE: Mutex<Option<Table>> = Mutex::new(None);
/// Spares `lock` the mutex while no recording wants holders.
static IS_OPEN: AtomicBool = AtomicBool::new(false);

pub fn open(layout: Arc<MonitorLayout>) {
    *os::lock(&TABLE) = Some(Table { layout, threads: Arc::default(), waits: FxHashMap::default() });
    IS_OPEN.store(true, Relaxed);
}

pub fn close() {
    IS_OPEN.store(false, Relaxed);
    *os::lock(&TABLE) = None;
}

fn with_table<T>(work: impl FnOnce(&mut Table) -> T) -> Option<T> {
    os::lock(&TABLE).as_mut().map(work)
}

pub fn set_threads(threads: Arc<[JavaThread]>) {
    with_table(|table| table.threads = threads);
}

pub fn of(waiter: u64) -> Option<Contended> {
    with_table(|table| table.waits.get(&waiter).cloned())?
}

fn vm_if_open(jni: Jni) -> Option<&'static Vm> {
    Vm::get().filter(|_| IS_OPEN.load(Relaxed) && !jni.has_exception())
}

/// Called by the thread that is about to wait.
pub fn begin(jni: Jni, thread: &Object, object: &Object) -> Option<()> {
    let vm = vm_if_open(jni)?;
    let (layout, threads) = with_table(|table| (Arc::clone(&table.layout), Arc::clone(&table.threads)))?;
    let monitor = layout.awaited_by(vm.memory, Slot::of(os::threads::current())?.java_thread()?)?;
    let owner = match layout.owner(vm.memory, monitor, &threads) {
        Owner::Platform(index) => vm.tid_of(&threads[index]).map(|tid| ThreadKey { tid, virtual_thread: 0 }),
        Owner::Id(virtual_thread) => Some(ThreadKey { tid: 0, virtual_thread }),
        Owner::Nobody | Owner::Unknown => None,
    };
    let (id, class) = (vm.java_id(jni, thread)?, vm.jvmti.class_name(&*jni.class_of(object)?).into());
    with_table(|table| drop(table.waits.insert(id, Contended { monitor, class, owner })))
}

/// Returns the thread that had the monitor as the wait began.
pub fn end(jni: Jni, thread: &Object) -> Option<ThreadKey> {
    let id = vm_if_open(jni)?.java_id(jni, thread)?;
    with_table(|table| table.waits.remove(&id))??.owner
}
