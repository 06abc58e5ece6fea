//! Keeps the samples that interrupt a thread to half of its time.
//!
//! With a deep stack and a short interval, one sample would follow another and the thread would never advance.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A sample that seems to have taken longer was preempted.
const LONGEST_REST_NANOS: u64 = 10_000_000;

/// Only the thread's own handlers change it. Times are on the monotonic clock.
#[derive(Default)]
pub struct Pace {
    rests_until: AtomicU64,
}

impl Pace {
    /// Whether the thread has yet to have as long for itself as its last samples took.
    pub fn is_resting(&self, now: u64) -> bool {
        now < self.rests_until.load(Relaxed)
    }

    /// A signal that was already on its way may break into a rest, which then resumes.
    pub fn sampled(&self, started: u64, now: u64) {
        let unused = self.rests_until.load(Relaxed).saturating_sub(started);
        self.rests_until.store(now + (now.saturating_sub(started) + unused).min(LONGEST_REST_NANOS), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rest_lasts_as_long_as_all_the_samples_before_it() {
        let pace = Pace::default();
        pace.sampled(1000, 1300);
        assert!(pace.is_resting(1599) && !pace.is_resting(1600));
        pace.sampled(1400, 1450);
        assert!(pace.is_resting(1699) && !pace.is_resting(1700));
    }
}
