//! A thread that polls one subtask of every chain, on any host.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use crate::operator::Fatal;
use crate::shell::{CapturePanics, guard};
use crate::task::{Ending, FlowRun, Notice, Polled, Task, Wiring};
use crate::threads;
use crate::time::Now;

/// What else a worker's thread has to do.
pub(crate) trait Host {
    /// Called after each round of polls. Returns whether a task may now be able to go on.
    fn turn(&mut self) -> bool;

    /// Returns when the thread is unparked, if not before.
    fn park(&mut self, until: Option<Instant>);
}

/// The host with nothing else to do.
pub(crate) struct Parking;

impl Host for Parking {
    fn turn(&mut self) -> bool {
        false
    }

    fn park(&mut self, until: Option<Instant>) {
        match until {
            Some(time) => thread::park_timeout(time.saturating_duration_since(Instant::now())),
            None => thread::park(),
        }
    }
}

pub(crate) struct Worker {
    /// That of its subtasks.
    pub(super) index: usize,
    bell: Arc<Bell>,
}

#[derive(Default)]
struct Bell {
    /// Users' code may park the thread too, and so use up an unpark.
    has_rung: AtomicBool,
    thread: OnceLock<Thread>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.has_rung.swap(true, SeqCst) {
            self.thread.get().inspect(|thread| thread.unpark());
        }
    }
}

impl Worker {
    pub(crate) fn new(index: usize) -> Self {
        let bell = Arc::default();
        Worker { index, bell }
    }

    /// That many workers, and their wakers.
    pub(super) fn team(count: usize) -> (Vec<Self>, Vec<Waker>) {
        let workers: Vec<Worker> = (0..count).map(Worker::new).collect();
        let wakers = workers.iter().map(Worker::waker).collect();
        (workers, wakers)
    }

    pub(crate) fn waker(&self) -> Waker {
        self.bell.clone().into()
    }

    pub(super) fn thread(&self, flow: &FlowRun) -> thread::Builder {
        let name = format!("{}-{}", flow.plan.flow, self.index);
        threads::for_user_code(name)
    }

    /// Returns at once if it has been woken since the last call. Only one thread may call it.
    pub(crate) fn sleep(&self, host: &mut impl Host, until: Option<Instant>) {
        self.bell.thread.get_or_init(thread::current);
        if !self.bell.has_rung.swap(false, SeqCst) {
            host.park(until);
            self.bell.has_rung.swap(false, SeqCst);
        }
    }

    /// Returns when its tasks are done or the flow is aborted.
    pub(super) fn run(&self, flow: &Arc<FlowRun>, wirings: Vec<Wiring>, host: &mut impl Host) {
        let _quiet = CapturePanics::start();
        let outcome = guard(|| Ok(self.work(flow, wirings, host)))
            .unwrap_or_else(|panic| Err(Ending::of(Fatal::Failed(panic), None, Some(self.index))));
        if let Err(ending) = outcome {
            flow.abort(ending);
        }
        flow.notify(Notice::WorkerLeft);
    }

    fn work(
        &self,
        flow: &Arc<FlowRun>,
        wirings: Vec<Wiring>,
        host: &mut impl Host,
    ) -> Result<(), Ending> {
        let mut now = Now::read();
        let tasks = wirings
            .into_iter()
            .map(|wiring| Task::new(flow, wiring, now));
        let mut tasks = tasks.collect::<Result<Vec<_>, _>>()?;
        now = Now::read();
        while !tasks.is_empty() && !flow.is_aborted() {
            let mut has_progressed = false;
            let mut wake_at: Option<Instant> = None;
            tasks.retain_mut(|task| {
                let polled = task.poll(now);
                if let Polled::Waiting(time) = polled {
                    wake_at = wake_at.into_iter().chain(time).min();
                } else {
                    has_progressed = true;
                    let before = std::mem::replace(&mut now, Now::read());
                    task.took(now.instant - before.instant);
                }
                polled != Polled::Done
            });
            if !(host.turn() || has_progressed) {
                self.sleep(host, wake_at);
                now = Now::read();
            }
        }
        Ok(())
    }
}
