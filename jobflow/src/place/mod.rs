//! Where state is kept: in a folder, or under an `s3://` prefix. Both are named by paths.
//!
//! This is for small files that are written whole. Checkpoints and letters must also be safe from a
//! former holder of their flow, so each has a layout of its own on S3.

#[cfg(feature = "s3")]
mod bucket;
mod folder;

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::s3::Address;
pub(crate) use folder::Folder;

pub(crate) trait Place: Sync {
    /// Of the files and folders in it, sorted. What is not a folder has none.
    fn names(&self, folder: &Path) -> io::Result<Vec<String>>;

    /// `None` if there is no such file.
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>>;

    /// At one stroke, and durably. Only its owner can read it.
    fn replace(&self, path: &Path, bytes: Vec<u8>) -> io::Result<()>;

    /// What is not there counts as removed.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Changes its extension. After a crash it may be there under both names.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Writes a file that [is attended](Self::is_attended) while this process keeps the result.
    fn post(&self, path: &Path, bytes: Vec<u8>) -> io::Result<Box<dyn Presence>>;

    /// Whether the process that posted it is still there. In doubt, it is.
    fn is_attended(&self, path: &Path) -> bool;

    /// How often it is reasonable to look for a file, day in and day out.
    fn pause_between_looks(&self) -> Duration;
}

pub(crate) trait Presence: Send + Sync {
    /// Call it every few seconds.
    fn renew(&self) -> io::Result<()>;
}

/// It refuses an `s3://` path that is malformed, or that this build cannot serve.
pub(crate) fn of(path: &Path) -> io::Result<&'static dyn Place> {
    Ok(match Address::parse(path)? {
        #[cfg(feature = "s3")]
        Some(_) => &bucket::InBucket,
        _ => &Folder,
    })
}
