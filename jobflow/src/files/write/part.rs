//! The files that a sink writes: `part-LINEAGE-CHECKPOINT-SUBTASK-NUMBER-ATTEMPT.EXTENSION`.
//! CHECKPOINT is the last before the part was started.
//!
//! Until it is published, a part has a dot in front and is at the top of the folder, whatever its
//! subfolder. So a crash leaves nothing in subfolders, and no empty ones.

use serde::{Deserialize, Serialize};

use super::compression::Compression;

pub(super) const PREFIX: &str = "part-";

/// Starts what a place may add to a hidden part's name, for further files that belong to it.
pub(super) const COMPANION: char = '~';

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Part {
    pub(super) name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) subfolder: String,
    pub(super) length: u64,
    /// What it was at the checkpoint before.
    pub(super) earlier_length: u64,
    /// Only in a bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) upload: Option<Box<Upload>>,
}

/// How far the bytes of a part have got on their way to a bucket.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Upload {
    /// That of the writer's multipart upload, if it has begun one.
    pub(super) id: Option<String>,
    /// The tags of the pieces in that.
    pub(super) pieces: Vec<String>,
    /// What follows them.
    #[serde(with = "serde_bytes")]
    pub(super) rest: Vec<u8>,
}

/// What one subtask has written for a checkpoint.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PreparedParts {
    pub(super) complete: Vec<Part>,
    /// The folder's own. It goes on growing, and is cut back to this length after a crash.
    open: Option<Part>,
    /// The same for subfolders.
    #[serde(default)]
    open_below: Vec<Part>,
    /// Its writer is in another process than `sync`, and may outlive its attempt.
    #[serde(default)]
    pub(super) is_remote: bool,
}

impl PreparedParts {
    pub(super) fn add_open(&mut self, part: Part) {
        match part.subfolder.is_empty() {
            true => self.open = Some(part),
            false => self.open_below.push(part),
        }
    }

    pub(super) fn open(&self) -> impl Iterator<Item = &Part> {
        self.open.iter().chain(&self.open_below)
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.complete.iter().chain(self.open())
    }

    /// With no parts at all, it stands for the end of a run that wrote nothing.
    pub(super) fn is_all_open(&self) -> bool {
        self.complete.is_empty() && self.open().next().is_some()
    }
}

impl Part {
    /// Whether no earlier checkpoint holds it.
    pub(super) fn is_new(&self) -> bool {
        self.earlier_length == 0
    }

    /// Where it is until it is published, from the sink's folder.
    pub(super) fn hidden(&self) -> String {
        format!(".{}", self.name)
    }

    /// Where it is then.
    pub(super) fn published(&self) -> String {
        match self.subfolder.is_empty() {
            true => self.name.clone(),
            false => format!("{}/{}", self.subfolder, self.name),
        }
    }
}

/// What the name of a file says, if it is a part or belongs to a hidden one.
pub(super) struct Name<'a> {
    /// That of the part.
    pub(super) bare: &'a str,
    pub(super) lineage: &'a str,
    pub(super) checkpoint: u64,
    pub(super) is_hidden: bool,
}

impl<'a> Name<'a> {
    pub(super) fn make(
        (lineage, attempt): (&str, &str),
        (checkpoint, number): (u64, u64),
        subtask: usize,
        extension: &str,
    ) -> String {
        format!("{PREFIX}{lineage}-{checkpoint:08}-{subtask:03}-{number:04}-{attempt}.{extension}")
    }

    pub(super) fn parse(name: &'a str) -> Option<Self> {
        let hidden = name.strip_prefix('.');
        let bare = hidden.map_or(Some(name), |name| name.split(COMPANION).next())?;
        let mut suffixes = Compression::ALL.iter().map(|kind| kind.suffix());
        let plain = suffixes.find_map(|suffix| bare.strip_suffix(suffix));
        let (stem, extension) = plain
            .unwrap_or(bare)
            .strip_prefix(PREFIX)?
            .split_once('.')?;
        let mut fields = stem.split('-');
        let is_id = |id: &str| id.len() == 12 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
        let lineage = fields.next()?;
        let mut number = || fields.next()?.parse::<u64>().ok();
        let (checkpoint, _subtask, _number) = (number()?, number()?, number()?);
        let is_ours =
            is_id(lineage) && fields.all(is_id) && ["txt", "jsonl", "csv"].contains(&extension);
        is_ours.then_some(Name {
            bare,
            lineage,
            checkpoint,
            is_hidden: hidden.is_some(),
        })
    }
}

#[cfg(all(test, feature = "s3"))]
mod tests {
    use super::*;
    use crate::fixtures;

    #[test]
    fn a_stored_commit_to_a_bucket_is_read() {
        let part = |subfolder: &str, id: Option<&str>| Part {
            name: Name::make(("7d6438701e4e", "cccee709f414"), (3, 0), 1, "csv"),
            subfolder: subfolder.to_owned(),
            length: 900,
            earlier_length: 300,
            upload: Some(Box::new(Upload {
                id: id.map(String::from),
                pieces: Vec::from_iter(id.map(|_| "\"9a0364b9\"".to_owned())),
                rest: b"7,ann\n".to_vec(),
            })),
        };
        let prepared = PreparedParts {
            complete: vec![part("", Some("upload-1"))],
            open: Some(part("", None)),
            open_below: vec![part("day=2", Some("upload-2"))],
            is_remote: true,
        };
        fixtures::assert_holds("s3-v1/commit.msgpack", &prepared);
    }
}
