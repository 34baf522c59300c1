//! Finding entries by the hashes of their keys.
//!
//! A hash has one bucket, which is one cache line. So a batch of lookups can ask for all its lines
//! before it reads any, and then pick from them with no branch to guess.

use std::hint::select_unpredictable;
use std::mem;

use hashbrown::HashTable;
use wide::{CmpEq, i32x8};

use super::pages::{Id, NOWHERE};
use crate::record::prefetch_line;

/// With this many entries to a bucket of eight, one entry in forty does not fit in its own.
const MOST_PER_BUCKET: usize = 5;

/// Removals wait until there are this many, by when their buckets have been loaded.
const REMOVED_AT_ONCE: usize = 128;

/// It is never 0, which marks a free slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ShortHash(i32);

impl ShortHash {
    #[inline(always)]
    pub(super) fn new(hash: u64) -> Self {
        ShortHash((hash >> 32) as i32 | 1)
    }
}

const FREE: ShortHash = ShortHash(0);

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Bucket {
    hashes: [i32; 8],
    ids: [Id; 8],
}

impl Bucket {
    /// A bit for each slot that has this hash.
    #[inline(always)]
    fn slots_of(&self, hash: ShortHash) -> u32 {
        let same = i32x8::new(self.hashes).cmp_eq(i32x8::splat(hash.0));
        same.move_mask() as u32
    }

    /// The first slot with this hash whose entry is wanted.
    #[inline(always)]
    fn find(&self, hash: ShortHash, is_wanted: impl Fn(Id) -> bool) -> Option<usize> {
        let mut slots = self.slots_of(hash);
        while slots != 0 {
            if is_wanted(self.ids[first_of(slots)]) {
                return Some(first_of(slots));
            }
            slots &= slots - 1;
        }
        None
    }
}

#[inline(always)]
fn first_of(slots: u32) -> usize {
    slots.trailing_zeros() as usize % 8
}

/// It may give entries that have been removed, so the caller must compare keys.
pub(super) struct Index {
    buckets: Vec<Bucket>,
    /// The entries that do not fit, by their buckets, which are full.
    overflow: HashTable<(ShortHash, Id)>,
    length: usize,
    removed: Vec<(ShortHash, Id)>,
}

/// It goes by the high bits, so that growing writes the new buckets in order.
#[inline(always)]
fn bucket_of(hash: ShortHash, buckets: usize) -> usize {
    ((u64::from(hash.0 as u32) * buckets as u64) >> 32) as usize
}

#[inline(always)]
fn overflow_hash(bucket: usize) -> u64 {
    (bucket as u64)
        .wrapping_mul(0x9E37_79B9_7F4A_7C15)
        .rotate_left(32)
}

impl Index {
    pub(super) fn with_capacity(entries: usize) -> Self {
        Index {
            buckets: vec![Bucket::default(); entries / MOST_PER_BUCKET + 1],
            overflow: HashTable::new(),
            length: 0,
            removed: Vec::new(),
        }
    }

    #[inline(always)]
    fn bucket_of(&self, hash: ShortHash) -> usize {
        bucket_of(hash, self.buckets.len())
    }

    /// For prefetching.
    #[inline(always)]
    pub(super) fn address(&self, hash: ShortHash) -> *const u8 {
        self.buckets
            .as_ptr()
            .wrapping_add(self.bucket_of(hash))
            .cast()
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, hash: ShortHash) {
        prefetch_line(self.address(hash));
    }

    /// The entry that nearly always is the one with this hash, if there is one.
    #[inline(always)]
    pub(super) fn guess(&self, hash: ShortHash) -> Id {
        let bucket = &self.buckets[self.bucket_of(hash)];
        let slots = bucket.slots_of(hash);
        select_unpredictable(slots == 0, NOWHERE, bucket.ids[first_of(slots)])
    }

    #[inline(always)]
    pub(super) fn find(&self, hash: ShortHash, is_wanted: impl Fn(Id) -> bool) -> Option<Id> {
        let number = self.bucket_of(hash);
        let bucket = &self.buckets[number];
        if let Some(slot) = bucket.find(hash, &is_wanted) {
            return Some(bucket.ids[slot]);
        }
        if bucket.slots_of(FREE) != 0 {
            return None;
        }
        let is_wanted = |&(other, id): &(ShortHash, Id)| other == hash && is_wanted(id);
        Some(self.overflow.find(overflow_hash(number), is_wanted)?.1)
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, hash: ShortHash, id: Id) {
        if self.length == self.buckets.len() * MOST_PER_BUCKET {
            self.grow();
        }
        self.length += 1;
        self.put(hash, id);
    }

    #[inline(always)]
    fn put(&mut self, hash: ShortHash, id: Id) {
        let number = self.bucket_of(hash);
        let bucket = &mut self.buckets[number];
        match bucket.slots_of(FREE) {
            0 => self.put_in_overflow(number, (hash, id)),
            free => (bucket.hashes[first_of(free)], bucket.ids[first_of(free)]) = (hash.0, id),
        }
    }

    #[inline(never)]
    fn put_in_overflow(&mut self, number: usize, entry: (ShortHash, Id)) {
        let buckets = self.buckets.len();
        let rehash = |&(hash, _): &(ShortHash, Id)| overflow_hash(bucket_of(hash, buckets));
        self.overflow
            .insert_unique(overflow_hash(number), entry, rehash);
    }

    #[cold]
    fn grow(&mut self) {
        let count = 2 * self.buckets.len();
        let old = mem::replace(&mut self.buckets, Vec::with_capacity(count));
        for bucket in old {
            // Each entry stays in its slot, in one of two buckets.
            let half = |half: usize| {
                let is_own = |hash: i32| bucket_of(ShortHash(hash), count) % 2 == half;
                let hashes = (bucket.hashes).map(|hash| hash * i32::from(is_own(hash)));
                Bucket { hashes, ..bucket }
            };
            self.buckets.extend([half(0), half(1)]);
        }
        for (hash, id) in mem::take(&mut self.overflow) {
            self.put(hash, id);
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, hash: ShortHash, id: Id) {
        self.prefetch(hash);
        self.removed.push((hash, id));
        if self.removed.len() == REMOVED_AT_ONCE {
            self.sweep();
        }
    }

    fn sweep(&mut self) {
        let buckets = self.buckets.len();
        self.length -= self.removed.len();
        for (hash, id) in self.removed.drain(..) {
            let number = bucket_of(hash, buckets);
            let bucket = &mut self.buckets[number];
            let mut take_overflow = |is_wanted: &dyn Fn((ShortHash, Id)) -> bool| {
                let found = (self.overflow).find_entry(overflow_hash(number), |&it| is_wanted(it));
                found.ok().map(|entry| entry.remove().0)
            };
            let Some(slot) = bucket.find(hash, |other| other == id) else {
                take_overflow(&|entry| entry == (hash, id));
                continue;
            };
            let heir = match bucket.slots_of(FREE) {
                0 => take_overflow(&|(other, _)| bucket_of(other, buckets) == number),
                _ => None,
            };
            let (hash, id) = heir.unwrap_or((FREE, 0));
            (bucket.hashes[slot], bucket.ids[slot]) = (hash.0, id);
        }
    }
}
