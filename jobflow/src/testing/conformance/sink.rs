//! The checks of a sink.

use std::sync::Arc;
use std::time::Instant;

use super::{Team, expect_none, shown, succeeds, surplus};
use crate::connector::{Sink, SinkStart};
use crate::operator::sink::{AnySink, Prepared, erase};
use crate::operator::{Context, Operator, Outcome, Signal, Step};
use crate::record::{Batch, Record};
use crate::runtime::new_id;

/// What a sink promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Each record shows once, and not before its checkpoint.
    ExactlyOnce,
    /// Each record shows, and after a crash some may show again.
    AtLeastOnce,
}

/// Checks a sink, and panics with the contract that it breaks.
///
/// `make` makes it anew, as a restart does, on a destination that is empty at first. `published`
/// reads back all that shows there. The records, of which there must be at least six, are written by
/// one to three subtasks. The sink is crashed before a checkpoint is stored, before the commit and
/// after it, and while it recovers.
///
/// ```
/// use jobflow::Collect;
/// use jobflow::testing::{Delivery, check_sink};
///
/// let (sink, mut seen) = (Collect::new(), Vec::new());
/// let published = || {
///     seen.extend(sink.take());
///     seen.clone()
/// };
/// check_sink(|| sink.clone(), Delivery::AtLeastOnce, &[1, 2, 3, 4, 5, 6], published);
/// ```
#[track_caller]
pub fn check_sink<T: Record + Clone, S: Sink<T>>(
    make: impl Fn() -> S,
    delivery: Delivery,
    records: &[T],
    mut published: impl FnMut() -> Vec<T>,
) {
    const PARTS: usize = 6;
    assert!(records.len() >= PARTS, "give at least {PARTS} records");
    let first = |parts: usize| &records[..records.len() * parts / PARTS];
    let part = |number: usize| &first(number)[first(number - 1).len()..];
    let all = shown(records);
    // A sink may keep what is committed to itself for a while, as one that rolls files does.
    let mut check = |due: usize, allowed: usize, when: &str| {
        let found = shown(&published());
        expect_none(surplus(&shown(first(due)), &found), when, "are missing");
        let mut extra = surplus(&found, &shown(first(allowed)));
        extra.retain(|it| delivery == Delivery::ExactlyOnce || all.binary_search(it).is_err());
        expect_none(extra, when, "show too early or too often");
    };
    let ids = (new_id(), new_id());
    let start = |subtasks, checkpoint, prepared: &[Prepared]| {
        Run::start(erase(make()), subtasks, &ids, checkpoint, prepared)
    };

    let mut run = start(2, None, &[]);
    run.write(part(1));
    run.prepare(Signal::Barrier(1));
    check(0, 0, "before the first commit");
    drop(run);

    let mut run = start(1, None, &[]);
    run.write(first(2));
    let prepared = run.prepare(Signal::Barrier(1));
    drop(run);
    drop(start(1, Some(1), &prepared));
    let mut run = start(3, Some(1), &prepared);
    check(2, 2, "after a crash between a checkpoint and its commit");

    run.write(part(3));
    let prepared = run.prepare(Signal::Barrier(2));
    run.commit(2, &prepared);
    run.write(part(4));
    run.prepare(Signal::Barrier(3));
    check(2, 3, "between two commits");
    drop(run);
    let mut run = start(2, Some(2), &prepared);
    check(3, 3, "after a crash that follows a commit");

    run.write(part(4));
    let prepared = run.prepare(Signal::Barrier(3));
    run.commit(3, &prepared);
    let prepared = run.prepare(Signal::Barrier(4));
    run.commit(4, &prepared);
    run.write(part(5));
    run.write(part(6));
    let prepared = run.prepare(Signal::End);
    run.commit(5, &prepared);
    drop(run);
    check(PARTS, PARTS, "at the end");
    drop(start(1, Some(5), &prepared));
    check(PARTS, PARTS, "after a crash that follows the last commit");
}

struct Run {
    sink: Arc<dyn AnySink>,
    team: Team,
    writers: Vec<Box<dyn Operator>>,
}

impl Run {
    #[track_caller]
    fn start(
        sink: Arc<dyn AnySink>,
        subtasks: usize,
        (lineage, id): &(String, String),
        checkpoint: Option<u64>,
        prepared: &[Prepared],
    ) -> Self {
        let start = SinkStart {
            overwrite: false,
            lineage: lineage.clone(),
            id: id.clone(),
            attempt: new_id(),
            is_new: checkpoint.is_none(),
            checkpoint,
            next_checkpoint: checkpoint.unwrap_or(0) + 1,
            is_savepoint: false,
        };
        succeeds("start", sink.start(&start));
        succeeds("recover", sink.recover(&start, prepared));
        let team = Team::new(subtasks.min(sink.max_parallelism().max(1)));
        let open = |cx: &Context| succeeds("open", sink.operator(&cx.subtask));
        let writers = team.contexts.iter().map(open).collect();
        Run {
            sink,
            team,
            writers,
        }
    }

    #[track_caller]
    fn write<T: Record + Clone>(&mut self, records: &[T]) {
        let share = records.len().div_ceil(self.writers.len());
        for (subtask, records) in records.chunks(share).enumerate() {
            let mut batch = Batch::new(records.to_vec());
            (self.team.contexts[subtask].shell.meter.input).add(batch.len());
            self.offer(subtask, "write", |writer, cx| {
                writer.process(&mut batch, cx)
            });
        }
    }

    /// Returns what the checkpoint would hold.
    #[track_caller]
    fn prepare(&mut self, signal: Signal) -> Vec<Prepared> {
        let mut prepared = Vec::new();
        for subtask in 0..self.writers.len() {
            self.offer(subtask, "prepare", |writer, cx| writer.signal(signal, cx));
            prepared.append(&mut self.team.contexts[subtask].commits);
        }
        succeeds("sync", self.sink.sync(&prepared));
        prepared
    }

    #[track_caller]
    fn commit(&self, checkpoint: u64, prepared: &[Prepared]) {
        succeeds("commit", self.sink.commit(checkpoint, prepared));
    }

    #[track_caller]
    fn offer(
        &mut self,
        subtask: usize,
        name: &str,
        mut call: impl FnMut(&mut dyn Operator, &mut Context) -> Outcome,
    ) {
        let since = Instant::now();
        loop {
            let cx = &mut self.team.contexts[subtask];
            let step = succeeds(name, call(&mut *self.writers[subtask], cx));
            if let Some(letter) = cx.shell.letters.first() {
                panic!("the sink has rejected a record: {}", letter.failure);
            }
            if matches!(step, Step::Done) {
                return;
            }
            let complaint = "a writer has left records or a receipt, and has not woken its subtask";
            self.team.sleep(since, complaint);
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.writers.clear();
        self.sink.close();
    }
}
