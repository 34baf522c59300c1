//! What keeps segments of letters. To it they are bytes, and a run is the path of its folder.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::{self, Read};
use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::format::{EXTENSION, invalid};
use super::{LetterRun, StoreError};

/// The length of each segment, by its name.
pub(crate) type Extents = BTreeMap<String, u64>;

/// A segment's name, and what opens it for reading.
pub(super) type Closed = (String, Box<dyn FnOnce() -> io::Result<Bytes> + Send>);
pub(super) type Bytes = Box<dyn Tape>;

/// A segment's bytes.
pub(super) trait Tape: Read + Send {
    /// Passes over bytes without fetching them.
    #[cfg(feature = "ui")]
    fn wind(&mut self, count: u64) -> io::Result<()>;
}

/// The end of one segment.
pub(crate) trait Append: Send {
    /// Adds whole frames. It does not wait for a network. After a failure the segment is given up.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;
}

/// Anyone may read. The methods from `start` on are for the holder of the flow, and after an outage
/// they may be repeated.
pub(super) trait Archive: Debug + Send + Sync + RefUnwindSafe {
    /// The names of a flow's runs, sorted.
    fn runs(&self, folder: &Path) -> io::Result<Vec<String>>;

    /// Sorted by name.
    fn segments(&self, run: &Path) -> io::Result<Vec<Closed>>;

    /// How long each segment is now.
    #[cfg(feature = "ui")]
    fn lengths(&self, run: &Path) -> io::Result<Extents>;

    /// How many segments can be opened without holding up a start.
    fn segments_at_a_glance(&self) -> usize;

    /// Has the run be listed, even with no letters.
    fn start(&self, run: &Path) -> io::Result<()>;

    /// Removes the run if it has no letters. Returns whether it had none.
    fn remove_if_empty(&self, run: &Path) -> bool;

    /// A new segment.
    fn create(&self, run: &Path, segment: &str) -> io::Result<Box<dyn Append>>;

    /// Makes at least what `now` has beyond `before` durable.
    fn sync(&self, run: &Path, before: &Extents, now: &Extents) -> io::Result<()>;

    /// Makes all that has been appended durable, when the writers are gone.
    fn settle(&self, run: &Path) -> io::Result<()>;

    /// See [`LetterRun::rewind`].
    fn rewind(&self, run: &Path, checkpoint: Option<&Extents>) -> Result<Extents, StoreError>;
}

/// Begins the segment with this name.
pub(crate) type Segments = Arc<dyn Fn(&str) -> io::Result<Box<dyn Append>> + Send + Sync>;

impl LetterRun {
    pub(crate) fn segments_to_write(&self) -> Segments {
        let run = self.clone();
        Arc::new(move |segment| run.create_segment(segment))
    }

    pub(crate) fn cannot_write(&self, error: io::Error) -> StoreError {
        StoreError::writing(&self.folder)(error)
    }

    /// Marks it as the flow's latest run.
    pub(crate) fn start(&self) -> Result<(), StoreError> {
        (self.archive.start(&self.folder)).map_err(StoreError::writing(&self.folder))
    }

    /// Forgets the runs since the last that left letters. Call it once a checkpoint names this one,
    /// so that none of them can be resumed.
    pub(crate) fn forget_empty_runs(&self) -> Result<(), StoreError> {
        let folder = self.folder.parent().unwrap_or(&self.folder);
        let runs = (self.archive.runs(folder)).map_err(StoreError::reading(folder))?;
        for name in runs.iter().rev().filter(|name| **name != self.name) {
            if !self.archive.remove_if_empty(&folder.join(name)) {
                break;
            }
        }
        Ok(())
    }

    /// Begins a segment, to which a [`LetterWriter`](super::LetterWriter)'s bytes are appended.
    pub(crate) fn create_segment(&self, segment: &str) -> io::Result<Box<dyn Append>> {
        self.archive.create(&self.folder, segment)
    }

    /// Waits until what `now` has beyond `before` is durable.
    pub(crate) fn sync(&self, before: &Extents, now: &Extents) -> Result<(), StoreError> {
        (self.archive.sync(&self.folder, before, now)).map_err(StoreError::writing(&self.folder))
    }

    /// Waits until all letters are durable, for an attempt that ends without a checkpoint.
    pub(crate) fn settle(&self) -> Result<(), StoreError> {
        (self.archive.settle(&self.folder)).map_err(StoreError::writing(&self.folder))
    }

    /// Removes the letters that were written after a checkpoint, as their records will be read and
    /// fail again. With no checkpoint to go back to, all stay. Returns what is there then.
    pub(crate) fn rewind(&self, checkpoint: Option<&Extents>) -> Result<Extents, StoreError> {
        self.archive.rewind(&self.folder, checkpoint)
    }
}

pub(super) fn path_of(run: &Path, segment: &str) -> PathBuf {
    run.join(segment).with_extension(EXTENSION)
}

/// How much of a segment of this length is left by a rewind. `None` if it goes.
pub(super) fn length_to_keep(
    checkpoint: Option<&Extents>,
    segment: &str,
    length: u64,
) -> io::Result<Option<u64>> {
    match checkpoint.map_or(Some(length), |kept| kept.get(segment).copied()) {
        Some(kept) if length < kept => Err(invalid(
            "it is damaged: it is shorter than it was at the checkpoint",
        )),
        kept => Ok(kept),
    }
}
