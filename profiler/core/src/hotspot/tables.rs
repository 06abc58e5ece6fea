//! VMStructs: the tables in which libjvm describes its own C++ types.
//!
//! Fields are found by name, in base classes too, and take their width from their type, because
//! both owners and widths move between releases.

use std::ffi::{CStr, CString};
use std::fmt;

use rustc_hash::FxHashMap;

use crate::os::memory::{Address, Memory};

/// A field of a C++ object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Field {
    pub offset: u64,
    /// 1 to 8 bytes.
    pub width: u64,
}

impl Field {
    #[inline]
    pub fn unsigned<M: Memory>(self, memory: M, object: Address) -> Option<u64> {
        let address = object + self.offset;
        if memory.word() < 8 {
            return memory.unsigned(address, self.width);
        }
        // No field of a real object spans two words here, and a walk has hundreds of these reads in line.
        let value = memory.aligned(address - address.0 % 8)? >> (address.0 % 8 * 8);
        Some(value & u64::MAX.wrapping_shr(self.unused_bits()))
    }

    #[inline]
    fn unused_bits(self) -> u32 {
        64_u32.wrapping_sub(self.width as u32 * 8)
    }

    #[inline]
    pub fn signed(self, memory: impl Memory, object: Address) -> Option<i64> {
        Some(
            (self.unsigned(memory, object)?.wrapping_shl(self.unused_bits()) as i64)
                .wrapping_shr(self.unused_bits()),
        )
    }

    #[inline]
    pub fn pointer(self, memory: impl Memory, object: Address) -> Option<Address> {
        memory.pointer(object + self.offset)
    }

    /// This field, seen from the object that embeds its owner at `outer`.
    pub fn within(self, outer: Self) -> Self {
        Self { offset: outer.offset + self.offset, ..self }
    }
}

/// The name of something that this JVM does not describe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Missing(pub String);

impl fmt::Display for Missing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "this JVM does not describe {}", self.0)
    }
}

#[derive(Default)]
pub struct Tables {
    /// By `Type::field`: the offset or, for a static field, the address; and the field's type.
    fields: FxHashMap<String, (u64, String)>,
    /// The size and the base class.
    types: FxHashMap<String, (u64, String)>,
    /// Only the states of threads and classes.
    constants: FxHashMap<String, u64>,
    pointer_size: u64,
}

impl Tables {
    /// `export` finds one of libjvm's variables. A JVM without the tables gives empty ones.
    pub fn read<M: Memory>(memory: M, export: impl Fn(&CStr) -> Option<Address>) -> Self {
        let variable = |name: &str| export(&CString::new(format!("gHotSpotVM{name}")).ok()?);
        let number = |name: &str| memory.unsigned(variable(name)?, 8);
        let text = |at: Address| String::from_utf8(memory.c_string(memory.pointer(at)?).collect()).ok();
        let entries = |kind: &str, name_column: &str| {
            let first = memory.pointer(variable(&format!("{kind}s"))?)?;
            let stride = number(&format!("{kind}EntryArrayStride"))?;
            let name = number(&format!("{kind}Entry{name_column}Offset"))?;
            let named =
                move |entry: Address| Some((entry, text(entry + name).filter(|name| !name.is_empty())?));
            Some((0..1 << 16).map(move |index| first + index * stride).map_while(named))
        };

        let mut tables = Self::new(memory.word());
        let mut fill = || {
            let column = |name: &str| number(&format!("StructEntry{name}Offset"));
            let (name, kind, is_static) = (column("FieldName")?, column("TypeString")?, column("IsStatic")?);
            let (offset, address) = (column("Offset")?, column("Address")?);
            for (entry, owner) in entries("Struct", "TypeName")? {
                let position = match memory.unsigned(entry + is_static, 4)? {
                    0 => memory.unsigned(entry + offset, 8)?,
                    _ => memory.pointer(entry + address)?.0,
                };
                tables.add_field(format!("{owner}::{}", text(entry + name)?), text(entry + kind)?, position);
            }
            let (base, size) = (number("TypeEntrySuperclassNameOffset")?, number("TypeEntrySizeOffset")?);
            for (entry, name) in entries("Type", "TypeName")? {
                tables.add_type(name, text(entry + base)?, memory.unsigned(entry + size, 8)?);
            }
            let value = number("IntConstantEntryValueOffset")?;
            for (entry, name) in entries("IntConstant", "Name")?
                .filter(|(_, name)| name.starts_with("_thread_") || name.ends_with("::fully_initialized"))
            {
                tables.add_constant(name, memory.unsigned(entry + value, 4)?);
            }
            Some(())
        };
        if fill().is_some() { tables } else { Self::new(memory.word()) }
    }

    pub fn new(pointer_size: u64) -> Self {
        Self { pointer_size, ..Self::default() }
    }

    pub fn add_field(&mut self, name: String, kind: String, position: u64) {
        self.fields.insert(name, (position, kind));
    }

    pub fn add_type(&mut self, name: String, base: String, size: u64) {
        self.types.insert(name, (size, base));
    }

    pub fn add_constant(&mut self, name: String, value: u64) {
        self.constants.insert(name, value);
    }

    pub fn constant(&self, name: &str) -> Result<u64, Missing> {
        self.constants.get(name).copied().ok_or_else(|| Missing(name.into()))
    }

    /// `name` is `Type::field`, or several of those joined by ` or `, of which the first found is taken.
    /// A static field's offset is its address, so it is read from the null object.
    pub fn field(&self, name: &str) -> Result<Field, Missing> {
        let (offset, kind) =
            name.split(" or ").find_map(|name| self.inherited(name)).ok_or_else(|| Missing(name.into()))?;
        Ok(Field { offset: *offset, width: self.width(kind) })
    }

    pub fn size(&self, name: &str) -> Result<u64, Missing> {
        let found = name.split(" or ").find_map(|name| self.types.get(name));
        found.map(|(size, _)| *size).ok_or_else(|| Missing(name.into()))
    }

    /// The present value of a static field.
    pub fn value(&self, memory: impl Memory, name: &str) -> Result<u64, Missing> {
        self.member(memory, Address::NULL, name)
    }

    /// The present value of an object's field.
    pub fn member(&self, memory: impl Memory, object: Address, name: &str) -> Result<u64, Missing> {
        self.field(name)?.unsigned(memory, object).ok_or_else(|| Missing(name.into()))
    }

    fn inherited(&self, name: &str) -> Option<&(u64, String)> {
        let (owner, field) = name.rsplit_once("::")?;
        let owners = std::iter::successors(Some(owner), |owner| Some(self.types.get(*owner)?.1.as_str()));
        owners.take(16).find_map(|owner| self.fields.get(&format!("{owner}::{field}")))
    }

    fn width(&self, kind: &str) -> u64 {
        let kind = kind.trim_start_matches("const ").trim_start_matches("volatile ");
        match (self.size(kind), kind) {
            (Ok(size @ 1..=8), _) => size,
            (_, "char" | "signed char" | "unsigned char" | "uint8_t" | "int8_t") => 1,
            (_, "short" | "unsigned short" | "uint16_t" | "int16_t") => 2,
            (_, "int" | "uint" | "unsigned int" | "uint32_t" | "int32_t") => 4,
            _ => self.pointer_size,
        }
    }
}
