//! Why a flow ends before its input does.

use std::error::Error;
use std::io;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::connector::ConnectorError;
use crate::letters::DeadLetter;
use crate::operator::Fatal;
use crate::shell::{Description, Failure, Verdict};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Ending {
    Failed(Box<Cause>),
    /// It was asked to.
    Stopped,
    /// Its output is no longer wanted.
    Closed,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Cause {
    pub(crate) operator: Option<usize>,
    pub(crate) subtask: Option<usize>,
    pub(crate) failure: Description,
    /// The record at which the flow stopped. It is not in the store.
    pub(crate) record: Option<DeadLetter>,
    pub(crate) sequel: Sequel,
    /// The flow whose failure brought this one about.
    pub(crate) consequence_of: Option<String>,
    /// What else failed while the flow was going down.
    pub(crate) consequences: Vec<Cause>,
}

/// What the supervisor may do about a failure.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Sequel {
    /// Nothing: it is meant to end the flow, or would happen again.
    None,
    Restart,
    /// The disk is full or a server is away, which passes.
    Await,
    /// This process is lost, and is waited for whatever the strategy.
    Rejoin(usize),
    /// Another flow's strategy has decided.
    #[serde(skip)]
    RestartAt(Instant),
}

impl Cause {
    pub(crate) fn new(failure: Description, sequel: Sequel) -> Self {
        Cause {
            operator: None,
            subtask: None,
            failure,
            record: None,
            sequel,
            consequence_of: None,
            consequences: Vec::new(),
        }
    }

    pub(super) fn of_record(
        mut failure: Description,
        record: Option<DeadLetter>,
        verdict: Verdict,
    ) -> Self {
        if let Verdict::OverBudget(budget) = verdict {
            let spent = format!("this record would pass the error budget of {budget}");
            failure
                .causes
                .insert(0, std::mem::replace(&mut failure.error, spent));
        }
        let sequel = match verdict {
            Verdict::Escalate => Sequel::Restart,
            Verdict::Stop | Verdict::OverBudget(_) => Sequel::None,
        };
        Cause {
            record,
            ..Cause::new(failure, sequel)
        }
    }

    /// Whether it is worth telling beside this one, which came first.
    pub(super) fn is_told_with(&self, later: &Cause) -> bool {
        let place = |cause: &Cause| (cause.operator, cause.subtask);
        let is_same = later.failure == self.failure && place(later) == place(self);
        !is_same && later.consequence_of.is_none() && !matches!(later.sequel, Sequel::Rejoin(_))
    }

    pub(crate) fn at(self, operator: Option<usize>, subtask: Option<usize>) -> Ending {
        Ending::Failed(Box::new(Cause {
            operator,
            subtask,
            ..self
        }))
    }
}

impl Sequel {
    pub(crate) fn after(failure: &Failure) -> Self {
        let is_full = |error: &(dyn Error + 'static)| {
            let kind = error.downcast_ref().map(io::Error::kind);
            matches!(
                kind,
                Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            )
        };
        match failure.chain().any(is_full) {
            true => Sequel::Await,
            false => Sequel::Restart,
        }
    }
}

impl Ending {
    pub(crate) fn no_thread(error: &io::Error) -> Self {
        let error = ConnectorError::from(format!("cannot start a thread: {error}"));
        Ending::of(error, None, None)
    }

    pub(crate) fn of(
        fatal: impl Into<Fatal>,
        operator: Option<usize>,
        subtask: Option<usize>,
    ) -> Self {
        let cause = match fatal.into() {
            Fatal::Closed => return Ending::Closed,
            Fatal::Failed(failure) => Cause::new(failure.describe(), Sequel::after(&failure)),
            Fatal::Unavailable(failure) => Cause::new(failure.describe(), Sequel::Await),
            Fatal::Lasting(failure) => Cause::new(failure.describe(), Sequel::None),
        };
        cause.at(operator, subtask)
    }
}
