//! What has happened to a flow across its attempts.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{FlowFailure, OverdueReport};
use crate::checkpoint::{Checkpoint, Stage};
use crate::sync::lock;
use crate::task::SlaMeter;
use crate::time::{Now, show};

/// A flow that restarts for ever must not grow. The first stays, as it has the first cause.
const MAX_RESTARTS: usize = 20;

/// The checkpoint from which a flow went on when its job started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResumeReport {
    /// Its number.
    pub checkpoint: u64,
    /// When it was taken, as RFC 3339 text in UTC.
    pub time: String,
    /// Whether it came from a savepoint.
    pub is_savepoint: bool,
    /// Whether the flow had reached the end of its input by then.
    pub had_finished: bool,
}

impl ResumeReport {
    pub(super) fn of(checkpoint: &Checkpoint, is_savepoint: bool) -> Self {
        ResumeReport {
            checkpoint: checkpoint.number,
            time: show(checkpoint.time),
            is_savepoint,
            had_finished: checkpoint.stage == Stage::Finished,
        }
    }
}

/// A failure after which a flow was restarted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RestartReport {
    /// Which of the flow's restarts this is, from 1.
    pub number: u64,
    /// When it failed, as RFC 3339 text in UTC.
    pub time: String,
    /// How long it was to wait.
    pub delay_seconds: f64,
    /// Why it failed.
    pub cause: FlowFailure,
}

/// The checkpoints that a flow has taken since its job started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckpointReport {
    /// How many.
    pub count: u64,
    /// The number of the latest, or 0.
    pub latest: u64,
    /// Its size.
    pub bytes: u64,
    /// The time spent on all of them: by a worker saving state, and on storing and committing.
    pub seconds: f64,
    /// The longest that saving state has kept a worker from its records.
    pub longest_pause_seconds: f64,
}

/// Clones are handles on the same history.
#[derive(Clone, Default)]
pub(crate) struct History(Arc<Mutex<Events>>);

#[derive(Clone, Default)]
pub(super) struct Events {
    has_started: bool,
    pub(super) sla: Arc<SlaMeter>,
    pub(super) resumed: Option<ResumeReport>,
    pub(super) can_resume: bool,
    pub(super) notes: Vec<String>,
    pub(super) restarts: Vec<RestartReport>,
    pub(super) overdue: Vec<OverdueReport>,
    pub(super) checkpoints: CheckpointReport,
}

impl History {
    pub(super) fn events(&self) -> MutexGuard<'_, Events> {
        lock(&self.0)
    }

    pub(super) fn note_start(&self, resumed: Option<ResumeReport>, notes: Vec<String>) {
        let mut events = self.events();
        if !std::mem::replace(&mut events.has_started, true) {
            events.resumed = resumed;
        }
        for note in notes {
            if !events.notes.contains(&note) {
                events.notes.push(note);
            }
        }
    }

    pub(super) fn note_restart(&self, cause: FlowFailure, delay: Duration) {
        let restarts = &mut self.events().restarts;
        if restarts.len() == MAX_RESTARTS {
            restarts.remove(1);
        }
        restarts.push(RestartReport {
            number: restarts.last().map_or(1, |last| last.number + 1),
            time: show(Now::read().wall),
            delay_seconds: delay.as_secs_f64(),
            cause,
        });
    }

    /// Returns whether it is the first of its operator.
    pub(super) fn note_overdue(&self, report: OverdueReport) -> bool {
        let overdue = &mut self.events().overdue;
        let is_first = overdue.iter().all(|told| told.operator != report.operator);
        overdue.extend(is_first.then_some(report));
        is_first
    }

    pub(super) fn note_checkpoint(
        &self,
        number: u64,
        bytes: usize,
        cost: Duration,
        pause: Duration,
    ) {
        let report = &mut self.events().checkpoints;
        report.count += 1;
        (report.latest, report.bytes) = (number, bytes as u64);
        report.seconds += cost.as_secs_f64();
        report.longest_pause_seconds = report.longest_pause_seconds.max(pause.as_secs_f64());
    }
}
