//! A test's stand-in for a service. It answers on the worker, after a time on the test's clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::executor::{Answer, Attempt, Executor, Miss, timed_out};
use super::limits::Permit;
use super::request::on_behalf_of;
use crate::operator::Fatal;
use crate::record::Record;
use crate::shell::{Failure, guard};

/// How long it takes, and what it answers.
type Respond<T, U> = dyn Fn(&T) -> (Duration, Result<U, Failure>) + Send + Sync;

pub(crate) struct Stub<T, U>(pub(crate) Box<Respond<T, U>>);

pub(super) struct Stubbed<T, U> {
    pub(super) stub: Arc<Stub<T, U>>,
    pub(super) timeout: Duration,
    pub(super) running: BTreeMap<(Instant, u64), (Result<U, Miss>, Permit)>,
}

impl<T: Record, U> Executor<T, U> for Stubbed<T, U> {
    fn start(&mut self, attempts: Vec<Attempt<T>>, now: Instant) {
        for Attempt {
            id,
            request,
            permit,
        } in attempts
        {
            let response = on_behalf_of(&request, || guard(|| Ok(self.stub.0(&request.record))));
            let (time, result) = match response {
                Ok((time, _)) if time > self.timeout => {
                    (self.timeout, Err(timed_out(self.timeout)))
                }
                Ok((time, result)) => (time, result.map_err(Miss::Failed)),
                Err(panic) => (Duration::ZERO, Err(Miss::Failed(panic))),
            };
            self.running.insert((now + time, id), (result, permit));
        }
    }

    fn collect(&mut self, answers: &mut Vec<Answer<U>>, now: Instant) -> Result<(), Fatal> {
        while let Some(first) = self
            .running
            .first_entry()
            .filter(|first| first.key().0 <= now)
        {
            let ((_, id), (result, _permit)) = first.remove_entry();
            answers.push((id, result));
        }
        Ok(())
    }

    fn next_end(&self) -> Option<Instant> {
        self.running.first_key_value().map(|((time, _), _)| *time)
    }
}
