//! How long records take from their source to the end of a stream.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

#[derive(Default)]
pub(crate) struct SlaMeter {
    records: AtomicU64,
    breaches: AtomicU64,
    worst_micros: AtomicU64,
}

impl SlaMeter {
    pub(super) fn add(&self, records: usize, latency: Duration, limit: Duration) {
        let breaches = if latency > limit { records } else { 0 };
        self.merge((records as u64, breaches as u64, latency));
    }

    /// As [`read`](Self::read), and starts again from nothing.
    #[cfg(feature = "cluster")]
    pub(crate) fn take(&self) -> (u64, u64, Duration) {
        let worst = Duration::from_micros(self.worst_micros.swap(0, Relaxed));
        (
            self.records.swap(0, Relaxed),
            self.breaches.swap(0, Relaxed),
            worst,
        )
    }

    pub(crate) fn merge(&self, (records, breaches, worst): (u64, u64, Duration)) {
        self.records.fetch_add(records, Relaxed);
        self.breaches.fetch_add(breaches, Relaxed);
        (self.worst_micros).fetch_max(worst.as_micros() as u64, Relaxed);
    }

    /// How many records were measured, how many took too long, and the longest time.
    pub(crate) fn read(&self) -> (u64, u64, Duration) {
        let worst = Duration::from_micros(self.worst_micros.load(Relaxed));
        (
            self.records.load(Relaxed),
            self.breaches.load(Relaxed),
            worst,
        )
    }
}
