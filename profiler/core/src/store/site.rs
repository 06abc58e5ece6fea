//! A site is one physical frame's place in the code. A handler records a stack as site keys alone.

use crate::os::memory::{Address, Memory};

/// Why a stack is cut or missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    Unknown,
    NoJavaFrame,
    Truncated,
    StorageOverflow,
    UnknownNmethod,
    BreakNative,
    BreakCompiled,
    BreakInterpreted,
    BreakDeopt,
    BreakStub,
    BreakEntryFrame,
    /// A virtual thread's frozen frames are left out; its carrier's frames follow.
    BreakContinuation,
    BreakNotWalkable,
    StaleMethodId,
    UnknownJava,
    NotWalkableJava,
    NotWalkableNotJava,
    GcActive,
    Deoptimization,
    Safepoint,
}

impl Marker {
    /// In the order of the variants.
    const NAMES: [&str; 20] = [
        "unknown",
        "no_Java_frame",
        "truncated",
        "storage_overflow",
        "unknown_nmethod",
        "break_native",
        "break_compiled",
        "break_interpreted",
        "break_deopt",
        "break_stub",
        "break_entry_frame",
        "break_continuation",
        "break_not_walkable",
        "stale_jmethodID",
        "unknown_Java",
        "not_walkable_Java",
        "not_walkable_not_Java",
        "GC_active",
        "deoptimization",
        "safepoint",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// Native code that the collector names from its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// `address` is as the library's file states it.
    Library {
        id: u16,
        address: Address,
    },
    /// In no library that the handler knew of.
    Unmapped(Address),
    Kernel(Address),
}

/// What a key stands for.
pub enum Site {
    Marker(&'static str),
    Code(Code),
    /// Named by a definition that the handler wrote when it first met the key.
    Defined,
}

/// A tag of four bits, and 60 bits whose meaning depends on it. Never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteKey(pub(super) u64);

const PAYLOAD: u64 = (1 << 60) - 1;

impl SiteKey {
    pub fn marker(marker: Marker) -> Self {
        Self::tagged(1, marker as u64)
    }

    pub fn code(code: Code) -> Self {
        match code {
            Code::Library { id, address } => {
                Self::tagged(2, u64::from(id) << 44 | address.0 & ((1 << 44) - 1))
            }
            Code::Unmapped(address) => Self::tagged(3, address.0),
            Code::Kernel(address) => Self::tagged(4, address.0),
        }
    }

    pub fn defined(identity: Identity) -> Self {
        Self::tagged(5, identity.0)
    }

    pub fn is_marker(self) -> bool {
        self.0 >> 60 == 1
    }

    fn tagged(tag: u64, payload: u64) -> Self {
        Self(tag << 60 | payload & PAYLOAD)
    }

    pub(super) fn site(self) -> Site {
        let payload = self.0 & PAYLOAD;
        match self.0 >> 60 {
            1 => Site::Marker(Marker::NAMES.get(payload as usize).unwrap_or(&"unknown")),
            2 => Site::Code(Code::Library {
                id: (payload >> 44) as u16,
                address: Address(payload & ((1 << 44) - 1)),
            }),
            3 => Site::Code(Code::Unmapped(Address(payload))),
            4 => Site::Code(Code::Kernel(Address(((payload << 4) as i64 >> 4) as u64))),
            _ => Site::Defined,
        }
    }
}

/// A hash of all that tells a site from every other, for as long as the JVM lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(u64);

impl Identity {
    /// `kind` keeps sites of different kinds apart when their numbers are the same.
    #[inline]
    pub fn new(kind: u8) -> Self {
        Self(0x243f_6a88_85a3_08d3).with(kind.into())
    }

    #[inline]
    pub fn with(self, value: u64) -> Self {
        let product = u128::from(self.0 ^ value) * 0x9e37_79b9_7f4a_7c15;
        Self(product as u64 ^ (product >> 64) as u64)
    }

    pub fn value(self) -> u64 {
        self.0
    }

    pub fn with_bytes(self, bytes: &[u8]) -> Self {
        let (words, rest) = bytes.as_chunks();
        let last = rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        words
            .iter()
            .copied()
            .map(u64::from_le_bytes)
            .fold(self.with(bytes.len() as u64), Self::with)
            .with(last)
    }

    /// Hashes whole aligned words, which halves the reads, with the bytes around the text masked off.
    #[inline]
    pub fn with_text(self, memory: impl Memory, start: Address, length: u16) -> Option<Self> {
        let (skipped, end) = (start.0 % 8, start + length.into());
        let (mut identity, mut word, mut mask) =
            (self.with(length.into()), start - skipped, u64::MAX << (skipped * 8));
        while word < end {
            if end - word < 8 {
                mask &= !(u64::MAX << ((end - word) * 8));
            }
            identity = identity.with(memory.aligned(word)? & mask);
            (word, mask) = (word + 8, u64::MAX);
        }
        Some(identity)
    }
}
