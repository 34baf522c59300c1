//! Finding mistakes in a flow's wiring, and naming its operators.

use std::collections::HashSet;

use super::{Graph, MAX_PARALLELISM, Node, Port, Work, setups};
use crate::operator::Setup;
use crate::shell::CodeSpan;

/// A flow is wired wrongly at `site`.
#[derive(Debug)]
pub(crate) struct PlanError {
    pub(crate) site: CodeSpan,
    pub(crate) message: String,
}

/// Returns each node's setup.
pub(super) fn check(graph: &mut Graph) -> Result<Vec<Setup>, PlanError> {
    if let Some(mistake) = graph.mistake.take() {
        return Err(mistake);
    }
    if let Some(site) = graph.unread_sides.drain(..).flatten().next() {
        let message = "nothing reads this side output; call `side_output` with it on the stream \
                       that `process` gives";
        let message = message.to_owned();
        return Err(PlanError { site, message });
    }
    name_operators(graph)?;
    let setups = setups::derive(graph)?;
    let inputs = graph.nodes.iter().flat_map(|node| &node.inputs);
    let read: HashSet<Port> = inputs.map(|input| input.from).collect();
    for ((index, node), setup) in graph.nodes.iter().enumerate().zip(&setups) {
        let operator = &graph.operators[node.operator];
        let kind = operator.kind;
        let is_unread = |port: usize| {
            !read.contains(&Port {
                node: index,
                index: port,
            })
        };
        let is_unused = (0..node.ports).any(is_unread) || (node.ports == 0 && kind == "clone");
        let message = if is_unused && node.copy.is_some() {
            "no `lookup` reads this table".to_owned()
        } else if is_unused {
            format!(
                "the records of this `{kind}` go nowhere; end the stream with `sink`, `print` or `for_each`"
            )
        } else if node.needs_end && setup.is_endless {
            format!(
                "`{kind}` gives its result when the input ends, and this input never does; \
                 put a `window` before it"
            )
        } else if kind == "dedup" && setup.is_endless && operator.options.state_ttl.is_none() {
            "this input never ends, so `dedup` would keep ever more keys; say how long to keep \
             each with `.state_ttl(..)`"
                .to_owned()
        } else if let Some(mistake) = parallelism_mistake(node, operator.parallelism) {
            mistake
        } else {
            continue;
        };
        let site = operator.site.clone();
        return Err(PlanError { site, message });
    }
    Ok(setups)
}

fn parallelism_mistake(node: &Node, wanted: Option<usize>) -> Option<String> {
    let wanted = wanted?;
    if !(1..=MAX_PARALLELISM).contains(&wanted) {
        return Some(format!(
            "parallelism must be from 1 to {MAX_PARALLELISM}, not {wanted}"
        ));
    }
    match &node.work {
        Work::Source(source) if wanted > source.max_parallelism() => Some(format!(
            "this source cannot be read by {wanted} subtasks, only by {}; set the parallelism of \
             the operator after it",
            source.max_parallelism()
        )),
        _ => None,
    }
}

/// An operator with no name is called by its kind: `map`, then `map#2`.
fn name_operators(graph: &mut Graph) -> Result<(), PlanError> {
    let mut taken = HashSet::new();
    for operator in graph
        .operators
        .iter()
        .filter(|operator| !operator.name.is_empty())
    {
        if !taken.insert(operator.name.clone()) {
            return Err(PlanError {
                site: operator.site.clone(),
                message: format!("two operators are named `{}`; rename one", operator.name),
            });
        }
    }
    for operator in graph
        .operators
        .iter_mut()
        .filter(|operator| operator.name.is_empty())
    {
        operator.name = operator.kind.to_owned();
        for number in 2.. {
            if taken.insert(operator.name.clone()) {
                break;
            }
            operator.name = format!("{}#{number}", operator.kind);
        }
    }
    Ok(())
}
