//! Moving events through the operators of one chain.
//!
//! The last stage that has input always runs first. So a batch goes all the way through while it is
//! in the cache, a stage that cannot go on holds up all before it, and inboxes stay short.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::Span;

use super::mail::Mail;
use super::{Cause, Ending, FlowRun, Holdup};
use crate::operator::{Context, Event, Fatal, Operator, Output, Signal, Step, Wants};
use crate::record::{Batch, Ticket};
use crate::shell::{Entry, Failure, Gauges, Hold, Kind, Verdict, guard};
use crate::time::Now;

/// A stage with much to emit gets this many turns in a poll, and then other tasks have theirs.
const TURNS: usize = 16;

pub(super) struct Stage {
    /// The node that it runs or, for an exchange, sends from.
    pub(super) node: usize,
    pub(super) operator: Box<dyn Operator>,
    pub(super) cx: Context,
    /// It is entered around all of the operator's code.
    pub(super) span: Span,
    wants: Wants,
    /// For each port, the stage that it feeds.
    pub(super) targets: Vec<Option<usize>>,
    /// The input that is a table. Its rows are not records of this stage.
    pub(super) table: Option<usize>,
    pub(super) ends_stream: bool,
    pub(super) is_exchange: bool,
    inbox: VecDeque<Event>,
    /// It waits to retry a record until then.
    not_before: Option<Instant>,
    has_unflushed_output: bool,
    /// It has passed on the end of its input, and drops whatever still comes.
    has_ended: bool,
    /// That end was a halt.
    has_halted: bool,
}

impl Stage {
    pub(super) fn new(node: usize, operator: Box<dyn Operator>, cx: Context, wants: Wants) -> Self {
        Stage {
            node,
            operator,
            cx,
            span: Span::none(),
            wants,
            targets: Vec::new(),
            table: None,
            ends_stream: false,
            is_exchange: false,
            inbox: VecDeque::new(),
            not_before: None,
            has_unflushed_output: false,
            has_ended: false,
            has_halted: false,
        }
    }

    pub(super) fn receive(&mut self, event: Event) {
        let is_wanted = match &event {
            Event::Records(batch) if self.table == Some(batch.input) => true,
            Event::Records(batch) if self.cx.shell.counts_records => {
                self.cx.shell.meter.input.add(batch.len());
                true
            }
            Event::Signal(Signal::Split(..)) => self.wants.splits,
            Event::Signal(Signal::Watermark(_) | Signal::Idle) => self.wants.watermarks,
            _ => true,
        };
        if is_wanted && !self.has_ended {
            if let Event::Signal(signal) = event {
                show_time(&self.cx.shell.meter.gauges, signal);
            }
            self.inbox.push_back(event);
        }
    }

    /// How many records its next event has, if they have a ticket.
    #[inline]
    fn ticketed(&self) -> Option<(usize, Arc<Ticket>)> {
        match self.inbox.front()? {
            Event::Records(batch) => batch.ticket.clone().map(|ticket| (batch.len(), ticket)),
            Event::Signal(_) | Event::Casualty(_) => None,
        }
    }

    fn pass_on(&mut self, ticket: &Arc<Ticket>) {
        for output in &mut self.cx.outputs {
            if let Output::Records { batch, .. } = output {
                batch.ticket.get_or_insert_with(|| ticket.clone());
            }
        }
    }

    /// Hands the operator its next event. A panic here is outside any shell, as in a `Drop`.
    fn call(&mut self, now: Now) -> Result<Step, Fatal> {
        let _entered = self.span.enter();
        self.cx.shell.now = now;
        self.cx.shell.enter();
        let call = || {
            Ok(match self.inbox.front_mut() {
                Some(Event::Records(batch)) => self.operator.process(batch, &mut self.cx),
                Some(Event::Signal(signal)) => self.operator.signal(*signal, &mut self.cx),
                Some(Event::Casualty(lost)) if lost.is_vital => {
                    let reason = lost.failure.describe().error;
                    Err(Fatal::Lasting(Failure::of_kind(
                        Kind::Infrastructure,
                        reason,
                    )))
                }
                Some(Event::Casualty(lost)) => {
                    let settled =
                        (self.cx.shell).settle_once(&lost.failure, &|| lost.subject.clone());
                    Ok(settled.map_or_else(Step::Hold, |()| Step::Done))
                }
                None => Ok(Step::Idle),
            })
        };
        let outcome = guard(call);
        self.cx.shell.leave();
        outcome.map_err(Fatal::Failed)?
    }
}

/// For a signal that a stage gets or gives.
#[inline]
fn show_time(gauges: &Gauges, signal: Signal) {
    match signal {
        Signal::Watermark(time) => gauges.note_watermark(time),
        Signal::Idle | Signal::End => gauges.note_rest(),
        _ => {}
    }
}

/// What a run of the chain came to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ran {
    Nothing,
    /// Nothing, as a stage cannot go on.
    Stalled,
    /// Nothing but passing on a flush.
    Flushed,
    Worked,
}

pub(super) struct Chain {
    pub(super) flow: Arc<FlowRun>,
    /// A stage comes after the one that feeds it.
    pub(super) stages: Vec<Stage>,
    /// The stage that sends this chain's dead letters to the flow's stream of them.
    pub(super) letter_stage: Option<usize>,
    pub(super) told_letter_stage: Option<Signal>,
    pub(super) mail: Mail,
    /// Records that have reached the end of a stream in this poll, and their age when it began.
    pub(super) arrivals: Vec<(usize, Duration)>,
    /// What ended its last run, unless it ran out of input or of turns.
    pub(super) holdup: Option<Holdup>,
}

impl Chain {
    pub(super) fn push(&mut self, event: Event) {
        self.stages[0].receive(event);
    }

    pub(super) fn flush(&mut self) -> Result<(), Ending> {
        self.push(Event::Signal(Signal::Flush));
        self.mail.flush()
    }

    pub(super) fn is_drained(&self) -> bool {
        self.stages.iter().all(|stage| stage.inbox.is_empty())
    }

    pub(super) fn head_has_ended(&self) -> bool {
        self.stages[0].has_ended
    }

    pub(super) fn head_input(&self) -> u64 {
        self.stages[0].cx.shell.meter.input.get()
    }

    /// Wakes the stages whose time has come.
    pub(super) fn ring(&mut self, now: Now) {
        for stage in &mut self.stages {
            let has_tick = matches!(stage.inbox.back(), Some(Event::Signal(Signal::Tick)));
            if stage.cx.take_tick(now.instant) && !has_tick {
                stage.receive(Event::Signal(Signal::Tick));
            }
        }
    }

    /// `rings` says whether [`ring`](Self::ring) will be called then.
    pub(super) fn wake_at(&self, rings: bool) -> Option<Instant> {
        // Only the stage that would run next can end a stall by waking.
        let next = self.next_stage().map(|index| &self.stages[index]);
        let retry = next.and_then(|stage| stage.not_before.or(stage.cx.wake_at));
        let alarms = self.stages.iter().filter_map(|stage| stage.cx.wake_at);
        alarms.filter(|_| rings).chain(retry).min()
    }

    fn next_stage(&self) -> Option<usize> {
        self.stages
            .iter()
            .rposition(|stage| !stage.inbox.is_empty())
    }

    pub(super) fn run(&mut self, now: Now) -> Result<Ran, Ending> {
        let mut ran = Ran::Nothing;
        let mut turns = 0;
        self.holdup = None;
        while turns < TURNS
            && let Some(index) = self.next_stage()
        {
            let stage = &mut self.stages[index];
            let is_flush = matches!(stage.inbox[0], Event::Signal(Signal::Flush));
            let step = match stage.not_before.take_if(|time| *time > now.instant) {
                Some(time) => Step::Hold(Hold::RetryAt(time)),
                None => {
                    stage.not_before = None;
                    let offered = stage.ticketed();
                    let step = stage.call(now);
                    if let Some((offered, ticket)) = offered {
                        let taken = offered - stage.ticketed().map_or(0, |left| left.0);
                        stage.pass_on(&ticket);
                        if stage.ends_stream && taken > 0 {
                            let latency = now.instant.saturating_duration_since(ticket.read_at);
                            self.arrivals.push((taken, latency));
                        }
                    }
                    // Letters are kept even if the stage then failed.
                    self.post_letters(index)?;
                    step.map_err(|fatal| self.ending_at(index, fatal))?
                }
            };
            let stage = &mut self.stages[index];
            let is_stuck = matches!(step, Step::Blocked | Step::Hold(Hold::RetryAt(_)));
            if !is_stuck && !matches!(step, Step::Idle) || !stage.cx.outputs.is_empty() {
                ran = ran.max(if is_flush { Ran::Flushed } else { Ran::Worked });
            }
            match step {
                Step::Done | Step::Idle => drop(stage.inbox.pop_front()),
                Step::Again => turns += 1,
                Step::Blocked => {}
                Step::Hold(Hold::RetryAt(time)) => stage.not_before = Some(time),
                Step::Hold(Hold::Stop(entry, verdict)) => self.stop_at(index, *entry, verdict),
            }
            if !self.move_outputs(index) && is_stuck && !self.flush_after(index) {
                self.mail.flush()?;
                self.holdup = Some(match self.stages[index].is_exchange {
                    true => Holdup::Exchange,
                    false => Holdup::Node(self.stages[index].node),
                });
                return Ok(ran.max(Ran::Stalled));
            }
        }
        Ok(ran)
    }

    /// Keeps what a stuck stage has already emitted from waiting with it. Returns whether there was any.
    fn flush_after(&mut self, index: usize) -> bool {
        let stage = &mut self.stages[index];
        if stage.has_unflushed_output {
            stage.cx.outputs.push(Output::Signal(Signal::Flush));
        }
        self.move_outputs(index)
    }

    /// Returns whether there were any.
    fn move_outputs(&mut self, index: usize) -> bool {
        let (before, after) = self.stages.split_at_mut(index + 1);
        let stage = &mut before[index];
        let had_outputs = !stage.cx.outputs.is_empty();
        for output in stage.cx.outputs.drain(..) {
            match output {
                Output::Records { port, batch } => {
                    stage.has_unflushed_output = true;
                    if let Some(&Some(target)) = stage.targets.get(port) {
                        after[target - index - 1].receive(Event::Records(batch));
                    }
                }
                Output::Signal(signal) => {
                    show_time(&stage.cx.shell.meter.gauges, signal);
                    stage.has_unflushed_output = signal != Signal::Flush;
                    stage.has_ended |= matches!(signal, Signal::End | Signal::Halt);
                    stage.has_halted |= signal == Signal::Halt;
                    for target in stage.targets.iter().flatten() {
                        after[target - index - 1].receive(Event::Signal(signal));
                    }
                }
            }
        }
        if stage.has_ended {
            stage.inbox.clear();
            stage.cx.wake_at = None;
        }
        had_outputs
    }

    fn post_letters(&mut self, index: usize) -> Result<(), Ending> {
        let mishaps = &mut self.stages[index].cx.shell.mishaps;
        if !mishaps.is_empty() {
            self.mail.log(mishaps);
        }
        let entries = &mut self.stages[index].cx.shell.letters;
        if !entries.is_empty() {
            let letters = self.mail.post(entries, self.letter_stage.is_some())?;
            if let Some(stage) = self.letter_stage {
                self.stages[stage].receive(Event::Records(Batch::new(letters)));
            }
        }
        Ok(())
    }

    /// The records before the failed one still flow on; it and those behind it stay pending.
    fn stop_at(&mut self, index: usize, entry: Entry, verdict: Verdict) {
        let stage = &mut self.stages[index];
        stage.cx.outputs.push(Output::Signal(Signal::Halt));
        let (operator, subtask) = (entry.operator, stage.cx.subtask.index);
        let cause = Cause::of_record(entry.failure.clone(), self.mail.show(entry), verdict);
        self.flow.halt(cause.at(Some(operator), Some(subtask)));
    }

    pub(super) fn ending_at(&self, index: usize, fatal: Fatal) -> Ending {
        let stage = &self.stages[index];
        let operator = self.flow.plan.nodes[stage.node].operator;
        Ending::of(fatal, Some(operator), Some(stage.cx.subtask.index))
    }

    pub(super) fn has_halted(&self) -> bool {
        self.stages.iter().any(|stage| stage.has_halted)
    }

    /// Any stage can make a letter, so their stream gets a barrier or an end only once all others
    /// have passed it. Returns whether it had yet to get this one.
    pub(super) fn tell_letter_stage(&mut self, signal: Signal) -> bool {
        let is_new = self.told_letter_stage.replace(signal) != Some(signal);
        let stage = self.letter_stage.filter(|_| is_new);
        stage
            .inspect(|&stage| self.stages[stage].receive(Event::Signal(signal)))
            .is_some()
    }
}
