//! What the numbers in a sample's [`Tags`] stand for.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyrite_formats::model::Context;

use crate::os;

/// A label per request must not cost the application its memory. Past this, samples go unlabelled.
const MAX_BYTES: usize = 32 << 20;
const BYTES_PER_TEXT: usize = 64;
/// Longer than a sample takes to reach the store.
const SWEEP_PERIOD: Duration = Duration::from_secs(1);

/// What the application says that a thread is working on. 0 is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tags {
    pub labels: u32,
    pub span_name: u32,
    pub span_id: u64,
    /// High, then low.
    pub trace_id: [u64; 2],
    /// The Java id of the virtual thread that does the work.
    pub virtual_thread: u64,
}

type LabelSet = Vec<(String, String)>;

struct Table {
    sets: BTreeMap<u32, LabelSet>,
    /// An id is an index plus one.
    constants: Vec<Arc<str>>,
    constant_ids: BTreeMap<Arc<str>, u32>,
    last_id: u32,
    bytes: usize,
    limit: usize,
    /// Sets that found no room, and their number at the last report.
    refused: u64,
    reported: u64,
    /// Released since the last sweep, and before it.
    released: [Vec<u32>; 2],
    swept_at: Option<Instant>,
    /// Released, but a window's samples refer to them.
    retired: Vec<u32>,
}

static TABLE: Mutex<Table> = Mutex::new(Table {
    sets: BTreeMap::new(),
    constants: Vec::new(),
    constant_ids: BTreeMap::new(),
    last_id: 0,
    bytes: 0,
    limit: MAX_BYTES,
    refused: 0,
    reported: 0,
    released: [Vec::new(), Vec::new()],
    swept_at: None,
    retired: Vec::new(),
});

impl Table {
    fn make_room(&mut self, bytes: usize) -> bool {
        let has_room = self.bytes + bytes <= self.limit && !pyrite_heap::is_reserve_low();
        if has_room {
            self.bytes += bytes;
        } else {
            self.refused += 1;
        }
        has_room
    }

    fn remove(&mut self, id: u32) {
        self.bytes -= self.sets.remove(&id).map_or(0, |set| size(&set));
    }
}

pub fn set_limit(bytes: usize) {
    os::lock(&TABLE).limit = bytes.min(MAX_BYTES);
}

pub fn bytes() -> usize {
    os::lock(&TABLE).bytes
}

/// Returns 0 if there is no room.
pub fn define(labels: LabelSet) -> u32 {
    let table = &mut *os::lock(&TABLE);
    if !table.make_room(size(&labels)) {
        return 0;
    }
    loop {
        table.last_id = table.last_id.wrapping_add(1);
        if table.last_id != 0 && !table.sets.contains_key(&table.last_id) {
            table.sets.insert(table.last_id, labels);
            return table.last_id;
        }
    }
}

pub fn release(id: u32) {
    os::lock(&TABLE).released[0].push(id);
}

/// Equal texts get the same id, for life. Returns 0 if there is no room.
pub fn intern_constant(text: &str) -> u32 {
    let table = &mut *os::lock(&TABLE);
    if !table.constant_ids.contains_key(text) && table.make_room(text.len() + 2 * BYTES_PER_TEXT) {
        let text: Arc<str> = text.into();
        table.constants.push(Arc::clone(&text));
        table.constant_ids.insert(text, table.constants.len() as u32);
    }
    table.constant_ids.get(text).copied().unwrap_or(0)
}

pub fn all() -> Vec<Context> {
    let describe = |set: &LabelSet| Context { labels: set.clone(), ..Context::default() };
    os::lock(&TABLE).sets.values().map(describe).collect()
}

pub(super) fn resolve(tags: Tags) -> Context {
    let table = os::lock(&TABLE);
    let span_name = table.constants.get((tags.span_name as usize).wrapping_sub(1));
    Context {
        labels: table.sets.get(&tags.labels).cloned().unwrap_or_default(),
        span_id: tags.span_id,
        span_name: span_name.map(ToString::to_string).unwrap_or_default(),
        trace_id: u128::from(tags.trace_id[0]) << 64 | u128::from(tags.trace_id[1]),
    }
}

/// Forgets the released sets that no window uses. Call it after the lanes are drained. Returns how many sets have found
/// no room, each time that number has grown tenfold.
pub(super) fn sweep(is_used: impl Fn(u32) -> bool) -> Option<u64> {
    let table = &mut *os::lock(&TABLE);
    if table.swept_at.is_some_and(|at| at.elapsed() < SWEEP_PERIOD) {
        return None;
    }
    table.swept_at = Some(Instant::now());
    table.released.swap(0, 1);
    let mut retired = std::mem::take(&mut table.retired);
    retired.append(&mut table.released[0]);
    retired.extract_if(.., |&mut id| !is_used(id)).for_each(|id| table.remove(id));
    table.retired = retired;
    (table.refused > 10 * table.reported).then(|| {
        table.reported = table.refused;
        table.refused
    })
}

fn size(set: &LabelSet) -> usize {
    BYTES_PER_TEXT
        + set.iter().map(|(key, value)| key.len() + value.len() + 2 * BYTES_PER_TEXT).sum::<usize>()
}
