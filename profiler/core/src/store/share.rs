//! A subscription's share of one event, whose engine may run at a finer interval for another recording.

use pyrite_formats::model::{Detail, Event, Series};

use super::rate::Rate;
use super::{Observation, random};
use crate::os::clock;

/// Threads share a [`Stratum`] by their ids. With one of its own, a thread's total is exact to one interval.
const STRATA: usize = 64;

pub struct Share {
    pub series: Series,
    /// False for an event that the recording took only before it was resumed.
    pub is_current: bool,
    /// The interval that the engine runs at.
    pub finest_interval: u64,
    /// When the recording began to take the event, on the monotonic clock.
    pub since_nanos: u64,
    pub recorded: u64,
    pub lost: u64,
    pub rate: Option<Rate>,
    strata: [Stratum; STRATA],
}

/// One interval's worth of weight, in which one point is drawn at random. The sample that covers the point is kept.
/// Keeping every tenth sample instead would be blind to work that repeats at that rate.
#[derive(Clone, Copy)]
struct Stratum {
    filled: u64,
    point: u64,
}

impl Share {
    pub fn new(rate: Option<Rate>, series: Series) -> Self {
        Self {
            strata: std::array::from_fn(|_| Stratum { filled: 0, point: random::below(series.interval) }),
            is_current: true,
            finest_interval: series.interval,
            since_nanos: clock::monotonic_nanos(),
            recorded: 0,
            lost: 0,
            rate,
            series,
        }
    }

    /// The sample as the engine would have given it at this share's interval, if it is kept.
    #[inline]
    pub fn take(&mut self, observation: &Observation) -> Option<Observation> {
        let (interval, weight) = (self.series.interval, observation.weight);
        let stratum = &mut self.strata[observation.tid as usize % STRATA];
        let (count, weight) = match observation.event {
            // The engine may not have kept the address of such a block, and its free would be missing.
            Event::Malloc if observation.time_nanos < self.since_nanos => return None,
            // Readers multiply these counts by the interval.
            Event::Cpu | Event::Wall | Event::Counter | Event::MethodCall if interval > 0 => {
                let count = weight / interval + stratum.add(weight % interval, interval);
                (count, count * interval)
            }
            Event::Allocation | Event::Lock | Event::Malloc | Event::NativeLock
                if interval > self.finest_interval =>
            {
                match weight / interval {
                    0 => (stratum.add(weight, interval), interval),
                    intervals => (observation.count.min(intervals), weight),
                }
            }
            _ => (observation.count, weight),
        };
        let (weight, detail) = match observation.detail {
            Detail::Argument(value) => (weight.saturating_mul(value), Detail::None),
            detail => (weight, detail),
        };
        (count > 0).then_some(Observation { count, weight, detail, ..*observation })
    }

    /// How many of this share's samples `count` of the engine's stand for. A loss is never rounded to none.
    pub fn scale(&self, count: u64) -> u64 {
        let amount = u128::from(count) * u128::from(self.finest_interval.max(1));
        amount.div_ceil(self.series.interval.max(1).into()) as u64
    }
}

impl Stratum {
    /// Adds a weight that is less than the interval, and returns how many points it covers.
    fn add(&mut self, weight: u64, interval: u64) -> u64 {
        let covered = self.filled..self.filled + weight;
        let mut points = u64::from(covered.contains(&self.point));
        self.filled = covered.end;
        if self.filled >= interval {
            *self = Self { filled: self.filled - interval, point: random::below(interval) };
            points += u64::from(self.point < self.filled);
        }
        points
    }
}
