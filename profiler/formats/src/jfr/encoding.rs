//! JFR's integers, strings and records.

use std::io::{self, Write};
use std::ops::Range;

pub(super) trait Encode {
    /// Seven bits a byte, lowest first, except that a ninth byte holds eight.
    fn long(&mut self, value: u64) -> &mut Self;
    /// Always as UTF-8, even if empty: the only encoding that every reader takes everywhere.
    fn string(&mut self, text: &str) -> &mut Self;
    fn float(&mut self, value: f32) -> &mut Self;
}

impl Encode for Vec<u8> {
    fn long(&mut self, mut value: u64) -> &mut Self {
        for _ in 0..8 {
            if value < 0x80 {
                break;
            }
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
        self
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.push(3);
        self.long(text.len() as u64).extend_from_slice(text.as_bytes());
        self
    }

    fn float(&mut self, value: f32) -> &mut Self {
        self.extend_from_slice(&value.to_be_bytes());
        self
    }
}

/// A record's size in five bytes, so that it can be changed in place.
pub(super) fn padded_size(size: u64) -> [u8; 5] {
    std::array::from_fn(|index| (size >> (7 * index)) as u8 & 0x7f | if index < 4 { 0x80 } else { 0 })
}

/// Puts the size, which counts itself, before a record's type and fields.
pub(super) fn push_record(bytes: &mut Vec<u8>, body: &[u8]) {
    let length = body.len() as u64;
    let size_of_size = (1..9).find(|width| length + width < 1 << (7 * width)).unwrap_or(9);
    bytes.long(length + size_of_size).extend_from_slice(body);
}

/// A run of events.
#[derive(Default)]
pub(super) struct Records {
    bytes: Vec<u8>,
    body: Vec<u8>,
    last_start: usize,
    /// Events that follow themselves so many times more. A sum may stand for billions, so they are not stored.
    repeats: Vec<(Range<usize>, u64)>,
}

impl Records {
    pub fn event(
        &mut self,
        type_id: u64,
        start_ticks: u64,
        fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>,
    ) {
        self.body.clear();
        fields(self.body.long(type_id).long(start_ticks));
        self.last_start = self.bytes.len();
        push_record(&mut self.bytes, &self.body);
    }

    pub fn repeat_last(&mut self, times: u64) {
        if times > 0 {
            self.repeats.push((self.last_start..self.bytes.len(), times));
        }
    }

    pub fn size(&self) -> u64 {
        let repeated = self.repeats.iter().map(|(event, times)| times.saturating_mul(event.len() as u64));
        repeated.fold(self.bytes.len() as u64, u64::saturating_add)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut written = 0;
        for (event, times) in &self.repeats {
            out.write_all(&self.bytes[std::mem::replace(&mut written, event.end)..event.end])?;
            (0..*times).try_for_each(|_| out.write_all(&self.bytes[event.clone()]))?;
        }
        out.write_all(&self.bytes[written..])
    }

    pub fn into_bytes(self) -> io::Result<Vec<u8>> {
        if self.repeats.is_empty() {
            return Ok(self.bytes);
        }
        let mut bytes = Vec::new();
        self.write(&mut bytes).map(|()| bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ninth_byte_holds_eight_bits() {
        assert_eq!(Vec::new().long(u64::MAX), &[0xff; 9]);
        assert_eq!(Vec::new().long(1 << 56), &[0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 1]);
        assert_eq!(Vec::new().long(300), &[0xac, 2]);
    }

    #[test]
    fn a_size_counts_itself() {
        for (body, size) in [(126, vec![127]), (127, vec![0x81, 1])] {
            let mut bytes = Vec::new();
            push_record(&mut bytes, &vec![0; body]);
            assert_eq!(bytes[..bytes.len() - body], size);
        }
    }
}
