//! Whatever breaks a run off, the runs together give what one unbroken run gives.

mod damage;
mod inputs;
mod kills;
mod operators;
mod outputs;
mod programs;
mod values;

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fs, iter};

use jobflow::connector::{ConnectorError, Emitter, Reader, Source, Status, Subtask};
use jobflow::prelude::*;
use jobflow::{Record, Report, StartError};
use jobflow_tests::{Blank, files_in, in_time};
use tempfile::TempDir;

/// The records that a JSON Lines sink has published, sorted.
pub(crate) fn published<T: Record + Ord>(folder: &Path) -> Vec<T> {
    let mut records = Vec::new();
    for part in files_in(folder, "part-") {
        let text = fs::read_to_string(part).unwrap();
        records.extend(text.lines().map(|line| serde_json::from_str(line).unwrap()));
    }
    records.sort();
    records
}

/// How a run's input goes on after the numbers that it has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Then {
    /// It waits until the run is stopped.
    Stop,
    /// It fails once two more checkpoints are stored, for which a sink must have a part open.
    Crash,
    End,
}

/// The numbers from 0, as far as one run gets.
#[derive(Clone)]
struct Numbers {
    next: u64,
    below: u64,
    then: Then,
    /// Set once it has given them all.
    is_drained: Arc<AtomicBool>,
    must_crash: Arc<AtomicBool>,
}

impl Numbers {
    fn new(below: u64, then: Then) -> Self {
        Numbers {
            next: 0,
            below,
            then,
            is_drained: Arc::default(),
            must_crash: Arc::default(),
        }
    }
}

impl Source for Numbers {
    type Record = u64;
    type Split = u64;
    type Reader = Self;

    fn describe(&self) -> String {
        "numbers".to_owned()
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn splits(&self, _: usize) -> Result<Vec<u64>, ConnectorError> {
        Ok(vec![0])
    }

    fn open(&self, next: u64, _: &Subtask) -> Result<Self, ConnectorError> {
        Ok(Numbers {
            next,
            ..self.clone()
        })
    }
}

impl Reader for Numbers {
    type Record = u64;
    type Split = u64;

    fn poll(&mut self, out: &mut Emitter<'_, u64>) -> Result<Status, ConnectorError> {
        if self.next < self.below {
            out.push(self.next);
            self.next += 1;
            return Ok(Status::Ready);
        }
        self.is_drained.store(true, SeqCst);
        match self.then {
            Then::End => Ok(Status::Ended),
            Then::Crash if self.must_crash.load(SeqCst) => Err("a crash".into()),
            _ => Ok(Status::PendingUntil(std::time::Instant::now() + millis(1))),
        }
    }

    fn position(&self) -> u64 {
        self.next
    }
}

/// A folder for the state and the output of several runs.
#[derive(Clone)]
struct Site(Arc<TempDir>);

/// One run, before it starts.
struct Visit {
    runner: Runner<Blank>,
    numbers: Numbers,
    site: Site,
}

impl Site {
    fn new() -> Self {
        Site(tempfile::tempdir().unwrap().into())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn sink<T: Record>(&self, name: &str) -> Files<jobflow::JsonLines<T>> {
        Files::json_lines(self.path(name))
    }

    fn output<T: Record + Ord>(&self, name: &str) -> Vec<T> {
        published(&self.path(name))
    }

    /// Those of the flow `flow`, the latest last.
    fn checkpoints(&self) -> Vec<PathBuf> {
        files_in(&self.path("state/test/flow/checkpoints"), "")
    }

    /// A run of the flow `flow`, which gets the numbers below `below` that no run has had.
    fn visit(
        &self,
        (below, then): (u64, Then),
        flow: impl Fn(&Env, Stream<u64>, &Site) + Send + Sync + 'static,
    ) -> Visit {
        let numbers = Numbers::new(below, then);
        let (site, source) = (self.clone(), numbers.clone());
        let runner = Runner::new(Blank)
            .with_flow("flow", move |env, _| {
                flow(env, env.source(source.clone()).name("numbers"), &site);
            })
            .parallelism(2)
            .state(self.path("state"))
            .checkpoint_interval((then == Then::Crash).then_some(millis(1)))
            .restart(RestartStrategy::none());
        Visit {
            runner,
            numbers,
            site: self.clone(),
        }
    }
}

impl Visit {
    fn with(mut self, change: impl FnOnce(Runner<Blank>, &Site) -> Runner<Blank>) -> Self {
        self.runner = change(self.runner, &self.site);
        self
    }

    fn try_run(self) -> Result<Report, StartError> {
        let (runner, numbers) = (self.runner, self.numbers);
        in_time(move || {
            let running = runner.start()?;
            let wait_until = |is_met: &dyn Fn(&Report) -> bool| {
                while !is_met(&running.report()) && !running.wait_for(millis(1)) {}
            };
            wait_until(&|report| {
                let mut others = report.flows[1..].iter();
                numbers.is_drained.load(SeqCst) && others.all(|f| f.outcome == Outcome::Finished)
            });
            match numbers.then {
                Then::Stop => running.stop(),
                Then::Crash => {
                    // The one that is under way may have begun before the last number.
                    let wanted = running.report().flows[0].checkpoints.count + 2;
                    wait_until(&|report| report.flows[0].checkpoints.count >= wanted);
                    numbers.must_crash.store(true, SeqCst);
                }
                Then::End => {}
            }
            Ok(running.wait())
        })
    }

    #[track_caller]
    fn run(self) -> Report {
        let expected = match self.numbers.then {
            Then::Stop => Outcome::Stopped,
            Then::Crash => Outcome::Failed,
            Then::End => Outcome::Finished,
        };
        let report = self.try_run().unwrap();
        let flow = &report.flows[0];
        assert_eq!(flow.outcome, expected, "{:#?}", flow.failure);
        report
    }

    /// Checks that it does not start, and that the error has each of these pieces.
    #[track_caller]
    fn refuses(self, pieces: &[&str]) {
        let error = self.try_run().map(|report| report.outcome).unwrap_err();
        let chain = iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let text = Vec::from_iter(chain.map(ToString::to_string)).join(": ");
        for piece in pieces {
            assert!(text.contains(piece), "{piece:?} is not in: {text}");
        }
    }
}

/// Writes the numbers to `out`.
fn copy(_: &Env, numbers: Stream<u64>, site: &Site) {
    numbers.sink(site.sink("out"));
}

fn up_to(below: u64) -> Vec<u64> {
    (0..below).collect()
}
