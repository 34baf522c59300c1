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
    _lock: Option<File>,
}

/// Where a flow's checkpoints are, in a state folder or a savepoint.
pub(crate) fn checkpoint_folder(root: &Path, job: &str, flow: &str) -> PathBuf {
    root.join(job).join(flow).join("checkpoints")
}

impl Home {
    pub(super) fn claim(run: &Run, flow: &str) -> Result<Self, StartError> {
        let folder = checkpoint_folder(&run.state, run.info.name, flow);
        let cannot = |error: io::Error| CheckpointError::new("keep state in", &run.state, error);
        create_folder(&folder, Access::Private).map_err(cannot)?;
        let lock = File::create(folder.with_file_name("lock")).map_err(cannot)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(cannot(error).into()),
            Err(TryLockError::WouldBlock) => {
                let (flow, state) = (flow.to_owned(), run.state.clone());
                return Err(StartError::InUse { flow, state });
            }
        }
        remove_staged_files(&folder).map_err(cannot)?;
        Ok(Home {
            checkpoints: Store::in_folder(&folder)?,
            letters: LetterStore::new(&run.state, run.info.name),
            _lock: Some(lock),
        })
    }

    /// Keeps the checkpoints in memory.
    pub(crate) fn for_test(run: &Run) -> Self {
        Home {
            checkpoints: Store::in_memory(),
            letters: LetterStore::new(&run.state, run.info.name),
            _lock: None,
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
