//! Where in its source a record came from.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The place of a record in its source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// A file's path, or another source's name for the part that held the record.
    pub source: String,
    /// The line on which the record starts, from 1, if the source has lines.
    pub line: Option<u64>,
    /// The record's offset, in the source's own unit, if it has no lines.
    pub offset: Option<u64>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.line, self.offset) {
            (Some(line), _) => write!(f, "{}:{line}", self.source),
            (None, Some(offset)) => write!(f, "{} at offset {offset}", self.source),
            (None, None) => f.write_str(&self.source),
        }
    }
}

/// Turns the mark that a source put on a record into an [`Origin`].
///
/// It is called for records that fail, possibly on another thread and after the reader has
/// moved on. In a cluster it is also called for each record that goes to another process, up to the
/// first shuffle by key.
pub trait Locator: Send + Sync + 'static {
    /// The origin of the record with this mark.
    fn locate(&self, mark: u64) -> Origin;
}

/// The origins of a batch's records: a mark for each, or none if they are not known.
#[derive(Clone, Default)]
pub(crate) struct Origins {
    pub(crate) locator: Option<Arc<dyn Locator>>,
    pub(crate) marks: Vec<u64>,
}

impl Origins {
    pub(crate) fn of(&self, row: usize) -> Option<Origin> {
        self.locate(*self.marks.get(row)?)
    }

    pub(crate) fn locate(&self, mark: u64) -> Option<Origin> {
        Some(self.locator.as_ref()?.locate(mark))
    }

    pub(super) fn with_marks(&self, marks: Vec<u64>) -> Self {
        let locator = self.locator.clone();
        Origins { locator, marks }
    }
}
