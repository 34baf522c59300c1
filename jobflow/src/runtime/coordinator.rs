//! Making checkpoints of the snapshots that a flow's tasks send. It has no thread or clock of its
//! own: a host says when to begin one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::error::Error;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::connectors::ask;
use super::redrive::{Standing, mark_redriven};
use super::{History, events};
use crate::checkpoint::{Checkpoint, SavedOperator, Stage, Store, identify};
use crate::connector::ConnectorError;
use crate::operator::Fatal;
use crate::operator::sink::{AnySink, Prepared};
use crate::plan::Work;
use crate::s3::to_connector_error;
use crate::shell::{Counts, Directive};
use crate::task::{Ending, FlowRun, Notice, Point, Snapshot};
use crate::time::Now;

type Snapshots = BTreeMap<(usize, usize), Snapshot>;

pub(crate) struct Coordinator {
    pub(super) flow: Arc<FlowRun>,
    pub(super) notices: Receiver<Notice>,
    store: Store,
    pub(super) history: History,
    stop_deadline: Duration,
    /// The time lost to outages since the last checkpoint, which is no part of its cost.
    waited: Cell<Duration>,
    /// Whether the state location was still away when the time to stop ran out.
    is_state_away: Cell<bool>,
    /// The last checkpoint, without its operators.
    pub(super) last: Checkpoint,
    /// The plan's operators, with nothing counted or saved.
    blank_operators: Vec<SavedOperator>,
    /// For each operator, how it stood then.
    pub(super) standings: Vec<Standing>,
    /// The counts in it, if this attempt made it and it left no sink with work in hand.
    settled_counts: Option<Vec<Counts>>,
    /// The snapshots for the checkpoint that has begun.
    pending: Option<Snapshots>,
    /// Those of tasks that are over.
    over: Snapshots,
    has_progressed: bool,
}

impl Coordinator {
    pub(super) fn new(
        flow: Arc<FlowRun>,
        notices: Receiver<Notice>,
        (last, standings): (Checkpoint, Vec<Standing>),
        store: Store,
        history: History,
        stop_deadline: Duration,
    ) -> Self {
        Coordinator {
            blank_operators: identify(&flow.plan),
            flow,
            notices,
            store,
            history,
            stop_deadline,
            waited: Cell::default(),
            is_state_away: Cell::default(),
            last,
            standings,
            settled_counts: None,
            pending: None,
            over: Snapshots::new(),
            has_progressed: false,
        }
    }

    /// Whether this attempt has stored a checkpoint with more of the input in it.
    pub(super) fn has_progressed(&self) -> bool {
        self.has_progressed
    }

    /// A restart loses what a source that cannot replay has given since the checkpoint, so the user
    /// must have asked for restarts.
    pub(super) fn can_restart(&self, is_asked_for: bool) -> bool {
        self.last.replays || (self.last.can_resume && is_asked_for)
    }

    /// Whether a task, known by its chain and its subtask, takes no more input.
    pub(super) fn is_over(&self, task: (usize, usize)) -> bool {
        self.over.contains_key(&task)
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    /// Whether a checkpoint now would hold nothing that the last does not, but the time.
    pub(super) fn is_settled(&self) -> bool {
        let is_same = |(operator, counts): (usize, &Counts)| self.flow.counts(operator) == *counts;
        (self.settled_counts.as_ref()).is_some_and(|counts| counts.iter().enumerate().all(is_same))
    }

    pub(crate) fn begin(&mut self) {
        if self.pending.is_none() && !self.flow.is_halting() {
            self.pending = Some(Snapshots::new());
            self.flow.request_checkpoint(self.last.number + 1);
        }
    }

    /// If that completes a checkpoint, it is stored and committed. Returns the time that it took
    /// from the flow, which leaves out the waiting.
    pub(super) fn receive(&mut self, snapshot: Snapshot) -> Option<Duration> {
        match snapshot.point {
            Point::Barrier => self.pending.as_mut()?.insert(snapshot.task, snapshot),
            Point::End | Point::Halt => self.over.insert(snapshot.task, snapshot),
        };
        let pending = self.pending.as_ref()?;
        let missed = self.over.keys().filter(|task| !pending.contains_key(task));
        // With no barrier sent, this is the last checkpoint, which `conclude` makes.
        if pending.is_empty() || pending.len() + missed.count() < self.flow.plan.tasks() {
            return None;
        }
        let pending = self.pending.take()?;
        self.complete(pending)
            .map_err(|ending| self.flow.abort(ending))
            .ok()
    }

    /// Takes the snapshots that have been sent, for a host that polls.
    pub(crate) fn receive_all(&mut self) {
        while let Ok(notice) = self.notices.try_recv() {
            if let Notice::Snapshot(snapshot) = notice {
                self.receive(snapshot);
            }
        }
    }

    /// Call it once the tasks are gone. Returns how the attempt ended, unless it finished.
    pub(crate) fn conclude(&mut self) -> Option<Ending> {
        self.receive_all();
        let is_whole = self.over.len() == self.flow.plan.tasks();
        let outcome = match self.flow.ending() {
            // Whoever closes a pipe early expects the start of the output the next time, too.
            Some(Ending::Closed)
                if self.flow.plan.is_bounded() && !self.flow.post.has_been_used() =>
            {
                self.keep(|| self.store.remove_all_but(0))
            }
            _ if is_whole => self.complete(Snapshots::new()).map(drop),
            _ => Ok(()),
        };
        match outcome {
            Err(ending) => self.flow.abort(ending),
            // A request to stop may have come too late to matter.
            Ok(()) if is_whole && self.last.stage == Stage::Finished && !self.flow.has_failed() => {
                return None;
            }
            Ok(()) => {}
        }
        let can_store = !self.is_state_away.get() && self.store.check_hold().is_ok();
        if can_store && (!is_whole || self.flow.has_failed()) {
            // No checkpoint has the last letters, and they may be all that is left of their records.
            let settle = || self.flow.letters.settle().map_err(to_connector_error);
            (self.repeat(None, settle, || false)).unwrap_or_else(|ending| self.flow.abort(ending));
        }
        self.flow.ending()
    }

    /// Ends a flow that another process has taken over, without waiting for a checkpoint to fail.
    pub(super) fn check_hold(&self) {
        if !self.flow.has_failed()
            && let Err(error) = self.store.check_hold()
        {
            (self.flow).abort(Ending::of(to_connector_error(error), None, None));
        }
    }

    fn complete(&mut self, at_barrier: Snapshots) -> Result<Duration, Ending> {
        // A task says that the flow has failed before it sends a snapshot that has missed a record.
        if self.flow.has_failed() {
            return Ok(Duration::ZERO);
        }
        let started = Instant::now();
        let is_last = at_barrier.is_empty();
        let is_end = is_last
            && self
                .over
                .values()
                .all(|snapshot| snapshot.point == Point::End);
        let mut checkpoint = self.assemble(at_barrier);
        let flow = self.flow.clone();
        self.keep(|| flow.letters.sync(&self.last.letters, &checkpoint.letters))?;
        let (mut has_commits, mut has_binding_commits) = (false, false);
        self.each_sink(&checkpoint.operators, |sink, prepared| {
            has_commits |= !prepared.is_empty();
            has_binding_commits |= !prepared.is_empty() && !sink.notices_later_commits();
            sink.sync(prepared)
        })?;
        let is_binding = has_binding_commits || !checkpoint.replays;
        let mut bytes = 0;
        if has_commits || !is_end {
            bytes = self.keep(|| self.store.write(&checkpoint, is_binding))?;
        }
        self.each_sink(&checkpoint.operators, |sink, prepared| {
            sink.commit(checkpoint.number, prepared)
        })?;
        // Such a destination may have forgotten the commit by the time that the flow runs again.
        if is_end || (is_last && has_binding_commits) {
            checkpoint.number += u64::from(has_commits);
            if is_end {
                checkpoint.stage = Stage::Finished;
            }
            checkpoint.forget_commits();
            bytes = self.keep(|| self.store.write(&checkpoint, !checkpoint.replays))?;
        }
        self.keep(|| self.store.prune())?;
        self.tell_sources(&checkpoint)?;
        if checkpoint.redriven != self.last.redriven {
            self.keep(|| mark_redriven(&checkpoint, &flow.letters))?;
        }
        let states = checkpoint
            .operators
            .iter()
            .map(|operator| operator.state.as_ref());
        let parts = (states.clone()).map(|state| state.map_or(&[][..], |state| &state.parts));
        self.history.note_states(parts);
        self.standings = Standing::of_all(&flow.plan, states);

        let counts: Vec<Counts> = mem::take(&mut checkpoint.operators)
            .iter()
            .map(|operator| operator.counts)
            .collect();
        let operators = flow
            .plan
            .sources()
            .map(|node| flow.plan.nodes[node].operator);
        self.has_progressed |= operators
            .into_iter()
            .any(|source| counts[source].input > flow.earlier_counts[source].input);
        if let Some(inquiry) = &flow.inquiry {
            inquiry.note_checkpoint(flow.plan.records_read(&counts));
        }
        self.settled_counts = (!has_commits).then_some(counts);
        let [saving, longest_pause] = flow.take_saving_times();
        let storing = started.elapsed().saturating_sub(self.waited.take());
        let cost = storing + saving / flow.plan.workers().max(1) as u32;
        self.history
            .note_checkpoint(&checkpoint, bytes, cost, longest_pause);
        events::checkpointed(&flow, checkpoint.number, bytes, cost.as_secs_f64());
        self.last = checkpoint;
        Ok(cost)
    }

    fn assemble(&mut self, mut at_barrier: Snapshots) -> Checkpoint {
        let plan = &self.flow.plan;
        let mut checkpoint = Checkpoint {
            number: self.last.number + 1,
            time: Now::read().wall,
            stage: Stage::Running,
            operators: self.blank_operators.clone(),
            ..self.last.clone()
        };
        for (index, operator) in checkpoint.operators.iter_mut().enumerate() {
            operator.counts = self.flow.earlier_counts[index];
            operator.counters = self.flow.earlier_tallies[index].clone();
            operator
                .state
                .iter_mut()
                .for_each(|state| state.has_ended = true);
        }
        let missed = self
            .over
            .values_mut()
            .filter(|snapshot| !at_barrier.contains_key(&snapshot.task));
        let missed: Vec<&mut Snapshot> = missed.collect();
        for snapshot in at_barrier.values_mut().chain(missed) {
            checkpoint.letters.extend(snapshot.letters.clone());
            checkpoint.redriven.add_all(&snapshot.redriven);
            for node in &mut snapshot.nodes {
                let operator = &mut checkpoint.operators[plan.nodes[node.node].operator];
                operator.counts += node.counts;
                operator.counters.add_all(&node.tally);
                if let (Some(state), Some(part)) = (&mut operator.state, &node.state) {
                    state.has_ended &= snapshot.point == Point::End;
                    state.parts.push(part.clone());
                    // A task's last snapshot is used again, but is committed once.
                    state.prepared.append(&mut node.prepared);
                }
            }
        }
        // What had ended before a resume has done so, even if the end has yet to reach it again.
        for (operator, standing) in checkpoint.operators.iter_mut().zip(&self.standings) {
            operator
                .state
                .iter_mut()
                .for_each(|state| state.has_ended |= standing.has_ended);
        }
        checkpoint
    }

    fn each_sink(
        &self,
        operators: &[SavedOperator],
        mut call: impl FnMut(&dyn AnySink, &[Prepared]) -> Result<(), ConnectorError>,
    ) -> Result<(), Ending> {
        self.flow.plan.sinks().try_for_each(|(operator, sink)| {
            let state = operators[operator].state.as_ref();
            let prepared = state.map_or(&[][..], |state| &state.prepared);
            self.patiently(Some(operator), || call(sink, prepared))
        })
    }

    fn tell_sources(&self, checkpoint: &Checkpoint) -> Result<(), Ending> {
        for node in &self.flow.plan.nodes {
            let state = &checkpoint.operators[node.operator].state;
            if let (Work::Source(source), Some(state)) = (&node.work, state) {
                self.patiently(Some(node.operator), || {
                    source.checkpointed(&state.parts);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// For a call to the state location.
    fn keep<R, E: Error + Send + Sync + 'static>(
        &self,
        mut call: impl FnMut() -> Result<R, E>,
    ) -> Result<R, Ending> {
        self.patiently(None, || call().map_err(to_connector_error))
    }

    /// Repeats a call for as long as a server is away, unless the flow fails or is out of time to stop.
    fn patiently<R>(
        &self,
        operator: Option<usize>,
        call: impl FnMut() -> Result<R, ConnectorError>,
    ) -> Result<R, Ending> {
        self.repeat(operator, call, || self.flow.has_failed())
    }

    fn repeat<R>(
        &self,
        operator: Option<usize>,
        mut call: impl FnMut() -> Result<R, ConnectorError>,
        is_pointless: impl Fn() -> bool,
    ) -> Result<R, Ending> {
        const LONGEST_PAUSE: Duration = Duration::from_secs(1);
        let flow = &self.flow;
        // The next call is taken to hang for as long as the last.
        let gives_up = |call: Duration| {
            let needed = |since: &Instant| since.elapsed() + LONGEST_PAUSE + call;
            let is_overdue =
                (flow.halted_at.get()).is_some_and(|it| needed(it) >= self.stop_deadline);
            self.is_state_away.set(is_overdue && operator.is_none());
            flow.plan.is_in_test || is_pointless() || is_overdue
        };
        let mut attempts = 0;
        let outcome = loop {
            let began = Instant::now();
            match ask(&mut call) {
                Err(Fatal::Unavailable(failure)) if !gives_up(began.elapsed()) => {
                    flow.alerts
                        .report_outage((operator, None), failure.describe());
                }
                outcome => break outcome,
            }
            attempts += 1;
            let pause = Directive::Wait.pause_after(attempts);
            std::thread::sleep(pause.map_or(LONGEST_PAUSE, |pause| pause.min(LONGEST_PAUSE)));
            self.waited.update(|waited| waited + began.elapsed());
        };
        flow.alerts.end_outage((operator, None));
        outcome.map_err(|fatal| Ending::of(fatal, operator, None))
    }
}
