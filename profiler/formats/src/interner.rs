//! A table that gives each distinct value the next index.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub(crate) struct Interner<T> {
    values: Vec<T>,
    indexes: FxHashMap<T, u64>,
}

impl<T: Clone + Eq + Hash> Interner<T> {
    /// Protobuf formats keep index 0 for the empty value.
    pub fn starting_with(zero: T) -> Self {
        let mut interner = Interner { values: Vec::new(), indexes: FxHashMap::default() };
        interner.index(zero);
        interner
    }

    pub fn index(&mut self, value: T) -> u64 {
        *self.indexes.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u64 - 1
        })
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }
}
