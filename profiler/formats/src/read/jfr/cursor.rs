//! Bounds-checked reading of JFR's integers and strings.

/// Where in a chunk reading failed, and why.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fault {
    pub at: usize,
    pub cause: &'static str,
}

pub(super) type Parsed<T> = Result<T, Fault>;

/// A string as it is stored.
#[derive(Clone, Copy, Default)]
pub(super) enum Text<'a> {
    #[default]
    Null,
    Pooled(u64),
    Utf8(&'a [u8]),
    /// UTF-16 units, each an integer.
    Units(&'a [u8]),
    Latin1(&'a [u8]),
}

impl Text<'_> {
    /// Empty for a null or pooled string.
    pub fn decode(self) -> String {
        match self {
            Text::Null | Text::Pooled(_) => String::new(),
            // The JVM writes its symbols as it keeps them.
            Text::Utf8(bytes) => crate::decode_text(bytes),
            Text::Units(bytes) => {
                let mut cursor = Cursor::new(bytes, 0);
                let units: Vec<u16> =
                    std::iter::from_fn(|| cursor.long().ok()).map(|unit| unit as u16).collect();
                String::from_utf16_lossy(&units)
            }
            Text::Latin1(bytes) => bytes.iter().copied().map(char::from).collect(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    /// The chunk, up to the end of the record that is being read.
    bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], at: usize) -> Self {
        Cursor { bytes, at }
    }

    pub fn fault(&self, cause: &'static str) -> Fault {
        Fault { at: self.at, cause }
    }

    #[cold]
    fn overrun(&self) -> Fault {
        self.fault("a record ends before its fields do")
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Parsed<u8> {
        let Some(&byte) = self.bytes.get(self.at) else { return Err(self.overrun()) };
        self.at += 1;
        Ok(byte)
    }

    pub fn take(&mut self, length: usize) -> Parsed<&'a [u8]> {
        let taken =
            self.bytes.get(self.at..).and_then(|rest| rest.get(..length)).ok_or_else(|| self.overrun())?;
        self.at += length;
        Ok(taken)
    }

    /// The next eight bytes, if there are that many, with the first as the lowest.
    #[inline(always)]
    pub fn word(&self) -> Option<u64> {
        Some(u64::from_le_bytes(*self.bytes.get(self.at..)?.first_chunk()?))
    }

    #[inline(always)]
    pub fn long(&mut self) -> Parsed<u64> {
        let mut value = 0;
        for shift in (0..56).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Ok(value | u64::from(self.byte()?) << 56)
    }

    /// The number of things that follow, each of which takes a byte at least.
    pub fn count(&mut self) -> Parsed<usize> {
        let count = self.long()?;
        if count > (self.bytes.len() - self.at) as u64 {
            return Err(self.fault("a count is larger than its record"));
        }
        Ok(count as usize)
    }

    /// Passes integers eight bytes at a time, by counting the bytes that end one. Most of a recording is
    /// stack frames, which are passed this way before those in use are read.
    pub fn skip_longs(&mut self, mut count: usize) -> Parsed<()> {
        while count >= 8 {
            let Some(word) = self.word() else { break };
            let ends = !word & CONTINUATION_BITS;
            if ends == 0 {
                self.long()?;
                count -= 1;
            } else {
                self.at += 8 - ends.leading_zeros() as usize / 8;
                count -= ((ends >> 7).wrapping_mul(0x0101_0101_0101_0101) >> 56) as usize;
            }
        }
        (0..count).try_for_each(|_| self.long().map(drop))
    }

    pub fn text(&mut self) -> Parsed<Text<'a>> {
        Ok(match self.byte()? {
            0 => Text::Null,
            1 => Text::Utf8(&[]),
            2 => Text::Pooled(self.long()?),
            3 => Text::Utf8(self.count().and_then(|length| self.take(length))?),
            4 => {
                let (length, start) = (self.count()?, self.at);
                self.skip_longs(length)?;
                Text::Units(&self.bytes[start..self.at])
            }
            5 => Text::Latin1(self.count().and_then(|length| self.take(length))?),
            _ => return Err(self.fault("a string has an unknown encoding")),
        })
    }
}

pub(super) const CONTINUATION_BITS: u64 = 0x8080_8080_8080_8080;
