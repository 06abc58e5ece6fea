//! Virtual threads that wait in the heap, where no timer reaches them. Of many, each round draws a few.

use std::io;

use pyrite_core::hotspot::jni::Jni;
use pyrite_core::hotspot::virtual_threads::{Drawn, FirstUse, VirtualThreads};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::store::labels::Tags;
use pyrite_core::store::random;
use pyrite_formats::model::Detail;
use pyrite_formats::waits::{Clue, Reason};
use pyrite_options::ThreadNames;

use crate::annotations::virtual_tags;
use crate::log::log;
use crate::sampling::method_names::MethodNames;
use crate::sampling::poller::Poller;
use crate::sampling::sampler;
use crate::threads::virtual_names;

const MOST_PER_ROUND: usize = 128;

struct Sampler {
    vm: &'static Vm,
    threads: VirtualThreads,
    clues: MethodNames<Clue>,
    interval: u64,
    names: ThreadNames,
}

/// `None` for a JVM without virtual threads.
pub fn start(interval: u64, names: ThreadNames) -> Option<io::Result<Poller>> {
    let vm = Vm::get()?;
    let first_use = vm.with_jni(|jni| FirstUse::new(vm, jni))??;
    let prepare = move |jni: Jni| {
        let Some(threads) = VirtualThreads::new(vm, jni) else {
            log!(
                Warn,
                "Pyrite cannot find the virtual threads of this JVM, so wall sees them only while they run"
            );
            return None;
        };
        if vm.jvmti.property(c"jdk.trackAllThreads").is_some_and(|value| value.eq_ignore_ascii_case("false"))
        {
            log!(
                Warn,
                "With -Djdk.trackAllThreads=false, wall misses waiting virtual threads that have no executor"
            );
        }
        Some(Sampler {
            vm,
            threads,
            clues: MethodNames::new(|class, name| Clue::of(Some(class), name)),
            interval,
            names,
        })
    };
    Some(Poller::start("Pyrite virtual", interval, move |mut rounds| {
        if rounds.wait_until(|| first_use.has_come()) {
            rounds.run(vm, prepare, Sampler::round);
        }
    }))
}

impl Sampler {
    fn round(&mut self, jni: Jni, nanos: u64) {
        if sampler::is_open() {
            self.threads
                .draw(jni, MOST_PER_ROUND)
                .iter()
                .for_each(|drawn| _ = self.sample(jni, drawn, nanos));
        }
    }

    fn sample(&mut self, jni: Jni, Drawn { thread, weight }: &Drawn, nanos: u64) -> Option<()> {
        let (jvmti, count) = (self.vm.jvmti, random::scale(*weight, nanos, self.interval));
        // One that is mounted is sampled with its carrier.
        if count == 0 || self.threads.carrier(jni, thread).is_some() {
            return None;
        }
        let stack = jvmti.stack_of(thread, sampler::deepest_stack())?;
        let reason = match stack {
            _ if stack.is_runnable => Reason::Carrier,
            _ if stack.is_blocked => Reason::Lock,
            _ => Reason::of(stack.frames.iter().map(|frame| self.clues.get(jvmti, jni, frame))),
        };
        let tags =
            Tags { virtual_thread: virtual_names::learn(self.vm, jni, thread)?, ..virtual_tags::of(thread) };
        if !self.names.is_empty() && !self.names.admits(&virtual_names::describe(tags.virtual_thread).name) {
            return None;
        }
        let remark = reason.remark();
        sampler::record(super::observation(0, Detail::Sleeping, count), |lane, observation| {
            observation.tags = tags;
            lane.recorder.push_remark(&remark);
            // A thread that has yet to run has no frames.
            if !stack.frames.is_empty() {
                lane.push_traced(&stack.frames);
            }
            true
        });
        Some(())
    }
}
