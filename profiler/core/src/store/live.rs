//! The stacks of sampled objects, kept for as long as the objects may be alive.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use pyrite_formats::growth::{AgeSpan, Growth};
use pyrite_formats::model::{Detail, Event, MethodId};
use pyrite_options::Arguments;
use rustc_hash::FxHashMap;

use super::dictionary::{Dictionary, SiteId};
use super::labels::Tags;
use super::subscription::Stack;
use super::window::Frames;
use super::{Observation, Purpose, Resolver, Store, SubscriptionId};
use crate::os::clock;

/// Which live objects a report wants, and what of them.
#[derive(Clone, Copy, Default)]
pub struct LiveQuery {
    /// The fewest collections that an object has survived.
    pub survived: Option<u32>,
    /// The time limit of a search for what holds the largest leaks.
    pub paths: Option<Duration>,
}

impl LiveQuery {
    pub fn of(arguments: &Arguments) -> Self {
        Self { survived: arguments.survived, paths: arguments.paths }
    }

    pub fn or(self, other: Self) -> Self {
        Self { survived: self.survived.or(other.survived), paths: self.paths.or(other.paths) }
    }
}

pub struct Census {
    pub survivors: Vec<Survivor>,
    /// Since the tracking began.
    pub has_collected: bool,
}

#[derive(Clone, Copy)]
pub struct Survivor {
    pub id: u32,
    /// The bytes that it stands for.
    pub weight: u64,
    pub collections: u32,
}

impl Census {
    /// By default, what no collection has met is left out: most of it is garbage.
    pub fn at_least(mut self, collections: Option<u32>) -> Vec<Survivor> {
        let bar = collections.unwrap_or(self.has_collected.into());
        self.survivors.retain(|survivor| survivor.collections >= bar);
        self.survivors
    }
}

pub struct Tracked {
    observation: Observation,
    pub(super) sites: Box<[SiteId]>,
    class: Option<Arc<str>>,
}

impl Tracked {
    fn bytes(&self) -> usize {
        2 * size_of::<Self>() + size_of_val(&*self.sites)
    }

    /// What the objects of one leak have in common: their class, and their stack, whichever tier ran it.
    fn origin(&self, dictionary: &Dictionary) -> (Option<Arc<str>>, Vec<(MethodId, u32)>) {
        let frames = self.sites.iter().flat_map(|&site| dictionary.frames(site));
        (self.class.clone(), frames.map(|frame| (frame.method, frame.line)).collect())
    }
}

impl Store {
    pub(super) fn track(&mut self, observation: &Observation, sites: &[SiteId]) {
        let class = observation.class.and_then(|key| self.dictionary.class(key));
        let tracked = Tracked {
            // Labels are released long before a leak is reported.
            observation: Observation { event: Event::LiveObject, tags: Tags::default(), ..*observation },
            sites: sites.into(),
            class: class.map(|class| Arc::clone(self.dictionary.class_name(class))),
        };
        self.tracked_bytes += tracked.bytes();
        self.tracked.insert(observation.live_id, tracked);
    }

    pub fn untrack(&mut self, ids: &[u32]) {
        for tracked in ids.iter().filter_map(|id| self.tracked.remove(id)) {
            self.tracked_bytes -= tracked.bytes();
        }
    }

    pub fn untrack_all(&mut self) {
        (self.tracked, self.tracked_bytes) = Default::default();
    }

    /// The survivors that were allocated since the subscription's start.
    fn own<'s>(
        &'s self,
        id: SubscriptionId,
        all: &'s [Survivor],
    ) -> impl Iterator<Item = (Survivor, &'s Tracked)> {
        let since = self.get(id).share(Event::LiveObject).map_or(u64::MAX, |share| share.since_nanos);
        let known = all.iter().filter_map(|survivor| Some((*survivor, self.tracked.get(&survivor.id)?)));
        known.filter(move |(_, tracked)| tracked.observation.time_nanos >= since)
    }

    /// An object from each of the few origins that grow fastest, or failing that hold the most.
    pub fn largest_leaks(&self, id: SubscriptionId, survivors: &[Survivor]) -> Vec<u32> {
        const MOST: usize = 4;
        let now = clock::monotonic_nanos();
        let age = |tracked: &Tracked| now.saturating_sub(tracked.observation.time_nanos);
        let span = AgeSpan::of(self.own(id, survivors).map(|(_, tracked)| age(tracked)));
        let mut origins = FxHashMap::<_, (Growth, Vec<u32>)>::default();
        for (survivor, tracked) in self.own(id, survivors) {
            let (growth, ids) = origins.entry(tracked.origin(&self.dictionary)).or_default();
            growth.add(span, age(tracked), survivor.weight);
            ids.push(survivor.id);
        }
        let mut ranked: Vec<_> = origins.into_values().collect();
        ranked.sort_unstable_by_key(|(growth, _)| Reverse((growth.bytes_per_second(span), growth.bytes())));
        // The first of a kind may be a special one, and the last may still be in use.
        ranked.iter().take(MOST).map(|(_, ids)| ids[ids.len() / 2]).collect()
    }

    /// Replaces the live objects of a subscription's windows. The path of one object, which is nearest first, is
    /// shown above all of its origin.
    pub fn count_live(
        &mut self,
        id: SubscriptionId,
        purposes: &[Purpose],
        survivors: &[Survivor],
        paths: &FxHashMap<u32, Vec<String>>,
        resolver: &mut dyn Resolver,
    ) {
        let (now, own): (_, Vec<_>) =
            (clock::monotonic_nanos(), self.own(id, survivors).map(|it| it.0).collect());
        let Self { subscriptions, dictionary, tracked, .. } = self;
        let Some(subscription) = subscriptions.iter_mut().find(|it| it.id == id) else { return };
        let paths: FxHashMap<_, _> =
            paths.iter().filter_map(|(id, path)| Some((tracked.get(id)?.origin(dictionary), path))).collect();
        for &purpose in purposes {
            let Some(open) = subscription.window_mut(purpose) else { continue };
            if open.window.remove(Event::LiveObject, dictionary) {
                subscription.drop_handles(purpose);
            }
            for Survivor { id, weight, collections } in &own {
                let object @ Tracked { observation, sites, class } = &tracked[id];
                subscription.fit_windows(dictionary);
                let path = (!paths.is_empty()).then(|| paths.get(&object.origin(dictionary))).flatten();
                let mut all: Vec<_> =
                    path.into_iter().copied().flatten().map(|link| dictionary.remark_site(link)).collect();
                all.extend(&*subscription.interest.trim(sites, dictionary));
                let class = class.clone().map(|name| dictionary.intern_class(name));
                let size = if let Detail::Object { size, .. } = observation.detail { size } else { 0 };
                // What no collection has met may be garbage, so it gets no age, and does not count as growth.
                let detail = match collections {
                    0 => Detail::Object { size, outside_tlab: false },
                    _ => Detail::Survivor { size, age_nanos: now.saturating_sub(observation.time_nanos) },
                };
                let (observation, frames) = (
                    Observation { weight: *weight, detail, ..*observation },
                    Frames::New(Stack { sites: &all, class }),
                );
                subscription.add_to(purpose, &observation, frames, dictionary, resolver);
            }
        }
    }
}
