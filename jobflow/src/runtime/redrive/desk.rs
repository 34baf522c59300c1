//! Serving orders on a flow's own thread, between its checkpoints.

use std::mem;
use std::time::{Duration, Instant};

use super::request::Caller;
use super::sort::Sorter;
use super::{Action, Order, RedriveReport, StayReason, ledger};
use crate::letters::{LetterStore, StoreError};
use crate::place::{self, Folder};
use crate::runtime::{Coordinator, FlowFailure};
use crate::shell::{Failure, Kind};
use crate::task::{Ending, FlowRun, Parcel};

/// How often a request that is under way is looked after.
const BUSY_PAUSE: Duration = Duration::from_millis(5);

pub(in crate::runtime) struct Desk {
    store: LetterStore,
    phase: Phase,
    /// Set if the flow has been resumed only to redrive: whether its input had ended.
    errand: Option<bool>,
    caller: Option<Caller>,
    report: RedriveReport,
    /// How many letters the flow had redriven and had made when these were sent.
    before: Option<(u64, u64)>,
    due: Instant,
    /// How often the flow's folder is listed for requests.
    idle_pause: Duration,
}

enum Phase {
    Idle,
    /// It waits for the checkpoint with this number, which holds all letters that the caller can
    /// have seen, and says how far the windows have closed.
    Preparing(u64, Order),
    /// It waits for the tasks to take the parcels.
    Delivering,
    /// It waits for the checkpoint with this number, which holds their effects.
    Settling(u64),
    /// It waits for the flow to end.
    Closing,
}

impl Desk {
    pub(in crate::runtime) fn new(store: LetterStore) -> Self {
        let place = place::of(&store.state).unwrap_or(&Folder);
        let idle_pause = place.pause_between_looks();
        Desk {
            store,
            idle_pause,
            phase: Phase::Idle,
            errand: None,
            caller: None,
            report: RedriveReport::default(),
            before: None,
            due: Instant::now() + idle_pause,
        }
    }

    /// Call it before the tasks start.
    pub(super) fn for_errand(
        store: LetterStore,
        (parcels, report): (Vec<Parcel>, RedriveReport),
        has_ended: bool,
        coordinator: &Coordinator,
    ) -> Self {
        let mut desk = Desk {
            errand: Some(has_ended),
            report,
            due: Instant::now(),
            ..Desk::new(store)
        };
        coordinator.flow.post.pause_sources(true);
        desk.deliver(parcels, coordinator);
        desk
    }

    /// An errand takes one checkpoint, at its end, and all the time that it needs.
    pub(in crate::runtime) fn is_on_errand(&self) -> bool {
        self.errand.is_some()
    }

    /// Does what is due, and returns when to call it again.
    pub(in crate::runtime) fn attend(&mut self, coordinator: &mut Coordinator) -> Instant {
        if self.due <= Instant::now() {
            coordinator.check_hold();
            if !coordinator.flow.is_halting() {
                self.step(coordinator);
            }
            let is_idle = matches!(self.phase, Phase::Idle | Phase::Closing);
            self.due = Instant::now() + if is_idle { self.idle_pause } else { BUSY_PAUSE };
        }
        self.due
    }

    fn step(&mut self, coordinator: &mut Coordinator) {
        let flow = coordinator.flow.clone();
        let next_to_begin = coordinator.last.number + 1 + u64::from(coordinator.is_pending());
        match &self.phase {
            Phase::Idle => self.receive(&flow, next_to_begin),
            Phase::Preparing(awaited, _) | Phase::Settling(awaited)
                if coordinator.last.number < *awaited =>
            {
                coordinator.begin();
            }
            Phase::Preparing(_, order) => {
                if let Err(error) = self.serve(&order.clone(), coordinator) {
                    let failure = Failure::of_kind(Kind::Infrastructure, error).describe();
                    self.report.failure = Some(failure.to_string());
                    self.report.resolved = 0;
                }
                if !matches!(self.phase, Phase::Delivering) {
                    self.answer(coordinator);
                }
            }
            Phase::Delivering => {
                self.send(
                    flow.post.recall(|task| coordinator.is_over(task)),
                    coordinator,
                );
                if flow.post.is_empty() {
                    self.phase = match self.errand {
                        None => Phase::Settling(next_to_begin),
                        Some(has_ended) => close_errand(&flow, has_ended),
                    };
                }
            }
            Phase::Settling(_) => drop(self.answer(coordinator)),
            Phase::Closing => {}
        }
    }

    fn receive(&mut self, flow: &FlowRun, next_to_begin: u64) {
        let Some((caller, order)) = Caller::first_in(&self.store.folder_of(&flow.plan.flow)) else {
            return;
        };
        self.report = RedriveReport::new(&flow.plan.flow);
        self.report.was_running = true;
        match order {
            Ok(order) => {
                self.caller = Some(caller);
                self.phase = Phase::Preparing(next_to_begin, order);
            }
            Err(reason) => {
                self.report.failure = Some(reason);
                caller.answer(&self.report);
            }
        }
    }

    fn serve(&mut self, order: &Order, coordinator: &Coordinator) -> Result<(), StoreError> {
        let Some(caller) = self.caller.as_mut().filter(|caller| caller.is_waiting()) else {
            return Ok(());
        };
        let (flow, checkpoint) = (&coordinator.flow, &coordinator.last);
        if order.action == Action::Discard {
            return ledger::discard(order, &self.store, Some(checkpoint), &mut self.report);
        }
        let sorter = Sorter {
            plan: &flow.plan,
            splits: &flow.splits,
            checkpoint,
            standings: &coordinator.standings,
            is_open: &|node| task_for(node, coordinator).is_some(),
        };
        let parcels = sorter.sort(order, &self.store, &mut self.report)?.parcels;
        if !parcels.is_empty() {
            caller.take()?;
            self.deliver(parcels, coordinator);
        }
        Ok(())
    }

    fn deliver(&mut self, parcels: Vec<Parcel>, coordinator: &Coordinator) {
        // They are counted again once a checkpoint has them.
        let letters = parcels.iter().map(|parcel| parcel.numbers.len() as u64);
        self.report.resolved -= letters.sum::<u64>();
        self.before = Some(tallies(coordinator));
        self.phase = Phase::Delivering;
        self.send(parcels, coordinator);
    }

    fn send(&mut self, parcels: Vec<Parcel>, coordinator: &Coordinator) {
        let flow = &coordinator.flow;
        for parcel in parcels {
            match task_for(parcel.node, coordinator) {
                Some(task) => {
                    flow.post.send(task, parcel);
                    flow.wakers[task.1].wake_by_ref();
                }
                None => self.keep(&parcel, flow),
            }
        }
    }

    fn keep(&mut self, parcel: &Parcel, flow: &FlowRun) {
        let operator = &flow.plan.operators[flow.plan.nodes[parcel.node].operator].name;
        for number in &parcel.numbers {
            let id = || crate::letters::id_of(&parcel.segment, *number);
            self.report.keep(operator, StayReason::Ended, id);
        }
    }

    /// Call it when the attempt is over, with how it ended. An order that has had no effect yet is
    /// left for the next holder of the flow's lock.
    pub(in crate::runtime) fn close(
        &mut self,
        coordinator: &Coordinator,
        ending: Option<&Ending>,
    ) -> Option<RedriveReport> {
        let flow = &coordinator.flow;
        self.before?;
        match ending {
            Some(Ending::Failed(cause)) => {
                let failed = FlowFailure::new(flow, cause);
                let place = failed.operator.map(|name| format!(" at `{name}`"));
                let (place, failure) = (place.unwrap_or_default(), failed.failure);
                self.report.failure = Some(format!("the flow failed{place}: {failure}"));
            }
            Some(Ending::Closed) => self.report.failure = Some("its output was closed".to_owned()),
            Some(Ending::Stopped) | None => {
                (flow.post.recall(|_| true).iter()).for_each(|parcel| self.keep(parcel, flow));
            }
        }
        Some(self.answer(coordinator))
    }

    fn answer(&mut self, coordinator: &Coordinator) -> RedriveReport {
        let mut report = mem::take(&mut self.report);
        if let Some((redriven, dead)) = self.before.take() {
            let (redriven_now, dead_now) = tallies(coordinator);
            report.resolved += redriven_now - redriven;
            if report.failure.is_none() {
                report.new_letters = dead_now - dead;
            }
        }
        if let Some(caller) = self.caller.take() {
            caller.answer(&report);
        }
        self.phase = Phase::Idle;
        report
    }
}

/// Sources that had ended end again, so that the flow is finished once more.
fn close_errand(flow: &FlowRun, has_ended: bool) -> Phase {
    if has_ended {
        flow.post.pause_sources(false);
        flow.wakers.iter().for_each(std::task::Waker::wake_by_ref);
    } else {
        flow.halt(Ending::Stopped);
    }
    Phase::Closing
}

/// One subtask takes all of a chain's letters, which keeps them in order.
fn task_for(node: usize, coordinator: &Coordinator) -> Option<(usize, usize)> {
    let chains = &coordinator.flow.plan.chains;
    let chain = chains
        .iter()
        .position(|chain| chain.nodes.contains(&node))?;
    let mut tasks = (0..chains[chain].parallelism).map(|subtask| (chain, subtask));
    let spread = coordinator.flow.plan.spread;
    tasks.find(|&task| spread.is_local(task.1) && !coordinator.is_over(task))
}

fn tallies(coordinator: &Coordinator) -> (u64, u64) {
    let flow = &coordinator.flow;
    let dead = (0..flow.plan.operators.len()).map(|operator| flow.counts(operator).dead);
    (coordinator.last.redriven.len(), dead.sum())
}
