//! Running a job: planning its flows, giving them threads, and reporting on them.

mod embedded;
mod error;
mod launch;
mod report;
mod runner;
mod running;
mod supervisor;
mod wiring;

pub use error::StartError;
pub use report::{FlowFailure, FlowReport, OperatorReport, Outcome, Report, WatermarkReport};
pub use runner::Runner;
#[cfg(feature = "cli")]
pub(crate) use runner::{DEFAULT_STATE, Run};
pub use running::Running;
