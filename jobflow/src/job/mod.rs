//! Jobs: their settings and restart strategies, and the registry in which the macros enter them and their flows.

mod registry;
mod restart;
mod secret;
mod settings;

pub use registry::{FlowEntry, JobEntry};
pub use restart::{RestartStrategy, Supervision};
pub(crate) use restart::{Restarts, Setback};
pub use secret::Secret;
pub use settings::{Setting, SettingError, Shape, Values, parse, parse_duration};

use crate::shell::{Directive, ErrorBudget};

/// A set of flows that run together, and their settings. Derive it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job",
    label = "not a job",
    note = "put `#[derive(Job)]` on the struct that holds the job's settings"
)]
pub trait Job: Send + Sync + Sized + 'static {
    #[doc(hidden)]
    const INFO: &'static JobInfo;

    #[doc(hidden)]
    fn from_settings(values: &Values) -> Result<Self, SettingError>;
}

/// What `#[derive(Job)]` knows about a job.
#[doc(hidden)]
#[derive(Debug)]
pub struct JobInfo {
    pub name: &'static str,
    pub about: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub parallelism: Option<usize>,
    pub on_error: Option<Directive>,
    pub restart: Option<RestartStrategy>,
    pub error_budget: Option<ErrorBudget>,
    pub supervision: Option<Supervision>,
    pub settings: &'static [Setting],
}
