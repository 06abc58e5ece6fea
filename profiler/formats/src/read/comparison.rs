//! Takes out of two profiles what differs between any two runs.

use crate::model::{Event, FrameKind, Profile, Series, Thread};
use crate::names::is_thread_name;

/// Returns whether their counts mean different amounts, so that only weights can be compared.
pub fn make_comparable(baseline: &mut Profile, profile: &mut Profile) -> bool {
    for profile in [&mut *baseline, &mut *profile] {
        unify_lambdas(profile);
        forget_thread_ids(profile);
    }
    // Collapsed stacks do not say what they count. They are taken for the other side's first event.
    let is_untyped = |series: &Series| series.event == Event::Counter && series.name.is_empty();
    if let (Some(old), Some(new)) = (baseline.series.first_mut(), profile.series.first_mut()) {
        let (from, to) = if is_untyped(old) { (new, old) } else { (old, new) };
        if is_untyped(to) {
            (to.event, to.name) = (from.event, from.name.clone());
        }
    }
    let mut intervals_differ = false;
    for old in &baseline.series {
        match profile.series.iter().find(|new| new.is_like(old)) {
            Some(new) => {
                intervals_differ |= old.interval != new.interval && old.has_weights() && new.has_weights()
            }
            None => profile.series.push(Series { samples: Vec::new(), lost: 0, ..old.clone() }),
        }
    }
    intervals_differ
}

/// JDKs differ in their separators, and older ones number lambdas' classes in the order of first use.
fn unify_lambdas(profile: &mut Profile) {
    const LAMBDA: &str = "$$Lambda";
    for method in &mut profile.methods {
        if let Some((host, _)) = method.owner.split_once(LAMBDA) {
            method.owner = host.replace('.', "/") + LAMBDA;
        }
    }
}

fn forget_thread_ids(profile: &mut Profile) {
    const UNNAMED: &str = "unnamed thread";
    for thread in &mut profile.threads {
        let name = if thread.name.is_empty() { UNNAMED } else { &thread.name };
        *thread = Thread { name: name.to_owned(), ..Thread::default() };
    }
    for root in
        profile.stacks.iter().filter(|node| node.parent.is_none() && node.frame.kind == FrameKind::Marker)
    {
        let name = &mut profile.methods[root.frame.method.0 as usize].name;
        if is_thread_name(&format!("[{name}]")) {
            *name = name.rsplit_once(" tid=").map_or(UNNAMED, |(name, _)| name).to_owned();
        }
    }
}
