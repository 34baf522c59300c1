//! A merged value for each key, on its way to a shuffle.

use std::hash::BuildHasher;
use std::mem;

use hashbrown::{HashMap, HashTable};

use super::Context;
use super::fold::{Partial, Spoiled};
use super::key_by::Keys;
use crate::aggregate::Aggregate;
use crate::record::{BATCH, Batch, Key, Record, TableHash, key_groups, prefetch};
use crate::shell::{Failure, Pass, guard};

/// Beyond this many keys the partials are sent on, or every subtask would come to hold every key.
/// It is the most that a table of 2^18 slots takes, less a batch.
pub(super) const MAX_KEYS: usize = 225_000;

/// A table with fewer bytes of entries stays in the cache by itself.
const CACHED_BYTES: usize = 640 << 10;

pub(super) struct Totals<K, A> {
    values: HashTable<(K, A)>,
    hasher: TableHash,
    /// Apart from the values, so that the common case carries no tag. A key in here also has a
    /// value, which means nothing.
    spoiled: HashMap<K, Box<Spoiled>>,
}

impl<K, A> Default for Totals<K, A> {
    fn default() -> Self {
        Totals {
            values: HashTable::new(),
            hasher: TableHash::default(),
            spoiled: HashMap::new(),
        }
    }
}

impl<K: Key, A: Aggregate> Totals<K, A> {
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    /// Lifts and adds each record of `batch`.
    #[inline(always)]
    pub(super) fn add_all<'b, T: Record>(
        &mut self,
        batch: &'b Batch,
        keys: &Keys<'b, K, T>,
        lift: impl Fn(&T) -> Result<A, Failure>,
        cx: &mut Context,
    ) -> Pass {
        let key_of = keys.by_row();
        if self.values.len() * size_of::<(K, A)>() < CACHED_BYTES {
            return cx.shell.pass_simple(
                batch,
                #[inline(always)]
                move |row, record| {
                    self.add(key_of(row, record)?, lift(record)?);
                    Ok(true)
                },
            );
        }
        let known = &keys.known;
        // Finding where each key probably is, in a loop of its own, overlaps the waits for memory.
        let guess = |key: &&K| {
            let place = self
                .values
                .find_bucket_index(self.hasher.hash_one(key), |_| true)?;
            prefetch(self.values.get_bucket(place)?);
            Some(place as u32)
        };
        let guesses = guard(|| {
            Ok(known
                .iter()
                .map(|key| guess(key).unwrap_or(u32::MAX))
                .collect())
        });
        let guesses: Vec<u32> = guesses.unwrap_or_default();
        let guesses = &guesses[..];
        cx.shell.pass(batch, move |row, record| {
            let key = key_of(row, record)?;
            let value = lift(record)?;
            let guessed = guesses
                .get(row)
                .and_then(|&place| self.values.get_bucket_mut(place as usize));
            match guessed.filter(|(other, _)| other == key) {
                Some((_, total)) => {
                    if let Err(failure) = guard(|| total.merge(value)) {
                        self.spoil(key, failure);
                    }
                }
                None => self.add_unguessed(key, value),
            }
            Ok(true)
        })
    }

    #[inline(never)]
    fn add_unguessed(&mut self, key: &K, value: A) {
        self.add(key, value);
    }

    /// Clones the key only if it is new.
    #[inline(always)]
    pub(super) fn add(&mut self, key: &K, value: A) {
        let hash = self.hasher.hash_one(key);
        let Some((_, total)) = self.values.find_mut(hash, |(other, _)| other == key) else {
            return self.insert(hash, key, value);
        };
        if let Err(failure) = guard(|| total.merge(value)) {
            self.spoil(key, failure);
        }
    }

    #[inline(never)]
    fn insert(&mut self, hash: u64, key: &K, value: A) {
        let rehash = |(key, _): &(K, A)| self.hasher.hash_one(key);
        self.values
            .insert_unique(hash, (key.clone(), value), rehash);
    }

    #[cold]
    fn spoil(&mut self, key: &K, failure: Failure) {
        let entry = self.spoiled.entry(key.clone());
        entry.or_insert_with(|| Spoiled::by(failure));
    }

    /// Empties the table, which keeps its memory. `time` is that of the partials, if they have one.
    pub(super) fn send(&mut self, time: Option<i64>, parcel: &mut Parcel<K, A>, cx: &mut Context) {
        for (key, value) in self.values.drain() {
            let spoiled = match self.spoiled.is_empty() {
                true => None,
                false => self.spoiled.remove(&key),
            };
            parcel.add(key, spoiled.map_or(Ok(value), Err), time, cx);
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
        Parcel::with_capacity(0)
    }

    fn with_capacity(partials: usize) -> Self {
        Parcel {
            keys: Vec::with_capacity(partials),
            values: Vec::with_capacity(partials),
            times: Vec::with_capacity(partials),
        }
    }

    #[inline]
    fn add(&mut self, key: K, value: Partial<A>, time: Option<i64>, cx: &mut Context) {
        self.keys.push(key);
        self.values.push(value);
        self.times.extend(time);
        if self.keys.len() == BATCH {
            mem::replace(self, Parcel::with_capacity(BATCH)).emit(cx);
        }
    }

    pub(super) fn emit(self, cx: &mut Context) {
        let routed = if cx.routes_by_key {
            &self.keys[..]
        } else {
            &[]
        };
        let groups = key_groups(routed);
        let batch = Batch::new(self.values).with_times(self.times);
        cx.emit(batch.with_keys(self.keys).with_groups(groups));
    }
}
