//! A job while it runs.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};

use super::embedded::Worker;
use super::supervisor::{Connectors, supervise};
use super::{FlowReport, Report, StartError};
use crate::task::{Ending, FlowRun};

/// A job that has been started. Dropping this stops the job and waits for it.
#[must_use = "dropping this stops the job; call `wait` to let it finish"]
pub struct Running {
    job: &'static str,
    flows: Arc<[Flow]>,
    /// Nothing is sent: it disconnects when the last flow is over.
    over: Receiver<Infallible>,
}

struct Flow {
    run: Arc<FlowRun>,
    started: Instant,
    /// How long it ran and how it ended, once it is over.
    end: OnceLock<(Duration, Option<Ending>)>,
}

impl Running {
    pub(super) fn start(
        job: &'static str,
        flows: Vec<(Arc<FlowRun>, Vec<Worker>, Connectors)>,
    ) -> Result<Self, StartError> {
        let started = Instant::now();
        let (alive, over) = bounded(0);
        let flow_of = |run: &Arc<FlowRun>| Flow {
            run: run.clone(),
            started,
            end: OnceLock::new(),
        };
        let running = Running {
            job,
            flows: flows.iter().map(|(run, ..)| flow_of(run)).collect(),
            over,
        };
        let spawned =
            flows
                .into_iter()
                .enumerate()
                .try_for_each(|(index, (run, workers, connectors))| {
                    let (all, alive) = (running.flows.clone(), alive.clone());
                    let thread = thread::Builder::new().name(run.plan.flow.clone());
                    let body = move || {
                        let _alive = alive;
                        supervise(&run, workers);
                        drop(connectors);
                        let ending = run.ending();
                        if matches!(ending, Some(Ending::Closed)) {
                            all.iter().for_each(|flow| flow.run.abort(Ending::Closed));
                        }
                        all[index].end.get_or_init(|| (started.elapsed(), ending));
                    };
                    thread.spawn(body).map(drop)
                });
        drop(alive);
        spawned.map(|()| running).map_err(StartError::Thread)
    }

    /// The job as it stands now.
    pub fn report(&self) -> Report {
        let of_flow = |flow: &Flow| match flow.end.get() {
            Some((time, ending)) => FlowReport::ended(&flow.run, *time, ending.as_ref()),
            None => FlowReport::running(&flow.run, flow.started.elapsed()),
        };
        Report::new(self.job, self.flows.iter().map(of_flow).collect())
    }

    /// Stops the sources. The records that they have read still flow on, but results that wait for
    /// the end of the input are not emitted, and sinks commit nothing more.
    pub fn stop(&self) {
        self.flows
            .iter()
            .for_each(|flow| flow.run.halt(Ending::Stopped));
    }

    /// Waits for at most `timeout`, and returns whether the job is over.
    pub fn wait_for(&self, timeout: Duration) -> bool {
        self.over.recv_timeout(timeout) == Err(RecvTimeoutError::Disconnected)
    }

    /// Waits until every flow is over.
    pub fn wait(self) -> Report {
        let Err(_) = self.over.recv();
        self.report()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
        let Err(_) = self.over.recv();
    }
}
