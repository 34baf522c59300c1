//! What `plan` shows of a flow. Nothing else in the command line reads a [`Plan`].

use crate::cli::text;
use crate::plan::{self, Plan, Route, Work};

/// Its text is escaped for a terminal.
pub(super) struct Outline {
    pub(super) flow: String,
    pub(super) threads: usize,
    pub(super) steps: Vec<Step>,
    pub(super) chains: Vec<Chain>,
}

/// An operator, or the part of one that is on one side of a shuffle.
pub(super) struct Step {
    pub(super) name: String,
    /// What the name leaves unsaid: the kind, the part, what a connector reads or writes.
    pub(super) details: Vec<String>,
    pub(super) site: String,
    /// The step that feeds it within its chain.
    pub(super) after: Option<usize>,
}

pub(super) struct Chain {
    pub(super) subtasks: usize,
    pub(super) steps: Vec<usize>,
    pub(super) inputs: Vec<Link>,
}

/// Records that come from another chain.
pub(super) struct Link {
    pub(super) chain: usize,
    /// `None` for dead letters, which come from the whole chain.
    pub(super) step: Option<usize>,
    pub(super) how: &'static str,
}

impl Outline {
    pub(super) fn of(plan: &Plan) -> Self {
        let chain = |(index, chain): (usize, &plan::Chain)| {
            let inputs = plan.edges.iter().filter(|edge| edge.to == index);
            Chain {
                subtasks: chain.parallelism,
                steps: chain.nodes.clone(),
                inputs: inputs.map(link).collect(),
            }
        };
        Outline {
            flow: plan.flow.clone(),
            threads: plan.workers(),
            steps: (0..plan.nodes.len()).map(|node| step(plan, node)).collect(),
            chains: plan.chains.iter().enumerate().map(chain).collect(),
        }
    }
}

fn step(plan: &Plan, index: usize) -> Step {
    let node = &plan.nodes[index];
    let operator = &plan.operators[node.operator];
    let is_named = operator.name.split('#').next() != Some(operator.kind);
    let detail = match &node.work {
        Work::Source(source) => Some(source.describe()),
        Work::Sink(sink) => Some(sink.describe()),
        Work::Step(_) => node.part.map(str::to_owned),
    };
    let kind = is_named.then(|| operator.kind.to_owned());
    let starts_chain = plan.chains.iter().any(|chain| chain.nodes[0] == index);
    let input = node.inputs.first().filter(|_| !starts_chain);
    Step {
        name: text::line(&operator.name),
        details: kind.into_iter().chain(detail).map(text::line).collect(),
        site: text::line(&operator.site),
        after: input.map(|input| input.from.node),
    }
}

fn link(edge: &plan::Edge) -> Link {
    Link {
        chain: edge.from,
        step: edge.port.map(|port| port.node),
        how: match edge.route {
            _ if edge.port.is_none() => "dead letters",
            Route::Forward => "forward",
            Route::Rebalance => "rebalance",
            Route::ByKey => "shuffle by key",
            Route::Broadcast => "broadcast",
        },
    }
}
