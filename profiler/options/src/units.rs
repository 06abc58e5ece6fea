//! Integers in C notation, of whose suffix only the first letter counts.

pub type Units = &'static [(char, u64)];

pub const PLAIN: Units = &[];
pub const NANOS: Units = &[('n', 1), ('u', 1_000), ('m', 1_000_000), ('s', 1_000_000_000)];
pub const BYTES: Units = &[('b', 1), ('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30)];
pub const SECONDS: Units = &[('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
pub const INTERVAL: Units = &[
    ('n', 1),
    ('u', 1_000),
    ('m', 1_000_000),
    ('s', 1_000_000_000),
    ('b', 1),
    ('k', 1 << 10),
    ('g', 1 << 30),
];

/// The result fits an `i64`, so that it can be added to a clock.
pub fn parse(text: &str, units: Units) -> Option<u64> {
    let text = text.trim();
    let (radix, text) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', ..] => (8, text),
        _ => (10, text),
    };
    let (digits, suffix) = text.split_at(text.find(|c: char| !c.is_digit(radix)).unwrap_or(text.len()));
    let scale = match suffix.trim_start().chars().next() {
        None => 1,
        Some(letter) => units.iter().find(|(unit, _)| letter.eq_ignore_ascii_case(unit))?.1,
    };
    u64::from_str_radix(digits, radix).ok()?.checked_mul(scale).filter(|&value| value < 1 << 62)
}

/// `m` is milliseconds in an interval but minutes in a period, whatever letters follow it.
pub fn misleading_suffix(text: &str, units: Units) -> Option<&'static str> {
    let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ').to_ascii_lowercase();
    if units == SECONDS && (suffix.starts_with("ms") || suffix.starts_with("mil")) {
        Some("minutes")
    } else if (units == NANOS || units == INTERVAL)
        && (suffix.starts_with("min") || suffix.starts_with("mic"))
    {
        Some("milliseconds")
    } else {
        None
    }
}
