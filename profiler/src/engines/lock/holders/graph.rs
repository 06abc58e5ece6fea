//! Who waits for which lock, and who holds it, at about this moment.

use std::sync::Arc;

use pyrite_core::hotspot::jni::{Jni, Local, Object};
use pyrite_core::hotspot::monitor::{MonitorLayout, Owner};
use pyrite_core::hotspot::virtual_threads::VirtualThreads;
use pyrite_core::hotspot::vm::{JavaThread, Vm};
use pyrite_core::os::memory::Address;

use super::super::address_of;
use super::super::blockers::Blockers;
use super::contended;

pub struct Graph<'a> {
    pub vm: &'a Vm,
    pub jni: Jni<'a>,
    pub blockers: &'a Blockers,
    pub monitors: &'a MonitorLayout,
    pub virtual_threads: Option<&'a VirtualThreads>,
    pub platform: Vec<Local<'a>>,
    /// The same threads, in the same order.
    pub native: Arc<[JavaThread]>,
}

pub enum Lock<'a> {
    Concurrent(Local<'a>),
    /// The class is unknown if the wait began before the recording.
    Monitor(Address, Option<Arc<[u8]>>),
    /// So is the monitor itself, if the waiter is an unmounted virtual thread.
    UnknownMonitor,
}

pub enum Holder<'a> {
    Thread(Local<'a>),
    Nobody,
    Unknown,
}

impl Lock<'_> {
    pub fn address(&self) -> Address {
        match self {
            Self::Concurrent(lock) => address_of(lock),
            Self::Monitor(monitor, _) => *monitor,
            Self::UnknownMonitor => Address::NULL,
        }
    }
}

impl<'a> Graph<'a> {
    pub fn class_of(&self, lock: &Lock) -> Option<Arc<[u8]>> {
        match lock {
            Lock::Concurrent(lock) => Some(self.vm.jvmti.class_name(&*self.jni.class_of(lock)?).into()),
            Lock::Monitor(_, class) => class.clone(),
            Lock::UnknownMonitor => None,
        }
    }

    pub fn awaited_by(&self, thread: &Object) -> Option<Lock<'a>> {
        let Self { vm, jni, .. } = *self;
        if let Some(lock) = self.blockers.lock_of(jni, thread) {
            return Some(Lock::Concurrent(lock));
        }
        let announced = contended::of(vm.java_id(jni, thread)?);
        let carrier = self.virtual_threads.and_then(|all| all.carrier(jni, thread));
        if let Some(native) = vm.java_thread(jni, carrier.as_deref().unwrap_or(thread)) {
            let monitor = self.monitors.awaited_by(vm.memory, native.address)?;
            return Some(Lock::Monitor(
                monitor,
                announced.filter(|it| it.monitor == monitor).map(|it| it.class),
            ));
        }
        let is_blocked =
            || vm.feature_release >= 24 && vm.jvmti.stack_of(thread, 0).is_some_and(|it| it.is_blocked);
        let announced = announced.map(|it| Lock::Monitor(it.monitor, Some(it.class)));
        announced.or_else(|| is_blocked().then_some(Lock::UnknownMonitor))
    }

    /// Quick, and the same for as long as one thread has the lock.
    pub fn owner(&self, lock: &Lock) -> Owner {
        match lock {
            Lock::Concurrent(lock) => {
                let id = self.blockers.owner_of(self.jni, lock).and_then(|it| self.vm.java_id(self.jni, &it));
                id.map_or(Owner::Nobody, Owner::Id)
            }
            Lock::Monitor(monitor, _) => self.monitors.owner(self.vm.memory, *monitor, &self.native),
            Lock::UnknownMonitor => Owner::Unknown,
        }
    }

    pub fn holder(&self, lock: &Lock, owner: Owner) -> Holder<'a> {
        let Self { vm, jni, virtual_threads, .. } = *self;
        let has_id = |thread: &Object, id| vm.java_id(jni, thread) == Some(id);
        let thread = match (lock, owner) {
            (_, Owner::Nobody) => return Holder::Nobody,
            (_, Owner::Unknown) => None,
            (Lock::Concurrent(lock), Owner::Id(id)) => {
                self.blockers.owner_of(jni, lock).filter(|it| has_id(it, id))
            }
            (_, Owner::Id(id)) => virtual_threads.and_then(|all| all.find(jni, |it| has_id(it, id))),
            (_, Owner::Platform(index)) => {
                let thread = &self.platform[index];
                let mounted = virtual_threads.and_then(|all| all.mounted_on(jni, thread));
                mounted.or_else(|| jni.local(thread))
            }
        };
        thread.map_or(Holder::Unknown, Holder::Thread)
    }

    /// The threads of the cycle that waiting for this lock leads into. Links are read one by one, so a cycle counts
    /// only if it is there twice.
    pub fn deadlock_behind(&self, lock: &Lock) -> Option<Vec<(u64, Local<'a>)>> {
        let cycle = self.cycle_behind(lock)?;
        self.cycle_behind(lock)?.iter().map(|it| it.0).eq(cycle.iter().map(|it| it.0)).then_some(cycle)
    }

    fn cycle_behind(&self, first: &Lock) -> Option<Vec<(u64, Local<'a>)>> {
        const LONGEST_CHAIN: usize = 24;
        let (mut chain, mut next): (Vec<(u64, Local)>, Option<Lock>) = (Vec::new(), None);
        while chain.len() < LONGEST_CHAIN {
            let lock = next.as_ref().unwrap_or(first);
            let Holder::Thread(holder) = self.holder(lock, self.owner(lock)) else { return None };
            let id = self.vm.java_id(self.jni, &holder)?;
            if let Some(start) = chain.iter().position(|it| it.0 == id) {
                // A thread that has just got a lock still looks like one of its waiters.
                return Some(chain.split_off(start)).filter(|cycle| cycle.len() > 1);
            }
            next = Some(self.awaited_by(&holder)?);
            chain.push((id, holder));
        }
        None
    }
}
