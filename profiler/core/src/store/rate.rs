//! `ratelimit`: keeps events by a known chance, so that those that are kept can stand for the rest.

use pyrite_formats::model::Event;
use pyrite_options::RateLimits;

use super::random;

const PERIODS_PER_SECOND: u64 = 4;
const PERIOD_NANOS: u64 = 1_000_000_000 / PERIODS_PER_SECOND;

#[derive(Default)]
pub struct Rate {
    per_second: u64,
    period: u64,
    /// The events that were offered in this period, and in the one before it.
    offered: [u64; 2],
}

impl Rate {
    pub fn new(per_second: u64) -> Self {
        Self { per_second, ..Self::default() }
    }

    /// CPU samples have no weight in a file, so their engine meets the limit with a longer interval.
    pub fn of(event: Event, limits: &RateLimits) -> Option<Self> {
        let limit = match event {
            Event::Wall => limits.wall,
            Event::Allocation => limits.alloc,
            Event::Lock => limits.lock,
            Event::Malloc => limits.native_mem,
            Event::NativeLock => limits.native_lock,
            Event::MethodTrace => limits.trace,
            _ => None,
        };
        limit.map(Self::new)
    }

    /// If these events are kept: one in how many are.
    pub fn admit(&mut self, time_nanos: u64, events: u64) -> Option<u64> {
        let period = time_nanos / PERIOD_NANOS;
        if period > self.period {
            self.offered = [0, if period == self.period + 1 { self.offered[0] } else { 0 }];
            self.period = period;
        }
        self.offered[0] += events;
        let stride = (self.offered[0].max(self.offered[1]) * PERIODS_PER_SECOND).div_ceil(self.per_second);
        (random::below(stride) == 0).then_some(stride)
    }
}

#[cfg(test)]
mod tests {
    use super::Rate;

    /// The number of events kept, and that which they stand for, over 100 seconds.
    fn run(limit: u64, per_second: u64) -> (usize, u64) {
        let mut rate = Rate::new(limit);
        let times = (0..100 * per_second).map(|index| index * 1_000_000_000 / per_second);
        let strides: Vec<_> = times.filter_map(|time| rate.admit(time, 1)).collect();
        (strides.len(), strides.iter().sum())
    }

    #[test]
    fn a_flood_is_cut_to_the_limit_and_keeps_its_total() {
        let (kept, total) = run(200, 10_000);
        assert!((19_000..21_000).contains(&kept) && (950_000..1_050_000).contains(&total), "{kept} {total}");
    }

    #[test]
    fn nothing_is_left_out_below_the_limit() {
        assert_eq!(run(200, 160), (16_000, 16_000));
    }
}
