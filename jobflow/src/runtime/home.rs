//! A flow's place in the state folder, `STATE/JOB/FLOW`, held by one process at a time.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::{Run, StartError};
use crate::checkpoint::{CheckpointError, Store};
use crate::disk::{Access, create_folder};
use crate::letters::LetterStore;

pub(crate) struct Home {
    pub(crate) checkpoints: Store,
    pub(crate) letters: LetterStore,
    /// A file that is there while the flow is an optional one that has failed.
    given_up: Option<PathBuf>,
    _lock: Option<File>,
}

/// Where a flow's checkpoints are, in a state folder or a savepoint.
pub(crate) fn checkpoint_folder(root: &Path, job: &str, flow: &str) -> PathBuf {
    root.join(job).join(flow).join("checkpoints")
}

impl Home {
    pub(super) fn claim(run: &Run, flow: &str) -> Result<Self, StartError> {
        Home::claim_in(&LetterStore::new(&run.state, run.info.name), flow)
    }

    /// For the state folder and the job of these letters.
    pub(super) fn claim_in(letters: &LetterStore, flow: &str) -> Result<Self, StartError> {
        let folder = checkpoint_folder(&letters.state, &letters.job, flow);
        let cannot =
            |error: io::Error| CheckpointError::new("keep state in", &letters.state, error);
        create_folder(&folder, Access::Private).map_err(cannot)?;
        let lock = File::create(folder.with_file_name("lock")).map_err(cannot)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(cannot(error).into()),
            Err(TryLockError::WouldBlock) => {
                let (flow, state) = (flow.to_owned(), letters.state.clone());
                return Err(StartError::InUse { flow, state });
            }
        }
        remove_staged_files(&folder).map_err(cannot)?;
        Ok(Home {
            checkpoints: Store::in_folder(&folder)?,
            letters: letters.clone(),
            given_up: Some(folder.with_file_name("given-up")),
            _lock: Some(lock),
        })
    }

    /// Keeps the checkpoints in memory.
    pub(crate) fn for_test(run: &Run) -> Self {
        Home {
            checkpoints: Store::in_memory(),
            letters: LetterStore::new(&run.state, run.info.name),
            given_up: None,
            _lock: None,
        }
    }

    /// Lets the job's run end without this flow. If the file cannot be made, the run is resumed.
    pub(super) fn give_up(&self) {
        let _ = self.given_up.as_ref().map(File::create);
    }

    pub(super) fn is_given_up(&self) -> bool {
        self.given_up.as_ref().is_some_and(|file| file.exists())
    }

    /// The flow runs again, so it counts again.
    pub(super) fn take_up(&self) -> Result<(), CheckpointError> {
        match &self.given_up {
            Some(file) if file.exists() => {
                fs::remove_file(file).map_err(|error| CheckpointError::new("remove", file, error))
            }
            _ => Ok(()),
        }
    }
}

/// object_store writes to `NAME#N` first, and hides what a killed process left there.
fn remove_staged_files(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().contains(".checkpoint#") {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
