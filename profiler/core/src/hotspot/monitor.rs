//! An `ObjectMonitor*`: who waits for it, and who owns it.
//!
//! JVMTI would need a safepoint for each question, and names no virtual thread as an owner. Answers here may be out of
//! date at once, so a caller asks again when it has used one.

use super::tables::{Field, Missing, Tables};
use super::thread::ThreadLayout;
use super::vm::JavaThread;
use crate::os::memory::{Address, Memory};

pub struct MonitorLayout {
    thread: ThreadLayout,
    pending: Field,
    owner: Field,
    /// From JDK 24 on. Before, an owner is a `JavaThread*` or an address on its stack.
    is_owner_an_id: bool,
    lock_stack: Option<LockStack>,
}

/// Where a thread lists the objects that it has locked without contention.
struct LockStack {
    /// An offset from the thread.
    top: Field,
    base: u64,
    /// In a monitor: a handle of its object.
    object: Field,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Nobody,
    /// An index into the threads that were given.
    Platform(usize),
    /// A thread by its Java id. For a monitor it is none of those, and so most likely virtual.
    Id(u64),
    Unknown,
}

/// The monitor was made by a waiter, and its owner has not noticed yet.
const ANONYMOUS: u64 = 1;
const DEFLATING: u64 = 2;
/// In the header of an object that has a monitor.
const MONITOR_TAG: u64 = 2;

impl MonitorLayout {
    pub fn new(tables: &Tables, feature_release: u32) -> Result<Self, Missing> {
        let lock_stack = || {
            let stack = tables.field("JavaThread::_lock_stack")?;
            Ok::<_, Missing>(LockStack {
                top: tables.field("LockStack::_top")?.within(stack),
                base: tables.field("LockStack::_base[0]")?.within(stack).offset,
                object: tables.field("ObjectMonitor::_object")?,
            })
        };
        Ok(Self {
            thread: ThreadLayout::new(tables)?,
            pending: tables.field("JavaThread::_current_pending_monitor")?,
            owner: tables.field("ObjectMonitor::_owner")?,
            is_owner_an_id: feature_release >= 24,
            lock_stack: lock_stack().ok(),
        })
    }

    /// The monitor that a `JavaThread*` waits to enter.
    pub fn awaited_by(&self, memory: impl Memory, thread: Address) -> Option<Address> {
        self.pending.pointer(memory, thread)?.non_null()
    }

    pub fn owner(&self, memory: impl Memory, monitor: Address, threads: &[JavaThread]) -> Owner {
        let find = |test: &dyn Fn(&JavaThread) -> bool| threads.iter().position(test).map(Owner::Platform);
        let on_stack = |thread: &JavaThread, address| {
            self.thread.stack(memory, thread.address).is_some_and(|stack| stack.contains(&address))
        };
        let found = match self.owner.unsigned(memory, monitor) {
            None => None,
            Some(0 | DEFLATING) => Some(Owner::Nobody),
            Some(ANONYMOUS) => find(&|thread| self.has_locked(memory, thread.address, monitor) == Some(true)),
            Some(id) if self.is_owner_an_id => find(&|thread| thread.java_id == id).or(Some(Owner::Id(id))),
            Some(word) => {
                find(&|it| it.address.0 == word).or_else(|| find(&|it| on_stack(it, Address(word))))
            }
        };
        found.unwrap_or(Owner::Unknown)
    }

    fn has_locked(&self, memory: impl Memory, thread: Address, monitor: Address) -> Option<bool> {
        const CAPACITY: usize = 8;
        let LockStack { top, base, object } = self.lock_stack.as_ref()?;
        let offsets = (*base..top.unsigned(memory, thread)?).step_by(memory.word() as usize).take(CAPACITY);
        // Compact headers do not point to the monitor, and ZGC's handles are not plain addresses.
        let own = object.pointer(memory, monitor).and_then(|handle| memory.pointer(handle));
        let is_its =
            |locked: Address| Some(locked) == own || memory.pointer(locked) == Some(monitor + MONITOR_TAG);
        Some(offsets.filter_map(|offset| memory.pointer(thread + offset)).any(is_its))
    }
}
