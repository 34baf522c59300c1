//! What became of one flow.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{FlowFailure, OperatorReport, OutageReport, Outcome};
use crate::letters::LetterRun;
use crate::plan::Plan;
use crate::runtime::{
    ChainReport, CheckpointReport, EdgeReport, Health, History, LatencyReport, OverdueReport,
    Phase, RestartReport, ResumeReport, StallReport,
};
use crate::sync::lock;
use crate::task::{Ending, FlowRun, Latencies};
use crate::time::BEFORE_TIME;

/// One flow's part of a [`Report`](super::Report).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlowReport {
    /// The flow's name.
    pub name: String,
    /// How it ended.
    pub outcome: Outcome,
    /// Where it is in its life.
    pub phase: Phase,
    /// Whether it needs someone to look at it.
    pub health: Health,
    /// The first cause, if it failed. If it was restarted before, `restarts` has the earlier ones.
    pub failure: Option<FlowFailure>,
    /// Whether it may fail without failing the job.
    pub is_optional: bool,
    /// The checkpoint that it went on from when the job started.
    pub resumed: Option<ResumeReport>,
    /// Whether a later run can go on from its checkpoints. It cannot if the flow reads a bounded
    /// input that cannot be read again, such as a pipe.
    pub can_resume: bool,
    /// Whether its input has an end, so that its output is incomplete if it is stopped.
    pub is_bounded: bool,
    /// What was out of the ordinary about its start, such as state that was dropped.
    pub notes: Vec<String>,
    /// Its first restart and its latest ones, at most 20.
    pub restarts: Vec<RestartReport>,
    /// The operators in which a call has passed the time limit.
    pub overdue: Vec<OverdueReport>,
    /// The servers that it is waiting for now.
    pub outages: Vec<OutageReport>,
    /// What has kept it from its work for longer than the time limit, and still does.
    pub stalls: Vec<StallReport>,
    /// Whether it has been paused.
    pub is_paused: bool,
    /// How it keeps to its SLA, if it has one.
    pub sla: Option<SlaReport>,
    /// How long its records take.
    pub latency: LatencyReport,
    /// Its checkpoints.
    pub checkpoints: CheckpointReport,
    /// How long it has run.
    pub seconds: f64,
    /// The share of its input that it has read, from 0 to 1, if its sources know their size.
    pub progress: Option<f64>,
    /// How far event time has got, while sources that have watermarks are being read.
    pub watermark: Option<WatermarkReport>,
    /// Its operators, in the order in which they were added.
    pub operators: Vec<OperatorReport>,
    /// Its chains.
    pub chains: Vec<ChainReport>,
    /// The ways that its records take.
    pub edges: Vec<EdgeReport>,
    /// The name of its run, which its dead letters are kept under.
    pub run: String,
    #[serde(skip)]
    pub(super) letters: Option<LetterRun>,
}

/// The least of a flow's watermarks, and why it is no further.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WatermarkReport {
    /// In milliseconds since the epoch, or `None` while a split has given no record yet.
    pub time: Option<i64>,
    /// The splits that stand at that time and are not idle, each as `SOURCE: SPLIT`. At most 20.
    pub held_back_by: Vec<String>,
}

/// How long records have taken from being read to the end of a stream, since the job started.
///
/// Results that wait for a window, a timer or the end of the input are not measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SlaReport {
    /// The longest that a record should take.
    pub limit_seconds: f64,
    /// How many were measured.
    pub records: u64,
    /// How many of them took longer.
    pub breaches: u64,
    /// The longest that one took.
    pub worst_seconds: f64,
}

impl FlowReport {
    /// Before anything has happened.
    pub(in crate::runtime) fn planned(plan: &Plan) -> Self {
        let operator = |index| OperatorReport::planned(plan, index);
        FlowReport {
            name: plan.flow.clone(),
            outcome: Outcome::Running,
            phase: Phase::Starting,
            health: Health::unless(None),
            failure: None,
            is_optional: false,
            resumed: None,
            can_resume: true,
            is_bounded: plan.is_bounded(),
            notes: Vec::new(),
            restarts: Vec::new(),
            overdue: Vec::new(),
            outages: Vec::new(),
            stalls: Vec::new(),
            is_paused: false,
            sla: None,
            latency: LatencyReport::of(&Latencies::default()),
            checkpoints: CheckpointReport::default(),
            seconds: 0.0,
            progress: None,
            watermark: None,
            operators: (0..plan.operators.len()).map(operator).collect(),
            chains: ChainReport::all(plan),
            edges: EdgeReport::all(plan),
            run: String::new(),
            letters: None,
        }
    }

    pub(crate) fn running(flow: &FlowRun, history: &History, time: Duration) -> Self {
        let (events, mut planned) = (history.events().clone(), FlowReport::planned(&flow.plan));
        for (index, operator) in planned.operators.iter_mut().enumerate() {
            operator.measure(flow, index, events.states.get(index).copied());
        }
        ChainReport::measure(&mut planned.chains, flow);
        let mut report = FlowReport {
            stalls: StallReport::merge(events.stalls.into_values().flatten()),
            phase: match (flow.has_failed(), flow.is_halting()) {
                (true, _) => Phase::Recovering,
                (false, true) => Phase::Stopping,
                (false, false) => Phase::Running,
            },
            latency: LatencyReport::of(&lock(&flow.latencies)),
            is_paused: flow.is_paused(),
            sla: flow.plan.sla.map(|limit| {
                let (records, breaches, worst) = flow.sla.read();
                SlaReport {
                    limit_seconds: limit.as_secs_f64(),
                    records,
                    breaches,
                    worst_seconds: worst.as_secs_f64(),
                }
            }),
            resumed: events.resumed,
            can_resume: events.can_resume,
            notes: events.notes,
            restarts: events.restarts,
            overdue: events.overdue,
            outages: OutageReport::all(flow),
            checkpoints: events.checkpoints,
            seconds: time.as_secs_f64(),
            progress: progress(flow),
            watermark: flow.board.slowest().map(|(time, splits)| WatermarkReport {
                time: Some(time).filter(|&time| time > BEFORE_TIME),
                held_back_by: splits,
            }),
            run: flow.letters.name.clone(),
            letters: Some(flow.letters.clone()),
            ..planned
        };
        report.health = Health::of(&report);
        report
    }

    pub(crate) fn ended(
        flow: &FlowRun,
        history: &History,
        time: Duration,
        ending: Option<&Ending>,
    ) -> Self {
        let mut report = FlowReport::running(flow, history, time);
        let outcome = match ending {
            None if report.operators.iter().any(|operator| operator.over_budget) => {
                Outcome::OverBudget
            }
            None => Outcome::Finished,
            Some(Ending::Stopped) => Outcome::Stopped,
            Some(Ending::Closed) => Outcome::Closed,
            Some(Ending::Failed(cause)) => {
                report.failure = Some(FlowFailure::new(flow, cause));
                Outcome::Failed
            }
        };
        report.end(outcome);
        report
    }

    pub(in crate::runtime) fn end(&mut self, outcome: Outcome) {
        (self.outcome, self.phase) = (outcome, Phase::Over);
        self.stalls.clear();
        self.health = Health::of(self);
    }

    /// The operator with this name.
    pub fn operator(&self, name: &str) -> Option<&OperatorReport> {
        self.operators.iter().find(|operator| operator.name == name)
    }

    /// How many records its sources have read.
    pub fn read(&self) -> u64 {
        let sources = self
            .operators
            .iter()
            .filter(|operator| operator.kind == "source");
        sources.map(|source| source.counts.input).sum()
    }

    /// How many records have reached the end of a stream.
    pub fn out(&self) -> u64 {
        let ends = (self.operators.iter())
            .filter(|operator| matches!(&*operator.kind, "sink" | "print" | "for_each"));
        ends.map(|end| end.counts.ok).sum()
    }

    /// How many records became dead letters.
    pub fn dead(&self) -> u64 {
        self.operators
            .iter()
            .map(|operator| operator.counts.dead)
            .sum()
    }
}

/// The mean over the sources, as each measures its input in a unit of its own.
fn progress(flow: &FlowRun) -> Option<f64> {
    let sources = flow
        .splits
        .iter()
        .zip(&flow.meters)
        .filter(|(splits, _)| !splits.is_empty());
    let shares = sources.map(|(splits, meters)| {
        let size: u64 = splits.iter().map(|split| split.size).sum::<Option<u64>>()?;
        let read: u64 = meters.iter().map(|meter| meter.progress.get()).sum();
        Some(if read < size {
            read as f64 / size as f64
        } else {
            1.0
        })
    });
    let shares: Vec<f64> = shares.collect::<Option<_>>()?;
    (!shares.is_empty()).then(|| shares.iter().sum::<f64>() / shares.len() as f64)
}
