//! How exactly the times of samples are kept. The longer a recording, the coarser, which bounds its memory.

use crate::model::Sample;
use crate::read::ReadOptions;
use crate::read::builder::Builder;

const MOST_SUMS: usize = 1 << 20;
/// Few samples share their stack and so fine a step, so for the first of them an index would cost more than it saves.
const FINE_STEP_NANOS: u64 = 1_000_000;
const MOST_UNJOINED: usize = MOST_SUMS / 2;
const COARSEST_STEP_NANOS: u64 = 10_000_000_000;

pub(super) struct Times {
    /// When the recording began, since the epoch.
    pub origin: u64,
    /// `None` if no times are kept.
    pub step: Option<u64>,
    most_sums: usize,
    is_joining: bool,
}

impl Times {
    pub fn new(origin: u64, options: &ReadOptions) -> Self {
        let step = options.time_step_nanos.filter(|&step| step > 0);
        Self {
            origin,
            step,
            most_sums: MOST_SUMS,
            is_joining: step.is_none_or(|step| step > FINE_STEP_NANOS),
        }
    }

    /// The start of its step, or nothing.
    pub fn kept(&self, time: u64) -> u64 {
        self.step.map_or(0, |step| time.saturating_sub((time % step + step - self.origin % step) % step))
    }

    pub fn add(&mut self, builder: &mut Builder, series: usize, sample: Sample) {
        let sample = Sample { time_nanos: self.kept(sample.time_nanos), ..sample };
        if !self.is_joining {
            if !builder.has_more_sums_than(MOST_UNJOINED) {
                return builder.append(series, sample);
            }
            self.is_joining = true;
            builder.change_times(|time| time);
        }
        builder.add(series, sample);
        if let Some(step) = self.step.filter(|&step| step < COARSEST_STEP_NANOS)
            && builder.has_more_sums_than(self.most_sums)
        {
            self.step = Some(step * 10);
            builder.change_times(|time| self.kept(time));
            // Different stacks never join, so a coarser step may gain little.
            self.most_sums *= if builder.has_more_sums_than(self.most_sums / 4 * 3) { 2 } else { 1 };
        }
    }
}
