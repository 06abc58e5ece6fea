//! The string counters in a JVM's `hsperfdata` file.

use std::collections::HashMap;

const MAGIC: [u8; 4] = [0xca, 0xfe, 0xc0, 0xc0];
const BYTE_ARRAY: u8 = b'B';

/// Reads as far as the file makes sense.
pub fn strings(file: &[u8]) -> HashMap<String, String> {
    let mut strings = HashMap::new();
    read_into(file, &mut strings);
    strings
}

fn read_into(file: &[u8], strings: &mut HashMap<String, String>) -> Option<()> {
    let little_endian = *file.strip_prefix(&MAGIC)?.first()? == 1;
    let number = |bytes: &[u8], offset: usize| {
        let word = *bytes.get(offset..)?.first_chunk()?;
        Some(if little_endian { u32::from_le_bytes(word) } else { u32::from_be_bytes(word) } as usize)
    };
    let text =
        |bytes: &[u8]| Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned());
    let mut rest = file.get(number(file, 24)?..)?;
    for _ in 0..number(file, 28)? {
        let entry;
        (entry, rest) = rest.split_at_checked(number(rest, 0)?)?;
        if *entry.get(12)? == BYTE_ARRAY {
            strings.insert(text(entry.get(number(entry, 4)?..)?)?, text(entry.get(number(entry, 16)?..)?)?);
        }
    }
    Some(())
}
