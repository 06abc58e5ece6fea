//! The counters that `jstat` shows. Reading them takes no lock, and no thread of the JVM.

use super::tables::Tables;
use crate::os::memory::{Address, Memory};

/// Offsets in the prologue, then in an entry, as `jvmstat` 2.0 lays them out.
const FIRST_ENTRY: u64 = 24;
const ENTRY_COUNT: u64 = 28;
const NAME: u64 = 4;
const DATA: u64 = 16;
const MOST_ENTRIES: u64 = 4096;

/// The bytes of the Java heap that are committed, and those in use. `None` with `-XX:-UsePerfData`.
pub fn heap_size(tables: &Tables, memory: impl Memory) -> Option<[u64; 2]> {
    let start = Address(tables.value(memory, "PerfMemory::_start").ok()?).non_null()?;
    let (mut entry, mut committed, mut used) =
        (start + memory.unsigned(start + FIRST_ENTRY, 4)?, 0_u64, 0_u64);
    for _ in 0..memory.unsigned(start + ENTRY_COUNT, 4)?.min(MOST_ENTRIES) {
        let part = |offset| Some(entry + memory.unsigned(entry + offset, 4)?);
        let name = String::from_utf8(memory.c_string(part(NAME)?).collect()).ok()?;
        if name.starts_with("sun.gc.generation.") && name.contains(".space.") {
            let value = || memory.unsigned(part(DATA)?, 8);
            match name.rsplit('.').next()? {
                "capacity" => committed = committed.saturating_add(value()?),
                "used" => used = used.saturating_add(value()?),
                _ => {}
            }
        }
        entry = part(0)?;
    }
    (committed > 0).then_some([committed, used])
}
