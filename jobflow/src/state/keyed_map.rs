//! The table in which an operator keeps a value for each key.

use std::hash::BuildHasher;
use std::{array, mem};

use hashbrown::HashTable;
use hashbrown::hash_table::OccupiedEntry;

use crate::record::{Key, TableHash, prefetch};

/// A table grows a shard at a time, so that ten million keys never hold a worker up for long.
const SHARDS: usize = 64;

/// A table with fewer bytes of entries stays in the cache by itself.
const CACHED_BYTES: usize = 512 << 10;

pub(crate) struct KeyedMap<K, V> {
    shards: Box<[HashTable<(K, V)>; SHARDS]>,
    hasher: TableHash,
}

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

impl<K: Key, V> KeyedMap<K, V> {
    pub(crate) fn new() -> Self {
        KeyedMap {
            shards: Box::new(array::from_fn(|_| HashTable::new())),
            hasher: TableHash::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn place(&mut self, key: &K) -> Place<'_, K, V> {
        let hash = self.hasher.hash_one(key);
        let shard = &mut self.shards[shard_of(hash)];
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

    /// Empties the table.
    pub(crate) fn take_all(&mut self) -> impl Iterator<Item = (K, V)> + use<K, V> {
        let shards: Vec<_> = self.shards.iter_mut().map(mem::take).collect();
        shards.into_iter().flatten()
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
