//! Finding the partners of a batch's records among the other side's rows. Each step has a loop of
//! its own, with no branch that depends on the data, so that the waits for memory overlap.

use std::hint::select_unpredictable;

use super::heads::{Heads, filter_of};
use super::log::{Label, Log};
use crate::record::Key;
use crate::state::{AHEAD, Id, NOWHERE};

/// How much earlier and later than a record its partners may be.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub(super) before: i64,
    pub(super) after: i64,
}

impl Reach {
    #[inline(always)]
    pub(super) fn joins(self, time: i64, other: i64) -> bool {
        (other - time + self.before) as u64 <= (self.before + self.after) as u64
    }
}

/// Where a record goes, and where its partners may be.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub(super) own: Label,
    /// The buckets of the two ends of its interval, which are often the same.
    others: [u32; 2],
}

impl Probe {
    /// Starts loading its buckets.
    #[inline(always)]
    pub(super) fn new(hash: u64, time: i64, reach: Reach, heads: &Heads) -> Self {
        let slices = [time - reach.before, time + reach.after].map(|end| heads.slice_of(end));
        let others = slices.map(|slice| heads.bucket_of(hash, slice));
        heads.prefetch(others[0]);
        heads.prefetch(others[1]);
        let own = Label {
            bucket: select_unpredictable(heads.slice_of(time) == slices[0], others[0], others[1]),
            filter: filter_of(hash),
        };
        Probe { own, others }
    }
}

/// A chain of the other side that may hold partners of a record.
#[derive(Clone, Copy, Default)]
pub(super) struct Lead {
    pub(super) row: u32,
    pub(super) first: Id,
}

/// In the order of `probes`. It starts loading the rows of the first few.
pub(super) fn leads<K: Key, O, const OTHER: usize>(
    probes: &[Probe],
    heads: &Heads,
    log: &Log<K, O, OTHER>,
) -> Vec<Lead> {
    let (mut leads, mut count) = (vec![Lead::default(); 2 * probes.len()], 0);
    let start = log.rows.start();
    for (row, &Probe { own, others }) in (0..).zip(probes) {
        let [first, second] =
            others.map(|bucket| heads.chain(bucket, OTHER).candidate(own.filter, start));
        leads[count] = Lead { row, first };
        count += usize::from(first != NOWHERE);
        leads[count] = Lead { row, first: second };
        count += usize::from((second != NOWHERE) & (second != first));
    }
    leads.truncate(count);
    leads
        .iter()
        .take(AHEAD)
        .for_each(|lead| log.rows.prefetch(lead.first));
    leads
}
