//! Redriving, exporting and discarding dead letters.

mod command;
mod failures;
mod finished;
mod live;
mod stays;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use jobflow::prelude::*;
use jobflow::{DeadLetter, LetterStore, RedriveReport, Report, Selection, StayReason};
use jobflow_tests::{Blank, PATIENCE, in_time, wait_until};
use tempfile::TempDir;

/// A folder for state, input and output, and a bug that can be fixed.
#[derive(Clone)]
struct Rig {
    folder: Arc<TempDir>,
    is_fixed: Arc<AtomicBool>,
}

impl Rig {
    fn new() -> Self {
        Rig {
            folder: Arc::new(tempfile::tempdir().unwrap()),
            is_fixed: Arc::default(),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn fix(&self) {
        self.is_fixed.store(true, SeqCst);
    }

    /// For a closure to call: it fails for a bad record until the bug is fixed.
    fn bug(&self) -> impl Fn(bool) -> Result<(), Failure> + Send + Sync + use<> {
        let is_fixed = self.is_fixed.clone();
        move |is_bad| match is_bad && !is_fixed.load(SeqCst) {
            true => Err("the bug".into()),
            false => Ok(()),
        }
    }

    fn runner(&self, flow: impl Fn(&Env, &Rig) + Send + Sync + 'static) -> Runner<Blank> {
        let rig = self.clone();
        Runner::new(Blank)
            .with_flow("flow", move |env, _| flow(env, &rig))
            .parallelism(2)
            .state(self.path("state"))
    }

    fn store(&self) -> LetterStore {
        LetterStore::new(self.path("state"), "test")
    }

    fn letters(&self) -> Vec<DeadLetter> {
        let all = Selection::new().earlier_runs();
        let letters = self.store().letters(&all).unwrap();
        letters.map(Result::unwrap).collect()
    }

    fn await_letters(&self, count: usize) {
        wait_until(|| self.letters().len() == count);
    }

    /// The numbers that a file sink has published, sorted.
    fn numbers(&self, folder: &str) -> Vec<u64> {
        numbers_in(&self.path(folder))
    }
}

fn numbers_in(folder: &Path) -> Vec<u64> {
    let mut numbers = Vec::new();
    for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if file.file_name().to_string_lossy().starts_with("part-") {
            let text = fs::read_to_string(file.path()).unwrap();
            numbers.extend(text.lines().map(|line| line.parse::<u64>().unwrap()));
        }
    }
    numbers.sort_unstable();
    numbers
}

fn up_to(end: u64) -> Vec<u64> {
    (0..end).collect()
}

fn sorted<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort();
    values
}

#[track_caller]
fn run(runner: Runner<Blank>) -> Report {
    in_time(|| runner.run()).unwrap()
}

/// Redrives all letters of the one flow.
#[track_caller]
fn redrive(runner: Runner<Blank>) -> RedriveReport {
    only(in_time(move || runner.redrive(&Selection::new().earlier_runs())).unwrap())
}

#[track_caller]
fn only(mut reports: Vec<RedriveReport>) -> RedriveReport {
    assert_eq!(reports.len(), 1, "{reports:#?}");
    reports.remove(0)
}

/// Checks how many were redriven, and how many stay for each reason.
#[track_caller]
fn check(report: &RedriveReport, resolved: u64, stayed: &[(StayReason, u64)]) {
    let reasons = report.stayed.iter().map(|s| (s.reason.clone(), s.count));
    let found = (report.resolved, reasons.collect(), &report.failure);
    assert_eq!(found, (resolved, stayed.to_vec(), &None), "{report:#?}");
}
