//! What follows an attempt: a result, a retry, the fallback's answer, or the record's failure.

use std::cmp::Reverse;
use std::io;
use std::sync::atomic::Ordering::SeqCst;

use super::calls::Calls;
use super::executor::{Answer, Miss};
use crate::operator::{Context, Fatal};
use crate::record::{Key, Record};
use crate::shell::{Directive, Failure, Hold, Kind, Subject, guard};

/// Why a subtask cannot go on.
pub(super) enum Stop {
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
    pub(super) fn answer_untried(&mut self, cx: &mut Context) {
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

    pub(super) fn settle(&mut self, (id, result): Answer<U>, cx: &mut Context) -> Result<(), Stop> {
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

    pub(super) fn give_up(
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
}
