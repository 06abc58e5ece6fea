//! Finds virtual threads, which JVMTI does not list, in the JDK's own thread containers.
//!
//! Events for each start and end would tell as much, but slow the application and miss the threads of before.

use std::ffi::CStr;

use super::concurrent_set::ConcurrentSets;
use super::jni::{FieldOffsets, Global, Jni, Local, Object, ObjectField};
use super::tables::Field;
use super::vm::Vm;
use crate::os::memory::Address;
use crate::store::random;

const CLASS: &CStr = c"java/lang/VirtualThread";
const SET: &CStr = c"Ljava/util/Set;";

/// Tells, without a call into the JVM, whether it has ever made a virtual thread.
#[derive(Clone, Copy)]
pub struct FirstUse {
    vm: &'static Vm,
    class: Address,
    state: Field,
    initialised: u64,
}

impl FirstUse {
    /// `None` before JDK 21.
    pub fn new(vm: &'static Vm, jni: Jni) -> Option<Self> {
        let class = (vm.feature_release >= 21).then(|| vm.boot_class(jni, CLASS))??;
        Some(Self {
            vm,
            class: FieldOffsets::new(jni, &vm.tables, vm.memory)?.klass(&class)?,
            state: vm.tables.field("InstanceKlass::_init_state").ok()?,
            initialised: vm.tables.constant("InstanceKlass::fully_initialized").ok()?,
        })
    }

    pub fn has_come(&self) -> bool {
        // The field is one byte, though the tables do not give its type a size.
        Field { width: 1, ..self.state }.unsigned(self.vm.memory, self.class) == Some(self.initialised)
    }
}

pub struct VirtualThreads {
    vm: &'static Vm,
    sets: ConcurrentSets,
    /// The threads that belong to no executor and no scope.
    root: Global,
    /// Weak references to the containers that no thread owns.
    registry: Global,
    referent: ObjectField,
    /// Where each kind of those has its threads.
    members: [ObjectField; 2],
    /// From a thread to the newest of the scopes that it owns, and on to the older ones.
    newest_scope: ObjectField,
    older_scope: ObjectField,
    flock: ObjectField,
    flock_members: ObjectField,
    carrier: ObjectField,
    /// Null in a platform thread, unless it is a carrier at work.
    continuation: ObjectField,
}

/// A thread of a sample, and how many it stands for.
pub struct Drawn<'a> {
    pub thread: Local<'a>,
    pub weight: u64,
}

impl VirtualThreads {
    /// Initialises the JDK's classes for virtual threads, so wait for [`FirstUse`].
    pub fn new(vm: &'static Vm, jni: Jni) -> Option<Self> {
        let field = |class, name, kind| ObjectField::find(jni, class, name, kind);
        let set = |class, name| jni.global(&*jni.static_object(&*vm.boot_class(jni, class)?, name, SET)?);
        let scope = c"Ljdk/internal/vm/StackableScope;";
        Some(Self {
            vm,
            sets: ConcurrentSets::new(jni)?,
            registry: set(c"jdk/internal/vm/ThreadContainers", c"CONTAINER_REGISTRY")?,
            root: set(c"jdk/internal/vm/ThreadContainers$RootContainer$TrackingRootContainer", c"VTHREADS")?,
            referent: field(c"java/lang/ref/Reference", c"referent", c"Ljava/lang/Object;")?,
            members: [
                field(c"java/util/concurrent/ThreadPerTaskExecutor", c"threads", SET)?,
                field(c"jdk/internal/vm/SharedThreadContainer", c"virtualThreads", SET)?,
            ],
            newest_scope: field(c"java/lang/Thread", c"headStackableScopes", scope)?,
            older_scope: field(c"jdk/internal/vm/StackableScope", c"previous", scope)?,
            flock: field(
                c"jdk/internal/misc/ThreadFlock$ThreadContainerImpl",
                c"flock",
                c"Ljdk/internal/misc/ThreadFlock;",
            )?,
            flock_members: field(c"jdk/internal/misc/ThreadFlock", c"threads", SET)?,
            carrier: field(CLASS, c"carrierThread", c"Ljava/lang/Thread;")?,
            continuation: field(c"java/lang/Thread", c"cont", c"Ljdk/internal/vm/Continuation;")?,
        })
    }

    /// `None` while the thread is unmounted.
    pub fn carrier<'a>(&self, jni: Jni<'a>, thread: &Object) -> Option<Local<'a>> {
        self.carrier.get(jni, thread)
    }

    pub fn is_carrying(&self, jni: Jni, platform_thread: &Object) -> bool {
        self.continuation.get(jni, platform_thread).is_some()
    }

    /// As slow as [`Self::find`], if there is one.
    pub fn mounted_on<'a>(&self, jni: Jni<'a>, carrier: &Object) -> Option<Local<'a>> {
        let is_on_it =
            |thread: &Object| self.carrier(jni, thread).is_some_and(|it| jni.is_same(&it, carrier));
        self.is_carrying(jni, carrier).then(|| self.find(jni, is_on_it))?
    }

    /// A fair sample: about `most` of the threads, and a few from each scope that one of those owns.
    pub fn draw<'a>(&self, jni: Jni<'a>, most: usize) -> Vec<Drawn<'a>> {
        let mut draw = Draw { owner: self, jni, most, stride: 1, threads: Vec::new(), held: 0 };
        self.visit_sets(jni, &mut |set| draw.add(set));
        let mut all: Vec<_> = draw.finish(1).collect();
        let mut index = 0;
        while let Some(Drawn { thread, weight }) = all.get(index) {
            let (most, held) = ((most / all.len()).max(4), all.len());
            let mut draw = Draw { owner: self, jni, most, stride: 1, threads: Vec::new(), held };
            self.visit_scopes(jni, thread, &mut |set| draw.add(set));
            all.extend(draw.finish(*weight));
            index += 1;
        }
        all
    }

    /// Looks at every thread, so it takes some 20 ms for 100,000.
    pub fn find<'a>(&self, jni: Jni<'a>, is_wanted: impl Fn(&Object) -> bool) -> Option<Local<'a>> {
        let mut found = None;
        self.visit_sets(jni, &mut |set| self.search(jni, set, &is_wanted, &mut found));
        found
    }

    fn search<'a>(
        &self,
        jni: Jni<'a>,
        set: &Object,
        is_wanted: &dyn Fn(&Object) -> bool,
        found: &mut Option<Local<'a>>,
    ) {
        self.sets.visit_all(jni, set, &mut |thread| match found {
            Some(_) => {}
            None if is_wanted(&thread) => *found = Some(thread),
            None if self.is_virtual(jni, &thread) => {
                self.visit_scopes(jni, &thread, &mut |set| self.search(jni, set, is_wanted, found));
            }
            None => {}
        });
    }

    fn is_virtual(&self, jni: Jni, thread: &Object) -> bool {
        self.carrier.is_in(jni, thread)
    }

    /// All sets of threads but those of the scopes that virtual threads own.
    fn visit_sets(&self, jni: Jni, visit: &mut dyn FnMut(&Object)) {
        visit(&self.root);
        self.sets.visit_all(jni, &self.registry, &mut |reference| {
            let container = self.referent.get(jni, &reference);
            let set = container.and_then(|it| self.members.iter().find_map(|field| field.get(jni, &it)));
            set.inspect(|set| visit(set));
        });
        for thread in self.vm.jvmti.threads(jni) {
            self.visit_scopes(jni, &thread, visit);
        }
    }

    /// The subtasks of a `StructuredTaskScope` can be reached only through its owner.
    fn visit_scopes(&self, jni: Jni, thread: &Object, visit: &mut dyn FnMut(&Object)) {
        let newest = self.newest_scope.get(jni, thread);
        for scope in std::iter::successors(newest, |scope| self.older_scope.get(jni, scope)) {
            let flock = self.flock.get(jni, &scope);
            flock.and_then(|flock| self.flock_members.get(jni, &flock)).inspect(|set| visit(set));
        }
    }
}

/// Takes a random one of each `stride` bins. Whenever that has given too many threads, half are dropped and the stride doubles.
struct Draw<'o, 'a> {
    owner: &'o VirtualThreads,
    jni: Jni<'a>,
    most: usize,
    stride: u64,
    threads: Vec<Local<'a>>,
    /// The references that the caller has besides.
    held: usize,
}

impl<'a> Draw<'_, 'a> {
    fn add(&mut self, set: &Object) {
        let (owner, jni) = (self.owner, self.jni);
        let Some(bins) = owner.sets.bins(jni, set) else { return };
        jni.expect_locals(self.held + self.most);
        let mut start = 0;
        while start < bins.length as u64 {
            // A virtual thread's hash is its id, so a fixed step could keep to every fourth task.
            let index = start + random::below(self.stride);
            owner.sets.visit_bin(jni, &bins, index as usize, &mut |thread| {
                self.threads.extend(Some(thread).filter(|thread| owner.is_virtual(jni, thread)));
            });
            start += self.stride;
            if self.threads.len() > self.most {
                self.threads.retain(|_| random::below(2) == 0);
                self.stride *= 2;
            }
        }
    }

    fn finish(self, weight: u64) -> impl Iterator<Item = Drawn<'a>> + use<'a> {
        let weight = weight.saturating_mul(self.stride);
        self.threads.into_iter().map(move |thread| Drawn { thread, weight })
    }
}
