//! Cutting a graph into chains.

use super::{Chain, Edge, Graph, Route};

pub(super) fn cut(graph: &Graph, parallelism: &[usize]) -> (Vec<Chain>, Vec<Edge>) {
    let mut chains: Vec<Chain> = Vec::new();
    let mut edges = Vec::new();
    let mut chain_of: Vec<usize> = Vec::with_capacity(graph.nodes.len());
    for (index, node) in graph.nodes.iter().enumerate() {
        if let [input] = node.inputs[..]
            && input.route == Route::Forward
            && parallelism[input.from.node] == parallelism[index]
        {
            let chain = chain_of[input.from.node];
            chains[chain].nodes.push(index);
            chain_of.push(chain);
            continue;
        }
        edges.extend(node.inputs.iter().enumerate().map(|(place, input)| Edge {
            port: Some(input.from),
            from: chain_of[input.from.node],
            to: chains.len(),
            input: place,
            route: input.route,
        }));
        chain_of.push(chains.len());
        chains.push(Chain {
            nodes: vec![index],
            parallelism: parallelism[index],
        });
    }
    if let Some(letters) = graph.letters {
        // Letters from the branch that reads them would go round for ever.
        let on_branch = graph.downstream_of(|index, _| index == letters);
        let senders = (0..chains.len()).filter(|&chain| !on_branch[chains[chain].nodes[0]]);
        edges.extend(senders.map(|from| Edge {
            port: None,
            from,
            to: chain_of[letters],
            input: 0,
            route: Route::Forward,
        }));
    }
    (chains, edges)
}
