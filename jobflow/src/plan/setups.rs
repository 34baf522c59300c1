//! Working out what each node must know about the rest of its flow.

use super::{Graph, Input, Node, PlanError, Route, TimeUse, Work};
use crate::operator::{Setup, Wants};

pub(super) fn derive(graph: &Graph) -> Result<Vec<Setup>, PlanError> {
    let setup = |(index, node): (usize, &Node)| Setup {
        node: index,
        options: graph.operators[node.operator].options,
        is_timed: graph.has_timed_input(node),
        sides: node.sides.clone(),
        ..Setup::default()
    };
    let mut setups: Vec<Setup> = graph.nodes.iter().enumerate().map(setup).collect();
    order_tables(graph, &mut setups)?;
    find_endless(graph, &mut setups);
    find_wants(graph, &mut setups);
    find_calls(graph, &mut setups);
    link_event_times(graph, &mut setups)?;
    Ok(setups)
}

fn sources_of(graph: &Graph, node: usize, passes: impl Fn(&Node, &Input) -> bool) -> Vec<usize> {
    let mut upstream = graph.upstream_of(node, passes);
    if graph.letters.is_some_and(|node| upstream.contains(&node)) {
        upstream = (0..graph.nodes.len()).collect();
    }
    upstream.retain(|&node| graph.is_source(node));
    upstream
}

fn is_main(_: &Node, input: &Input) -> bool {
    input.route != Route::Broadcast
}

fn tables_of(node: &Node) -> impl Iterator<Item = usize> {
    let tables = node.inputs.iter().filter(|input| !is_main(node, input));
    tables.map(|input| input.from.node)
}

/// Has the sources of each lookup's main input wait for its table.
fn order_tables(graph: &Graph, setups: &mut [Setup]) -> Result<(), PlanError> {
    // For each source, those that must be read before it.
    let mut awaited: Vec<Vec<usize>> = vec![Vec::new(); graph.nodes.len()];
    for (index, node) in graph.nodes.iter().enumerate() {
        for table in tables_of(node) {
            let mut feeding = sources_of(graph, table, |_, _| true);
            for &source in &feeding {
                setups[source].feeds_a_table = true;
            }
            feeding.extend(feeding.clone().iter().flat_map(|&source| &awaited[source]));
            let main = sources_of(graph, index, is_main);
            if main.iter().any(|source| feeding.contains(source)) {
                return Err(PlanError {
                    site: graph.operators[node.operator].site.clone(),
                    message: "this `lookup` waits for its table before its input is read, and the \
                              table needs that same input; give the table a source of its own"
                        .to_owned(),
                });
            }
            for (source, earlier) in awaited.iter_mut().enumerate() {
                if main.contains(&source) || earlier.iter().any(|other| main.contains(other)) {
                    earlier.extend(&feeding);
                    earlier.sort_unstable();
                    earlier.dedup();
                }
            }
            for earlier in graph.upstream_of(index, is_main).into_iter().chain(main) {
                setups[earlier].waits_for.push(index);
            }
        }
    }
    let mut feeds_output: Vec<bool> = graph.nodes.iter().map(|node| node.ports == 0).collect();
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        setups[index].feeds_only_tables = !feeds_output[index];
        for input in node.main_inputs() {
            feeds_output[input.from.node] |= feeds_output[index];
        }
    }
    Ok(())
}

/// An endless source that feeds only tables does not make their lookups endless: it is stopped.
fn find_endless(graph: &Graph, setups: &mut [Setup]) {
    let is_endless =
        |node: &Node| matches!(&node.work, Work::Source(source) if !source.is_bounded());
    let never_stops =
        |index: usize, node: &Node| is_endless(node) && !setups[index].feeds_only_tables;
    let flow_never_ends =
        (graph.nodes.iter().enumerate()).any(|(index, node)| never_stops(index, node));
    let running_on = graph.downstream_of(|index, node| {
        never_stops(index, node) || (flow_never_ends && graph.letters == Some(index))
    });
    for (index, node) in graph.nodes.iter().enumerate() {
        setups[index].is_endless = running_on[index]
            || is_endless(node)
            || (node.main_inputs()).any(|input| setups[input.from.node].is_endless);
    }
}

fn find_wants(graph: &Graph, setups: &mut [Setup]) {
    let mut wanted = vec![Wants::default(); graph.nodes.len()];
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        let wants = Wants {
            splits: node.time == TimeUse::Assigns || (node.keeps_splits() && wanted[index].splits),
            watermarks: setups[index].is_timed
                && match node.time {
                    TimeUse::Watches => true,
                    TimeUse::Passes => wanted[index].watermarks,
                    TimeUse::Assigns | TimeUse::Drops => false,
                },
        };
        setups[index].wants = wants;
        for input in node.main_inputs() {
            wanted[input.from.node].splits |= wants.splits;
            wanted[input.from.node].watermarks |= wants.watermarks;
        }
    }
}

fn find_calls(graph: &Graph, setups: &mut [Setup]) {
    let is_shuffle = |_, node: &Node| node.inputs.iter().any(|input| input.route == Route::ByKey);
    let is_shuffled = graph.downstream_of(is_shuffle);
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        setups[index].is_shuffled = is_shuffled[index];
        setups[index].leads_to_call |= node.calls_at_once.is_some();
        for input in node.main_inputs() {
            setups[input.from.node].leads_to_call |= setups[index].leads_to_call;
        }
    }
}

/// Tells each source about the `event_time`s that keep its splits' watermarks.
fn link_event_times(graph: &Graph, setups: &mut [Setup]) -> Result<(), PlanError> {
    for (index, node) in graph.nodes.iter().enumerate() {
        if node.time != TimeUse::Assigns {
            continue;
        }
        let passes = |reader: &Node, input: &Input| {
            is_main(reader, input) && (reader.keeps_splits() || std::ptr::eq(reader, node))
        };
        let mut sources = graph.upstream_of(index, passes);
        sources.retain(|&node| graph.is_source(node));
        if let Some(limit) = setups[index].options.idle_after {
            if sources.is_empty() {
                return Err(PlanError {
                    site: graph.operators[node.operator].site.clone(),
                    message: "`idle_after` watches a source's splits, and here their records have \
                              been mixed; move `event_time` before any keyed operator or `batch`"
                        .to_owned(),
                });
            }
            for &source in &sources {
                let (least, greatest) = setups[source].idle_after.unwrap_or((limit, limit));
                setups[source].idle_after = Some((least.min(limit), greatest.max(limit)));
            }
        }
        let is_first = sources.iter().all(|&source| !setups[source].shares_marks);
        if is_first && setups[index].gives_watermarks() {
            for node in sources.into_iter().chain([index]) {
                setups[node].shares_marks = true;
            }
        }
    }
    pace_sources(graph, setups);
    Ok(())
}

/// Sources keep pace where their watermarks meet. One that feeds a table never waits: the others
/// may be waiting for it.
fn pace_sources(graph: &Graph, setups: &mut [Setup]) {
    for (index, node) in graph.nodes.iter().enumerate() {
        if node.time == TimeUse::Watches {
            let mut meeting = sources_of(graph, index, is_main);
            meeting.retain(|&source| setups[source].shares_marks && !setups[source].feeds_a_table);
            for &source in &meeting {
                let paced_with = &mut setups[source].paced_with;
                paced_with.extend(&meeting);
                paced_with.sort_unstable();
                paced_with.dedup();
            }
        }
    }
}
