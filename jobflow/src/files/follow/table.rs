//! What is known of the files. A checkpoint holds it, and it is consistent whenever it is unlocked.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::bookmark::Bookmark;
use super::identity::{FileId, Patience, Stage, Stamp};
use super::search::Found;
use crate::files::read::StoredPath;

/// Each has a handle, a thread and a few chunks.
pub(super) const MAX_OPEN: usize = 64;

pub(super) type Key = u64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Table {
    pub(super) logs: BTreeMap<Key, Log>,
    next_key: Key,
    pub(super) headers: Headers,
    /// Those that have a lane, in order of opening, each with the length that it should get to before
    /// a later one is read.
    #[serde(skip)]
    pub(super) open: Vec<(Key, u64)>,
    /// Those that wait for a lane.
    #[serde(skip)]
    pub(super) due: VecDeque<Key>,
    /// Those that no file holds any more, until the scout has told what was lost with them.
    pub(super) gone: Vec<Log>,
}

/// Whether all files so far have had the header with one hash.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Headers {
    #[default]
    None,
    Same(u64),
    Different,
}

/// One text that is being read. In time it may go by several names, and pass from a file to its copy.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Log {
    pub(super) path: StoredPath,
    pub(super) file: FileId,
    /// Its file has been truncated, and what that holds now is another log.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) is_overwritten: bool,
    pub(super) bookmark: Bookmark,
    /// How long its file is known to have been, and how much of that has been looked at.
    pub(super) length: u64,
    pub(super) reached: u64,
    /// Its file as it was when it was closed, if that was at its end.
    pub(super) closed: Option<(Stamp, Stage)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) loose_end: Option<LooseEnd>,
    /// Its file at the last survey.
    #[serde(skip)]
    pub(super) listed: Stamp,
    /// In how many surveys on end it had no file.
    #[serde(skip)]
    pub(super) misses: u32,
}

/// Why a file that was closed at its end has not been read to there.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum LooseEnd {
    /// A record that has not been ended.
    Unended(#[serde(with = "serde_bytes")] Vec<u8>),
    /// One that is too long to keep here, or half of a compressed block.
    Unread,
    /// It cannot be read, and a letter has said so.
    Reported,
}

impl Table {
    pub(super) fn add(&mut self, found: &Found) -> Key {
        self.next_key += 1;
        let log = Log::new(found, Bookmark::start());
        self.logs.insert(self.next_key, log);
        self.next_key
    }

    pub(super) fn files(&self) -> HashSet<FileId> {
        self.logs.values().map(|log| log.file).collect()
    }

    pub(super) fn is_open(&self, key: Key) -> bool {
        self.open.iter().any(|(open, _)| *open == key)
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.open.len() >= MAX_OPEN && !self.due.is_empty()
    }

    /// Whether the lanes before this one, or all of them, have got to where they should.
    pub(super) fn has_caught_up(&self, before: Option<Key>) -> bool {
        let mut earlier = self.open.iter().take_while(|(key, _)| Some(*key) != before);
        earlier.all(|(key, goal)| self.logs.get(key).is_none_or(|log| log.reached >= *goal))
    }

    pub(super) fn let_others_pass(&mut self, key: Key) {
        for (_, goal) in self.open.iter_mut().filter(|(open, _)| *open == key) {
            *goal = 0;
        }
    }

    pub(super) fn note_header(&mut self, hash: u64) {
        self.headers = match self.headers {
            Headers::None => Headers::Same(hash),
            same if same == Headers::Same(hash) => same,
            _ => Headers::Different,
        };
    }
}

impl Log {
    pub(super) fn new(found: &Found, bookmark: Bookmark) -> Self {
        Log {
            path: StoredPath::new(&found.path),
            file: found.id,
            is_overwritten: false,
            bookmark,
            length: found.stamp.length,
            reached: 0,
            closed: None,
            loose_end: None,
            listed: found.stamp,
            misses: 0,
        }
    }

    pub(super) fn is_at(&mut self, found: &Found) {
        if self.path.as_os_str() != found.path.as_os_str() {
            self.path = StoredPath::new(&found.path);
        }
        (self.listed, self.misses) = (found.stamp, 0);
    }

    pub(super) fn has_file(&self) -> bool {
        self.misses == 0 && !self.is_overwritten
    }

    /// Whether opening its file may give something new.
    pub(super) fn is_due(&self, patience: Patience) -> bool {
        self.has_file()
            && self.closed.is_none_or(|(stamp, stage)| {
                stamp != self.listed
                    || self.loose_end.is_some() && patience.stage(stamp.age()) > stage
            })
    }

    /// How many of its file's bytes were never looked at.
    pub(super) fn unread(&self) -> u64 {
        let length = match self.is_overwritten {
            true => self.length,
            false => self.length.max(self.listed.length),
        };
        length.saturating_sub(self.reached)
    }
}
