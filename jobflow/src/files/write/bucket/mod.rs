//! An output folder in a bucket.
//!
//! A part is a multipart upload, which nobody can see until one request completes it, as a rename
//! does on a disk. What is too short to be a piece of one waits in the checkpoint. In the place of a
//! hidden part is a note with the upload's id, by which a later run finds it.

mod marker;
mod multipart;
mod spool;

use std::collections::HashMap;
use std::io;
use std::sync::Mutex;

use super::folder::refuse;
use super::parallel::in_parallel;
use super::part::{Name, Part, PreparedParts};
use super::place::{Entry, Place, Spool};
use super::subfolder::LONGEST_PATH;
use crate::connector::{SinkStart, Subtask};
use crate::s3::{Address, Bucket};
use crate::sync::lock;
use marker::HeldMarker;
use multipart::{Multipart, PIECE_BYTES, writers_note};
use spool::BucketSpool;

/// What a key has room for, besides a subfolder and the name of a part.
const LONGEST_PREFIX: usize = 1024 - LONGEST_PATH - 112;

pub(super) struct Prefix {
    site: Site,
    marker: Option<HeldMarker>,
    /// By their parts' names, the uploads that the current `sync` has begun. A note that seemed to
    /// fail may yet arrive, so each try must write the same one.
    begun: Mutex<HashMap<String, String>>,
}

#[derive(Clone)]
struct Site {
    bucket: Bucket,
    address: Address,
}

impl Site {
    fn key(&self, path: &str) -> String {
        self.address.join(path).key
    }
}

impl Prefix {
    pub(super) fn new(address: Address) -> io::Result<Self> {
        if address.key.len() > LONGEST_PREFIX {
            return refuse(format!("a prefix may have {LONGEST_PREFIX} bytes"));
        }
        let bucket = Bucket::open(&address.bucket)?;
        let site = Site { bucket, address };
        Ok(Prefix {
            site,
            marker: None,
            begun: Mutex::default(),
        })
    }

    fn marker(&self) -> io::Result<&HeldMarker> {
        (self.marker.as_ref()).map_or_else(|| refuse("this process does not hold it"), Ok)
    }

    /// The upload that has the part's pieces, if it has any.
    fn writers_upload(&self, part: &Part) -> Option<Multipart<'_>> {
        let id = part.upload.as_ref()?.id.clone()?;
        Some(Multipart::resume(&self.site, part.published(), id))
    }

    /// Leaves the note that says that it is not yet published.
    fn hide(&self, part: &Part) -> io::Result<()> {
        let earlier = lock(&self.begun).get(&part.name).cloned();
        let upload = match (self.writers_upload(part), earlier) {
            (Some(upload), _) => upload,
            (None, Some(id)) => Multipart::resume(&self.site, part.published(), id),
            (None, None) => Multipart::begin(&self.site, part.published())?,
        };
        lock(&self.begun).insert(part.name.clone(), upload.id().clone());
        Ok((self.site.bucket).put(&self.site.key(&part.hidden()), upload.note()?)?)
    }

    /// A bucket may have a rule that aborts old uploads, which must not pass for publishing them.
    fn can_publish(&self, part: &Part) -> io::Result<bool> {
        let Some(noted) = Multipart::noted(&self.site, &part.hidden())? else {
            return Ok(false);
        };
        if let Some(upload) = self.writers_upload(part) {
            return upload.is_alive();
        }
        if !noted.is_alive()? {
            let note = Multipart::begin(&self.site, part.published())?.note()?;
            self.site.bucket.put(&self.site.key(&part.hidden()), note)?;
        }
        Ok(true)
    }

    fn publish_one(&self, part: &Part) -> io::Result<()> {
        let Some(noted) = Multipart::noted(&self.site, &part.hidden())? else {
            return Ok(());
        };
        let Some(progress) = &part.upload else {
            return refuse(format!("{} was not written for a bucket", part.name));
        };
        let writers = self.writers_upload(part);
        let upload = writers.as_ref().unwrap_or(&noted);
        match upload.finish(progress.pieces.clone(), &progress.rest) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => outcome?,
        }
        if *upload != noted {
            noted.abort()?;
        }
        Ok(())
    }
}

impl Place for Prefix {
    fn hold(&mut self, start: &SinkStart) -> io::Result<()> {
        self.marker = Some(HeldMarker::take(&self.site, start)?);
        Ok(())
    }

    fn read_marker(&self) -> io::Result<String> {
        Ok(self.marker()?.read())
    }

    fn write_marker(&self, text: &str) -> io::Result<()> {
        self.marker()?.write(text)
    }

    fn list(&self, is_deep: bool) -> io::Result<Vec<Entry>> {
        let Site { bucket, address } = &self.site;
        let objects = match is_deep {
            true => bucket.list_all(&address.key)?,
            false => bucket.list(&address.key)?.objects,
        };
        let prefix = self.site.key("");
        let entries = objects.into_iter().filter_map(|object| {
            let path = object.key.strip_prefix(&prefix)?.to_owned();
            let length = (!path.starts_with('.')).then_some(object.size);
            let is_in_hidden = path.rsplit('/').skip(1).any(|level| level.starts_with('.'));
            (!is_in_hidden).then_some(Entry { path, length })
        });
        Ok(entries.collect())
    }

    fn sync(&self, prepared: &[PreparedParts]) -> io::Result<()> {
        let parts = prepared.iter().flat_map(PreparedParts::parts);
        in_parallel(parts.filter(|part| part.is_new()), |part| self.hide(part))?;
        let complete = prepared.iter().flat_map(|parts| &parts.complete);
        in_parallel(complete.filter(|part| !part.is_new()), |part| {
            match self.can_publish(part)? {
                true => Ok(()),
                false => refuse(format!("the upload of {} has been removed", part.name)),
            }
        })?;
        lock(&self.begun).clear();
        Ok(())
    }

    fn holds(&self, part: &Part) -> io::Result<bool> {
        let published = self.site.key(&part.published());
        Ok(self.can_publish(part)? || self.site.bucket.head(&published)?.is_some())
    }

    /// An object cannot be shortened, so its start is uploaded over it.
    fn cut(&self, path: &str, length: u64) -> io::Result<()> {
        let upload = Multipart::begin(&self.site, path.to_owned())?;
        let mut pieces = Vec::new();
        let step = (length as usize)
            .div_ceil(multipart::MOST_PIECES)
            .max(PIECE_BYTES);
        let copied = (0..length).step_by(step).try_for_each(|start| {
            let range = start..length.min(start + step as u64);
            let piece = self
                .site
                .bucket
                .get_range(&self.site.key(path), range, None)?;
            upload.add(&mut pieces, &piece)
        });
        copied
            .and_then(|()| upload.finish(pieces, &[]))
            .inspect_err(|_| drop(upload.abort()))
    }

    /// An upload is completed with the tags of its pieces, so a writer can slip in no other.
    fn seize(&self, _: &Part) -> io::Result<()> {
        Ok(())
    }

    fn publish(&self, parts: &[&Part]) -> io::Result<()> {
        in_parallel(parts, |part| self.publish_one(part))?;
        let notes = parts.iter().flat_map(|part| {
            let writers = self.writers_upload(part).map(|_| writers_note(part));
            writers.into_iter().chain([part.hidden()])
        });
        Ok((self.site.bucket).delete(notes.map(|note| self.site.key(&note)))?)
    }

    fn remove(&self, paths: &[&str]) -> io::Result<()> {
        let is_note = |path: &&&str| Name::parse(path).is_some_and(|name| name.is_hidden);
        in_parallel(paths.iter().filter(is_note), |note| {
            Multipart::noted(&self.site, note)?.map_or(Ok(()), |upload| upload.abort())
        })?;
        Ok((self.site.bucket).delete(paths.iter().map(|path| self.site.key(path)))?)
    }

    fn spool(&self, subtask: &Subtask) -> Box<dyn Spool> {
        Box::new(BucketSpool::new(self.site.clone(), subtask.clone()))
    }
}
