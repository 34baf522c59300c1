//! One flow's checkpoints, as objects named `NUMBER.checkpoint`.
//!
//! A checkpoint is *binding* if the world has moved on with it, so that the one before cannot stand
//! in for it. That must be known when it cannot be read, so its name says so.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::memory::InMemory;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use pollster::block_on;

use super::Checkpoint;
use super::format::Unreadable;

const EXTENSION: &str = ".checkpoint";
const BINDING: &str = ".binding";

/// The latest, and one to fall back to.
const KEPT: usize = 2;

/// A checkpoint could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}", path.display())]
pub struct CheckpointError {
    action: &'static str,
    path: PathBuf,
    source: Box<dyn Error + Send + Sync>,
}

#[derive(Clone)]
pub(crate) struct Store {
    objects: Arc<dyn ObjectStore>,
    /// For messages.
    folder: PathBuf,
}

/// A checkpoint that has not been read yet.
#[derive(Clone)]
pub(crate) struct Listed {
    pub(crate) number: u64,
    is_binding: bool,
}

impl Listed {
    fn name(&self) -> String {
        let binding = if self.is_binding { BINDING } else { "" };
        format!("{:010}{binding}{EXTENSION}", self.number)
    }

    fn parse(name: &str) -> Option<Self> {
        let stem = name.strip_suffix(EXTENSION)?;
        let number = stem.strip_suffix(BINDING);
        Some(Listed {
            is_binding: number.is_some(),
            number: number.unwrap_or(stem).parse().ok()?,
        })
    }
}

impl Store {
    pub(crate) fn in_memory() -> Self {
        Store {
            objects: Arc::new(InMemory::new()),
            folder: PathBuf::from("memory"),
        }
    }

    /// The folder must exist.
    #[cfg(feature = "disk")]
    pub(crate) fn in_folder(folder: &Path) -> Result<Self, CheckpointError> {
        let objects = object_store::local::LocalFileSystem::new_with_prefix(folder)
            .map_err(|error| CheckpointError::new("open the checkpoints in", folder, error))?;
        Ok(Store {
            objects: Arc::new(objects.with_fsync(true)),
            folder: folder.to_owned(),
        })
    }

    #[cfg(not(feature = "disk"))]
    pub(crate) fn in_folder(_: &Path) -> Result<Self, CheckpointError> {
        Ok(Store::in_memory())
    }

    /// The latest first.
    pub(crate) fn list(&self) -> Result<Vec<Listed>, CheckpointError> {
        let listing = block_on(self.objects.list_with_delimiter(None)).map_err(|error| {
            CheckpointError::new("list the checkpoints in", &self.folder, error)
        })?;
        let names = listing
            .objects
            .iter()
            .filter_map(|object| object.location.filename());
        let mut listed: Vec<Listed> = names.filter_map(Listed::parse).collect();
        listed.sort_by_key(|listed| std::cmp::Reverse(listed.number));
        Ok(listed)
    }

    pub(crate) fn read(&self, listed: &Listed) -> Result<Checkpoint, CheckpointError> {
        let get = async { self.objects.get(&listed.name().into()).await?.bytes().await };
        let bytes = block_on(get).map_err(|error| self.error("read", listed, error))?;
        Checkpoint::decode(&bytes).map_err(|error| self.error("read", listed, error))
    }

    /// The latest that can be used, and the damage that it stands in for, if any.
    pub(crate) fn latest(
        &self,
    ) -> Result<Option<(Checkpoint, Option<CheckpointError>)>, CheckpointError> {
        let mut damage = None;
        for listed in self.list()? {
            match self.read(&listed) {
                Ok(checkpoint) => return Ok(Some((checkpoint, damage))),
                Err(error) if error.is_damage() && !listed.is_binding => {
                    damage.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
        }
        damage.map_or(Ok(None), Err)
    }

    /// Returns its size once it is durable. It never replaces another.
    pub(crate) fn write(
        &self,
        checkpoint: &Checkpoint,
        is_binding: bool,
    ) -> Result<usize, CheckpointError> {
        let number = checkpoint.number;
        let listed = Listed { number, is_binding };
        let bytes = (checkpoint.encode()).map_err(|error| self.error("write", &listed, error))?;
        let (size, location) = (bytes.len(), listed.name().into());
        block_on((self.objects).put_opts(&location, bytes.into(), PutMode::Create.into()))
            .map_err(|error| self.error("write", &listed, error))?;
        Ok(size)
    }

    /// Removes those that are no longer needed.
    pub(crate) fn prune(&self) -> Result<(), CheckpointError> {
        self.remove_all_but(KEPT)
    }

    /// The oldest go first, so that the latest is the latest until it goes.
    pub(crate) fn remove_all_but(&self, latest: usize) -> Result<(), CheckpointError> {
        for listed in self.list()?.iter().skip(latest).rev() {
            block_on(self.objects.delete(&listed.name().into()))
                .map_err(|error| self.error("remove", listed, error))?;
        }
        Ok(())
    }

    fn error(
        &self,
        action: &'static str,
        listed: &Listed,
        error: impl Error + Send + Sync + 'static,
    ) -> CheckpointError {
        CheckpointError::new(action, &self.folder.join(listed.name()), error)
    }
}

impl CheckpointError {
    pub(crate) fn new(
        action: &'static str,
        path: &Path,
        source: impl Into<Box<dyn Error + Send + Sync>>,
    ) -> Self {
        let (path, source) = (path.to_owned(), source.into());
        CheckpointError {
            action,
            path,
            source,
        }
    }

    /// Whether the checkpoint was removed between being listed and being read.
    pub(crate) fn is_gone(&self) -> bool {
        matches!(
            self.source.downcast_ref(),
            Some(object_store::Error::NotFound { .. })
        )
    }

    /// Whether a checkpoint's bytes are not those that were written.
    pub fn is_damage(&self) -> bool {
        matches!(self.source.downcast_ref(), Some(Unreadable::Damaged(_)))
    }
}
