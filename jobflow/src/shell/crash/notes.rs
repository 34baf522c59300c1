//! What a supervisor and its process write down for each other.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::slip::Note;
use crate::record::codec;

/// From the supervisor, before the process starts.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Orders {
    /// Whether an earlier process has started the run, so that this one must go on with it.
    pub(crate) is_sequel: bool,
    /// The flows that are to run carefully, by name.
    pub(crate) cases: BTreeMap<String, Case>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Case {
    /// The flow is careful until it has read more records than this.
    pub(crate) read: u64,
    /// How far that was from its checkpoint when the case was opened.
    pub(crate) span: u64,
    /// The one that was found last comes last.
    pub(crate) suspects: Vec<Suspect>,
}

/// A record that was in a call when a process died.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Suspect {
    pub(crate) node: usize,
    #[serde(with = "serde_bytes")]
    pub(crate) record: Vec<u8>,
    pub(crate) verdicts: Vec<Verdict>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Verdict {
    /// Which of the records that equal the suspect is to fail. `None` for all of them.
    pub(crate) turn: Option<Turn>,
    /// The error in its letter.
    pub(crate) error: String,
}

/// Tells equal records apart, where a call's fate also depends on state.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Turn {
    /// The [`Footing::start`] from which they are counted.
    pub(crate) start: u64,
    pub(crate) earlier: u64,
}

/// From the process, once its flows are about to read.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Status {
    pub(crate) flows: BTreeMap<String, Footing>,
    /// Set if it has ended itself.
    pub(crate) hang: Option<Hang>,
}

/// How far a flow has got, in records that its sources have read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Footing {
    /// At the checkpoint that it started from.
    pub(crate) start: u64,
    /// At its last checkpoint.
    pub(crate) saved: u64,
    pub(crate) read: u64,
    pub(crate) is_careful: bool,
    pub(crate) is_bounded: bool,
    pub(crate) can_resume: bool,
    pub(crate) replays: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Hang {
    pub(crate) limit: Duration,
    pub(crate) call: Trace,
}

/// The call that a process is in.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Trace {
    pub(crate) flow: String,
    pub(crate) node: usize,
    pub(crate) operator: String,
    /// The operator's file, line and column.
    pub(crate) site: String,
    pub(crate) has_state: bool,
    /// In the codec, or as a source read it.
    #[serde(with = "serde_bytes")]
    pub(crate) record: Option<Vec<u8>>,
    /// Set if the operator has state and the record is a suspect.
    pub(crate) turn: Option<Turn>,
}

impl Note for Orders {
    const FILE: &str = "orders";
}

impl Note for Status {
    const FILE: &str = "status";
}

impl Note for Option<Trace> {
    const FILE: &str = "trace";
}

impl Suspect {
    pub(crate) fn is(&self, node: usize, record: &[u8]) -> bool {
        // A `HashMap` in a record has another order in each process.
        let is_reordered = || {
            let sum = |bytes: &[u8]| bytes.iter().map(|&byte| u64::from(byte)).sum::<u64>();
            sum(&self.record) == sum(record) && codec::are_alike(&self.record, record)
        };
        (self.node, self.record.len()) == (node, record.len())
            && (self.record == record || is_reordered())
    }
}
