//! `Kafka` against a real broker.

mod access;
#[cfg(all(feature = "postgres", unix))]
mod kills;
mod outage;
mod resume;
mod sink;
mod source;
mod topic;

use std::error::Error;
use std::iter;
use std::sync::Arc;

use jobflow::prelude::*;
use jobflow::{DeadLetter, Record, Report, Running};
use jobflow_tests::{Blank, KAFKA, PATIENCE, in_time, run, wait_until};
use tempfile::TempDir;
use topic::{Topic, brokers};

/// A test that leaves the broker running.
#[track_caller]
fn with_broker(test: impl FnOnce() + Send + 'static) {
    let _shared = KAFKA.shared();
    in_time(test);
}

/// A state folder for several runs.
struct Site(Arc<TempDir>);

impl Site {
    fn new() -> Self {
        Site(tempfile::tempdir().unwrap().into())
    }

    fn runner(&self, flow: impl Fn(&Env) + Send + Sync + 'static) -> Runner<Blank> {
        Runner::new(Blank)
            .with_flow("flow", move |env, _| flow(env))
            .parallelism(2)
            .state(self.0.path())
            .checkpoint_interval(millis(50))
            .restart(RestartStrategy::none())
    }

    /// A run that collects what the source `in` gives.
    fn reader<T: Record>(
        &self,
        source: impl Fn() -> Kafka<T> + Send + Sync + 'static,
    ) -> (Runner<Blank>, Collect<T>) {
        let output = Collect::new();
        let sink = output.clone();
        let flow = move |env: &Env| drop(env.source(source()).name("in").sink(sink.clone()));
        (self.runner(flow), output)
    }
}

/// Waits for as many as are expected, in any order.
#[track_caller]
fn expect(output: &Collect<u64>, expected: impl IntoIterator<Item = u64>) {
    let expected = Vec::from_iter(expected);
    assert_eq!(
        sorted(output.take_at_least(expected.len(), PATIENCE / 2)),
        expected
    );
}

fn sorted<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort();
    values
}

#[track_caller]
fn stop(running: Running) -> Report {
    running.stop();
    let report = running.wait();
    assert_eq!(
        report.outcome,
        Outcome::Stopped,
        "{:#?}",
        report.flows[0].failure
    );
    report
}

fn letters(report: &Report) -> Vec<DeadLetter> {
    report.dead_letters().map(Result::unwrap).collect()
}

/// The error with which it does not start.
#[track_caller]
fn refusal(runner: Runner<Blank>) -> String {
    let error = runner.start().map(stop).expect_err("it has started");
    let chain = iter::successors(Some(&error as &dyn Error), |&error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}

/// The error with which it ends.
#[track_caller]
fn failure(running: Running) -> String {
    let report = running.wait();
    report.flows[0]
        .failure
        .as_ref()
        .unwrap()
        .failure
        .to_string()
}

#[track_caller]
fn assert_has(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "{piece:?} is not in: {text}");
    }
}
