//! What the end-to-end tests share.

mod api;
mod command;
mod deadline;
mod host;
mod ledger;
#[cfg(unix)]
mod live;
#[cfg(unix)]
mod members;
mod relay;
#[cfg(feature = "s3")]
mod s3;
mod server;
pub mod sorting;

use std::sync::Arc;

use jobflow::prelude::*;
use jobflow::{Counts, DeadLetter, Record, Report};

pub use api::{Api, Reply};
pub use command::{Exited, Program, files_in};
pub use deadline::{PATIENCE, in_time, wait_until};
pub use host::{free_addresses, is_embedded, run_on_host};
pub use ledger::Ledger;
#[cfg(unix)]
pub use live::Live;
#[cfg(unix)]
pub use members::Members;
pub use relay::{Line, Relay};
#[cfg(feature = "s3")]
pub use s3::Prefix;
pub use server::{CHROMIUM, KAFKA, POSTGRES, S3, Server, Sole};

/// A job with no flows of its own, for tests that add theirs.
#[derive(Job)]
#[job(name = "test")]
pub struct Blank;

/// What a run left behind.
pub struct Ran<T> {
    /// The records that reached the end of the flow, in order of arrival.
    pub output: Vec<T>,
    /// Its dead letters, read back from the store.
    pub letters: Vec<DeadLetter>,
    /// Its report.
    pub report: Report,
}

/// Runs one flow, named `flow`, in a state folder of its own, and checks that the counts add up.
/// It fails after [`PATIENCE`].
#[track_caller]
pub fn run<T: Record>(
    parallelism: usize,
    flow: impl Fn(&Env) -> Stream<T> + Send + Sync + 'static,
) -> Ran<T> {
    let state = tempfile::tempdir().unwrap();
    let output = Collect::new();
    let (sink, flow, folder) = (output.clone(), Arc::new(flow), state.path().to_owned());
    let runner = move || {
        let (sink, flow) = (sink.clone(), flow.clone());
        let flow = move |env: &Env, _| drop(flow(env).sink(sink.clone()));
        Runner::new(Blank).with_flow("flow", flow).state(&folder)
    };
    let report = in_time(move || run_on_host(parallelism, runner)).unwrap();
    let letters: Vec<DeadLetter> = report.dead_letters().map(Result::unwrap).collect();
    assert_eq!(letters.len() as u64, report.dead());
    if report.outcome != Outcome::Failed {
        for operator in &report.flows[0].operators {
            assert_eq!(operator.counts.pending, 0, "{operator:#?}");
        }
    }
    Ran {
        output: output.take(),
        letters,
        report,
    }
}

impl<T> Ran<T> {
    /// The output, sorted.
    pub fn sorted(&self) -> Vec<T>
    where
        T: Ord + Clone,
    {
        let mut output = self.output.clone();
        output.sort();
        output
    }

    /// The counts of the operator with this name.
    pub fn counts(&self, operator: &str) -> Counts {
        self.report.flows[0].operator(operator).unwrap().counts
    }

    /// The run's one dead letter.
    pub fn only_letter(&self) -> &DeadLetter {
        assert_eq!(self.letters.len(), 1, "{:#?}", self.letters);
        &self.letters[0]
    }
}
