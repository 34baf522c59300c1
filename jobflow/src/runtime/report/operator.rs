//! What became of one operator's records.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::letters::DeadLetter;
use crate::plan::Plan;
use crate::runtime::SubtaskReport;
use crate::shell::{BreakerState, CodeSpan, Counts, Gauges};
use crate::task::FlowRun;

/// One operator's part of a [`Report`](super::Report).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OperatorReport {
    /// The operator's name.
    pub name: String,
    /// The method that added it, such as `map`.
    pub kind: String,
    /// Its code.
    pub site: CodeSpan,
    /// How many subtasks it has.
    pub parallelism: usize,
    /// What became of its records, on all subtasks together.
    #[serde(flatten)]
    pub counts: Counts,
    /// Whether more than half of its records became dead letters, in a flow with no budget of its own.
    pub over_budget: bool,
    /// Each subtask's share of the counts. An aggregate counts its records before the shuffle.
    pub subtasks: Vec<SubtaskReport>,
    /// The size of its state in the last checkpoint.
    pub state_bytes: u64,
    /// How many keys that state had.
    pub state_keys: u64,
    /// The least of its subtasks' watermarks, in milliseconds since the epoch, if it gets any.
    pub watermark: Option<i64>,
    /// The state of its breaker, if it has one. In a cluster, the worst of the processes'.
    pub breaker: Option<BreakerState>,
    /// What its closures have counted, by name.
    pub counters: BTreeMap<String, u64>,
    /// One of its dead letters.
    pub example: Option<DeadLetter>,
}

impl OperatorReport {
    pub(super) fn planned(plan: &Plan, index: usize) -> Self {
        let operator = &plan.operators[index];
        let last_node = plan.nodes.iter().rposition(|node| node.operator == index);
        OperatorReport {
            name: operator.name.clone(),
            kind: operator.kind.to_owned(),
            site: operator.site.clone(),
            parallelism: last_node.map_or(0, |node| plan.parallelism_of(node)),
            counts: Counts::default(),
            over_budget: false,
            subtasks: Vec::new(),
            state_bytes: 0,
            state_keys: 0,
            watermark: None,
            breaker: None,
            counters: BTreeMap::new(),
            example: None,
        }
    }

    /// `state` is its bytes and its keys in the last checkpoint.
    pub(super) fn measure(&mut self, flow: &FlowRun, index: usize, state: Option<(u64, u64)>) {
        let counts = flow.counts(index);
        self.over_budget = flow.plan.error_budget.is_none() && counts.dead > counts.input / 2;
        (self.counts, self.example) = (counts, flow.examples[index].get().cloned());
        self.subtasks = SubtaskReport::all(flow, index);
        let gauges = || flow.meters_of(index).map(|meter| &meter.gauges);
        self.watermark = Gauges::watermark_of(gauges());
        self.breaker = gauges().filter_map(Gauges::breaker).max();
        self.counters = flow.tally(index).0;
        (self.state_bytes, self.state_keys) = state.unwrap_or_default();
    }
}
