//! A timer, and the clocks that it can be set on.

use serde::{Deserialize, Serialize};

/// What a time is measured by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    /// The records' own times, which pass as the watermark does.
    Event,
    /// The machine's clock.
    Wall,
}

/// A timer that has come due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timer {
    /// The time that it was set for, in milliseconds since the epoch.
    pub time: i64,
    /// The clock that it was set on.
    pub clock: Clock,
}
