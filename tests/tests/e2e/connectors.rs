//! What the connector traits promise their authors, shown with connectors that exist only here.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use jobflow::connector::*;
use jobflow::prelude::*;
use jobflow::testing::{Delivery, check_sink, check_source};
use jobflow::{Kind, Payload, Running};
use jobflow_tests::{Blank, PATIENCE, in_time, wait_until};

#[derive(Clone, Copy, Default, PartialEq)]
enum Flaw {
    #[default]
    None,
    RepeatsCommits,
    PublishesEarly,
    ForgetsToRecover,
    DropsReceipts,
}

/// A server that rejects multiples of 1,000, from another thread.
#[derive(Clone, Default)]
struct Server {
    flaw: Flaw,
    /// With the last checkpoint.
    rows: Arc<Mutex<(Vec<u64>, u64)>>,
    is_away: Arc<AtomicBool>,
}

struct Client(Server, Arc<Mutex<Vec<u64>>>);

impl Server {
    fn rows(&self) -> Vec<u64> {
        self.rows.lock().unwrap().0.clone()
    }
}

impl Sink<u64> for Server {
    type Commit = Vec<u64>;
    type Writer = Client;

    fn describe(&self) -> String {
        "a server".into()
    }

    fn max_parallelism(&self) -> usize {
        1
    }

    fn open(&self, _: &Subtask) -> Result<Client, ConnectorError> {
        Ok(Client(self.clone(), Arc::default()))
    }

    fn recover(&self, start: &SinkStart, prepared: Vec<Vec<u64>>) -> Result<(), ConnectorError> {
        match start.checkpoint {
            Some(number) if self.flaw != Flaw::ForgetsToRecover => self.commit(number, prepared),
            _ => Ok(()),
        }
    }

    fn commit(&self, checkpoint: u64, prepared: Vec<Vec<u64>>) -> Result<(), ConnectorError> {
        if self.is_away.load(SeqCst) {
            return Err(ConnectorError::Unavailable("it is away".into()));
        }
        let (rows, last) = &mut *self.rows.lock().unwrap();
        if std::mem::replace(last, checkpoint) < checkpoint || self.flaw == Flaw::RepeatsCommits {
            rows.extend(prepared.concat());
        }
        Ok(())
    }
}

impl Writer<u64> for Client {
    type Commit = Vec<u64>;

    fn write(&mut self, records: &mut Intake<'_, u64>) -> Result<(), ConnectorError> {
        let mut sent = Vec::new();
        let receipt = records.send(&mut Vec::new(), |&record, _| match record {
            7_777 => Err("it cannot be encoded".into()),
            _ => {
                sent.push(record);
                Ok(())
            }
        });
        let accepted = self.1.clone();
        match self.0.flaw {
            Flaw::DropsReceipts => return Ok(()),
            Flaw::PublishesEarly => self.0.rows.lock().unwrap().0.append(&mut sent),
            _ => {}
        }
        thread::spawn(move || {
            let rejected = (0..sent.len()).filter(|&at| sent[at] % 1000 == 0);
            let rejected = rejected.map(|at| (at, "too round".into())).collect();
            sent.retain(|row| row % 1000 != 0);
            accepted.lock().unwrap().extend(sent);
            receipt.answer(rejected);
        });
        Ok(())
    }

    fn prepare(&mut self, _: Boundary) -> Result<Option<Vec<u64>>, ConnectorError> {
        Ok(Some(std::mem::take(&mut self.1.lock().unwrap())))
    }
}

fn start(state: &tempfile::TempDir, flow: impl Fn(&Env) + Send + Sync + 'static) -> Running {
    let runner = Runner::new(Blank).with_flow("flow", move |env, _| flow(env));
    let runner = runner.parallelism(2).checkpoint_interval(millis(5));
    runner.state(state.path()).start().unwrap()
}

#[test]
fn a_record_that_the_server_rejects_later_is_a_letter_and_the_rest_go_in() {
    let (state, server) = (tempfile::tempdir().unwrap(), Server::default());
    let sink = server.clone();
    let job = start(&state, move |env| {
        drop(env.source(Generator::new(10_000, |n| n)).sink(sink.clone()))
    });
    let report = in_time(|| job.wait());
    let mut rows = server.rows();
    rows.sort();
    assert_eq!(
        rows,
        Vec::from_iter((0..10_000).filter(|n| n % 1000 != 0 && *n != 7_777))
    );
    let sink = report.flows[0].operator("sink").unwrap();
    assert_eq!(
        (sink.parallelism, sink.counts.ok, sink.counts.pending),
        (1, 9_989, 0)
    );
    let letters: Vec<_> = report.dead_letters().map(Result::unwrap).collect();
    assert!(
        letters
            .iter()
            .all(|letter| letter.failure.kind == Kind::Encode)
    );
    let mut lost: Vec<u64> = letters
        .iter()
        .map(|letter| match &letter.record {
            Payload::Value(value) => value.as_u64().unwrap(),
            other => panic!("{other:?}"),
        })
        .collect();
    lost.sort();
    assert_eq!(
        lost,
        [
            0, 1000, 2000, 3000, 4000, 5000, 6000, 7000, 7777, 8000, 9000
        ]
    );
}

#[test]
fn a_receipt_that_is_dropped_fails_the_flow() {
    let state = tempfile::tempdir().unwrap();
    let sink = Server {
        flaw: Flaw::DropsReceipts,
        ..Server::default()
    };
    let job = start(&state, move |env| {
        drop(env.from_iter([1]).sink(sink.clone()))
    });
    let failure = in_time(|| job.wait()).flows.remove(0).failure.unwrap();
    assert!(
        failure.failure.error.contains("dropped a receipt"),
        "{failure:?}"
    );
}

#[test]
fn a_commit_waits_in_place_for_its_server() {
    let (state, server) = (tempfile::tempdir().unwrap(), Server::default());
    let (sender, source) = Channel::bounded(8);
    let sink = server.clone();
    server.is_away.store(true, SeqCst);
    let job = start(&state, move |env| {
        drop(env.source(source.clone()).sink(sink.clone()))
    });
    sender.send(1).unwrap();
    wait_until(|| {
        job.report().flows[0]
            .outages
            .iter()
            .any(|it| it.reason.contains("it is away"))
    });
    sender.send(2).unwrap();
    drop(sender);
    server.is_away.store(false, SeqCst);
    let report = in_time(|| job.wait());
    let flow = &report.flows[0];
    assert_eq!(
        (flow.outcome, flow.restarts.len(), flow.outages.len()),
        (Outcome::Finished, 0, 0)
    );
    assert_eq!(server.rows(), [1, 2]);
}

#[test]
fn the_kit_passes_a_sound_sink_and_names_each_flaw() {
    let verdict = |flaw| {
        let server = Server {
            flaw,
            ..Server::default()
        };
        let records = Vec::from_iter(1..=30);
        let check = || {
            check_sink(
                || server.clone(),
                Delivery::ExactlyOnce,
                &records,
                || server.rows(),
            )
        };
        catch_unwind(AssertUnwindSafe(check)).map_err(|panic| *panic.downcast::<String>().unwrap())
    };
    assert_eq!(verdict(Flaw::None), Ok(()));
    for (flaw, complaint) in [
        (
            Flaw::PublishesEarly,
            "before the first commit: 5 records show too early",
        ),
        (
            Flaw::RepeatsCommits,
            "its commit: 10 records show too early or too often",
        ),
        (Flaw::ForgetsToRecover, "its commit: 10 records are missing"),
    ] {
        let said = verdict(flaw).unwrap_err();
        assert!(said.contains(complaint), "{said}");
    }
}

#[test]
fn files_pass_the_kit() {
    let folder = tempfile::tempdir().unwrap();
    let lines: Vec<String> = (0..3000).map(|number| format!("{number:0200}")).collect();
    let published = || {
        let entries = fs::read_dir(&folder).unwrap().map(Result::unwrap);
        let parts =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("part-"));
        let text: String = parts
            .map(|part| fs::read_to_string(part.path()).unwrap())
            .collect();
        text.lines().map(String::from).collect()
    };
    check_sink(
        || Files::lines(&folder),
        Delivery::ExactlyOnce,
        &lines,
        published,
    );
    check_source(|| Files::lines(&folder), &lines);
}

/// Shelf `n` holds the times `10n..10n + 10`. A scout finds the shelves that have been put up.
#[derive(Clone, Default)]
struct Shelves {
    count: Arc<AtomicU64>,
    /// As of the last checkpoint.
    splits: Arc<Mutex<Vec<Place>>>,
    is_off_by_one: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
enum Place {
    Scout(u64),
    Shelf(i64, i64),
}

struct Browser(Shelves, Place, Vec<Place>);

impl Source for Shelves {
    type Record = i64;
    type Split = Place;
    type Reader = Browser;

    fn describe(&self) -> String {
        "shelves".into()
    }

    fn is_bounded(&self) -> bool {
        false
    }

    fn splits(&self, _: usize) -> Result<Vec<Place>, ConnectorError> {
        Ok(vec![Place::Scout(0)])
    }

    fn open(&self, split: Place, _: &Subtask) -> Result<Browser, ConnectorError> {
        Ok(Browser(self.clone(), split, Vec::new()))
    }

    fn checkpointed(&self, positions: &mut dyn Iterator<Item = Place>) {
        *self.splits.lock().unwrap() = positions.collect();
    }
}

impl Reader for Browser {
    type Record = i64;
    type Split = Place;

    fn poll(&mut self, out: &mut Emitter<'_, i64>) -> Result<Status, ConnectorError> {
        match &mut self.1 {
            Place::Scout(found) => {
                let count = self.0.count.load(SeqCst);
                let starts = (*found..count).rev().map(|shelf| shelf as i64 * 10);
                self.2
                    .extend(starts.map(|start| Place::Shelf(start, start + 10)));
                *found = count;
                out.go_idle();
                Ok(Status::PendingUntil(out.now().0 + millis(1)))
            }
            Place::Shelf(next, end) if next == end => Ok(Status::Withdrawn),
            Place::Shelf(next, _) => {
                out.push(*next);
                *next += 1;
                Ok(Status::Ready)
            }
        }
    }

    fn take_new_splits(&mut self) -> Vec<Place> {
        std::mem::take(&mut self.2)
    }

    fn position(&self) -> Place {
        match self.1 {
            Place::Shelf(next, end) if self.0.is_off_by_one => Place::Shelf(next - 1, end),
            place => place,
        }
    }
}

#[test]
fn splits_that_are_found_later_have_their_own_watermarks_and_leave_the_checkpoint() {
    let (state, shelves, counts) = (
        tempfile::tempdir().unwrap(),
        Shelves::default(),
        Collect::new(),
    );
    let (source, sink) = (shelves.clone(), counts.clone());
    let job = start(&state, move |env| {
        let windows = env
            .source(source.clone())
            .event_time(|time| *time)
            .window(Tumbling::of(millis(10)));
        drop(
            windows
                .count()
                .map(|window| (window.window.start, window.value))
                .sink(sink.clone()),
        );
    });
    shelves.count.store(3, SeqCst);
    let mut first = counts.take_at_least(2, PATIENCE);
    first.sort_unstable();
    assert_eq!(first, [(0, 10), (10, 10)]);
    shelves.count.store(4, SeqCst);
    assert_eq!(counts.take_at_least(1, PATIENCE), [(20, 10)]);
    wait_until(|| *shelves.splits.lock().unwrap() == [Place::Scout(4)]);
    assert_eq!(job.report().dead(), 0);
}

#[test]
fn the_kit_passes_a_sound_source_and_finds_a_position_that_is_off() {
    let shelves = Shelves {
        count: Arc::new(4.into()),
        ..Shelves::default()
    };
    let times = Vec::from_iter(0..40);
    check_source(|| shelves.clone(), &times);
    let flawed = || Shelves {
        is_off_by_one: true,
        ..shelves.clone()
    };
    let panic = catch_unwind(AssertUnwindSafe(|| check_source(flawed, &times))).unwrap_err();
    let said = panic.downcast::<String>().unwrap();
    assert!(said.contains("`Reader::position`"), "{said}");
}
