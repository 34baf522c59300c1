//! All that has been chosen about a run, and turning its flows into plans.

use std::any::Any;
use std::num::NonZero;
use std::path::PathBuf;
#[cfg(feature = "cluster")]
use std::sync::Arc;
use std::thread;
use std::time::Duration;

#[cfg(feature = "cluster")]
use super::cluster::{Cluster, Door};
use super::{RestartStrategy, Running, StartError, Supervision};
use crate::job::{FlowEntry, JobInfo};
use crate::operator::Spread;
use crate::plan::{Defaults, MAX_PARALLELISM, Plan};
use crate::shell::crash::Witness;
use crate::shell::{CapturePanics, Directive, ErrorBudget, Failure, guard};
use crate::stream::Env;
use crate::time::secs;

pub(crate) const DEFAULT_STATE: &str = ".jobflow";

/// A runner with the job's type erased.
pub(crate) struct Run {
    pub(crate) info: &'static JobInfo,
    pub(crate) selected: Vec<String>,
    pub(crate) parallelism: Option<usize>,
    pub(crate) state: PathBuf,
    pub(crate) overwrite: bool,
    pub(crate) checkpoint_interval: Option<Duration>,
    pub(crate) is_fresh: bool,
    pub(crate) savepoint: Option<PathBuf>,
    pub(crate) dropped_states: Vec<String>,
    pub(crate) stop_deadline: Duration,
    pub(crate) restart: Option<RestartStrategy>,
    pub(crate) supervision: Supervision,
    pub(crate) error_budget: Option<ErrorBudget>,
    pub(crate) optional: Vec<String>,
    pub(crate) time_limit: Duration,
    /// Set in a supervised process.
    pub(crate) witness: Option<&'static Witness>,
    /// By flow. The last that is given counts.
    pub(crate) slas: Vec<(String, Duration)>,
    #[cfg(feature = "cluster")]
    pub(crate) cluster: Option<Cluster>,
    /// Set once a cluster has started.
    #[cfg(feature = "cluster")]
    pub(super) door: Option<Arc<Door>>,
    #[cfg(feature = "ui")]
    pub(crate) frontend: Option<super::frontend::Opener>,
    pub(crate) spread: Spread,
    job: &'static AnyJob,
    pub(super) flows: Vec<Flow>,
}

type AnyJob = dyn Any + Send + Sync;
type Build = dyn Fn(&Env, &'static AnyJob) -> Result<(), Failure> + Send + Sync;

pub(super) struct Flow {
    pub(super) name: String,
    pub(super) place: String,
    pub(super) parallelism: Option<usize>,
    pub(super) on_error: Option<Directive>,
    pub(super) restart: Option<RestartStrategy>,
    pub(super) error_budget: Option<ErrorBudget>,
    pub(super) build: Box<Build>,
}

impl Run {
    pub(crate) fn new(info: &'static JobInfo, job: Box<AnyJob>) -> Self {
        let job: &'static AnyJob = Box::leak(job);
        let entries = FlowEntry::of_job((*job).type_id());
        let optional = entries.iter().filter(|entry| entry.is_optional);
        let slas = entries
            .iter()
            .filter_map(|entry| Some((entry.name.to_owned(), entry.sla?)));
        let flows = entries.iter().map(|entry| Flow {
            name: entry.name.to_owned(),
            place: format!("{}:{}", entry.file, entry.line),
            parallelism: entry.parallelism,
            on_error: entry.on_error,
            restart: entry.restart,
            error_budget: entry.error_budget,
            build: Box::new(entry.build),
        });
        Run {
            info,
            selected: Vec::new(),
            parallelism: None,
            state: PathBuf::from(DEFAULT_STATE),
            overwrite: false,
            checkpoint_interval: Some(secs(1)),
            is_fresh: false,
            savepoint: None,
            dropped_states: Vec::new(),
            // Kubernetes kills a process 30 seconds after it has asked it to stop.
            stop_deadline: secs(25),
            restart: info.restart,
            supervision: info.supervision.unwrap_or_default(),
            error_budget: info.error_budget,
            optional: optional.map(|entry| entry.name.to_owned()).collect(),
            time_limit: secs(60),
            witness: None,
            slas: slas.collect(),
            #[cfg(feature = "cluster")]
            cluster: None,
            #[cfg(feature = "cluster")]
            door: None,
            #[cfg(feature = "ui")]
            frontend: None,
            spread: Spread::ALONE,
            job,
            flows: flows.collect(),
        }
    }

    #[cfg_attr(not(feature = "ui"), expect(unused_mut))]
    pub(crate) fn start(mut self) -> Result<Running, StartError> {
        #[cfg(feature = "ui")]
        if let Some(open) = self.frontend.take() {
            return self.start_behind(open);
        }
        #[cfg(feature = "cluster")]
        if let Some(cluster) = self.cluster.clone() {
            return Running::start_in_cluster(self, &cluster);
        }
        let plans = self.plans()?;
        Running::start(self, plans)
    }

    pub(super) fn is_optional(&self, flow: &str) -> bool {
        self.optional.iter().any(|optional| optional == flow)
    }

    /// The one that was chosen, if any.
    pub(super) fn restart_strategy(&self, flow: &str) -> Option<RestartStrategy> {
        let own = self.flow(flow).ok().and_then(|flow| flow.restart);
        own.or(self.restart)
    }

    fn flow(&self, name: &str) -> Result<&Flow, StartError> {
        let unknown = || StartError::UnknownFlow {
            name: name.to_owned(),
            known: self.flows.iter().map(|flow| flow.name.clone()).collect(),
        };
        self.flows
            .iter()
            .find(|flow| flow.name == name)
            .ok_or_else(unknown)
    }

    pub(super) fn plan_of(&self, flow: &str, spread: Spread) -> Result<Plan, StartError> {
        self.plan(self.flow(flow)?, spread)
    }

    /// Builds and checks the selected flows. It opens no source or sink.
    pub(crate) fn plans(&self) -> Result<Vec<Plan>, StartError> {
        self.check_names()?;
        let is_selected =
            |flow: &&Flow| self.selected.is_empty() || self.selected.contains(&flow.name);
        self.flows
            .iter()
            .filter(is_selected)
            .map(|flow| self.plan(flow, self.spread))
            .collect()
    }

    /// The name of the first flow that is to run.
    #[cfg(feature = "cli")]
    pub(crate) fn first_flow(&self) -> Result<&str, StartError> {
        self.check_names()?;
        Ok(self.selected.first().unwrap_or(&self.flows[0].name))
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
        let mut named = self
            .selected
            .iter()
            .chain(&self.optional)
            .chain(self.slas.iter().map(|sla| &sla.0));
        named.try_for_each(|name| self.flow(name).map(drop))
    }

    pub(super) fn parallelism_of_each_process(&self) -> usize {
        let cores = || {
            let cores = thread::available_parallelism().map_or(1, NonZero::get);
            cores.min(MAX_PARALLELISM / self.spread.processes).max(1)
        };
        (self.parallelism.or(self.info.parallelism)).unwrap_or_else(cores)
    }

    fn plan(&self, flow: &Flow, spread: Spread) -> Result<Plan, StartError> {
        let in_all = (self.parallelism_of_each_process()).saturating_mul(spread.processes);
        let defaults = Defaults {
            parallelism: flow.parallelism.unwrap_or(in_all),
            spread,
            on_error: flow.on_error.or(self.info.on_error).unwrap_or_default(),
            error_budget: flow.error_budget.or(self.error_budget),
            sla: self
                .slas
                .iter()
                .rfind(|sla| sla.0 == flow.name)
                .map(|sla| sla.1),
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
