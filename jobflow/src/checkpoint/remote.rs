//! A flow's checkpoints on S3, as objects `NUMBER-EPOCH-SERIAL.checkpoint` that count once the
//! index names them. That is also the flow's lease, so one who has lost it can store no checkpoint.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Store;
use super::vault::{KEPT, Listed, Outcome, Vault};
use crate::s3::{Bucket, Fenced, S3Error, Tenancy, Trouble, name_in};
use crate::sync::lock;

const INDEX: &str = "index";

type Lease = crate::s3::Lease<Index>;

#[derive(Default, Serialize, Deserialize)]
struct Index {
    is_held: bool,
    /// The names of their objects, the latest first.
    checkpoints: Vec<String>,
}

impl Tenancy for Index {
    fn release(&mut self) {
        self.is_held = false;
    }
}

struct Remote {
    bucket: Bucket,
    folder: String,
    /// A reader has none.
    holder: Option<(Lease, Mutex<Written>)>,
}

#[derive(Default)]
struct Written {
    count: u64,
    /// The objects that may be there, and are this holder's to remove.
    objects: Vec<String>,
    /// What the index lists, unless a write of it has failed since.
    listed: Option<Vec<String>>,
}

impl Store {
    pub(super) fn in_bucket(folder: &Path) -> Result<Option<Store>, S3Error> {
        let remote = Remote::at(folder)?;
        let has_been_used = remote.index()?.tag().is_some();
        Ok(has_been_used.then(|| Store::new(remote, folder)))
    }

    /// Takes the flow's lease, which lasts as long as the store and its clones, and also returns its
    /// epoch. `None` if another holder gives signs of life, for which it waits as long as `patience`.
    pub(crate) fn lease(
        folder: &Path,
        patience: Duration,
    ) -> Result<Option<(Store, u64)>, S3Error> {
        let mut remote = Remote::at(folder)?;
        let (is_free, claim) = (|it: &Index| !it.is_held, |it: &mut Index| it.is_held = true);
        let Some(lease) = Lease::take(remote.index()?, patience, is_free, claim)? else {
            return Ok(None);
        };
        let (epoch, mut objects) = (lease.epoch, remote.objects()?);
        // This process may have been ousted already, and must leave its successor's alone.
        objects.retain(|name| epoch_of(name).is_some_and(|theirs| theirs < epoch));
        let written = Written {
            objects,
            ..Written::default()
        };
        remote.holder = Some((lease, Mutex::new(written)));
        Ok(Some((Store::new(remote, folder), epoch)))
    }
}

impl Remote {
    fn at(folder: &Path) -> Result<Self, S3Error> {
        let (bucket, folder) = Bucket::at(folder)?;
        Ok(Remote {
            bucket,
            folder,
            holder: None,
        })
    }

    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }

    fn objects(&self) -> Result<Vec<String>, S3Error> {
        let objects = self.bucket.list(&self.folder)?.objects;
        let names = objects.iter().map(|object| name_in(&object.key));
        let names = names.filter(|name| Listed::parse(name).is_some());
        Ok(names.map(String::from).collect())
    }

    fn index(&self) -> Result<Fenced<Index>, S3Error> {
        let read = || Fenced::read(&self.bucket, &self.key(INDEX));
        let index = read()?;
        if index.tag().is_some() || self.objects()?.is_empty() {
            return Ok(index);
        }
        // Unless a run has begun this instant, starting anew would lose its state in silence.
        let reason = "there are checkpoints, and no `index` beside them; bring a folder's state \
                      over with `checkpoints save`, or delete them to start anew";
        (Some(read()?).filter(|index| index.tag().is_some()))
            .ok_or_else(|| S3Error::new(Trouble::Lasting, reason))
    }

    fn holder(&self) -> Outcome<&(Lease, Mutex<Written>)> {
        Ok(self
            .holder
            .as_ref()
            .ok_or("this process does not hold the flow")?)
    }
}

impl Written {
    fn update(
        &mut self,
        lease: &Lease,
        change: impl FnOnce(&mut Vec<String>),
    ) -> Result<Vec<String>, S3Error> {
        self.listed = None;
        let listed = lease.update(|index| {
            change(&mut index.checkpoints);
            index.checkpoints.clone()
        })?;
        Ok(self.listed.insert(listed).clone())
    }

    fn keep_at_most(&mut self, lease: &Lease, most: usize) -> Result<Vec<String>, S3Error> {
        match self.listed.clone().filter(|names| names.len() <= most) {
            Some(names) => Ok(names),
            None => self.update(lease, |names| names.truncate(most)),
        }
    }
}

impl Vault for Remote {
    fn list(&self) -> Outcome<Vec<Listed>> {
        let names = match &self.holder {
            Some((lease, written)) => lock(written).keep_at_most(lease, KEPT)?,
            None => self.index()?.content.checkpoints,
        };
        let parse = |name: &String| Ok(Listed::parse(name).ok_or("the index is damaged")?);
        names.iter().map(parse).collect()
    }

    fn read(&self, listed: &Listed) -> Outcome<Option<Vec<u8>>> {
        let found = self.bucket.get(&self.key(&listed.name))?;
        Ok(found.map(|(_, bytes)| bytes))
    }

    fn write(&self, listed: &Listed, bytes: Vec<u8>) -> Outcome<()> {
        let (lease, written) = self.holder()?;
        lease.check()?;
        let written = &mut *lock(written);
        // A write that has timed out may land at any time, so its name is not used again.
        written.count += 1;
        let mark = format!("-{}-{}", lease.epoch, written.count);
        let name = Listed::new(listed.number, listed.is_binding, &mark).name;
        written.objects.push(name.clone());
        self.bucket.put(&self.key(&name), bytes)?;
        written.update(lease, |names| {
            names.retain(|name| Listed::parse(name).is_some_and(|it| it.number < listed.number));
            names.insert(0, name);
            names.truncate(KEPT);
        })?;
        Ok(())
    }

    fn remove_all_but(&self, latest: usize) -> Outcome<()> {
        let (lease, written) = self.holder()?;
        let written = &mut *lock(written);
        let kept = written.keep_at_most(lease, latest)?;
        let unlisted = written.objects.iter().filter(|name| !kept.contains(name));
        self.bucket.delete(unlisted.map(|name| self.key(name)))?;
        written.objects = kept;
        Ok(())
    }

    fn check_hold(&self) -> Outcome<()> {
        Ok(self.holder()?.0.check()?)
    }
}

fn epoch_of(name: &str) -> Option<u64> {
    name.split('-').nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::s3::assert_stored;

    #[test]
    fn a_stored_index_of_version_1_is_read() {
        let names = [
            "0000000042-2-7.binding.checkpoint",
            "0000000041-1-3.checkpoint",
        ];
        let index = Index {
            is_held: true,
            checkpoints: names.map(String::from).into(),
        };
        assert_stored("s3-v1/checkpoints.index", &index);
        let meaning =
            |name| Listed::parse(name).map(|it| (it.number, it.is_binding, epoch_of(name)));
        assert_eq!(
            names.map(meaning),
            [Some((42, true, Some(2))), Some((41, false, Some(1)))]
        );
    }
}
