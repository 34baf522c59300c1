//! The embedded host. Each worker is a thread that polls one subtask of every chain, and the flow's
//! own thread times the checkpoints and stores them.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::sync::{Parker, Unparker};

use super::redrive::Desk;
use super::{Attempt, RedriveReport, Run, wire};
use crate::connector::ConnectorError;
use crate::letters::LetterStore;
use crate::operator::Fatal;
use crate::shell::{CapturePanics, Failure, Kind, guard};
use crate::task::{Ending, FlowRun, Notice, Polled, Task, Wiring};
use crate::time::Now;

/// As much as a main thread has, so that code which works there works in a closure.
pub(super) const STACK_BYTES: usize = 8 << 20;

/// Checkpoints are spaced by this many times their measured cost. That keeps them under a tenth of
/// the time, with room for what is not measured, such as the caches that a save empties.
const CHECKPOINT_SHARE: u32 = 15;

impl Attempt {
    /// Runs the flow on these workers. Returns how it ended, unless it finished.
    pub(super) fn run(&mut self, run: &Run, workers: Vec<Worker>) -> Option<Ending> {
        let desk = Desk::new(LetterStore::new(&run.state, run.info.name));
        self.run_with(run, workers, desk).0
    }

    /// Also returns what became of the letters that were being redriven when it ended.
    pub(super) fn run_with(
        &mut self,
        run: &Run,
        workers: Vec<Worker>,
        mut desk: Desk,
    ) -> (Option<Ending>, Option<RedriveReport>) {
        let flow = &self.flow.clone();
        thread::scope(|scope| {
            let mut running = 0;
            for (worker, wirings) in workers.into_iter().zip(wire(flow)) {
                let spawned = thread::Builder::new()
                    .name(format!("{}-{}", flow.plan.flow, worker.index))
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, move || worker.run(flow, wirings));
                if let Err(error) = spawned {
                    let error = ConnectorError::from(format!("cannot start a thread: {error}"));
                    return flow.abort(Ending::of(error, None, None));
                }
                running += 1;
            }
            self.coordinate(run, running, &mut desk);
        });
        let ending = self.coordinator.conclude();
        let report = desk.close(&self.coordinator, ending.as_ref());
        (ending, report)
    }

    /// Returns when the workers have left.
    fn coordinate(&mut self, run: &Run, mut workers: usize, desk: &mut Desk) {
        let (interval, stop_deadline) = match desk.is_on_errand() {
            true => (None, Duration::MAX),
            false => (run.checkpoint_interval, run.stop_deadline),
        };
        let after = |start: Instant, least: Duration| start.checked_add(interval?.max(least));
        let mut began = Instant::now();
        let mut next_checkpoint = after(began, Duration::ZERO);
        let mut stop_by: Option<Instant> = None;
        while workers > 0 {
            let desk_due = desk.attend(&mut self.coordinator);
            if !desk.is_on_errand()
                && !self.coordinator.is_pending()
                && self.flow.alerts.take_checkpoint_request()
            {
                next_checkpoint = Some(Instant::now());
            }
            let deadline = match self.flow.is_halting() {
                true => stop_by.filter(|_| !self.flow.is_aborted()),
                false => next_checkpoint.filter(|_| !self.coordinator.is_pending()),
            };
            let deadline = deadline.filter(|&deadline| deadline <= desk_due);
            let notices = &self.coordinator.notices;
            match notices.recv_deadline(deadline.unwrap_or(desk_due)).ok() {
                Some(Notice::WorkerLeft) => workers -= 1,
                Some(Notice::Halting) => {
                    stop_by = stop_by.or_else(|| Instant::now().checked_add(stop_deadline));
                }
                Some(Notice::Snapshot(snapshot)) => {
                    if let Some(cost) = self.coordinator.receive(snapshot) {
                        next_checkpoint = after(began, cost * CHECKPOINT_SHARE);
                    }
                }
                None if deadline.is_none() => {}
                None if stop_by.is_some() => self.flow.abort(self.overdue(run)),
                None => {
                    began = Instant::now();
                    next_checkpoint = after(began, Duration::ZERO);
                    if !self.coordinator.is_settled() {
                        self.coordinator.begin();
                    }
                }
            }
        }
    }

    fn overdue(&self, run: &Run) -> Ending {
        let outage = self.flow.alerts.outages().into_values().next();
        let outage = outage.map_or_else(String::new, |reason| format!(" ({reason})"));
        let message = format!(
            "the flow did not stop within {}{outage}, so it has no last checkpoint; the next run goes on \
             from the one before",
            humantime::format_duration(run.stop_deadline)
        );
        Ending::of(
            Fatal::Lasting(Failure::of_kind(Kind::Infrastructure, message)),
            None,
            None,
        )
    }
}

pub(super) struct Worker {
    index: usize,
    parker: Parker,
}

struct Unpark(Unparker);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.unpark();
    }
}

pub(crate) fn waker_of(parker: &Parker) -> Waker {
    Arc::new(Unpark(parker.unparker().clone())).into()
}

impl Worker {
    /// That many workers, and their wakers.
    pub(super) fn team(count: usize) -> (Vec<Self>, Vec<Waker>) {
        let member = |index| {
            let parker = Parker::new();
            let waker = waker_of(&parker);
            (Worker { index, parker }, waker)
        };
        (0..count).map(member).unzip()
    }

    /// Returns when its tasks are done or the flow is aborted.
    fn run(self, flow: &Arc<FlowRun>, wirings: Vec<Wiring>) {
        let _quiet = CapturePanics::start();
        let outcome = guard(|| Ok(self.work(flow, wirings)))
            .unwrap_or_else(|panic| Err(Ending::of(Fatal::Failed(panic), None, Some(self.index))));
        if let Err(ending) = outcome {
            flow.abort(ending);
        }
        flow.notify(Notice::WorkerLeft);
    }

    fn work(&self, flow: &Arc<FlowRun>, wirings: Vec<Wiring>) -> Result<(), Ending> {
        let mut now = Now::read();
        let tasks = wirings
            .into_iter()
            .map(|wiring| Task::new(flow, wiring, now));
        let mut tasks = tasks.collect::<Result<Vec<_>, _>>()?;
        now = Now::read();
        while !tasks.is_empty() && !flow.is_aborted() {
            let mut has_progressed = false;
            let mut wake_at: Option<Instant> = None;
            tasks.retain_mut(|task| {
                let polled = task.poll(now);
                if let Polled::Waiting(time) = polled {
                    wake_at = wake_at.into_iter().chain(time).min();
                } else {
                    has_progressed = true;
                    let before = std::mem::replace(&mut now, Now::read());
                    task.took(now.instant - before.instant);
                }
                polled != Polled::Done
            });
            if !has_progressed {
                match wake_at {
                    Some(time) => self.parker.park_deadline(time),
                    None => self.parker.park(),
                }
                now = Now::read();
            }
        }
        Ok(())
    }
}
