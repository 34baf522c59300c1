//! One subtask of a slow call: it takes records, starts their calls and passes results on.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::task::Waker;
use std::time::Duration;

use super::backlog::Backlog;
use super::executor::{Attempt, Executor};
use super::limits::{Admission, Limits};
use super::request::{Identity, Provenance, Request};
use super::settings::{Fallback, Rules};
use super::settle::Stop;
use crate::operator::key_by::KeyAccess;
use crate::operator::{Context, Fatal, Operator, Outcome, Signal, Step};
use crate::record::{Batch, Key, Record};
use crate::shell::{Directive, Hold};
use crate::state::{Restore, Saved, StateError};

/// How many records a subtask takes beyond those that can be called, so that there is work past a
/// slow record or a busy key.
const LOOKAHEAD: usize = 1024;

/// How often a retry looks whether the attempt before it has returned.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

pub(super) type Start<T, U> = Box<dyn FnOnce(Waker) -> Result<Box<dyn Executor<T, U>>, Fatal>>;

pub(super) struct Calls<K, T, U> {
    pub(super) rules: Rules,
    pub(super) keys: KeyAccess<K, T>,
    pub(super) fallback: Option<Fallback<T, U>>,
    pub(super) limits: Arc<Limits>,
    pub(super) identity: Arc<Identity>,
    /// Raised to have the clients of a pool opened again.
    pub(super) generation: Arc<AtomicU64>,
    pub(super) backlog: Backlog<K, T, U>,
    /// The executor starts with the first event, so that checking a plan starts no thread.
    pub(super) start: Option<Start<T, U>>,
    pub(super) executor: Option<Box<dyn Executor<T, U>>>,
    pub(super) running: usize,
}

impl<K: Key, T: Record, U: Record> Calls<K, T, U> {
    /// Does all that can be done now. Returns a step if a record ends the flow.
    fn pump(&mut self, cx: &mut Context) -> Result<Option<Step>, Fatal> {
        let outcome = self.settle_and_start(cx);
        self.backlog.emit(cx);
        match outcome {
            Ok(()) => Ok(None),
            Err(Stop::Hold(hold)) => Ok(Some(Step::Hold(hold))),
            Err(Stop::Fatal(fatal)) => Err(fatal),
        }
    }

    fn begin(&mut self, cx: &mut Context) -> Result<(), Fatal> {
        if let Some(start) = self.start.take() {
            self.executor = Some(start(cx.bell())?);
            self.identity.meter.get_or_init(|| cx.shell.meter.clone());
            self.limits.show_breaker_on(cx.shell.meter.clone());
            // They were restored.
            cx.shell.meter.input.add(self.backlog.entries.len());
            if let Some(retry) = self.rules.retry {
                cx.shell.default_to(Directive::Retry(retry));
            }
        }
        Ok(())
    }

    fn settle_and_start(&mut self, cx: &mut Context) -> Result<(), Stop> {
        let (now, mut answers) = (cx.shell.now.instant, Vec::new());
        self.executor
            .iter_mut()
            .try_for_each(|executor| executor.collect(&mut answers, now))?;
        self.running -= answers.len();
        answers
            .into_iter()
            .try_for_each(|answer| self.settle(answer, cx))?;
        cx.wake_at = None;
        // A flow that stops lets the calls under way end, and saves the other records.
        if !cx.board.is_halting.load(SeqCst) {
            cx.wake_at = self.backlog.rouse(now);
            self.start_calls(cx)?;
        }
        if let Some(end) = self
            .executor
            .as_ref()
            .and_then(|executor| executor.next_end())
        {
            cx.wake_by(end);
        }
        Ok(())
    }

    fn start_calls(&mut self, cx: &mut Context) -> Result<(), Stop> {
        let (now, bell, mut attempts) = (cx.shell.now.instant, cx.bell(), Vec::new());
        while let Some(&Reverse(id)) = self.backlog.declined.peek().or(self.backlog.ready.peek()) {
            let take = |backlog: &mut Backlog<K, T, U>| {
                backlog.declined.pop().or_else(|| backlog.ready.pop())
            };
            let entry = self.backlog.entry(id);
            // A blocking call that timed out is still running, and may never end.
            if Arc::strong_count(&entry.request) > 1 {
                let is_overdue = entry.patience.is_some_and(|patience| now >= patience);
                let failure = entry.failure.take_if(|_| is_overdue);
                take(&mut self.backlog);
                match failure {
                    Some(failure) => self.give_up(id, &failure, Directive::DeadLetter, cx)?,
                    None => {
                        self.backlog.rest(id, now + LOOK_AGAIN);
                        cx.wake_by(now + LOOK_AGAIN);
                    }
                }
                continue;
            }
            match self.limits.admit(now, &bell) {
                Admission::Now(permit) => {
                    let retries = usize::from(entry.failure.take().is_some());
                    cx.shell.meter.retries.add(retries);
                    entry.is_probe = permit.is_probe;
                    let request = entry.request.clone();
                    attempts.push(Attempt {
                        id,
                        request,
                        permit,
                    });
                    take(&mut self.backlog);
                }
                Admission::Later(until) => {
                    until.into_iter().for_each(|until| cx.wake_by(until));
                    break;
                }
                Admission::Refused(until) => {
                    until.into_iter().for_each(|until| cx.wake_by(until));
                    self.answer_untried(cx);
                    break;
                }
            }
        }
        if let Some(executor) = self.executor.as_mut().filter(|_| !attempts.is_empty()) {
            self.running += attempts.len();
            executor.start(attempts, now);
        }
        Ok(())
    }

    /// Takes as many records as there is room for.
    fn take(&mut self, batch: &mut Batch, cx: &mut Context) -> Option<Hold> {
        // A flow that stops must get its halt past the queues, and then reads no more.
        let room = match cx.board.is_halting.load(SeqCst) {
            true => usize::MAX,
            false => {
                (LOOKAHEAD + self.rules.concurrency).saturating_sub(self.backlog.entries.len())
            }
        };
        if room == 0 {
            return None;
        }
        let found = self.keys.of(batch);
        let (key_of, mut keys) = (found.by_row(), Vec::new());
        let pass = cx.shell.pass(batch, |row, record| {
            keys.push(key_of(row, record)?.clone());
            Ok(keys.len() < room)
        });
        let mut taken = pass.take_passed(batch);
        let (times, origins) = (
            std::mem::take(&mut taken.times),
            std::mem::take(&mut taken.origins),
        );
        let provenance = Arc::new(Provenance {
            locator: origins.locator,
            lane: taken.lane,
            ticket: taken.ticket.take(),
            operator: self.identity.clone(),
        });
        for (row, (key, record)) in keys.into_iter().zip(taken.into_records()).enumerate() {
            let request = Request {
                record,
                time: times.get(row).copied(),
                mark: origins.marks.get(row).copied(),
                provenance: provenance.clone(),
            };
            self.backlog.add(key, request, 0, None);
        }
        pass.hold
    }
}

impl<K: Key, T: Record, U: Record> Operator for Calls<K, T, U> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        self.begin(cx)?;
        let offered = batch.len();
        let hold = self.take(batch, cx);
        let waiting = self.backlog.entries.len();
        Ok(match self.pump(cx)?.or(hold.map(Step::Hold)) {
            Some(step) => step,
            None if batch.is_empty() => Step::Done,
            None if batch.len() < offered || self.backlog.entries.len() < waiting => Step::Again,
            None => Step::Blocked,
        })
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        self.begin(cx)?;
        let is_fence = matches!(
            signal,
            Signal::Watermark(_) | Signal::Idle | Signal::Split(..) | Signal::CaughtUp
        );
        if is_fence {
            self.backlog.add_fence(signal);
        }
        if let Some(step) = self.pump(cx)? {
            return Ok(step);
        }
        let is_stopping = cx.board.is_halting.load(SeqCst);
        match signal {
            _ if is_fence => Ok(Step::Done),
            Signal::End | Signal::Halt if self.running > 0 => Ok(Step::Blocked),
            Signal::End if self.backlog.entries.is_empty() => cx.forward(signal),
            Signal::End if is_stopping => cx.forward(Signal::Halt),
            Signal::End => Ok(Step::Blocked),
            _ => cx.forward(signal),
        }
    }

    fn save(&mut self, _: &Context) -> Result<Option<Saved>, StateError> {
        self.backlog.save().map(Some)
    }

    fn restore(&mut self, saved: &Restore<'_>) -> Result<(), StateError> {
        self.backlog.restore(saved, &self.identity)
    }
}
