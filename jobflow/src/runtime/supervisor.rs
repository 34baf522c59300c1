//! One flow's life: an attempt, and after a failure more of them, as long as its strategy allows.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::running::Steering;
use super::worker::Worker;
use super::{
    Attempt, Connectors, FlowFailure, FlowReport, History, Home, Opening, Run, StartError,
    Supervision,
};
use super::{Report, Restarts, Setback, events};
use crate::s3::Trouble;
use crate::shell::{Failure, Kind};
use crate::sync::lock;
use crate::task::{Cause, Ending, FlowRun, Sequel};

/// What the flows of a running job share.
pub(super) struct JobRun {
    pub(super) run: Run,
    pub(super) flows: Vec<Slot>,
    pub(super) started: Instant,
    pub(super) is_stopping: Mutex<bool>,
    pub(super) stop_requested: Condvar,
}

pub(super) struct Slot {
    pub(super) history: History,
    pub(super) is_optional: bool,
    pub(super) can_restart: bool,
    pub(super) status: Mutex<Status>,
}

pub(super) struct Status {
    /// The latest attempt.
    pub(super) flow: Arc<FlowRun>,
    /// How long it ran and how it ended, once it is over.
    pub(super) end: Option<(Duration, Option<Ending>)>,
}

/// What a flow's own thread holds.
pub(super) struct Supervisor {
    pub(super) index: usize,
    pub(super) attempt: Attempt,
    pub(super) workers: Vec<Worker>,
    pub(super) connectors: Connectors,
    /// Dropped last, so that whoever gets the lock next finds the sinks free too.
    pub(super) home: Home,
}

impl Slot {
    pub(super) fn flow(&self) -> Arc<FlowRun> {
        lock(&self.status).flow.clone()
    }
}

impl Steering for JobRun {
    fn run(&self) -> &Run {
        &self.run
    }

    fn report(&self) -> Report {
        let flows = self.flows.iter().map(|slot| self.report_on(slot));
        Report {
            #[cfg(feature = "cluster")]
            cluster: self.run.door.as_ref().map(|door| door.report()),
            ..Report::new(self.run.info.name, flows.collect())
        }
    }

    fn stop(&self) {
        self.forbid_restarts();
        self.flows
            .iter()
            .for_each(|slot| slot.flow().halt(Ending::Stopped));
    }

    #[cfg(feature = "cli")]
    fn is_stopping(&self) -> bool {
        *lock(&self.is_stopping)
    }

    fn set_paused(&self, flow: &str, is_paused: bool) -> bool {
        let mut statuses = self.flows.iter().map(|slot| lock(&slot.status));
        let status = statuses.find(|status| status.flow.plan.flow == flow);
        status
            .map(|status| status.flow.set_paused(is_paused))
            .is_some()
    }
}

impl JobRun {
    fn report_on(&self, slot: &Slot) -> FlowReport {
        let Status { flow, end } = &*lock(&slot.status);
        let mut report = match end {
            Some((time, ending)) => FlowReport::ended(flow, &slot.history, *time, ending.as_ref()),
            None => FlowReport::running(flow, &slot.history, self.started.elapsed()),
        };
        report.is_optional = slot.is_optional;
        report
    }

    fn forbid_restarts(&self) {
        *lock(&self.is_stopping) = true;
        self.stop_requested.notify_all();
    }

    /// Returns false, at once, if the job is stopping.
    fn wait(&self, delay: Duration) -> bool {
        let waited = (self.stop_requested).wait_timeout_while(
            lock(&self.is_stopping),
            delay,
            |is_stopping| !*is_stopping,
        );
        !*waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Has the other flows share the fate of one that has failed, if the job wants that.
    fn take_others_along(&self, failed: usize, restart_at: Option<Instant>) {
        if self.run.supervision != Supervision::AllForOne || self.flows[failed].is_optional {
            return;
        }
        let name = self.flows[failed].flow().plan.flow.clone();
        let message = format!("flow `{name}` has failed, and the job's flows fail together");
        let cause = Cause {
            consequence_of: Some(name),
            ..Cause::new(
                Failure::of_kind(Kind::Infrastructure, message).describe(),
                restart_at.map_or(Sequel::None, Sequel::RestartAt),
            )
        };
        for (index, slot) in self.flows.iter().enumerate() {
            if index != failed && (slot.can_restart || restart_at.is_none()) {
                slot.flow().abort(cause.clone().at(None, None));
            }
        }
    }
}

impl Supervisor {
    pub(super) fn supervise(mut self, job: &JobRun) {
        let (index, slot) = (self.index, &job.flows[self.index]);
        let ending = self.run_until_over(job, slot);
        if slot.is_optional && matches!(ending, Some(Ending::Failed(_))) {
            self.home.give_up();
        }
        drop(self);
        if matches!(ending, Some(Ending::Closed)) {
            job.forbid_restarts();
            job.flows
                .iter()
                .for_each(|slot| slot.flow().abort(Ending::Closed));
        }
        lock(&job.flows[index].status).end = Some((job.started.elapsed(), ending));
        events::ended(&slot.flow(), &job.report_on(slot));
    }

    fn run_until_over(&mut self, job: &JobRun, slot: &Slot) -> Option<Ending> {
        let mut restarts = Restarts::new(
            job.run
                .restart_strategy(&self.attempt.flow.plan.flow)
                .unwrap_or_default(),
        );
        loop {
            let mut cause = match self
                .attempt
                .run(&job.run, std::mem::take(&mut self.workers))
            {
                Some(Ending::Failed(cause)) => *cause,
                // The job goes on, so it was a process of the cluster that asked for the stop.
                Some(Ending::Stopped)
                    if job.wait(Duration::ZERO) && self.attempt.coordinator.last.can_resume =>
                {
                    self.connectors.close();
                    match self.reopen(job, slot) {
                        Ok(()) => continue,
                        Err(error) => cause_of(error),
                    }
                }
                ending => return ending,
            };
            self.connectors.close();
            let mut has_progressed = self.attempt.coordinator.has_progressed();
            loop {
                let delay = self.delay_after(&cause, has_progressed, &mut restarts, job);
                let Some(delay) = delay.filter(|_| job.wait(Duration::ZERO)) else {
                    return Some(Ending::Failed(Box::new(cause)));
                };
                if !matches!(cause.sequel, Sequel::Rejoin(_)) {
                    let failure = FlowFailure::new(&self.attempt.flow, &cause);
                    slot.history.note_restart(failure, delay);
                    let so_far = slot.history.events().restarts.clone();
                    events::restarting(&self.attempt.flow, &so_far);
                }
                if !job.wait(delay) {
                    return Some(Ending::Failed(Box::new(cause)));
                }
                match self.reopen(job, slot) {
                    Ok(()) => break,
                    Err(error) => (cause, has_progressed) = (cause_of(error), false),
                }
            }
        }
    }

    /// How long to wait before the next attempt, if there is to be one.
    fn delay_after(
        &self,
        cause: &Cause,
        has_progressed: bool,
        restarts: &mut Restarts,
        job: &JobRun,
    ) -> Option<Duration> {
        let time = Instant::now();
        let is_patient = match cause.sequel {
            Sequel::None => return None,
            Sequel::Rejoin(_) => {
                return (self.attempt.coordinator.last.can_resume).then_some(Duration::ZERO);
            }
            Sequel::RestartAt(at) => return Some(at.saturating_duration_since(time)),
            Sequel::Restart => !self.attempt.flow.plan.is_bounded(),
            Sequel::Await => true,
        };
        let setback = Setback {
            time,
            has_progressed,
            is_patient,
        };
        let delay = restarts
            .after(setback)
            .filter(|_| job.flows[self.index].can_restart);
        job.take_others_along(self.index, delay.map(|delay| time + delay));
        delay
    }

    fn reopen(&mut self, job: &JobRun, slot: &Slot) -> Result<(), StartError> {
        let plan = job
            .run
            .plan_of(&self.attempt.flow.plan.flow, job.run.spread)?;
        let (opening, connectors) = Opening::one(&job.run, plan, &self.home);
        std::mem::replace(&mut self.connectors, connectors).hand_over();
        let opened = opening.and_then(|opening| {
            let (workers, wakers) = Worker::team(opening.workers());
            self.attempt = opening.open(&job.run, &self.home, &slot.history, wakers)?;
            self.workers = workers;
            Ok(())
        });
        opened.inspect_err(|_| self.connectors.close())?;
        let mut status = lock(&slot.status);
        self.attempt.flow.set_paused(status.flow.is_paused());
        status.flow = self.attempt.flow.clone();
        drop(status);
        if !job.wait(Duration::ZERO) {
            self.attempt.flow.halt(Ending::Stopped);
        }
        Ok(())
    }
}

pub(super) fn cause_of(error: StartError) -> Cause {
    let trouble = Trouble::behind(&error);
    let is_lasting = match &error {
        _ if trouble == Some(Trouble::Ousted) => true,
        StartError::Checkpoint(error) => error.is_damage(),
        error => matches!(error, StartError::Plan { .. }),
    };
    let is_outage = matches!(
        error,
        StartError::Connector {
            is_outage: true,
            ..
        }
    );
    let failure = Failure::of_kind(Kind::Infrastructure, error);
    let sequel = if is_lasting {
        Sequel::None
    } else if is_outage || trouble == Some(Trouble::Outage) {
        Sequel::Await
    } else {
        Sequel::after(&failure)
    };
    Cause::new(failure.describe(), sequel)
}
