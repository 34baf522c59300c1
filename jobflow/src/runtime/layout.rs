//! A flow's chains and the edges between its operators, as a report has them.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::plan::{Plan, Route};
use crate::task::FlowRun;

/// Operators that run on one thread and hand each other batches directly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChainReport {
    /// Their places among the flow's operators. One that has a part on each side of a shuffle, as an
    /// aggregate does, is in both chains.
    pub operators: Vec<usize>,
    /// How many subtasks it has.
    pub parallelism: usize,
    /// How each has spent its time since the flow last started.
    pub subtasks: Vec<LoadReport>,
}

/// How one subtask of a chain has spent its time. The rest of it, it had nothing to do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoadReport {
    /// The process of the cluster that runs it, or 0.
    pub process: usize,
    /// At work.
    pub busy_seconds: f64,
    /// Unable to pass its records on: to the next chain, a sink, a slow call or a retry.
    pub blocked_seconds: f64,
}

/// A way that records take from one operator to another, or between two parts of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EdgeReport {
    /// The place of the operator that sends. For dead letters, that of its chain's last.
    pub from: usize,
    /// The place of the operator that receives.
    pub to: usize,
    /// The place of the chain that sends.
    pub from_chain: usize,
    /// The place of the chain that receives.
    pub to_chain: usize,
    /// Which subtask gets a record.
    pub route: EdgeRoute,
}

/// Which subtask gets a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EdgeRoute {
    /// The same one, with no channel between.
    Chained,
    /// Each sender has one receiver.
    Forward,
    /// Any, evenly.
    Rebalance,
    /// The owner of its key.
    Key,
    /// All of them.
    Broadcast,
    /// It carries a chain's dead letters to the flow's stream of them.
    Letters,
}

impl ChainReport {
    pub(super) fn all(plan: &Plan) -> Vec<Self> {
        let unused = |subtask| LoadReport {
            process: subtask % plan.spread.processes,
            busy_seconds: 0.0,
            blocked_seconds: 0.0,
        };
        let chains = plan.chains.iter().map(|chain| {
            let mut operators = Vec::new();
            for operator in chain.nodes.iter().map(|&node| plan.nodes[node].operator) {
                operators.extend((!operators.contains(&operator)).then_some(operator));
            }
            ChainReport {
                operators,
                parallelism: chain.parallelism,
                subtasks: (0..chain.parallelism).map(unused).collect(),
            }
        });
        chains.collect()
    }

    pub(super) fn measure(chains: &mut [Self], flow: &FlowRun) {
        let (subtasks, now) = (
            chains.iter_mut().flat_map(|it| &mut it.subtasks),
            Instant::now(),
        );
        for (subtask, load) in subtasks.zip(flow.loads.iter().flatten()) {
            [subtask.busy_seconds, subtask.blocked_seconds] =
                load.times(now).map(|time| time.as_secs_f64());
        }
    }
}

impl EdgeReport {
    pub(super) fn all(plan: &Plan) -> Vec<Self> {
        let between =
            |(from, from_chain): (usize, _), (to, to_chain): (usize, _), route| EdgeReport {
                from: plan.nodes[from].operator,
                to: plan.nodes[to].operator,
                from_chain,
                to_chain,
                route,
            };
        let mut edges = Vec::new();
        for (index, chain) in plan.chains.iter().enumerate() {
            let chained = chain.nodes[1..].iter().map(|&node| {
                let from = plan.nodes[node].inputs[0].from.node;
                between((from, index), (node, index), EdgeRoute::Chained)
            });
            edges.extend(chained.filter(|edge| edge.from != edge.to));
        }
        edges.extend(plan.edges.iter().map(|edge| {
            let route = match edge.route {
                _ if edge.port.is_none() => EdgeRoute::Letters,
                Route::Forward => EdgeRoute::Forward,
                Route::Rebalance => EdgeRoute::Rebalance,
                Route::ByKey => EdgeRoute::Key,
                Route::Broadcast => EdgeRoute::Broadcast,
            };
            let senders = &plan.chains[edge.from].nodes;
            let from = (edge.port).map_or(senders[senders.len() - 1], |port| port.node);
            let to = plan.chains[edge.to].nodes[0];
            between((from, edge.from), (to, edge.to), route)
        }));
        edges
    }
}
