//! All that an operator's instance can reach.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use super::sink::Prepared;
use super::{Board, Outcome, Signal, Step};
use crate::connector::Subtask;
use crate::record::Batch;
use crate::shell::Shell;

pub(crate) struct Context {
    pub(crate) shell: Shell,
    pub(crate) subtask: Subtask,
    pub(crate) board: Arc<Board>,
    /// Whether a shuffle by key follows, which needs each record's key group.
    pub(crate) routes_by_key: bool,
    /// When the operator wants a [`Signal::Tick`].
    pub(crate) wake_at: Option<Instant>,
    bell: Option<Arc<Bell>>,
    /// What it has emitted, until the chain moves it on.
    pub(crate) outputs: Vec<Output>,
    /// What a sink has prepared.
    pub(crate) commits: Vec<Prepared>,
}

struct Bell {
    has_rung: AtomicBool,
    task: Waker,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, SeqCst);
        self.task.wake_by_ref();
    }
}

pub(crate) enum Output {
    Records {
        port: usize,
        batch: Batch,
    },
    /// Goes to every port.
    Signal(Signal),
}

impl Context {
    pub(crate) fn new(
        shell: Shell,
        subtask: Subtask,
        board: Arc<Board>,
        routes_by_key: bool,
    ) -> Self {
        Context {
            shell,
            subtask,
            board,
            routes_by_key,
            wake_at: None,
            bell: None,
            outputs: Vec::new(),
            commits: Vec::new(),
        }
    }

    pub(crate) fn emit(&mut self, batch: Batch) {
        self.emit_to(0, batch);
    }

    pub(crate) fn emit_to(&mut self, port: usize, batch: Batch) {
        if !batch.is_empty() {
            self.outputs.push(Output::Records { port, batch });
        }
    }

    /// Passes a signal on, if it is one that travels, and is done with it.
    pub(crate) fn forward(&mut self, signal: Signal) -> Outcome {
        if !matches!(signal, Signal::Pull(_) | Signal::Tick) {
            self.send(signal);
        }
        Ok(Step::Done)
    }

    pub(crate) fn send(&mut self, signal: Signal) {
        self.outputs.push(Output::Signal(signal));
    }

    /// Asks for a [`Signal::Tick`] at `time` or before.
    pub(crate) fn wake_by(&mut self, time: Instant) {
        self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    /// Lets another thread ask for a [`Signal::Tick`].
    pub(crate) fn bell(&mut self) -> Waker {
        let new = || Bell {
            has_rung: false.into(),
            task: self.subtask.waker.clone(),
        };
        self.bell
            .get_or_insert_with(|| Arc::new(new()))
            .clone()
            .into()
    }

    /// Whether a tick is due. It is then no longer asked for.
    pub(crate) fn take_tick(&mut self, now: Instant) -> bool {
        let has_rung = self
            .bell
            .as_ref()
            .is_some_and(|bell| bell.has_rung.swap(false, SeqCst));
        self.wake_at.take_if(|time| *time <= now).is_some() || has_rung
    }

    /// Asks for a [`Signal::Tick`] when the wall clock reaches `time`, or before.
    pub(crate) fn wake_by_wall(&mut self, time: i64) {
        // The wall clock can be set, so it is looked at again this often.
        const LONGEST_WAIT: i64 = 60_000;
        let now = self.shell.now;
        let wait = (time - now.wall).clamp(0, LONGEST_WAIT);
        self.wake_by(now.instant + Duration::from_millis(wait as u64));
    }

    pub(crate) fn count_ok(&self, records: usize) {
        if self.shell.counts_records {
            self.shell.meter.ok.add(records);
        }
    }

    pub(crate) fn count_filtered(&self, records: usize) {
        if self.shell.counts_records {
            self.shell.meter.filtered.add(records);
        }
    }
}
