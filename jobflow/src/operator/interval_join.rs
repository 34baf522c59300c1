//! Pairing records of two streams that have the same key and are close in time.
//!
//! Each side is kept in slices of time as long as the interval. A record looks for partners in two
//! slices at most, and a slice is dropped whole when the watermark has passed it, so there is no
//! timer for each record.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::key_by::KeyAccess;
use super::window::late;
use super::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::record::{BATCH, Batch, Key, Record};
use crate::shell::guard;
use crate::time::BEFORE_TIME;

/// A right record may be from `before` earlier to `after` later than a left one.
pub(crate) fn interval_join<K: Key, L: Record + Clone, R: Record + Clone>(
    (left, right): (KeyAccess<K, L>, KeyAccess<K, R>),
    before: i64,
    after: i64,
) -> Factory {
    factory(move |_| {
        let hasher = RandomState::default();
        IntervalJoin {
            left: Half::new(left.clone(), before, after, hasher.clone()),
            right: Half::new(right.clone(), after, before, hasher),
            watermark: BEFORE_TIME,
        }
    })
}

struct IntervalJoin<K, L, R> {
    left: Half<K, L>,
    right: Half<K, R>,
    watermark: i64,
}

struct Half<K, T> {
    keys: KeyAccess<K, T>,
    /// How much earlier and later than one of these records its partners may be.
    before: i64,
    after: i64,
    /// By their starts.
    slices: BTreeMap<i64, Slice<K, T>>,
    /// One that has expired, emptied, so that the next need not grow from nothing.
    spare: Option<Slice<K, T>>,
    /// The same on both sides, so that a key is hashed once.
    hasher: RandomState,
}

struct Slice<K, T> {
    rows: Vec<Row<K, T>>,
    /// For each key, its latest row.
    index: HashTable<u32>,
}

struct Row<K, T> {
    key: K,
    time: i64,
    record: T,
    /// The row before it with the same key, or one that does not exist.
    earlier: u32,
}

impl<K: Key, T> Slice<K, T> {
    #[inline]
    fn push(&mut self, hash: u64, key: K, time: i64, record: T, hasher: &RandomState) {
        let rows = &self.rows;
        let place = u32::try_from(rows.len()).expect("memory runs out before 2^32 rows");
        let key_at = |row: &u32| &rows[*row as usize].key;
        let rehash = |row: &u32| hasher.hash_one(key_at(row));
        let earlier = match self.index.entry(hash, |row| *key_at(row) == key, rehash) {
            Entry::Occupied(mut latest) => std::mem::replace(latest.get_mut(), place),
            Entry::Vacant(free) => {
                free.insert(place);
                u32::MAX
            }
        };
        self.rows.push(Row {
            key,
            time,
            record,
            earlier,
        });
    }

    #[inline]
    fn rows_of(&self, hash: u64, key: &K) -> impl Iterator<Item = &Row<K, T>> {
        let row = |place: &u32| self.rows.get(*place as usize);
        let has_key = |place: &u32| row(place).is_some_and(|row| row.key == *key);
        let latest = self.index.find(hash, has_key).and_then(row);
        std::iter::successors(latest, move |later| row(&later.earlier))
    }
}

impl<K: Key, T: Record + Clone> Half<K, T> {
    fn new(keys: KeyAccess<K, T>, before: i64, after: i64, hasher: RandomState) -> Self {
        Half {
            keys,
            before,
            after,
            slices: BTreeMap::new(),
            spare: None,
            hasher,
        }
    }

    fn width(&self) -> i64 {
        self.before + self.after + 1
    }

    /// Keeps each record, and emits it with each partner that the other side already has.
    fn meet<O: Clone, P: Record>(
        &mut self,
        others: &BTreeMap<i64, Slice<K, O>>,
        pair: impl Fn(T, O) -> P,
        watermark: i64,
        batch: &mut Batch,
        cx: &mut Context,
    ) -> Step {
        let (key_of, times, width) = (self.keys.of(batch), &batch.times[..], self.width());
        let (mut pairs, mut pair_times) = (Vec::new(), Vec::new());
        let pass = cx.shell.pass(batch, |row, record: &T| {
            let complete = pairs.len();
            let (key, time) = (key_of(row, record)?, times[row]);
            if time < watermark {
                return Err(late(time, watermark));
            }
            let hash = self.hasher.hash_one(key);
            let interval = time - self.before..=time + self.after;
            let first = interval.start() - interval.start().rem_euclid(width);
            let outcome = guard(|| {
                for start in [first, first + width] {
                    let slice = others.get(&start).into_iter();
                    for other in slice.flat_map(|slice| slice.rows_of(hash, key)) {
                        if interval.contains(&other.time) {
                            pairs.push(pair(record.clone(), other.record.clone()));
                            pair_times.push(time.max(other.time));
                        }
                    }
                }
                Ok((key.clone(), record.clone()))
            });
            let (key, record) = outcome.inspect_err(|_| {
                pairs.truncate(complete);
                pair_times.truncate(complete);
            })?;
            let slice = self.slices.entry(time - time.rem_euclid(width));
            let slice = slice.or_insert_with(|| self.spare.take().unwrap_or_default());
            slice.push(hash, key, time, record, &self.hasher);
            Ok(pairs.len() < BATCH)
        });
        cx.count_ok(pass.take_passed(batch).len());
        cx.emit(Batch::new(pairs).with_times(pair_times));
        Step::after(pass, batch)
    }

    /// Drops the slices whose partners would all be late.
    fn expire(&mut self, watermark: i64) {
        let reach = self.width() - 1 + self.after;
        while let Some(first) = self.slices.first_entry()
            && first.key() + reach < watermark
        {
            let mut slice = first.remove();
            // After a burst, clearing a table of that size for each slice would cost too much.
            slice.index.clear();
            slice.index.shrink_to(2 * slice.rows.len(), |_| 0);
            slice.rows.shrink_to(2 * slice.rows.len());
            slice.rows.clear();
            self.spare = Some(slice);
        }
    }
}

impl<K, T> Default for Slice<K, T> {
    fn default() -> Self {
        Slice {
            rows: Vec::new(),
            index: HashTable::new(),
        }
    }
}

impl<K: Key, L: Record + Clone, R: Record + Clone> Operator for IntervalJoin<K, L, R> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        let (left, right, watermark) = (&mut self.left, &mut self.right, self.watermark);
        Ok(match batch.input {
            0 => left.meet(&right.slices, |l, r| (l, r), watermark, batch, cx),
            _ => right.meet(&left.slices, |r, l| (l, r), watermark, batch, cx),
        })
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        if let Signal::Watermark(time) = signal {
            self.watermark = self.watermark.max(time);
            self.left.expire(self.watermark);
            self.right.expire(self.watermark);
        }
        cx.forward(signal)
    }
}
