//! Figures from several rounds, and how they are shown.

use anyhow::Result;

use super::rig::Profiler;
use crate::bench::{goal, median};

/// Figures by round.
#[derive(Clone, Default)]
pub struct Readings(pub Vec<f64>);

impl Readings {
    pub fn median(&self) -> f64 {
        median(self.0.iter().copied())
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    /// Twice the standard error of the mean.
    pub fn margin(&self) -> f64 {
        let (mean, count) = (self.mean(), self.0.len() as f64);
        let squares: f64 = self.0.iter().map(|figure| (figure - mean).powi(2)).sum();
        2.0 * (squares / (count - 1.0) / count).sqrt()
    }
}

impl std::fmt::Display for Readings {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [least, most] =
            [f64::min, f64::max].map(|pick| self.0.iter().copied().reduce(pick).unwrap_or(f64::NAN));
        write!(out, "{:.2} ({least:.2} to {most:.2})", self.median())
    }
}

/// Takes `M` figures under each profiler. They take turns, so that a busy spell hits them all.
pub fn in_turns<const N: usize, const M: usize>(
    rounds: usize,
    profilers: [Profiler; N],
    mut run: impl FnMut(Profiler) -> Result<[f64; M]>,
) -> Result<[[Readings; N]; M]> {
    let mut all: [[Readings; N]; M] = std::array::from_fn(|_| std::array::from_fn(|_| Readings::default()));
    for _ in 0..rounds {
        for (index, profiler) in profilers.into_iter().enumerate() {
            all.iter_mut().zip(run(profiler)?).for_each(|(readings, figure)| readings[index].0.push(figure));
        }
    }
    Ok(all)
}

pub fn show(what: &str, readings: &[Readings]) {
    println!("{what}");
    let names = ["Pyrite", "async-profiler", "Flight Recorder", "no profiler"];
    names.iter().zip(readings).for_each(|(name, readings)| println!("  {name:<16} {readings}"));
}

pub fn judge(what: &str, readings: &[Readings], most: f64) {
    show(what, readings);
    goal("  ours over theirs", readings[0].median() / readings[1].median(), most);
}

/// The last readings are those without a profiler.
pub fn added<const N: usize>(readings: &[Readings; N]) -> Vec<Readings> {
    let base = readings[N - 1].median();
    readings[..N - 1]
        .iter()
        .map(|readings| Readings(readings.0.iter().map(|figure| figure - base).collect()))
        .collect()
}
