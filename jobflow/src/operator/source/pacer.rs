//! Keeping a source's subtask from running far ahead of others in event time.
//!
//! What it reads ahead waits in windows and joins until the others get there, so memory would grow
//! with the input. "Far" is measured in records, which needs no setting.

use std::time::{Duration, Instant};

use crate::operator::Spread;
use crate::time::BEFORE_TIME;

/// A subtask may lead by one to two laps of this many records: enough to ride out another thread's
/// pause, and a few megabytes of state.
pub(super) const LAP: usize = 1 << 15;

/// Word from another process takes some 20 ms, in which a subtask must not come to a stop.
const CLUSTER_LAP: usize = 32 * LAP;

/// How soon a subtask that is ahead looks at the others again. It begins well short of a lap,
/// or they would get ahead meanwhile and wait in turn.
const SHORTEST_PAUSE: Duration = Duration::from_micros(60);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

pub(super) struct Pacer {
    /// When it began to wait.
    waits_since: Option<Instant>,
    read: usize,
    /// Its watermark when this lap began.
    lap_start: i64,
    /// Where the others must have got before it reads on.
    awaited: Option<i64>,
}

impl Pacer {
    pub(super) fn new() -> Self {
        Pacer {
            waits_since: None,
            read: 0,
            lap_start: BEFORE_TIME,
            awaited: None,
        }
    }

    /// It has read this many more records, and its watermark is at `mark`.
    pub(super) fn advance(&mut self, records: usize, mark: i64, spread: Spread) {
        self.read += records;
        if self.read
            >= if spread.is_cluster() {
                CLUSTER_LAP
            } else {
                LAP
            }
        {
            self.read = 0;
            self.awaited = Some(std::mem::replace(&mut self.lap_start, mark));
        }
    }

    /// When to ask again, if it must wait. `least` gives the least front of all. The one that stands
    /// there never waits, so some subtask can always read.
    pub(super) fn must_wait(
        &mut self,
        front: i64,
        least: impl FnOnce() -> i64,
        now: Instant,
    ) -> Option<Instant> {
        self.awaited
            .take_if(|awaited| least() >= front.min(*awaited));
        self.waits_since = self.awaited.map(|_| self.waits_since.unwrap_or(now));
        let waited = now.saturating_duration_since(self.waits_since?);
        Some(now + (waited / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
    }
}
