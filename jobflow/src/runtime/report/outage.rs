//! What a flow is waiting for.

use serde::{Deserialize, Serialize};

use crate::connector::Waiter;
use crate::task::FlowRun;

/// A server, or a process of its cluster, that a flow waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutageReport {
    /// The source or sink that needs it, unless it keeps the flow's state.
    pub operator: Option<String>,
    /// The process, if it is one.
    pub process: Option<usize>,
    /// How it showed.
    pub reason: String,
}

impl OutageReport {
    pub(super) fn all(flow: &FlowRun) -> Vec<Self> {
        let report = |((operator, other), reason): (Waiter, String)| OutageReport {
            process: other.filter(|_| operator.is_none()),
            operator: operator.map(|index| flow.plan.operators[index].name.clone()),
            reason,
        };
        let mut reports: Vec<Self> = flow.alerts.outages().into_iter().map(report).collect();
        reports.dedup_by(|later, first| {
            (&later.operator, later.process) == (&first.operator, first.process)
        });
        reports
    }
}
