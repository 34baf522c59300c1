//! Redriving and discarding dead letters.
//!
//! Whoever holds a flow's lock does the work. A running flow is sent a [`request`], which its
//! [`desk`] serves. One that is not running is resumed for the purpose, as an [`errand`].

mod desk;
mod errand;
mod ledger;
mod report;
mod request;
mod sort;

use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(super) use desk::Desk;
pub(super) use ledger::{Standing, mark_redriven};
pub use report::{RedriveReport, StayReason, StayedLetters};
use request::Request;

use super::{Home, Run, Runner, Running, StartError};
use crate::job::Job;
use crate::letters::{LetterStore, Selection};

/// How often a command looks for its answer.
const PATIENCE: Duration = Duration::from_millis(20);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) selection: Selection,
    pub(crate) action: Action,
    pub(crate) is_dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Action {
    Redrive,
    Discard,
}

impl Order {
    pub(crate) fn new(selection: &Selection, action: Action, is_dry_run: bool) -> Self {
        Order {
            selection: selection.clone(),
            action,
            is_dry_run,
        }
    }

    /// The flows that have any of the chosen letters.
    pub(crate) fn flows(&self, store: &LetterStore) -> Result<Vec<String>, StartError> {
        let mut runs = self.selection.runs_among(&store.runs()?);
        runs.retain(|run| self.selection.in_run(run).next().is_some());
        runs.dedup_by(|a, b| a.flow == b.flow);
        Ok(runs.into_iter().map(|run| run.flow).collect())
    }

    /// `job` is called only to redrive into a flow that is not running.
    pub(crate) fn carry_out<'a, E: From<StartError>>(
        &self,
        store: &LetterStore,
        flow: &str,
        job: impl FnOnce() -> Result<&'a Run, E>,
    ) -> Result<RedriveReport, E> {
        let home = match self.claim_or_ask(store, flow)? {
            Ok(home) => home,
            Err(answer) => return Ok(answer),
        };
        Ok(match self.action {
            Action::Redrive => errand::redrive(self, job()?, flow, home)?,
            Action::Discard => errand::discard(self, flow, &home)?,
        })
    }

    /// Waits until the flow's lock is free, or its holder has answered.
    fn claim_or_ask(
        &self,
        store: &LetterStore,
        flow: &str,
    ) -> Result<Result<Home, RedriveReport>, StartError> {
        let mut request: Option<Request> = None;
        loop {
            let home = match Home::claim_in(store, flow) {
                Err(StartError::InUse { .. }) => None,
                home => Some(home?),
            };
            if let Some(request) = &request
                && let Some(answer) = request.answer()?
            {
                return Ok(Err(answer));
            }
            match home {
                Some(home) => return Ok(Ok(home)),
                None if request.is_none() => request = Some(Request::leave(store, flow, self)?),
                None => thread::sleep(PATIENCE),
            }
        }
    }

    fn carry_out_for(&self, run: &Run) -> Result<Vec<RedriveReport>, StartError> {
        let store = LetterStore::new(&run.state, run.info.name);
        let flows = self.flows(&store)?.into_iter();
        flows
            .filter(|flow| run.selected.is_empty() || run.selected.contains(flow))
            .map(|flow| self.carry_out(&store, &flow, || Ok(run)))
            .collect()
    }
}

impl<J: Job> Runner<J> {
    /// Sends dead letters back to the operators at which they failed, each exactly once, and
    /// returns when their effects are in a checkpoint. There is a report for each flow that had any.
    ///
    /// A flow that is running, here or in another process, takes them in with the code that it has.
    /// One that is not is resumed with this runner's code, and reads no more of its input.
    ///
    /// ```no_run
    /// # use jobflow::prelude::*;
    /// # #[derive(Job)]
    /// # struct Payments;
    /// use jobflow::Selection;
    ///
    /// for flow in Runner::new(Payments).redrive(&Selection::new().operator("to_cents"))? {
    ///     println!("{}: {} redriven, {} stay", flow.flow, flow.resolved, flow.staying());
    /// }
    /// # Ok::<(), jobflow::StartError>(())
    /// ```
    pub fn redrive(&self, selection: &Selection) -> Result<Vec<RedriveReport>, StartError> {
        Order::new(selection, Action::Redrive, false).carry_out_for(&self.run)
    }

    /// Says which letters [`redrive`](Self::redrive) would send back, and sends none.
    pub fn preview_redrive(&self, selection: &Selection) -> Result<Vec<RedriveReport>, StartError> {
        Order::new(selection, Action::Redrive, true).carry_out_for(&self.run)
    }
}

impl Running {
    /// As [`Runner::redrive`].
    pub fn redrive(&self, selection: &Selection) -> Result<Vec<RedriveReport>, StartError> {
        Order::new(selection, Action::Redrive, false).carry_out_for(self.run())
    }
}

impl LetterStore {
    /// Gives letters up, so that they are no longer listed or redriven. The job may be running.
    pub fn discard(&self, selection: &Selection) -> Result<Vec<RedriveReport>, StartError> {
        let order = Order::new(selection, Action::Discard, false);
        let no_job = || unreachable!("discarding runs none of the job's code");
        let flows = order.flows(self)?.into_iter();
        flows
            .map(|flow| order.carry_out(self, &flow, no_job))
            .collect()
    }
}
