//! Text as the JVM stores it.

/// Decodes the JVM's modified UTF-8, in which NUL and characters beyond U+FFFF are spelt differently.
pub fn decode_text(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    let mut units = Vec::with_capacity(bytes.len());
    let mut rest = bytes;
    loop {
        let low = |byte: &u8| u16::from(byte & 0x3f);
        let (unit, length) = match rest {
            [] => return String::from_utf16_lossy(&units),
            [first @ ..0x80, ..] => (u16::from(*first), 1),
            [first @ 0xc0..0xe0, second @ 0x80..0xc0, ..] => (u16::from(first & 0x1f) << 6 | low(second), 2),
            [first @ 0xe0..0xf0, second @ 0x80..0xc0, third @ 0x80..0xc0, ..] => {
                (u16::from(*first) << 12 | low(second) << 6 | low(third), 3)
            }
            _ => (0xfffd, 1),
        };
        units.push(unit);
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::decode_text;

    #[test]
    fn modified_utf8_becomes_ordinary_text() {
        assert_eq!(decode_text("größe".as_bytes()), "größe");
        assert_eq!(decode_text(b"a\xc0\x80\xc3\xa9\xed\xa0\xbd\xed\xb8\x80"), "a\0é😀");
        assert_eq!(decode_text(b"lone \xed\xa0\xbd, cut \xe2\x82"), "lone \u{fffd}, cut \u{fffd}\u{fffd}");
    }
}
