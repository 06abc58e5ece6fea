//! A library without the tables and texts that another one has too. It unpacks as fast as a plain one.
//!
//! A file has the library's CRC-32, the other one's path (after 2 bytes of length), and how much of its start is
//! needed. Then come steps, up to a -1: a length and so many bytes, then an offset and a length in the other
//! library. The other numbers have 4 bytes, and all are big-endian. `PatchedLibrary.java` reads it.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use super::Tree;
use super::squeezed::checksum;

/// Constants come before the code, which has nothing to share and would take time to inflate.
const SHARED_START: usize = 640 << 10;
/// Deflate does better with a shorter run.
const LEAST_RUN: usize = 64;
const END: [u8; 4] = (-1i32).to_be_bytes();

pub fn encode(library: &[u8], other_path: &str, other: &[u8]) -> Vec<u8> {
    let other = &other[..other.len().min(SHARED_START)];
    let offsets: HashMap<_, _> = other.windows(LEAST_RUN).zip(0..).collect();
    let number = |number: usize| (number as u32).to_be_bytes();
    let path_length = (other_path.len() as u16).to_be_bytes();
    let mut file =
        [&checksum(library).to_be_bytes()[..], &path_length, other_path.as_bytes(), &number(other.len())]
            .concat();
    let mut rest = library;
    while !rest.is_empty() {
        let is_worthwhile =
            |(_, run): &(usize, &[u8])| run.iter().filter(|&&byte| byte == 0).count() < LEAST_RUN / 2;
        let mut runs = rest.windows(LEAST_RUN).enumerate().filter(is_worthwhile);
        let (own, offset) =
            runs.find_map(|(at, run)| Some((at, *offsets.get(run)?))).unwrap_or((rest.len(), 0));
        let shared =
            rest[own..].iter().zip(&other[offset..]).take_while(|(ours, theirs)| ours == theirs).count();
        file.extend([&number(own), &rest[..own], &number(offset), &number(shared)].concat());
        rest = &rest[own + shared..];
    }
    file.extend(END);
    file
}

pub fn decode(jar: &Tree, mut file: &[u8]) -> Result<Vec<u8>> {
    let (expected, path_length) = (take_number(&mut file, 4)?, take_number(&mut file, 2)?);
    let path = str::from_utf8(take(&mut file, path_length)?)?;
    let other = &jar.0.get(path).with_context(|| format!("{path} is missing"))?.bytes;
    let other = take(&mut &other[..], take_number(&mut file, 4)?)?;
    let mut library = Vec::new();
    while file != END {
        let own = take_number(&mut file, 4)?;
        library.extend(take(&mut file, own)?);
        let (offset, shared) = (take_number(&mut file, 4)?, take_number(&mut file, 4)?);
        library.extend(other.get(offset..offset + shared).context("it refers to bytes that are not there")?);
        ensure!(library.len() <= super::squeezed::LARGEST_LIBRARY, "it is too large");
    }
    ensure!(checksum(&library) as usize == expected, "its checksum is wrong");
    Ok(library)
}

fn take<'a>(file: &mut &'a [u8], length: usize) -> Result<&'a [u8]> {
    file.split_off(..length).context("it is cut short")
}

fn take_number(file: &mut &[u8], length: usize) -> Result<usize> {
    Ok(take(file, length)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}
