//! Moves samples from the lanes into the store, and names what they point to.

use std::collections::TryReserveError;

use pyrite_formats::Profile;
use pyrite_formats::model::{FrameKind, Method, Thread};
use pyrite_options::StackDepth;

use super::alloc::live;
use super::{sampler, threads, wall};
use crate::hotspot::jvmti::MethodId;
use crate::hotspot::stubs::Stubs;
use crate::hotspot::vm::Vm;
use crate::log::log;
use crate::native::Symbols;
use crate::os::guarded::Guarded;
use crate::os::memory::Address;
use crate::os::{Tid, clock};
use crate::store::{Batch, Code, Resolver, Store, Tap, decode_text};

pub struct Collector {
    pub store: Store,
    names: Names,
    spare: Batch,
    /// Methods can be named only through JVMTI, so draining joins the JVM.
    pub(super) needs_jvm: bool,
}

impl Collector {
    pub fn new() -> Self {
        let names = Names(Symbols::new(Guarded::install()));
        Self { store: Store::new(), names, spare: Batch::default(), needs_jvm: false }
    }

    /// Gets ready for a recording. What the store holds is kept.
    pub fn prepare(&mut self, depth: StackDepth, byte_limit: usize) -> Result<(), TryReserveError> {
        self.store.begin(depth, byte_limit);
        self.spare = Batch::new(depth.limit as usize)?;
        Ok(())
    }

    /// Takes in every sample so far.
    pub fn drain(&mut self) {
        wall::report_sleepers();
        self.drain_lanes(false);
    }

    /// Empties the buffers. Threads that go on sleeping are counted later, all at once.
    pub fn keep_up(&mut self) {
        self.drain_lanes(false);
    }

    fn drain_lanes(&mut self, forget: bool) {
        // Taken first, so that the samples of each are among those drained below.
        let (departed, collected, ended) =
            (threads::take_departed(), live::take_dropped(), wall::take_ended());
        let (had_overflowed, began) = (self.store.counts.overflowed > 0, clock::monotonic_nanos());
        sampler::drain(&mut self.spare, forget, |batch| {
            // Taken after the batch, so that none is left of a stack that the batch replaces.
            self.store.expect_repeats(wall::take_repeats());
            let vm = Vm::get().filter(|_| self.needs_jvm && batch.has_definitions());
            if vm.and_then(|vm| vm.with_jni(|_| self.store.ingest(batch, &mut self.names))).is_none() {
                self.store.ingest(batch, &mut self.names);
            }
        });
        self.store.settle_repeats(began, &mut self.names);
        if !had_overflowed && self.store.counts.overflowed > 0 {
            log!(
                Warn,
                "The stacks have reached `memlimit`, so new ones show as [storage_overflow]. Raise it, or use `loop`"
            );
        }
        if !ended.is_empty() {
            self.store.retain_threads(|tid| !ended.contains(&tid));
        }
        #[cfg(target_os = "linux")]
        super::bracket::drain(&mut self.store, &mut self.names);
        super::notes::drain(&mut self.store, &mut self.names);
        self.store.untrack(&collected);
        departed.iter().for_each(|thread| self.store.thread_ended(thread));
        for event in self.store.events() {
            self.store.add_lost(event, sampler::take_lost(event));
        }
    }

    /// Takes in the last samples, and frees all that only a running recording needs.
    pub(super) fn finish(&mut self) {
        self.count_live(&[Tap::Totals, Tap::Stream]);
        live::release();
        self.drain();
        self.store.refresh_threads(&mut self.names);
        if let count @ 1.. = self.store.counts.overflowed {
            log!(Warn, "{count} samples are counted as [storage_overflow], without their stacks");
        }
        self.store.retain_threads(|_| false);
        self.names.0.release();
        self.spare = Batch::default();
    }

    /// Brings the live objects of these windows up to date, if objects are tracked.
    pub fn count_live(&mut self, taps: &[Tap]) {
        let Some(survivors) = live::survivors() else { return };
        self.drain();
        taps.iter().for_each(|&tap| self.store.count_live(tap, &survivors, &mut self.names));
    }

    /// All that a window holds. It stays open.
    pub fn profile(&mut self, tap: Tap) -> Profile {
        self.drain();
        self.store.refresh_threads(&mut self.names);
        self.store.profile(tap)
    }

    /// All that a window holds; the next one starts at that very sample. With `forget`, names are dropped
    /// too, which empties the other window.
    pub fn cut(&mut self, tap: Tap, forget: bool) -> Profile {
        wall::report_sleepers();
        self.drain_lanes(forget);
        self.store.refresh_threads(&mut self.names);
        let profile = self.store.profile(tap);
        if forget {
            self.store.forget_names()
        } else {
            self.store.restart(tap)
        }
        profile
    }

    pub fn symbol_bytes(&self) -> usize {
        self.names.0.bytes()
    }
}

struct Names(Symbols);

impl Resolver for Names {
    fn code(&mut self, code: Code) -> (Method, FrameKind) {
        self.0.name(code)
    }

    fn stub(&mut self, pc: Address, blob_name: &str) -> String {
        let stubs = Stubs::known();
        Stubs::is_bundle(blob_name).then(|| stubs.name_at(pc)).flatten().unwrap_or(blob_name).to_owned()
    }

    fn java_method(&mut self, id: u64, bytecode_index: u16) -> Option<(Method, u32)> {
        let vm = Vm::get()?;
        let found = vm.call_tracer()?.jvmti.describe(vm.jni()?, MethodId(id as usize))?;
        let line = found
            .lines
            .iter()
            .filter(|(start, _)| *start <= bytecode_index.into())
            .max()
            .map_or(0, |(_, line)| *line as u32);
        let class = found.class_signature.strip_prefix(b"L")?.strip_suffix(b";")?;
        let [owner, name, signature] = [class, &found.name, &found.signature].map(decode_text);
        Some((Method { owner, name, signature, modifiers: found.modifiers }, line))
    }

    fn thread(&mut self, tid: Tid) -> Option<Thread> {
        threads::describe(tid)
    }
}
