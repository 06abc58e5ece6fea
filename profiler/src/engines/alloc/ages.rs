//! How many collections an object has survived.
//!
//! The JVM's own counts would mislead: a concurrent cycle spares what is made while it runs, and ZGC's young collections
//! spare all that we have a weak reference to. So after each pause we make a piece of garbage, a sentinel. When that is
//! gone, a collection has met every object that is no younger.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyrite_core::hotspot::jni::{Jni, Weak};
use pyrite_core::hotspot::jvmti::Jvmti;
use pyrite_core::os;

use super::STATE;

const MOST_SENTINELS: usize = 64;
/// No object is given a higher age.
const MOST_COLLECTIONS: usize = 1 << 14;

/// The number of the collector's pauses so far.
pub type Era = u64;

pub struct Ages {
    era: AtomicU64,
    /// The era of the newest sentinel.
    watched: AtomicU64,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    sentinels: Vec<(Era, Weak)>,
    collections: Collections,
}

/// For each collection, the latest era whose objects it met.
#[derive(Clone, Default)]
pub struct Collections(VecDeque<Era>);

impl Collections {
    pub fn survived_since(&self, birth: Era) -> u32 {
        (self.0.len() - self.0.partition_point(|&met| met < birth)) as u32
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Ages {
    pub const fn new() -> Self {
        let record = Record { sentinels: Vec::new(), collections: Collections(VecDeque::new()) };
        Self { era: AtomicU64::new(0), watched: AtomicU64::new(Era::MAX), record: Mutex::new(record) }
    }

    /// The birth of an object that has just been made. It never waits.
    pub fn now(&self, jni: Jni) -> Era {
        let era = self.era.load(Relaxed);
        if era != self.watched.load(Relaxed)
            && let Ok(mut record) = self.record.try_lock()
        {
            record.bury(jni);
            if record.sentinels.len() >= MOST_SENTINELS {
                let mut is_kept = false;
                record.sentinels.retain(|_| {
                    is_kept = !is_kept;
                    is_kept
                });
            }
            record.sentinels.extend(jni.byte_array(&[]).and_then(|garbage| Some((era, jni.weak(&garbage)?))));
            self.watched.store(era, Relaxed);
        }
        era
    }

    pub fn collections(&self, jni: Jni) -> Collections {
        let mut record = os::lock(&self.record);
        record.bury(jni);
        record.collections.clone()
    }

    pub fn clear(&self) {
        *os::lock(&self.record) = Record::default();
        self.watched.store(Era::MAX, Relaxed);
    }
}

impl Record {
    fn bury(&mut self, jni: Jni) {
        if let Some(newest) = self.sentinels.iter().rposition(|(_, weak)| jni.is_collected(weak)) {
            let collections = &mut self.collections.0;
            collections.extend(self.sentinels.drain(..=newest).map(|(era, _)| era).max());
            collections.drain(..collections.len().saturating_sub(MOST_COLLECTIONS));
        }
    }
}

pub extern "system" fn on_pause(_: Jvmti) {
    STATE.live.ages.era.fetch_add(1, Relaxed);
}
