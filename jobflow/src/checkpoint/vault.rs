//! What keeps the bytes of a flow's checkpoints, and the kind that is a folder or memory.

use std::error::Error;

use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use pollster::block_on;

const EXTENSION: &str = ".checkpoint";
const BINDING: &str = ".binding";

/// The latest, and one to fall back to.
pub(super) const KEPT: usize = 2;

pub(super) type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

pub(super) trait Vault: Send + Sync {
    /// The latest first.
    fn list(&self) -> Outcome<Vec<Listed>>;

    /// `None` if it has been removed.
    fn read(&self, listed: &Listed) -> Outcome<Option<Vec<u8>>>;

    /// Returns once it is durable. After an outage it may be repeated.
    fn write(&self, listed: &Listed, bytes: Vec<u8>) -> Outcome<()>;

    fn remove_all_but(&self, latest: usize) -> Outcome<()>;

    /// Fails if the flow is known to have been taken from this process. It does not wait.
    fn check_hold(&self) -> Outcome<()> {
        Ok(())
    }
}

/// A checkpoint that has not been read yet.
#[derive(Clone)]
pub(crate) struct Listed {
    pub(crate) number: u64,
    pub(super) is_binding: bool,
    pub(super) name: String,
}

impl Listed {
    /// `mark` tells it from others of its number. It is empty, or starts with `-`.
    pub(super) fn new(number: u64, is_binding: bool, mark: &str) -> Self {
        let binding = if is_binding { BINDING } else { "" };
        Listed {
            number,
            is_binding,
            name: format!("{number:010}{mark}{binding}{EXTENSION}"),
        }
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
        let stem = name.strip_suffix(EXTENSION)?;
        let plain = stem.strip_suffix(BINDING);
        Some(Listed {
            is_binding: plain.is_some(),
            number: plain.unwrap_or(stem).split('-').next()?.parse().ok()?,
            name: name.to_owned(),
        })
    }
}

/// Whoever writes has the flow's lock, so a checkpoint counts as soon as it is there.
pub(super) struct Local<S>(pub(super) S);

impl<S: ObjectStore> Vault for Local<S> {
    fn list(&self) -> Outcome<Vec<Listed>> {
        let objects = block_on(self.0.list_with_delimiter(None))?.objects;
        let names = objects.iter().filter_map(|it| it.location.filename());
        let mut listed: Vec<Listed> = names.filter_map(Listed::parse).collect();
        listed.sort_by_key(|listed| std::cmp::Reverse(listed.number));
        Ok(listed)
    }

    fn read(&self, listed: &Listed) -> Outcome<Option<Vec<u8>>> {
        match block_on(async { self.0.get(&listed.name[..].into()).await?.bytes().await }) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            bytes => Ok(Some(bytes?.into())),
        }
    }

    fn write(&self, listed: &Listed, bytes: Vec<u8>) -> Outcome<()> {
        let location = listed.name[..].into();
        block_on((self.0).put_opts(&location, bytes.into(), PutMode::Create.into()))?;
        Ok(())
    }

    /// The oldest go first, so that the latest is the latest until it goes.
    fn remove_all_but(&self, latest: usize) -> Outcome<()> {
        for listed in Vault::list(self)?.iter().skip(latest).rev() {
            block_on(self.0.delete(&listed.name[..].into()))?;
        }
        Ok(())
    }
}
