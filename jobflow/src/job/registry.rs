//! The jobs and flows of this binary, gathered at link time.

use std::any::{Any, TypeId};
use std::time::Duration;

use super::{Job, JobInfo, RestartStrategy, SettingError, Values};
use crate::shell::{Directive, ErrorBudget, Failure};
use crate::stream::Env;

type AnyJob = dyn Any + Send + Sync;

/// One `#[derive(Job)]`.
#[doc(hidden)]
pub struct JobEntry {
    pub info: &'static JobInfo,
    pub type_id: fn() -> TypeId,
    pub construct: fn(&Values) -> Result<Box<AnyJob>, SettingError>,
}

impl JobEntry {
    pub const fn of<J: Job>() -> Self {
        JobEntry {
            info: J::INFO,
            type_id: TypeId::of::<J>,
            construct: |values| Ok(Box::new(J::from_settings(values)?)),
        }
    }
}

/// One `#[job_flow]`.
#[doc(hidden)]
pub struct FlowEntry {
    pub job: fn() -> TypeId,
    pub name: &'static str,
    pub about: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub parallelism: Option<usize>,
    pub on_error: Option<Directive>,
    pub restart: Option<RestartStrategy>,
    pub error_budget: Option<ErrorBudget>,
    pub is_optional: bool,
    pub sla: Option<Duration>,
    pub build: fn(&Env, &'static AnyJob) -> Result<(), Failure>,
}

inventory::collect!(JobEntry);
inventory::collect!(FlowEntry);

impl FlowEntry {
    /// A job's flows, by name: the linker gives them no order.
    pub(crate) fn of_job(job: TypeId) -> Vec<&'static FlowEntry> {
        let mut flows: Vec<_> = inventory::iter::<FlowEntry>()
            .filter(|flow| (flow.job)() == job)
            .collect();
        flows.sort_by_key(|flow| (flow.name, flow.file, flow.line));
        flows
    }
}
