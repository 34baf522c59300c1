//! What the leader and a follower say to each other about one attempt.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::connector::{SinkStart, Waiter};
use crate::letters::DeadLetter;
use crate::operator::source::Split;
use crate::runtime::{OverdueReport, StallReport};
use crate::shell::{Counts, Tally};
use crate::state::Saved;
use crate::task::{Ending, Latencies, Snapshot};

/// How often changes that nothing waits for are passed on.
pub(super) const GOSSIP_EVERY: Duration = Duration::from_millis(10);

/// It comes first, and is all that a follower needs to start.
#[derive(Serialize, Deserialize)]
pub(super) struct Briefing {
    pub(super) attempt: String,
    pub(super) run: String,
    pub(super) lineage: String,
    /// For each node.
    pub(super) splits: Vec<Vec<Split>>,
    /// For each operator. Of its keys, there are only those of this process.
    pub(super) states: Vec<Vec<Arc<Saved>>>,
    pub(super) counts: Vec<Counts>,
    /// For each sink.
    pub(super) sinks: Vec<SinkStart>,
}

/// From the leader.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Steer(Course),
    Board(Vec<(usize, i64)>),
    /// The answer to [`Dispatch::Spend`].
    Spent(bool),
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Course {
    pub(super) checkpoint: u64,
    pub(super) is_paused: bool,
    pub(super) is_halting: bool,
    pub(super) has_failed: bool,
    pub(super) is_aborted: bool,
}

/// From a follower.
#[derive(Serialize, Deserialize)]
pub(super) enum Dispatch {
    /// Bytes for the end of the segment with this name.
    Letters(String, ByteBuf),
    /// With the time that the workers have spent on saving, and the longest stretch.
    Snapshot(Snapshot, [Duration; 2]),
    Status(Status),
    /// With whether the tasks have been aborted.
    Ending(Ending, bool),
    /// It wants a letter from the error budget, and has read this many records that it has not counted.
    Spend(usize),
    /// Its tasks are over.
    Done,
}

/// What has changed since the last.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Status {
    /// Each with its node and its subtask.
    pub(super) meters: Vec<(usize, usize, Vec<u64>)>,
    pub(super) tallies: Vec<(usize, usize, Tally)>,
    /// Each with its chain and its subtask: for how long it has been busy, and blocked.
    pub(super) loads: Vec<(usize, usize, [Duration; 2])>,
    pub(super) stalls: Option<Vec<StallReport>>,
    pub(super) board: Vec<(usize, i64)>,
    pub(super) outages: Option<BTreeMap<Waiter, String>>,
    pub(super) wants_checkpoint: bool,
    pub(super) sla: (u64, u64, Duration),
    pub(super) latencies: Option<Box<Latencies>>,
    /// Each with its operator.
    pub(super) examples: Vec<(usize, DeadLetter)>,
    pub(super) overdue: Vec<OverdueReport>,
}
