//! Calls of one function differ in their relative addresses. Made absolute, they repeat, and compress better.
//!
//! Data that looks like a call is changed too, and changed back. `SqueezedLibrary.java` does the same.

use std::ops::Range;

use object::read::macho::{FatArch, MachOFatFile32};
use object::{Architecture, elf};

pub const TO_ABSOLUTE: i32 = 1;
pub const TO_RELATIVE: i32 = -1;

/// Instruction sets, as a squeezed file numbers them.
const X86: u8 = 0;
const ARM: u8 = 1;
const ARM64: u8 = 2;

/// The parts of a library that are for one instruction set each.
pub fn parts(library: &[u8]) -> Vec<(u8, Range<usize>)> {
    if let Ok(fat) = MachOFatFile32::parse(library) {
        let part = |slice: &object::macho::FatArch32| {
            let (start, size) = slice.file_range();
            let set = if slice.architecture() == Architecture::Aarch64 { ARM64 } else { X86 };
            (set, start as usize..(start + size) as usize)
        };
        return fat.arches().iter().map(part).collect();
    }
    let machine = library.get(18).map(|&low| elf::Machine(low.into()));
    let set = match machine {
        Some(elf::EM_ARM) => ARM,
        Some(elf::EM_AARCH64) => ARM64,
        _ => X86,
    };
    vec![(set, 0..library.len())]
}

pub fn convert(code: &mut [u8], set: u8, direction: i32) {
    if set == X86 {
        let mut at = 0;
        while let Some([opcode, operand @ ..]) = code[at..].first_chunk_mut::<5>() {
            let is_call = *opcode == 0xe8;
            // Only operands of 25 bits, which stay so.
            if is_call && matches!(operand[3], 0 | 0xff) {
                let moved = i32::from_le_bytes(*operand).wrapping_add(direction * at as i32);
                *operand = (moved << 7 >> 7).to_le_bytes();
            }
            at += if is_call { 5 } else { 1 };
        }
        return;
    }
    let (call, operand) = if set == ARM { (0xeb << 24, (1 << 24) - 1) } else { (0x94 << 24, (1 << 26) - 1) };
    for (index, bytes) in (0..).zip(code.as_chunks_mut().0) {
        let word = i32::from_le_bytes(*bytes);
        if word & !operand == call {
            *bytes = (call | word.wrapping_add(direction * index) & operand).to_le_bytes();
        }
    }
}
