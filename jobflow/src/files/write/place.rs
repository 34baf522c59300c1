//! What publishing and writing ask of a disk or a bucket. Paths start at the sink's folder, and have
//! `/` between their levels.

use std::io;
use std::path::Path;

use super::disk::Disk;
use super::part::{Name, Part, PreparedParts};
use crate::Failure;
use crate::connector::{SinkStart, Subtask};
use crate::s3::Address;

/// Every call may block, and is safe to repeat.
pub(super) trait Place: Send + Sync {
    /// Makes the folder if it is missing, and keeps other sinks out until this is dropped.
    fn hold(&mut self, start: &SinkStart) -> io::Result<()>;

    /// Empty if there is none.
    fn read_marker(&self) -> io::Result<String>;

    fn write_marker(&self, text: &str) -> io::Result<()>;

    /// The files at the top, and if `is_deep` those in subfolders that are not hidden.
    fn list(&self, is_deep: bool) -> io::Result<Vec<Entry>>;

    /// Makes prepared parts outlast a crash, given that the checkpoint is stored.
    fn sync(&self, prepared: &[PreparedParts]) -> io::Result<()>;

    /// Whether a part that has been synced is still there, published or not.
    fn holds(&self, part: &Part) -> io::Result<bool>;

    fn cut(&self, path: &str, length: u64) -> io::Result<()>;

    /// Puts a hidden part out of the reach of a writer that may still be alive.
    fn seize(&self, part: &Part) -> io::Result<()>;

    /// Each part shows whole, and once: one that is no longer hidden has been published, and may
    /// since have been taken away.
    fn publish(&self, parts: &[&Part]) -> io::Result<()>;

    /// What is not there counts as removed.
    fn remove(&self, paths: &[&str]) -> io::Result<()>;

    fn spool(&self, subtask: &Subtask) -> Box<dyn Spool>;
}

/// Takes the bytes of one writer's parts. No call waits for a server.
pub(super) trait Spool {
    /// Rejects a record whose subfolder cannot be made.
    fn admit(&self, _subfolder: &str) -> Result<(), Failure> {
        Ok(())
    }

    /// Whether the writer may take more records. If not, the subtask is woken when it may.
    fn has_room(&mut self) -> io::Result<bool> {
        Ok(true)
    }

    /// The part's length does not count these bytes yet.
    fn append(&mut self, part: &Part, bytes: &[u8]) -> io::Result<()>;

    /// The subfolders whose open parts are too costly to keep.
    fn crowded(&mut self) -> Vec<String> {
        Vec::new()
    }

    /// Says that a part gets no more bytes.
    fn complete(&mut self, _part: &Part) {}

    /// Adds to a part what the checkpoint must hold of it.
    fn describe(&mut self, _part: &mut Part) -> io::Result<()> {
        Ok(())
    }

    /// Does the share of [`Place::sync`] that only this machine can do.
    fn sync(&mut self, _prepared: &PreparedParts) -> io::Result<()> {
        Ok(())
    }

    /// Drops a part that no checkpoint holds. If that fails, the next run does it.
    fn abandon(&mut self, _part: &Part) {}
}

pub(super) struct Entry {
    pub(super) path: String,
    /// `None` for a file that belongs to a part and does not hold it.
    pub(super) length: Option<u64>,
}

impl Entry {
    pub(super) fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn part(&self) -> Option<Name<'_>> {
        Name::parse(self.file_name())
    }
}

/// It touches nothing.
pub(super) fn at(path: &Path) -> io::Result<Box<dyn Place>> {
    match Address::parse(path)? {
        #[cfg(feature = "s3")]
        Some(address) => Ok(Box::new(super::bucket::Prefix::new(address)?)),
        #[cfg(not(feature = "s3"))]
        Some(_) => Err(io::ErrorKind::Unsupported.into()),
        None => Ok(Box::new(Disk::new(path))),
    }
}
