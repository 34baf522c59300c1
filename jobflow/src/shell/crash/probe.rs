//! What the shell of a supervised process does around its calls.

use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use super::{Inquiry, Trace};
use crate::shell::{Failure, Kind, Stored};

/// A source says how far it has read at most this often, which costs it about a thousandth.
const TELL_EVERY: Duration = Duration::from_millis(2);

/// What can be to blame for a death in a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blame {
    Record,
    /// Its input is partial results, and a result that lacks one would be wrong.
    Nothing,
}

pub(crate) struct Probe {
    inquiry: Arc<Inquiry>,
    /// Always set: the slip takes an `Option`, and this saves a copy for each record.
    trace: Option<Trace>,
    blame: Blame,
    /// Held during a careful call.
    floor: Option<MutexGuard<'static, ()>>,
    /// For a source: when it may next say how far it has read, and what it said last.
    told: Option<(Instant, u64)>,
}

impl Probe {
    pub(crate) fn new(inquiry: Arc<Inquiry>, trace: Trace, blame: Blame) -> Self {
        Probe {
            inquiry,
            trace: Some(trace),
            blame,
            floor: None,
            told: None,
        }
    }

    pub(crate) fn of_source(self, now: Instant) -> Self {
        let told = Some((now, 0));
        Probe { told, ..self }
    }

    /// Starts a call of the operator, and returns whether its records are to be shown here.
    pub(in crate::shell) fn enter(&mut self) -> bool {
        self.floor = self.inquiry.take_floor();
        if self.floor.is_some() {
            self.clear();
        }
        self.floor.is_some() && self.blame == Blame::Record
    }

    /// `input` is the count on the operator's meter.
    pub(in crate::shell) fn leave(&mut self, now: Instant, input: u64) {
        if let Some((next, told)) = &mut self.told
            && input > *told
            && (now >= *next || self.floor.is_some())
        {
            self.inquiry.note_read(input - *told);
            (*next, *told) = (now + TELL_EVERY, input);
        }
        if let Some(_floor) = self.floor.take() {
            self.inquiry.witness.write_trace(&None);
        }
    }

    /// Writes the record down before its call, or fails it if it is a culprit.
    #[cold]
    pub(in crate::shell) fn show(&mut self, record: &dyn Fn() -> Stored) -> Result<(), Failure> {
        // Encoding runs users' code, for which the record before is not to blame.
        self.clear();
        let (Stored::Record(bytes) | Stored::Raw(bytes), Some(trace)) = (record(), &mut self.trace)
        else {
            return Ok(());
        };
        let turn = (self.inquiry.meet(trace.node, &bytes))
            .map_err(|error| Failure::of_kind(Kind::Crash, error))?;
        (trace.record, trace.turn) = (Some(bytes), turn.filter(|_| trace.has_state));
        self.inquiry.witness.write_trace(&self.trace);
        Ok(())
    }

    /// The call goes on, but with no one record.
    #[cold]
    pub(in crate::shell) fn clear(&mut self) {
        if let Some(trace) = &mut self.trace {
            (trace.record, trace.turn) = (None, None);
        }
        self.inquiry.witness.write_trace(&self.trace);
    }
}
