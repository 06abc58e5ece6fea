//! What the numbers in a sample's [`Tags`] stand for.

use std::collections::BTreeMap;
use std::sync::Mutex;

use pyrite_formats::model::Context;

use crate::os;

/// A label per request must not cost the application its memory. Past this, samples go unlabelled.
const MAX_BYTES: usize = 32 << 20;
const BYTES_PER_TEXT: usize = 64;

/// What the application says that a thread is working on. 0 is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tags {
    pub labels: u32,
    pub span_name: u32,
    pub span_id: u64,
    /// High, then low.
    pub trace_id: [u64; 2],
}

type LabelSet = Vec<(String, String)>;

struct Table {
    sets: BTreeMap<u32, LabelSet>,
    constants: BTreeMap<u32, String>,
    last_id: u32,
    bytes: usize,
    /// Released in this window, and in the one before, whose last samples may come late.
    released: [Vec<u32>; 2],
}

static TABLE: Mutex<Table> = Mutex::new(Table {
    sets: BTreeMap::new(),
    constants: BTreeMap::new(),
    last_id: 0,
    bytes: 0,
    released: [Vec::new(), Vec::new()],
});

/// Returns 0 if there is no room.
pub fn define(set: LabelSet) -> u32 {
    let table = &mut *os::lock(&TABLE);
    if table.bytes + bytes(&set) > MAX_BYTES {
        return 0;
    }
    table.bytes += bytes(&set);
    loop {
        table.last_id = table.last_id.wrapping_add(1);
        if table.last_id != 0 && !table.sets.contains_key(&table.last_id) {
            table.sets.insert(table.last_id, set);
            return table.last_id;
        }
    }
}

pub fn release(id: u32) {
    os::lock(&TABLE).released[0].push(id);
}

pub fn define_constant(id: u32, text: String) {
    os::lock(&TABLE).constants.insert(id, text);
}

pub fn all() -> Vec<Context> {
    os::lock(&TABLE).sets.values().map(|set| Context { labels: set.clone(), ..Context::default() }).collect()
}

pub(super) fn resolve(tags: Tags) -> Context {
    let table = os::lock(&TABLE);
    Context {
        labels: table.sets.get(&tags.labels).cloned().unwrap_or_default(),
        span_id: tags.span_id,
        span_name: table.constants.get(&tags.span_name).cloned().unwrap_or_default(),
        trace_id: u128::from(tags.trace_id[0]) << 64 | u128::from(tags.trace_id[1]),
    }
}

/// Forgets the sets that no sample can refer to any more.
pub(super) fn end_window() {
    let table = &mut *os::lock(&TABLE);
    table.released.swap(0, 1);
    for id in std::mem::take(&mut table.released[0]) {
        table.bytes -= table.sets.remove(&id).map_or(0, |set| bytes(&set));
    }
}

fn bytes(set: &LabelSet) -> usize {
    BYTES_PER_TEXT
        + set.iter().map(|(key, value)| key.len() + value.len() + 2 * BYTES_PER_TEXT).sum::<usize>()
}
