//! Deciding what each flow starts from: nothing, its last checkpoint, or a savepoint.

use std::error::Error;

use super::{Home, Run, Shelf, StartError};
use crate::checkpoint::{Checkpoint, CheckpointError, Stage};
use crate::letters::new_run_name;
use crate::time::Now;

pub(crate) struct Basis {
    pub(super) checkpoint: Checkpoint,
    pub(super) origin: Origin,
    /// What the user should know about the choice.
    pub(super) notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// The checkpoint is empty, and has yet to be stored.
    Anew,
    Store,
    /// It has yet to be stored here, as the start of a new run.
    Savepoint,
}

pub(crate) fn new_id() -> String {
    id_of(fastrand::u64(..))
}

pub(super) fn id_of(bits: u64) -> String {
    format!("{:012x}", bits >> 16)
}

impl Basis {
    /// For each flow of a job that starts.
    ///
    /// A run is resumed until all its flows have finished: those that have end again at once, and
    /// keep their output. An optional flow that has failed does not count, unless it runs alone, or
    /// it could keep the others from ever running again.
    pub(super) fn choose(run: &Run, homes: &[(&str, &Home)]) -> Result<Vec<Basis>, StartError> {
        let stored = |&(_, home): &(&str, &Home)| match run.is_fresh {
            true => Ok(None),
            false => Basis::stored(home),
        };
        let stored: Vec<Option<Basis>> = homes.iter().map(stored).collect::<Result<_, _>>()?;
        let are_all_given_up = homes.iter().all(|(_, home)| home.is_given_up());
        let checkpoints = (stored.iter().zip(homes))
            .filter(|(_, (_, home))| are_all_given_up || !home.is_given_up())
            .filter_map(|(basis, _)| Some(&basis.as_ref()?.checkpoint));
        // A supervised process or a leader may have died between its last checkpoint and its exit.
        let is_sequel = run.witness.is_some_and(|witness| witness.is_sequel())
            || homes.iter().any(|(_, home)| home.is_untold());
        let is_open =
            |found: &&Checkpoint| (found.stage != Stage::Finished || is_sequel) && found.can_resume;
        let open_runs: Vec<String> = checkpoints
            .filter(is_open)
            .map(|found| found.run.clone())
            .collect();
        let new_run = new_run_name();
        let job = run.info.name;
        let shelf = run.savepoint.as_deref().map(|root| Shelf { root, job });
        let choose = |(&(flow, home), stored): (&(&str, &Home), Option<Basis>)| {
            let (mut stored, mut notes) = (stored, Vec::new());
            let is_spent = |basis: &mut Basis| {
                !basis.checkpoint.can_resume && basis.checkpoint.stage != Stage::Finished
            };
            if stored.take_if(is_spent).is_some() {
                let note = "the last run was interrupted, and its input cannot be read again, so this one starts anew";
                notes.push(note.to_owned());
            }
            // What comes through a pipe now is other input than before.
            let stored = stored.filter(|basis| {
                basis.checkpoint.can_resume && open_runs.contains(&basis.checkpoint.run)
            });
            if stored.is_none() && home.is_given_up() && !run.is_fresh {
                let note =
                    "it failed in the last run, which ended without it, so it is not resumed";
                notes.push(note.to_owned());
            }
            let Some(shelf) = shelf else {
                // A flow that joins an interrupted run ends with it.
                let name = open_runs.iter().max().unwrap_or(&new_run);
                return Ok(stored.unwrap_or_else(|| Basis::anew(run, flow, name, notes)));
            };
            let Some(savepoint) = Basis::saved(shelf, flow, &new_run)? else {
                notes.push("the savepoint does not have this flow, so it starts anew".to_owned());
                return Ok(stored.unwrap_or_else(|| Basis::anew(run, flow, &new_run, notes)));
            };
            // The same command resumes, here too.
            let is_its_run =
                |basis: &Basis| basis.checkpoint.savepoint == savepoint.checkpoint.savepoint;
            Ok(stored.filter(is_its_run).unwrap_or(savepoint))
        };
        let chosen: Vec<Basis> = homes
            .iter()
            .zip(stored)
            .map(choose)
            .collect::<Result<_, StartError>>()?;
        let orphans = shelf.map(|shelf| shelf.orphans(run)).transpose()?;
        let mut orphans = orphans.into_iter().flatten();
        if let Some(orphan) = orphans.find(|it| !run.dropped_states.contains(&it.operator)) {
            let (flow, misfits) = (orphan.operator.clone(), vec![orphan]);
            return Err(StartError::State { flow, misfits });
        }
        if let Some(folder) = &run.savepoint
            && chosen
                .iter()
                .all(|basis| basis.checkpoint.savepoint.is_none())
        {
            let reason = format!("it has no checkpoint of job `{}`", run.info.name);
            return Err(CheckpointError::new("start from", folder, reason).into());
        }
        Ok(chosen)
    }

    /// For a flow that is restarted, or that starts for the first time.
    pub(super) fn latest(run: &Run, flow: &str, home: &Home) -> Result<Basis, StartError> {
        let anew = || Basis::anew(run, flow, &new_run_name(), Vec::new());
        Ok(Basis::stored(home)?.unwrap_or_else(anew))
    }

    fn stored(home: &Home) -> Result<Option<Basis>, CheckpointError> {
        let basis = |(checkpoint, damage): (Checkpoint, Option<CheckpointError>)| {
            let note = |error: CheckpointError| {
                let reason = error.source().map(ToString::to_string).unwrap_or_default();
                format!("{error}: {reason}; the checkpoint before it is used")
            };
            Basis {
                checkpoint,
                origin: Origin::Store,
                notes: damage.map(note).into_iter().collect(),
            }
        };
        Ok(home.checkpoints.latest()?.map(basis))
    }

    fn saved(
        savepoint: Shelf<'_>,
        flow: &str,
        new_run: &str,
    ) -> Result<Option<Basis>, CheckpointError> {
        let Some(mut checkpoint) = savepoint.savepoint(flow)? else {
            return Ok(None);
        };
        checkpoint.savepoint = Some((checkpoint.lineage.clone(), checkpoint.number));
        // The letters stay with the run that made them, and so do the counts.
        let run = std::mem::replace(&mut checkpoint.run, new_run.to_owned());
        let letters = std::mem::take(&mut checkpoint.letters);
        checkpoint
            .inherited_letters
            .extend((!letters.is_empty()).then_some((run, letters)));
        for operator in &mut checkpoint.operators {
            operator.counts = Default::default();
        }
        Ok(Some(Basis {
            checkpoint,
            origin: Origin::Savepoint,
            notes: Vec::new(),
        }))
    }

    fn anew(run: &Run, flow: &str, name: &str, notes: Vec<String>) -> Basis {
        let checkpoint = Checkpoint {
            job: run.info.name.to_owned(),
            flow: flow.to_owned(),
            number: 0,
            time: Now::read().wall,
            stage: Stage::Started,
            run: name.to_owned(),
            lineage: new_id(),
            sinks: Default::default(),
            savepoint: None,
            replays: true,
            can_resume: true,
            operators: Vec::new(),
            letters: Default::default(),
            inherited_letters: Default::default(),
            redriven: Default::default(),
        };
        Basis {
            checkpoint,
            origin: Origin::Anew,
            notes,
        }
    }
}
