//! Operations on whole profiles.

use super::builder::Builder;
use crate::model::*;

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
    let process =
        profiles.iter().map(|profile| profile.process.clone()).reduce(common_part).unwrap_or_default();
    let steps: Option<Vec<_>> = profiles.iter().map(|profile| profile.time_step_nanos).collect();
    let time_step_nanos = steps.and_then(|steps| steps.into_iter().max());
    let has_only_leaks = profiles.iter().any(|profile| profile.has_only_leaks);
    let mut builder = Builder::default();
    for mut profile in profiles {
        let (adopted, delay) = (builder.adopt(&mut profile), profile.start_nanos.saturating_sub(start));
        for mut note in profile.notes {
            if let Some(thread) = note.kind.thread_mut() {
                *thread = adopted(Sample { thread: *thread, ..Sample::default() }).thread;
            }
            builder.profile.notes.push(Note { time_nanos: note.time_nanos.saturating_add(delay), ..note });
        }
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
                let time_nanos = time_step_nanos.map_or(0, |_| sample.time_nanos.saturating_add(delay));
                let (count, weight) =
                    (sample.count.saturating_mul(scale), sample.weight.saturating_mul(scale));
                builder.add(index, Sample { time_nanos, count, weight, ..adopted(sample) });
            }
        }
    }
    Profile {
        start_nanos: start,
        duration_nanos: end - start,
        time_step_nanos,
        process,
        has_only_leaks,
        ..builder.profile
    }
}

fn common_part(left: Process, right: Process) -> Process {
    fn common<T: Default + PartialEq>(left: T, right: T) -> T {
        if left == right { left } else { T::default() }
    }
    Process {
        application: common(left.application, right.application),
        pid: common(left.pid, right.pid),
        host: common(left.host, right.host),
        jdk: common(left.jdk, right.jdk),
        cores: common(left.cores, right.cores),
    }
}

/// Puts every stack under a marker.
pub fn add_root(profile: &mut Profile, name: String) {
    let frame =
        Frame { method: MethodId(profile.methods.len() as u32), kind: FrameKind::Marker, ..Frame::default() };
    profile.methods.push(Method { name, ..Method::default() });
    let moved = |stack: Option<StackId>| Some(StackId(stack.map_or(0, |stack| stack.0 + 1)));
    profile.stacks.iter_mut().for_each(|node| node.parent = moved(node.parent));
    profile.stacks.insert(0, StackNode { parent: None, frame });
    for sample in profile.series.iter_mut().flat_map(|series| &mut series.samples) {
        sample.stack = moved(sample.stack);
    }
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
