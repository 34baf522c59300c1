//! A prefix in a bucket as a place.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Place, Presence};
use crate::s3::{Bucket, name_in};
use crate::time::{secs, span};

/// S3 has no locks, so a process shows that it is there by rewriting `NAME.waiting`.
const SIGN: &str = "waiting";
const SIGN_LASTS: Duration = secs(15);

pub(super) struct InBucket;

struct Sign(PathBuf);

impl Place for InBucket {
    fn names(&self, folder: &Path) -> io::Result<Vec<String>> {
        let (bucket, folder) = Bucket::at(folder)?;
        let listing = bucket.list(&folder)?;
        let keys = (listing.objects.iter().map(|it| &it.key)).chain(&listing.folders);
        let mut names: Vec<String> = keys.map(|key| name_in(key).to_owned()).collect();
        names.sort();
        Ok(names)
    }

    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let (bucket, key) = Bucket::at(path)?;
        Ok(bucket.get(&key)?.map(|(_, bytes)| bytes))
    }

    fn replace(&self, path: &Path, bytes: Vec<u8>) -> io::Result<()> {
        let (bucket, key) = Bucket::at(path)?;
        Ok(bucket.put(&key, bytes)?)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let (bucket, key) = Bucket::at(path)?;
        Ok(bucket.delete([key])?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.replace(to, self.read(from)?.ok_or(ErrorKind::NotFound)?)?;
        self.remove(from)
    }

    fn post(&self, path: &Path, bytes: Vec<u8>) -> io::Result<Box<dyn Presence>> {
        let sign = Sign(path.with_extension(SIGN));
        sign.renew()?;
        self.replace(path, bytes)?;
        Ok(Box::new(sign))
    }

    fn is_attended(&self, path: &Path) -> bool {
        let written_at = |path: &Path| -> io::Result<Option<i64>> {
            let (bucket, key) = Bucket::at(path)?;
            Ok(bucket.head(&key)?.map(|object| object.modified))
        };
        let judge = || -> io::Result<bool> {
            let sign = path.with_extension(SIGN);
            let Some(renewed) = written_at(&sign)? else {
                return Ok(false);
            };
            // Only the server's own clock can be compared with that.
            let clock = Sign(path.with_extension("now"));
            clock.renew()?;
            let is_stale =
                written_at(&clock.0)?.is_some_and(|now| now - renewed > span(SIGN_LASTS));
            if is_stale {
                self.remove(&sign)?;
            }
            Ok(!is_stale)
        };
        judge().unwrap_or(true)
    }

    fn pause_between_looks(&self) -> Duration {
        secs(1)
    }
}

impl Presence for Sign {
    fn renew(&self) -> io::Result<()> {
        InBucket.replace(&self.0, Vec::new())
    }
}

impl Drop for Sign {
    fn drop(&mut self) {
        // One that is left goes stale.
        let _ = InBucket.remove(&self.0);
    }
}
