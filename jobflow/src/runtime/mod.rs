//! Running a job: planning its flows, giving them threads, checkpointing, restarting and reporting.

mod basis;
#[cfg(feature = "cluster")]
mod cluster;
mod connectors;
mod coordinator;
mod embedded;
mod error;
mod events;
#[cfg(feature = "ui")]
mod frontend;
mod health;
mod history;
mod home;
mod launch;
mod layout;
mod measures;
mod peers;
mod redrive;
mod report;
mod run;
mod runner;
mod running;
mod shelf;
mod stalls;
mod supervisor;
mod watchdog;
mod wiring;
mod worker;

pub use crate::job::{RestartStrategy, Supervision};
pub(crate) use crate::job::{Restarts, Setback};
pub(crate) use basis::new_id;
#[cfg(feature = "cluster")]
pub use cluster::Cluster;
#[cfg(all(feature = "cli", feature = "cluster"))]
pub(crate) use cluster::{SECRET_VARIABLE, new_secret};
pub(crate) use connectors::Connectors;
pub(crate) use coordinator::Coordinator;
pub use error::StartError;
#[cfg(feature = "ui")]
pub(crate) use frontend::Frontend;
pub use health::{Health, Phase, StallCause, StallReport};
pub(crate) use history::History;
pub use history::{CheckpointReport, RecentCheckpoint, RestartReport, ResumeReport};
pub(crate) use home::Home;
pub(crate) use launch::{Attempt, Opening};
pub use layout::{ChainReport, EdgeReport, EdgeRoute, LoadReport};
pub use measures::{LatencyReport, SubtaskReport};
pub use peers::{ClusterReport, PeerChange, PeerEvent};
#[cfg(any(feature = "cli", feature = "ui"))]
pub(crate) use redrive::{Action, Order};
pub use redrive::{RedriveReport, StayReason, StayedLetters};
pub use report::{
    FlowFailure, FlowReport, OperatorReport, OutageReport, Outcome, Report, SlaReport,
    WatermarkReport,
};
#[cfg(any(feature = "cli", feature = "ui"))]
pub(crate) use run::DEFAULT_STATE;
pub(crate) use run::Run;
pub use runner::Runner;
pub use running::Running;
#[cfg(feature = "ui")]
pub(crate) use running::Steering;
pub(crate) use shelf::Shelf;
pub use watchdog::OverdueReport;
pub(crate) use wiring::wire;
pub(crate) use worker::{Parking, Worker};
