//! One subtask of one chain, as a state machine with no thread or clock of its own.
//!
//! A host makes the channels, builds a [`Task`] on the thread that will run it, and polls it.

mod assemble;
mod chain;
mod control;
mod ending;
mod exchange;
mod gate;
mod latency;
mod load;
mod mail;
mod pace;
mod redrive;
mod sla;
mod snapshot;
mod watch;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use assemble::Wiring;
use chain::{Chain, Ran};
pub(crate) use control::{FlowRun, Inputs, Notice};
pub(crate) use ending::{Cause, Ending, Sequel};
pub(crate) use exchange::Outlet;
use gate::Gate;
pub(crate) use gate::Inlet;
pub(crate) use latency::Latencies;
use load::Timesheet;
pub(crate) use load::{Holdup, Load};
use pace::Pace;
pub(crate) use redrive::{Parcel, Post};
pub(crate) use sla::SlaMeter;
pub(crate) use snapshot::{Point, Snapshot};

use crate::operator::{Event, Signal};
use crate::sync::lock;
use crate::time::Now;

/// Under steady load, buffers are flushed this often. Without load they are flushed at once.
const LINGER: Duration = Duration::from_millis(4);

/// What a poll came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Polled {
    /// Poll again.
    Progress,
    /// Poll again when woken, or at this time.
    Waiting(Option<Instant>),
    Done,
}

enum Head {
    Source(Pace),
    Gate(Gate),
}

pub(crate) struct Task {
    flow: Arc<FlowRun>,
    head: Head,
    chain: Chain,
    /// When what the chain has buffered must be flushed, if it may have buffered anything.
    flush_by: Option<Instant>,
    /// Its chain and its subtask.
    id: (usize, usize),
    /// The lookups after it that have yet to get their tables.
    awaited_tables: Vec<usize>,
    /// The number of the latest barrier, and whether that is still on its way through the chain.
    barrier: (u64, bool),
    /// One whose state is being saved.
    snapshot: Option<Snapshot>,
    has_last_snapshot: bool,
    /// Whether the last poll saved state.
    has_saved: bool,
    timesheet: Timesheet,
}

impl Task {
    /// Does a bounded amount of work, about one batch. A failure is reported to the flow.
    pub(crate) fn poll(&mut self, now: Now) -> Polled {
        self.timesheet.begin_poll(now.instant);
        let polled = self.try_poll(now).unwrap_or_else(|ending| {
            self.flow.abort(ending);
            Polled::Done
        });
        if let Polled::Waiting(_) = polled {
            self.timesheet.end_poll(Duration::ZERO, self.chain.holdup);
        }
        polled
    }

    /// Tells the task how long its last poll took, unless that said to wait.
    pub(crate) fn took(&mut self, time: Duration) {
        self.timesheet.end_poll(time, self.chain.holdup);
        for (records, latency) in self.chain.arrivals.drain(..) {
            lock(&self.flow.latencies).add(records, latency + time);
            if let Some(limit) = self.flow.plan.sla {
                self.flow.sla.add(records, latency + time, limit);
            }
        }
        if self.has_saved {
            self.flow.add_saving_times([time; 2]);
        } else if let Head::Source(pace) = &mut self.head {
            pace.adjust(time, self.chain.head_input());
        }
    }

    fn try_poll(&mut self, now: Now) -> Result<Polled, Ending> {
        let board = &self.flow.board;
        self.awaited_tables
            .retain(|&lookup| !board.has_table(lookup));
        // With no alarms between a barrier and its snapshot, the whole chain is saved at one point.
        if self.rings() {
            self.chain.ring(now);
        }
        self.has_saved = false;
        self.save_some()?;
        if self.chain.is_drained() {
            if let (checkpoint, true) = self.barrier {
                if !self.chain.tell_letter_stage(Signal::Barrier(checkpoint)) {
                    self.barrier.1 = false;
                    self.take_snapshot(Point::Barrier)?;
                }
            } else if self.input_is_over() {
                return self.finish();
            } else if self.flush_by.is_some_and(|time| time <= now.instant) {
                self.flush()?;
            } else if !self.take_parcel() {
                self.feed()?;
            }
        }
        Ok(match self.chain.run(now)? {
            Ran::Flushed => Polled::Progress,
            Ran::Worked => {
                self.flush_by.get_or_insert(now.instant + LINGER);
                Polled::Progress
            }
            _ if self.has_saved => Polled::Progress,
            Ran::Nothing if self.flush_by.is_some() => {
                self.flush()?;
                Polled::Progress
            }
            Ran::Nothing if self.barrier.1 || self.input_is_over() => Polled::Progress,
            Ran::Nothing | Ran::Stalled => Polled::Waiting(self.chain.wake_at(self.rings())),
        })
    }

    fn rings(&self) -> bool {
        !self.barrier.1 && self.awaited_tables.is_empty()
    }

    fn input_is_over(&self) -> bool {
        match &self.head {
            Head::Source(_) => self.chain.head_has_ended(),
            Head::Gate(gate) => gate.is_closed(),
        }
    }

    fn feed(&mut self) -> Result<(), Ending> {
        let requested = self.flow.requested_checkpoint();
        let may_read = self.awaited_tables.is_empty() && !self.is_paused();
        let signal = match &mut self.head {
            Head::Source(_) if self.flow.is_halting() => Signal::Halt,
            Head::Source(_) if requested > self.barrier.0 => Signal::Barrier(requested),
            Head::Source(pace) if may_read && !self.flow.is_paused() => Signal::Pull(pace.records),
            Head::Source(_) => return Ok(()),
            Head::Gate(gate) => match gate.next() {
                Some(Event::Signal(signal)) => signal,
                records => {
                    records.into_iter().for_each(|batch| self.chain.push(batch));
                    return Ok(());
                }
            },
        };
        while signal.precedes_save() && self.snapshot.is_some() {
            self.save_some()?;
        }
        if let Signal::Barrier(checkpoint) = signal {
            self.barrier = (checkpoint, true);
        }
        self.chain.push(Event::Signal(signal));
        Ok(())
    }

    fn take_snapshot(&mut self, point: Point) -> Result<(), Ending> {
        self.snapshot = Some(self.chain.begin_snapshot(self.id, point)?);
        self.save_some()
    }

    fn save_some(&mut self) -> Result<(), Ending> {
        if let Some(mut snapshot) = self.snapshot.take() {
            self.has_saved = true;
            match self.chain.save_some(&mut snapshot)? {
                true => self.flow.notify(Notice::Snapshot(snapshot)),
                false => self.snapshot = Some(snapshot),
            }
        }
        Ok(())
    }

    /// Called when the input is over and has been drained, until it says that it is done.
    fn finish(&mut self) -> Result<Polled, Ending> {
        let (signal, point) = match self.chain.has_halted() {
            true => (Signal::Halt, Point::Halt),
            false => (Signal::End, Point::End),
        };
        if self.chain.tell_letter_stage(signal) || self.snapshot.is_some() {
            return Ok(Polled::Progress);
        }
        if self.has_last_snapshot || self.flow.has_failed() {
            self.chain.mail.flush()?;
            return Ok(Polled::Done);
        }
        self.has_last_snapshot = true;
        self.take_snapshot(point).map(|()| Polled::Progress)
    }

    fn flush(&mut self) -> Result<(), Ending> {
        self.flush_by = None;
        self.chain.flush()
    }
}
