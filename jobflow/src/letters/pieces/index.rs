//! A run's objects: `RUN.index`, and the pieces `RUN/SEGMENT-EPOCH-START-END.piece` that it names.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::s3::{Bucket, Fenced, S3Error, name_in};

pub(super) const INDEX: &str = ".index";
const PIECE: &str = ".piece";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Index {
    pub(super) segments: BTreeMap<String, Segment>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Segment {
    /// That of its writer.
    pub(super) epoch: u64,
    /// After a rewind, the last piece may go on beyond this.
    pub(super) length: u64,
    /// Where each piece ends, and so the next begins.
    pub(super) ends: Vec<u64>,
}

impl Segment {
    pub(super) fn pieces(&self) -> impl Iterator<Item = Range<u64>> {
        let starts = iter::once(&0).chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| start..end)
    }

    pub(super) fn cut(&mut self, length: u64) {
        let kept = self.pieces().take_while(|it| it.start < length).count();
        self.ends.truncate(kept);
        self.length = length;
    }
}

#[derive(Clone)]
pub(super) struct Folder {
    pub(super) bucket: Bucket,
    key: String,
}

impl Folder {
    pub(super) fn at(run: &Path) -> Result<Self, S3Error> {
        let (bucket, key) = Bucket::at(run)?;
        Ok(Folder { bucket, key })
    }

    pub(super) fn index(&self) -> Result<Fenced<Index>, S3Error> {
        Fenced::read(&self.bucket, &format!("{}{INDEX}", self.key))
    }

    /// A key always has the same content, so a write that lands late does no harm.
    pub(super) fn key_of(&self, segment: &str, epoch: u64, piece: &Range<u64>) -> String {
        let Range { start, end } = piece;
        format!("{}/{segment}-{epoch}-{start}-{end}{PIECE}", self.key)
    }

    /// The keys of the pieces that are there, named by the index or not, up to this epoch.
    pub(super) fn pieces_up_to(&self, epoch: u64) -> Result<Vec<String>, S3Error> {
        let epoch_of = |key: &str| {
            let stem = name_in(key).strip_suffix(PIECE)?;
            stem.rsplit('-').nth(2)?.parse::<u64>().ok()
        };
        let keys = (self.bucket.list(&self.key)?.objects.into_iter()).map(|object| object.key);
        let keys = keys.filter(|key| epoch_of(key).is_some_and(|found| found <= epoch));
        Ok(keys.collect())
    }

    pub(super) fn remove(&self) -> Result<(), S3Error> {
        let pieces = self.pieces_up_to(u64::MAX)?.into_iter();
        (self.bucket).delete(pieces.chain([format!("{}{INDEX}", self.key)]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::s3::assert_stored;

    #[test]
    fn a_stored_index_of_version_1_is_read() {
        let segment = Segment {
            epoch: 1,
            length: 900,
            ends: vec![700, 1000],
        };
        let segments = [("jja1iclxgx".to_owned(), segment)].into();
        assert_stored("s3-v1/letters.index", &Index { segments });
    }
}
