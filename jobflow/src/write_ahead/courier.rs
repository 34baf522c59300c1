//! The thread that takes a writer's rows to the server, and answers for them.

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::link::{Link, WRITE_BYTES};
use super::rows::{Framed, packer};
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

/// The rows of one batch.
pub(super) struct Load {
    pub(super) rows: Framed,
    /// The same as a frame of [`Rows`], if checkpoints hold them.
    pub(super) packed: Option<Vec<u8>>,
}

impl Load {
    /// Adds those that were not rejected to `accepted`, if checkpoints hold them. Returns their size.
    fn keep(&self, rejected: &[Option<Failure>], accepted: &mut Rows) -> io::Result<usize> {
        let Some(packed) = self
            .packed
            .as_ref()
            .filter(|_| rejected.iter().any(Option::is_none))
        else {
            return Ok(0);
        };
        if rejected.iter().all(Option::is_none) {
            accepted.rows.extend(packed);
            return Ok(self.rows.bytes());
        }
        let mut rest = Framed::default();
        let outcomes = self.rows.iter().zip(rejected);
        (outcomes.filter(|(_, failure)| failure.is_none())).for_each(|(row, _)| rest.push(row));
        accepted.rows.extend(packer()?.compress(&rest.0)?);
        Ok(rest.bytes())
    }
}

/// What a writer and its courier share.
#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<(Load, Receipt)>,
    waiting_bytes: usize,
    /// What the transaction holds, until it is sealed.
    accepted: Rows,
    /// Unpacked.
    accepted_bytes: usize,
    began: Option<Instant>,
    /// The transaction waits for its commit, and takes no more rows.
    is_sealed: bool,
    is_closed: bool,
}

impl Queue {
    pub(super) fn has_room(&self) -> bool {
        lock(&self.state).waiting_bytes < WRITE_BYTES
    }

    pub(super) fn add(&self, load: Load, receipt: Receipt) {
        self.change(|state| {
            state.waiting_bytes += load.rows.bytes();
            state.waiting.push((load, receipt));
        });
    }

    /// Gives the transaction's rows, if it has any. Every receipt must have been answered.
    pub(super) fn seal(&self) -> Option<Rows> {
        let mut state = lock(&self.state);
        state.began.take()?;
        (state.is_sealed, state.accepted_bytes) = (true, 0);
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
            if is_old || state.accepted_bytes >= LARGE_TRANSACTION {
                subtask.request_checkpoint();
            }
            if !state.has_work() {
                let is_empty = state.began.is_none() && !state.is_sealed;
                drop(state);
                lock(&self.link).rest(is_empty);
                continue;
            }
            state.waiting_bytes = 0;
            let (loads, receipts) = std::mem::take(&mut state.waiting).into_iter().unzip();
            let accepted = std::mem::take(&mut state.accepted);
            drop(state);
            subtask.waker.wake_by_ref();
            self.deliver(accepted, loads, receipts, subtask);
        }
    }

    fn deliver(&self, accepted: Rows, loads: Vec<Load>, receipts: Vec<Receipt>, subtask: &Subtask) {
        match self.write(accepted, &loads, subtask) {
            Ok(answers) => {
                (receipts.into_iter().zip(answers)).for_each(|(it, answer)| it.answer(answer))
            }
            // The flow fails at the first.
            Err(error) => receipts.into_iter().next().map_or((), |it| it.fail(error)),
        }
    }

    /// Returns each load's rejected rows.
    fn write(
        &self,
        mut accepted: Rows,
        loads: &[Load],
        subtask: &Subtask,
    ) -> Result<Vec<Vec<(usize, Failure)>>, ConnectorError> {
        let (mut rows, mut ends) = (Vec::new(), Vec::new());
        for load in loads {
            rows.extend(load.rows.iter());
            ends.push(rows.len());
        }
        let mut rejected: Vec<Option<Failure>> = rows.iter().map(|_| None).collect();
        self.write_patiently(&accepted, &rows, &mut rejected, subtask)?;
        let (mut start, mut bytes, mut answers) = (0, 0, Vec::new());
        for (load, end) in loads.iter().zip(ends) {
            let outcomes = &mut rejected[std::mem::replace(&mut start, end)..end];
            bytes += load.keep(outcomes, &mut accepted)?;
            let outcomes = outcomes.iter_mut().enumerate();
            answers.push(
                outcomes
                    .filter_map(|(at, it)| Some((at, it.take()?)))
                    .collect(),
            );
        }
        self.queue.change(|state| {
            if bytes > 0 {
                state.began.get_or_insert_with(Instant::now);
            }
            state.accepted = accepted;
            state.accepted_bytes += bytes;
        });
        Ok(answers)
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
