//! What a subtask is given to read, and how far it has got.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::cannot_read;
use super::cutter::Place;
use super::fingerprint::Fingerprint;
use super::open::{Input, reason};
use super::stripe::Share;
use crate::connector::ConnectorError;

/// A file, or one subtask's share of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSplit {
    path: StoredPath,
    pub(super) access: Access,
    /// The start of a record. All of the split's records before it have been read.
    pub(super) place: Place,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum StoredPath {
    Text(String),
    Raw(OsString),
}

impl StoredPath {
    pub(crate) fn new(path: &Path) -> Self {
        match path.to_str() {
            Some(text) => StoredPath::Text(text.to_owned()),
            None => StoredPath::Raw(path.into()),
        }
    }
}

impl Deref for StoredPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        match self {
            StoredPath::Text(text) => text.as_ref(),
            StoredPath::Raw(raw) => raw.as_ref(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Access {
    /// Some blocks of a file whose bytes are its text.
    Stripe(Fingerprint, Share),
    /// A whole file that has to be decompressed or transcoded from its start.
    Stream(Fingerprint),
    Pipe,
    Stdin,
    /// A whole object in S3.
    #[cfg(feature = "s3")]
    Object(Version),
}

#[cfg(feature = "s3")]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Version {
    pub(super) size: u64,
    /// Its ETag.
    pub(super) tag: String,
}

impl FileSplit {
    pub(super) fn new(path: &Path, access: Access) -> Self {
        FileSplit {
            path: StoredPath::new(path),
            access,
            place: Place::START,
        }
    }

    pub(super) fn size(&self) -> Option<u64> {
        match self.access {
            Access::Stripe(file, share) => Some(share.bytes_in(self.place.offset..file.length)),
            Access::Stream(file) => Some(file.length),
            Access::Pipe | Access::Stdin => None,
            #[cfg(feature = "s3")]
            Access::Object(Version { size, .. }) => Some(size),
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn file_name(&self) -> String {
        match self.access {
            Access::Stdin => "stdin".to_owned(),
            _ => self.path().display().to_string(),
        }
    }

    pub(crate) fn name(&self) -> String {
        match self.access {
            Access::Stripe(_, Share { index, count, .. }) if count > 1 => {
                format!("{} (share {} of {count})", self.file_name(), index + 1)
            }
            _ => self.file_name(),
        }
    }

    pub(super) fn error(&self, error: io::Error) -> ConnectorError {
        match cannot_read(self.file_name(), reason(&error)) {
            // Not the system's error, so it is about what the file holds.
            ConnectorError::Failed(failed) if error.raw_os_error().is_none() => {
                ConnectorError::Lasting(failed)
            }
            failed => failed,
        }
    }

    /// A log may have grown since it was listed, and is read as far as it went then.
    pub(super) fn open(&self, listed: Fingerprint) -> io::Result<File> {
        let file = File::open(self.path())?;
        if !listed.is_start_of(&file)? {
            return Err(changed());
        }
        Ok(file)
    }

    /// Its bytes from the start, unless they can be read only once.
    pub(super) fn input(&self) -> io::Result<Input> {
        match &self.access {
            Access::Stripe(listed, _) | Access::Stream(listed) => Ok(Box::new(self.open(*listed)?)),
            Access::Pipe | Access::Stdin => Err(io::Error::other("a pipe cannot be read again")),
            #[cfg(feature = "s3")]
            Access::Object(version) => Ok(Box::new(super::objects::Download::new(
                self.path(),
                version,
                0,
            )?)),
        }
    }

    /// `now` is how its path is listed now, if a listing says more than the path.
    pub(super) fn check_resumable(&self, now: Option<&Access>) -> Result<(), ConnectorError> {
        if let Err(error) = self.check_unchanged(now) {
            return Err(format!("cannot resume reading {}: {error}", self.file_name()).into());
        }
        Ok(())
    }

    fn check_unchanged(&self, now: Option<&Access>) -> io::Result<()> {
        match &self.access {
            _ if now.is_some_and(|now| *now != self.access) => return Err(changed()),
            #[cfg(feature = "s3")]
            Access::Object(_) => {}
            Access::Stripe(listed, _) | Access::Stream(listed) => {
                if Fingerprint::of(&File::open(self.path())?)? != *listed {
                    return Err(changed());
                }
            }
            Access::Pipe | Access::Stdin if self.place != Place::START => {
                return Err(io::Error::other("a pipe cannot be read again"));
            }
            Access::Pipe | Access::Stdin => {}
        }
        Ok(())
    }
}

pub(super) fn changed() -> io::Error {
    io::Error::other("the file has changed since the run began")
}

#[cfg(all(test, feature = "s3"))]
mod tests {
    use super::*;
    use crate::fixtures;

    #[test]
    fn a_stored_position_in_an_object_is_read() {
        let (size, tag) = (9000, "\"9a0364b9\"".to_owned());
        let split = FileSplit {
            place: Place {
                offset: 4096,
                line: 70,
            },
            ..FileSplit::new(
                "s3://shop/in.csv".as_ref(),
                Access::Object(Version { size, tag }),
            )
        };
        fixtures::assert_holds("s3-v1/position.msgpack", &split);
    }
}
