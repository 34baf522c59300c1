//! What happens to a record of one side: it meets the other side's rows, and becomes a row itself.

use std::hint::{cold_path, select_unpredictable};
use std::ops::{Range, RangeInclusive};

use super::heads::Heads;
use super::log::{Label, Log, Row};
use crate::operator::key_by::KeyAccess;
use crate::operator::window::late;
use crate::operator::{Context, Step};
use crate::record::{BATCH, Batch, Key, Record, TableHash};
use crate::shell::guard;
use crate::state::{Id, NOWHERE, StateError};

const ROWS_SAVED_AT_ONCE: Id = 1 << 15;

pub(super) struct Half<K, T, const SIDE: usize> {
    keys: KeyAccess<K, T>,
    /// How much earlier and later than one of these records its partners may be.
    reach: (i64, i64),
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

/// Where a record goes, and where its partners may be.
#[derive(Clone, Copy)]
struct Probe {
    own: Label,
    /// For each part of its interval: a bucket at first, and then the first row to look at.
    others: [u32; 2],
}

#[inline(always)]
fn interval(time: i64, (before, after): (i64, i64)) -> RangeInclusive<i64> {
    time - before..=time + after
}

impl Probe {
    #[inline(always)]
    fn start(key: &impl Key, time: i64, reach: (i64, i64), shared: &Shared) -> Self {
        let (hash, heads) = (shared.hasher.mixed(key), &shared.heads);
        let others = [time - reach.0, time + reach.1].map(|time| heads.bucket_of(hash, time));
        // Its own is one of these.
        heads.prefetch(others[0]);
        heads.prefetch(others[1]);
        let own = Label::new(hash, time, heads);
        Probe { own, others }
    }

    #[inline(always)]
    fn follow<K: Key, O, const OTHER: usize>(
        &mut self,
        interval: RangeInclusive<i64>,
        heads: &Heads,
        log: &Log<K, O, OTHER>,
    ) {
        let (filter, start) = (self.own.filter, log.rows.start());
        let [first, second] =
            (self.others).map(|bucket| heads.chain(bucket, OTHER).candidate(filter, start));
        let is_in_one_slice = heads.cut(interval)[1].is_empty();
        self.others = [
            first,
            select_unpredictable(is_in_one_slice, NOWHERE, second),
        ];
        log.rows.prefetch(self.others[0].min(self.others[1]));
    }
}

impl<K: Key, T: Record + Clone, const SIDE: usize> Half<K, T, SIDE> {
    pub(super) fn new(keys: KeyAccess<K, T>, before: i64, after: i64) -> Self {
        Half {
            keys,
            reach: (before, after),
            log: Log::new(),
            unsaved: 0..0,
        }
    }

    /// Keeps each record, and emits it with each partner that the other side already has.
    pub(super) fn meet<O: Clone, P: Record, const OTHER: usize>(
        &mut self,
        others: &Log<K, O, OTHER>,
        pair: impl Fn(T, O) -> P,
        shared: &mut Shared,
        batch: &mut Batch,
        cx: &mut Context,
    ) -> Step {
        let (keys, times, reach) = (self.keys.of(batch), &batch.times[..], self.reach);
        // Each step has a loop of its own, so that the waits for memory overlap.
        let start = |(&key, &time): (&&K, &i64)| Probe::start(key, time, reach, shared);
        let probes = guard(|| Ok(keys.known.iter().zip(times).map(start).collect()));
        let mut probes: Vec<Probe> = probes.unwrap_or_default();
        for (probe, &time) in probes.iter_mut().zip(times) {
            probe.follow(interval(time, reach), &shared.heads, others);
        }
        let mut output = Pairs::with_capacity(batch.len());
        let (key_of, probes, log, pairs) = (keys.by_row(), &probes[..], &mut self.log, &mut output);
        let pass = cx.shell.pass(batch, move |row, record: &T| {
            let (key, time) = (key_of(row, record)?, times[row]);
            if time < shared.watermark {
                return Err(late(time, shared.watermark));
            }
            let probe = probes.get(row).copied().unwrap_or_else(|| {
                cold_path();
                let mut probe = Probe::start(key, time, reach, shared);
                probe.follow(interval(time, reach), &shared.heads, others);
                probe
            });
            let own = (key.clone(), time, record.clone());
            let [first, second] = probe.others;
            if first & second != NOWHERE {
                let complete = pairs.records.len();
                let parts = shared.heads.cut(interval(time, reach));
                let mut meet_chain = |mut id: Id, part: &RangeInclusive<i64>| {
                    while let Some(other) = others.rows.get(id) {
                        if part.contains(&other.time) & (other.key == *key) {
                            pairs
                                .records
                                .push(pair(record.clone(), other.record.clone()));
                            pairs.times.push(time.max(other.time));
                        }
                        id = (other.earlier).candidate(probe.own.filter, others.rows.start());
                    }
                };
                // Most records have one chain to follow, and which it is cannot be guessed.
                let index = usize::from(first == NOWHERE);
                guard(|| {
                    meet_chain(probe.others[index], &parts[index]);
                    meet_chain(probe.others[1] | (index as Id).wrapping_neg(), &parts[1]);
                    Ok(())
                })
                .inspect_err(|_| pairs.truncate(complete))?;
            }
            log.push(own, probe.own, &mut shared.heads);
            Ok(pairs.records.len() < 2 * BATCH)
        });
        cx.count_ok(pass.drop_passed(batch));
        cx.emit(Batch::new(output.records).with_times(output.times));
        Step::after(pass, batch)
    }

    pub(super) fn expire(&mut self, watermark: i64) {
        self.log.expire(watermark - self.reach.1);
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
}

impl<P> Pairs<P> {
    fn with_capacity(pairs: usize) -> Self {
        Pairs {
            records: Vec::with_capacity(pairs),
            times: Vec::with_capacity(pairs),
        }
    }

    fn truncate(&mut self, length: usize) {
        self.records.truncate(length);
        self.times.truncate(length);
    }
}
