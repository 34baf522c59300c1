//! Making calls off the worker: a thread for each subtask polls their futures, and times them out.
//!
//! The future of an async closure need not be `Send`, so it stays on that thread. Sockets, timers
//! and spawned tasks belong to one tokio runtime that is never shut down, so that a client with a
//! pool of connections can be shared among subtasks and flows.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};
use std::{io, thread};

use crossbeam_channel::{Receiver, TryRecvError};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;
use tracing::Span;

use super::limits::Permit;
use super::request::{Request, on_behalf_of};
use crate::connector::ConnectorError;
use crate::operator::Fatal;
use crate::record::Record;
use crate::shell::{CapturePanics, Failure, Kind, guard};
use crate::threads;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.enable_all().thread_name("jobflow-io").build()
});

/// Waking a thread can take longer than this. So while calls are ready at once, as those that a cache
/// answers are, the worker and the executor each look for the other's next message for this long.
const LINGER: Duration = Duration::from_micros(50);

pub(super) struct Attempt<T> {
    pub(super) id: u64,
    pub(super) request: Arc<Request<T>>,
    pub(super) permit: Permit,
}

pub(super) enum Miss {
    Failed(Failure),
    /// The call could not be made, which is not the record's fault.
    NotTried(Failure),
}

pub(super) type Answer<U> = (u64, Result<U, Miss>);

pub(super) trait Executor<T, U> {
    fn start(&mut self, attempts: Vec<Attempt<T>>, now: Instant);

    /// Adds the attempts that have ended to `answers`. They no longer hold their requests, unless
    /// they have timed out and cannot be stopped.
    fn collect(&mut self, answers: &mut Vec<Answer<U>>, now: Instant) -> Result<(), Fatal>;

    /// When to collect again without waiting to be woken.
    fn next_end(&self) -> Option<Instant> {
        None
    }
}

pub(super) fn timed_out(timeout: Duration) -> Miss {
    let message = format!(
        "the call did not return within {}",
        humantime::format_duration(timeout)
    );
    Miss::Failed(Failure::of_kind(Kind::Timeout, message))
}

/// One attempt of an async closure, in its shell.
pub(super) async fn call_async<T: Record, U>(
    call: &impl AsyncFn(&T) -> Result<U, Failure>,
    request: Arc<Request<T>>,
    timeout: Duration,
) -> Result<U, Miss> {
    let mut future = pin!(async { call(&request.record).await });
    let guarded = poll_fn(|cx| {
        let polled = on_behalf_of(&request, || guard(|| Ok(future.as_mut().poll(cx))));
        polled.unwrap_or_else(|panic| Poll::Ready(Err(panic)))
    });
    match tokio::time::timeout(timeout, guarded).await {
        Ok(result) => result.map_err(Miss::Failed),
        Err(_) => Err(timed_out(timeout)),
    }
}

/// Both queues are bounded by the permits.
pub(super) struct Threaded<T, U> {
    attempts: mpsc::UnboundedSender<Vec<Attempt<T>>>,
    /// Each with whether all calls were ready at once.
    answers: Receiver<(Vec<Answer<U>>, bool)>,
    is_quick: bool,
    /// When the attempts that have not been answered for were started.
    unanswered: Option<Instant>,
}

impl<T: Record + Sync, U: Record> Threaded<T, U> {
    /// When it is dropped, its thread drops the calls under way and ends.
    pub(super) fn spawn(
        call: impl AsyncFn(Arc<Request<T>>) -> Result<U, Miss> + Send + 'static,
        bell: Waker,
    ) -> Result<Self, Fatal> {
        let cannot = |error: &io::Error| {
            ConnectorError::from(format!("cannot start a thread for calls: {error}"))
        };
        let runtime = RUNTIME.as_ref().map_err(cannot)?;
        let (attempts, mut to_start) = mpsc::unbounded_channel::<Vec<Attempt<T>>>();
        let (answer, answers) = crossbeam_channel::unbounded();
        let span = Span::current();
        let serve = move || {
            let _entered = span.enter();
            let _quiet = CapturePanics::start();
            let call = &call;
            let mut running = FuturesUnordered::new();
            let mut lingering_since: Option<Instant> = None;
            let turn = poll_fn(|cx| {
                let was_idle = running.is_empty();
                while let Poll::Ready(more) = to_start.poll_recv(cx) {
                    let Some(more) = more else {
                        return Poll::Ready(());
                    };
                    running.extend(more.into_iter().map(|attempt| async move {
                        ((attempt.id, call(attempt.request).await), attempt.permit)
                    }));
                }
                let (mut ended, mut permits) = (Vec::new(), Vec::new());
                while let Poll::Ready(Some((result, permit))) = running.poll_next_unpin(cx) {
                    ended.push(result);
                    permits.push(permit);
                }
                if !ended.is_empty() {
                    // The answers go first, so that the breaker hears of them before the next calls.
                    let is_quick = was_idle && running.is_empty();
                    lingering_since = is_quick.then(Instant::now);
                    let _ = answer.send((ended, is_quick));
                    drop(permits);
                    bell.wake_by_ref();
                }
                if lingering_since.is_some_and(|since| since.elapsed() < LINGER) {
                    thread::yield_now();
                    cx.waker().wake_by_ref();
                }
                Poll::Pending
            });
            // Only a panic in a `Drop` gets this far. The operator finds the channel closed.
            let _ = guard(|| {
                runtime.block_on(turn);
                Ok(())
            });
            drop(answer);
            bell.wake();
        };
        let thread = threads::for_user_code("jobflow-calls");
        thread.spawn(serve).map_err(|error| cannot(&error))?;
        Ok(Threaded {
            attempts,
            answers,
            is_quick: false,
            unanswered: None,
        })
    }
}

impl<T, U> Executor<T, U> for Threaded<T, U> {
    fn start(&mut self, attempts: Vec<Attempt<T>>, now: Instant) {
        self.unanswered = Some(now);
        // If the thread is gone, `collect` says so.
        let _ = self.attempts.send(attempts);
    }

    fn collect(&mut self, answers: &mut Vec<Answer<U>>, _: Instant) -> Result<(), Fatal> {
        if self.next_end().is_some() {
            let since = Instant::now();
            while self.answers.is_empty() && since.elapsed() < LINGER {
                thread::yield_now();
            }
        }
        self.unanswered = None;
        loop {
            match self.answers.try_recv() {
                Ok((mut more, is_quick)) => {
                    answers.append(&mut more);
                    self.is_quick = is_quick;
                }
                Err(TryRecvError::Empty) => return Ok(()),
                Err(TryRecvError::Disconnected) => {
                    return Err(
                        ConnectorError::from("a call panicked while it was being dropped").into(),
                    );
                }
            }
        }
    }

    fn next_end(&self) -> Option<Instant> {
        self.unanswered.filter(|_| self.is_quick)
    }
}
