//! What a report shows of a flow at work, beyond its counts.

use serde::{Deserialize, Serialize};

use crate::task::{FlowRun, Latencies};

/// One subtask's share of an operator's records, since the flow last started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubtaskReport {
    /// Records that reached it.
    #[serde(rename = "in")]
    pub input: u64,
    /// Records that it handled.
    pub ok: u64,
    /// Records that became dead letters.
    pub dead: u64,
}

/// How long a sample of records has taken from being read to the end of a stream, since the job
/// started. Results that wait for a window, a timer or the end of the input are not measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LatencyReport {
    /// How many were measured.
    pub count: u64,
    /// Their times together.
    pub sum_seconds: f64,
    /// Rising limits in seconds, each with how many took no longer than that.
    pub buckets: Vec<(f64, u64)>,
}

impl SubtaskReport {
    pub(super) fn all(flow: &FlowRun, operator: usize) -> Vec<Self> {
        let mut subtasks: Vec<Self> = Vec::new();
        let nodes = flow.plan.nodes.iter().zip(&flow.meters);
        for (node, meters) in nodes.filter(|(node, _)| node.operator == operator) {
            for (index, counts) in meters.iter().map(|meter| meter.read()).enumerate() {
                // A part that counts only its failures would look like a subtask with no work.
                if node.counts_records || counts.input > 0 {
                    subtasks.resize(subtasks.len().max(index + 1), Self::default());
                    subtasks[index].input += counts.input;
                    subtasks[index].ok += counts.ok;
                    subtasks[index].dead += counts.dead;
                }
            }
        }
        subtasks
    }
}

impl LatencyReport {
    pub(super) fn of(latencies: &Latencies) -> Self {
        LatencyReport {
            count: latencies.count(),
            sum_seconds: latencies.sum_seconds,
            buckets: latencies.buckets().collect(),
        }
    }
}
