//! What one subtask of an operator is doing, for the watchdog to look at.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activity {
    Rest,
    /// It may be waiting for the outside world, which is no record's fault.
    Outside,
    Work,
}

/// Only its subtask makes it beat.
#[derive(Debug, Default)]
pub(crate) struct Pulse {
    beat: AtomicU64,
    /// How many records the last beat stood for.
    stride: AtomicUsize,
}

/// A count, with the activity in its two lowest bits. Two are equal only if no beat came between.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Beat(u64);

impl Beat {
    pub(crate) fn activity(self) -> Activity {
        match self.0 & 3 {
            0 => Activity::Rest,
            1 => Activity::Outside,
            _ => Activity::Work,
        }
    }
}

impl Pulse {
    #[inline]
    pub(crate) fn beat(&self, activity: Activity) {
        let next = (self.beat.load(Relaxed) | 3) + 1;
        self.beat.store(next | activity as u64, Release);
    }

    pub(crate) fn last_beat(&self) -> Beat {
        Beat(self.beat.load(Acquire))
    }

    /// How many records may pass before the next beat. It doubles from one, so where records are
    /// quick there is soon one beat for a batch.
    pub(super) fn next_stride(&self) -> usize {
        let stride = self.stride.load(Relaxed).saturating_mul(2).max(1);
        self.stride.store(stride, Relaxed);
        stride
    }

    /// Starts the stride again, so that many slow records do not look like one that never returns.
    pub(crate) fn quicken(&self) {
        self.stride.store(0, Relaxed);
    }
}
