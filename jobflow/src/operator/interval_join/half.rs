//! What happens to a record of one side: it meets the other side's rows, and becomes a row itself.

use std::ops::Range;

use super::heads::Heads;
use super::log::{Label, Log, Row};
use super::probe::{Probe, Reach, leads};
use crate::operator::key_by::KeyAccess;
use crate::operator::window::late;
use crate::operator::{Context, Step};
use crate::record::{BATCH, Batch, Key, Record, TableHash, column_for, vectorized};
use crate::shell::{Failure, Pass, guard};
use crate::state::{AHEAD, Id, StateError};

/// No further record is taken once a batch has given this many pairs.
const PAIRS_AT_ONCE: usize = 2 * BATCH;

const ROWS_SAVED_AT_ONCE: Id = 1 << 15;

pub(super) struct Half<K, T, const SIDE: usize> {
    keys: KeyAccess<K, T>,
    reach: Reach,
    pub(super) log: Log<K, T, SIDE>,
    /// The rows that the save under way has yet to write.
    unsaved: Range<Id>,
}

/// What the two halves have in common.
pub(super) struct Shared {
    pub(super) heads: Heads,
    pub(super) hasher: TableHash,
    pub(super) watermark: i64,
}

impl<K: Key, T: Record + Clone, const SIDE: usize> Half<K, T, SIDE> {
    pub(super) fn new(keys: KeyAccess<K, T>, before: i64, after: i64) -> Self {
        Half {
            keys,
            reach: Reach { before, after },
            log: Log::new(),
            unsaved: 0..0,
        }
    }

    /// Keeps each record, and emits it with each partner that the other side already has.
    ///
    /// Pairs are made first, and the shell then takes the records in turn. It is handed the failure
    /// that the making met, if any, and the pairs of the records that it fails are taken back.
    pub(super) fn meet<O: Clone, P: Record, const OTHER: usize>(
        &mut self,
        others: &Log<K, O, OTHER>,
        pair: impl Fn(T, O) -> P,
        shared: &mut Shared,
        batch: &mut Batch,
        cx: &mut Context,
    ) -> Step {
        let (keys, times, reach) = (self.keys.of(batch), &batch.times[..], self.reach);
        let (key_of, records) = (keys.by_row(), batch.records::<T>());
        let mut probes = column_for(records.len());
        let mut failure = guard(|| {
            let (hasher, heads, probes) = (shared.hasher.clone(), &shared.heads, &mut probes);
            vectorized(
                #[inline(always)]
                move |_| {
                    for (row, (record, &time)) in records.iter().zip(times).enumerate() {
                        let hash = hasher.mixed(key_of(row, record)?);
                        probes.push(Probe::new(hash, time, reach, heads));
                    }
                    Ok(())
                },
            )
        })
        .err();
        let leads = leads(&probes, &shared.heads, others);
        let mut pairs = Pairs::with_capacity(leads.len());
        // The records before this one have all their pairs.
        let mut paired = 0;
        let outcome = guard(|| {
            let start = others.rows.start();
            for (place, lead) in leads.iter().enumerate() {
                if let Some(later) = leads.get(place + AHEAD) {
                    others.rows.prefetch(later.first);
                }
                let row = lead.row as usize;
                let is_full = pairs.rows.len() >= PAIRS_AT_ONCE && row > paired;
                paired = row;
                if is_full {
                    failure = None;
                    return Ok(());
                }
                let (record, time, mut id) = (&records[row], times[row], lead.first);
                let key = key_of(row, record)?;
                while let Some(other) = others.rows.get(id) {
                    if other.key == *key && reach.joins(time, other.time) {
                        let both = pair(record.clone(), other.record.clone());
                        pairs.push(both, time.max(other.time), lead.row);
                    }
                    id = other.earlier.candidate(probes[row].own.filter, start);
                }
            }
            paired = probes.len();
            Ok(())
        });
        let mut failure: Option<Failure> = outcome.err().or(failure);
        let count = paired + usize::from(failure.is_some());
        let (probes, log) = (&probes[..paired], &mut self.log);
        let (heads, watermark) = (&mut shared.heads, shared.watermark);
        let pass = cx.shell.pass_first(count, batch, move |row, record: &T| {
            let Some(probe) = probes.get(row) else {
                return failure.take().map_or(Ok(false), Err);
            };
            let (key, time) = (key_of(row, record)?, times[row]);
            if time < watermark {
                return Err(late(time, watermark));
            }
            log.push((key.clone(), time, record.clone()), probe.own, heads);
            Ok(true)
        });
        cx.emit(pairs.of_passed(&pass, count));
        cx.count_ok(pass.drop_passed(batch));
        Step::after(pass, batch)
    }

    pub(super) fn expire(&mut self, watermark: i64) {
        self.log.expire(watermark - self.reach.after);
    }

    pub(super) fn begin_save(&mut self) {
        self.unsaved = self.log.rows.start()..self.log.rows.end();
    }

    /// Returns whether all rows have been saved.
    pub(super) fn save_some(
        &mut self,
        save: impl FnMut(&Row<K, T>) -> Result<(), StateError>,
    ) -> Result<bool, StateError> {
        let ids = self.unsaved.by_ref().take(ROWS_SAVED_AT_ONCE as usize);
        let rows = ids.filter_map(|id| self.log.rows.get(id));
        (rows.filter(|row| row.time >= self.log.horizon)).try_for_each(save)?;
        Ok(self.unsaved.is_empty())
    }

    pub(super) fn restore(&mut self, key: K, time: i64, record: T, shared: &mut Shared) {
        let label = Label::new(shared.hasher.mixed(&key), time, &shared.heads);
        self.log.push((key, time, record), label, &mut shared.heads);
    }
}

struct Pairs<P> {
    records: Vec<P>,
    times: Vec<i64>,
    /// The record that each was made for.
    rows: Vec<u32>,
}

impl<P: Record> Pairs<P> {
    fn with_capacity(pairs: usize) -> Self {
        Pairs {
            records: column_for(pairs),
            times: column_for(pairs),
            rows: column_for(pairs),
        }
    }

    #[inline(always)]
    fn push(&mut self, pair: P, time: i64, row: u32) {
        self.records.push(pair);
        self.times.push(time);
        self.rows.push(row);
    }

    /// `pass` was over `count` records.
    fn of_passed(self, pass: &Pass, count: usize) -> Batch {
        let mut batch = Batch::new(self.records).with_times(self.times);
        if !pass.is_clean(count) {
            let keep = self.rows.iter().map(|&row| pass.has_passed(row as usize));
            batch.retain(&keep.collect::<Vec<bool>>());
        }
        batch
    }
}
