//! One subtask of one chain, as a state machine with no thread or clock of its own.
//!
//! A host makes the channels, builds a [`Task`] on the thread that will run it, and polls it.

mod assemble;
mod chain;
mod control;
mod exchange;
mod gate;
mod mail;
mod pace;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use assemble::Wiring;
use chain::{Chain, Ran};
pub(crate) use control::{Cause, Ending, FlowRun};
pub(crate) use exchange::Outlet;
use gate::Gate;
pub(crate) use gate::Inlet;
use pace::Pace;

use crate::operator::{Event, Signal};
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
}

impl Task {
    /// Does a bounded amount of work, about one batch. A failure is reported to the flow.
    pub(crate) fn poll(&mut self, now: Now) -> Polled {
        self.try_poll(now).unwrap_or_else(|ending| {
            self.flow.abort(ending);
            Polled::Done
        })
    }

    /// Tells the task how long its last poll took.
    pub(crate) fn took(&mut self, time: Duration) {
        if let Head::Source(pace) = &mut self.head {
            pace.adjust(time, self.chain.head_input());
        }
    }

    fn try_poll(&mut self, now: Now) -> Result<Polled, Ending> {
        self.chain.ring(now);
        if self.chain.is_drained() {
            if self.input_is_over() {
                return self.chain.finish();
            }
            match self.flush_by {
                Some(time) if time <= now.instant => self.flush()?,
                _ => self.feed(),
            }
        }
        Ok(match self.chain.run(now)? {
            Ran::Flushed => Polled::Progress,
            Ran::Worked => {
                self.flush_by.get_or_insert(now.instant + LINGER);
                Polled::Progress
            }
            Ran::Stalled => Polled::Waiting(self.chain.wake_at()),
            Ran::Nothing if self.flush_by.is_some() => {
                self.flush()?;
                Polled::Progress
            }
            Ran::Nothing if self.input_is_over() => Polled::Progress,
            Ran::Nothing => Polled::Waiting(self.chain.wake_at()),
        })
    }

    fn input_is_over(&self) -> bool {
        match &self.head {
            Head::Source(_) => self.chain.head_has_ended(),
            Head::Gate(gate) => gate.is_closed(),
        }
    }

    fn feed(&mut self) {
        let event = match &mut self.head {
            Head::Source(_) if self.flow.is_halting() => Some(Event::Signal(Signal::Halt)),
            Head::Source(pace) => Some(Event::Signal(Signal::Pull(pace.records))),
            Head::Gate(gate) => gate.next(),
        };
        if let Some(event) = event {
            self.chain.push(event);
        }
    }

    fn flush(&mut self) -> Result<(), Ending> {
        self.flush_by = None;
        self.chain.flush()
    }
}
