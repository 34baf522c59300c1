//! A job's checkpoints in a state location or a savepoint, read with no lock, and making savepoints.

use std::error::Error;
use std::fs;
use std::path::Path;

use super::Run;
use super::home::checkpoint_folder;
use crate::checkpoint::{Checkpoint, CheckpointError, Misfit, Stage, Store};
use crate::disk::{Access, create_folder, sync_folder};
use crate::place;
use crate::s3::Address;

/// How often to look for the latest checkpoint while a running flow removes it from under us.
const LOOKS: usize = 100;

/// Among the flows of a savepoint on S3 while it is being written. No flow can have this name.
const UNFINISHED: &str = ".unfinished";

type Saved = Result<(), Box<dyn Error + Send + Sync>>;

#[derive(Clone, Copy)]
pub(crate) struct Shelf<'a> {
    pub(crate) root: &'a Path,
    pub(crate) job: &'a str,
}

impl Shelf<'_> {
    /// Those that have been here, by name.
    pub(crate) fn flows(self) -> Result<Vec<String>, CheckpointError> {
        let folder = self.root.join(self.job);
        let names = place::of(&folder).and_then(|place| place.names(&folder));
        let names = names.map_err(|error| CheckpointError::new("read", &folder, error))?;
        if names.iter().any(|name| name == UNFINISHED) {
            let reason = "this savepoint is still being written, or was never finished";
            return Err(CheckpointError::new("read", &folder, reason));
        }
        let used = |flow: String| Ok(self.store(&flow)?.map(|_| flow));
        let flows = names.into_iter().map(used);
        flows.filter_map(Result::transpose).collect()
    }

    pub(crate) fn store(self, flow: &str) -> Result<Option<Store>, CheckpointError> {
        Store::find(&checkpoint_folder(self.root, self.job, flow))
    }

    /// The one before never stands in for it.
    pub(crate) fn latest(self, flow: &str) -> Result<Option<Checkpoint>, CheckpointError> {
        let Some(store) = self.store(flow)? else {
            return Ok(None);
        };
        let mut latest = Ok(None);
        for _ in 0..LOOKS {
            // A listing is no snapshot: it can miss a new checkpoint and those that it replaces.
            latest = store.list()?.first().map(|it| store.read(it)).transpose();
            if !(latest.as_ref()).map_or_else(CheckpointError::is_gone, Option::is_none) {
                break;
            }
        }
        latest
    }

    /// The latest, if another run can start from it.
    pub(crate) fn savepoint(self, flow: &str) -> Result<Option<Checkpoint>, CheckpointError> {
        let latest = self.latest(flow)?;
        if latest.as_ref().is_some_and(|found| !found.can_resume) {
            let reason = "its flow read an input that cannot be read again, such as a pipe";
            let folder = checkpoint_folder(self.root, self.job, flow);
            return Err(CheckpointError::new("go on from", &folder, reason));
        }
        Ok(latest)
    }

    /// The flows that are here and not in the program, as after a renaming.
    pub(crate) fn orphans(self, run: &Run) -> Result<Vec<Misfit>, CheckpointError> {
        let mut flows = self.flows()?;
        flows.retain(|name| run.flows.iter().all(|flow| flow.name != *name));
        let misfit = |operator: String| Misfit {
            reason: format!(
                "the job no longer has this flow; if it was renamed, give it `name = {operator:?}`"
            ),
            operator,
        };
        Ok(flows.into_iter().map(misfit).collect())
    }

    /// Copies the latest checkpoint of each of `flows` into a new savepoint, and returns them.
    pub(crate) fn save(
        self,
        flows: &[String],
        into: &Path,
    ) -> Result<Vec<Checkpoint>, CheckpointError> {
        let refuse = |reason: String| CheckpointError::new("save into", into, reason);
        let cannot = |error| CheckpointError::new("save into", into, error);
        if !cfg!(feature = "disk") {
            return Err(refuse("jobflow was built without `disk`".to_owned()));
        }
        let names = place::of(into).and_then(|place| place.names(into));
        if !names.map_err(|error| cannot(error.into()))?.is_empty() {
            return Err(refuse(
                "it is in use; give a new or empty folder".to_owned(),
            ));
        }
        let latest = |flow: &String| {
            let found = self.savepoint(flow)?;
            let found = found.filter(|found| found.stage != Stage::Started);
            found.ok_or_else(|| refuse(format!("flow `{flow}` has taken no checkpoint yet")))
        };
        let checkpoints: Vec<Checkpoint> = flows.iter().map(latest).collect::<Result<_, _>>()?;

        // It appears all at once, since a flow that a savepoint lacks would start anew.
        let named = Vec::from_iter(flows.iter().zip(&checkpoints));
        let saved = match Address::is_meant(into) {
            #[cfg(feature = "s3")]
            true => self.save_in_bucket(named, into),
            _ => self.save_in_folder(named, into),
        };
        saved.map(|()| checkpoints).map_err(cannot)
    }

    fn save_in_folder(self, checkpoints: Vec<(&String, &Checkpoint)>, into: &Path) -> Saved {
        create_folder(into, Access::Private)?;
        let staging = tempfile::tempdir_in(into)?;
        for (flow, checkpoint) in checkpoints {
            let folder = checkpoint_folder(staging.path(), self.job, flow);
            create_folder(&folder, Access::Private)?;
            Store::in_folder(&folder)?.write(checkpoint, true)?;
        }
        fs::rename(staging.path().join(self.job), into.join(self.job))?;
        staging.close()?;
        Ok(sync_folder(into)?)
    }

    #[cfg(feature = "s3")]
    fn save_in_bucket(self, checkpoints: Vec<(&String, &Checkpoint)>, into: &Path) -> Saved {
        let (place, mark) = (place::of(into)?, into.join(self.job).join(UNFINISHED));
        place.replace(&mark, Vec::new())?;
        for (flow, checkpoint) in checkpoints {
            let folder = checkpoint_folder(into, self.job, flow);
            let leased = Store::lease(&folder, super::home::COMMAND_PATIENCE)?;
            let (store, _) = leased.ok_or("another process is writing there")?;
            store.write(checkpoint, true)?;
        }
        Ok(place.remove(&mark)?)
    }
}
