//! Checking every flow's inputs and outputs, and only then starting any.

use std::sync::Arc;
use std::task::Waker;

use super::embedded::Worker;
use super::runner::Run;
use super::supervisor::Connectors;
use super::{Running, StartError};
use crate::connector::{ConnectorError, SinkStart};
use crate::letters::{LetterStore, start_run};
use crate::operator::Fatal;
use crate::operator::source::Split;
use crate::plan::{Plan, Work};
use crate::shell::{Failure, Kind, guard};
use crate::task::FlowRun;

pub(super) fn launch(run: &Run, plans: Vec<Plan>) -> Result<Running, StartError> {
    let flows = prepare(run, plans, |count| {
        let workers: Vec<Worker> = (0..count).map(Worker::new).collect();
        let wakers = workers.iter().map(Worker::waker).collect();
        (workers, wakers)
    })?;
    Running::start(run.info.name, flows)
}

/// Readies flows for any host. `workers` makes that many of its workers, and their wakers.
pub(crate) fn prepare<W>(
    run: &Run,
    plans: Vec<Plan>,
    workers: impl Fn(usize) -> (W, Vec<Waker>),
) -> Result<Vec<(Arc<FlowRun>, W, Connectors)>, StartError> {
    let connectors: Vec<Connectors> = plans.iter().map(Connectors::of).collect();
    // Inputs first, so that a mistyped path leaves no output folder behind.
    let splits = plans
        .iter()
        .map(find_splits)
        .collect::<Result<Vec<_>, _>>()?;
    let start = SinkStart {
        overwrite: run.overwrite,
    };
    plans
        .iter()
        .try_for_each(|plan| start_sinks(plan, &start))?;
    let store = LetterStore::new(&run.state, run.info.name);
    let mut flows = Vec::new();
    for ((plan, splits), connectors) in plans.into_iter().zip(splits).zip(connectors) {
        let letters = start_run(&store, &plan.flow)?;
        let (workers, wakers) = workers(plan.workers());
        let flow = FlowRun::new(run.info.name, plan, splits, letters, wakers);
        flows.push((Arc::new(flow), workers, connectors));
    }
    Ok(flows)
}

fn find_splits(plan: &Plan) -> Result<Vec<Vec<Split>>, StartError> {
    let of_node = |node: usize| match &plan.nodes[node].work {
        Work::Source(source) => ask(plan, node, || source.splits(plan.parallelism_of(node))),
        _ => Ok(Vec::new()),
    };
    (0..plan.nodes.len()).map(of_node).collect()
}

fn start_sinks(plan: &Plan, start: &SinkStart) -> Result<(), StartError> {
    for (index, node) in plan.nodes.iter().enumerate() {
        if let Work::Sink(sink) = &node.work {
            ask(plan, index, || sink.start(start))?;
        }
    }
    Ok(())
}

fn ask<R>(
    plan: &Plan,
    node: usize,
    call: impl FnOnce() -> Result<R, ConnectorError>,
) -> Result<R, StartError> {
    let call = || {
        call().map_err(|error| match error.into() {
            Fatal::Failed(failure) => failure,
            Fatal::Closed => Failure::of_kind(Kind::Infrastructure, "the output is closed"),
        })
    };
    guard(call).map_err(|failure| StartError::Connector {
        flow: plan.flow.clone(),
        site: Box::new(plan.operators[plan.nodes[node].operator].site.clone()),
        failure: Box::new(failure.describe()),
    })
}
