//! What all requests share.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use hyper::StatusCode;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::guard::Guard;
use super::history::History;
use super::indexer::Indexer;
use super::reply::{Answer, Refusal};
use crate::letters::LetterStore;
use crate::runtime::{Report, Steering};
use crate::sync::lock;
use crate::time::{Now, mins, secs};

pub(super) struct Site {
    pub(super) guard: Guard,
    /// Set once the job has started.
    pub(super) shown: OnceLock<Arc<Shown>>,
}

pub(super) struct Shown {
    pub(super) job: Arc<dyn Steering>,
    pub(super) store: LetterStore,
    pub(super) history: Mutex<History>,
    pub(super) indexer: Indexer,
    /// When an open page last asked for the status.
    pub(super) watched: Mutex<Option<Instant>>,
    /// Each kind of work has threads of its own, so a store that hangs does not keep `stop` waiting.
    pub(super) reading: Lane,
    pub(super) writing: Lane,
    pub(super) steering: Lane,
}

/// The answer to `/api/status`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Status {
    now: i64,
    pub(crate) process: usize,
    pub(crate) processes: usize,
    pid: u32,
    /// Where the job's state is kept.
    state: String,
    pub(crate) report: Report,
}

/// Threads for work that may block.
pub(super) struct Lane {
    threads: Arc<Semaphore>,
    limit: Duration,
}

impl Site {
    pub(super) fn new(guard: Guard) -> Self {
        let shown = OnceLock::new();
        Site { guard, shown }
    }

    pub(super) fn shown(&self) -> Result<&Arc<Shown>, Refusal> {
        (self.shown.get()).ok_or_else(|| Refusal::unavailable("the job is starting"))
    }

    pub(super) async fn keep_history(self: Arc<Self>) {
        let mut ticks = interval(secs(1));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if let Some(shown) = self.shown.get() {
                lock(&shown.history).note(Now::read().wall, &shown.job.report());
            }
        }
    }
}

impl Shown {
    /// Waits for an open page to ask once more, so that it can show how the job has ended.
    pub(super) async fn await_last_look(&self) {
        let end = Instant::now();
        while lock(&self.watched).is_some_and(|at| at < end && at.elapsed() < secs(2)) {
            sleep(Duration::from_millis(10)).await;
        }
    }

    pub(super) fn new(job: Arc<dyn Steering>) -> Self {
        let store = LetterStore::new(&job.run().state, job.run().info.name);
        let (report, mut history) = (job.report(), History::default());
        history.note(Now::read().wall, &report);
        let flows = report.flows.into_iter().map(|flow| flow.name).collect();
        Shown {
            indexer: Indexer::new(store.clone(), flows),
            history: Mutex::new(history),
            watched: Mutex::default(),
            reading: Lane::new(4, secs(30)),
            writing: Lane::new(1, mins(10)),
            steering: Lane::new(2, secs(10)),
            store,
            job,
        }
    }

    pub(super) fn status(&self) -> Status {
        let run = self.job.run();
        Status {
            now: Now::read().wall,
            process: run.spread.process,
            processes: run.spread.processes,
            pid: std::process::id(),
            state: run.state.display().to_string(),
            report: self.job.report(),
        }
    }

    pub(super) fn check_flow(&self, name: &str) -> Result<(), Refusal> {
        let flows = self.indexer.flows();
        if flows.iter().any(|flow| flow == name) {
            return Ok(());
        }
        let reason = format!(
            "there is no flow `{name}`; the job runs: {}",
            flows.join(", ")
        );
        Err(Refusal::new(StatusCode::NOT_FOUND, reason))
    }

    /// Work that has begun goes on to its end, even if its client or its time is gone.
    pub(super) async fn work(
        self: &Arc<Self>,
        lane: &Lane,
        work: impl FnOnce(&Shown) -> Answer + Send + 'static,
    ) -> Answer {
        let busy = |_| Refusal::unavailable("the job is busy with earlier requests; try again");
        let thread = timeout(lane.limit, lane.threads.clone().acquire_owned());
        let thread = thread.await.map_err(busy)?.map_err(Refusal::failure)?;
        let shown = self.clone();
        let task = spawn_blocking(move || {
            let _thread = thread;
            work(&shown)
        });
        let late = |_| {
            let limit = humantime::format_duration(lane.limit);
            let reason = format!("it is not done after {limit}, and goes on");
            Refusal::new(StatusCode::GATEWAY_TIMEOUT, reason)
        };
        (timeout(lane.limit, task).await.map_err(late)?).map_err(Refusal::failure)?
    }
}

impl Lane {
    fn new(threads: usize, limit: Duration) -> Self {
        let threads = Arc::new(Semaphore::new(threads));
        Lane { threads, limit }
    }
}
