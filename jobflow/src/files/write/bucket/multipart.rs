//! One multipart upload, and the note that names it. A request about one that has been completed or
//! aborted fails as `NotFound`.

use std::io::{self, ErrorKind};

use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use super::Site;
use crate::files::write::folder::refuse;
use crate::files::write::part::{COMPANION, Part};
use crate::s3::Bucket;

/// The least that S3 takes as a piece, but for the last.
pub(super) const PIECE_BYTES: usize = 5 << 20;
/// S3 takes 10,000. The others are for what a part still holds when it gets here.
pub(super) const MOST_PIECES: usize = 9_000;
/// No part is completed with this one.
const SPARE_PIECE: usize = 9_999;

const NOTE_VERSION: u32 = 1;

pub(super) struct Multipart<'a> {
    site: &'a Site,
    note: Note,
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Note {
    version: u32,
    path: String,
    upload: String,
}

/// A writer notes its own upload under another name, as it may outlive its attempt.
pub(super) fn writers_note(part: &Part) -> String {
    format!("{}{COMPANION}begun", part.hidden())
}

impl<'a> Multipart<'a> {
    pub(super) fn begin(site: &'a Site, path: String) -> io::Result<Self> {
        let (bucket, key) = (&site.bucket, Bucket::path(&site.key(&path))?);
        let id = bucket.run(0, bucket.store().create_multipart(&key))?;
        Ok(Multipart::resume(site, path, id))
    }

    pub(super) fn resume(site: &'a Site, path: String, id: String) -> Self {
        let note = Note {
            version: NOTE_VERSION,
            path,
            upload: id,
        };
        Multipart { site, note }
    }

    /// `None` if there is no such note.
    pub(super) fn noted(site: &'a Site, name: &str) -> io::Result<Option<Self>> {
        let Some((_, bytes)) = site.bucket.get(&site.key(name))? else {
            return Ok(None);
        };
        match serde_json::from_slice::<Note>(&bytes) {
            Ok(note) if note.version == NOTE_VERSION => Ok(Some(Multipart { site, note })),
            _ => refuse(format!(
                "{name} is damaged, or has another format version than {NOTE_VERSION}"
            )),
        }
    }

    pub(super) fn id(&self) -> &String {
        &self.note.upload
    }

    pub(super) fn note(&self) -> io::Result<Vec<u8>> {
        Ok(serde_json::to_vec(&self.note)?)
    }

    fn key(&self) -> io::Result<Path> {
        Ok(Bucket::path(&self.site.key(&self.note.path))?)
    }

    fn put(&self, index: usize, bytes: &[u8]) -> io::Result<String> {
        let (bucket, key) = (&self.site.bucket, self.key()?);
        let request = (bucket.store()).put_part(&key, self.id(), index, bytes.to_vec().into());
        Ok(bucket.run(bytes.len(), request)?.content_id)
    }

    pub(super) fn add(&self, pieces: &mut Vec<String>, bytes: &[u8]) -> io::Result<()> {
        let tag = self.put(pieces.len(), bytes)?;
        pieces.push(tag);
        Ok(())
    }

    pub(super) fn finish(&self, mut pieces: Vec<String>, rest: &[u8]) -> io::Result<()> {
        if !rest.is_empty() {
            self.add(&mut pieces, rest)?;
        }
        let pieces = pieces.into_iter().map(|content_id| PartId { content_id });
        let (bucket, key) = (&self.site.bucket, self.key()?);
        let request = (bucket.store()).complete_multipart(&key, self.id(), pieces.collect());
        // The server may take a while to put the pieces together.
        bucket.run(PIECE_BYTES, request)?;
        Ok(())
    }

    /// The client has no request that only asks.
    pub(super) fn is_alive(&self) -> io::Result<bool> {
        match self.put(SPARE_PIECE, b"?") {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    pub(super) fn abort(&self) -> io::Result<()> {
        let (bucket, key) = (&self.site.bucket, self.key()?);
        let aborted = bucket.run(0, bucket.store().abort_multipart(&key, self.id()));
        match aborted.map_err(io::Error::from) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}

impl PartialEq for Multipart<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.note == other.note
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    #[test]
    fn a_stored_note_of_version_1_is_read() {
        let note = Note {
            version: NOTE_VERSION,
            path: "day=2/part-7d6438701e4e-00000003-001-0000-cccee709f414.csv".to_owned(),
            upload: "upload-2".to_owned(),
        };
        let bytes = fixtures::file("s3-v1/note.json", || serde_json::to_vec(&note).unwrap());
        assert!(serde_json::from_slice::<Note>(&bytes).unwrap() == note);
    }
}
