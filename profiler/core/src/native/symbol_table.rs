//! The symbols of one library, or of the kernel, by address.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::os::memory::Address;

#[derive(Default)]
pub struct SymbolTable {
    entries: Vec<Entry>,
    /// A string table that stays in its file, because few of its megabytes are ever wanted. `strings` follow it.
    stored: Option<(File, Range<u64>)>,
    strings: Vec<u8>,
    is_abandoned: bool,
}

struct Entry {
    start: Address,
    /// 0 if the symbol reaches to the next.
    size: u32,
    name: u32,
}

impl SymbolTable {
    /// `strings` holds names that end in NUL.
    pub fn new(strings: Vec<u8>) -> Self {
        Self { strings, ..Self::default() }
    }

    /// The names are in this part of a file.
    pub fn with_names_in(file: File, part: Range<u64>) -> Self {
        Self { stored: Some((file, part)), ..Self::default() }
    }

    /// `name` is an index into the strings.
    pub fn add(&mut self, start: Address, size: u64, name: u32) {
        if self.has_room(0) {
            self.entries.push(Entry { start, size: size as u32, name });
        }
    }

    /// Some symbols alone would give their names to the code of the others, so a lack of memory drops them all.
    fn has_room(&mut self, name_bytes: usize) -> bool {
        let has_room = !self.is_abandoned
            && self.entries.try_reserve(1).is_ok()
            && self.strings.try_reserve(name_bytes).is_ok()
            && !pyrite_heap::is_reserve_low();
        if !has_room {
            *self = Self { is_abandoned: true, ..Self::default() };
        }
        has_room
    }

    pub fn add_named(&mut self, start: Address, size: u64, name: &[u8]) {
        if self.has_room(name.len() + 1) {
            self.add(start, size, (self.stored_length() + self.strings.len() as u64) as u32);
            self.strings.extend(name.iter().chain(&[0]));
        }
    }

    pub fn sorted(mut self) -> Self {
        self.entries.sort_unstable_by_key(|entry| (entry.start, entry.size));
        self.entries.shrink_to_fit();
        self.strings.shrink_to_fit();
        self
    }

    /// Where the symbol starts that holds this address.
    pub fn start_of(&self, address: Address) -> Option<Address> {
        let entry = self.up_to(address).next()?;
        (entry.size == 0 || address - entry.start < entry.size.into()).then_some(entry.start)
    }

    pub fn name_of(&self, start: Address) -> Cow<'_, [u8]> {
        self.public_name(self.up_to(start).take_while(|entry| entry.start == start))
    }

    /// Each function's start and name, in the order of their addresses.
    pub fn functions(&self) -> impl Iterator<Item = (Address, Cow<'_, [u8]>)> {
        let aliases = self.entries.chunk_by(|left, right| left.start == right.start);
        aliases.map(|aliases| (aliases[0].start, self.public_name(aliases.iter().rev())))
    }

    /// `read` before `__read`.
    fn public_name<'a>(&self, aliases: impl Iterator<Item = &'a Entry>) -> Cow<'_, [u8]> {
        // A linker may fold thousands of empty functions into one.
        const MOST_ALIASES: usize = 16;
        let obscurity =
            |name: &Cow<'_, [u8]>| (name.iter().take_while(|&&byte| byte == b'_').count(), name.len());
        let names = aliases.take(MOST_ALIASES).filter_map(|entry| self.name(entry));
        names.min_by_key(obscurity).unwrap_or(Cow::Borrowed(b"unknown"))
    }

    /// The start of the first symbol with a wanted name.
    pub fn find(&self, is_wanted: impl Fn(&[u8]) -> bool) -> Option<Address> {
        let mut all = self.read_stored(0, self.stored_length())?;
        all.extend(&self.strings);
        let name = |entry: &Entry| all.get(entry.name as usize..).map_or(&[][..], until_nul);
        self.entries.iter().find(|entry| is_wanted(name(entry))).map(|entry| entry.start)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.entries) + self.strings.len()
    }

    /// Nearest first.
    fn up_to(&self, address: Address) -> impl Iterator<Item = &Entry> {
        self.entries[..self.entries.partition_point(|entry| entry.start <= address)].iter().rev()
    }

    fn name(&self, entry: &Entry) -> Option<Cow<'_, [u8]>> {
        const LONGEST_NAME: u64 = 4096;
        Some(match u64::from(entry.name).checked_sub(self.stored_length()) {
            Some(index) => until_nul(self.strings.get(index as usize..)?).into(),
            None => until_nul(&self.read_stored(entry.name.into(), LONGEST_NAME)?).to_vec().into(),
        })
    }

    fn stored_length(&self) -> u64 {
        self.stored.as_ref().map_or(0, |(_, part)| part.end - part.start)
    }

    fn read_stored(&self, index: u64, most: u64) -> Option<Vec<u8>> {
        let Some((file, part)) = &self.stored else { return Some(Vec::new()) };
        read_part(file, part.start + index, most.min(self.stored_length() - index))
    }
}

pub fn read_part(file: &File, offset: u64, length: u64) -> Option<Vec<u8>> {
    let (length, mut bytes) = (usize::try_from(length).ok()?, Vec::new());
    bytes.try_reserve_exact(length).ok()?;
    bytes.resize(length, 0);
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_from_the_file_and_from_what_was_added() {
        let path = std::env::temp_dir().join(format!("pyrite-symbols-{}", std::process::id()));
        std::fs::write(&path, b"header\0__read\0read\0last").unwrap();
        let mut table = SymbolTable::with_names_in(File::open(&path).unwrap(), 6..23);
        std::fs::remove_file(path).unwrap();
        table.add(Address(0x300), 0, 13);
        table.add(Address(0x100), 0x10, 8);
        table.add(Address(0x100), 0x10, 1);
        table.add_named(Address(0x200), 0x10, b"write@plt");
        let table = table.sorted();

        let name = |address| table.start_of(Address(address)).map(|start| table.name_of(start).into_owned());
        assert_eq!([name(0xff), name(0x110)], [None, None]);
        assert_eq!(
            [0x10f, 0x200, 0x999].map(|address| name(address).unwrap()),
            [&b"read"[..], b"write@plt", b"last"]
        );
        assert_eq!(table.find(|name| name == b"__read"), Some(Address(0x100)));
        assert_eq!(table.find(|name| name.ends_with(b"@plt")), Some(Address(0x200)));
    }
}
