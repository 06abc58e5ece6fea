//! An object's header, which leads to its class.

use super::flags;
use super::tables::{Field, Tables};
use crate::os::memory::{Address, Memory};

/// Where a compact header keeps its class, from JDK 24.
const COMPACT_SHIFT: u32 = 42;

#[derive(Clone, Debug)]
pub struct ObjectLayout {
    class: Field,
    /// The class's bits are the field's above so many.
    low_bits: u32,
    base: Address,
    shift: u32,
}

impl ObjectLayout {
    pub fn new(tables: &Tables, memory: impl Memory) -> Option<Self> {
        const COMPRESSED: &str = "UseCompressedClassPointers";
        let is_off = flags::exists(tables, memory, COMPRESSED) && !flags::is_on(tables, memory, COMPRESSED);
        if memory.word() < 8 || is_off {
            let class = tables.field("oopDesc::_metadata._klass").ok()?;
            return Some(Self { class, low_bits: 0, base: Address::NULL, shift: 0 });
        }
        let value = |name: &str| {
            let names = format!(
                "CompressedKlassPointers::{name} or CompressedKlassPointers::_narrow_klass.{name} or \
                 Universe::_narrow_klass.{name}"
            );
            tables.value(memory, &names).ok()
        };
        let (class, low_bits) = if flags::is_on(tables, memory, "UseCompactObjectHeaders") {
            (Field { offset: 0, width: 8 }, COMPACT_SHIFT)
        } else {
            (Field { width: 4, ..tables.field("oopDesc::_metadata._compressed_klass").ok()? }, 0)
        };
        Some(Self { class, low_bits, base: Address(value("_base")?), shift: value("_shift")? as u32 })
    }

    /// The `Klass*`.
    pub fn class(&self, memory: impl Memory, object: Address) -> Option<Address> {
        Some(self.base + (self.class.unsigned(memory, object)? >> self.low_bits).wrapping_shl(self.shift))
    }
}
