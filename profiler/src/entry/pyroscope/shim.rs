//! What the library holds for each class loader's copy of `pyroscope.jar`, until that loader is gone.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pyrite_core::hotspot::jni::{Jni, Object, Weak};
use pyrite_core::os;
use pyrite_core::store::labels;
use pyrite_formats::Profile;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::log::log;
use crate::push::Push;
use crate::recording;

/// One that is being exported, and one in a queue behind it.
const SNAPSHOTS_REMEMBERED: usize = 2;

static SHIMS: Mutex<Vec<(Weak, Arc<Shim>)>> = Mutex::new(Vec::new());
static LAST_SERIAL: AtomicU32 = AtomicU32::new(0);
/// The serial number of the copy that last started the jar's recording.
static OWNER: AtomicU32 = AtomicU32::new(0);

#[derive(Default)]
pub struct Shim {
    serial: u32,
    /// The last one of `startKeeping`.
    pub window: Mutex<Option<Profile>>,
    /// The windows that the latest snapshots were made of, by the hash of those.
    snapshots: Mutex<VecDeque<(u64, Profile)>>,
    /// A handle is an index plus one.
    uploaders: Mutex<Vec<Option<Push>>>,
    label_sets: Mutex<FxHashSet<u32>>,
    warned: Mutex<Vec<String>>,
}

impl Shim {
    pub fn of(jni: Jni, class: &Object) -> Arc<Self> {
        let mut shims = os::lock(&SHIMS);
        let is_own = |weak: &Weak| jni.upgrade(weak).is_some_and(|known| jni.is_same(&known, class));
        if let Some((_, shim)) = shims.iter().find(|(weak, _)| is_own(weak)) {
            return Arc::clone(shim);
        }
        let unloaded: Vec<_> = shims.extract_if(.., |(weak, _)| jni.is_collected(weak)).collect();
        let mut shim = Self::default();
        shim.serial = LAST_SERIAL.fetch_add(1, Relaxed) + 1;
        let shim = Arc::new(shim);
        shims.extend(jni.weak(class).map(|weak| (weak, Arc::clone(&shim))));
        // An uploader that was left open takes its time to close.
        drop(shims);
        drop(unloaded);
        shim
    }

    pub fn has_recording(&self) -> bool {
        OWNER.load(Relaxed) == self.serial
    }

    /// A profile is of the whole JVM, so two would count it twice. The copy that came last wins: a redeployed
    /// application may start before the old one stops, and that may never stop.
    pub fn take_recording(&self) -> Option<()> {
        if !self.has_recording() && recording::is_jar_running() {
            if OWNER.load(Relaxed) > self.serial {
                return None;
            }
            log!(Warn, "The agent was started in another class loader, whose settings now replace these");
            recording::stop_for_jar();
        }
        OWNER.store(self.serial, Relaxed);
        Some(())
    }

    /// A scheduler may start anew for each window.
    pub fn warn_once(&self, warnings: Vec<String>) {
        let mut warned = os::lock(&self.warned);
        for warning in warnings {
            if !warned.contains(&warning) {
                log!(Warn, "{warning}");
                warned.push(warning);
            }
        }
    }

    /// If the snapshot comes back to be uploaded, its window can be encoded within the server's limits.
    pub fn remember_snapshot(&self, data: &[u8], labels: &[u8], window: Profile) {
        let mut snapshots = os::lock(&self.snapshots);
        snapshots.push_front((FxBuildHasher.hash_one((data, labels)), window));
        snapshots.truncate(SNAPSHOTS_REMEMBERED);
    }

    pub fn window_of_snapshot(&self, data: &[u8], labels: &[u8]) -> Option<Profile> {
        let hash = FxBuildHasher.hash_one((data, labels));
        os::lock(&self.snapshots).iter().find(|(known, _)| *known == hash).map(|(_, window)| window.clone())
    }

    pub fn forget_windows(&self) {
        os::lock(&self.snapshots).clear();
        *os::lock(&self.window) = None;
    }

    pub fn add_uploader(&self, push: Push) -> i64 {
        let mut uploaders = os::lock(&self.uploaders);
        while uploaders.pop_if(|last| last.is_none()).is_some() {}
        uploaders.push(Some(push));
        uploaders.len() as i64
    }

    pub fn with_uploader<T>(&self, handle: i64, work: impl FnOnce(&mut Push) -> T) -> Option<T> {
        os::lock(&self.uploaders).get_mut((handle as usize).wrapping_sub(1))?.as_mut().map(work)
    }

    pub fn remove_uploader(&self, handle: i64) -> Option<Push> {
        os::lock(&self.uploaders).get_mut((handle as usize).wrapping_sub(1))?.take()
    }

    /// Returns 0 if there is no room.
    pub fn define_labels(&self, set: Vec<(String, String)>) -> u32 {
        let id = labels::define(set);
        os::lock(&self.label_sets).insert(id);
        id
    }

    pub fn release_labels(&self, id: u32) {
        if os::lock(&self.label_sets).remove(&id) {
            labels::release(id);
        }
    }
}

impl Drop for Shim {
    fn drop(&mut self) {
        os::lock(&self.label_sets).drain().for_each(labels::release);
    }
}
