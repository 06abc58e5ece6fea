//! Loaded ELF files, read from memory, where they may vanish at any moment.

use std::ffi::{OsString, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Pod, elf};

use crate::native::{CodeRange, Library};
use crate::os::fork;
use crate::os::guarded::Guarded;
use crate::os::memory::{Address, Memory};

#[cfg(target_pointer_width = "64")]
pub type Header = elf::FileHeader64<LE>;
#[cfg(target_pointer_width = "32")]
pub type Header = elf::FileHeader32<LE>;
pub type Segment = <Header as FileHeader>::ProgramHeader;
pub type Symbol = <Header as FileHeader>::Sym;

/// Stands for the path of the kernel's own library, which has no file.
pub const VDSO: &str = "[vdso]";

/// Widens a number whose type depends on the word size.
pub fn wide(number: impl Into<u64>) -> u64 {
    number.into()
}

pub fn read_array<T: Pod>(memory: Guarded, address: Address, count: usize) -> Option<Vec<T>> {
    let bytes = memory.to_vec(address, count.checked_mul(size_of::<T>())?)?;
    Some(object::pod::slice_from_all_bytes(&bytes).ok()?.to_vec())
}

/// Changes with every load and unload.
pub fn generation() -> u64 {
    let mut generation = 0;
    visit_loaded(&mut |info| {
        generation = info.dlpi_adds.wrapping_add(info.dlpi_subs);
        false
    });
    generation
}

pub fn loaded(memory: Guarded) -> Vec<Library> {
    // Room is made first: some allocators take the loader's lock, so allocating under it can deadlock.
    let mut count = 0;
    visit_loaded(&mut |_| {
        count += 1;
        true
    });
    let mut found = Vec::with_capacity(count + 64);
    visit_loaded(&mut |info| {
        found.push((
            wide(info.dlpi_addr),
            Address::of(info.dlpi_name),
            Address::of(info.dlpi_phdr),
            info.dlpi_phnum,
        ));
        found.len() < found.capacity()
    });
    let describe = |(bias, name, segments, count): (u64, Address, Address, u16)| {
        let path = PathBuf::from(OsString::from_vec(memory.c_string(name).collect()));
        describe(memory, path, bias, &read_array(memory, segments, count.into())?)
    };
    found.into_iter().filter_map(describe).collect()
}

/// The names of the loaded libraries, oldest first and each with its terminator. This installs nothing in the process.
pub fn names() -> Vec<u8> {
    let name = |info: &libc::dl_phdr_info| {
        // SAFETY: the name is null or a C string, and lasts while the loader's list is being visited.
        unsafe { info.dlpi_name.as_ref().map_or(c"", |name| std::ffi::CStr::from_ptr(name)) }
            .to_bytes_with_nul()
    };
    // As in `loaded`, room is made first.
    let mut length = 0;
    visit_loaded(&mut |info| {
        length += name(info).len();
        true
    });
    let mut names = Vec::with_capacity(length);
    visit_loaded(&mut |info| {
        let has_room = names.len() + name(info).len() <= length;
        names.extend_from_slice(if has_room { name(info) } else { &[] });
        has_room
    });
    names
}

fn visit_loaded(mut visit: &mut dyn FnMut(&libc::dl_phdr_info) -> bool) {
    unsafe extern "C" fn callback(info: *mut libc::dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: `data` points to the closure reference below, and the loader passes a valid record.
        let go_on = unsafe { (*data.cast::<&mut dyn FnMut(&libc::dl_phdr_info) -> bool>())(&*info) };
        c_int::from(!go_on)
    }
    // SAFETY: the callback is used only during the call.
    fork::between_forks(|| _ = unsafe { libc::dl_iterate_phdr(Some(callback), (&raw mut visit).cast()) });
}

pub fn describe(memory: Guarded, path: PathBuf, bias: u64, segments: &[Segment]) -> Option<Library> {
    let of_type = |kind| segments.iter().filter(move |segment| segment.p_type(LE) == kind);
    let extent = |segment: &Segment| extent(bias, segment);
    let first = of_type(elf::PT_LOAD).next()?;
    let header = extent(first).start - wide(first.p_offset(LE));
    let executable =
        || of_type(elf::PT_LOAD).filter(|segment| segment.p_flags(LE) & elf::PF_X == elf::PF_X).map(extent);
    // Failing a build id, the position of the section table: it moves with nearly any change.
    let section_table = header + std::mem::offset_of!(Header, e_shoff) as u64;
    let fingerprint =
        of_type(elf::PT_NOTE).find_map(|notes| build_id(memory, extent(notes))).unwrap_or(section_table);
    let code = CodeRange {
        id: 0,
        text: executable().next()?.start..executable().next_back()?.end,
        bias,
        end: extent(of_type(elf::PT_LOAD).next_back()?).end,
        unwind_index: of_type(elf::PT_GNU_EH_FRAME).next().map(|segment| extent(segment).start),
        exception_index: of_type(elf::PT_ARM_EXIDX).next().map(extent).unwrap_or_default(),
        debug_frame: None,
        fingerprint: (fingerprint, memory.unsigned(fingerprint, 8)?),
    };
    // SAFETY: the call only reads the process's auxiliary vector.
    let [vdso, program_segments] =
        [libc::AT_SYSINFO_EHDR, libc::AT_PHDR].map(|key| Address(wide(unsafe { libc::getauxval(key) })));
    let path = match path {
        _ if header == vdso => PathBuf::from(VDSO),
        _ if (header..code.end).contains(&program_segments) => std::env::current_exe().unwrap_or(path),
        _ => path,
    };
    Some(Library { path, header, code })
}

fn extent(bias: u64, segment: &Segment) -> Range<Address> {
    let start = Address(bias.wrapping_add(wide(segment.p_vaddr(LE))) as usize as u64);
    start..start + wide(segment.p_memsz(LE))
}

fn build_id(memory: Guarded, mut notes: Range<Address>) -> Option<Address> {
    const GNU_BUILD_ID: u64 = 3;
    while notes.start + 12 < notes.end {
        let [name_size, size, kind] = [0, 4, 8].map(|offset| memory.unsigned(notes.start + offset, 4));
        let content = notes.start + 12 + name_size?.next_multiple_of(4);
        if kind? == GNU_BUILD_ID && name_size? == 4 && size? >= 8 {
            return Some(content);
        }
        notes.start = content + size?.next_multiple_of(4);
    }
    None
}

/// The tables that the loader links a library by.
pub struct Dynamic<'a> {
    memory: Guarded,
    library: &'a Library,
    entries: Vec<<Header as FileHeader>::Dyn>,
    /// What the loader made read-only after relocating it.
    pub read_only: Range<Address>,
}

impl<'a> Dynamic<'a> {
    pub fn of(memory: Guarded, library: &'a Library) -> Option<Self> {
        let header = read_array::<Header>(memory, library.header, 1)
            .filter(|_| library.code.is_loaded(memory))?
            .pop()?;
        let segments = read_array::<Segment>(
            memory,
            library.header + wide(header.e_phoff(LE)),
            header.e_phnum(LE).into(),
        )?;
        let find = |kind| {
            segments
                .iter()
                .find(|segment| segment.p_type(LE) == kind)
                .map(|segment| extent(library.code.bias, segment))
        };
        let section = find(elf::PT_DYNAMIC)?;
        let entries = read_array(
            memory,
            section.start,
            (section.end - section.start) as usize / (2 * size_of::<usize>()),
        )?;
        Some(Self { memory, library, entries, read_only: find(elf::PT_GNU_RELRO).unwrap_or_default() })
    }

    fn value(&self, tag: elf::DynamicTag) -> Option<u64> {
        self.entries.iter().find(|entry| entry.d_tag(LE) == tag).map(|entry| wide(entry.d_val(LE)))
    }

    /// glibc relocates these pointers in place; musl and the vDSO leave them as the file has them.
    fn pointer(&self, tag: elf::DynamicTag) -> Option<Address> {
        let value = Address(self.value(tag)?);
        let is_relocated = (self.library.header..self.library.code.end).contains(&value);
        Some(if is_relocated { value } else { Address((value + self.library.code.bias).0 as usize as u64) })
    }

    /// The exported symbols, and the strings that their names index.
    pub fn symbols(&self) -> Option<(Vec<Symbol>, Vec<u8>)> {
        let strings =
            self.memory.to_vec(self.pointer(elf::DT_STRTAB)?, self.value(elf::DT_STRSZ)? as usize)?;
        Some((
            read_array(self.memory, self.pointer(elf::DT_SYMTAB)?, self.symbol_count()? as usize)?,
            strings,
        ))
    }

    /// No entry states it, but either hash table reaches the last symbol.
    fn symbol_count(&self) -> Option<u64> {
        let word = |table: Address, index: u64| self.memory.unsigned(table + index * 4, 4);
        if let Some(table) = self.pointer(elf::DT_HASH) {
            return word(table, 1);
        }
        let table = self.pointer(elf::DT_GNU_HASH)?;
        let (bucket_count, first) = (word(table, 0)?, word(table, 1)?);
        let buckets = table + 16 + word(table, 2)? * self.memory.word();
        let last_chain = (0..bucket_count)
            .map_while(|index| word(buckets, index))
            .max()
            .filter(|&start| start >= first)?;
        (last_chain..)
            .find(|index| word(buckets, bucket_count + index - first).is_none_or(|hash| hash & 1 == 1))
            .map(|last| last + 1)
    }

    /// The slots that PLT entries jump through, in no particular order. Some have no symbol.
    pub fn call_imports(&self) -> Vec<(Address, Option<Address>)> {
        self.relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ, 0).collect()
    }

    /// The slots of functions that are called without the PLT, or whose address is taken.
    pub fn data_imports(&self) -> impl Iterator<Item = (Address, Option<Address>)> {
        let [table, size, without_symbol] = match usize::BITS {
            64 => [elf::DT_RELA, elf::DT_RELASZ, elf::DT_RELACOUNT],
            _ => [elf::DT_REL, elf::DT_RELSZ, elf::DT_RELCOUNT],
        };
        self.relocations(table, size, self.value(without_symbol).unwrap_or(0))
    }

    /// Each slot, and the C string that names its symbol. Our 64-bit CPUs use relocations with addends,
    /// and our 32-bit ones those without.
    fn relocations(
        &self,
        table: elf::DynamicTag,
        size: elf::DynamicTag,
        first: u64,
    ) -> impl Iterator<Item = (Address, Option<Address>)> {
        let (entry_size, symbol_shift) = if usize::BITS == 64 { (24, 32) } else { (8, 8) };
        let [table, symbols, strings] = [table, elf::DT_SYMTAB, elf::DT_STRTAB].map(|tag| self.pointer(tag));
        (first..self.value(size).unwrap_or(0) / entry_size).map_while(move |index| {
            let entry = table? + index * entry_size;
            let name = match self.memory.pointer(entry + self.memory.word())?.0 >> symbol_shift {
                0 => None,
                symbol => {
                    Some(strings? + self.memory.unsigned(symbols? + symbol * size_of::<Symbol>() as u64, 4)?)
                }
            };
            Some((self.memory.pointer(entry)? + self.library.code.bias, name))
        })
    }
}

// Under an emulator, the emulator's own locks would be in the way too.
#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn a_child_that_is_forked_while_we_list_libraries_can_use_the_loader() {
        drop(crate::native::Libraries::lock());
        let (is_inside, inside) = std::sync::mpsc::channel();
        let lister = std::thread::spawn(move || {
            visit_loaded(&mut |_| {
                is_inside.send(()).unwrap();
                std::thread::sleep(std::time::Duration::from_millis(20));
                false
            });
        });
        inside.recv().unwrap();
        let mut status = -1;
        // SAFETY: the child neither allocates nor returns, and the alarm ends it if it hangs.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(10);
                generation();
                libc::_exit(0);
            }
            assert_eq!(libc::waitpid(child, &mut status, 0), child);
        }
        assert_eq!(status, 0);
        lister.join().unwrap();
    }
}
