//! How slow calls are made, as flows write it.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use crate::operator::Spread;
use crate::shell::{Failure, Fault, Retry};
use crate::time::{days, secs};

/// Each holds a connection or a thread. Far more is a mistake.
const MAX_CONCURRENCY: usize = 100_000;

/// How [`map_async`](crate::Stream::map_async) and its kin make their calls.
///
/// By default 16 calls overlap, results keep the order of their records, a call has 20 seconds and
/// is not tried again, and the [`Breaker`] is on. The limits are for the whole operator, however
/// many subtasks it has.
///
/// ```
/// use jobflow::prelude::*;
///
/// let call = Call::new()
///     .concurrency(64)
///     .timeout(secs(2))
///     .retry(Retry::attempts(3))
///     .rate(100, secs(1));
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Call<F = NoFallback> {
    pub(crate) rules: Rules,
    pub(crate) fallback: F,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub(crate) concurrency: usize,
    pub(super) is_ordered: bool,
    pub(super) timeout: Duration,
    pub(super) retry: Option<Retry>,
    pub(super) breaker: Breaker,
    pub(super) rate: Option<(usize, Duration)>,
}

/// Marks a [`Call`] that has no fallback.
#[derive(Clone, Copy, Debug)]
pub struct NoFallback;

type Answer<T, U> = dyn Fn(&T, &Fault<'_>) -> Result<U, Failure> + Send + Sync;

/// The fallback of a [`Call`] that makes a `U` of a `T`.
pub struct Fallback<T, U>(pub(super) Arc<Answer<T, U>>);

impl<T, U> Clone for Fallback<T, U> {
    fn clone(&self) -> Self {
        Fallback(self.0.clone())
    }
}

impl<T, U> fmt::Debug for Fallback<T, U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fallback(..)")
    }
}

/// [`NoFallback`], or the [`Fallback`] for these types.
#[diagnostic::on_unimplemented(
    message = "this fallback does not make a `{U}` of a `{T}`",
    note = "a fallback takes the same record as the call, and gives the same type"
)]
pub trait MaybeFallback<T, U> {
    #[doc(hidden)]
    fn into_fallback(self) -> Option<Fallback<T, U>>;
}

impl<T, U> MaybeFallback<T, U> for NoFallback {
    fn into_fallback(self) -> Option<Fallback<T, U>> {
        None
    }
}

impl<T, U> MaybeFallback<T, U> for Fallback<T, U> {
    fn into_fallback(self) -> Option<Fallback<T, U>> {
        Some(self)
    }
}

impl Call {
    /// The defaults.
    pub const fn new() -> Self {
        let rules = Rules {
            concurrency: 16,
            is_ordered: true,
            // Under the time that a flow has to stop in, so that a stop can wait for its calls.
            timeout: secs(20),
            retry: None,
            breaker: Breaker::after(5),
            rate: None,
        };
        Call {
            rules,
            fallback: NoFallback,
        }
    }

    /// Answers for a record whose call has failed for good, in place of a dead letter, and for all
    /// records while the breaker is open. It runs on the worker, so it must be quick.
    ///
    /// If it fails, a record that was tried becomes a dead letter, and one that was not waits for
    /// the breaker to close. Outside the macros its record's type must be written out.
    pub fn fallback<T, U>(
        self,
        answer: impl Fn(&T, &Fault<'_>) -> U + Send + Sync + 'static,
    ) -> Call<Fallback<T, U>> {
        self.try_fallback(move |record, fault| Ok(answer(record, fault)))
    }

    /// [`fallback`](Self::fallback) with a closure that returns a `Result`.
    pub fn try_fallback<T, U>(
        self,
        answer: impl Fn(&T, &Fault<'_>) -> Result<U, Failure> + Send + Sync + 'static,
    ) -> Call<Fallback<T, U>> {
        let (rules, fallback) = (self.rules, Fallback(Arc::new(answer)));
        Call { rules, fallback }
    }

    /// Lets the macros say what `T` is.
    #[doc(hidden)]
    pub fn __fallback_for<T, U>(
        self,
        _: PhantomData<T>,
        answer: impl Fn(&T, &Fault<'_>) -> Result<U, Failure> + Send + Sync + 'static,
    ) -> Call<Fallback<T, U>> {
        self.try_fallback(answer)
    }
}

impl Default for Call {
    fn default() -> Self {
        Call::new()
    }
}

impl<F> Call<F> {
    /// How many calls may be under way at once.
    pub fn concurrency(mut self, calls: usize) -> Self {
        self.rules.concurrency = calls;
        self
    }

    /// Emits each result when it is ready, so that one slow call does not hold up those behind it.
    /// A result still never crosses a watermark, and a key's results keep their order.
    pub fn unordered(mut self) -> Self {
        self.rules.is_ordered = false;
        self
    }

    /// How long one attempt may take. It then fails, and frees its place.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.rules.timeout = timeout;
        self
    }

    /// Tries a failed call again, unless the operator's `on_error` or the error itself says what to
    /// do. Other records go on meanwhile. The service may then see a request twice: see
    /// [`idempotency_key`](crate::idempotency_key).
    pub fn retry(mut self, retry: Retry) -> Self {
        self.rules.retry = Some(retry);
        self
    }

    /// Replaces the default breaker.
    pub fn breaker(mut self, breaker: Breaker) -> Self {
        self.rules.breaker = breaker;
        self
    }

    /// Starts at most `calls` attempts in any stretch of `period`.
    pub fn rate(mut self, calls: usize, period: Duration) -> Self {
        self.rules.rate = Some((calls, period));
        self
    }
}

impl Rules {
    /// One process's share of the limits, which are for the whole operator.
    pub(super) fn share(self, spread: Spread) -> Rules {
        let share_of = |(calls, period): (usize, Duration)| match calls < spread.processes {
            true => (1, period.mul_f64(spread.processes as f64 / calls as f64)),
            false => (spread.count_local(calls), period),
        };
        Rules {
            concurrency: spread.count_local(self.concurrency),
            rate: self.rate.map(share_of),
            ..self
        }
    }

    pub(crate) fn mistake(&self) -> Option<String> {
        let is_sound = |time: Duration| !time.is_zero() && time <= days(365);
        Some(if !(1..=MAX_CONCURRENCY).contains(&self.concurrency) {
            format!(
                "a call's concurrency must be from 1 to {MAX_CONCURRENCY}, not {}",
                self.concurrency
            )
        } else if !is_sound(self.timeout) {
            "a call's timeout must be more than 0, and at most a year".to_owned()
        } else if self
            .rate
            .is_some_and(|(calls, period)| calls == 0 || !is_sound(period))
        {
            "a call's rate must be at least 1, in a period of more than 0 and at most a year"
                .to_owned()
        } else if self.breaker.failures == Some(0) || !is_sound(self.breaker.pause) {
            "a breaker opens after at least 1 failure, for more than 0 and at most a year"
                .to_owned()
        } else {
            return None;
        })
    }
}

/// Stops calling a service that is down.
///
/// It *opens* after a number of outages in a row: timeouts, I/O errors other than those about the
/// data or a missing file, and errors whose directive is [`Wait`](crate::Directive::Wait). The input
/// then pauses, or the fallback answers. After a pause it is *half-open*, and lets one call through
/// at a time: a success *closes* it, and an outage opens it for twice as long. Other failures are
/// the records' own, and count neither way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Breaker {
    pub(super) failures: Option<u32>,
    pub(super) pause: Duration,
    pub(super) max_pause: Duration,
}

impl Breaker {
    /// Opens after this many outages in a row, which is 5 by default, for a second at first and at
    /// most for 30.
    pub const fn after(outages: u32) -> Self {
        Breaker {
            failures: Some(outages),
            pause: secs(1),
            max_pause: secs(30),
        }
    }

    /// Never opens.
    pub const fn off() -> Self {
        Breaker {
            failures: None,
            ..Breaker::after(1)
        }
    }

    /// How long it stays open at first.
    pub const fn pause(self, pause: Duration) -> Self {
        Breaker { pause, ..self }
    }

    /// The length at which the pause stops doubling.
    pub const fn max_pause(self, max_pause: Duration) -> Self {
        Breaker { max_pause, ..self }
    }
}
