//! Choosing how a job runs, and turning its flows into plans.

use std::any::Any;
use std::marker::PhantomData;
use std::num::NonZero;
use std::panic::Location;
use std::path::PathBuf;
use std::thread;

use super::{Report, Running, StartError, launch};
use crate::job::{FlowEntry, Job, JobInfo};
use crate::plan::{Defaults, MAX_PARALLELISM, Plan};
use crate::shell::{CapturePanics, Directive, Failure, guard};
use crate::stream::Env;

pub(crate) const DEFAULT_STATE: &str = ".jobflow";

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

/// A runner with the job's type erased.
pub(crate) struct Run {
    pub(crate) info: &'static JobInfo,
    pub(crate) selected: Vec<String>,
    pub(crate) parallelism: Option<usize>,
    pub(crate) state: PathBuf,
    pub(crate) overwrite: bool,
    job: &'static AnyJob,
    flows: Vec<Flow>,
}

type AnyJob = dyn Any + Send + Sync;
type Build = dyn Fn(&Env, &'static AnyJob) -> Result<(), Failure> + Send + Sync;

struct Flow {
    name: String,
    place: String,
    parallelism: Option<usize>,
    on_error: Option<Directive>,
    build: Box<Build>,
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

    /// The folder that keeps dead letters. The default is `.jobflow`.
    pub fn state(mut self, folder: impl Into<PathBuf>) -> Self {
        self.run.state = folder.into();
        self
    }

    /// Whether sinks may replace an earlier run's output. By default they refuse to.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.run.overwrite = overwrite;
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

impl Run {
    pub(crate) fn new(info: &'static JobInfo, job: Box<AnyJob>) -> Self {
        let job: &'static AnyJob = Box::leak(job);
        let flows = FlowEntry::of_job((*job).type_id())
            .into_iter()
            .map(|entry| Flow {
                name: entry.name.to_owned(),
                place: format!("{}:{}", entry.file, entry.line),
                parallelism: entry.parallelism,
                on_error: entry.on_error,
                build: Box::new(entry.build),
            });
        Run {
            info,
            selected: Vec::new(),
            parallelism: None,
            state: PathBuf::from(DEFAULT_STATE),
            overwrite: false,
            job,
            flows: flows.collect(),
        }
    }

    pub(crate) fn start(self) -> Result<Running, StartError> {
        let _quiet = CapturePanics::start();
        launch::launch(&self, self.plans()?)
    }

    /// Builds and checks the selected flows. It opens no source or sink.
    pub(crate) fn plans(&self) -> Result<Vec<Plan>, StartError> {
        self.check_names()?;
        let is_selected =
            |flow: &&Flow| self.selected.is_empty() || self.selected.contains(&flow.name);
        self.flows
            .iter()
            .filter(is_selected)
            .map(|flow| self.plan(flow))
            .collect()
    }

    fn check_names(&self) -> Result<(), StartError> {
        if self.flows.is_empty() {
            return Err(StartError::NoFlows {
                job: self.info.name,
            });
        }
        for (index, flow) in self.flows.iter().enumerate() {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
            if flow.name.is_empty() || !flow.name.chars().all(is_plain) {
                return Err(StartError::FlowName(flow.name.clone()));
            }
            if let Some(first) = self.flows[..index]
                .iter()
                .find(|other| other.name == flow.name)
            {
                return Err(StartError::DuplicateFlow {
                    name: flow.name.clone(),
                    first: first.place.clone(),
                    second: flow.place.clone(),
                });
            }
        }
        let known: Vec<String> = self.flows.iter().map(|flow| flow.name.clone()).collect();
        match self
            .selected
            .iter()
            .find(|name| !known.contains(name))
            .cloned()
        {
            Some(name) => Err(StartError::UnknownFlow { name, known }),
            None => Ok(()),
        }
    }

    fn plan(&self, flow: &Flow) -> Result<Plan, StartError> {
        let cores = || {
            thread::available_parallelism()
                .map_or(1, NonZero::get)
                .min(MAX_PARALLELISM)
        };
        let chosen = flow
            .parallelism
            .or(self.parallelism)
            .or(self.info.parallelism);
        let defaults = Defaults {
            parallelism: chosen.unwrap_or_else(cores),
            on_error: flow.on_error.or(self.info.on_error).unwrap_or_default(),
        };
        if !(1..=MAX_PARALLELISM).contains(&defaults.parallelism) {
            return Err(StartError::Parallelism(defaults.parallelism));
        }
        let env = Env::new();
        let _quiet = CapturePanics::start();
        guard(|| (flow.build)(&env, self.job)).map_err(|failure| StartError::Build {
            flow: flow.name.clone(),
            failure: Box::new(failure.describe()),
        })?;
        Plan::new(&flow.name, env.into_graph(), defaults).map_err(|error| StartError::Plan {
            flow: flow.name.clone(),
            site: Box::new(error.site),
            message: error.message,
        })
    }
}
