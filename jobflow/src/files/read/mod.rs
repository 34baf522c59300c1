//! The source. Each file, or share of one, is a split. It is cut into chunks of whole records, by
//! [`stripe`] if it can be read from the middle and by [`stream`] if not; and [`reader`] decodes the
//! chunks.

mod again;
pub(crate) mod cutter;
pub(crate) mod feed;
mod fingerprint;
#[cfg(test)]
mod fuzz;
pub(super) mod listing;
#[cfg(feature = "s3")]
mod objects;
pub(crate) mod open;
mod reader;
pub(crate) mod records;
mod split;
mod stream;
mod stripe;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub(crate) use again::{decode_again, decode_again_with};
pub(crate) use reader::FileReader;
pub(crate) use split::FileSplit;
pub(super) use split::StoredPath;

use super::claims::{Claim, real_path};
use super::{Files, Format, Options};
use crate::connector::{ConnectorError, DecodeAgain, Source, Subtask};
use crate::s3::Address;
use crate::sync::lock;
use fingerprint::Fingerprint;
use split::Access;
use stripe::{Share, SharedStarts};

/// A block stays in a core's own cache while it is checked and parsed.
const BLOCK_BYTES: u64 = 256 << 10;

/// What a source holds while its flow runs.
#[derive(Default)]
pub(crate) struct Inputs {
    claim: Mutex<Option<Arc<Claim>>>,
    starts: Arc<SharedStarts>,
}

impl<F: Format> Source for Files<F> {
    type Record = F::Record;
    type Split = FileSplit;
    type Reader = FileReader<F>;

    fn describe(&self) -> String {
        format!("{} from {}", F::NAME, self.path.display())
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn has_order(&self) -> bool {
        true
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<FileSplit>, ConnectorError> {
        check(&self.options)?;
        if let Some(objects) = self.objects()? {
            #[cfg(feature = "s3")]
            objects::check_headers(&objects, &self.options)?;
            return Ok(objects);
        }
        let listing = listing::list(&self.path)?;
        let mut splits = Vec::new();
        for path in &listing.files {
            let ways = self
                .ways_to_read(path, parallelism as u64)
                .map_err(|error| cannot_read(path.display(), error))?;
            splits.extend(ways.into_iter().map(|way| FileSplit::new(path, way)));
        }
        let pipes = listing.pipes.iter();
        splits.extend(pipes.map(|path| FileSplit::new(path, Access::Pipe)));
        self.inputs.stake(listing.claim, self.path.display())?;
        Ok(splits)
    }

    fn resume(&self, positions: &[FileSplit]) -> Result<(), ConnectorError> {
        check(&self.options)?;
        if let Some(objects) = self.objects()? {
            let listed = objects
                .iter()
                .map(|object| (object.path(), Some(&object.access)));
            return check_same(positions, listed.collect());
        }
        let listing = listing::list(&self.path)?;
        let listed = listing.files.iter().chain(&listing.pipes);
        check_same(positions, listed.map(|path| (&**path, None)).collect())?;
        self.inputs.stake(listing.claim, self.path.display())
    }

    fn replays(&self, split: &FileSplit) -> bool {
        !matches!(split.access, Access::Pipe)
    }

    fn name(&self, split: &FileSplit) -> Option<String> {
        Some(split.name())
    }

    fn size(&self, split: &FileSplit) -> Option<u64> {
        split.size()
    }

    fn open(&self, split: FileSplit, subtask: &Subtask) -> Result<Self::Reader, ConnectorError> {
        self.inputs.open(&self.options, split, subtask)
    }

    fn decode_again(&self, positions: Vec<FileSplit>) -> Option<DecodeAgain<'_, F::Record>> {
        Some(decode_again(&self.options, positions))
    }

    fn close(&self) {
        self.inputs.close();
    }
}

impl<F: Format> Files<F> {
    /// `None` unless the path is in S3.
    fn objects(&self) -> Result<Option<Vec<FileSplit>>, ConnectorError> {
        let address = Address::parse(&self.path);
        match address.map_err(|error| cannot_read(self.path.display(), error))? {
            #[cfg(feature = "s3")]
            Some(address) => objects::list(&address).map(Some),
            _ => Ok(None),
        }
    }

    /// Checks that a file can be read, and divides it among as many subtasks as it has work for.
    fn ways_to_read(&self, path: &Path, subtasks: u64) -> std::io::Result<Vec<Access>> {
        let file = File::open(path)?;
        let fingerprint = Fingerprint::of(&file)?;
        let opened = open::open(file, path, &self.options)?;
        // The files of a kernel have content but no length.
        if !opened.is_plain || fingerprint.length == 0 {
            return Ok(vec![Access::Stream(fingerprint)]);
        }
        let count = subtasks.min(fingerprint.length.div_ceil(BLOCK_BYTES));
        let share = |index| Share {
            index,
            count,
            block_bytes: BLOCK_BYTES,
        };
        let stripes = (0..count).map(|index| Access::Stripe(fingerprint, share(index)));
        Ok(stripes.collect())
    }
}

impl Inputs {
    /// The one split of standard input.
    pub(crate) fn stdin<F: Format>(
        &self,
        options: &Options<F>,
    ) -> Result<FileSplit, ConnectorError> {
        check(options)?;
        let path = PathBuf::from("/dev/stdin");
        let claim = Claim {
            pipes: vec![real_path(&path)],
            ..Claim::default()
        };
        let split = FileSplit::new(&path, Access::Stdin);
        self.stake(claim, split.name())?;
        Ok(split)
    }

    pub(super) fn stake(&self, claim: Claim, name: impl Display) -> Result<(), ConnectorError> {
        let mut held = lock(&self.claim);
        held.take();
        let reason = "a pipe can feed only one source, or each would get only some of its records; \
                      save it to a file, or `clone` the stream";
        *held = Some(claim.stake().ok_or_else(|| cannot_read(name, reason))?);
        Ok(())
    }

    pub(crate) fn open<F: Format>(
        &self,
        options: &Options<F>,
        split: FileSplit,
        subtask: &Subtask,
    ) -> Result<FileReader<F>, ConnectorError> {
        let starts = self.starts.clone();
        Ok(FileReader::new(
            options.clone(),
            split,
            starts,
            subtask.clone(),
        ))
    }

    pub(crate) fn close(&self) {
        lock(&self.claim).take();
    }
}

/// Refuses an input that is not the one which the positions are in.
fn check_same(
    positions: &[FileSplit],
    listed: BTreeMap<&Path, Option<&Access>>,
) -> Result<(), ConnectorError> {
    let read: BTreeSet<&Path> = positions.iter().map(FileSplit::path).collect();
    if let Some(path) = read.iter().find(|path| !listed.contains_key(*path)) {
        let path = path.display();
        return Err(format!("it was reading {path}, which is not in its input now").into());
    }
    if let Some(path) = listed.keys().find(|path| !read.contains(*path)) {
        return Err(format!("{} has been added to its input", path.display()).into());
    }
    (positions.iter()).try_for_each(|split| split.check_resumable(listed[split.path()]))
}

pub(crate) fn check<F: Format>(options: &Options<F>) -> Result<(), String> {
    options.encoding()?;
    options.format.check()
}

pub(super) fn cannot_read(name: impl Display, reason: impl Display) -> ConnectorError {
    format!("cannot read {name}: {reason}").into()
}
