//! Operations on whole profiles.

use super::builder::Builder;
use crate::model::{Profile, Sample, Series};

/// One profile with the samples of all. Series of the same event and name become one.
pub fn merge(mut profiles: Vec<Profile>) -> Profile {
    if profiles.len() == 1 {
        return profiles.remove(0);
    }
    let timed = || profiles.iter().filter(|profile| profile.start_nanos != 0);
    let start = timed().map(|profile| profile.start_nanos).min().unwrap_or(0);
    let end =
        timed().map(|profile| profile.start_nanos.saturating_add(profile.duration_nanos)).max().unwrap_or(0);
    let decimals =
        profiles.iter().flat_map(|profile| &profile.series).map(|series| series.decimals).max().unwrap_or(0);
    let mut builder = Builder::default();
    for mut profile in profiles {
        let adopted = builder.adopt(&mut profile);
        for mut series in profile.series {
            let samples = std::mem::take(&mut series.samples);
            let scale = 10u64.saturating_pow((decimals - series.decimals).into());
            let all = &mut builder.profile.series;
            let same =
                all.iter().position(|known| (known.event, &known.name) == (series.event, &series.name));
            let index = same.unwrap_or(all.len());
            match all.get_mut(index) {
                Some(known) => known.lost = known.lost.saturating_add(series.lost),
                None => all.push(Series { decimals, ..series }),
            }
            for sample in samples {
                let time_nanos = sample.time_nanos.saturating_add(profile.start_nanos.saturating_sub(start));
                let (count, weight) =
                    (sample.count.saturating_mul(scale), sample.weight.saturating_mul(scale));
                builder.add(index, Sample { time_nanos, count, weight, ..adopted(sample) });
            }
        }
    }
    Profile { start_nanos: start, duration_nanos: end - start, ..builder.profile }
}

/// Moves the samples of every series into the first.
pub fn mix_series(profile: &mut Profile) {
    let others = profile.series.split_off(profile.series.len().min(1));
    for other in others {
        let first = &mut profile.series[0];
        first.samples.extend(other.samples);
        first.lost = first.lost.saturating_add(other.lost);
    }
}

/// Divides counts and weights by `grain`. What is left of a sample is carried to the next, so that the
/// total stays true while most small stacks vanish.
pub fn coarsen(profile: &mut Profile, grain: f64) {
    for series in &mut profile.series {
        let mut remainders = [0.0; 2];
        for sample in &mut series.samples {
            for (value, remainder) in [&mut sample.count, &mut sample.weight].into_iter().zip(&mut remainders)
            {
                let exact = *value as f64 + *remainder;
                *value = (exact / grain) as u64;
                *remainder = exact - *value as f64 * grain;
            }
        }
    }
}
