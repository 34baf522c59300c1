//! One subtask's shell for one operator: it gives each failure its outcome.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::{
    Directive, Entry, ErrorBudget, Failure, Fault, Kind, Meter, Policy, Stored, Veil, Watch, Way,
    guard,
};
use crate::logs::Fate;
use crate::record::{Batch, Origin, Record, mask};
use crate::time::Now;

pub(crate) struct Shell {
    operator: usize,
    /// Which of its operator's nodes it is on.
    pub(crate) part: usize,
    name: String,
    subtask: usize,
    policy: Policy,
    pub(crate) meter: Arc<Meter>,
    /// Set by the task before each call.
    pub(crate) now: Now,
    /// Letters that the task has yet to store.
    pub(crate) letters: Vec<Entry>,
    /// Failures that leave no letter, and that the task has yet to log.
    pub(crate) mishaps: Vec<(Fate, Entry)>,
    /// For a source: whether its records can hold masked values, once that is known.
    pub(crate) reads_masked: Option<bool>,
    /// How often the record that waits for a retry has failed.
    pub(super) failed_attempts: u32,
    /// The same for a call that stands for no record.
    failed_calls: u32,
    /// If not, its input is its operator's own work in progress, which counts only where it fails.
    pub(crate) counts_records: bool,
    pub(crate) has_resource: bool,
    /// A directive has asked for the operator's resource to be opened again.
    pub(crate) must_reopen: bool,
    /// Records that a source has read in this poll, and that its meter does not show yet.
    pub(crate) uncounted: usize,
    pub(crate) watch: Watch,
}

/// Why an operator cannot get past a record.
pub(crate) enum Hold {
    RetryAt(Instant),
    Stop(Box<Entry>, Verdict),
}

/// Why a record ends its flow.
#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    Stop,
    Escalate,
    OverBudget(ErrorBudget),
}

/// What failed.
#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) record: Stored,
    /// Set if it holds masked values.
    pub(crate) veil: Option<Veil>,
    pub(crate) origin: Option<Origin>,
    pub(crate) event_time: Option<i64>,
    /// The input that it came by, if it is a record of one.
    pub(crate) input: Option<usize>,
}

impl Subject {
    pub(crate) fn new(record: Stored, veil: Option<Veil>) -> Self {
        Subject {
            record,
            veil,
            origin: None,
            event_time: None,
            input: None,
        }
    }

    pub(crate) fn of<T: Serialize + ?Sized>(record: &T) -> Self {
        let (stored, is_masked) = mask::watching(|| Stored::of(record));
        let veil = is_masked.then(|| {
            let (shown, secrets) = mask::hiding(|| Stored::of(record));
            Veil::Fields(shown, secrets)
        });
        Subject::new(stored, veil)
    }

    pub(crate) fn row<T: Record>(batch: &Batch, row: usize) -> Self {
        Subject {
            origin: batch.origin(row),
            event_time: batch.times.get(row).copied(),
            input: Some(batch.input),
            ..Subject::of(&batch.records::<T>()[row])
        }
    }
}

impl Shell {
    pub(crate) fn new(
        operator: usize,
        name: &str,
        subtask: usize,
        policy: Policy,
        meter: Arc<Meter>,
        now: Now,
    ) -> Self {
        Shell {
            operator,
            part: 0,
            name: name.to_owned(),
            subtask,
            policy,
            meter,
            now,
            letters: Vec::new(),
            mishaps: Vec::new(),
            reads_masked: None,
            failed_attempts: 0,
            failed_calls: 0,
            counts_records: true,
            has_resource: false,
            must_reopen: false,
            uncounted: 0,
            watch: Watch::default(),
        }
    }

    /// Its operator's.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Settles the failure of a call that the operator can make again.
    #[cold]
    #[inline(never)]
    pub(crate) fn settle(
        &mut self,
        failure: &Failure,
        attempt: u32,
        subject: &dyn Fn() -> Subject,
    ) -> Result<(), Hold> {
        let is_counted = self.counts_records;
        let settled = self.settle_attempt(failure, attempt, is_counted, subject);
        if settled.is_err() {
            self.failed_attempts = attempt;
        }
        settled
    }

    /// Makes a call that stands for no record of the input, as a timer's does. If it fails, it is
    /// counted as one. After a hold, the same call must be the next.
    #[inline]
    pub(crate) fn attempt(
        &mut self,
        call: impl FnOnce() -> Result<(), Failure>,
        subject: &dyn Fn() -> Subject,
    ) -> Result<(), Hold> {
        let attempt = 1 + std::mem::take(&mut self.failed_calls);
        let outcome = self.approach(&|| subject().record);
        let settled = outcome.and_then(|()| guard(call)).or_else(|failure| {
            self.settle_attempt(&failure, attempt, false, subject)
                .inspect_err(|_| self.failed_calls = attempt)
        });
        self.withdraw();
        settled
    }

    #[cold]
    fn settle_attempt(
        &mut self,
        failure: &Failure,
        attempt: u32,
        is_counted: bool,
        subject: &dyn Fn() -> Subject,
    ) -> Result<(), Hold> {
        let directive = self.decide(failure, attempt);
        if !matches!(failure.kind(), Kind::Late | Kind::Time | Kind::Crash)
            && let Some(pause) = directive.pause_after(attempt)
        {
            self.note_retry(directive, failure, attempt, subject);
            self.meter.retries.add(1);
            return Err(Hold::RetryAt(self.now.instant + pause));
        }
        self.meter.input.add(usize::from(!is_counted));
        self.conclude(directive, failure, attempt, subject)
    }

    /// Settles a failure that trying again cannot mend, of something not yet counted as input.
    #[cold]
    #[inline(never)]
    pub(crate) fn settle_once(
        &mut self,
        failure: &Failure,
        subject: &dyn Fn() -> Subject,
    ) -> Result<(), Hold> {
        self.meter.input.add(1);
        self.conclude(self.decide(failure, 1), failure, 1, subject)
    }

    pub(crate) fn decide(&self, failure: &Failure, attempt: u32) -> Directive {
        self.policy.decide(&self.fault(failure, attempt))
    }

    pub(crate) fn fault<'a>(&'a self, failure: &'a Failure, attempt: u32) -> Fault<'a> {
        Fault {
            failure,
            operator: &self.name,
            subtask: self.subtask,
            attempt,
        }
    }

    /// Puts a directive in the place of the flow's and the job's.
    #[cfg(feature = "calls")]
    pub(crate) fn default_to(&mut self, directive: Directive) {
        self.policy.fallback = directive;
    }

    /// Gives a record that will not be tried again its outcome.
    pub(crate) fn conclude(
        &mut self,
        directive: Directive,
        failure: &Failure,
        attempts: u32,
        subject: &dyn Fn() -> Subject,
    ) -> Result<(), Hold> {
        let entry = || self.entry(failure, attempts, subject());
        match directive {
            Directive::Skip => {
                self.note(Fate::Skipped, failure, attempts, subject);
                self.meter.skipped.add(1);
            }
            Directive::Stop => return Err(Hold::Stop(Box::new(entry()), Verdict::Stop)),
            Directive::Escalate => return Err(Hold::Stop(Box::new(entry()), Verdict::Escalate)),
            Directive::DeadLetter | Directive::Retry(_) | Directive::Wait | Directive::Restart => {
                if let Some(spending) = &self.policy.budget
                    && !spending.spend(self.now.instant, self.uncounted)
                {
                    let verdict = Verdict::OverBudget(spending.budget);
                    return Err(Hold::Stop(Box::new(entry()), verdict));
                }
                let entry = entry();
                self.letters.push(entry);
                self.meter.dead.add(1);
                self.must_reopen = self.has_resource && directive == Directive::Restart;
            }
        }
        Ok(())
    }

    /// For the log: the call will be made again.
    pub(crate) fn note_retry(
        &mut self,
        directive: Directive,
        failure: &Failure,
        attempts: u32,
        subject: &dyn Fn() -> Subject,
    ) {
        let fate = match directive {
            Directive::Wait => Fate::Waiting,
            _ => Fate::Retried,
        };
        self.note(fate, failure, attempts, subject);
    }

    fn note(
        &mut self,
        fate: Fate,
        failure: &Failure,
        attempts: u32,
        subject: &dyn Fn() -> Subject,
    ) {
        if fate.is_logged() {
            let entry = self.entry(failure, attempts, subject());
            self.mishaps.push((fate, entry));
        }
    }

    fn entry(&self, failure: &Failure, attempts: u32, subject: Subject) -> Entry {
        let mut entry = Entry {
            operator: self.operator,
            time: self.now.wall,
            failure: failure.describe(),
            attempts,
            record: subject.record,
            origin: subject.origin,
            event_time: subject.event_time,
            way: subject.input.map(|input| Way {
                part: self.part,
                input,
            }),
            unmasked: None,
        };
        let whole = self.policy.masks_records.then_some(Veil::Whole);
        if let Some(veil) = whole.or(subject.veil) {
            veil.put_on(&mut entry);
        }
        entry
    }
}
