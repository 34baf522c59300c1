//! One side's records in order of arrival, which are dropped from the front a page at a time.

use std::collections::VecDeque;
use std::mem;

use super::heads::{Chain, Heads, filter_of};
use crate::record::{Key, TableHash};
use crate::state::{Id, PAGE, Pages};
use crate::time::BEFORE_TIME;

/// `SIDE` is its place in each bucket.
pub(super) struct Log<K, T, const SIDE: usize> {
    pub(super) rows: Pages<Row<K, T>>,
    /// The latest time in each page that is full.
    latest: VecDeque<i64>,
    /// The same for the last page.
    latest_in_last: i64,
    /// Rows before this time can have no more partners, though they may still be here.
    pub(super) horizon: i64,
}

pub(super) struct Row<K, T> {
    pub(super) key: K,
    pub(super) time: i64,
    pub(super) record: T,
    /// The rows before it in its bucket.
    pub(super) earlier: Chain,
}

/// What a row is filed under.
#[derive(Clone, Copy)]
pub(super) struct Label {
    pub(super) bucket: u32,
    pub(super) filter: u32,
}

impl Label {
    #[inline(always)]
    pub(super) fn new(hash: u64, time: i64, heads: &Heads) -> Self {
        Label {
            bucket: heads.bucket_of(hash, heads.slice_of(time)),
            filter: filter_of(hash),
        }
    }
}

impl<K: Key, T, const SIDE: usize> Log<K, T, SIDE> {
    pub(super) fn new() -> Self {
        Log {
            rows: Pages::default(),
            latest: VecDeque::new(),
            latest_in_last: BEFORE_TIME,
            horizon: BEFORE_TIME,
        }
    }

    pub(super) fn len(&self) -> usize {
        (self.rows.end() - self.rows.start()) as usize
    }

    /// How many rows can still have partners.
    pub(super) fn count_live(&self) -> usize {
        let ids = self.rows.start()..self.rows.end();
        let rows = ids.filter_map(|id| self.rows.get(id));
        rows.filter(|row| row.time >= self.horizon).count()
    }

    #[inline(always)]
    pub(super) fn push(
        &mut self,
        (key, time, record): (K, i64, T),
        label: Label,
        heads: &mut Heads,
    ) {
        let id: Id = self.rows.end();
        let earlier = heads.link(label.bucket, SIDE, (id, label.filter), self.rows.start());
        self.rows.push(Row {
            key,
            time,
            record,
            earlier,
        });
        self.latest_in_last = self.latest_in_last.max(time);
        if id as usize % PAGE == PAGE - 1 {
            let latest = mem::replace(&mut self.latest_in_last, BEFORE_TIME);
            self.latest.push_back(latest);
        }
    }

    /// Drops the pages at the front that hold only times before `horizon`.
    pub(super) fn expire(&mut self, horizon: i64) {
        self.horizon = horizon;
        while (self.latest.pop_front_if(|latest| *latest < horizon)).is_some() {
            self.rows.drop_page();
        }
        if self.latest.is_empty() && self.len() > 0 && self.latest_in_last < horizon {
            self.rows.drop_page();
        }
    }

    /// Files its rows in `heads`, which has been reset, and drops those that `expire` could not reach.
    pub(super) fn refile(&mut self, heads: &mut Heads, hasher: &TableHash) {
        let old = mem::replace(self, Log::new());
        self.horizon = old.horizon;
        for mut page in old.rows.into_pages() {
            page.retain(|row| row.time >= old.horizon);
            let label = |row: &Row<K, T>| {
                let label = Label::new(hasher.mixed(&row.key), row.time, heads);
                heads.prefetch(label.bucket);
                label
            };
            let labels: Vec<Label> = page.iter().map(label).collect();
            for (row, label) in page.into_iter().zip(labels) {
                self.push((row.key, row.time, row.record), label, heads);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_wait_behind_a_far_later_one_go_when_they_are_refiled() {
        let (mut log, mut heads) = (Log::<u8, (), 0>::new(), Heads::new(10));
        let times = (0..PAGE as i64).chain([1 << 40]).chain(0..3 * PAGE as i64);
        for time in times {
            log.push((0, time, ()), Label::new(0, time, &heads), &mut heads);
        }
        log.expire(3 * PAGE as i64 - 5);
        assert_eq!((log.len(), log.count_live()), (3 * PAGE + 1, 6));
        heads.reset(6);
        log.refile(&mut heads, &TableHash::default());
        assert_eq!((log.len(), log.rows.get(0).unwrap().time), (6, 1 << 40));
        log.expire(1 << 41);
        assert_eq!(log.len(), 0);
    }
}
