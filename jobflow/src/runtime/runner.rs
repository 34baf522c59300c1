//! Choosing how a job runs.

use std::marker::PhantomData;
use std::panic::Location;
use std::path::PathBuf;
use std::time::Duration;

use super::run::Flow;
use super::{Report, RestartStrategy, Run, Running, StartError, Supervision};
use crate::job::Job;
use crate::shell::ErrorBudget;
use crate::stream::Env;

/// Runs a job inside an application. A job binary calls [`main`](crate::main) instead.
///
/// ```
/// use jobflow::prelude::*;
///
/// #[derive(Job)]
/// struct Squares {
///     up_to: u64,
///     #[job(skip)]
///     results: Collect<u64>,
/// }
///
/// #[job_flow(Squares)]
/// fn square(env: &Env, job: &Squares) {
///     env.from_iter(1..=job.up_to).map(|n| n * n).sink(job.results.clone());
/// }
///
/// # let state = tempfile::tempdir()?;
/// let results = Collect::new();
/// let job = Squares { up_to: 3, results: results.clone() };
/// let report = Runner::new(job).parallelism(1).state(state.path()).run()?;
/// assert_eq!(report.outcome, Outcome::Finished);
/// assert_eq!(results.take(), [1, 4, 9]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a runner does nothing until `run` or `start` is called"]
pub struct Runner<J> {
    pub(crate) run: Run,
    job: PhantomData<fn() -> J>,
}

impl<J: Job> Runner<J> {
    /// A runner for the job's registered flows.
    ///
    /// So that closures can borrow from `job`, it is never dropped.
    pub fn new(job: J) -> Self {
        Runner {
            run: Run::new(J::INFO, Box::new(job)),
            job: PhantomData,
        }
    }

    /// How many subtasks an operator has unless it or its flow says otherwise. The default is the
    /// job's own `parallelism`, or else the number of cores.
    pub fn parallelism(mut self, subtasks: usize) -> Self {
        self.run.parallelism = Some(subtasks);
        self
    }

    /// The folder that keeps checkpoints and dead letters. The default is `.jobflow`. A run that was
    /// interrupted goes on from there, and two runs of a flow cannot use it at once.
    ///
    /// With the feature `s3` it may be `s3://BUCKET/PREFIX`, and so may a savepoint.
    pub fn state(mut self, folder: impl Into<PathBuf>) -> Self {
        self.run.state = folder.into();
        self
    }

    /// Whether sinks may replace an earlier run's output. By default they refuse to.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.run.overwrite = overwrite;
        self
    }

    /// How often each flow takes a checkpoint, by default every second. It is stretched so that they
    /// take at most a tenth of the time. With `None`, one is taken only when the flow stops or ends.
    pub fn checkpoint_interval(mut self, interval: impl Into<Option<Duration>>) -> Self {
        let shortest = Duration::from_millis(1);
        self.run.checkpoint_interval = interval.into().map(|interval| interval.max(shortest));
        self
    }

    /// Whether to discard an interrupted run and start anew. By default it is resumed.
    pub fn fresh(mut self, is_fresh: bool) -> Self {
        self.run.is_fresh = is_fresh;
        self
    }

    /// Starts from the savepoint in this folder. If a run that started from it was interrupted, that
    /// run is resumed.
    pub fn savepoint(mut self, folder: impl Into<PathBuf>) -> Self {
        self.run.savepoint = Some(folder.into());
        self
    }

    /// Gives up the state that was saved under this name, if it does not fit the program as it is
    /// now. By default the run is refused.
    pub fn drop_state(mut self, operator: impl Into<String>) -> Self {
        self.run.dropped_states.push(operator.into());
        self
    }

    /// How long a flow may take to stop, by default 25 seconds.
    pub fn stop_deadline(mut self, deadline: Duration) -> Self {
        self.run.stop_deadline = deadline;
        self
    }

    /// How long one call of a closure may take, by default a minute, unless its operator has a
    /// [limit of its own](crate::Stream::time_limit). An operator that passes it is named on stderr
    /// and in [`FlowReport::overdue`](super::FlowReport::overdue). The call goes on.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.run.time_limit = limit;
        self
    }

    /// When a flow that has failed is restarted, unless the flow has a strategy of its own.
    pub fn restart(mut self, strategy: RestartStrategy) -> Self {
        self.run.restart = Some(strategy);
        self
    }

    /// Which flows are restarted when one fails.
    pub fn supervision(mut self, supervision: Supervision) -> Self {
        self.run.supervision = supervision;
        self
    }

    /// Stops a flow short of the dead letter that would pass this budget, unless the flow has a
    /// budget of its own.
    pub fn error_budget(mut self, budget: ErrorBudget) -> Self {
        self.run.error_budget = Some(budget);
        self
    }

    /// Lets this flow fail without failing the job.
    pub fn optional(mut self, flow: impl Into<String>) -> Self {
        self.run.optional.push(flow.into());
        self
    }

    /// Counts the records of this flow that take longer than `limit` from being read to the end of a
    /// stream. The [report](crate::FlowReport::sla) has the count.
    pub fn sla(mut self, flow: impl Into<String>, limit: Duration) -> Self {
        self.run.slas.push((flow.into(), limit));
        self
    }

    /// Runs this process's share of the job, together with the other processes of a cluster.
    /// [`parallelism`](Self::parallelism) is then for each process.
    ///
    /// The first process decides what the job starts from, and stopping it stops the job. Stopping
    /// another makes it leave after a checkpoint, and the rest wait for it. Each reports the whole job.
    #[cfg(feature = "cluster")]
    pub fn cluster(mut self, cluster: super::Cluster) -> Self {
        self.run.cluster = Some(cluster);
        self
    }

    /// Runs only this flow, and any others that are named in further calls.
    pub fn flow(mut self, name: impl Into<String>) -> Self {
        self.run.selected.push(name.into());
        self
    }

    /// Adds a flow that is not registered, such as one of several that are made at run time.
    #[track_caller]
    pub fn with_flow(
        mut self,
        name: impl Into<String>,
        build: impl Fn(&Env, &'static J) + Send + Sync + 'static,
    ) -> Self {
        let caller = Location::caller();
        self.run.flows.push(Flow {
            name: name.into(),
            place: format!("{}:{}", caller.file(), caller.line()),
            parallelism: None,
            on_error: None,
            restart: None,
            error_budget: None,
            build: Box::new(move |env, job| {
                build(
                    env,
                    job.downcast_ref()
                        .ok_or("the flow belongs to another job")?,
                );
                Ok(())
            }),
        });
        self
    }

    /// Runs the job to its end. A flow that fails is in the report, not an error.
    pub fn run(self) -> Result<Report, StartError> {
        Ok(self.start()?.wait())
    }

    /// Starts the job on threads of its own.
    pub fn start(self) -> Result<Running, StartError> {
        self.run.start()
    }
}
