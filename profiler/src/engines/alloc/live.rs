//! Which sampled objects are still alive, known by a weak reference to each.
//!
//! Many weak references burden the collector. When the set is full it is thinned and reweighted, old and new
//! alike, so that a leak that starts late gets its share.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use pyrite_core::hotspot::jni::{Jni, Object, Weak};
use pyrite_core::hotspot::jvmti::{self, Capability, Jvmti, JvmtiError};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os;
use pyrite_core::store::{Budget, Census, Resolver, Store, Survivor};
use pyrite_formats::model::Event;
use rustc_hash::FxHashMap;

use super::ages::{Ages, Era};
use super::{STATE, paths};
use crate::sampling::caller::Recorded;
use crate::sampling::{Feed, chance};

const PAUSES: [jvmti::Event; 1] = [jvmti::Event::GarbageCollectionFinish];

struct Sampled {
    id: u32,
    weak: Weak,
    weight: u64,
    origin: u64,
    birth: Era,
}

pub struct Tracker {
    pub(super) ages: Ages,
    is_tracking: AtomicBool,
    /// The most objects that are tracked.
    capacity: AtomicUsize,
    last_id: AtomicU32,
    /// No JNI call is made under this lock: the JVM may suspend the caller in one.
    set: Mutex<Vec<Sampled>>,
    /// Held by whoever has taken the set out to go through it.
    sweeping: Mutex<()>,
    /// The ids of the objects that were collected or thinned out since the last drain.
    dropped: Mutex<Vec<u32>>,
}

impl Tracker {
    pub const fn new() -> Self {
        Self {
            ages: Ages::new(),
            is_tracking: AtomicBool::new(false),
            capacity: AtomicUsize::new(0),
            last_id: AtomicU32::new(0),
            set: Mutex::new(Vec::new()),
            sweeping: Mutex::new(()),
            dropped: Mutex::new(Vec::new()),
        }
    }

    /// The objects' stacks take a quarter of the first recording's store, at the usual depth.
    pub fn start(&self, jvmti: Jvmti, budget: Budget) -> Result<(), JvmtiError> {
        if !self.is_tracking.load(Relaxed) {
            jvmti.acquire(Capability::GarbageCollectionEvents)?;
            jvmti.set_enabled(&PAUSES, true)?;
            self.capacity.store((budget.store() / 4 / 1024).min(8192), Relaxed);
            self.is_tracking.store(true, Relaxed);
        }
        Ok(())
    }

    /// 0 if objects are not tracked.
    pub fn new_id(&self) -> u32 {
        if self.is_tracking.load(Relaxed) {
            self.last_id.fetch_add(1, Relaxed).wrapping_add(1).max(1)
        } else {
            0
        }
    }

    pub fn track(&self, jni: Jni, object: &Object, id: u32, Recorded { weight, origin }: Recorded) {
        let Some(weak) = jni.weak(object) else { return os::lock(&self.dropped).push(id) };
        let (capacity, birth) = (self.capacity.load(Relaxed), self.ages.now(jni));
        let is_full = {
            let mut set = os::lock(&self.set);
            set.push(Sampled { id, weak, weight, origin, birth });
            set.len() >= capacity
        };
        if is_full && let Ok(_alone) = self.sweeping.try_lock() {
            self.sweep(jni, |alive| {
                if alive.len() > capacity / 4 * 3 {
                    let weights = alive.iter_mut().map(|sampled| (sampled.origin, &mut sampled.weight));
                    thin(weights.collect(), capacity / 2);
                }
            });
        }
    }

    fn sweep_in_turn<T>(&self, visit: impl FnOnce(Jni, &mut [Sampled]) -> T) -> Option<T> {
        Vm::get()?.with_jni(|jni| {
            let _alone = os::lock(&self.sweeping);
            self.sweep(jni, |alive| visit(jni, alive))
        })
    }

    /// Drops the collected objects, and those to which `visit` gives no weight.
    fn sweep<T>(&self, jni: Jni, visit: impl FnOnce(&mut [Sampled]) -> T) -> T {
        let mut set = std::mem::take(&mut *os::lock(&self.set));
        let mut dropped: Vec<_> = set.extract_if(.., |sampled| jni.is_collected(&sampled.weak)).collect();
        let result = visit(&mut set);
        dropped.extend(set.extract_if(.., |sampled| sampled.weight == 0));
        let ids: Vec<_> = dropped.into_iter().map(|sampled| sampled.id).collect();
        os::lock(&self.dropped).extend(ids);
        os::lock(&self.set).splice(..0, set);
        result
    }
}

/// Tells the store which of the objects whose stacks it keeps are alive.
#[derive(Default)]
pub struct Survivors {
    dropped: Vec<u32>,
}

impl Feed for Survivors {
    fn before_drain(&mut self) {
        self.dropped = std::mem::take(&mut os::lock(&STATE.live.dropped));
    }

    fn after_drain(&mut self, store: &mut Store, _: &mut dyn Resolver) {
        store.untrack(&self.dropped);
    }

    fn census(&mut self) -> Option<Census> {
        // The collections are counted first, so that what a later one frees does not pass for their survivor.
        let collections = Vm::get()?.with_jni(|jni| STATE.live.ages.collections(jni))?;
        let survivor = |&Sampled { id, weight, birth, .. }: &Sampled| Survivor {
            id,
            weight,
            collections: collections.survived_since(birth),
        };
        let survivors = STATE.live.sweep_in_turn(|_, alive| alive.iter().map(survivor).collect())?;
        Some(Census { survivors, has_collected: !collections.is_empty() })
    }

    fn find_paths(&mut self, ids: &[u32], limit: Duration) -> Option<FxHashMap<u32, Vec<String>>> {
        let find = |jni: Jni, alive: &mut [Sampled]| {
            let wanted = alive.iter().filter(|sampled| ids.contains(&sampled.id));
            let (ids, objects): (Vec<_>, Vec<_>) =
                wanted.filter_map(|it| Some((it.id, jni.upgrade(&it.weak)?))).unzip();
            Some(ids.into_iter().zip(paths::find(Vm::get()?, jni, objects, limit)?).collect())
        };
        STATE.live.sweep_in_turn(find)?
    }

    fn release_unused(&mut self, store: &mut Store) {
        if !store.events().contains(&Event::LiveObject) && STATE.live.is_tracking.swap(false, Relaxed) {
            STATE.live.sweep_in_turn(|_, alive| {
                alive.iter_mut().for_each(|sampled| sampled.weight = 0);
                STATE.jvmti.get().and_then(|jvmti| jvmti.ok()?.set_enabled(&PAUSES, false).ok());
                STATE.live.ages.clear();
            });
            store.untrack_all();
        }
    }
}

/// Leaves about `most` weights above zero. The light ones pool theirs, so that each keeps its expected value.
///
/// Each comes with its origin, oldest first. Pooling within an origin keeps a small leak's total and ages, which would
/// otherwise be left to chance among the garbage that ZGC's young collections spare.
fn thin(mut objects: Vec<(u64, &mut u64)>, most: usize) {
    objects.sort_by_key(|&(origin, _)| origin);
    let mut weights: Vec<_> = objects.into_iter().map(|(_, weight)| weight).collect();
    let kept_at =
        |floor: u64| weights.iter().map(|weight| (**weight as f64 / floor as f64).min(1.0)).sum::<f64>();
    let lightest = weights.iter().map(|weight| **weight).min().unwrap_or(1).max(1);
    let floors = std::iter::successors(Some(lightest), |floor| floor.checked_mul(2));
    let floor = floors
        .take_while(|&floor| kept_at(floor) > most as f64)
        .last()
        .map_or(lightest, |floor| floor.saturating_mul(2));
    let mut pool = chance::below(floor);
    for weight in weights.iter_mut().filter(|weight| ***weight < floor) {
        pool += **weight;
        **weight = if pool >= floor { floor } else { 0 };
        pool -= **weight;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn thinning_keeps_the_total_of_every_stretch_and_all_heavy_objects() {
        let mut weights: Vec<u64> = [vec![1000; 6000], vec![1 << 30; 5], vec![70; 3000]].concat();
        super::thin(weights.iter_mut().map(|weight| (0, weight)).collect(), 1000);
        assert!((400..=1001).contains(&weights.iter().filter(|&&weight| weight > 0).count()));
        assert!(weights[..6000].iter().sum::<u64>().abs_diff(6_000_000) < 16_000);
        assert_eq!(weights[6000..6005], [1 << 30; 5]);
        assert!(weights[6005..].iter().sum::<u64>().abs_diff(210_000) < 16_000);
    }

    #[test]
    fn thinning_keeps_the_total_of_a_rare_origin() {
        let mut weights = vec![1000; 8000];
        let origins = (0..).map(|index| u64::from(index % 80 == 0));
        super::thin(origins.zip(&mut weights).collect(), 1000);
        assert!(weights.iter().step_by(80).sum::<u64>().abs_diff(100_000) <= 8000);
    }
}
