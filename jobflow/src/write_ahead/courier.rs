//! The thread that takes a writer's rows to the server, and answers for them.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::link::{Link, WRITE_BYTES};
use super::{Destination, Rows};
use crate::Failure;
use crate::connector::{ConnectorError, Receipt, Subtask};
use crate::shell::Directive;
use crate::sync::lock;

/// A transaction asks for a checkpoint at this size, since it is in memory too.
const LARGE_TRANSACTION: usize = 64 << 20;
/// And at this age, since it keeps readers and locks waiting, and servers time it out.
const OLD_TRANSACTION: Duration = Duration::from_secs(10);
/// How often an idle transaction is looked at, and the longest pause in an outage.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// What a writer and its courier share.
#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<(Rows, Receipt)>,
    waiting_bytes: usize,
    /// What the transaction holds, until it is sealed.
    accepted: Rows,
    began: Option<Instant>,
    /// The transaction waits for its commit, and takes no more rows.
    is_sealed: bool,
    is_closed: bool,
}

impl Queue {
    pub(super) fn has_room(&self) -> bool {
        lock(&self.state).waiting_bytes < WRITE_BYTES
    }

    pub(super) fn add(&self, rows: Rows, receipt: Receipt) {
        self.change(|state| {
            state.waiting_bytes += rows.bytes();
            state.waiting.push((rows, receipt));
        });
    }

    /// Gives the transaction's rows, if it has any. Every receipt must have been answered.
    pub(super) fn seal(&self) -> Option<Rows> {
        let mut state = lock(&self.state);
        state.began.take()?;
        state.is_sealed = true;
        Some(std::mem::take(&mut state.accepted))
    }

    pub(super) fn close(&self) {
        self.change(|state| state.is_closed = true);
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_one();
    }

    /// Returns at once when it is closed.
    fn wait(&self, most: Duration, is_ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waits = |state: &mut State| !state.is_closed && !is_ready(state);
        let waited = (self.changed).wait_timeout_while(lock(&self.state), most, waits);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

impl State {
    fn has_work(&self) -> bool {
        !self.waiting.is_empty() && !self.is_sealed
    }
}

pub(super) struct Courier<D: Destination> {
    pub(super) queue: Arc<Queue>,
    link: Mutex<Link<D>>,
}

impl<D: Destination> Courier<D> {
    pub(super) fn new(link: Link<D>) -> Self {
        Courier {
            queue: Arc::default(),
            link: Mutex::new(link),
        }
    }

    pub(super) fn commit(&self, checkpoint: u64, prepared: &[Rows]) -> Result<(), ConnectorError> {
        lock(&self.link).commit(checkpoint, prepared)?;
        self.queue.change(|state| state.is_sealed = false);
        Ok(())
    }

    /// Returns once the sink is closed. A transaction may outlive its writer, and be in the way.
    pub(super) fn run(&self, subtask: &Subtask) {
        loop {
            let mut state = self.queue.wait(LOOK_EVERY, State::has_work);
            if state.is_closed {
                return;
            }
            let is_old = (state.began).is_some_and(|began| began.elapsed() >= OLD_TRANSACTION);
            if is_old || state.accepted.bytes() >= LARGE_TRANSACTION {
                subtask.request_checkpoint();
            }
            if !state.has_work() {
                let is_empty = state.began.is_none() && !state.is_sealed;
                drop(state);
                lock(&self.link).rest(is_empty);
                continue;
            }
            state.waiting_bytes = 0;
            let (batches, receipts) = std::mem::take(&mut state.waiting).into_iter().unzip();
            let accepted = std::mem::take(&mut state.accepted);
            drop(state);
            subtask.waker.wake_by_ref();
            self.deliver(accepted, batches, receipts, subtask);
        }
    }

    fn deliver(
        &self,
        mut accepted: Rows,
        batches: Vec<Rows>,
        receipts: Vec<Receipt>,
        subtask: &Subtask,
    ) {
        let (mut rows, mut ends) = (Vec::new(), Vec::new());
        for batch in &batches {
            rows.extend(batch.iter());
            ends.push(rows.len());
        }
        let mut rejected: Vec<Option<Failure>> = rows.iter().map(|_| None).collect();
        if let Err(error) = self.write_patiently(&accepted, &rows, &mut rejected, subtask) {
            // The flow fails at the first.
            return receipts.into_iter().next().map_or((), |it| it.fail(error));
        }
        if lock(&self.link).has_transactions() {
            let outcomes = rows.iter().zip(&rejected);
            (outcomes.filter(|(_, failure)| failure.is_none()))
                .for_each(|(row, _)| accepted.push(row));
        }
        self.queue.change(|state| {
            if accepted.bytes() > 0 {
                state.began.get_or_insert_with(Instant::now);
            }
            state.accepted = accepted;
        });
        let mut start = 0;
        for (receipt, end) in receipts.into_iter().zip(ends) {
            let outcomes = rejected[start..end].iter_mut().enumerate();
            receipt.answer(
                outcomes
                    .filter_map(|(at, it)| Some((at, it.take()?)))
                    .collect(),
            );
            start = end;
        }
    }

    fn write_patiently(
        &self,
        accepted: &Rows,
        rows: &[&[u8]],
        rejected: &mut [Option<Failure>],
        subtask: &Subtask,
    ) -> Result<(), ConnectorError> {
        let mut attempts = 0;
        loop {
            let written = lock(&self.link).write(accepted, rows, rejected);
            let Err(ConnectorError::Unavailable(reason)) = &written else {
                subtask.end_outage();
                return written;
            };
            subtask.report_outage(reason);
            attempts += 1;
            let pause = Directive::Wait.pause_after(attempts).unwrap_or(LOOK_EVERY);
            if self.queue.wait(pause.min(LOOK_EVERY), |_| false).is_closed {
                return written;
            }
        }
    }
}
