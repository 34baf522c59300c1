//! The table in which an operator keeps a value for each key.
//!
//! It is saved a shard at a time while records go on flowing. A key that is touched before its
//! shard's turn is saved first, so the result is the table as it was when the save began.

use std::hash::BuildHasher;
use std::{array, mem};

use hashbrown::hash_table::OccupiedEntry;
use hashbrown::{HashSet, HashTable};

use super::{Saved, Saving, StateError};
use crate::record::codec::EncodeError;
use crate::record::{Key, Record, TableHash, prefetch};
use crate::shell::{Failure, guard};

/// A table grows a shard at a time, so that ten million keys never hold a worker up for long.
const SHARDS: usize = 64;

/// A table with fewer bytes of entries stays in the cache by itself.
const CACHED_BYTES: usize = 512 << 10;

/// The same for entries that point to a few hundred bytes each.
const CACHED_DEEP_KEYS: usize = 1024;

pub(crate) struct KeyedMap<K, V> {
    shards: Box<[HashTable<(K, V)>; SHARDS]>,
    hasher: TableHash,
    save: Option<Box<Save<K>>>,
}

struct Save<K> {
    saving: Result<Saving, StateError>,
    /// The shards before this one have been saved.
    next: usize,
    /// For each shard, the keys that have been saved ahead of it, or did not exist.
    touched: [HashSet<K>; SHARDS],
}

/// Small shards are saved several at a time, up to about this many keys.
const KEYS_AT_ONCE: usize = 8192;

/// Where a key is or would be.
pub(crate) enum Place<'a, K, V> {
    Taken(Taken<'a, K, V>),
    Free(Free<'a, K, V>),
}

pub(crate) struct Taken<'a, K, V>(OccupiedEntry<'a, (K, V)>);

pub(crate) struct Free<'a, K, V> {
    shard: &'a mut HashTable<(K, V)>,
    hash: u64,
    hasher: &'a TableHash,
}

/// A shard itself goes by the lowest bits and the highest seven.
#[inline(always)]
fn shard_of(hash: u64) -> usize {
    (hash >> 48) as usize % SHARDS
}

impl<K: Key, V: Record> KeyedMap<K, V> {
    pub(crate) fn new() -> Self {
        KeyedMap {
            shards: Box::new(array::from_fn(|_| HashTable::new())),
            hasher: TableHash::default(),
            save: None,
        }
    }

    #[inline(always)]
    pub(crate) fn place(&mut self, key: &K) -> Place<'_, K, V> {
        let hash = self.hasher.hash_one(key);
        let number = shard_of(hash);
        let shard = &mut self.shards[number];
        if let Some(save) = &mut self.save {
            save.preserve(shard, number, hash, key);
        }
        match shard.find_entry(hash, |(other, _)| other == key) {
            Ok(entry) => Place::Taken(Taken(entry)),
            Err(absent) => Place::Free(Free {
                shard: absent.into_table(),
                hash,
                hasher: &self.hasher,
            }),
        }
    }

    /// Starts loading the entries with these hashes, so that the waits for memory overlap.
    #[inline]
    pub(crate) fn warm(&self, hashes: impl FnOnce(&TableHash) -> Vec<u64>) {
        if self.shards[0].len() * SHARDS * size_of::<(K, V)>() < CACHED_BYTES {
            return;
        }
        for hash in hashes(&self.hasher) {
            if let Some(entry) = self.shards[shard_of(hash)].iter_hash(hash).next() {
                prefetch(entry);
            }
        }
    }

    /// As `warm`, for values that point to more: `reach` is to prefetch what lies one pointer away
    /// from a value, and then two.
    #[inline]
    pub(crate) fn warm_deeply(
        &self,
        hashes: impl FnOnce(&TableHash) -> Vec<u64>,
        reach: impl Fn(&V, usize),
    ) {
        if self.shards[0].len() * SHARDS < CACHED_DEEP_KEYS {
            return;
        }
        let entry = |hash| self.shards[shard_of(hash)].iter_hash(hash).next();
        let entries = hashes(&self.hasher).into_iter().filter_map(entry);
        let entries: Vec<&(K, V)> = entries.inspect(|&entry| prefetch(entry)).collect();
        for depth in 1..=2 {
            entries.iter().for_each(|(_, value)| reach(value, depth));
        }
    }

    /// Makes room for this many keys in an empty table.
    pub(crate) fn reserve(&mut self, keys: usize) {
        self.shards
            .fill_with(|| HashTable::with_capacity(keys / SHARDS));
    }

    /// Adds a key that it does not have.
    pub(crate) fn insert(&mut self, key: K, value: V) {
        if let Place::Free(free) = self.place(&key) {
            free.insert(key, value);
        }
    }

    /// Call it until it gives the table as it was at the first call, and `local` as it was then.
    pub(crate) fn save<L: Record>(&mut self, local: &L) -> Result<Option<Saved>, StateError> {
        let mut save = self.save.take().unwrap_or_else(|| {
            Box::new(Save {
                saving: Saving::new(local),
                next: 0,
                touched: array::from_fn(|_| HashSet::new()),
            })
        });
        let mut saving = save.saving?;
        let mut keys = 0;
        while keys < KEYS_AT_ONCE {
            let Some(shard) = self.shards.get(save.next) else {
                return Ok(Some(saving.finish()));
            };
            let touched = mem::take(&mut save.touched[save.next]);
            for (key, value) in shard.iter().filter(|(key, _)| !touched.contains(key)) {
                saving.add::<K, V>(key, value)?;
            }
            keys += shard.len();
            save.next += 1;
        }
        save.saving = Ok(saving);
        self.save = Some(save);
        Ok(None)
    }

    /// Empties the table, which must not be being saved.
    pub(crate) fn take_all(&mut self) -> impl Iterator<Item = (K, V)> + use<K, V> {
        let shards: Vec<_> = self.shards.iter_mut().map(mem::take).collect();
        shards.into_iter().flatten()
    }
}

impl<K: Key> Save<K> {
    #[cold]
    #[inline(never)]
    fn preserve<V: Record>(
        &mut self,
        shard: &HashTable<(K, V)>,
        number: usize,
        hash: u64,
        key: &K,
    ) {
        if number >= self.next
            && self.touched[number].insert(key.clone())
            && let Some((_, value)) = shard.find(hash, |(other, _)| other == key)
            && let Ok(saving) = &mut self.saving
        {
            // This runs in a record's shell, and the record is not to blame.
            let panicked = |failure: Failure| Err(EncodeError::Syntax(failure.to_string()).into());
            let added = guard(|| Ok(saving.add::<K, V>(key, value))).unwrap_or_else(panicked);
            if let Err(error) = added {
                self.saving = Err(error);
            }
        }
    }
}

impl<K, V> Taken<'_, K, V> {
    #[inline(always)]
    pub(crate) fn value(&mut self) -> &mut V {
        &mut self.0.get_mut().1
    }

    #[inline]
    pub(crate) fn remove(self) {
        self.0.remove();
    }
}

impl<K: Key, V> Free<'_, K, V> {
    #[inline]
    pub(crate) fn insert(self, key: K, value: V) {
        let rehash = |(key, _): &(K, V)| self.hasher.hash_one(key);
        self.shard.insert_unique(self.hash, (key, value), rehash);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use super::*;
    use crate::state::Restore;

    #[test]
    fn a_save_gives_the_table_as_it_was_whatever_happens_meanwhile() {
        let mut map = KeyedMap::new();
        let before: BTreeMap<u32, u32> = (0..40_000).map(|key| (key, key * 2)).collect();
        before
            .iter()
            .for_each(|(&key, &value)| map.insert(key, value));
        let mut random = fastrand::Rng::with_seed(1);
        let mut steps = 0;
        let saved = loop {
            if let Some(saved) = map.save(&steps).unwrap() {
                break saved;
            }
            steps += 1;
            for _ in 0..10_000 {
                let key = random.u32(..60_000);
                match map.place(&key) {
                    Place::Taken(taken) if random.bool() => taken.remove(),
                    Place::Taken(mut taken) => *taken.value() += 1,
                    Place::Free(free) => free.insert(key, 7),
                }
            }
        };
        assert!(steps > 2);
        assert_eq!(saved.keys(), before.len());
        let (parts, mut after) = (&[Arc::new(saved)], BTreeMap::new());
        for subtask in 0..3 {
            let restore = Restore {
                parts,
                subtask,
                subtasks: 3,
                most_per_group: usize::MAX,
            };
            let take =
                |step: &i32, key, value| assert_eq!((*step, after.insert(key, value)), (0, None));
            restore.entries(take).unwrap();
        }
        assert_eq!(after, before);
    }
}
