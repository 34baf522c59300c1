//! Writers in another process than their sink's commits, which may outlive their attempt.

use std::cell::{Cell, RefCell};

use jobflow::connector::{Boundary, ConnectorError, Intake, Sink, SinkStart, Subtask, Writer};
use jobflow::testing::TestJob;
use jobflow_tests::sorting::Shelf;

use super::*;

type Parts = <Files as Sink<String>>::Commit;
type PartWriter = <Files as Sink<String>>::Writer;

thread_local! {
    /// The writers that were given up for dead.
    static FROZEN: RefCell<Vec<PartWriter>> = RefCell::default();
    /// Whether the first of them gets the records, and whether it then failed.
    static IS_WAKING: Cell<bool> = Cell::default();
    static FAILED: Cell<bool> = Cell::default();
}

/// The sink as the first process has it, and as another does.
struct Shared(Files, Files);

struct Remote(Option<PartWriter>);

impl Sink<String> for Shared {
    type Commit = Parts;
    type Writer = Remote;

    fn describe(&self) -> String {
        "shared".to_owned()
    }

    fn start(&self, start: &SinkStart) -> Result<(), ConnectorError> {
        Sink::<String>::start(&self.0, start)
    }

    fn recover(&self, start: &SinkStart, parts: Vec<Parts>) -> Result<(), ConnectorError> {
        Sink::<String>::recover(&self.0, start, parts)?;
        Sink::<String>::join(&self.1, start)
    }

    fn open(&self, subtask: &Subtask) -> Result<Remote, ConnectorError> {
        let mut subtask = subtask.clone();
        subtask.is_remote = true;
        Ok(Remote(Some(Sink::open(&self.1, &subtask)?)))
    }

    fn sync(&self, parts: &[Parts]) -> Result<(), ConnectorError> {
        Sink::<String>::sync(&self.0, parts)
    }

    fn commit(&self, checkpoint: u64, parts: Vec<Parts>) -> Result<(), ConnectorError> {
        Sink::<String>::commit(&self.0, checkpoint, parts)
    }

    fn close(&self) {
        Sink::<String>::close(&self.0);
    }
}

impl Writer<String> for Remote {
    type Commit = Parts;

    fn write(&mut self, records: &mut Intake<'_, String>) -> Result<(), ConnectorError> {
        if IS_WAKING.get() {
            FAILED.set(FROZEN.with_borrow_mut(|frozen| frozen[0].write(records).is_err()));
            return Ok(());
        }
        self.0.as_mut().unwrap().write(records)
    }

    fn prepare(&mut self, at: Boundary) -> Result<Option<Parts>, ConnectorError> {
        self.0.as_mut().unwrap().prepare(at)
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        FROZEN.with_borrow_mut(|frozen| frozen.extend(self.0.take()));
    }
}

#[test]
fn a_writer_that_wakes_after_its_attempt_harms_no_part() {
    let scratch = Scratch::new();
    let (shelf, out) = (scratch.path(""), scratch.path("out"));
    let sink = move || Files::lines(&out).partition_by(|line| line[..1].to_owned());
    let test = TestJob::with_flow(move |env| {
        env.source(Channel::<String>::default())
            .sink(Shared(sink(), sink()));
    });
    let test = test.keep_sink("sink");
    let lines = test.source::<String>("source");
    // Each is written at once.
    let line = |n: &str| [format!("{n} {}", "x".repeat(300_000))];
    lines.push(line("0"));
    test.checkpoint();
    let held = fs::File::options()
        .append(true)
        .open(shelf.join(&shelf.hidden("out")[0]));
    test.crash_and_restore();
    lines.push(line("1"));

    held.unwrap().write_all(b"8\n").unwrap();
    IS_WAKING.set(true);
    // It starts a part after the same checkpoint as the live one, and then returns to its old one.
    for (n, fails) in [("19", false), ("09", true)] {
        lines.push(line(n));
        assert_eq!(FAILED.get(), fails);
    }
    IS_WAKING.set(false);
    drop(FROZEN.take());
    lines.push(line("2"));
    assert_eq!(test.finish().outcome, Outcome::Finished);
    assert_eq!(shelf.numbers("out"), [0, 1, 2]);
    assert_eq!(shelf.hidden("out"), [""; 0]);
}
