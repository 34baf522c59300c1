//! What the file system says of a file: which one it is, and whether it has changed.

use std::fs::Metadata;
use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// The device, the inode and the time of birth, as far as the system has them. The last tells a file
/// from an earlier one whose inode it has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FileId(u64, u64, u64);

impl FileId {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let (device, inode, _) = numbers(metadata);
        FileId(device, inode, nanos(metadata.created()))
    }
}

pub(super) fn is_deleted(metadata: &Metadata) -> bool {
    numbers(metadata).2 == 0
}

/// The device, the inode and the count of links.
#[cfg(unix)]
fn numbers(metadata: &Metadata) -> (u64, u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino(), metadata.nlink())
}

#[cfg(not(unix))]
fn numbers(_: &Metadata) -> (u64, u64, u64) {
    (0, 0, 1)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub(super) length: u64,
    /// In nanoseconds since the epoch.
    pub(super) modified: u64,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        Stamp {
            length: metadata.len(),
            modified: nanos(metadata.modified()),
        }
    }

    pub(super) fn age(&self) -> Duration {
        Duration::from_nanos(nanos(Ok(SystemTime::now())).saturating_sub(self.modified))
    }
}

fn nanos(time: io::Result<SystemTime>) -> u64 {
    let time = time.map(|time| time.duration_since(UNIX_EPOCH).unwrap_or_default());
    time.map_or(0, |time| time.as_nanos() as u64)
}

#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub(super) quiet_after: Duration,
    pub(super) finished_after: Duration,
}

/// What is made of a file by how long it has not changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Stage {
    Active,
    Quiet,
    Finished,
}

impl Patience {
    pub(super) fn stage(&self, age: Duration) -> Stage {
        match age {
            _ if age >= self.finished_after => Stage::Finished,
            _ if age >= self.quiet_after => Stage::Quiet,
            _ => Stage::Active,
        }
    }
}
