//! The recent past of a recording: a timeline whose oldest samples are dropped.
//!
//! All times here are readings of the monotonic clock.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use pyrite_formats::Profile;
use pyrite_formats::model::Event;

use super::{Purpose, Retention, Store, SubscriptionId};
use crate::os::clock;

/// Losses of one event that are this close together are counted as one.
const LOSS_STEP_NANOS: u64 = 1_000_000_000;

/// What a history has besides its window.
#[derive(Default)]
pub struct History {
    length_nanos: u64,
    /// Oldest first.
    losses: VecDeque<Loss>,
}

struct Loss {
    time_nanos: u64,
    event: Event,
    count: u64,
}

impl History {
    pub fn add_lost(&mut self, event: Event, count: u64) {
        let time_nanos = clock::monotonic_nanos();
        // Without memory for another, an older loss takes this one in.
        let step = if self.losses.try_reserve(1).is_ok() { LOSS_STEP_NANOS } else { u64::MAX };
        let mut recent = self.losses.iter_mut().rev().take_while(|loss| time_nanos - loss.time_nanos < step);
        match recent.find(|loss| loss.event == event) {
            Some(loss) => loss.count += count,
            None => self.losses.push_back(Loss { time_nanos, event, count }),
        }
    }
}

impl Store {
    /// Makes a subscription keep this much of its past, or none. What it has kept already stays.
    pub fn keep_history(&mut self, id: SubscriptionId, length: Option<Duration>) {
        let subscription = self.get_mut(id);
        if length.is_some() != subscription.history.is_some() {
            subscription.open(Purpose::History, length.map(|_| Retention::Timeline));
        }
        let earlier = subscription.history.take().unwrap_or_default();
        let nanos = |length: Duration| length.as_nanos().try_into().unwrap_or(u64::MAX);
        subscription.history = length.map(|length| History { length_nanos: nanos(length), ..earlier });
        self.divide_limit();
    }

    /// Drops what has grown too old. Call it about once a second, since it also ends the runs of a sleeping thread's
    /// samples, which have only the time of their start.
    pub fn expire_history(&mut self, id: SubscriptionId, now: u64) {
        let Self { subscriptions, dictionary, .. } = self;
        let Some(subscription) = subscriptions.iter_mut().find(|it| it.id == id) else { return };
        subscription.drop_handles(Purpose::History);
        let Some(history) = &mut subscription.history else { return };
        let (oldest, slack) = (now.saturating_sub(history.length_nanos), history.length_nanos / 8);
        while history.losses.pop_front_if(|loss| loss.time_nanos < oldest.saturating_sub(slack)).is_some() {}
        // Dropping goes through the whole window, so it waits until there is an eighth to drop.
        if let Some(open) = subscription.window_mut(Purpose::History)
            && oldest > open.start_monotonic.saturating_add(slack)
        {
            open.window.drop_before(oldest, dictionary);
            (open.start_monotonic, open.unthinnable_bytes) = (oldest, 0);
        }
    }

    /// The times that a history covers, if the subscription has one.
    pub fn history_span(&self, id: SubscriptionId) -> Option<Range<u64>> {
        let subscription = self.get(id);
        Some(subscription.window(Purpose::History)?.start_monotonic..subscription.end_nanos())
    }

    /// The samples and the losses of these times.
    pub fn history(&self, id: SubscriptionId, times: Range<u64>) -> Profile {
        let subscription = self.get(id);
        let Some((open, history)) = subscription.window(Purpose::History).zip(subscription.history.as_ref())
        else {
            return Profile::default();
        };
        let series = subscription.series(Purpose::History);
        let mut profile = open.window.to_profile(&self.dictionary, series, times.clone(), times.start);
        profile.time_step_nanos = Some(1);
        profile.start_nanos = clock::epoch_at(times.start);
        profile.duration_nanos = times.end.saturating_sub(times.start);
        for series in &mut profile.series {
            let losses = history
                .losses
                .iter()
                .filter(|loss| loss.event == series.event && times.contains(&loss.time_nanos));
            series.lost = losses.map(|loss| loss.count).sum();
        }
        profile
    }
}
