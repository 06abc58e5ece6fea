//! How fast the live objects of one origin grow, as their ages tell.
//!
//! A leak has survivors of every age. What was made once has only old ones, and a cache that is full only young ones.
//! So the rate is that of the second poorest quarter of the time. The poorest may have gone to starting up.

/// From the youngest to the oldest of all live objects, in nanoseconds.
#[derive(Clone, Copy)]
pub struct AgeSpan {
    youngest: u64,
    oldest: u64,
}

impl AgeSpan {
    pub fn of(ages: impl Iterator<Item = u64>) -> Self {
        let none = Self { youngest: u64::MAX, oldest: 0 };
        ages.fold(none, |span, age| Self { youngest: span.youngest.min(age), oldest: span.oldest.max(age) })
    }

    pub fn nanos(self) -> u64 {
        self.oldest.saturating_sub(self.youngest)
    }
}

/// The bytes of each quarter of the span.
#[derive(Clone, Copy, Default)]
pub struct Growth([u64; 4]);

impl Growth {
    pub fn add(&mut self, span: AgeSpan, age_nanos: u64, bytes: u64) {
        let quarter = age_nanos.saturating_sub(span.youngest) / (span.nanos() / 4 + 1);
        let sum = &mut self.0[quarter.min(3) as usize];
        *sum = sum.saturating_add(bytes);
    }

    pub fn bytes(self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }

    pub fn bytes_per_second(mut self, span: AgeSpan) -> u64 {
        self.0.sort_unstable();
        let steady = 4 * u128::from(self.0[1]) * 1_000_000_000;
        steady.checked_div(span.nanos().into()).map_or(0, |rate| rate.try_into().unwrap_or(u64::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_kept_all_along_grows() {
        const SECOND: u64 = 1_000_000_000;
        let span = AgeSpan::of([SECOND, 13 * SECOND].into_iter());
        let rate = |seconds: std::ops::Range<u64>| {
            let mut growth = Growth::default();
            seconds.for_each(|age| growth.add(span, age * SECOND + SECOND / 2, 700));
            growth.bytes_per_second(span)
        };
        assert_eq!([rate(1..13), rate(1..11), rate(1..6), rate(9..13)], [700, 700, 0, 0]);
    }
}
