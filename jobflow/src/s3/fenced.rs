//! A small object that only its latest owner can change.
//!
//! A write can be conditional only on the object that it replaces. So other objects get names that
//! are never used twice, and count only once a fenced object names them.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Bucket, Expect, S3Error, Trouble};
use crate::version;

const VERSION: u32 = 1;

/// An object as it was last read or written, with any changes that have yet to be stored.
pub(crate) struct Fenced<T> {
    bucket: Bucket,
    key: String,
    /// `None` if there was no object.
    tag: Option<String>,
    stamp: Stamp,
    pub(crate) content: T,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Stamp {
    version: u32,
    /// Higher for each later owner.
    epoch: u64,
    /// Random, so that an owner knows its own write when the answer was lost.
    owner: u64,
    /// Gives each write another tag.
    serial: u64,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    #[serde(flatten)]
    stamp: Stamp,
    #[serde(flatten)]
    content: T,
}

impl<T: Default + Serialize + DeserializeOwned> Fenced<T> {
    pub(crate) fn read(bucket: &Bucket, key: &str) -> Result<Self, S3Error> {
        let mut fenced = Fenced {
            bucket: bucket.clone(),
            key: key.to_owned(),
            tag: None,
            stamp: Stamp::default(),
            content: T::default(),
        };
        if let Some((object, bytes)) = bucket.get(key)? {
            (fenced.stamp, fenced.content) = decode(&bytes)
                .map_err(|reason| S3Error::new(Trouble::Lasting, format!("`{key}` {reason}")))?;
            fenced.tag = Some(object.tag);
        }
        Ok(fenced)
    }

    pub(super) fn read_again(&self) -> Result<Self, S3Error> {
        Fenced::read(&self.bucket, &self.key)
    }

    /// It changes with each write. `None` if there is no object.
    pub(crate) fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    pub(crate) fn epoch(&self) -> u64 {
        self.stamp.epoch
    }

    /// Stores it as its new owner. Returns false if someone has written it since it was read.
    pub(crate) fn take(&mut self, epoch: u64) -> Result<bool, S3Error> {
        if epoch < self.stamp.epoch {
            return Err(S3Error::ousted());
        }
        // JSON's readers keep 53 bits of a number.
        let owner = fastrand::u64(1..1 << 53);
        (self.stamp.version, self.stamp.epoch, self.stamp.owner) = (VERSION, epoch, owner);
        self.try_to_store()
    }

    /// For its owner. It is safe to repeat.
    pub(crate) fn store(&mut self) -> Result<(), S3Error> {
        (self.try_to_store()?.then_some(())).ok_or_else(S3Error::ousted)
    }

    /// Some servers ignore the conditions of a write, and nothing would be fenced there.
    pub(crate) fn check_server(&mut self) -> Result<(), S3Error> {
        if self.put(Some("\"0\""))?.is_none() {
            return Ok(());
        }
        let reason = "the server ignores `If-Match`, so it cannot keep two runs of a flow apart";
        Err(S3Error::new(Trouble::Lasting, reason))
    }

    fn try_to_store(&mut self) -> Result<bool, S3Error> {
        // Each further round needs an earlier write of ours that has landed unseen.
        for _ in 0..4 {
            if let Some(tag) = self.put(self.tag.clone().as_deref())? {
                self.tag = Some(tag);
                return Ok(true);
            }
            let found = self.read_again()?;
            if found.stamp.owner != self.stamp.owner {
                return Ok(false);
            }
            self.tag = found.tag;
        }
        let reason = "S3 keeps refusing a conditional write whose condition holds";
        Err(S3Error::new(Trouble::Outage, reason))
    }

    fn put(&mut self, tag: Option<&str>) -> Result<Option<String>, S3Error> {
        self.stamp.serial += 1;
        let (stamp, content) = (self.stamp, &self.content);
        let bytes = serde_json::to_vec(&Stored { stamp, content })
            .map_err(|error| S3Error::new(Trouble::Lasting, error.to_string()))?;
        (self.bucket).put_if(&self.key, bytes, tag.map_or(Expect::Nothing, Expect::Tag))
    }
}

impl S3Error {
    pub(crate) fn ousted() -> Self {
        let reason =
            "another process has taken the flow over, as this one had given no sign of life";
        S3Error::new(Trouble::Ousted, reason)
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<(Stamp, T), String> {
    let damaged = |error| format!("is damaged: {error}");
    let stored: serde_json::Value = serde_json::from_slice(bytes).map_err(damaged)?;
    if let Some(found) = stored["version"].as_u64() {
        version::check(found, VERSION).map_err(|other| other.to_string())?;
    }
    let Stored { stamp, content } = serde_json::from_value(stored).map_err(damaged)?;
    Ok((stamp, content))
}

/// Checks that a fixture is read as an object with this content.
#[cfg(test)]
#[track_caller]
pub(crate) fn assert_stored<T: Serialize + DeserializeOwned>(name: &str, content: &T) {
    let stamp = Stamp {
        version: VERSION,
        epoch: 2,
        owner: 77,
        serial: 9,
    };
    let bytes = crate::fixtures::file(name, || {
        serde_json::to_vec(&Stored { stamp, content }).unwrap()
    });
    let read: (Stamp, T) = decode(&bytes).unwrap();
    assert_eq!(serde_json::json!(read), serde_json::json!((stamp, content)));
}
