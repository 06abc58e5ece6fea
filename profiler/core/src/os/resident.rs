//! Which parts of the process are in memory. Only Linux tells.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::os::unix::fs::FileExt;

pub struct Mapping {
    pub range: Range<u64>,
    /// Such as `rw-p`.
    pub access: String,
    /// A path, a name in brackets, or empty.
    pub name: String,
    pub resident_bytes: u64,
    /// The kernel's codes of two letters.
    flags: String,
}

impl Mapping {
    pub fn has_flag(&self, code: &str) -> bool {
        self.flags.split(' ').any(|flag| flag == code)
    }
}

/// In the order of their addresses.
pub fn mappings() -> io::Result<Vec<Mapping>> {
    parse(BufReader::new(File::open("/proc/self/smaps")?))
}

fn parse(smaps: impl BufRead) -> io::Result<Vec<Mapping>> {
    let mut all: Vec<Mapping> = Vec::new();
    for line in smaps.split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        match (line.split_once(' ').unwrap_or_default(), all.last_mut()) {
            (("Rss:", size), Some(last)) => {
                last.resident_bytes = size.trim_end_matches("kB").trim().parse::<u64>().unwrap_or(0) << 10;
            }
            (("VmFlags:", flags), Some(last)) => flags.clone_into(&mut last.flags),
            ((range, rest), _) => all.extend(parse_heading(range, rest)),
        }
    }
    Ok(all)
}

fn parse_heading(range: &str, rest: &str) -> Option<Mapping> {
    let (start, end) = range.split_once('-')?;
    let mut words = rest.splitn(5, ' ');
    Some(Mapping {
        range: u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?,
        access: words.next()?.to_owned(),
        name: words.nth(3).unwrap_or_default().trim().to_owned(),
        resident_bytes: 0,
        flags: String::new(),
    })
}

/// Tells of single pages. `mincore` would too, but systemd's filter for services forbids it.
pub struct PageMap(File);

impl PageMap {
    pub fn open() -> io::Result<Self> {
        File::open("/proc/self/pagemap").map(Self)
    }

    /// The share of a range's pages that are in memory.
    pub fn share(&self, range: Range<u64>) -> io::Result<f64> {
        const AT_ONCE: usize = 512;
        const PRESENT: u64 = 1 << 63;
        let (page, mut entries) = (super::page_size(), [[0; 8]; AT_ONCE]);
        let pages = range.start / page..range.end.div_ceil(page);
        let mut resident = 0;
        for first in pages.clone().step_by(AT_ONCE) {
            let entries = &mut entries[..(pages.end - first).min(AT_ONCE as u64) as usize];
            self.0.read_exact_at(entries.as_flattened_mut(), first * 8)?;
            resident += entries.iter().filter(|&&entry| u64::from_ne_bytes(entry) & PRESENT != 0).count();
        }
        Ok(resident as f64 / (pages.end - pages.start).max(1) as f64)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mapping_has_its_name_size_and_flags() {
        let smaps = b"1000-3000 r--s 00000000 08:01 77      /data/a \xff b\nSize: 8 kB\nRss:    4 kB\nVmFlags: rd nr \n\
                      5000-6000 rw-p 00000000 00:00 0 \nRss: 0 kB\n";
        let [file, plain] = &super::parse(&smaps[..]).unwrap()[..] else { panic!("there are two") };
        assert_eq!(
            (&file.range, &*file.name, file.resident_bytes),
            (&(0x1000..0x3000), "/data/a \u{fffd} b", 4096)
        );
        assert!(
            file.has_flag("nr") && !plain.has_flag("nr") && plain.name.is_empty() && plain.access == "rw-p"
        );
    }
}
