//! Deciding how many subtasks each node has, and how records cross between unequal numbers.

use super::{Graph, Placement, Route, Work};

pub(super) fn assign(graph: &mut Graph, default: usize) -> Vec<usize> {
    keep_order(graph);
    let mut assigned: Vec<usize> = Vec::with_capacity(graph.nodes.len());
    for node in &mut graph.nodes {
        let chosen = graph.operators[node.operator].parallelism;
        let upstream = node.inputs.iter().map(|input| match input.route {
            Route::Forward => assigned[input.from.node],
            Route::Rebalance | Route::ByKey => default,
        });
        let upstream = upstream.max().unwrap_or(default);
        let subtasks = match (&node.work, node.placement) {
            (Work::Source(source), _) => chosen
                .unwrap_or(default)
                .min(source.max_parallelism().max(1)),
            (_, Placement::Spread) => chosen.unwrap_or(default),
            (_, Placement::Follow) => chosen.unwrap_or(upstream),
            (_, Placement::Attached) => upstream,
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

/// Spreading a stream over more subtasks loses its order. So the steps that lead to an operator
/// for which order matters follow their input, unless the user has said otherwise.
fn keep_order(graph: &mut Graph) {
    let mut feeds_order = vec![false; graph.nodes.len()];
    for (index, node) in graph.nodes.iter_mut().enumerate().rev() {
        if feeds_order[index] && node.placement == Placement::Spread {
            node.placement = Placement::Follow;
        }
        for input in &node.inputs {
            feeds_order[input.from.node] |= match input.route {
                Route::Forward => node.needs_order || feeds_order[index],
                Route::ByKey => node.needs_order,
                Route::Rebalance => false,
            };
        }
    }
}
