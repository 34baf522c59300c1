//! Pairing records of two streams that have the same key and are close in time.
//!
//! Each side keeps its records in order of arrival, and drops them from the front as the watermark
//! passes, so there is no timer for each. They are found by key and slice of time, so that a busy key
//! costs no more than the records that it has near the interval.

mod half;
mod heads;
mod log;
mod probe;

use super::join::Side;
use super::key_by::KeyAccess;
use super::{Context, Factory, Operator, Outcome, Signal, factory};
use crate::record::{Batch, Key, Record, TableHash};
use crate::state::{Restore, Saved, Saving, StateError};
use crate::time::{BEFORE_TIME, END_OF_TIME};
use half::{Half, Shared};
use heads::Heads;

/// A right record may be from `before` earlier to `after` later than a left one.
pub(crate) fn interval_join<K: Key, L: Record + Clone, R: Record + Clone>(
    (left, right): (KeyAccess<K, L>, KeyAccess<K, R>),
    before: i64,
    after: i64,
) -> Factory {
    factory(move |_| IntervalJoin {
        left: Half::new(left.clone(), before, after),
        right: Half::new(right.clone(), after, before),
        shared: Shared {
            heads: Heads::new(before + after),
            hasher: TableHash::default(),
            watermark: BEFORE_TIME,
        },
        saving: None,
    })
}

struct IntervalJoin<K, L, R> {
    left: Half<K, L, 0>,
    right: Half<K, R, 1>,
    shared: Shared,
    /// Rows never change, so a save needs only that none is dropped or moved while it lasts.
    saving: Option<Saving>,
}

/// A row as it is saved, with its time.
type SavedRow<L, R> = (i64, Side<L, R>);

/// Rows are numbered afresh when this many have gone, long before the numbers run out.
const MOST_DROPPED: u32 = 1 << 28;

/// So few buckets are not worth giving back.
const FEW_BUCKETS: usize = 1 << 14;

impl<K: Key, L: Record + Clone, R: Record + Clone> IntervalJoin<K, L, R> {
    /// Files the rows afresh if the buckets are too few or far too many, with `more` to come. That
    /// also drops the rows that wait behind one with a far later time.
    fn make_room(&mut self, more: usize) {
        let (left, right, heads) = (
            &mut self.left.log,
            &mut self.right.log,
            &mut self.shared.heads,
        );
        let rows = left.len().max(right.len()) + more;
        let fits = rows <= heads.len() && heads.len() <= FEW_BUCKETS.max(16 * rows);
        let has_numbers = left.rows.start().max(right.rows.start()) < MOST_DROPPED;
        if !(fits && has_numbers) && self.saving.is_none() {
            heads.reset((left.count_live().max(right.count_live()) + more) * 3 / 2);
            left.refile(heads, &self.shared.hasher);
            right.refile(heads, &self.shared.hasher);
        }
    }
}

impl<K: Key, L: Record + Clone, R: Record + Clone> Operator for IntervalJoin<K, L, R> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        self.make_room(batch.len());
        let (left, right, shared) = (&mut self.left, &mut self.right, &mut self.shared);
        Ok(match batch.input {
            0 => left.meet(&right.log, |l, r| (l, r), shared, batch, cx),
            _ => right.meet(&left.log, |r, l| (l, r), shared, batch, cx),
        })
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        let watermark = &mut self.shared.watermark;
        match signal {
            Signal::Watermark(time) => *watermark = time.max(*watermark),
            Signal::End => *watermark = END_OF_TIME,
            _ => {}
        }
        if self.saving.is_none() {
            self.left.expire(*watermark);
            self.right.expire(*watermark);
        }
        cx.forward(signal)
    }

    fn save(&mut self, _: &Context) -> Result<Option<Saved>, StateError> {
        let mut saving = match self.saving.take() {
            Some(saving) => saving,
            None => {
                self.left.begin_save();
                self.right.begin_save();
                Saving::new(&self.shared.watermark)?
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
        let shared = &mut self.shared;
        shared.watermark = saved.latest_time()?;
        shared.heads.reset(saved.keys());
        saved.entries(|_: &i64, key, (time, side): SavedRow<L, R>| match side {
            Side::Left(record) => self.left.restore(key, time, record, shared),
            Side::Right(record) => self.right.restore(key, time, record, shared),
        })
    }
}
