//! Building a task from the plan and the channels that its host has made.

use std::sync::Arc;

use super::chain::{Chain, Stage};
use super::exchange::Exchange;
use super::gate::{Channel, Gate};
use super::load::Timesheet;
use super::mail::Mail;
use super::pace::Pace;
use super::{Ending, FlowRun, Head, Inlet, Outlet, Task};
use crate::connector::Subtask;
use crate::logs;
use crate::operator::{Context, Fatal, Operator};
use crate::plan::{Port, Route, Work};
use crate::shell::{Counters, Policy, Shell, guard};
use crate::state::{Restore, Saved};
use crate::time::Now;

/// One task's channels.
pub(crate) struct Wiring {
    pub(crate) chain: usize,
    pub(crate) subtask: usize,
    /// Each with the edge that it belongs to.
    pub(crate) inlets: Vec<(usize, Box<dyn Inlet>)>,
    /// For each edge that leaves the chain, a channel to each of its receivers.
    pub(crate) outlets: Vec<(usize, Vec<Box<dyn Outlet>>)>,
}

impl Task {
    /// Opens the operators' resources, so call it on the thread that will poll the task.
    pub(crate) fn new(flow: &Arc<FlowRun>, wiring: Wiring, now: Now) -> Result<Self, Ending> {
        let plan = &flow.plan;
        let nodes = &plan.chains[wiring.chain].nodes;
        let subtask_of = |node: usize| Subtask {
            index: wiring.subtask,
            count: plan.chains[wiring.chain].parallelism,
            waker: flow.wakers[wiring.subtask].clone(),
            is_remote: plan.spread.process != 0,
            is_in_test: plan.is_in_test,
            operator: plan.nodes[node].operator,
            alerts: flow.alerts.clone(),
            meter: flow.meters[node][wiring.subtask].clone(),
        };
        let span_of = |node: usize| {
            let operator = &plan.operators[plan.nodes[node].operator].name;
            logs::operator_span(flow.job, &plan.flow, operator, wiring.subtask)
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
        let states = flow.take_states();
        Counters::discard();
        for &index in nodes {
            let (node, subtask) = (&plan.nodes[index], subtask_of(index));
            let parts = states.get(node.operator).map_or(&[][..], Vec::as_slice);
            let span = span_of(index);
            let operator =
                guard(|| Ok(span.in_scope(|| instantiate(flow, index, &subtask, parts))))
                    .unwrap_or_else(|panic| Err(Fatal::Failed(panic)))
                    .map_err(|fatal| Ending::of(fatal, Some(node.operator), Some(subtask.index)))?;
            subtask.meter.counters.collect();
            if let [input] = node.inputs[..] {
                feed_next(&mut stages, input.from);
            }
            let mut cx = context(flow, index, &subtask, now);
            cx.shell.counts_records = node.counts_records;
            cx.shell.watch = flow.watch_for(index, now);
            cx.wake_at = (!parts.is_empty()).then_some(now.instant);
            let mut stage = Stage::new(index, operator, cx, plan.setups[index].wants);
            stage.table = (node.inputs.iter()).position(|input| input.route == Route::Broadcast);
            stage.span = span;
            stage.ends_stream = node.ports == 0;
            stages.push(stage);
        }
        let mut letter_stage = None;
        for (edge, outlets) in wiring.outlets {
            let edge = &plan.edges[edge];
            match edge.port {
                Some(port) => feed_next(&mut stages, port),
                None => letter_stage = Some(stages.len()),
            }
            let node = edge.port.map_or(nodes[0], |port| port.node);
            let mut exchange =
                Exchange::new(edge.route, plan.nodes[node].copy, outlets, wiring.subtask);
            exchange.is_prompt = plan.leads_to_call(edge);
            let mut cx = context(flow, node, &subtask_of(node), now);
            cx.shell.counts_records = false;
            let mut stage = Stage::new(node, Box::new(exchange), cx, plan.wants_on(edge));
            stage.is_exchange = true;
            stages.push(stage);
        }
        let channel = |(edge, inlet): (usize, Box<dyn Inlet>)| Channel {
            inlet,
            input: plan.edges[edge].input,
            is_table: plan.edges[edge].route == Route::Broadcast,
        };
        let channels = wiring.inlets.into_iter().map(channel).collect();
        Ok(Task {
            flow: flow.clone(),
            head: match plan.nodes[nodes[0]].work {
                Work::Source(_) => Head::Source(Pace::new(plan.setups[nodes[0]].leads_to_call)),
                _ => Head::Gate(Gate::new(
                    channels,
                    &plan.setups[nodes[0]],
                    flow.board.clone(),
                )),
            },
            chain: Chain {
                flow: flow.clone(),
                stages,
                letter_stage,
                told_letter_stage: None,
                arrivals: Vec::new(),
                holdup: None,
                mail: Mail::new(flow.clone(), wiring.subtask),
            },
            flush_by: None,
            id: (wiring.chain, wiring.subtask),
            awaited_tables: plan.setups[nodes[0]].waits_for.clone(),
            barrier: (0, false),
            snapshot: None,
            has_last_snapshot: false,
            has_saved: false,
            timesheet: Timesheet::new(flow.loads[wiring.chain][wiring.subtask].clone()),
        })
    }
}

fn instantiate(
    flow: &FlowRun,
    node: usize,
    subtask: &Subtask,
    parts: &[Arc<Saved>],
) -> Result<Box<dyn Operator>, Fatal> {
    let setup = &flow.plan.setups[node];
    match &flow.plan.nodes[node].work {
        Work::Source(source) => {
            let splits = flow.splits[node]
                .iter()
                .skip(subtask.index)
                .step_by(subtask.count);
            Ok(source.clone().operator(splits.cloned().collect(), setup))
        }
        Work::Step(factory) => {
            let mut operator = factory(setup)?;
            if !parts.is_empty() {
                operator.restore(&Restore {
                    parts,
                    subtask: subtask.index,
                    subtasks: subtask.count,
                    most_per_group: usize::MAX,
                })?;
            }
            Ok(operator)
        }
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
        budget: flow.spending.clone(),
        masks_records: operator.masks_records,
    };
    let meter = subtask.meter.clone();
    let mut shell = Shell::new(index, &operator.name, subtask.index, policy, meter, now);
    shell.part = plan.part_of(node);
    let routes_by_key = plan.edges.iter().any(|edge| {
        edge.route == Route::ByKey
            && edge.port.is_some_and(|port| port.node == node)
            && plan.chains[edge.to].parallelism > 1
    });
    Context::new(shell, subtask.clone(), flow.board.clone(), routes_by_key)
}
