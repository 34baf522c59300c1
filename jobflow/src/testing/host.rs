//! The host that polls all of a flow's tasks on the caller's thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use crate::operator::Fatal;
use crate::plan::Plan;
use crate::runtime::{
    Attempt, Connectors, Coordinator, FlowReport, History, Home, Opening, Run, StartError, wire,
};
use crate::shell::{CapturePanics, guard};
use crate::task::{Ending, FlowRun, Polled, Task};
use crate::time::Now;

pub(super) struct Host {
    pub(super) flow: Arc<FlowRun>,
    tasks: Vec<Task>,
    coordinator: Coordinator,
    history: History,
    ending: Option<Ending>,
    /// `None` once the flow is over.
    connectors: Option<Connectors>,
    woken: Arc<Woken>,
    /// Of the random numbers that the tasks draw, for pauses before retries and letters' ids.
    seed: u64,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

impl Host {
    pub(super) fn start(
        run: &Run,
        plan: Plan,
        home: &Home,
        now: Now,
        seed: u64,
    ) -> Result<Self, StartError> {
        let _quiet = CapturePanics::start();
        let woken = Arc::new(Woken::default());
        let (opening, connectors) = Opening::one(run, plan, home);
        let (opening, history) = (opening?, History::default());
        let wakers = vec![Waker::from(woken.clone()); opening.workers()];
        let Attempt {
            flow, coordinator, ..
        } = opening.open(run, home, &history, wakers)?;
        let mut host = Host {
            flow,
            tasks: Vec::new(),
            coordinator,
            history,
            ending: None,
            connectors: Some(connectors),
            woken,
            // Or letters' segments would have the names of those before a crash.
            seed,
        };
        host.guarded(|host| {
            for wiring in wire(&host.flow).into_iter().flatten() {
                host.tasks.push(Task::new(&host.flow, wiring, now)?);
            }
            Ok(())
        });
        Ok(host)
    }

    /// Runs until nothing is left to do at `now`. Returns when a task next wants to run.
    pub(super) fn settle(&mut self, now: Now) -> Option<Instant> {
        if self.is_over() {
            return None;
        }
        let _quiet = CapturePanics::start();
        let wake_at = self.guarded(|host| Ok(host.poll_until_quiet(now)));
        self.coordinator.receive_all();
        if self.tasks.is_empty() || self.flow.is_aborted() {
            self.guarded(|host| {
                host.tasks.clear();
                Ok(())
            });
            self.ending = self.coordinator.conclude();
            self.connectors = None;
            return None;
        }
        wake_at.flatten()
    }

    fn poll_until_quiet(&mut self, now: Now) -> Option<Instant> {
        // A source that keeps pace with another is not woken by it, so it needs a second look.
        const QUIET_ROUNDS: u32 = 2;
        let mut quiet_rounds = 0;
        let mut wake_at = None;
        while quiet_rounds < QUIET_ROUNDS && !self.flow.is_aborted() {
            let mut has_progressed = false;
            wake_at = None;
            self.tasks.retain_mut(|task| {
                let polled = task.poll(now);
                if let Polled::Waiting(time) = polled {
                    wake_at = wake_at.into_iter().chain(time).min();
                } else {
                    has_progressed = true;
                    task.took(Duration::ZERO);
                }
                polled != Polled::Done
            });
            let is_due = wake_at.is_some_and(|time| time <= now.instant);
            let is_busy = self.woken.0.swap(false, SeqCst) || has_progressed || is_due;
            quiet_rounds = if is_busy { 0 } else { quiet_rounds + 1 };
        }
        wake_at
    }

    /// Does the tasks' work with their own random numbers. An error or a panic fails the flow.
    fn guarded<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R, Ending>) -> Option<R> {
        let callers_seed = fastrand::get_seed();
        fastrand::seed(self.seed);
        let outcome = guard(|| Ok(work(self)));
        self.seed = fastrand::get_seed();
        fastrand::seed(callers_seed);
        outcome
            .unwrap_or_else(|panic| Err(Ending::of(Fatal::Failed(panic), None, None)))
            .map_err(|ending| self.flow.abort(ending))
            .ok()
    }

    /// Begins a checkpoint, which completes once the flow has settled and is not held up.
    pub(super) fn begin_checkpoint(&mut self) {
        self.coordinator.begin();
    }

    pub(super) fn awaits_checkpoint(&self) -> bool {
        self.coordinator.is_pending()
    }

    /// Drops the tasks as they are.
    pub(super) fn crash(mut self) {
        self.tasks.clear();
        self.connectors.iter_mut().for_each(Connectors::hand_over);
    }

    pub(super) fn is_over(&self) -> bool {
        self.connectors.is_none()
    }

    pub(super) fn report(&self, time: Duration) -> FlowReport {
        if self.is_over() {
            FlowReport::ended(&self.flow, &self.history, time, self.ending.as_ref())
        } else {
            FlowReport::running(&self.flow, &self.history, time)
        }
    }
}
