//! Universal Mach-O files: a big-endian table of slices, each on a page of its own.

use anyhow::{Context, Result, ensure};

const MAGIC: u32 = 0xcafe_babe;
/// Pages are 16 KiB on Apple silicon.
const ALIGNMENT_BITS: u32 = 14;

pub fn join(slices: &[Vec<u8>]) -> Result<Vec<u8>> {
    let mut table = vec![MAGIC, slices.len() as u32];
    let mut file = vec![0; 1 << ALIGNMENT_BITS];
    for slice in slices {
        let word = |index: usize| slice.as_chunks().0.get(index).map(|bytes| u32::from_le_bytes(*bytes));
        ensure!(word(0) == Some(0xfeed_facf), "a slice is not a 64-bit Mach-O file");
        let (cpu, subtype) = word(1).zip(word(2)).context("a slice is cut short")?;
        file.resize(file.len().next_multiple_of(1 << ALIGNMENT_BITS), 0);
        table.extend([cpu, subtype, file.len().try_into()?, slice.len().try_into()?, ALIGNMENT_BITS]);
        file.extend(slice);
    }
    let table: Vec<u8> = table.iter().flat_map(|word| word.to_be_bytes()).collect();
    file[..table.len()].copy_from_slice(&table);
    Ok(file)
}
