//! A merged value for each key, on its way to a shuffle.

use std::mem;

use hashbrown::HashMap;

use super::Context;
use super::fold::{Partial, Spoiled};
use crate::aggregate::Aggregate;
use crate::record::{BATCH, Batch, Key, key_group};
use crate::shell::{Failure, guard};

/// Beyond this many keys the partials are sent on, or every subtask would come to hold every key.
/// It is the most that a table of 2^18 slots takes, less a batch.
pub(super) const MAX_KEYS: usize = 228_000;

pub(super) struct Totals<K, A> {
    values: HashMap<K, A>,
    /// Apart from the values, so that the common case carries no tag. A key in here also has a
    /// value, which means nothing.
    spoiled: HashMap<K, Box<Spoiled>>,
}

impl<K, A> Default for Totals<K, A> {
    fn default() -> Self {
        Totals {
            values: HashMap::new(),
            spoiled: HashMap::new(),
        }
    }
}

impl<K: Key, A: Aggregate> Totals<K, A> {
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    /// Returns whether the key is new, and only then clones it.
    #[inline(always)]
    pub(super) fn add(&mut self, key: &K, value: A) -> bool {
        let Some(total) = self.values.get_mut(key) else {
            self.insert(key, value);
            return true;
        };
        if let Err(failure) = guard(|| total.merge(value)) {
            self.spoil(key, failure);
        }
        false
    }

    #[inline(never)]
    fn insert(&mut self, key: &K, value: A) {
        self.values.insert(key.clone(), value);
    }

    #[cold]
    fn spoil(&mut self, key: &K, failure: Failure) {
        let entry = self.spoiled.entry(key.clone());
        entry.or_insert_with(|| Spoiled::by(failure));
    }

    /// Empties the table, which keeps its memory. `time` is that of the partials, if they have one.
    pub(super) fn send(&mut self, time: Option<i64>, parcel: &mut Parcel<K, A>, cx: &mut Context) {
        for (key, spoiled) in self.spoiled.drain() {
            self.values.remove(&key);
            parcel.add(key, Err(spoiled), time, cx);
        }
        for (key, value) in self.values.drain() {
            parcel.add(key, Ok(value), time, cx);
        }
    }
}

/// The next batch of partials.
pub(super) struct Parcel<K, A> {
    keys: Vec<K>,
    values: Vec<Partial<A>>,
    times: Vec<i64>,
}

impl<K: Key, A: Aggregate> Parcel<K, A> {
    pub(super) fn new() -> Self {
        Parcel {
            keys: Vec::new(),
            values: Vec::new(),
            times: Vec::new(),
        }
    }

    #[inline]
    fn add(&mut self, key: K, value: Partial<A>, time: Option<i64>, cx: &mut Context) {
        self.keys.push(key);
        self.values.push(value);
        self.times.extend(time);
        if self.keys.len() == BATCH {
            mem::replace(self, Parcel::new()).emit(cx);
        }
    }

    pub(super) fn emit(self, cx: &mut Context) {
        let routed = if cx.routes_by_key {
            &self.keys[..]
        } else {
            &[]
        };
        let groups = routed.iter().map(key_group).collect();
        let batch = Batch::new(self.values).with_times(self.times);
        cx.emit(batch.with_keys(self.keys).with_groups(groups));
    }
}
