//! A thread's `parkBlocker`, which tells a lock from an idle pool, a queue or a condition.

use std::ffi::CStr;

use pyrite_core::hotspot::jni::{Global, Jni, Local, Object, ObjectField};
use pyrite_core::hotspot::vm::Vm;

const LOCKS: [&CStr; 4] = [
    c"java/util/concurrent/locks/ReentrantLock$Sync",
    c"java/util/concurrent/locks/ReentrantReadWriteLock$Sync",
    c"java/util/concurrent/locks/StampedLock",
    c"java/util/concurrent/Semaphore$Sync",
];

pub struct Blockers {
    blocker: ObjectField,
    owner: ObjectField,
    lock_classes: Vec<Global>,
}

impl Blockers {
    pub fn new(vm: &Vm, jni: Jni) -> Option<Self> {
        let ownable = c"java/util/concurrent/locks/AbstractOwnableSynchronizer";
        Some(Self {
            blocker: ObjectField::find(jni, c"java/lang/Thread", c"parkBlocker", c"Ljava/lang/Object;")?,
            owner: ObjectField::find(jni, ownable, c"exclusiveOwnerThread", c"Ljava/lang/Thread;")?,
            lock_classes: LOCKS.iter().filter_map(|name| jni.global(&*vm.boot_class(jni, name)?)).collect(),
        })
    }

    /// The lock that a thread is parked for.
    pub fn lock_of<'a>(&self, jni: Jni<'a>, thread: &Object) -> Option<Local<'a>> {
        let is_lock = |blocker: &Local| self.lock_classes.iter().any(|class| jni.is_instance(blocker, class));
        self.blocker.get(jni, thread).filter(is_lock)
    }

    /// Read locks, semaphores and a `StampedLock` have none.
    pub fn owner_of<'a>(&self, jni: Jni<'a>, lock: &Object) -> Option<Local<'a>> {
        self.owner.get(jni, lock)
    }
}
