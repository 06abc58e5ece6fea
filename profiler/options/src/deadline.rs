//! When a loop turns or a recording ends.

use crate::units;
use std::time::Duration;

const SECONDS_PER_DAY: u32 = 86_400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    After(Duration),
    /// The next occurrence of a local time. `None` matches any value.
    At {
        hour: Option<u32>,
        minute: Option<u32>,
        second: Option<u32>,
    },
}

impl Deadline {
    /// Reads `30`, `5m` or `hh:mm[:ss]`. Zero is refused.
    pub fn parse(text: &str) -> Option<Self> {
        if !text.contains(':') {
            let seconds = units::parse(text, units::SECONDS).filter(|&seconds| seconds > 0)?;
            return Some(Self::After(Duration::from_secs(seconds)));
        }
        let field = |text: &str, limit: u32| {
            if !text.starts_with(|first: char| first.is_ascii_digit()) {
                return Some(None);
            }
            text.parse().ok().filter(|&value| value < limit).map(Some)
        };
        let mut fields = text.splitn(3, ':');
        Some(Self::At {
            hour: field(fields.next()?, 24)?,
            minute: field(fields.next()?, 60)?,
            second: field(fields.next().unwrap_or("0"), 60)?,
        })
    }

    /// The time until the deadline, which is never zero, given the local time of day.
    pub fn remaining(self, seconds_since_midnight: u32) -> Duration {
        match self {
            Self::After(duration) => duration,
            Self::At { hour, minute, second } => {
                let fits = |wanted: Option<u32>, value| wanted.is_none_or(|wanted| wanted == value);
                let wait = (1..SECONDS_PER_DAY).find(|wait| {
                    let time = (seconds_since_midnight % SECONDS_PER_DAY + wait) % SECONDS_PER_DAY;
                    fits(hour, time / 3600) && fits(minute, time / 60 % 60) && fits(second, time % 60)
                });
                Duration::from_secs(wait.unwrap_or(SECONDS_PER_DAY).into())
            }
        }
    }
}
