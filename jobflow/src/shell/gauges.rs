//! How one subtask of an operator stands now, for any thread to read.

use serde::{Deserialize, Serialize};

use super::counts::Figure;
use crate::time::{BEFORE_TIME, END_OF_TIME};

/// Whether a slow call's breaker lets calls through, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BreakerState {
    /// It does.
    Closed,
    /// One call is finding out whether the service is back.
    HalfOpen,
    /// It does not.
    Open,
}

/// Each is a number, with 0 for none, so that it goes to a cluster's leader as the counts do.
#[derive(Debug, Default)]
pub(crate) struct Gauges {
    /// In milliseconds after `BEFORE_TIME`.
    pub(super) watermark: Figure,
    /// 1 if that is idle or has ended, and so holds nothing back.
    pub(super) is_at_rest: Figure,
    pub(super) breaker: Figure,
}

impl Gauges {
    pub(crate) fn note_watermark(&self, time: i64) {
        self.is_at_rest.set(u64::from(time >= END_OF_TIME));
        if (BEFORE_TIME..END_OF_TIME).contains(&time) {
            let time = time.abs_diff(BEFORE_TIME);
            self.watermark.set(time.max(self.watermark.get()));
        }
    }

    /// Until the next watermark.
    pub(crate) fn note_rest(&self) {
        self.is_at_rest.set(1);
    }

    /// The least of those that are waited for or, if none is, the greatest.
    pub(crate) fn watermark_of<'a>(all: impl Iterator<Item = &'a Gauges>) -> Option<i64> {
        let marks = all.map(|it| (it.watermark.get(), it.is_at_rest.get() == 1));
        let (resting, moving): (Vec<_>, Vec<_>) =
            (marks.filter(|&(time, _)| time > 0)).partition(|&(_, is_at_rest)| is_at_rest);
        let (time, _) = moving.iter().min().or(resting.iter().max())?;
        BEFORE_TIME.checked_add_unsigned(*time)
    }

    #[cfg(feature = "calls")]
    pub(crate) fn note_breaker(&self, state: BreakerState) {
        self.breaker.set(state as u64 + 1);
    }

    pub(crate) fn breaker(&self) -> Option<BreakerState> {
        use BreakerState::{Closed, HalfOpen, Open};
        [None, Some(Closed), Some(HalfOpen), Some(Open)][self.breaker.get() as usize]
    }
}
