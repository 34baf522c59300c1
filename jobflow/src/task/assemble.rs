//! Building a task from the plan and the channels that its host has made.

use std::sync::Arc;

use super::chain::{Chain, Stage};
use super::exchange::Exchange;
use super::gate::Gate;
use super::mail::Mail;
use super::pace::Pace;
use super::{Ending, FlowRun, Head, Inlet, Outlet, Task};
use crate::connector::Subtask;
use crate::operator::{Context, Fatal, Operator};
use crate::plan::{Port, Route, Work};
use crate::shell::{Policy, Shell, guard};
use crate::time::Now;

/// One task's channels.
pub(crate) struct Wiring {
    pub(crate) chain: usize,
    pub(crate) subtask: usize,
    pub(crate) inlets: Vec<Box<dyn Inlet>>,
    /// For each edge that leaves the chain, a channel to each of its receivers.
    pub(crate) outlets: Vec<(usize, Vec<Box<dyn Outlet>>)>,
}

impl Task {
    /// Opens the operators' resources, so call it on the thread that will poll the task.
    pub(crate) fn new(flow: &Arc<FlowRun>, wiring: Wiring, now: Now) -> Result<Self, Ending> {
        let plan = &flow.plan;
        let nodes = &plan.chains[wiring.chain].nodes;
        let subtask = Subtask {
            index: wiring.subtask,
            count: plan.chains[wiring.chain].parallelism,
            waker: flow.wakers[wiring.subtask].clone(),
        };
        let mut stages: Vec<Stage> = Vec::new();
        let feed_next = |stages: &mut Vec<Stage>, port: Port| {
            let next = stages.len();
            if let Some(index) = nodes.iter().position(|&node| node == port.node) {
                let targets = &mut stages[index].targets;
                targets.resize(targets.len().max(port.index + 1), None);
                targets[port.index] = Some(next);
            }
        };
        for &index in nodes {
            let node = &plan.nodes[index];
            let operator = guard(|| Ok(instantiate(flow, index, &subtask)))
                .unwrap_or_else(|panic| Err(Fatal::Failed(panic)))
                .map_err(|fatal| Ending::of(fatal, Some(node.operator), Some(subtask.index)))?;
            if let [input] = node.inputs[..] {
                feed_next(&mut stages, input.from);
            }
            let cx = context(flow, index, &subtask, now);
            stages.push(Stage::new(index, operator, cx, !node.takes_partials));
        }
        let mut letter_stage = None;
        for (edge, outlets) in wiring.outlets {
            let edge = &plan.edges[edge];
            match edge.port {
                Some(port) => feed_next(&mut stages, port),
                None => letter_stage = Some(stages.len()),
            }
            let node = edge.port.map_or(nodes[0], |port| port.node);
            let exchange = Box::new(Exchange::new(edge.route, outlets, subtask.index));
            stages.push(Stage::new(
                node,
                exchange,
                context(flow, node, &subtask, now),
                false,
            ));
        }
        Ok(Task {
            flow: flow.clone(),
            head: match plan.nodes[nodes[0]].work {
                Work::Source(_) => Head::Source(Pace::new()),
                _ => Head::Gate(Gate::new(wiring.inlets)),
            },
            chain: Chain {
                flow: flow.clone(),
                stages,
                letter_stage,
                mail: Mail::new(flow.clone(), subtask.index),
            },
            flush_by: None,
        })
    }
}

fn instantiate(flow: &FlowRun, node: usize, subtask: &Subtask) -> Result<Box<dyn Operator>, Fatal> {
    match &flow.plan.nodes[node].work {
        Work::Source(source) => {
            let splits = flow.splits[node]
                .iter()
                .skip(subtask.index)
                .step_by(subtask.count);
            Ok(source.clone().operator(splits.cloned().collect()))
        }
        Work::Step(factory) => factory(),
        Work::Sink(sink) => Ok(sink.operator(subtask)?),
    }
}

fn context(flow: &FlowRun, node: usize, subtask: &Subtask, now: Now) -> Context {
    let plan = &flow.plan;
    let index = plan.nodes[node].operator;
    let operator = &plan.operators[index];
    let policy = Policy {
        operator: operator.on_error.clone(),
        fallback: plan.on_error,
    };
    let meter = flow.meters[node][subtask.index].clone();
    let shell = Shell::new(index, &operator.name, subtask.index, policy, meter, now);
    let routes_by_key = plan.edges.iter().any(|edge| {
        edge.route == Route::ByKey
            && edge.port.is_some_and(|port| port.node == node)
            && plan.chains[edge.to].parallelism > 1
    });
    Context::new(shell, subtask.clone(), routes_by_key)
}
