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
pub(crate) use launch::prepare;
pub use report::{FlowFailure, FlowReport, OperatorReport, Outcome, Report, WatermarkReport};
#[cfg(feature = "cli")]
pub(crate) use runner::DEFAULT_STATE;
pub(crate) use runner::Run;
pub use runner::Runner;
pub use running::Running;
pub(crate) use supervisor::{Connectors, conclude};
pub(crate) use wiring::wire;
