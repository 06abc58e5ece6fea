//! Collapsed stacks, read without the product's reader so that one bug cannot hide another.

use std::fmt;
use std::path::Path;

pub struct Collapsed {
    /// Each line's frames, root first, and its count. The heaviest comes first.
    pub stacks: Vec<(Vec<String>, u64)>,
}

impl Collapsed {
    #[track_caller]
    pub fn read(file: impl AsRef<Path>) -> Collapsed {
        let file = file.as_ref();
        match std::fs::read_to_string(file) {
            Ok(text) => Collapsed::parse(&text),
            Err(error) => panic!("cannot read {}: {error}", file.display()),
        }
    }

    #[track_caller]
    pub fn parse(text: &str) -> Collapsed {
        let mut stacks: Vec<(Vec<String>, u64)> = Vec::new();
        for line in text.lines().filter(|line| !line.is_empty()) {
            let parsed = line.rsplit_once(' ').and_then(|(stack, count)| Some((stack, count.parse().ok()?)));
            let Some((stack, count)) = parsed else { panic!("not a collapsed stack: {line:?}") };
            stacks.push((stack.split(';').map(str::to_owned).collect(), count));
        }
        stacks.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        Collapsed { stacks }
    }

    /// Drops the stack `[lost]`, which stands for the samples that were not recorded. A busy machine may lose a few
    /// in any recording, so exact comparisons need this.
    pub fn without_lost(mut self) -> Collapsed {
        self.stacks.retain(|(frames, _)| frames != &["[lost]"]);
        self
    }

    pub fn total(&self) -> u64 {
        self.count_where(|_| true)
    }

    pub fn count_where(&self, test: impl Fn(&[String]) -> bool) -> u64 {
        self.stacks.iter().filter(|(frames, _)| test(frames)).map(|(_, count)| count).sum()
    }

    /// The count of the stacks in which some frame contains `text`.
    pub fn count(&self, text: &str) -> u64 {
        self.count_where(|frames| frames.iter().any(|frame| frame.contains(text)))
    }

    /// The count of the stacks whose leaf contains `text`.
    pub fn leaf_count(&self, text: &str) -> u64 {
        self.count_where(|frames| frames.last().is_some_and(|frame| frame.contains(text)))
    }

    /// [`count`](Self::count) as a part of the total, from 0 to 1. An empty profile has no shares.
    #[track_caller]
    pub fn share(&self, text: &str) -> f64 {
        assert!(self.total() > 0, "the profile is empty");
        self.count(text) as f64 / self.total() as f64
    }
}

/// The heaviest stacks, for the message of an assertion.
impl fmt::Display for Collapsed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{} in {} stacks", self.total(), self.stacks.len())?;
        self.stacks
            .iter()
            .take(20)
            .try_for_each(|(frames, count)| writeln!(out, "{count:>8} {}", frames.join(";")))
    }
}
