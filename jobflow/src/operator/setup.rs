//! What the plan tells an operator about its place in the flow.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::Spread;
use super::stateful::SideSpec;

/// What a flow has set on an operator after adding it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub(crate) out_of_order: Option<Duration>,
    pub(crate) idle_after: Option<Duration>,
    pub(crate) max_future: Option<Duration>,
    pub(crate) state_ttl: Option<Duration>,
}

/// The signals that a node, or one after it, has a use for. The others are not sent to it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wants {
    pub(crate) splits: bool,
    pub(crate) watermarks: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Setup {
    pub(crate) node: usize,
    pub(crate) options: Options,
    /// The processes that run it.
    pub(crate) spread: Spread,
    /// Whether its input has event times.
    pub(crate) is_timed: bool,
    pub(crate) is_endless: bool,
    pub(crate) wants: Wants,
    /// Its side outputs, from port 1 on.
    pub(crate) sides: Vec<SideSpec>,
    /// Whether this `event_time` writes its splits' watermarks on the board, or this source's are
    /// written there.
    pub(crate) shares_marks: bool,
    /// For a source, the least and the greatest `idle_after` that it feeds.
    pub(crate) idle_after: Option<(Duration, Duration)>,
    /// For a source, those that it keeps pace with in event time, itself included.
    pub(crate) paced_with: Vec<usize>,
    /// The lookups after it, which must have their tables before it reads or wakes.
    pub(crate) waits_for: Vec<usize>,
    /// Such a source says when it has caught up, which makes a `batch` emit what it has.
    pub(crate) feeds_a_table: bool,
    /// Whether it is a slow call or comes before one. Queues are short there, since a checkpoint
    /// has to wait for all that is in them.
    pub(crate) leads_to_call: bool,
    /// Whether it is a shuffle by key or comes after one, where origins are not always known.
    pub(crate) is_shuffled: bool,
    /// Whether the flow measures how long its records take.
    pub(crate) has_sla: bool,
    /// Names this operator in this run, also once that is resumed.
    pub(crate) identity: String,
    /// What a test has put in the place of this slow call.
    pub(crate) stub: Option<Arc<dyn Any + Send + Sync>>,
    /// Such a source ends when the others have.
    pub(crate) feeds_only_tables: bool,
}

impl Setup {
    /// Whether this `event_time` gives watermarks before its input ends.
    pub(crate) fn gives_watermarks(&self) -> bool {
        self.is_endless || self.options.out_of_order.is_some()
    }
}
