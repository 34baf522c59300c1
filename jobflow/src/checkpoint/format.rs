//! A checkpoint, and its bytes: a magic word, a version, a body in the codec, and a CRC-32 of all
//! three. The version and the checksum are 32-bit little-endian, and stay where they are in every
//! version. Fields are stored by name, so one may be added with `#[serde(default)]`.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::letters::{Extents, LetterSet};
use crate::operator::sink::Prepared;
use crate::record::codec::{self, EncodeError};
use crate::shell::{Counts, Tally};
use crate::state::{Restore, Saved};
use crate::version::{self, OtherVersion};

const MAGIC: [u8; 4] = *b"JFCP";
const VERSION: u32 = 1;

/// All of one flow at one point of its input.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(crate) job: String,
    pub(crate) flow: String,
    pub(crate) number: u64,
    /// In milliseconds since the epoch.
    pub(crate) time: i64,
    pub(crate) stage: Stage,
    /// Names the run, and the folder of its letters. Flows that started together share it.
    pub(crate) run: String,
    /// Names the output. See [`SinkStart`](crate::connector::SinkStart).
    pub(crate) lineage: String,
    /// Each sink's id, by its name.
    pub(crate) sinks: BTreeMap<String, String>,
    /// The lineage and the number of the savepoint that the run started from.
    pub(crate) savepoint: Option<(String, u64)>,
    /// Whether all sources can give again what they gave after this.
    pub(crate) replays: bool,
    /// False if a bounded one cannot.
    pub(crate) can_resume: bool,
    pub(crate) operators: Vec<SavedOperator>,
    pub(crate) letters: Extents,
    /// By run, the letters in the savepoints that this one goes back to.
    #[serde(default)]
    pub(crate) inherited_letters: BTreeMap<String, Extents>,
    /// The letters whose records have been sent back into the flow, and are in this state and output.
    #[serde(default)]
    pub(crate) redriven: LetterSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    /// It only names the run, so that what that leaves behind can be found.
    Started,
    Running,
    /// The input has ended, and the sinks have committed.
    Finished,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedOperator {
    pub(crate) name: String,
    pub(crate) is_named: bool,
    pub(crate) kind: String,
    /// A hash of its source text, by which it is recognised if unnamed operators change places.
    pub(crate) code: u64,
    pub(crate) counts: Counts,
    /// What its closures have counted.
    #[serde(default, skip_serializing_if = "Tally::is_empty")]
    pub(crate) counters: Tally,
    pub(crate) state: Option<SavedState>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SavedState {
    /// Its window or interval, if it has one.
    pub(crate) shape: String,
    /// The nearest operators before it that have state.
    pub(crate) after: Vec<String>,
    /// A hash of the source text of each operator since those, and of its own.
    pub(crate) trail: Vec<u64>,
    /// Whether its input had ended on all its subtasks.
    pub(crate) has_ended: bool,
    /// One from each subtask.
    pub(crate) parts: Vec<Arc<Saved>>,
    /// What a sink is to commit.
    pub(crate) prepared: Vec<Prepared>,
}

impl SavedOperator {
    /// Whether its numbers can be trusted to reserve memory by, and all its keys have an owner.
    fn adds_up(&self) -> bool {
        let has_its_keys = |part: &Arc<Saved>| {
            // A key takes a byte or more.
            let most = part.bytes();
            let whole = Restore {
                parts: slice::from_ref(part),
                subtask: 0,
                subtasks: 1,
                most_per_group: most + 1,
            };
            whole.keys() <= most && whole.keys() == part.keys()
        };
        let mut parts = self.state.iter().flat_map(|state| &state.parts);
        self.counts.pending <= self.counts.input && parts.all(has_its_keys)
    }
}

impl SavedState {
    pub(crate) fn is_empty(&self) -> bool {
        self.prepared.is_empty() && self.parts.iter().all(|part| part.is_empty())
    }

    #[cfg(feature = "cli")]
    pub(crate) fn keys(&self) -> usize {
        self.parts.iter().map(|part| part.keys()).sum()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.parts.iter().map(|part| part.bytes()).sum()
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it {0}")]
    Version(OtherVersion),
}

impl Checkpoint {
    /// Drops what the sinks had prepared, once they have committed it.
    pub(crate) fn forget_commits(&mut self) {
        let states = self
            .operators
            .iter_mut()
            .flat_map(|operator| &mut operator.state);
        states.for_each(|state| state.prepared.clear());
    }

    pub(crate) fn states(&self) -> impl Iterator<Item = &SavedState> {
        self.operators.iter().flat_map(|operator| &operator.state)
    }

    /// Whether all of the input is in it. Its sinks may have yet to commit.
    pub(crate) fn has_ended(&self) -> bool {
        self.stage != Stage::Started && self.states().all(|state| state.has_ended)
    }

    /// Whether letters that came after it will come again. After the end, only a redrive makes any.
    pub(crate) fn cuts_later_letters(&self) -> bool {
        self.replays || self.has_ended()
    }

    pub(super) fn encode(&self) -> Result<Vec<u8>, EncodeError> {
        let size: usize = self.states().map(SavedState::bytes).sum();
        let mut bytes = Vec::with_capacity(size + size / 8 + 4096);
        bytes.extend(MAGIC);
        bytes.extend(VERSION.to_le_bytes());
        codec::append(&mut bytes, self)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Unreadable> {
        let damaged = |reason: &str| Unreadable::Damaged(reason.to_owned());
        let parts = bytes.split_last_chunk().and_then(|(checked, checksum)| {
            let (version, body) = checked.strip_prefix(&MAGIC)?.split_first_chunk()?;
            Some((checked, checksum, u32::from_le_bytes(*version), body))
        });
        let (checked, checksum, version, body) =
            parts.ok_or_else(|| damaged("it does not start as a checkpoint does"))?;
        if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) {
            return Err(damaged("its checksum does not match"));
        }
        version::check(version, VERSION).map_err(Unreadable::Version)?;
        let checkpoint: Self = codec::decode(body).map_err(|error| damaged(&error.to_string()))?;
        match checkpoint.operators.iter().all(SavedOperator::adds_up) {
            true => Ok(checkpoint),
            false => Err(damaged("its counts do not add up")),
        }
    }
}
