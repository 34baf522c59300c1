//! The files that a sink writes: `part-LINEAGE-CHECKPOINT-SUBTASK-NUMBER.EXTENSION`, with a dot in
//! front until they are published. CHECKPOINT is the last before the part was started.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Part {
    pub(super) name: String,
    pub(super) length: u64,
}

/// What one subtask has written for a checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PreparedParts {
    pub(super) complete: Vec<Part>,
    /// It goes on growing, and is cut back to this length after a crash.
    pub(super) open: Option<Part>,
}

impl PreparedParts {
    pub(super) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.complete.iter().chain(&self.open)
    }
}

impl Part {
    pub(super) fn new(
        lineage: &str,
        (checkpoint, number): (u64, u64),
        subtask: usize,
        extension: &str,
    ) -> Self {
        let name = format!("part-{lineage}-{checkpoint:08}-{subtask:03}-{number:04}.{extension}");
        Part { name, length: 0 }
    }

    pub(super) fn epoch(&self) -> Option<u64> {
        Some(parse(&self.name)?.1)
    }
}

/// The lineage and the checkpoint in a name, if it is that of a part.
pub(super) fn parse(name: &str) -> Option<(&str, u64)> {
    let (stem, extension) = name.strip_prefix("part-")?.split_once('.')?;
    let [lineage, checkpoint, subtask, number] = stem.split('-').collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_ours = lineage.len() == 12
        && lineage.bytes().all(|digit| digit.is_ascii_hexdigit())
        && [subtask, number].iter().all(|n| n.parse::<u64>().is_ok())
        && ["txt", "jsonl", "csv"].contains(&extension);
    is_ours.then_some((lineage, checkpoint.parse().ok()?))
}
