//! One shard's ticks.

use std::sync::{Arc, Weak};
use std::task::Waker;
use std::vec;

use crossbeam_channel::{Receiver, bounded};
use serde::Serialize;

use super::Fetch;
use super::schedule::Schedule;
use crate::connector::{ConnectorError, Emitter, Reader, Status, Subtask};
use crate::record::Record;
use crate::shell::{Failure, guard};

/// Reads one shard of a [`Poll`](super::Poll).
pub struct Polling<T> {
    schedule: Schedule,
    fetch: Arc<Fetch<T>>,
    subtask: Subtask,
    phase: Phase<T>,
    /// The tick is under way for as long as this lives.
    tick: Weak<Tick>,
    has_fetched: bool,
}

enum Phase<T> {
    Waiting,
    Fetching(Receiver<Result<Vec<T>, Failure>>, Arc<Tick>),
    Giving(vec::IntoIter<T>, Arc<Tick>),
}

struct Tick(Waker);

impl Drop for Tick {
    fn drop(&mut self) {
        self.0.wake_by_ref();
    }
}

/// What the letter of a failed tick holds.
#[derive(Serialize)]
struct Request {
    shard: usize,
    shards: usize,
}

impl<T: Record> Polling<T> {
    pub(super) fn new(schedule: Schedule, fetch: Arc<Fetch<T>>, subtask: Subtask) -> Self {
        Polling {
            schedule,
            fetch,
            subtask,
            phase: Phase::Waiting,
            tick: Weak::new(),
            has_fetched: false,
        }
    }

    fn begin_tick(&mut self) -> Result<(), ConnectorError> {
        let (fetch, (answer, answered)) = (self.fetch.clone(), bounded(1));
        let (shard, shards) = (self.subtask.index, self.subtask.count);
        // If nobody takes the answer, the flow is over.
        (self.subtask).run_aside(move || drop(answer.send(guard(|| fetch(shard, shards)))))?;
        let tick = Arc::new(Tick(self.subtask.waker.clone()));
        self.tick = Arc::downgrade(&tick);
        self.phase = Phase::Fetching(answered, tick);
        Ok(())
    }
}

impl<T: Record> Reader for Polling<T> {
    type Record = T;
    type Split = ();

    fn poll(&mut self, out: &mut Emitter<'_, T>) -> Result<Status, ConnectorError> {
        let mut due = self.schedule.take_due(out.now());
        if due > 0 && self.tick.strong_count() == 0 {
            due -= 1;
            self.begin_tick()?;
        }
        out.miss_ticks(due);
        if let Phase::Fetching(answered, tick) = &self.phase
            && let Ok(answer) = answered.try_recv()
        {
            self.has_fetched |= answer.is_ok();
            let records = answer.unwrap_or_else(|failure| {
                let (shard, shards) = (self.subtask.index, self.subtask.count);
                out.reject_request(&Request { shard, shards }, &failure);
                Vec::new()
            });
            self.phase = Phase::Giving(records.into_iter(), tick.clone());
        }
        if let Phase::Giving(records, tick) = &mut self.phase {
            out.hold_until_done(tick.clone());
            records.take(out.room()).for_each(|record| out.push(record));
            if records.len() > 0 {
                return Ok(Status::Ready);
            }
            self.phase = Phase::Waiting;
        }
        Ok(Status::PendingUntil(self.schedule.wake_at(out.now())))
    }

    /// A table that it feeds needs a first answer.
    fn has_caught_up(&self) -> bool {
        self.has_fetched
    }

    fn position(&self) {}
}
