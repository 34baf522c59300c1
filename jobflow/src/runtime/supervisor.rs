//! One flow's life: its workers run, its sinks commit if all went well, and its connectors close.

use std::sync::Arc;
use std::thread;

use super::embedded::Worker;
use super::wiring::wire;
use crate::connector::ConnectorError;
use crate::operator::Fatal;
use crate::plan::{Plan, Work};
use crate::shell::{CapturePanics, guard};
use crate::task::{Ending, FlowRun};

/// As much as a main thread has, so that code which works there works in a closure.
const STACK_BYTES: usize = 8 << 20;

/// Closes a flow's sources and sinks when it is dropped.
pub(crate) struct Connectors(Vec<Work>);

impl Connectors {
    pub(super) fn of(plan: &Plan) -> Self {
        Connectors(plan.nodes.iter().map(|node| node.work.clone()).collect())
    }
}

impl Drop for Connectors {
    fn drop(&mut self) {
        for work in &self.0 {
            let close = || {
                match work {
                    Work::Source(source) => source.close(),
                    Work::Sink(sink) => sink.close(),
                    Work::Step(_) => {}
                }
                Ok(())
            };
            // The flow's outcome stands, and the other connectors must still be closed.
            let _ = guard(close);
        }
    }
}

pub(super) fn supervise(flow: &Arc<FlowRun>, workers: Vec<Worker>) {
    let _quiet = CapturePanics::start();
    thread::scope(|scope| {
        for (worker, wirings) in workers.into_iter().zip(wire(flow)) {
            let spawned = thread::Builder::new()
                .name(format!("{}-{}", flow.plan.flow, worker.index))
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, move || worker.run(flow, wirings));
            if let Err(error) = spawned {
                let error = ConnectorError::from(format!("cannot start a thread: {error}"));
                return flow.abort(Ending::of(error, None, None));
            }
        }
    });
    conclude(flow);
}

/// Called once the flow's tasks are gone.
pub(crate) fn conclude(flow: &FlowRun) {
    if flow.ending().is_none()
        && let Err(ending) = commit(flow)
    {
        flow.abort(ending);
    }
}

fn commit(flow: &FlowRun) -> Result<(), Ending> {
    for (index, node) in flow.plan.nodes.iter().enumerate() {
        if let Work::Sink(sink) = &node.work {
            guard(|| Ok(sink.commit(&flow.take_commits(index)).map_err(Fatal::from)))
                .unwrap_or_else(|panic| Err(Fatal::Failed(panic)))
                .map_err(|fatal| Ending::of(fatal, Some(node.operator), None))?;
        }
    }
    Ok(())
}
