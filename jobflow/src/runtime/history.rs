//! What has happened to a flow across its attempts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{FlowFailure, OverdueReport, StallReport};
use crate::checkpoint::{Checkpoint, Stage};
use crate::state::Saved;
use crate::sync::lock;
use crate::task::{Latencies, SlaMeter};
use crate::time::{Now, show};

/// A flow that restarts for ever must not grow. The first stays, as it has the first cause.
const MAX_RESTARTS: usize = 20;

const MAX_RECENT_CHECKPOINTS: usize = 20;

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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckpointReport {
    /// How many.
    pub count: u64,
    /// The number of the latest, or 0.
    pub latest: u64,
    /// Its size.
    pub bytes: u64,
    /// When it was taken, in milliseconds since the epoch.
    pub latest_time: Option<i64>,
    /// The time spent on it.
    pub latest_seconds: f64,
    /// The time spent on all of them: by a worker saving state, and on storing and committing.
    pub seconds: f64,
    /// The longest that saving state has kept a worker from its records.
    pub longest_pause_seconds: f64,
    /// The latest 20, oldest first.
    pub recent: Vec<RecentCheckpoint>,
}

/// One of a flow's latest checkpoints.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecentCheckpoint {
    /// Its number.
    pub number: u64,
    /// When it was taken, in milliseconds since the epoch.
    pub time: i64,
    /// Its size.
    pub bytes: u64,
    /// The time spent on it.
    pub seconds: f64,
}

/// Clones are handles on the same history.
#[derive(Clone, Default)]
pub(crate) struct History(Arc<Mutex<Events>>);

#[derive(Clone, Default)]
pub(super) struct Events {
    has_started: bool,
    pub(super) sla: Arc<SlaMeter>,
    pub(super) latencies: Arc<Mutex<Latencies>>,
    /// For each operator, the bytes and the keys of its state in the last checkpoint.
    pub(super) states: Vec<(u64, u64)>,
    pub(super) resumed: Option<ResumeReport>,
    pub(super) can_resume: bool,
    pub(super) notes: Vec<String>,
    pub(super) restarts: Vec<RestartReport>,
    pub(super) overdue: Vec<OverdueReport>,
    /// By process, as its watchdog last saw them.
    pub(super) stalls: BTreeMap<usize, Vec<StallReport>>,
    pub(super) checkpoints: CheckpointReport,
}

impl History {
    pub(super) fn events(&self) -> MutexGuard<'_, Events> {
        lock(&self.0)
    }

    /// Returns the notes that are new.
    pub(super) fn note_start(
        &self,
        resumed: Option<ResumeReport>,
        notes: Vec<String>,
    ) -> Vec<String> {
        let mut events = self.events();
        if !std::mem::replace(&mut events.has_started, true) {
            events.resumed = resumed;
        }
        let known = events.notes.len();
        for note in notes {
            if !events.notes.contains(&note) {
                events.notes.push(note);
            }
        }
        events.notes[known..].to_vec()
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

    /// It is given what each operator's subtasks have saved.
    pub(super) fn note_states<'a>(&self, states: impl Iterator<Item = &'a [Arc<Saved>]>) {
        let size = |parts: &[Arc<Saved>]| {
            let total = |of: fn(&Saved) -> usize| parts.iter().map(|part| of(part) as u64).sum();
            (total(Saved::bytes), total(Saved::keys))
        };
        let sizes = states.map(size).collect();
        self.events().states = sizes;
    }

    pub(super) fn note_checkpoint(
        &self,
        &Checkpoint { number, time, .. }: &Checkpoint,
        bytes: usize,
        cost: Duration,
        pause: Duration,
    ) {
        let report = &mut self.events().checkpoints;
        report.count += 1;
        let (bytes, seconds) = (bytes as u64, cost.as_secs_f64());
        (report.latest, report.bytes) = (number, bytes);
        (report.latest_time, report.latest_seconds) = (Some(time), seconds);
        report.seconds += seconds;
        if report.recent.len() == MAX_RECENT_CHECKPOINTS {
            report.recent.remove(0);
        }
        report.recent.push(RecentCheckpoint {
            number,
            time,
            bytes,
            seconds,
        });
        report.longest_pause_seconds = report.longest_pause_seconds.max(pause.as_secs_f64());
    }
}
