//! The records of one side that fall in one slice of time, found by key.
//!
//! Rows are only ever added, and most searches find nothing. So they are chained from an array of
//! buckets: adding compares no keys, and a search usually reads one word, whose address is known
//! early enough to prefetch it.

use std::hash::BuildHasher;
use std::{iter, mem};

use crate::record::{Key, TableHash, prefetch};

pub(super) struct Slice<K, T> {
    pub(super) rows: Vec<Row<K, T>>,
    /// A power of two of them, and no fewer than rows.
    buckets: Vec<Chain>,
}

pub(super) struct Row<K, T> {
    pub(super) key: K,
    pub(super) time: i64,
    pub(super) record: T,
    /// The rows before it in its bucket.
    earlier: Chain,
}

#[derive(Clone, Copy, Default)]
struct Chain {
    latest: u32,
    /// A Bloom filter of its keys, which is 0 if it is empty.
    filter: u32,
}

/// Two bits, chosen by a part of the hash that does not choose the bucket.
#[inline(always)]
fn filter_of(hash: u64) -> u32 {
    1 << (hash >> 59) | 1 << (hash >> 54 & 31)
}

impl<K: Key, T> Slice<K, T> {
    pub(super) fn new() -> Self {
        Slice {
            rows: Vec::new(),
            buckets: vec![Chain::default()],
        }
    }

    #[inline(always)]
    fn bucket_of(&self, hash: u64) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    /// The first row of `chain`, unless the chain is sure to have none with this hash.
    #[inline(always)]
    fn first_of(&self, chain: Chain, hash: u64) -> Option<&Row<K, T>> {
        (filter_of(hash) & !chain.filter == 0).then(|| &self.rows[chain.latest as usize])
    }

    #[inline(always)]
    pub(super) fn prefetch_bucket(&self, hash: u64) {
        prefetch(&self.buckets[self.bucket_of(hash)]);
    }

    #[inline(always)]
    pub(super) fn prefetch_row(&self, hash: u64) {
        let chain = self.buckets[self.bucket_of(hash)];
        // Row 0 stands in for none, so that there is no branch to guess.
        let row = chain.latest * u32::from(filter_of(hash) & !chain.filter == 0);
        prefetch(self.rows.as_ptr().wrapping_add(row as usize));
    }

    /// The latest comes first.
    #[inline(always)]
    pub(super) fn rows_of(&self, hash: u64, key: &K) -> impl Iterator<Item = &Row<K, T>> {
        let latest = self.first_of(self.buckets[self.bucket_of(hash)], hash);
        iter::successors(latest, move |row| self.first_of(row.earlier, hash))
            .filter(move |row| row.key == *key)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, hash: u64, key: K, time: i64, record: T, hasher: &TableHash) {
        if self.rows.len() == self.buckets.len() {
            self.grow(hasher);
        }
        let earlier = self.link(hash, self.rows.len());
        self.rows.push(Row {
            key,
            time,
            record,
            earlier,
        });
    }

    /// Puts a row at the head of its bucket, and returns what was there.
    #[inline(always)]
    fn link(&mut self, hash: u64, row: usize) -> Chain {
        let bucket = self.bucket_of(hash);
        let chain = Chain {
            latest: u32::try_from(row).expect("memory runs out before 2^32 rows"),
            filter: self.buckets[bucket].filter | filter_of(hash),
        };
        mem::replace(&mut self.buckets[bucket], chain)
    }

    #[cold]
    fn grow(&mut self, hasher: &TableHash) {
        // Users' code runs first, so that a panic in it leaves the slice whole.
        let hashes: Vec<_> = self
            .rows
            .iter()
            .map(|row| hasher.hash_one(&row.key))
            .collect();
        self.buckets = vec![Chain::default(); 2 * self.buckets.len()];
        for (row, hash) in hashes.into_iter().enumerate() {
            self.rows[row].earlier = self.link(hash, row);
        }
    }

    /// Keeps the memory that as many rows again would need, and so not that of an earlier burst.
    pub(super) fn clear(&mut self) {
        let size = self.rows.len().next_power_of_two();
        self.rows.clear();
        self.rows.shrink_to(2 * size);
        self.buckets.clear();
        self.buckets.shrink_to(2 * size);
        self.buckets.resize(size, Chain::default());
    }
}
