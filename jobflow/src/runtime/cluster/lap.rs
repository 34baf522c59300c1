//! The timestamp by which timely tells a sender how much of its output has been taken.

use serde::{Deserialize, Serialize};
use timely::PartialOrder;
use timely::progress::timestamp::Refines;
use timely::progress::{PathSummary, Timestamp};

/// A stretch of what one subtask sends on one edge. Those of different tracks are unordered, so a
/// receiver that holds one sender at a barrier holds up no other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Lap {
    /// 0 only in the least timestamp, which every worker starts with.
    pub(super) track: u64,
    pub(super) number: u64,
}

/// No operator changes a timestamp.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Same;

impl PartialOrder for Lap {
    fn less_equal(&self, other: &Self) -> bool {
        self.track == 0 || (self.track == other.track && self.number <= other.number)
    }
}

impl Timestamp for Lap {
    type Summary = Same;

    fn minimum() -> Self {
        Lap::default()
    }
}

impl Refines<()> for Lap {
    fn to_inner((): ()) -> Self {
        Lap::default()
    }

    fn to_outer(self) {}

    fn summarize(_: Same) {}
}

impl PartialOrder for Same {
    fn less_equal(&self, _: &Self) -> bool {
        true
    }
}

impl PathSummary<Lap> for Same {
    fn results_in(&self, lap: &Lap) -> Option<Lap> {
        Some(*lap)
    }

    fn followed_by(&self, _: &Self) -> Option<Self> {
        Some(Same)
    }
}
