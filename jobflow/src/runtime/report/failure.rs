//! The first cause of a flow's failure, and what followed it.

use serde::{Deserialize, Serialize};

use crate::letters::DeadLetter;
use crate::shell::{CodeSpan, Description};
use crate::task::{Cause, FlowRun};

/// Why a flow failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlowFailure {
    /// The operator in which it happened, if it was in one.
    pub operator: Option<String>,
    /// That operator's code.
    pub site: Option<CodeSpan>,
    /// The subtask on which it happened, if it was on one.
    pub subtask: Option<usize>,
    /// The error.
    #[serde(flatten)]
    pub failure: Description,
    /// The record at which a directive or the error budget ended the flow. It is still pending and
    /// not in the store, so it has no id.
    pub record: Option<DeadLetter>,
    /// Set if this is no first cause: the flow whose failure brought it about.
    pub consequence_of: Option<String>,
    /// What else failed afterwards, while the flow was going down. At most 8.
    pub consequences: Vec<FlowFailure>,
}

impl FlowFailure {
    /// One that is no operator's.
    #[cfg(feature = "cluster")]
    pub(in crate::runtime) fn of(reason: String) -> Self {
        use crate::shell::{Failure, Kind};
        FlowFailure {
            operator: None,
            site: None,
            subtask: None,
            failure: Failure::of_kind(Kind::Infrastructure, reason).describe(),
            record: None,
            consequence_of: None,
            consequences: Vec::new(),
        }
    }

    pub(in crate::runtime) fn new(flow: &FlowRun, cause: &Cause) -> Self {
        let operator = cause.operator.map(|index| &flow.plan.operators[index]);
        FlowFailure {
            operator: operator.map(|operator| operator.name.clone()),
            site: operator.map(|operator| operator.site.clone()),
            subtask: cause.subtask,
            failure: cause.failure.clone(),
            record: cause.record.clone(),
            consequence_of: cause.consequence_of.clone(),
            consequences: cause
                .consequences
                .iter()
                .map(|later| FlowFailure::new(flow, later))
                .collect(),
        }
    }
}
