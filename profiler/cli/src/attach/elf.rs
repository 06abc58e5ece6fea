//! The little of ELF that explains why a library does not load. Little-endian files only.

const SECTION_DYNAMIC: usize = 6;
const TAG_NEEDED: usize = 1;

pub struct Elf<'a> {
    bytes: &'a [u8],
    word: usize,
}

impl<'a> Elf<'a> {
    /// The first 20 bytes suffice for [`Self::architecture`].
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let class = *bytes.strip_prefix(b"\x7fELF")?.first()?;
        Some(Self { bytes, word: if class == 2 { 8 } else { 4 } })
    }

    pub fn architecture(&self) -> String {
        match (self.number(18, 2).unwrap_or(0), self.word) {
            (3, 4) => "x86".to_owned(),
            (62, 8) => "x64".to_owned(),
            (40, 4) => "arm".to_owned(),
            (183, 8) => "arm64".to_owned(),
            (machine, word) => format!("{}-bit ELF machine {machine}", word * 8),
        }
    }

    pub fn needed_libraries(&self) -> Vec<String> {
        let Some((entries, strings)) = self.dynamic() else { return Vec::new() };
        let name = |entry: &[u8]| {
            let (tag, offset) = entry.split_at(self.word);
            let name = strings.get(little_endian(offset)?..)?.split(|&byte| byte == 0).next()?;
            (little_endian(tag)? == TAG_NEEDED).then(|| String::from_utf8_lossy(name).into_owned())
        };
        entries.chunks_exact(2 * self.word).filter_map(name).collect()
    }

    /// The `GLIBC_x.y` versions that a library needs, or that glibc itself provides.
    pub fn glibc_versions(&self) -> Vec<String> {
        let strings = self.dynamic().unwrap_or_default().1.split(|&byte| byte == 0);
        strings
            .filter(|name| name.starts_with(b"GLIBC_"))
            .map(|name| String::from_utf8_lossy(name).into())
            .collect()
    }

    /// The dynamic section and its strings.
    fn dynamic(&self) -> Option<(&'a [u8], &'a [u8])> {
        let word = self.word;
        let table = self.number(24 + 2 * word, word)?;
        let (size, count) = (self.number(34 + 3 * word, 2)?, self.number(36 + 3 * word, 2)?);
        let field = |index: usize, offset: usize, width| {
            self.number(table.checked_add(index.checked_mul(size)?)?.checked_add(offset)?, width)
        };
        let contents = |index| {
            self.bytes.get(field(index, 8 + 2 * word, word)?..)?.get(..field(index, 8 + 3 * word, word)?)
        };
        let dynamic = (0..count).find(|&index| field(index, 4, 4) == Some(SECTION_DYNAMIC))?;
        Some((contents(dynamic)?, contents(field(dynamic, 8 + 4 * word, 4)?)?))
    }

    fn number(&self, offset: usize, width: usize) -> Option<usize> {
        little_endian(self.bytes.get(offset..)?.get(..width)?)
    }
}

fn little_endian(bytes: &[u8]) -> Option<usize> {
    usize::try_from(bytes.iter().rev().fold(0u64, |value, &byte| value << 8 | u64::from(byte))).ok()
}
