//! Why a job did not start.

use std::io;
use std::path::PathBuf;

use crate::checkpoint::{CheckpointError, Misfit};
use crate::letters::StoreError;
use crate::plan::MAX_PARALLELISM;
use crate::shell::{CodeSpan, Description};

/// A job was refused before any record flowed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// No flow is registered for the job.
    #[error(
        "job `{job}` has no flows; mark a function with `#[job_flow(..)]`, and if it is in another \
         crate, link that crate with `use my_flows as _;`"
    )]
    NoFlows {
        /// The job's name.
        job: &'static str,
    },
    /// A flow that was asked for does not exist.
    #[error("there is no flow `{name}`; the job has: {}", known.join(", "))]
    UnknownFlow {
        /// The name that was asked for.
        name: String,
        /// The job's flows.
        known: Vec<String>,
    },
    /// A flow's name cannot be a folder's.
    #[error("the flow name {0:?} may hold only ASCII letters, digits, `_` and `-`")]
    FlowName(String),
    /// Two flows have one name.
    #[error(
        "two flows are named `{name}`, at {first} and at {second}; rename one, or give it \
         `name = \"..\"`"
    )]
    DuplicateFlow {
        /// Their name.
        name: String,
        /// The file and line of one.
        first: String,
        /// The file and line of the other.
        second: String,
    },
    /// The parallelism is out of range.
    #[error("parallelism must be from 1 to {MAX_PARALLELISM}, not {0}")]
    Parallelism(usize),
    /// A flow's function returned an error or panicked.
    #[error("flow `{flow}` could not be built: {failure}")]
    Build {
        /// The flow's name.
        flow: String,
        /// What went wrong.
        failure: Box<Description>,
    },
    /// A flow is wired wrongly.
    #[error("flow `{flow}`, at {site}: {message}")]
    Plan {
        /// The flow's name.
        flow: String,
        /// The operator at fault.
        site: Box<CodeSpan>,
        /// What is wrong, and what to do.
        message: String,
    },
    /// A source's input is missing or unfit, or a sink refuses its destination.
    #[error("{failure}")]
    Connector {
        /// The flow's name.
        flow: String,
        /// The source or sink.
        site: Box<CodeSpan>,
        /// Whether a server is away, so that trying again later may help.
        is_outage: bool,
        /// What went wrong.
        failure: Box<Description>,
    },
    /// Saved state does not fit the program or its input as they are now.
    #[error(
        "flow `{flow}` cannot go on from its checkpoint: {}; to give that state up, pass \
         `--drop-state NAME`, or start anew with `--fresh`",
        misfits.iter().map(Misfit::to_string).collect::<Vec<_>>().join("; ")
    )]
    State {
        /// The flow's name.
        flow: String,
        /// Each state that does not fit.
        misfits: Vec<Misfit>,
    },
    /// Another run of the flow has the state folder.
    #[error(
        "flow `{flow}` is already running on the state in {}; stop that run, or pass another `--state`",
        state.display()
    )]
    InUse {
        /// The flow's name.
        flow: String,
        /// The state folder.
        state: PathBuf,
    },
    /// A checkpoint cannot be read or written.
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    /// The dead letters cannot be kept.
    #[error(transparent)]
    Letters(#[from] StoreError),
    /// This process cannot take its place in the cluster.
    #[error("{0}")]
    Cluster(String),
    /// The live page cannot be served.
    #[error("{0}")]
    Ui(String),
    /// The operating system gave no thread.
    #[error("cannot start a thread")]
    Thread(#[source] io::Error),
}
