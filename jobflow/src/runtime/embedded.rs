//! The embedded host, whose workers are threads joined by channels, and what the flow's own thread
//! does meanwhile on any host: it times the checkpoints and stores them.

use std::thread;
use std::time::{Duration, Instant};

use super::redrive::Desk;
use super::worker::{Parking, Worker};
use super::{Attempt, RedriveReport, Run, wire};
use crate::letters::LetterStore;
use crate::operator::Fatal;
use crate::shell::{Failure, Kind};
use crate::task::{Ending, Notice};

/// Checkpoints are spaced by this many times their measured cost. That keeps them under a tenth of
/// the time, with room for what is not measured, such as the caches that a save empties.
const CHECKPOINT_SHARE: u32 = 15;

impl Attempt {
    /// Runs the flow on these workers. Returns how it ended, unless it finished.
    pub(super) fn run(&mut self, run: &Run, workers: Vec<Worker>) -> Option<Ending> {
        #[cfg(feature = "cluster")]
        if let Some(door) = &run.door {
            return self.lead(run, door, workers);
        }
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
                let thread = worker.thread(flow);
                let work = move || worker.run(flow, wirings, &mut Parking);
                if let Err(error) = thread.spawn_scoped(scope, work) {
                    return flow.abort(Ending::no_thread(&error));
                }
                running += 1;
            }
            self.coordinate(run, running, &mut desk);
        });
        self.conclude(&mut desk)
    }

    pub(super) fn conclude(&mut self, desk: &mut Desk) -> (Option<Ending>, Option<RedriveReport>) {
        let ending = self.coordinator.conclude();
        let report = desk.close(&self.coordinator, ending.as_ref());
        (ending, report)
    }

    /// Returns when the workers have left.
    pub(super) fn coordinate(&mut self, run: &Run, mut workers: usize, desk: &mut Desk) {
        let (interval, stop_deadline) = match desk.is_on_errand() {
            true => (None, Duration::MAX),
            false => (run.checkpoint_interval, run.stop_deadline),
        };
        let after = |start: Instant, least: Duration| start.checked_add(interval?.max(least));
        let mut began = Instant::now();
        let mut next_checkpoint = after(began, Duration::ZERO);
        let mut last_cost = None;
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
                        // A process that was frozen in the middle of one says nothing of the next.
                        let cost = cost.min(last_cost.replace(cost).unwrap_or(cost));
                        next_checkpoint = after(began, cost * CHECKPOINT_SHARE);
                    }
                }
                None if deadline.is_none() => {}
                None if stop_by.is_some() => self.flow.abort(self.overdue(run)),
                None => {
                    began = Instant::now();
                    next_checkpoint = after(began, Duration::ZERO);
                    if self.flow.alerts.take_move() || !self.coordinator.is_settled() {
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
