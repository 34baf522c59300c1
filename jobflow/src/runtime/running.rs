//! A job while it runs.

use std::convert::Infallible;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};

#[cfg(feature = "cluster")]
use super::cluster::{self, Cluster, Door, Follower};
use super::supervisor::{JobRun, Slot, Status, Supervisor};
use super::worker::Worker;
use super::{Connectors, History, Home, Opening, Report, Run, Shelf, StartError, watchdog};
use crate::checkpoint::CheckpointError;
use crate::plan::Plan;
use crate::shell::CapturePanics;
use crate::threads;

/// A job that has been started. Dropping this stops the job and waits for it.
#[must_use = "dropping this stops the job; call `wait` to let it finish"]
pub struct Running {
    pub(super) job: Arc<dyn Steering>,
    /// Nothing is sent: it disconnects when the last flow is over.
    over: Receiver<Infallible>,
    #[cfg(feature = "ui")]
    pub(super) frontend: Option<Box<dyn super::Frontend>>,
}

/// A job as one of its processes sees it.
pub(crate) trait Steering: Send + Sync {
    fn run(&self) -> &Run;
    fn report(&self) -> Report;
    fn stop(&self);
    /// Whether this process has been told to.
    #[cfg(feature = "cli")]
    fn is_stopping(&self) -> bool;
    /// Returns whether there is such a flow.
    fn set_paused(&self, flow: &str, is_paused: bool) -> bool;

    /// Stops all of its processes. Returns whether the request could be passed on.
    #[cfg(feature = "ui")]
    fn stop_everywhere(&self) -> bool {
        self.stop();
        true
    }

    fn save(&self, folder: &Path) -> Result<(), CheckpointError> {
        let (root, job) = (&self.run().state, self.run().info.name);
        let flows = self.report().flows.into_iter();
        let flows: Vec<String> = flows.map(|flow| flow.name).collect();
        Shelf { root, job }.save(&flows, folder).map(drop)
    }
}

impl Running {
    fn new(job: Arc<dyn Steering>, over: Receiver<Infallible>) -> Self {
        Running {
            job,
            over,
            #[cfg(feature = "ui")]
            frontend: None,
        }
    }

    #[cfg(feature = "cluster")]
    pub(super) fn start_in_cluster(mut run: Run, cluster: &Cluster) -> Result<Self, StartError> {
        run.spread = cluster.spread().map_err(StartError::Cluster)?;
        let plans = run.plans()?;
        let door = Door::open(cluster, &run, &plans)?;
        if run.spread.process == 0 {
            run.door = Some(door);
            return Running::start(run, plans);
        }
        let (alive, over) = bounded(0);
        let job = Follower::start(run, &plans, door, alive).map_err(StartError::Thread)?;
        Ok(Running::new(job, over))
    }

    pub(super) fn start(run: Run, plans: Vec<Plan>) -> Result<Self, StartError> {
        threads::run_apart(|| Running::launch(run, plans)).map_err(StartError::Thread)?
    }

    fn launch(run: Run, plans: Vec<Plan>) -> Result<Self, StartError> {
        let _quiet = CapturePanics::start();
        let started = Instant::now();
        let homes = Home::claim_all(&run, &plans)?;
        let connectors: Vec<Connectors> = plans.iter().map(Connectors::of).collect();
        let openings = Opening::all(&run, plans, &homes)?;
        let (mut flows, mut supervisors) = (Vec::new(), Vec::new());
        for (opening, (connectors, home)) in
            openings.into_iter().zip(connectors.into_iter().zip(homes))
        {
            let (workers, wakers) = Worker::team(opening.workers());
            let history = History::default();
            let attempt = opening.open(&run, &home, &history, wakers)?;
            let (index, flow) = (flows.len(), attempt.flow.clone());
            home.note_followers(&run, &flow.plan.flow)?;
            flows.push(Slot {
                history,
                is_optional: run.is_optional(&flow.plan.flow),
                can_restart: attempt
                    .coordinator
                    .can_restart(run.restart_strategy(&flow.plan.flow).is_some()),
                status: Mutex::new(Status { flow, end: None }),
            });
            supervisors.push(Supervisor {
                index,
                attempt,
                workers,
                connectors,
                home,
            });
        }
        run.witness.inspect(|witness| witness.begin());
        let job = Arc::new(JobRun {
            run,
            flows,
            started,
            is_stopping: Mutex::default(),
            stop_requested: Default::default(),
        });
        let (alive, over) = bounded(0);
        let (watched, end) = (job.clone(), over.clone());
        let watch = move || {
            let flows = watched.flows.iter();
            let attempts = || {
                flows
                    .clone()
                    .map(|slot| (slot.flow(), slot.history.clone()))
                    .collect()
            };
            watchdog::watch(&watched.run, &attempts, &end);
        };
        let watchdog = thread::Builder::new().name("watchdog".to_owned());
        watchdog.spawn(watch).map_err(StartError::Thread)?;
        #[cfg(feature = "cluster")]
        let over = match &job.run.door {
            Some(door) => cluster::lead(job.clone(), door, over).map_err(StartError::Thread)?,
            None => over,
        };
        let running = Running::new(job.clone(), over);
        let spawned = supervisors.into_iter().try_for_each(|supervisor| {
            let (job, alive) = (job.clone(), alive.clone());
            let thread = threads::for_user_code(&supervisor.attempt.flow.plan.flow);
            let body = move || {
                let _alive = alive;
                let _quiet = CapturePanics::start();
                supervisor.supervise(&job);
            };
            thread.spawn(body).map(drop)
        });
        drop(alive);
        spawned.map(|()| running).map_err(StartError::Thread)
    }

    pub(super) fn run(&self) -> &Run {
        self.job.run()
    }

    #[cfg(feature = "cli")]
    pub(crate) fn is_stopping(&self) -> bool {
        self.job.is_stopping()
    }

    /// The job as it stands now.
    pub fn report(&self) -> Report {
        self.job.report()
    }

    /// Stops the sources. The records that they have read still flow on, and a last checkpoint is
    /// taken, from which the next run goes on. No window fires early, and results that wait for the
    /// end of the input are not emitted.
    ///
    /// A flow that is not done by the [deadline](super::Runner::stop_deadline) fails.
    pub fn stop(&self) {
        self.job.stop();
    }

    /// Copies each flow's latest checkpoint into a new or empty folder, as a
    /// [savepoint](super::Runner::savepoint). The job goes on. It is an error if a flow has taken no
    /// checkpoint yet.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<(), CheckpointError> {
        self.job.save(folder.as_ref())
    }

    /// Stops reading a flow's sources until [`resume`](Self::resume). What they have read still
    /// flows on, and timers and checkpoints go on. Returns whether the job runs such a flow.
    #[must_use = "the name may be wrong"]
    pub fn pause(&self, flow: &str) -> bool {
        self.job.set_paused(flow, true)
    }

    /// Ends a [`pause`](Self::pause). Returns whether the job runs such a flow.
    #[must_use = "the name may be wrong"]
    pub fn resume(&self, flow: &str) -> bool {
        self.job.set_paused(flow, false)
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
