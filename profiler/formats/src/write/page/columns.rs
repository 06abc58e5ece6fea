//! Numbers as the page stores them.

use std::io::{self, Write};

use crate::call_tree::Amount;
use crate::write::Output;

/// Writes counts, and weights unless one factor gives them all.
pub(super) fn write_amounts(
    key: &str,
    all: &[Amount],
    order: impl Iterator<Item = usize> + Clone,
    out: &mut Output,
) -> io::Result<()> {
    let factor = all.iter().find_map(|amount| amount.weight.checked_div(amount.count)).unwrap_or(0);
    let amounts = || in_batches(order.clone().map(|index| all[index]));
    let proportional = all.iter().all(|amount| amount.count.checked_mul(factor) == Some(amount.weight));
    write!(out, ",\n\"{key}\":{{\"factor\":{}", if proportional { factor } else { 0 })?;
    write_column("count", amounts().map(|amount| amount.count), out)?;
    if !proportional {
        write_column("weight", amounts().map(|amount| amount.weight), out)?;
    }
    write!(out, "}}")
}

/// Reads well ahead of its consumer, so that the waits for items that lie scattered in memory overlap.
pub(super) fn in_batches<T>(mut items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        Some(Vec::from_iter(items.by_ref().take(512))).filter(|batch| !batch.is_empty())
    })
    .flatten()
}

/// Five bits a character, lowest first: `?` plus the bits if more follow, `_` plus the bits if not. A
/// backslash, which JSON would have to escape, becomes `0`.
pub(super) fn write_column(
    key: &str,
    numbers: impl Iterator<Item = u64>,
    out: &mut Output,
) -> io::Result<()> {
    let mut text = Vec::new();
    numbers.for_each(|mut number| {
        while number >= 32 {
            let digit = b'?' + (number & 31) as u8;
            text.push(if digit == b'\\' { b'0' } else { digit });
            number >>= 5;
        }
        text.push(b'_' + number as u8);
    });
    write!(out, ",\n\"{key}\":\"")?;
    out.write_all(&text)?;
    out.write_all(b"\"")
}

/// Leaves out a column of zeros.
pub(super) fn write_optional_column(
    key: &str,
    numbers: impl Iterator<Item = u64> + Clone,
    out: &mut Output,
) -> io::Result<()> {
    if numbers.clone().any(|number| number > 0) { write_column(key, numbers, out) } else { Ok(()) }
}
