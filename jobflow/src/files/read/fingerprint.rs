//! Telling whether a file is still the one that was listed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// How much is hashed at each end. The time of the last change speaks for the middle.
const SAMPLE_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub(super) length: u64,
    /// In nanoseconds since the epoch.
    modified: Option<u64>,
    ends: u64,
}

impl Fingerprint {
    /// Leaves the file at its start.
    pub(super) fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let modified = metadata.modified().ok();
        let modified = modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(Fingerprint {
            length: metadata.len(),
            modified: modified.map(|time| time.as_nanos() as u64),
            ends: hash_ends(file, metadata.len())?,
        })
    }

    /// Whether the file is as it was, or has only been added to.
    pub(super) fn is_start_of(&self, file: &File) -> io::Result<bool> {
        let now = Fingerprint::of(file)?;
        Ok(now == *self || now.length > self.length && hash_ends(file, self.length)? == self.ends)
    }
}

fn hash_ends(mut file: &File, length: u64) -> io::Result<u64> {
    let size = length.min(SAMPLE_BYTES);
    let mut sample = Vec::with_capacity(2 * size as usize);
    for start in [0, length - size] {
        file.seek(SeekFrom::Start(start))?;
        file.take(size).read_to_end(&mut sample)?;
    }
    file.rewind()?;
    Ok(xxh3_64(&sample))
}
