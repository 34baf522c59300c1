//! One flow's checkpoints, as objects named `NUMBER.checkpoint`.
//!
//! A checkpoint is *binding* if the world has moved on with it, so that the one before cannot stand
//! in for it. That must be known when it cannot be read, so its name says so.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::memory::InMemory;

use super::Checkpoint;
use super::format::Unreadable;
use super::vault::{KEPT, Listed, Local, Vault};
use crate::s3::Address;

/// A checkpoint could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}", path.display())]
pub struct CheckpointError {
    action: &'static str,
    path: PathBuf,
    source: Box<dyn Error + Send + Sync>,
}

#[derive(Debug, thiserror::Error)]
#[error("it is not there")]
struct Gone;

#[derive(Clone)]
pub(crate) struct Store {
    vault: Arc<dyn Vault>,
    /// For messages.
    folder: PathBuf,
}

impl Store {
    pub(super) fn new(vault: impl Vault + 'static, folder: &Path) -> Self {
        let (vault, folder) = (Arc::new(vault), folder.to_owned());
        Store { vault, folder }
    }

    pub(crate) fn in_memory() -> Self {
        Store::new(Local(InMemory::new()), Path::new("memory"))
    }

    /// The folder must exist.
    #[cfg(feature = "disk")]
    pub(crate) fn in_folder(folder: &Path) -> Result<Self, CheckpointError> {
        let objects = object_store::local::LocalFileSystem::new_with_prefix(folder)
            .map_err(|error| CheckpointError::new("open the checkpoints in", folder, error))?;
        Ok(Store::new(Local(objects.with_fsync(true)), folder))
    }

    #[cfg(not(feature = "disk"))]
    pub(crate) fn in_folder(_: &Path) -> Result<Self, CheckpointError> {
        Ok(Store::in_memory())
    }

    /// For reading, in a folder or on S3. `None` if no flow has been there.
    pub(crate) fn find(folder: &Path) -> Result<Option<Self>, CheckpointError> {
        let cannot = |error| CheckpointError::new("open the checkpoints in", folder, error);
        match Address::parse(folder).map_err(cannot)? {
            #[cfg(feature = "s3")]
            Some(_) => Store::in_bucket(folder).map_err(cannot),
            _ => (folder.is_dir().then(|| Store::in_folder(folder))).transpose(),
        }
    }

    /// The latest first.
    pub(crate) fn list(&self) -> Result<Vec<Listed>, CheckpointError> {
        (self.vault.list())
            .map_err(|error| CheckpointError::new("list the checkpoints in", &self.folder, error))
    }

    pub(crate) fn read(&self, listed: &Listed) -> Result<Checkpoint, CheckpointError> {
        let read = || Ok(Checkpoint::decode(&self.vault.read(listed)?.ok_or(Gone)?)?);
        read().map_err(|error| self.error("read", listed, error))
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
        let listed = Listed::new(checkpoint.number, is_binding, "");
        let write = || {
            let bytes = checkpoint.encode()?;
            let size = bytes.len();
            self.vault.write(&listed, bytes).map(|()| size)
        };
        write().map_err(|error| self.error("write", &listed, error))
    }

    /// Removes those that are no longer needed.
    pub(crate) fn prune(&self) -> Result<(), CheckpointError> {
        self.remove_all_but(KEPT)
    }

    pub(crate) fn remove_all_but(&self, latest: usize) -> Result<(), CheckpointError> {
        (self.vault.remove_all_but(latest))
            .map_err(|error| CheckpointError::new("remove checkpoints from", &self.folder, error))
    }

    /// Fails if the flow is known to have been taken from this process. It does not wait.
    pub(crate) fn check_hold(&self) -> Result<(), CheckpointError> {
        (self.vault.check_hold())
            .map_err(|error| CheckpointError::new("keep checkpoints in", &self.folder, error))
    }

    fn error(
        &self,
        action: &'static str,
        listed: &Listed,
        error: Box<dyn Error + Send + Sync>,
    ) -> CheckpointError {
        CheckpointError::new(action, &self.folder.join(&listed.name), error)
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
        self.source.is::<Gone>()
    }

    /// Whether a checkpoint's bytes are not those that were written.
    pub fn is_damage(&self) -> bool {
        matches!(self.source.downcast_ref(), Some(Unreadable::Damaged(_)))
    }
}
