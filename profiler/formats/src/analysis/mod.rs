//! What a profile says: whose code is hot, what is amiss, and what has changed.
//!
//! The summary, `asprof top`, the gate and the page's findings all come from here, so they cannot disagree.
//! `docs/summary.md` specifies the JSON of these types.

pub(crate) mod activity;
mod calls;
mod comparison;
mod findings;
mod hot;
mod own;
mod stacks;
mod summary;
pub mod units;

pub use calls::{Call, Calls, EventCalls, calls};
pub use comparison::{Change, Comparison, EventChanges, Verdict, compare};
pub use findings::Finding;
pub use hot::{HotMethod, Part, Section};
pub use own::{OwnCode, OwnSource};
pub(crate) use stacks::Occupation;
pub use stacks::{Estimate, Stacks, Step, Tally};
pub use summary::{Recorded, Split, Summary, summarise};

/// Of the JSON. Keys may be added without a new one.
const VERSION: u32 = 1;

/// Rounded, since JSON would otherwise carry seventeen digits.
fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole * 1e4).round() / 1e4 } else { 0.0 }
}

/// The sum for each key, largest first.
fn ranked<K: Ord>(amounts: impl IntoIterator<Item = (K, f64)>) -> Vec<(K, f64)> {
    let mut sums = std::collections::BTreeMap::new();
    amounts.into_iter().for_each(|(key, amount)| *sums.entry(key).or_insert(0.0) += amount);
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|left, right| right.1.total_cmp(&left.1));
    sums
}
