//! Deciding how many subtasks each node has, and how records cross between unequal numbers.

use super::{Defaults, Graph, Placement, Route, TimeUse, Work};
use crate::operator::Setup;

pub(super) fn assign(graph: &mut Graph, setups: &[Setup], defaults: Defaults) -> Vec<usize> {
    let default = defaults.parallelism;
    keep_order(graph, setups);
    let mut assigned: Vec<usize> = Vec::with_capacity(graph.nodes.len());
    for node in &mut graph.nodes {
        let chosen = graph.operators[node.operator].parallelism;
        let upstream = node.main_inputs().map(|input| match input.route {
            Route::Forward => assigned[input.from.node],
            _ => default,
        });
        let upstream = upstream.max().unwrap_or(default);
        let subtasks = match (&node.work, node.placement) {
            (Work::Source(source), _)
                if source.prefers_one_subtask() || (node.needs_order && source.has_order()) =>
            {
                chosen.unwrap_or(1)
            }
            (Work::Source(source), _) => chosen
                .unwrap_or(default)
                .min(source.max_parallelism().max(1)),
            (_, Placement::Spread) => chosen.unwrap_or(default),
            (_, Placement::Follow) => chosen.unwrap_or(upstream),
            (_, Placement::Attached) => upstream,
            (_, Placement::Single) => 1,
        };
        let subtasks = match (&node.work, node.calls_at_once) {
            (Work::Sink(sink), _) => subtasks.min(sink.max_parallelism().max(1)),
            // Each process that makes calls needs a share of them.
            (_, Some(calls)) if calls < defaults.spread.processes => subtasks.min(calls.max(1)),
            _ => subtasks,
        };
        let follows = node.placement != Placement::Spread && subtasks == upstream;
        for input in &mut node.inputs {
            let senders = assigned[input.from.node];
            if input.route == Route::Forward && !follows && !senders.is_multiple_of(subtasks) {
                input.route = Route::Rebalance;
            }
        }
        assigned.push(subtasks);
    }
    assigned
}

/// How much of a stream's order matters further on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    None,
    /// Watermarks are made from it.
    WithinSplits,
    Whole,
}

/// Spreading a stream over more subtasks loses its order. So the steps that lead to an operator
/// for which order matters follow their input, unless the user has said otherwise.
fn keep_order(graph: &mut Graph, setups: &[Setup]) {
    let mut feeds = vec![Order::None; graph.nodes.len()];
    for (index, node) in graph.nodes.iter_mut().enumerate().rev() {
        if feeds[index] > Order::None && node.placement == Placement::Spread {
            node.placement = Placement::Follow;
        }
        node.needs_order |= node.inputs.is_empty() && feeds[index] == Order::Whole;
        let own = match node.time {
            _ if node.needs_order => Order::Whole,
            TimeUse::Assigns if setups[index].gives_watermarks() => Order::WithinSplits,
            _ => Order::None,
        };
        for input in &node.inputs {
            let needed = match input.route {
                Route::Forward => own.max(feeds[index]),
                Route::ByKey => own,
                Route::Rebalance | Route::Broadcast => Order::None,
            };
            feeds[input.from.node] = needed.max(feeds[input.from.node]);
        }
    }
}
