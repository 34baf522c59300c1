//! Input in S3: which objects a path stands for, and their bytes.

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::listing::{MATCHING, WILDCARDS};
use super::split::{Access, FileSplit, Version, changed};
use super::{cannot_read, open};
use crate::connector::{ConnectorError, Subtask};
use crate::files::{Format, Options};
use crate::s3::{Address, Bucket, Object, S3Error, Trouble};
use crate::time::{millis, secs};

/// The first request is small, as only the header may be wanted. Later ones grow, so that the wait
/// for each answer counts for little.
const FIRST_REQUEST_BYTES: u64 = 64 << 10;
const LARGEST_REQUEST_BYTES: u64 = 8 << 20;

/// Each costs a request, so only this many objects have their headers checked at the start.
const MOST_CHECKED: usize = 8;

const SHORTEST_RETRY: Duration = millis(100);
const LONGEST_RETRY: Duration = secs(5);

/// A split for each object, in order of key.
pub(super) fn list(address: &Address) -> Result<Vec<FileSplit>, ConnectorError> {
    let objects = objects(address).map_err(|error| failure(address, error.into()))?;
    if objects.is_empty() {
        return Err(cannot_read(
            address,
            "no object has this key, prefix or pattern",
        ));
    }
    let split = |object: Object| {
        let path = PathBuf::from(format!("s3://{}/{}", address.bucket, object.key));
        let (size, tag) = (object.size, object.tag);
        FileSplit::new(&path, Access::Object(Version { size, tag }))
    };
    Ok(objects.into_iter().map(split).collect())
}

fn objects(address: &Address) -> Result<Vec<Object>, S3Error> {
    let (bucket, key) = (Bucket::open(&address.bucket)?, address.key.as_str());
    // Only a listing says why it is refused.
    let exact = match (!key.is_empty()).then(|| bucket.head(key)) {
        Some(Err(error)) if error.trouble == Trouble::Outage => return Err(error),
        Some(Ok(Some(object))) if object.size > 0 => return Ok(vec![object]),
        found => found,
    };
    let folder = match key.find(WILDCARDS) {
        Some(wildcard) => key[..wildcard]
            .rsplit_once('/')
            .map_or("", |(folder, _)| folder),
        None => key,
    };
    let pattern = (folder != key).then(|| glob::Pattern::new(key)).transpose();
    let pattern = pattern.map_err(|error| S3Error::new(Trouble::Lasting, error.to_string()))?;
    let is_top = |key: &str| {
        (pattern.as_ref()).map_or(key == folder, |pattern| pattern.matches_with(key, MATCHING))
    };
    let is_wanted = |object: &Object| {
        let mut key = object.key.as_str();
        // Up from the object, as far as a hidden name.
        while !is_top(key) {
            let (parent, name) = key.rsplit_once('/').unwrap_or(("", key));
            if name.is_empty() || name.starts_with('.') {
                return false;
            }
            key = parent;
        }
        true
    };
    let mut objects = bucket.list_all(folder)?;
    objects.retain(is_wanted);
    if objects.is_empty() {
        objects.extend(exact.transpose()?.flatten());
    }
    Ok(objects)
}

pub(super) fn check_headers<F: Format>(
    splits: &[FileSplit],
    options: &Options<F>,
) -> Result<(), ConnectorError> {
    for split in splits.iter().take(MOST_CHECKED) {
        let opened = split
            .input()
            .and_then(|input| open::open(input, split.path(), options));
        opened.map_err(|error| failure(split.file_name(), error))?;
    }
    Ok(())
}

fn failure(name: impl std::fmt::Display, error: io::Error) -> ConnectorError {
    match cannot_read(name, &error) {
        ConnectorError::Failed(failed) if Trouble::behind(&error) == Some(Trouble::Outage) => {
            ConnectorError::Unavailable(failed)
        }
        failed => failed,
    }
}

/// Pauses for a time, or fails if the input is no longer wanted.
type Pause = Box<dyn Fn(Duration) -> io::Result<()> + Send>;

/// One version of an object, from an offset on.
pub(super) struct Download {
    address: Address,
    version: Version,
    /// Of the next byte that it hands over.
    pub(super) offset: Arc<AtomicU64>,
    received: Cursor<Vec<u8>>,
    request_bytes: u64,
    patience: Option<(Subtask, Pause)>,
}

impl Download {
    pub(super) fn new(path: &Path, version: &Version, offset: u64) -> io::Result<Self> {
        Ok(Download {
            address: Address::parse(path)?.ok_or_else(changed)?,
            version: version.clone(),
            offset: Arc::new(offset.into()),
            received: Cursor::default(),
            request_bytes: FIRST_REQUEST_BYTES,
            patience: None,
        })
    }

    /// Makes it wait for a server that is away.
    pub(super) fn patient(mut self, subtask: &Subtask, pause: Pause) -> Self {
        self.patience = Some((subtask.clone(), pause));
        self
    }

    fn request(&self, offset: u64) -> io::Result<Vec<u8>> {
        let (bucket, key) = (Bucket::open(&self.address.bucket)?, &self.address.key);
        let range = offset..self.version.size.min(offset + self.request_bytes);
        let mut retry = None;
        let answer = loop {
            match (
                bucket.get_range(key, range.clone(), Some(&self.version.tag)),
                &self.patience,
            ) {
                (Err(error), Some((subtask, pause))) if error.trouble == Trouble::Outage => {
                    subtask.report_outage(format!("cannot read {}: {error}", self.address));
                    let time = retry.map_or(SHORTEST_RETRY, |last| LONGEST_RETRY.min(2 * last));
                    pause(*retry.insert(time))?;
                }
                (answer, Some((subtask, _))) if retry.is_some() => {
                    subtask.end_outage();
                    break answer;
                }
                (answer, _) => break answer,
            }
        };
        match answer {
            Err(error) if matches!(error.trouble, Trouble::Changed | Trouble::Missing) => {
                Err(changed())
            }
            answer => Ok(answer?),
        }
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let offset = self.offset.load(Relaxed);
        let is_drained = self.received.position() == self.received.get_ref().len() as u64;
        if is_drained && offset < self.version.size {
            self.received = Cursor::new(self.request(offset)?);
            self.request_bytes = LARGEST_REQUEST_BYTES.min(4 * self.request_bytes);
        }
        let read = self.received.read(buffer)?;
        self.offset.fetch_add(read as u64, Relaxed);
        Ok(read)
    }
}
