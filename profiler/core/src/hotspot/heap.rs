//! Reading objects from a thread that does not hold up the collector.

use std::sync::atomic::{Ordering, fence};

use super::flags;
use super::tables::{Field, Tables};
use crate::os::memory::{Address, Memory};

/// A collector that moves objects only in pauses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pauses {
    pub collections: Field,
    pub is_collecting: Field,
}

impl Pauses {
    pub fn moves_concurrently(tables: &Tables, memory: impl Memory) -> bool {
        ["UseZGC", "UseShenandoahGC"].iter().any(|flag| flags::is_on(tables, memory, flag))
    }

    pub fn new(tables: &Tables, memory: impl Memory) -> Option<Self> {
        if Self::moves_concurrently(tables, memory) {
            return None;
        }
        let heap = Field { offset: tables.value(memory, "Universe::_collectedHeap").ok()?, width: 8 };
        let field = |name| Some(tables.field(name).ok()?.within(heap));
        Some(Self {
            collections: field("CollectedHeap::_total_collections")?,
            is_collecting: field("CollectedHeap::_is_stw_gc_active or CollectedHeap::_is_gc_active")?,
        })
    }

    /// Objects stayed where they were between two calls that give the same number.
    #[inline]
    pub fn quiet_period(&self, memory: impl Memory) -> Option<u64> {
        let read = |field: Field| {
            fence(Ordering::Acquire);
            field.unsigned(memory, Address::NULL)
        };
        // A whole pause may pass between two reads, so the count is read on both sides of the flag.
        let [before, is_collecting, after] =
            [self.collections, self.is_collecting, self.collections].map(read);
        fence(Ordering::Acquire);
        before.filter(|_| is_collecting == Some(0) && before == after)
    }
}

/// Leads from a `Class` object to the JVM's own structure, at a fraction of the cost of a JVMTI call.
#[derive(Clone, Copy, Debug)]
pub struct Mirrors {
    pauses: Pauses,
    klass_offset: u64,
}

impl Mirrors {
    pub fn new(tables: &Tables, memory: impl Memory) -> Option<Self> {
        let klass_offset = tables.value(memory, "java_lang_Class::_klass_offset").ok()?;
        Some(Self { pauses: Pauses::new(tables, memory)?, klass_offset })
    }

    /// The `Klass*` behind a local reference. `None` if a collection came between.
    #[inline]
    pub fn klass(&self, memory: impl Memory, handle: Address) -> Option<Address> {
        let before = self.pauses.quiet_period(memory)?;
        let klass = memory.pointer(memory.pointer(handle)? + self.klass_offset)?;
        (self.pauses.quiet_period(memory)? == before).then_some(klass)
    }
}
