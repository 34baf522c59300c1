//! How one subtask of an operator stands now, for any thread to read.

use serde::{Deserialize, Serialize};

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
