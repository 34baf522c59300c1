//! The part of a run's letters that a checkpoint holds.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use super::format::{EXTENSION, invalid};
use super::store::names_in;
use super::{LetterRun, StoreError};
use crate::disk::sync_folder;

/// The length of each segment, by its name.
pub(crate) type Extents = BTreeMap<String, u64>;

impl LetterRun {
    fn path_of(&self, segment: &str) -> PathBuf {
        self.folder.join(segment).with_extension(EXTENSION)
    }

    /// Waits until what `now` has beyond `before` is on the disk.
    pub(crate) fn sync(&self, before: &Extents, now: &Extents) -> Result<(), StoreError> {
        let sync = || {
            for (segment, length) in now {
                if before.get(segment) != Some(length) {
                    File::options()
                        .append(true)
                        .open(self.path_of(segment))?
                        .sync_data()?;
                }
            }
            match now.len() > before.len() {
                true => sync_folder(&self.folder),
                false => Ok(()),
            }
        };
        sync().map_err(StoreError::writing(&self.folder))
    }

    /// Removes the letters that were written after a checkpoint, as their records will be read and
    /// fail again. With no checkpoint to go back to, all stay. Returns what is there then.
    pub(crate) fn rewind(&self, checkpoint: Option<&Extents>) -> Result<Extents, StoreError> {
        let mut left = Extents::new();
        for name in names_in(&self.folder)? {
            let Some((segment, EXTENSION)) = name.rsplit_once('.') else {
                continue;
            };
            let path = self.path_of(segment);
            let rewind = || -> io::Result<Option<u64>> {
                let length = fs::metadata(&path)?.len();
                let Some(&kept) = checkpoint.map_or(Some(&length), |kept| kept.get(segment)) else {
                    return fs::remove_file(&path).map(|()| None);
                };
                if length < kept {
                    return Err(invalid(
                        "it is damaged: it is shorter than it was at the checkpoint",
                    ));
                }
                File::options().write(true).open(&path)?.set_len(kept)?;
                Ok(Some(kept))
            };
            let kept = rewind().map_err(StoreError::writing(&path))?;
            left.extend(kept.map(|length| (segment.to_owned(), length)));
        }
        Ok(left)
    }
}
