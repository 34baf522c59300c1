//! One subtask of a slow call: it takes records, starts their calls and settles what comes back.
//!
//! A barrier does not wait for calls. The records that have not gone out are state, and those that
//! had no result yet are called again after a restore.

use std::cmp::Reverse;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::task::Waker;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::backlog::Backlog;
use super::executor::{Answer, Attempt, Executor, Miss};
use super::limits::{Admission, Limits};
use super::request::{Identity, Provenance, Request};
use super::settings::{Fallback, Rules};
use crate::operator::key_by::KeyAccess;
use crate::operator::{Context, Fatal, NO_SPLIT, Operator, Outcome, Signal, Step};
use crate::record::{Batch, Key, Locator, Origin, Record};
use crate::shell::{Directive, Failure, Hold, Kind, Subject, guard};
use crate::state::{Restore, Saved, Saving, StateError};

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

#[derive(Serialize, Deserialize)]
struct SavedCall<T, U> {
    record: T,
    time: Option<i64>,
    origin: Option<Origin>,
    attempts: u32,
    /// None or one. An `Option` would not survive the codec if `U` were one too.
    result: Vec<U>,
}

/// Why a subtask cannot go on.
enum Stop {
    Hold(Hold),
    Fatal(Fatal),
}

impl From<Fatal> for Stop {
    fn from(fatal: Fatal) -> Self {
        Stop::Fatal(fatal)
    }
}

fn is_outage(failure: &Failure, directive: Directive) -> bool {
    use io::ErrorKind::{
        AlreadyExists, InvalidData, InvalidFilename, InvalidInput, IsADirectory, NotADirectory,
        NotFound,
    };
    let mut io_errors = failure
        .chain()
        .filter_map(|error| error.downcast_ref::<io::Error>());
    let is_about_the_record = |error: &io::Error| {
        matches!(
            error.kind(),
            AlreadyExists
                | InvalidData
                | InvalidFilename
                | InvalidInput
                | IsADirectory
                | NotADirectory
                | NotFound
        )
    };
    directive == Directive::Wait
        || failure.kind() == Kind::Timeout
        || io_errors.any(|error| !is_about_the_record(error))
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

    fn answer_untried(&mut self, cx: &mut Context) {
        while self.fallback.is_some()
            && let Some(Reverse(id)) = self.backlog.ready.pop()
        {
            let failure = Failure::of_kind(Kind::Unavailable, "the breaker is open");
            if !matches!(self.fall_back(id, &failure, cx), Some(Ok(()))) {
                self.backlog.declined.push(Reverse(id));
            }
        }
    }

    /// `None` if there is no fallback.
    fn fall_back(
        &mut self,
        id: u64,
        failure: &Failure,
        cx: &mut Context,
    ) -> Option<Result<(), Failure>> {
        let (fallback, entry) = (self.fallback.as_ref()?, self.backlog.entry(id));
        let fault = cx.shell.fault(failure, entry.attempts);
        Some(
            guard(|| fallback.0(&entry.request.record, &fault)).map(|result| {
                cx.shell.meter.fallbacks.add(1);
                self.backlog.finish(id, Some(result));
            }),
        )
    }

    fn settle(&mut self, (id, result): Answer<U>, cx: &mut Context) -> Result<(), Stop> {
        let (now, entry) = (cx.shell.now.instant, self.backlog.entry(id));
        let failure = match result {
            Ok(result) => {
                self.limits.judge(false, entry.is_probe, now);
                self.backlog.finish(id, Some(result));
                return Ok(());
            }
            Err(Miss::NotTried(failure)) => return Err(Fatal::Failed(failure).into()),
            Err(Miss::Failed(failure)) => failure,
        };
        entry.attempts = entry.attempts.saturating_add(1);
        let directive = cx.shell.decide(&failure, entry.attempts);
        if is_outage(&failure, directive) {
            self.limits.judge(true, entry.is_probe, now);
        }
        if directive == Directive::Restart {
            self.generation.fetch_add(1, SeqCst);
        }
        let Some(pause) = directive.pause_after(entry.attempts) else {
            return self.give_up(id, &failure, directive, cx);
        };
        let subject = || Subject::of(&entry.request.record);
        (cx.shell).note_retry(directive, &failure, entry.attempts, &subject);
        if !(self.limits.is_open() && matches!(self.fall_back(id, &failure, cx), Some(Ok(())))) {
            let entry = self.backlog.entry(id);
            entry.failure = Some(failure);
            entry.patience = (directive != Directive::Wait).then(|| now + self.rules.timeout);
            self.backlog.rest(id, now + pause);
        }
        Ok(())
    }

    fn give_up(
        &mut self,
        id: u64,
        failure: &Failure,
        directive: Directive,
        cx: &mut Context,
    ) -> Result<(), Stop> {
        let is_lettered = !matches!(
            directive,
            Directive::Skip | Directive::Stop | Directive::Escalate
        );
        // If the fallback fails too, it is the call's failure that the letter needs.
        if is_lettered && matches!(self.fall_back(id, failure, cx), Some(Ok(()))) {
            return Ok(());
        }
        let entry = self.backlog.entry(id);
        let request = &entry.request;
        let subject = || Subject {
            origin: request.origin(),
            event_time: request.time,
            input: Some(0),
            ..Subject::of(&request.record)
        };
        (cx.shell
            .conclude(directive, failure, entry.attempts, &subject))
        .map_err(Stop::Hold)?;
        self.backlog.finish(id, None);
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
        let (key_of, mut keys) = (self.keys.of(batch), Vec::new());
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
        if self.backlog.entries.is_empty() {
            return Ok(Some(Saved::default()));
        }
        let mut saving = Saving::new(&())?;
        for entry in self.backlog.entries.values() {
            let call = SavedCall {
                record: &entry.request.record,
                time: entry.request.time,
                origin: entry.request.origin(),
                attempts: entry.attempts,
                result: entry.result.iter().collect(),
            };
            saving.add::<K, SavedCall<T, U>>(&entry.key, &call)?;
        }
        Ok(Some(saving.finish()))
    }

    fn restore(&mut self, saved: &Restore<'_>) -> Result<(), StateError> {
        saved.entries(|&(), key, mut call: SavedCall<T, U>| {
            let request = Request {
                record: call.record,
                time: call.time,
                mark: call.origin.as_ref().map(|_| 0),
                provenance: Arc::new(Provenance {
                    locator: call
                        .origin
                        .map(|origin| Arc::new(origin) as Arc<dyn Locator>),
                    lane: NO_SPLIT.into(),
                    ticket: None,
                    operator: self.identity.clone(),
                }),
            };
            self.backlog
                .add(key, request, call.attempts, call.result.pop());
        })
    }
}
