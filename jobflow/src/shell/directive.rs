//! What can be done about a failed record.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Retry;

/// What to do with a record that has failed.
///
/// The first of these that answers decides: the operator's `on_error`, the error's own
/// `#[domain(..)]`, the flow's `on_error`, the job's. If none does, it is a dead letter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Directive {
    /// Keep the record with its error, durably, and go on.
    #[default]
    DeadLetter,
    /// Count the record and go on.
    Skip,
    /// Back off and call the closure again. When the attempts are used up, or where trying again
    /// cannot help (a line that does not decode, a merge, a late record), it is a dead letter.
    Retry(Retry),
    /// It is an outage, and not the record's fault: push back on the input, and try again until it
    /// passes. Where trying again cannot help, as for `Retry`, it is a dead letter.
    Wait,
    /// Keep the record as a dead letter, and then open this subtask's resource again, in an operator
    /// that has one. Nothing is rewound.
    Restart,
    /// End this flow as failed, short of this record. Other flows go on.
    Stop,
    /// Fail the flow, and have the job restart it from its last checkpoint under the
    /// [`RestartStrategy`](crate::RestartStrategy). The record is then met again.
    Escalate,
}

impl Directive {
    /// How long to wait after this many attempts, if there is to be another.
    pub(crate) fn pause_after(self, attempts: u32) -> Option<Duration> {
        const PATIENT: Retry = Retry::attempts(u32::MAX).max_backoff(Duration::from_secs(5));
        match self {
            Directive::Retry(retry) => retry.pause_after(attempts),
            Directive::Wait => PATIENT.pause_after(attempts),
            _ => None,
        }
    }
}
