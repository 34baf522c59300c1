//! How many records ended in each outcome.

use std::ops::AddAssign;
use std::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Release};

use serde::{Deserialize, Serialize};

use super::Pulse;

/// What became of an operator's records: `input = ok + filtered + skipped + dead + pending`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Records that reached the operator.
    #[serde(rename = "in")]
    pub input: u64,
    /// Records that it handled.
    pub ok: u64,
    /// Records that it dropped on purpose, as a filter does.
    pub filtered: u64,
    /// Records that failed and were skipped.
    pub skipped: u64,
    /// Records that failed and became dead letters.
    pub dead: u64,
    /// Records with no outcome yet. There are none once a flow has finished.
    pub pending: u64,
    /// Calls that failed and were made again.
    pub retries: u64,
    /// Records for which a slow call's fallback answered. They are among `ok`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub fallbacks: u64,
    /// Ticks that a polling source left out, because the one before had not ended.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub missed_ticks: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.input += other.input;
        self.ok += other.ok;
        self.filtered += other.filtered;
        self.skipped += other.skipped;
        self.dead += other.dead;
        self.pending += other.pending;
        self.retries += other.retries;
        self.fallbacks += other.fallbacks;
        self.missed_ticks += other.missed_ticks;
    }
}

/// One subtask's counts. It writes them once a batch, and any thread may read them.
#[derive(Debug, Default)]
#[repr(align(128))] // Subtasks must not share a cache line.
pub(crate) struct Meter {
    pub(crate) input: Counter,
    pub(crate) ok: Counter,
    pub(crate) filtered: Counter,
    pub(crate) skipped: Counter,
    pub(crate) dead: Counter,
    pub(crate) retries: Counter,
    pub(crate) fallbacks: Counter,
    pub(crate) missed_ticks: Counter,
    /// How much of its input a source has read, in the unit of its splits' sizes.
    pub(crate) progress: Counter,
    pub(crate) pulse: Pulse,
}

impl Meter {
    pub(crate) fn read(&self) -> Counts {
        // Outcomes first: a record is counted in before it gets one.
        let [ok, filtered, skipped, dead] =
            [&self.ok, &self.filtered, &self.skipped, &self.dead].map(Counter::get);
        let input = self.input.get();
        let outcomes = ok + filtered + skipped + dead;
        debug_assert!(outcomes <= input, "a record has two outcomes");
        Counts {
            input,
            ok,
            filtered,
            skipped,
            dead,
            pending: input.saturating_sub(outcomes),
            retries: self.retries.get(),
            fallbacks: self.fallbacks.get(),
            missed_ticks: self.missed_ticks.get(),
        }
    }
}

/// For the leader's copy of a meter in another process.
#[cfg(feature = "cluster")]
impl Meter {
    /// The input is read last and written first, as a record is counted in before it has an outcome.
    fn counters(&self) -> impl DoubleEndedIterator<Item = &Counter> + ExactSizeIterator {
        let Meter {
            input,
            ok,
            filtered,
            skipped,
            dead,
            retries,
            fallbacks,
            missed_ticks,
            progress,
            pulse: _,
        } = self;
        [
            ok,
            filtered,
            skipped,
            dead,
            retries,
            fallbacks,
            missed_ticks,
            progress,
            input,
        ]
        .into_iter()
    }

    pub(crate) fn values(&self) -> Vec<u64> {
        self.counters().map(Counter::get).collect()
    }

    pub(crate) fn set(&self, values: &[u64]) {
        (self.counters().zip(values).rev())
            .for_each(|(counter, &value)| counter.0.store(value, Release));
    }
}

/// It has one writer, so adding needs no locked instruction.
#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, count: usize) {
        self.0.store(self.get() + count as u64, Release);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Acquire)
    }
}
