//! What became of the letters that were chosen.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a redrive or a discard did with one flow's letters, or would do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RedriveReport {
    /// The flow's name.
    pub flow: String,
    /// Whether the flow was running, and did the work itself.
    pub was_running: bool,
    /// How many letters were redriven or discarded. They are no longer listed.
    pub resolved: u64,
    /// How many letters the flow made meanwhile. A record that fails again is one of them, and if
    /// the flow was running, so is any other that failed.
    pub new_letters: u64,
    /// The letters that were left as they are, by operator and reason.
    pub stayed: Vec<StayedLetters>,
    /// Why the work was cut short, if it was. Letters that are still listed have had no effect on
    /// state or on exactly-once sinks.
    pub failure: Option<String>,
}

/// Letters of one operator that stay for one reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StayedLetters {
    /// The operator at which they failed.
    pub operator: String,
    /// Why they stay.
    pub reason: StayReason,
    /// How many.
    pub count: u64,
    /// The id of one of them.
    pub example: String,
}

/// Why a letter was not redriven or discarded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StayReason {
    /// This operator has closed a window or an interval that the record belongs in.
    Closed(String),
    /// This operator has given its results at the end of the input.
    Written(String),
    /// The part of the running flow that it would enter has ended.
    Ended,
    /// It is not of the type that its operator takes now. This is the error for one of them.
    Undecodable(String),
    /// The program has no operator that is known to be the one at which it failed.
    OperatorGone,
    /// Only the start of the record was kept, or none of it.
    Incomplete,
    /// It is a timer, a failed merge, or input that its source cannot take back.
    NotARecord,
    /// Its operator takes records with an event time now, and it has none.
    Untimed,
    /// It is from a run that the flow's checkpoint does not go on from.
    EarlierRun,
    /// No checkpoint holds it yet, so its record may be read again.
    AfterCheckpoint,
    /// Its run was interrupted, and cannot be resumed.
    Unresumable,
}

impl fmt::Display for StayReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const RUN_ANEW: &str = "to include the record, run the job anew";
        f.write_str(match self {
            StayReason::Closed(name) => {
                return write!(f, "`{name}` has closed for its event time; {RUN_ANEW}");
            }
            StayReason::Written(name) => {
                return write!(f, "`{name}` has written its final results; {RUN_ANEW}");
            }
            StayReason::Undecodable(error) => return write!(f, "it does not decode: {error}"),
            StayReason::Ended => "this part of the flow has ended; redrive it once the job is over",
            StayReason::OperatorGone => {
                "its operator is gone; if it has only changed, give it its old name with `.name(..)`"
            }
            StayReason::Incomplete => "the record was not kept whole; mend the input, and discard it",
            StayReason::NotARecord => {
                "it is a timer, a failed merge, or input that its source cannot take back; \
                 export or discard it"
            }
            StayReason::Untimed => "its operator now takes event times, and it has none; export or discard it",
            StayReason::EarlierRun => "it is from a run that the flow no longer goes on from; export or discard it",
            StayReason::AfterCheckpoint => {
                "it is newer than the last checkpoint, so its record may be read again; resume the job"
            }
            StayReason::Unresumable => "its run was interrupted, and read an input that is gone; export or discard it",
        })
    }
}

impl RedriveReport {
    pub(super) fn new(flow: &str) -> Self {
        RedriveReport {
            flow: flow.to_owned(),
            ..RedriveReport::default()
        }
    }

    /// How many letters stay.
    pub fn staying(&self) -> u64 {
        self.stayed.iter().map(|stayed| stayed.count).sum()
    }

    pub(super) fn keep(&mut self, operator: &str, reason: StayReason, id: impl FnOnce() -> String) {
        let is_alike = |stayed: &&mut StayedLetters| {
            stayed.operator == operator
                && match (&stayed.reason, &reason) {
                    (StayReason::Undecodable(_), StayReason::Undecodable(_)) => true,
                    (known, reason) => known == reason,
                }
        };
        match self.stayed.iter_mut().find(is_alike) {
            Some(stayed) => stayed.count += 1,
            None => self.stayed.push(StayedLetters {
                operator: operator.to_owned(),
                reason,
                count: 1,
                example: id(),
            }),
        }
    }
}
