//! How many records a source reads at a time.
//!
//! Full batches are fastest, but where records are slow to make or to handle, the first would wait
//! long for the last. So the size follows the time that a poll takes.

use std::time::Duration;

use crate::record::BATCH;

/// A poll longer than this halves the batch, and one under a quarter of it doubles it.
const TARGET: Duration = Duration::from_millis(4);

pub(super) struct Pace {
    pub(super) records: usize,
    /// How many records the source had read at the last adjustment.
    read: u64,
}

impl Pace {
    pub(super) fn new() -> Self {
        Pace {
            records: 1,
            read: 0,
        }
    }

    /// A poll took `time`, after which the source has `read` records in all.
    pub(super) fn adjust(&mut self, time: Duration, read: u64) {
        let was_full = read - self.read >= self.records as u64;
        self.read = read;
        if time > TARGET {
            self.records = self.records.div_ceil(2);
        } else if was_full && time < TARGET / 4 {
            self.records = BATCH.min(self.records * 2);
        }
    }
}
