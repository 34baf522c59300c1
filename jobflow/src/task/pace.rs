//! How many records a source reads at a time.
//!
//! Full batches are fastest, but where records are slow to make or to handle, the first would wait
//! long for the last. So the size follows the time that a poll takes.

use std::time::Duration;

use crate::record::BATCH;

/// A poll longer than this halves the batch, and one under a quarter of it doubles it.
const TARGET: Duration = Duration::from_millis(4);

/// Before a slow call. It is still enough to hide what a batch costs.
const SHORT_BATCH: usize = 64;

pub(super) struct Pace {
    most: usize,
    pub(super) records: usize,
    /// How many records the source had read at the last adjustment.
    read: u64,
}

impl Pace {
    pub(super) fn new(leads_to_call: bool) -> Self {
        Pace {
            most: if leads_to_call { SHORT_BATCH } else { BATCH },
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
            self.records = self.most.min(self.records * 2);
        }
    }
}
