//! Jobs: their settings, and the registry in which the macros enter them and their flows.

mod registry;
mod secret;
mod settings;

pub use registry::{FlowEntry, JobEntry};
pub use secret::Secret;
pub use settings::{Setting, SettingError, Shape, Values, parse, parse_duration};

use crate::shell::Directive;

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
    pub settings: &'static [Setting],
}
