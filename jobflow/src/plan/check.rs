//! Finding mistakes in a flow's wiring, and naming its operators.

use std::collections::HashSet;

use super::{Graph, MAX_PARALLELISM, Node, Work};
use crate::shell::CodeSpan;

/// A flow is wired wrongly at `site`.
#[derive(Debug)]
pub(crate) struct PlanError {
    pub(crate) site: CodeSpan,
    pub(crate) message: String,
}

pub(super) fn check(graph: &mut Graph) -> Result<(), PlanError> {
    if let Some(mistake) = graph.mistake.take() {
        return Err(mistake);
    }
    name_operators(graph)?;
    let endless = endless_nodes(graph);
    let inputs = graph.nodes.iter().flat_map(|node| &node.inputs);
    let read: HashSet<usize> = inputs.map(|input| input.from.node).collect();
    for (index, node) in graph.nodes.iter().enumerate() {
        let operator = &graph.operators[node.operator];
        let kind = operator.kind;
        let is_terminal = node.ports == 0 && kind != "clone";
        let message = if !is_terminal && !read.contains(&index) {
            format!(
                "the records of this `{kind}` go nowhere; end the stream with `sink`, `print` or `for_each`"
            )
        } else if node.needs_end && endless[index] {
            format!(
                "`{kind}` gives its result when the input ends, and this input never does; \
                 put a `window` before it"
            )
        } else if let Some(mistake) = parallelism_mistake(node, operator.parallelism) {
            mistake
        } else {
            continue;
        };
        let site = operator.site.clone();
        return Err(PlanError { site, message });
    }
    Ok(())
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

fn endless_nodes(graph: &Graph) -> Vec<bool> {
    let is_endless =
        |node: &Node| matches!(&node.work, Work::Source(source) if !source.is_bounded());
    let letters_are_endless = graph.nodes.iter().any(is_endless);
    graph.downstream_of(|index, node| {
        is_endless(node) || (letters_are_endless && graph.letters == Some(index))
    })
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
