//! A flow as plain data: built by the stream API, checked, and cut into chains before anything runs.

mod chaining;
mod check;
mod graph;
mod parallelism;
mod reentry;
mod setups;

use std::ops::Range;
use std::time::Duration;

pub(crate) use check::PlanError;
pub(crate) use graph::{Graph, Input, Node, OperatorSpec, Placement, Port, Route, TimeUse, Work};
pub(crate) use reentry::Closes;

use crate::operator::sink::AnySink;
use crate::operator::{Setup, Spread, Wants};
use crate::shell::{Counts, Directive, ErrorBudget};

/// Each subtask has a channel to every other, so far more threads than cores cost a great deal.
pub(crate) const MAX_PARALLELISM: usize = 256;

const _: () = assert!(MAX_PARALLELISM <= crate::record::KEY_GROUPS);

/// What holds for a flow's operators unless they say otherwise.
#[derive(Clone, Copy)]
pub(crate) struct Defaults {
    pub(crate) parallelism: usize,
    pub(crate) spread: Spread,
    pub(crate) on_error: Directive,
    pub(crate) error_budget: Option<ErrorBudget>,
    pub(crate) sla: Option<Duration>,
}

pub(crate) struct Plan {
    pub(crate) flow: String,
    pub(crate) spread: Spread,
    pub(crate) on_error: Directive,
    pub(crate) error_budget: Option<ErrorBudget>,
    pub(crate) sla: Option<Duration>,
    /// Whether it runs on one thread with a fake clock.
    pub(crate) is_in_test: bool,
    /// Each has a name of its own.
    pub(crate) operators: Vec<OperatorSpec>,
    pub(crate) nodes: Vec<Node>,
    /// For each node.
    pub(crate) setups: Vec<Setup>,
    pub(crate) chains: Vec<Chain>,
    pub(crate) edges: Vec<Edge>,
}

/// Nodes that run on one thread and hand each other batches directly.
pub(crate) struct Chain {
    /// A tree, rooted at the first, in which a node comes after the one that feeds it.
    pub(crate) nodes: Vec<usize>,
    pub(crate) parallelism: usize,
}

/// Channels from the subtasks of one chain to those of another.
pub(crate) struct Edge {
    /// `None` if it carries the chain's dead letters.
    pub(crate) port: Option<Port>,
    pub(crate) from: usize,
    pub(crate) to: usize,
    /// Which input it is of the node that it leads to.
    pub(crate) input: usize,
    pub(crate) route: Route,
}

impl Plan {
    pub(crate) fn new(flow: &str, mut graph: Graph, defaults: Defaults) -> Result<Self, PlanError> {
        let mut setups = check::check(&mut graph)?;
        let parallelism = parallelism::assign(&mut graph, &setups, defaults);
        for (setup, &subtasks) in setups.iter_mut().zip(&parallelism) {
            setup.has_sla = defaults.sla.is_some();
            setup.spread = defaults.spread.among(subtasks);
        }
        let (chains, edges) = chaining::cut(&graph, &parallelism);
        Ok(Plan {
            flow: flow.to_owned(),
            spread: defaults.spread,
            on_error: defaults.on_error,
            error_budget: defaults.error_budget,
            sla: defaults.sla,
            is_in_test: false,
            operators: graph.operators,
            nodes: graph.nodes,
            setups,
            chains,
            edges,
        })
    }

    /// Worker `i` runs subtask `i` of every chain.
    pub(crate) fn workers(&self) -> usize {
        self.chains
            .iter()
            .map(|chain| chain.parallelism)
            .max()
            .unwrap_or(0)
    }

    /// In all processes together. Each has as many, so some may have no task.
    pub(crate) fn threads(&self) -> usize {
        self.workers().next_multiple_of(self.spread.processes)
    }

    /// Names its operators as those of the run that has this lineage.
    pub(crate) fn belongs_to(&mut self, lineage: &str) {
        for (setup, node) in self.setups.iter_mut().zip(&self.nodes) {
            setup.identity = format!("{lineage}/{}", self.operators[node.operator].name);
        }
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn cargo_on(&self, edge: usize) -> crate::record::Cargo {
        let edge = &self.edges[edge];
        match edge.port {
            Some(_) => self.nodes[self.chains[edge.to].nodes[0]].inputs[edge.input].cargo,
            None => crate::record::Cargo::of::<(), crate::letters::DeadLetter>(),
        }
    }

    pub(crate) fn tasks(&self) -> usize {
        self.chains.iter().map(|chain| chain.parallelism).sum()
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(|&node| matches!(self.nodes[node].work, Work::Source(_)))
    }

    /// Each with its operator.
    pub(crate) fn sinks(&self) -> impl Iterator<Item = (usize, &dyn AnySink)> {
        self.nodes.iter().filter_map(|node| match &node.work {
            Work::Sink(sink) => Some((node.operator, &**sink)),
            _ => None,
        })
    }

    /// How many records the sources have read, by the counts of each operator.
    pub(crate) fn records_read(&self, counts: &[Counts]) -> u64 {
        let read = |node: usize| counts[self.nodes[node].operator].input;
        self.sources().map(read).sum()
    }

    /// Whether the flow comes to an end by itself.
    pub(crate) fn is_bounded(&self) -> bool {
        let mut sources = self.sources().map(|node| &self.setups[node]);
        sources.all(|source| !source.is_endless || source.feeds_only_tables)
    }

    /// The node that holds an operator's state.
    pub(crate) fn holder_of(&self, operator: usize) -> Option<usize> {
        let holds = |node: &Node| node.operator == operator && node.state.is_some();
        self.nodes.iter().position(holds)
    }

    pub(crate) fn parallelism_of(&self, node: usize) -> usize {
        let chain = self.chains.iter().find(|chain| chain.nodes.contains(&node));
        chain.map_or(0, |chain| chain.parallelism)
    }

    pub(crate) fn leads_to_call(&self, edge: &Edge) -> bool {
        self.setups[self.chains[edge.to].nodes[0]].leads_to_call
    }

    /// The signals that an edge carries.
    pub(crate) fn wants_on(&self, edge: &Edge) -> Wants {
        match edge.route {
            Route::Broadcast => Wants::default(),
            _ => self.setups[self.chains[edge.to].nodes[0]].wants,
        }
    }

    /// The subtasks that subtask `sender` has a channel to, on one edge.
    pub(crate) fn receivers(&self, edge: &Edge, sender: usize) -> Range<usize> {
        let subtasks = self.chains[edge.to].parallelism;
        match edge.route {
            Route::Forward => sender % subtasks..sender % subtasks + 1,
            Route::Rebalance | Route::ByKey | Route::Broadcast => 0..subtasks,
        }
    }
}
