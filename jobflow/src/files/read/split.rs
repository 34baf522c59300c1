//! What a subtask is given to read, and how far it has got.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::cannot_read;
use super::cutter::Place;
use super::fingerprint::Fingerprint;
use super::stripe::Share;
use crate::connector::ConnectorError;

/// Each split has a watermark and may hold a file open, so past about this many, files queue up in them.
const MOST_SPLITS: usize = 128;

/// Files, or shares of files, that are read one after the other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSplit {
    pub(super) pieces: VecDeque<Piece>,
    /// It is a reader's position, and not fresh from the listing.
    pub(super) is_resumed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Piece {
    path: StoredPath,
    pub(super) access: Access,
    /// The start of a record. All of the piece's records before it have been read.
    pub(super) place: Place,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum StoredPath {
    Text(String),
    Raw(OsString),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Access {
    /// Some blocks of a file whose bytes are its text.
    Stripe(Fingerprint, Share),
    /// A whole file that has to be decompressed or transcoded from its start.
    Stream(Fingerprint),
    Pipe,
    Stdin,
}

impl FileSplit {
    pub(super) fn of(pieces: impl IntoIterator<Item = Piece>) -> Self {
        FileSplit {
            pieces: pieces.into_iter().collect(),
            is_resumed: false,
        }
    }

    /// Deals in turn, as the runtime deals splits, so neighbours go to different subtasks and each
    /// subtask meets its files in order of name.
    pub(super) fn deal(pieces: Vec<Piece>, parallelism: usize) -> Vec<FileSplit> {
        let per_split = pieces.len().div_ceil(MOST_SPLITS);
        let mut splits = Vec::new();
        for (index, piece) in pieces.into_iter().enumerate() {
            let split = index / parallelism / per_split * parallelism + index % parallelism;
            match splits.get_mut(split) {
                None => splits.push(FileSplit::of([piece])),
                Some(split) => split.pieces.push_back(piece),
            }
        }
        splits
    }

    pub(super) fn size(&self) -> Option<u64> {
        let size = |piece: &Piece| match piece.access {
            Access::Stripe(file, share) => Some(share.bytes_in(piece.place.offset..file.length)),
            Access::Stream(file) => Some(file.length),
            Access::Pipe | Access::Stdin => None,
        };
        self.pieces.iter().map(size).sum()
    }

    pub(super) fn check_resumable(&self) -> Result<(), ConnectorError> {
        for piece in self.pieces.iter().filter(|_| self.is_resumed) {
            piece
                .check_resumable()
                .map_err(|error| format!("cannot resume reading {}: {error}", piece.name()))?;
        }
        Ok(())
    }
}

impl Piece {
    pub(super) fn new(path: &Path, access: Access) -> Self {
        let path = match path.to_str() {
            Some(text) => StoredPath::Text(text.to_owned()),
            None => StoredPath::Raw(path.into()),
        };
        Piece {
            path,
            access,
            place: Place::START,
        }
    }

    pub(super) fn path(&self) -> &Path {
        match &self.path {
            StoredPath::Text(text) => text.as_ref(),
            StoredPath::Raw(raw) => raw.as_ref(),
        }
    }

    pub(super) fn name(&self) -> String {
        match self.access {
            Access::Stdin => "stdin".to_owned(),
            _ => self.path().display().to_string(),
        }
    }

    pub(super) fn error(&self, error: io::Error) -> ConnectorError {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                cannot_read(self.name(), format!("it is cut short ({error})"))
            }
            _ => cannot_read(self.name(), error),
        }
    }

    /// A log may have grown since it was listed, and is read as far as it went then.
    pub(super) fn open(&self, listed: Fingerprint) -> io::Result<File> {
        let file = File::open(self.path())?;
        if !listed.is_start_of(&file)? {
            return Err(changed());
        }
        Ok(file)
    }

    fn check_resumable(&self) -> io::Result<()> {
        match self.access {
            Access::Stripe(listed, _) | Access::Stream(listed) => {
                if Fingerprint::of(&File::open(self.path())?)? != listed {
                    return Err(changed());
                }
            }
            Access::Pipe | Access::Stdin if self.place != Place::START => {
                return Err(io::Error::other("a pipe cannot be read again"));
            }
            Access::Pipe | Access::Stdin => {}
        }
        Ok(())
    }
}

pub(super) fn changed() -> io::Error {
    io::Error::other("the file has changed since the run began")
}
