//! Loaded Mach-O images, read from memory. That serves the shared cache too, which has no files.

use std::ffi::{OsString, c_char, c_void};
use std::os::unix::ffi::OsStringExt;

use crate::native::symbol_table::SymbolTable;
use crate::native::{CodeRange, Library};
use crate::os::guarded::Guarded;
use crate::os::memory::{Address, Memory};

unsafe extern "C" {
    // Each answers null or zero for an index that an unload has just removed.
    safe fn _dyld_image_count() -> u32;
    safe fn _dyld_get_image_header(index: u32) -> *const c_void;
    safe fn _dyld_get_image_name(index: u32) -> *const c_char;
}

const HEADER_SIZE: u64 = 32;
const LC_SYMTAB: u64 = 0x2;
const LC_SEGMENT_64: u64 = 0x19;
const LC_UUID: u64 = 0x1b;

/// Changes with every load and unload.
pub fn generation() -> u64 {
    (0.._dyld_image_count())
        .fold(0, |sum, index| sum.rotate_left(5) ^ Address::of(_dyld_get_image_header(index)).0)
}

/// The names of the loaded libraries, oldest first and each with its terminator. This installs nothing in the process.
pub fn names() -> Vec<u8> {
    // SAFETY: a name is null or a C string.
    let name =
        |index| unsafe { _dyld_get_image_name(index).as_ref().map(|name| std::ffi::CStr::from_ptr(name)) };
    (0.._dyld_image_count()).filter_map(name).flat_map(|name| name.to_bytes_with_nul().to_vec()).collect()
}

pub fn loaded(memory: Guarded) -> Vec<Library> {
    let describe = |index| {
        let header = Address::of(_dyld_get_image_header(index));
        let path =
            OsString::from_vec(memory.c_string(Address::of(_dyld_get_image_name(index))).collect()).into();
        let text = segment(memory, header, b"__TEXT")?;
        let uuid = commands(memory, header, LC_UUID).next().map_or(header + 16, |command| command + 8);
        let code = CodeRange {
            text: header..header + text.size,
            bias: header - text.address,
            end: header + text.size,
            fingerprint: (uuid, memory.unsigned(uuid, 8)?),
            // No unwind tables: frame pointers are dependable on macOS.
            ..CodeRange::default()
        };
        Some(Library { path, header, code })
    };
    (0.._dyld_image_count()).filter_map(describe).collect()
}

pub fn load_symbols(memory: Guarded, library: &Library) -> SymbolTable {
    const DEBUGGING: u8 = 0xe0;
    const IN_SECTION: u8 = 0x0e;
    let mut table = SymbolTable::new(Vec::new());
    let mut fill = || {
        let link_edit =
            segment(memory, library.header, b"__LINKEDIT").filter(|_| library.code.is_loaded(memory))?;
        let file_start = link_edit.address + library.code.bias - link_edit.file_offset;
        let command = commands(memory, library.header, LC_SYMTAB).next()?;
        let [symbols, count, strings] = [8, 12, 16].map(|offset| memory.unsigned(command + offset, 4));
        for index in 0..count? {
            let entry = file_start + symbols? + index * 16;
            if memory.byte(entry + 4)? & (DEBUGGING | IN_SECTION) == IN_SECTION {
                // Names are copied one by one, because the shared cache has one huge string table for all.
                let name: Vec<u8> =
                    memory.c_string(file_start + strings? + memory.unsigned(entry, 4)?).collect();
                table.add_named(memory.pointer(entry + 8)?, 0, name.strip_prefix(b"_").unwrap_or(&name));
            }
        }
        Some(())
    };
    fill();
    table.sorted()
}

struct Segment {
    address: Address,
    size: u64,
    file_offset: u64,
}

fn segment(memory: Guarded, header: Address, name: &[u8]) -> Option<Segment> {
    let command = commands(memory, header, LC_SEGMENT_64)
        .find(|&command| memory.c_string(command + 8).eq(name.iter().copied()))?;
    let [address, size, file_offset] = [24, 32, 40].map(|offset| memory.unsigned(command + offset, 8));
    Some(Segment { address: Address(address?), size: size?, file_offset: file_offset? })
}

fn commands(memory: Guarded, header: Address, kind: u64) -> impl Iterator<Item = Address> {
    let count = memory.unsigned(header + 16, 4).unwrap_or(0) as usize;
    let all = std::iter::successors(Some(header + HEADER_SIZE), move |&command| {
        Some(command + memory.unsigned(command + 4, 4).filter(|&size| size > 0)?)
    });
    all.take(count).filter(move |&command| memory.unsigned(command, 4) == Some(kind))
}
