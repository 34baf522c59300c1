//! A flow's place in the state location, `STATE/JOB/FLOW`, held by one process at a time.

use std::error::Error;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use super::{Run, StartError};
use crate::checkpoint::{CheckpointError, Store};
use crate::disk::{Access, Locked, create_folder};
use crate::letters::LetterStore;
use crate::place;
use crate::plan::Plan;
use crate::s3::Address;
use crate::time::{millis, secs};

/// How long a holder on S3 must be silent before a run takes its flow over: three missed renewals.
const RUN_PATIENCE: Duration = millis(2500);
/// A mere command is slower to oust a job that may only have stalled.
pub(super) const COMMAND_PATIENCE: Duration = secs(10);

/// A file that is there while a cluster runs the flow, until the followers know that the job is over.
const UNTOLD: &str = "untold";

pub(crate) struct Home {
    pub(crate) checkpoints: Store,
    pub(crate) letters: LetterStore,
    /// A file that is there while the flow is an optional one that has failed.
    given_up: Option<PathBuf>,
    was_given_up: bool,
    was_untold: bool,
    _lock: Option<Locked>,
}

type Claim = Result<Option<Home>, Box<dyn Error + Send + Sync>>;

/// Where a flow's checkpoints are, in a state location or a savepoint.
pub(crate) fn checkpoint_folder(root: &Path, job: &str, flow: &str) -> PathBuf {
    root.join(job).join(flow).join("checkpoints")
}

impl Home {
    /// Side by side, as each may have to wait for the lease of a process that has died.
    pub(super) fn claim_all(run: &Run, plans: &[Plan]) -> Result<Vec<Self>, StartError> {
        let letters = &LetterStore::new(&run.state, run.info.name);
        thread::scope(|scope| {
            let claims = plans.iter().map(|plan| {
                let flow = &*plan.flow;
                let claim = move || Home::claim(letters, flow, RUN_PATIENCE);
                thread::Builder::new().spawn_scoped(scope, claim)
            });
            let homes = claims.collect::<Vec<_>>().into_iter().map(|claim| {
                let outcome = claim.map_err(StartError::Thread)?.join();
                outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            homes.collect()
        })
    }

    /// For a command, in the state location and the job of these letters.
    pub(super) fn claim_in(letters: &LetterStore, flow: &str) -> Result<Self, StartError> {
        Home::claim(letters, flow, COMMAND_PATIENCE)
    }

    #[cfg_attr(not(feature = "s3"), expect(unused_variables))]
    fn claim(letters: &LetterStore, flow: &str, patience: Duration) -> Result<Self, StartError> {
        let state = &letters.state;
        let folder = checkpoint_folder(state, &letters.job, flow);
        let claim = || -> Claim {
            let mut home = match Address::parse(state)? {
                #[cfg(feature = "s3")]
                Some(_) => Store::lease(&folder, patience)?
                    .map(|(store, epoch)| Home::new(store, letters.under_lease(epoch))),
                _ => Home::lock(letters, &folder)?,
            };
            if let Some(home) = &mut home {
                let file = home.given_up.insert(folder.with_file_name("given-up"));
                home.was_given_up = place::of(file)?.read(file)?.is_some();
                let file = &folder.with_file_name(UNTOLD);
                home.was_untold = place::of(file)?.read(file)?.is_some();
            }
            Ok(home)
        };
        let home = claim().map_err(|error| CheckpointError::new("keep state in", state, error))?;
        home.ok_or_else(|| StartError::InUse {
            flow: flow.to_owned(),
            state: state.clone(),
        })
    }

    fn lock(letters: &LetterStore, folder: &Path) -> Claim {
        create_folder(folder, Access::Private)?;
        let lock = File::create(folder.with_file_name("lock"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) => return Ok(None),
        }
        remove_staged_files(folder)?;
        Ok(Some(Home {
            _lock: Some(Locked(lock)),
            ..Home::new(Store::in_folder(folder)?, letters.clone())
        }))
    }

    fn new(checkpoints: Store, letters: LetterStore) -> Self {
        Home {
            checkpoints,
            letters,
            given_up: None,
            was_given_up: false,
            was_untold: false,
            _lock: None,
        }
    }

    /// Keeps the checkpoints in memory.
    pub(crate) fn for_test(run: &Run) -> Self {
        Home::new(
            Store::in_memory(),
            LetterStore::new(&run.state, run.info.name),
        )
    }

    /// Lets the job's run end without this flow. If the file cannot be made, the run is resumed.
    pub(super) fn give_up(&self) {
        if let Some(file) = &self.given_up
            && self.checkpoints.check_hold().is_ok()
        {
            let _ = place::of(file).and_then(|place| place.replace(file, Vec::new()));
        }
    }

    /// Whether it had been, when it was claimed.
    pub(super) fn is_given_up(&self) -> bool {
        self.was_given_up
    }

    /// Whether the last run was a cluster's, whose leader did not see it to its end.
    pub(super) fn is_untold(&self) -> bool {
        self.was_untold
    }

    /// Says whether the run that starts has followers to tell of its end.
    pub(super) fn note_followers(&self, run: &Run, flow: &str) -> Result<(), CheckpointError> {
        let file = &untold_file(run, flow);
        let noted = match (run.spread.is_cluster(), self.was_untold) {
            (true, false) => place::of(file).and_then(|place| place.replace(file, Vec::new())),
            (false, true) => place::of(file).and_then(|place| place.remove(file)),
            _ => Ok(()),
        };
        noted.map_err(|error| CheckpointError::new("write", file, error))
    }

    /// If the file stays, the next run only finds this one finished.
    #[cfg(feature = "cluster")]
    pub(super) fn note_told(run: &Run, flow: &str) {
        let file = &untold_file(run, flow);
        let _ = place::of(file).and_then(|place| place.remove(file));
    }

    /// The flow runs again, so it counts again.
    pub(super) fn take_up(&self) -> Result<(), CheckpointError> {
        match &self.given_up {
            Some(file) if self.was_given_up => place::of(file)
                .and_then(|place| place.remove(file))
                .map_err(|error| CheckpointError::new("remove", file, error)),
            _ => Ok(()),
        }
    }
}

fn untold_file(run: &Run, flow: &str) -> PathBuf {
    checkpoint_folder(&run.state, run.info.name, flow).with_file_name(UNTOLD)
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
