//! What the engine measures of a flow at work, and the health that follows from it.

#[cfg(feature = "cluster")]
mod cluster;
mod counters;
mod health;
mod measures;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use jobflow::prelude::*;
use jobflow::{FlowReport, Running};
use jobflow_tests::{Blank, wait_until};
use tempfile::TempDir;

#[derive(Debug, thiserror::Error, DomainError)]
#[error("the service is down")]
#[domain(wait)]
struct Down;

/// A service that is down until the test says otherwise.
#[derive(Clone, Default)]
struct Service(Arc<AtomicBool>);

impl Service {
    fn come_up(&self) {
        self.0.store(true, SeqCst);
    }

    fn ask(&self) -> Result<(), Down> {
        self.0.load(SeqCst).then_some(()).ok_or(Down)
    }

    fn wait(&self) {
        wait_until(|| self.ask().is_ok());
    }
}

fn runner(state: &TempDir, flow: impl Fn(&Env) + Send + Sync + 'static) -> Runner<Blank> {
    Runner::new(Blank)
        .with_flow("flow", move |env, _| flow(env))
        .state(state.path())
        .parallelism(1)
        .time_limit(millis(80))
}

/// The first report of which it is so.
#[track_caller]
fn once(job: &Running, is_so: impl Fn(&FlowReport) -> bool) -> FlowReport {
    let mut found = None;
    wait_until(|| {
        found = job.report().flows.pop().filter(&is_so);
        found.is_some()
    });
    found.unwrap()
}

fn says(flow: &FlowReport, words: &str) -> bool {
    let reason = flow.health.reason.as_ref();
    !flow.health.is_healthy && reason.is_some_and(|reason| reason.contains(words))
}

fn counters<'a>(flow: &'a FlowReport, operator: &str) -> Vec<(&'a str, u64)> {
    let counters = flow.operator(operator).unwrap().counters.iter();
    counters.map(|(name, &count)| (&**name, count)).collect()
}
