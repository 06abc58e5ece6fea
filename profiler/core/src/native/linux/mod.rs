//! Libraries as Linux's loaders have them: ELF.

pub mod elf;
mod elf_file;
pub mod elf_symbols;
pub mod imports;

pub use elf::{generation, loaded, names};
pub use elf_symbols::load_symbols;

use super::Library;
use super::debug_frame::DebugFrame;
use crate::os::cpu::Cpu;
use crate::os::guarded::Guarded;
use crate::os::{fork, patch};

/// Called once, before the first listing.
pub fn prepare() {
    fork::watch();
}

/// Called with the libraries that are new in a listing.
pub fn inspect(memory: Guarded, new: &[Library]) {
    if new.iter().any(|library| imports::may_patch(memory, library)) {
        patch::expect_other_patcher();
    }
}

/// From the library's own file, or else from its debug file. A section of more than `most_bytes` is left alone.
pub fn load_debug_frame(library: &Library, most_bytes: usize) -> Option<DebugFrame> {
    let file = elf_file::ElfFile::of(library)?;
    let read = |file: &elf_file::ElfFile| file.expanded(file.section(c".debug_frame")?, most_bytes);
    DebugFrame::new(
        Cpu::HOST,
        read(&file).or_else(|| file.debug_files(&library.path).find_map(|it| read(&it)))?,
    )
}
