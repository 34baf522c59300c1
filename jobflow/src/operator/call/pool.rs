//! The threads that make an operator's blocking calls. They start as they are needed, and end with
//! the operator.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};
use tokio::sync::oneshot;
use tracing::Span;

use super::executor::{Miss, timed_out};
use super::request::{Request, on_behalf_of};
use crate::record::Record;
use crate::shell::{CapturePanics, Failure, Kind, guard};
use crate::sync::lock;
use crate::threads;

/// A blocking call that times out cannot be stopped, and keeps its thread. With this many threads
/// beyond the concurrency, new calls wait for one to come back.
const SPARE_THREADS: usize = 64;

/// A closure with the client that it has opened on one thread.
type Client<T, U> = Box<dyn FnMut(&T) -> Result<U, Failure>>;
pub(super) type Open<T, U> = dyn Fn() -> Result<Client<T, U>, Failure> + Send + Sync;

pub(super) struct Pool<T, U> {
    /// Bounded by the permits.
    jobs: Sender<Job<T, U>>,
    shared: Arc<Shared<T, U>>,
    most_threads: usize,
}

struct Shared<T, U> {
    jobs: Receiver<Job<T, U>>,
    open: Arc<Open<T, U>>,
    /// Clients that were opened under another number are opened again.
    generation: Arc<AtomicU64>,
    load: Mutex<Load>,
}

#[derive(Default)]
struct Load {
    threads: usize,
    jobs: usize,
}

struct Job<T, U> {
    /// That of the subtask which makes the call.
    span: Span,
    request: Arc<Request<T>>,
    started: oneshot::Sender<Result<(), Failure>>,
    ended: oneshot::Sender<Result<U, Failure>>,
}

impl<T: Record + Sync, U: Record> Pool<T, U> {
    pub(super) fn new(
        open: Arc<Open<T, U>>,
        generation: Arc<AtomicU64>,
        concurrency: usize,
    ) -> Self {
        let (sender, jobs) = unbounded();
        let load = Mutex::default();
        Pool {
            jobs: sender,
            shared: Arc::new(Shared {
                jobs,
                open,
                generation,
                load,
            }),
            most_threads: concurrency + SPARE_THREADS,
        }
    }

    /// Its time runs from when a thread takes it up.
    pub(super) async fn call(
        &self,
        request: Arc<Request<T>>,
        timeout: Duration,
    ) -> Result<U, Miss> {
        let ((started, has_started), (ended, has_ended)) = (oneshot::channel(), oneshot::channel());
        self.make_room().map_err(Miss::NotTried)?;
        // The pool holds the other end.
        let _ = self.jobs.send(Job {
            span: Span::current(),
            request,
            started,
            ended,
        });
        let gone = |_| {
            Miss::NotTried(Failure::of_kind(
                Kind::Infrastructure,
                "a thread for calls has died",
            ))
        };
        has_started.await.map_err(gone)?.map_err(Miss::NotTried)?;
        match tokio::time::timeout(timeout, has_ended).await {
            Ok(result) => result.map_err(gone)?.map_err(Miss::Failed),
            Err(_) => Err(timed_out(timeout)),
        }
    }

    fn make_room(&self) -> Result<(), Failure> {
        let mut load = self.shared.load();
        if load.jobs >= load.threads && load.threads < self.most_threads {
            let shared = self.shared.clone();
            let thread = threads::for_user_code("jobflow-blocking");
            thread.spawn(move || shared.serve()).map_err(|error| {
                Failure::of_kind(
                    Kind::Infrastructure,
                    format!("cannot start a thread for calls: {error}"),
                )
            })?;
            load.threads += 1;
        }
        load.jobs += 1;
        Ok(())
    }
}

impl<T: Record, U> Shared<T, U> {
    fn load(&self) -> MutexGuard<'_, Load> {
        lock(&self.load)
    }

    fn serve(&self) {
        let _quiet = CapturePanics::start();
        let mut client: Option<(u64, Client<T, U>)> = None;
        for Job {
            span,
            request,
            started,
            ended,
        } in &self.jobs
        {
            let _entered = span.enter();
            let generation = self.generation.load(SeqCst);
            let ready = guard(
                || match client.take().filter(|client| client.0 == generation) {
                    Some((_, client)) => Ok(client),
                    None => (self.open)(),
                },
            );
            let result = match ready {
                // Nobody waits for a job whose flow is over, so it is not run.
                Ok(mut call) => {
                    let run = |()| on_behalf_of(&request, || guard(|| call(&request.record)));
                    let result = started.send(Ok(())).ok().map(run);
                    client = Some((generation, call));
                    result
                }
                Err(failure) => started.send(Err(failure)).ok().and(None),
            };
            drop(request);
            self.load().jobs -= 1;
            // Nobody waits for one that has timed out.
            let _ = result.map(|result| ended.send(result));
        }
    }
}
