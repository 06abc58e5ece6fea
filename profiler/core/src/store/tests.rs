//! A store that is given more than its limit, or that has several subscriptions.

use pyrite_formats::model::{Event, FrameKind, Method, Series, Thread};

use super::*;
use pyrite_formats::testing::Random;

/// For samples whose frames bring their own names.
pub struct Unnamed;

impl Resolver for Unnamed {
    fn code(&mut self, _: Code) -> (Method, FrameKind) {
        unreachable!()
    }

    fn stub(&mut self, _: Address, _: &str) -> String {
        unreachable!()
    }

    fn java_method(&mut self, _: u64, _: u16) -> Option<(Method, u32)> {
        None
    }

    fn thread(&mut self, _: crate::store::ThreadKey) -> Option<Thread> {
        None
    }
}

/// A subscription to these events, each with its interval, that keeps totals.
pub fn subscribe(store: &mut Store, retention: Retention, events: &[(Event, u64)]) -> SubscriptionId {
    let id = store.subscribe(None, Interest::default(), Budget::new(Some(1 << 30)));
    store.open(id, Purpose::Totals, Some(retention));
    for &(event, interval) in events {
        store.describe(id, Series { event, interval, ..Series::default() });
    }
    id
}

const LIMIT: usize = 2 << 20;
const SAMPLES: u64 = 40_000;

/// Stacks, threads and names never repeat. A stack's root is `a` for a quarter of the samples, else `b`. Each of its
/// frames is named after the root, so that a stack that was put together wrongly shows.
fn overfill(retention: Retention) -> Profile {
    let (mut store, mut random) = (Store::default(), Random::new(5));
    let (mut recorder, mut batch) = (Recorder::new(8, 1 << 20).unwrap(), Batch::new(8, 1 << 20).unwrap());
    let id = subscribe(&mut store, retention, &[(Event::Cpu, 0), (Event::Lock, 0)]);
    store.set_limit(LIMIT);
    for index in 0..SAMPLES {
        let root = if random.below(4) == 0 { 'a' } else { 'b' };
        assert!(recorder.begin());
        for name in [index, random.below(30) as u64, random.below(3) as u64, 0] {
            recorder.push_named(format!("{root}{name}").as_bytes());
        }
        let (event, weight) = if index % 4000 == 0 { (Event::Lock, index + 1) } else { (Event::Cpu, 10) };
        assert!(recorder.commit(Observation {
            event,
            tid: index as Tid + 1,
            count: 1,
            weight,
            ..Observation::default()
        }));
        if index % 200 == 199 {
            let drops_names = store.has_stale_names();
            recorder.swap(&mut batch, drops_names);
            store.ingest(&mut batch, &mut Unnamed);
            if drops_names {
                store.drop_unused_names();
            }
            assert!(store.bytes() < LIMIT / 10 * 11, "{} bytes", store.bytes());
        }
    }
    let counts = store.counts(id);
    assert_eq!((counts.recorded, counts.lost, counts.overflowed), (SAMPLES, 0, 0));
    store.profile(id, Purpose::Totals)
}

#[test]
fn thinning_keeps_totals_shares_whole_stacks_and_rare_events() {
    for retention in [Retention::Sums, Retention::SumsByThread, Retention::Timeline] {
        let profile = overfill(retention);
        let [cpu, lock] = &profile.series[..] else { panic!() };
        let mut counts = [0, 0];
        for sample in &cpu.samples {
            let roots: Vec<_> =
                profile.frames(sample.stack).map(|it| &profile.method(it.method).name[..1]).collect();
            assert!(roots == ["a"; 4] || roots == ["b"; 4], "{roots:?}");
            assert_eq!(sample.weight, 10 * sample.count);
            counts[usize::from(roots[0] == "b")] += sample.count;
        }
        assert_eq!(counts[0] + counts[1], SAMPLES - 10);
        assert!(
            (7000..13_000).contains(&counts[0]) && cpu.samples.len() > 500,
            "{counts:?} in {}",
            cpu.samples.len()
        );
        assert!(lock.samples.iter().map(|sample| sample.weight).eq((1..SAMPLES).step_by(4000)));
    }
}

/// `frames` are leaf first.
fn ingest(store: &mut Store, samples: impl IntoIterator<Item = (&'static [&'static str], Observation)>) {
    let (mut recorder, mut batch) = (Recorder::new(8, 1 << 20).unwrap(), Batch::new(8, 1 << 20).unwrap());
    for (frames, observation) in samples {
        assert!(recorder.begin());
        frames.iter().for_each(|frame| recorder.push_named(frame.as_bytes()));
        assert!(recorder.commit(observation));
        recorder.swap(&mut batch, false);
        store.ingest(&mut batch, &mut Unnamed);
    }
}

fn sample(event: Event, tid: Tid, weight: u64) -> Observation {
    Observation { event, tid, count: 1, weight, ..Observation::default() }
}

/// The count and the weight of the samples whose leaf has this name.
fn total(profile: &Profile, leaf: &str) -> (u64, u64) {
    let is_in_leaf = |stack| profile.method(profile.frames(stack).next().unwrap().method).name == leaf;
    let samples = profile.series[0].samples.iter().filter(|sample| is_in_leaf(sample.stack));
    samples.fold((0, 0), |(count, weight), sample| (count + sample.count, weight + sample.weight))
}

#[test]
fn a_coarser_subscription_gets_true_totals_even_of_work_that_repeats_at_its_interval() {
    let mut store = Store::default();
    let [fine, coarse] =
        [1, 10].map(|interval| subscribe(&mut store, Retention::Sums, &[(Event::Cpu, interval)]));
    let other = subscribe(&mut store, Retention::Sums, &[(Event::Lock, 0)]);
    let stack = |index| if index % 10 == 0 { &["rare"][..] } else { &["common"] };
    ingest(&mut store, (0..50_000).map(|index| (stack(index), sample(Event::Cpu, 7, 1))));
    store.add_lost(Event::Cpu, 100);

    let [fine, coarse, other] = [fine, coarse, other].map(|id| store.profile(id, Purpose::Totals));
    assert_eq!((total(&fine, "rare"), total(&fine, "common")), ((5000, 5000), (45_000, 45_000)));
    let (rare, common) = (total(&coarse, "rare"), total(&coarse, "common"));
    assert_eq!((rare.0 + common.0, rare.1 + common.1), (5000, 50_000));
    assert!((380..620).contains(&rare.0), "{rare:?}");
    assert_eq!([&fine, &coarse, &other].map(|profile| profile.series[0].lost), [100, 10, 0]);
    assert!(other.series[0].samples.is_empty());
}

#[test]
fn a_coarser_subscription_keeps_each_large_amount_and_pools_the_small_ones() {
    let mut store = Store::default();
    let [fine, coarse] =
        [0, 1000].map(|interval| subscribe(&mut store, Retention::Sums, &[(Event::Lock, interval)]));
    ingest(&mut store, (0..3000).map(|_| (&["brief"][..], sample(Event::Lock, 7, 30))));
    ingest(&mut store, (0..5).map(|_| (&["long"][..], sample(Event::Lock, 7, 12_345))));

    let [fine, coarse] = [fine, coarse].map(|id| store.profile(id, Purpose::Totals));
    assert_eq!((total(&fine, "brief"), total(&fine, "long")), ((3000, 90_000), (5, 61_725)));
    assert_eq!((total(&coarse, "brief"), total(&coarse, "long")), ((90, 90_000), (5, 61_725)));
}

#[test]
fn each_subscription_has_its_own_depth_and_a_paused_one_takes_nothing() {
    let mut store = Store::default();
    let [deep, shallow] = [(); 2].map(|()| subscribe(&mut store, Retention::Sums, &[(Event::Cpu, 1)]));
    let interest =
        Interest { depth: pyrite_options::StackDepth { limit: 2, keep: 2 }, ..Interest::default() };
    store.subscribe(Some(shallow), interest, Budget::new(Some(1 << 30)));
    store.describe(shallow, Series { interval: 1, ..Series::default() });
    ingest(&mut store, [(&["c", "b", "a"][..], sample(Event::Cpu, 7, 1))]);
    store.pause(shallow);
    ingest(&mut store, [(&["c", "b", "a"][..], sample(Event::Cpu, 7, 1))]);

    let stacks = [deep, shallow].map(|id| {
        let profile = store.profile(id, Purpose::Totals);
        let [only] = &profile.series[0].samples[..] else { panic!() };
        let names: Vec<_> =
            profile.frames(only.stack).map(|it| profile.method(it.method).name.clone()).collect();
        format!("{} {}", names.join(";"), only.count)
    });
    assert_eq!(stacks, ["c;b;a 2", "c;b;truncated 1"]);
}

#[test]
fn a_history_gives_any_range_and_stays_flat() {
    const SECOND: u64 = 1_000_000_000;
    let mut store = Store::default();
    let id = subscribe(&mut store, Retention::Sums, &[(Event::Cpu, 1)]);
    store.keep_history(id, Some(std::time::Duration::from_secs(40)));
    let (start, mut sizes) = (store.history_span(id).unwrap().start, Vec::new());
    for second in 0..400 {
        let frames: &[&str] = if second == 380 { &["spike"] } else { &["calm"] };
        let time_nanos = start + second * SECOND;
        ingest(&mut store, (0..10).map(|_| (frames, Observation { time_nanos, ..sample(Event::Cpu, 7, 1) })));
        store.expire_history(id, time_nanos);
        sizes.push(store.bytes());
    }
    assert!(sizes[280..380].iter().max() <= sizes[..100].iter().max(), "{sizes:?}");
    assert!((start + 354 * SECOND..=start + 359 * SECOND).contains(&store.history_span(id).unwrap().start));

    let range = store.history(id, start + 378 * SECOND..start + 383 * SECOND);
    assert_eq!(
        (total(&range, "spike").0, total(&range, "calm").0, range.duration_nanos),
        (10, 40, 5 * SECOND)
    );
    assert_eq!(total(&store.history(id, start + 381 * SECOND..start + 400 * SECOND), "spike").0, 0);
}

#[test]
fn a_run_of_our_own_frames_becomes_one_and_other_recursion_stays() {
    let mut store = Store::default();
    let id = subscribe(&mut store, Retention::Sums, &[(Event::Cpu, 0)]);
    let frames: &[&str] = &["read", OWN_NAME, OWN_NAME, OWN_NAME, "again", "again"];
    ingest(&mut store, [(frames, Observation { tid: 1, count: 1, ..Observation::default() })]);
    let profile = store.profile(id, Purpose::Totals);
    let names = profile.frames(profile.series[0].samples[0].stack).map(|it| &profile.method(it.method).name);
    assert_eq!(Vec::from_iter(names), ["read", "Pyrite in libasyncProfiler", "again", "again"]);
}
