//! The kernel's function names.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader};

use super::symbol_table::SymbolTable;
use crate::os::memory::Address;

/// More than 100,000 names stay for as long as a recording lasts. Neighbours mostly begin alike, so each is stored as
/// its difference from the one before, which saves about a third of the memory.
#[derive(Default)]
pub struct KernelSymbols {
    /// The address of a run's first function, and where the run starts in `records`.
    runs: Vec<(Address, usize)>,
    /// For each function: two bytes for its distance from the one before, the length of the start that its name shares
    /// with that one's, the length of the rest, and the rest.
    records: Vec<u8>,
}

const RUN_BYTES: usize = 1024;

impl KernelSymbols {
    /// Empty if they cannot be read, or there is no memory for them.
    pub fn load() -> Self {
        open_symbols().ok().and_then(|file| Self::pack(&parse(BufReader::new(file)))).unwrap_or_default()
    }

    fn pack(table: &SymbolTable) -> Option<Self> {
        let (mut runs, mut records) = (Vec::<(Address, usize)>::new(), Vec::new());
        let mut previous = (Address::NULL, Cow::<[u8]>::default());
        for (start, name) in table.functions() {
            let is_in_run = runs.last().is_some_and(|run| records.len() - run.1 < RUN_BYTES);
            let distance = u16::try_from(start - previous.0).ok().filter(|_| is_in_run);
            if distance.is_none() {
                runs.try_reserve(1).ok()?;
                runs.push((start, records.len()));
                previous.1 = Cow::default();
            }
            let kept = &name[..name.len().min(u8::MAX.into())];
            let shared = kept.iter().zip(previous.1.iter()).take_while(|(left, right)| left == right).count();
            records.try_reserve(4 + kept.len()).ok()?;
            records.extend(distance.unwrap_or(0).to_le_bytes());
            records.extend([shared as u8, (kept.len() - shared) as u8]);
            records.extend(&kept[shared..]);
            previous = (start, name);
        }
        records.shrink_to_fit();
        Some(Self { runs, records })
    }

    /// Of the last function that starts at or before the address.
    pub fn name_at(&self, address: Address) -> Option<Vec<u8>> {
        let next = self.runs.partition_point(|run| run.0 <= address);
        let (mut start, offset) = self.runs[next.checked_sub(1)?];
        let mut records = &self.records[offset..self.runs.get(next).map_or(self.records.len(), |run| run.1)];
        let mut name = Vec::new();
        while let Some(&[low, high, shared, length]) = records.split_off(..4) {
            start = start + u16::from_le_bytes([low, high]).into();
            if start > address {
                break;
            }
            name.truncate(shared.into());
            name.extend(records.split_off(..usize::from(length))?);
        }
        Some(name)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.runs) + self.records.len()
    }
}

fn open_symbols() -> std::io::Result<File> {
    if let Some(Ok(file)) = crate::os::fdtransfer::ask(&pyrite_options::fdtransfer::Request::KernelSymbols) {
        return Ok(file.into());
    }
    File::open("/proc/kallsyms")
}

/// Empty when `kernel.kptr_restrict` hides the addresses.
fn parse(mut text: impl BufRead) -> SymbolTable {
    let (mut table, mut line) = (SymbolTable::new(Vec::new()), String::new());
    while text.read_line(&mut line).is_ok_and(|length| length > 0) {
        let mut words = line.split_ascii_whitespace();
        if let (Some(address), Some("T" | "t" | "W" | "w"), Some(name)) =
            (words.next(), words.next(), words.next())
        {
            match u64::from_str_radix(address, 16) {
                Ok(0) => break,
                // Padding before a function has a symbol too, and would double the table.
                Ok(address) if !name.starts_with("__pfx_") => {
                    table.add_named(Address(address), 0, name.as_bytes())
                }
                _ => {}
            }
        }
        line.clear();
    }
    table.sorted()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn symbols(text: &str) -> KernelSymbols {
        KernelSymbols::pack(&parse(text.as_bytes())).unwrap()
    }

    #[test]
    fn keeps_functions_and_nothing_that_is_hidden() {
        let table = symbols("ffff1000 T schedule\nffff1100 D jiffies\nffff1200 t xfs_read\t[xfs]\n");
        let name = |address| table.name_at(Address(address));
        assert_eq!(name(0xffff_1150).unwrap(), b"schedule");
        assert_eq!(name(0xffff_1200).unwrap(), b"xfs_read");
        assert_eq!(name(0xffff_0fff), None);
        assert_eq!(symbols("00000000 T schedule\n").name_at(Address(0xffff_1150)), None);
    }

    #[test]
    fn each_function_keeps_its_name_across_runs_and_gaps() {
        let function =
            |index: u64| (0x1000 + index * 64 + ((index / 700) << 20), format!("tcp_{}", index * 7));
        let lines = (0..3000).rev().map(function).map(|(start, name)| format!("{start:x} t {name}\n"));
        let table = symbols(&lines.collect::<String>());
        for (start, name) in (0..3000).map(function) {
            for address in [start, start + 63] {
                assert_eq!(table.name_at(Address(address)).unwrap(), name.as_bytes());
            }
        }
    }
}
