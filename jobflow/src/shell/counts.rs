//! How many records ended in each outcome.

use std::ops::AddAssign;
use std::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Release};

use serde::{Deserialize, Serialize};

use super::{Counters, Gauges, Pulse};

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
    pub(crate) input: Figure,
    pub(crate) ok: Figure,
    pub(crate) filtered: Figure,
    pub(crate) skipped: Figure,
    pub(crate) dead: Figure,
    pub(crate) retries: Figure,
    pub(crate) fallbacks: Figure,
    pub(crate) missed_ticks: Figure,
    /// How much of its input a source has read, in the unit of its splits' sizes.
    pub(crate) progress: Figure,
    pub(crate) pulse: Pulse,
    pub(crate) gauges: Gauges,
    pub(crate) counters: Counters,
}

impl Meter {
    pub(crate) fn read(&self) -> Counts {
        // Outcomes first: a record is counted in before it gets one.
        let [ok, filtered, skipped, dead] =
            [&self.ok, &self.filtered, &self.skipped, &self.dead].map(Figure::get);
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
    fn figures(&self) -> impl DoubleEndedIterator<Item = &Figure> + ExactSizeIterator {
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
            gauges,
            pulse: _,
            counters: _,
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
            &gauges.watermark,
            &gauges.is_at_rest,
            &gauges.breaker,
            input,
        ]
        .into_iter()
    }

    pub(crate) fn values(&self) -> Vec<u64> {
        self.figures().map(Figure::get).collect()
    }

    pub(crate) fn set(&self, values: &[u64]) {
        (self.figures().zip(values).rev()).for_each(|(figure, &value)| figure.set(value));
    }
}

/// It has one writer, so adding needs no locked instruction.
#[derive(Debug, Default)]
pub(crate) struct Figure(AtomicU64);

impl Figure {
    #[inline]
    pub(crate) fn add(&self, count: usize) {
        self.set(self.get() + count as u64);
    }

    #[inline]
    pub(crate) fn set(&self, value: u64) {
        self.0.store(value, Release);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Acquire)
    }
}
