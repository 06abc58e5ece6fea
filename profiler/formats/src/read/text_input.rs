//! Text as people save it: UTF-8 or UTF-16, with or without a byte order mark, with any line ends.

use super::{Error, Input, MAX_LINE, MAX_UNIT, Result};

const BLOCK: usize = 256 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    /// UTF-8, or for a name that is not valid as that, Windows-1252.
    Bytes,
    Utf16LittleEndian,
    Utf16BigEndian,
}

/// `None` if the input is not text.
pub(super) fn encoding(head: &[u8]) -> Option<Encoding> {
    let is_binary = |byte: u8| byte < b' ' && !b"\t\n\r\x0c\x1a\x1b".contains(&byte);
    let pairs = head.as_chunks::<2>().0;
    let mostly_ascii = |low: usize| {
        let ascii = pairs.iter().filter(|pair| pair[1 - low] == 0 && !is_binary(pair[low])).count();
        ascii * 4 > pairs.len() * 3
    };
    if head.starts_with(&[0xff, 0xfe]) || mostly_ascii(0) {
        Some(Encoding::Utf16LittleEndian)
    } else if head.starts_with(&[0xfe, 0xff]) || mostly_ascii(1) {
        Some(Encoding::Utf16BigEndian)
    } else {
        // Protobuf is full of small numbers. A crash can leave zeros after good text.
        let text = &head[..head.iter().rposition(|&byte| byte != 0)? + 1];
        (!text.iter().any(|&byte| is_binary(byte))).then_some(Encoding::Bytes)
    }
}

pub(super) fn decode(bytes: &[u8]) -> String {
    const FROM_0X80: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";
    let windows_1252 =
        |&byte: &u8| FROM_0X80.chars().nth(usize::from(byte).wrapping_sub(0x80)).unwrap_or(byte.into());
    std::str::from_utf8(bytes).map_or_else(|_| bytes.iter().map(windows_1252).collect(), str::to_owned)
}

pub(super) struct Line<'t> {
    pub number: u64,
    pub bytes: &'t [u8],
    /// False for a last line that has no line end.
    pub is_ended: bool,
}

pub(super) struct Text<'i, 'a> {
    input: &'i mut Input<'a>,
    encoding: Encoding,
    /// UTF-16 that is not yet a whole character.
    undecoded: Vec<u8>,
    buffer: Vec<u8>,
    used: usize,
    lines: u64,
    after_carriage_return: bool,
}

impl<'i, 'a> Text<'i, 'a> {
    pub fn new(input: &'i mut Input<'a>, encoding: Encoding) -> Self {
        Text {
            input,
            encoding,
            undecoded: Vec::new(),
            buffer: Vec::new(),
            used: 0,
            lines: 0,
            after_carriage_return: false,
        }
    }

    /// Whether the end of the text is not that of the original.
    pub fn is_cut(&self) -> bool {
        self.input.is_cut
    }

    pub fn is_html(&mut self) -> Result<bool> {
        self.refill()?;
        let start = self.buffer.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.buffer).trim_ascii_start();
        let starts_with =
            |tag: &&[u8]| start.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag));
        Ok([&b"<!doctype html"[..], b"<html", b"<!-- saved from"].iter().any(starts_with))
    }

    pub fn read_to_end(&mut self) -> Result<Vec<u8>> {
        while self.refill()? {
            if self.buffer.len() > MAX_UNIT {
                return Err(Error(format!("the page is larger than the limit of {} MiB", MAX_UNIT >> 20)));
            }
        }
        Ok(std::mem::take(&mut self.buffer))
    }

    pub fn next_line(&mut self) -> Result<Option<Line<'_>>> {
        let mut searched = 0;
        let length = loop {
            let rest = &self.buffer[self.used..];
            if self.after_carriage_return && !rest.is_empty() {
                self.after_carriage_return = false;
                self.used += usize::from(rest[0] == b'\n');
                continue;
            }
            let end = rest[searched..].iter().position(|&byte| byte == b'\n' || byte == b'\r');
            searched = end.map_or(rest.len(), |end| searched + end);
            if searched > MAX_LINE {
                let (line, limit) = (self.lines + 1, MAX_LINE >> 20);
                return Err(Error(format!(
                    "line {line}: longer than the limit of {limit} MiB; is this collapsed text?"
                )));
            }
            if end.is_some() || !self.refill()? {
                break searched;
            }
        };
        let rest = &self.buffer[self.used..];
        if rest.is_empty() {
            return Ok(None);
        }
        let is_ended = length < rest.len();
        self.after_carriage_return = is_ended && rest[length] == b'\r';
        self.used += length + usize::from(is_ended);
        self.lines += 1;
        // Files that were joined have a mark at the start of each.
        let bytes = rest[..length].strip_prefix(BYTE_ORDER_MARK).unwrap_or(&rest[..length]);
        Ok(Some(Line { number: self.lines, bytes, is_ended }))
    }

    /// Returns false at the end of the input.
    fn refill(&mut self) -> Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.used));
        let unit = match self.encoding {
            Encoding::Bytes => return Ok(self.input.fill(&mut self.buffer, BLOCK)? > 0),
            Encoding::Utf16LittleEndian => u16::from_le_bytes,
            Encoding::Utf16BigEndian => u16::from_be_bytes,
        };
        let added = self.input.fill(&mut self.undecoded, BLOCK)?;
        let mut units: Vec<u16> = self.undecoded.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
        units.pop_if(|last| (0xd800..0xdc00).contains(last));
        self.buffer.extend(String::from_utf16_lossy(&units).bytes());
        self.undecoded.drain(..units.len() * 2);
        Ok(added > 0)
    }
}
