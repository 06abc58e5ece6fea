//! The one change that we make to a linked ELF file.

use anyhow::Result;
use object::elf::{DT_NEEDED, FileHeader32, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::{Endianness, FileKind};

/// Takes `library` out of the list of needed libraries, if it is there.
pub fn remove_needed(bytes: &mut [u8], library: &str) -> Result<()> {
    let place = match FileKind::parse(&*bytes)? {
        FileKind::Elf32 => find::<FileHeader32<Endianness>>(bytes, library)?,
        _ => find::<FileHeader64<Endianness>>(bytes, library)?,
    };
    if let Some(Place { start, size, table_end }) = place {
        // The table ends in a null entry, which is now there twice.
        bytes.copy_within(start + size..table_end, start);
    }
    Ok(())
}

struct Place {
    start: usize,
    size: usize,
    table_end: usize,
}

fn find<Elf: FileHeader<Endian = Endianness>>(bytes: &[u8], library: &str) -> Result<Option<Place>> {
    let header = Elf::parse(bytes)?;
    let endian = header.endian()?;
    let sections = header.sections(endian, bytes)?;
    let Some((entries, names)) = sections.dynamic(endian, bytes)? else { return Ok(None) };
    let names = sections.strings(endian, bytes, names)?;
    let is_it = |entry: &Elf::Dyn| {
        entry.tag(endian) == DT_NEEDED && entry.string(endian, names) == Ok(library.as_bytes())
    };
    let (table, size) = (entries.as_ptr().addr() - bytes.as_ptr().addr(), size_of::<Elf::Dyn>());
    let table_end = table + size_of_val(entries);
    Ok(entries.iter().position(is_it).map(|index| Place { start: table + index * size, size, table_end }))
}
