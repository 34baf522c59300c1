//! What became of a job. It is made of a report for each [`flow`].

mod failure;
mod flow;
mod operator;
mod outage;

use serde::{Deserialize, Serialize};

pub use failure::FlowFailure;
pub use flow::{FlowReport, SlaReport, WatermarkReport};
pub use operator::OperatorReport;
pub use outage::OutageReport;

use super::ClusterReport;
use crate::letters::{DeadLetter, LetterRun, StoreError};

/// A job's outcome and counts. It serializes as the JSON that `run --report` writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this layout. Fields may be added without a new one.
    pub version: u32,
    /// The job's name.
    pub job: String,
    /// The worst of its flows' outcomes. An optional flow cannot make it worse than `Stopped`.
    pub outcome: Outcome,
    /// How long it has run.
    pub seconds: f64,
    /// Its flows.
    pub flows: Vec<FlowReport>,
    /// In a cluster, what this process has seen of the others.
    pub cluster: Option<ClusterReport>,
}

/// How a flow or a job ended, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It read all its input, and its sinks have committed.
    Finished,
    /// It was asked to stop before the end of its input.
    Stopped,
    /// Whoever read its output wanted no more, as when a pipe closes.
    Closed,
    /// It finished, but more than half of some operator's records became dead letters.
    OverBudget,
    /// It could not go on.
    Failed,
    /// The first process of its cluster would not work with this one.
    Refused,
    /// It has not ended yet.
    Running,
}

impl Report {
    pub(super) fn new(job: &str, flows: Vec<FlowReport>) -> Self {
        Report {
            version: 1,
            job: job.to_owned(),
            outcome: flows
                .iter()
                .map(|flow| match flow.outcome {
                    Outcome::OverBudget | Outcome::Failed if flow.is_optional => Outcome::Finished,
                    outcome => outcome,
                })
                .max()
                .unwrap_or(Outcome::Finished),
            seconds: flows.iter().map(|flow| flow.seconds).fold(0.0, f64::max),
            flows,
            cluster: None,
        }
    }

    /// The flow with this name.
    pub fn flow(&self, name: &str) -> Option<&FlowReport> {
        self.flows.iter().find(|flow| flow.name == name)
    }

    /// How many records became dead letters.
    pub fn dead(&self) -> u64 {
        self.flows.iter().map(FlowReport::dead).sum()
    }

    /// Reads this run's dead letters from the store.
    pub fn dead_letters(&self) -> impl Iterator<Item = Result<DeadLetter, StoreError>> {
        let runs = self.flows.iter().flat_map(|flow| &flow.letters);
        runs.flat_map(LetterRun::letters)
    }

    /// For one that has come from another process.
    #[cfg(feature = "cluster")]
    pub(super) fn find_letters_in(&mut self, store: &crate::letters::LetterStore) {
        for flow in &mut self.flows {
            flow.letters = Some(store.run(&flow.name, flow.run.clone()));
        }
    }
}
