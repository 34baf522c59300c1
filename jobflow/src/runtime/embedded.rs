//! The embedded host's worker: a thread that polls one subtask of every chain.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Instant;

use crossbeam_utils::sync::{Parker, Unparker};

use crate::operator::Fatal;
use crate::shell::{CapturePanics, guard};
use crate::task::{Ending, FlowRun, Polled, Task, Wiring};
use crate::time::Now;

pub(super) struct Worker {
    pub(super) index: usize,
    parker: Parker,
}

struct Unpark(Unparker);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.unpark();
    }
}

impl Worker {
    pub(super) fn new(index: usize) -> Self {
        let parker = Parker::new();
        Worker { index, parker }
    }

    pub(super) fn waker(&self) -> Waker {
        Arc::new(Unpark(self.parker.unparker().clone())).into()
    }

    /// Returns when its tasks are done or the flow is aborted.
    pub(super) fn run(self, flow: &Arc<FlowRun>, wirings: Vec<Wiring>) {
        let _quiet = CapturePanics::start();
        let outcome = guard(|| Ok(self.work(flow, wirings)))
            .unwrap_or_else(|panic| Err(Ending::of(Fatal::Failed(panic), None, Some(self.index))));
        if let Err(ending) = outcome {
            flow.abort(ending);
        }
    }

    fn work(&self, flow: &Arc<FlowRun>, wirings: Vec<Wiring>) -> Result<(), Ending> {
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
            if !has_progressed {
                match wake_at {
                    Some(time) => self.parker.park_deadline(time),
                    None => self.parker.park(),
                }
                now = Now::read();
            }
        }
        Ok(())
    }
}
