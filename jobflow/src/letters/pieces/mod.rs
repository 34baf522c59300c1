//! Segments on S3, where nothing can be appended to.
//!
//! Workers append to a local [`spool`]. Before a checkpoint its bytes go up as immutable pieces,
//! which count once the run's fenced [`index`] names them.

mod index;
mod reader;
mod spool;
mod upload;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fmt, io};

use super::archive::{Append, Archive, Bytes, Closed};
use super::{Extents, LetterStore, StoreError};
use crate::s3::{Bucket, name_in};
use crate::sync::lock;
use index::{Folder, INDEX};
use reader::SegmentReader;
use spool::Spool;
use upload::Uploader;

#[derive(Default)]
pub(super) struct Pieces {
    /// That of the flow's lease. A reader has none.
    epoch: Option<u64>,
    /// The segments that no uploader has taken up yet, with their runs. It is never locked for long.
    created: Mutex<Vec<(PathBuf, String, Spool)>>,
    /// By run. They outlast a restart, so that an outage loses no letter of the attempt before.
    uploaders: Mutex<BTreeMap<PathBuf, Uploader>>,
}

impl LetterStore {
    /// For the holder of a flow's lease on S3.
    pub(crate) fn under_lease(&self, epoch: u64) -> Self {
        let pieces = Pieces {
            epoch: Some(epoch),
            ..Pieces::default()
        };
        LetterStore {
            archive: std::sync::Arc::new(pieces),
            ..self.clone()
        }
    }
}

impl Pieces {
    fn with_uploader<R>(
        &self,
        run: &Path,
        work: impl FnOnce(&mut Uploader) -> io::Result<R>,
    ) -> io::Result<R> {
        let not_held = || io::Error::other("this process does not hold the flow");
        let mut uploaders = lock(&self.uploaders);
        let mut uploader = match uploaders.remove(run) {
            Some(uploader) => uploader,
            None => Uploader::take_over(Folder::at(run)?, self.epoch.ok_or_else(not_held)?)?,
        };
        for (_, segment, spool) in lock(&self.created).extract_if(.., |it| it.0 == run) {
            uploader.adopt(segment, spool);
        }
        work(uploaders.entry(run.to_owned()).or_insert(uploader))
    }
}

impl Archive for Pieces {
    fn runs(&self, folder: &Path) -> io::Result<Vec<String>> {
        let (bucket, folder) = Bucket::at(folder)?;
        let objects = bucket.list(&folder)?.objects;
        let names = (objects.iter()).filter_map(|object| name_in(&object.key).strip_suffix(INDEX));
        Ok(names.map(String::from).collect())
    }

    fn segments(&self, run: &Path) -> io::Result<Vec<Closed>> {
        let folder = Folder::at(run)?;
        let closed = |(name, segment): (String, _)| -> Closed {
            let reader = SegmentReader::new(folder.clone(), name.clone(), segment);
            (name, Box::new(|| Ok(Box::new(reader) as Bytes)))
        };
        let segments = folder.index()?.content.segments;
        Ok(segments.into_iter().map(closed).collect())
    }

    #[cfg(feature = "ui")]
    fn lengths(&self, run: &Path) -> io::Result<Extents> {
        let segments = Folder::at(run)?.index()?.content.segments.into_iter();
        Ok(segments.map(|(name, it)| (name, it.length)).collect())
    }

    fn segments_at_a_glance(&self) -> usize {
        8
    }

    fn start(&self, run: &Path) -> io::Result<()> {
        self.with_uploader(run, |_| Ok(()))
    }

    fn remove_if_empty(&self, run: &Path) -> bool {
        let remove = || -> io::Result<bool> {
            let folder = Folder::at(run)?;
            let index = folder.index()?;
            // A later epoch's run is that of a successor.
            let is_empty = index.content.segments.is_empty() && Some(index.epoch()) < self.epoch;
            if is_empty {
                folder.remove()?;
            }
            Ok(is_empty)
        };
        remove().unwrap_or(false)
    }

    fn create(&self, run: &Path, segment: &str) -> io::Result<Box<dyn Append>> {
        let spool = Spool::default();
        lock(&self.created).push((run.to_owned(), segment.to_owned(), spool.clone()));
        Ok(Box::new(spool))
    }

    fn sync(&self, run: &Path, before: &Extents, now: &Extents) -> io::Result<()> {
        match before == now {
            true => Ok(()),
            false => self.with_uploader(run, Uploader::upload),
        }
    }

    fn settle(&self, run: &Path) -> io::Result<()> {
        self.with_uploader(run, Uploader::upload)
    }

    fn rewind(&self, run: &Path, checkpoint: Option<&Extents>) -> Result<Extents, StoreError> {
        (self.with_uploader(run, |uploader| uploader.rewind(checkpoint)))
            .map_err(StoreError::writing(run))
    }
}

impl fmt::Debug for Pieces {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pieces")
    }
}
