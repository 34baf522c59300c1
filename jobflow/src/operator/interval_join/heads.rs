//! The latest row of each side for each key and slice of time.
//!
//! Rows are chained from an array of buckets, each to the one before it. Adding one compares no keys,
//! and dropping one changes nothing here: a chain ends where it leads to a row that has gone. A record
//! reads and writes buckets that lie side by side, so it usually costs one cache line.

use std::hint::select_unpredictable;
use std::mem;

use crate::record::prefetch_line;
use crate::state::{Id, NOWHERE};

pub(super) struct Heads {
    /// A power of two of them, each with a chain for either side.
    buckets: Vec<[Chain; 2]>,
    /// A slice is `2^slice_bits` milliseconds long, and an interval lies in two at most.
    slice_bits: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Chain {
    latest: Id,
    /// A Bloom filter of its keys, which is 0 if it is empty.
    filter: u32,
}

impl Chain {
    /// Its latest row, unless it is sure to have none with a key of this filter. Rows before
    /// `start` have gone.
    #[inline(always)]
    pub(super) fn candidate(self, filter: u32, start: Id) -> Id {
        let may_match = (filter & !self.filter == 0) & (self.latest >= start);
        select_unpredictable(may_match, self.latest, NOWHERE)
    }
}

/// Two bits, chosen by a part of the hash that does not choose the bucket.
#[inline(always)]
pub(super) fn filter_of(hash: u64) -> u32 {
    1 << (hash >> 59) | 1 << (hash >> 54 & 31)
}

impl Heads {
    pub(super) fn new(interval: i64) -> Self {
        Heads {
            buckets: vec![Default::default()],
            slice_bits: (interval as u64).next_power_of_two().ilog2(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.buckets.len()
    }

    /// Forgets all rows, and makes room for this many on either side.
    pub(super) fn reset(&mut self, rows: usize) {
        self.buckets = Vec::new();
        self.buckets
            .resize(rows.next_power_of_two(), Default::default());
    }

    #[inline(always)]
    pub(super) fn slice_of(&self, time: i64) -> u64 {
        (time >> self.slice_bits) as u64
    }

    /// Runs of slices are scattered, or times at round numbers would share few buckets.
    #[inline(always)]
    pub(super) fn bucket_of(&self, hash: u64, slice: u64) -> u32 {
        let run = (slice >> 6).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        hash.wrapping_add(slice).wrapping_add(run) as u32 & (self.buckets.len() - 1) as u32
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, bucket: u32) {
        prefetch_line(self.buckets.as_ptr().wrapping_add(bucket as usize));
    }

    #[inline(always)]
    pub(super) fn chain(&self, bucket: u32, side: usize) -> Chain {
        self.buckets[bucket as usize][side]
    }

    /// Puts a row at the head of a chain, and returns the rest of that.
    #[inline(always)]
    pub(super) fn link(
        &mut self,
        bucket: u32,
        side: usize,
        (row, filter): (Id, u32),
        start: Id,
    ) -> Chain {
        let chain = &mut self.buckets[bucket as usize][side];
        let earlier = select_unpredictable(chain.latest >= start, chain.filter, 0);
        let (latest, filter) = (row, filter | earlier);
        mem::replace(chain, Chain { latest, filter })
    }
}
