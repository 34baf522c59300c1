//! Pairing records of two streams that have the same key and are close in time.
//!
//! Each side is kept in slices of time as long as the interval. A record looks for partners in two
//! slices at most, and a slice is dropped whole when the watermark has passed it, so there is no
//! timer for each record.

mod slice;
mod slices;

use std::hash::BuildHasher;
use std::ops::Range;

use super::join::Side;
use super::key_by::KeyAccess;
use super::window::late;
use super::{Context, Factory, Operator, Outcome, Signal, Step, factory};
use crate::record::{BATCH, Batch, Key, Record, TableHash};
use crate::shell::guard;
use crate::state::{Restore, Saved, Saving, StateError};
use crate::time::{BEFORE_TIME, END_OF_TIME};
use slice::Row;
use slices::Slices;

/// A right record may be from `before` earlier to `after` later than a left one.
pub(crate) fn interval_join<K: Key, L: Record + Clone, R: Record + Clone>(
    (left, right): (KeyAccess<K, L>, KeyAccess<K, R>),
    before: i64,
    after: i64,
) -> Factory {
    factory(move |_| {
        let hasher = TableHash::default();
        IntervalJoin {
            left: Half::new(left.clone(), before, after, hasher.clone()),
            right: Half::new(right.clone(), after, before, hasher),
            watermark: BEFORE_TIME,
            saving: None,
        }
    })
}

struct IntervalJoin<K, L, R> {
    left: Half<K, L>,
    right: Half<K, R>,
    watermark: i64,
    /// Rows never change, so a save needs only that no slice expires while it lasts.
    saving: Option<Saving>,
}

/// A row as it is saved, with its time.
type SavedRow<L, R> = (i64, Side<L, R>);

const ROWS_SAVED_AT_ONCE: usize = 1 << 15;

struct Half<K, T> {
    keys: KeyAccess<K, T>,
    /// How much earlier and later than one of these records its partners may be.
    before: i64,
    after: i64,
    slices: Slices<K, T>,
    /// The rows that the save under way has yet to write, by the starts of their slices.
    unsaved: Vec<(i64, Range<usize>)>,
    /// The same on both sides, so that a key is hashed once.
    hasher: TableHash,
}

impl<K: Key, T: Record + Clone> Half<K, T> {
    fn new(keys: KeyAccess<K, T>, before: i64, after: i64, hasher: TableHash) -> Self {
        Half {
            keys,
            before,
            after,
            slices: Slices::new(before + after + 1),
            unsaved: Vec::new(),
            hasher,
        }
    }

    /// Starts loading what `meet` will read, so that the waits for memory overlap.
    fn warm<O>(&mut self, others: &mut Slices<K, O>, hashes: &[u64], times: &[i64]) {
        for (&hash, &time) in hashes.iter().zip(times) {
            let [own, _] = self.slices.two_from(time);
            own.prefetch_bucket(hash);
            for slice in others.two_from(time - self.before) {
                slice.prefetch_bucket(hash);
            }
        }
        for (&hash, &time) in hashes.iter().zip(times) {
            for slice in others.two_from(time - self.before) {
                slice.prefetch_row(hash);
            }
        }
    }

    /// Keeps each record, and emits it with each partner that the other side already has.
    fn meet<O: Clone, P: Record>(
        &mut self,
        others: &mut Slices<K, O>,
        pair: impl Fn(T, O) -> P,
        watermark: i64,
        batch: &mut Batch,
        cx: &mut Context,
    ) -> Step {
        let (hashes, times) = (self.keys.hashes(batch, &self.hasher), &batch.times[..]);
        self.warm(others, &hashes, times);
        let key_of = self.keys.of(batch);
        let mut pairs = Vec::with_capacity(batch.len());
        let mut pair_times = Vec::with_capacity(batch.len());
        let pass = cx.shell.pass(batch, |row, record: &T| {
            let complete = pairs.len();
            let (key, time) = (key_of(row, record)?, times[row]);
            if time < watermark {
                return Err(late(time, watermark));
            }
            let hash = self.hasher.known_or_new(hashes.get(row), key);
            let interval = time - self.before..=time + self.after;
            let outcome = guard(|| {
                for slice in others.two_from(*interval.start()) {
                    for other in slice.rows_of(hash, key) {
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
            self.slices
                .open(time)
                .push(hash, key, time, record, &self.hasher);
            Ok(pairs.len() < BATCH)
        });
        cx.count_ok(pass.take_passed(batch).len());
        cx.emit(Batch::new(pairs).with_times(pair_times));
        Step::after(pass, batch)
    }

    fn begin_save(&mut self) {
        self.unsaved = self.slices.extents().collect();
    }

    /// Returns whether all rows have been saved.
    fn save_some(
        &mut self,
        mut save: impl FnMut(&Row<K, T>) -> Result<(), StateError>,
    ) -> Result<bool, StateError> {
        let mut room = ROWS_SAVED_AT_ONCE;
        while room > 0
            && let Some((start, rows)) = self.unsaved.pop()
        {
            let end = rows.end.min(rows.start + room);
            self.slices.open(start).rows[rows.start..end]
                .iter()
                .try_for_each(&mut save)?;
            room -= end - rows.start;
            self.unsaved
                .extend((end < rows.end).then_some((start, end..rows.end)));
        }
        Ok(self.unsaved.is_empty())
    }

    fn restore(&mut self, key: K, time: i64, record: T) {
        let hash = self.hasher.hash_one(&key);
        self.slices
            .open(time)
            .push(hash, key, time, record, &self.hasher);
    }

    /// Drops the slices whose partners would all be late.
    fn expire(&mut self, watermark: i64) {
        self.slices.drop_before(watermark - self.after);
    }
}

impl<K: Key, L: Record + Clone, R: Record + Clone> Operator for IntervalJoin<K, L, R> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        let (left, right, watermark) = (&mut self.left, &mut self.right, self.watermark);
        Ok(match batch.input {
            0 => left.meet(&mut right.slices, |l, r| (l, r), watermark, batch, cx),
            _ => right.meet(&mut left.slices, |r, l| (l, r), watermark, batch, cx),
        })
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        if let Signal::Watermark(time) = signal {
            self.watermark = self.watermark.max(time);
        }
        if signal == Signal::End {
            self.watermark = END_OF_TIME;
        }
        if self.saving.is_none() {
            self.left.expire(self.watermark);
            self.right.expire(self.watermark);
        }
        cx.forward(signal)
    }

    fn save(&mut self, _: &Context) -> Result<Option<Saved>, StateError> {
        let mut saving = match self.saving.take() {
            Some(saving) => saving,
            None => {
                self.left.begin_save();
                self.right.begin_save();
                Saving::new(&self.watermark)?
            }
        };
        let mut add = |key: &K, row: SavedRow<&L, &R>| saving.add::<K, SavedRow<L, R>>(key, &row);
        if self
            .left
            .save_some(|row| add(&row.key, (row.time, Side::Left(&row.record))))?
            && self
                .right
                .save_some(|row| add(&row.key, (row.time, Side::Right(&row.record))))?
        {
            return Ok(Some(saving.finish()));
        }
        self.saving = Some(saving);
        Ok(None)
    }

    fn restore(&mut self, saved: &Restore<'_>) -> Result<(), StateError> {
        self.watermark = saved.latest_time()?;
        saved.entries(|_: &i64, key, (time, side): SavedRow<L, R>| match side {
            Side::Left(record) => self.left.restore(key, time, record),
            Side::Right(record) => self.right.restore(key, time, record),
        })
    }
}
