//! A job's checkpoints in a state folder or a savepoint, read with no lock, and making savepoints.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::Run;
use super::home::checkpoint_folder;
use crate::checkpoint::{Checkpoint, CheckpointError, Misfit, Stage, Store};
use crate::disk::{Access, create_folder, sync_folder};

/// How often to look for the latest checkpoint while a running flow removes it from under us.
const LOOKS: usize = 100;

#[derive(Clone, Copy)]
pub(crate) struct Shelf<'a> {
    pub(crate) root: &'a Path,
    pub(crate) job: &'a str,
}

impl Shelf<'_> {
    /// Those that have been here, by name.
    pub(crate) fn flows(self) -> Result<Vec<String>, CheckpointError> {
        let folder = self.root.join(self.job);
        let entries = fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = match entries {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            entries => entries.map_err(|error| CheckpointError::new("read", &folder, error))?,
        };
        let names = entries.iter().map(|entry| entry.file_name().into_string());
        let mut flows: Vec<String> = names.flatten().collect();
        flows.retain(|flow| checkpoint_folder(self.root, self.job, flow).is_dir());
        flows.sort();
        Ok(flows)
    }

    pub(crate) fn store(self, flow: &str) -> Result<Option<Store>, CheckpointError> {
        let folder = checkpoint_folder(self.root, self.job, flow);
        folder
            .is_dir()
            .then(|| Store::in_folder(&folder))
            .transpose()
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
        let cannot = |error: io::Error| CheckpointError::new("save into", into, error);
        if !cfg!(feature = "disk") {
            return Err(refuse("jobflow was built without `disk`".to_owned()));
        }
        if fs::read_dir(into).is_ok_and(|mut entries| entries.next().is_some()) {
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
        create_folder(into, Access::Private).map_err(cannot)?;
        let staging = tempfile::tempdir_in(into).map_err(cannot)?;
        for (flow, checkpoint) in flows.iter().zip(&checkpoints) {
            let folder = checkpoint_folder(staging.path(), self.job, flow);
            create_folder(&folder, Access::Private).map_err(cannot)?;
            Store::in_folder(&folder)?.write(checkpoint, true)?;
        }
        fs::rename(staging.path().join(self.job), into.join(self.job))
            .and_then(|()| staging.close())
            .and_then(|()| sync_folder(into))
            .map_err(cannot)?;
        Ok(checkpoints)
    }
}
