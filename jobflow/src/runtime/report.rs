//! What became of a job, its flows and their records.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    ChainReport, CheckpointReport, ClusterReport, EdgeReport, Health, History, LatencyReport,
    OverdueReport, Phase, RestartReport, ResumeReport, StallReport, SubtaskReport,
};
use crate::connector::Waiter;
use crate::letters::{DeadLetter, LetterRun, StoreError};
use crate::plan::Plan;
use crate::shell::{BreakerState, CodeSpan, Counts, Description, Gauges};
use crate::sync::lock;
use crate::task::{Cause, Ending, FlowRun, Latencies};
use crate::time::BEFORE_TIME;

/// A job's outcome and counts. It serializes as the JSON that `run --report` writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this layout. Fields may be added without a new one.
    pub version: u32,
    /// The job's name.
    pub job: String,
    /// The worst of its flows' outcomes. An optional flow cannot make it worse than `Stopped`.
    pub outcome: Outcome,
    /// How long it has run.
    pub seconds: f64,
    /// Its flows.
    pub flows: Vec<FlowReport>,
    /// In a cluster, what this process has seen of the others.
    pub cluster: Option<ClusterReport>,
}

/// How a flow or a job ended, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It read all its input, and its sinks have committed.
    Finished,
    /// It was asked to stop before the end of its input.
    Stopped,
    /// Whoever read its output wanted no more, as when a pipe closes.
    Closed,
    /// It finished, but more than half of some operator's records became dead letters.
    OverBudget,
    /// It could not go on.
    Failed,
    /// The first process of its cluster would not work with this one.
    Refused,
    /// It has not ended yet.
    Running,
}

/// One flow's part of a [`Report`].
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
    letters: Option<LetterRun>,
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

/// Why a flow failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlowFailure {
    /// The operator in which it happened, if it was in one.
    pub operator: Option<String>,
    /// That operator's code.
    pub site: Option<CodeSpan>,
    /// The subtask on which it happened, if it was on one.
    pub subtask: Option<usize>,
    /// The error.
    #[serde(flatten)]
    pub failure: Description,
    /// The record at which a directive or the error budget ended the flow. It is still pending and
    /// not in the store, so it has no id.
    pub record: Option<DeadLetter>,
    /// Set if this is no first cause: the flow whose failure brought it about.
    pub consequence_of: Option<String>,
    /// What else failed afterwards, while the flow was going down. At most 8.
    pub consequences: Vec<FlowFailure>,
}

/// One operator's part of a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OperatorReport {
    /// The operator's name.
    pub name: String,
    /// The method that added it, such as `map`.
    pub kind: String,
    /// Its code.
    pub site: CodeSpan,
    /// How many subtasks it has.
    pub parallelism: usize,
    /// What became of its records, on all subtasks together.
    #[serde(flatten)]
    pub counts: Counts,
    /// Whether more than half of its records became dead letters, in a flow with no budget of its own.
    pub over_budget: bool,
    /// Each subtask's share of the counts. An aggregate counts its records before the shuffle.
    pub subtasks: Vec<SubtaskReport>,
    /// The size of its state in the last checkpoint.
    pub state_bytes: u64,
    /// How many keys that state had.
    pub state_keys: u64,
    /// The least of its subtasks' watermarks, in milliseconds since the epoch, if it gets any.
    pub watermark: Option<i64>,
    /// The state of its breaker, if it has one. In a cluster, the worst of the processes'.
    pub breaker: Option<BreakerState>,
    /// What its closures have counted, by name.
    pub counters: BTreeMap<String, u64>,
    /// One of its dead letters.
    pub example: Option<DeadLetter>,
}

/// A server, or a process of its cluster, that a flow waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutageReport {
    /// The source or sink that needs it, unless it keeps the flow's state.
    pub operator: Option<String>,
    /// The process, if it is one.
    pub process: Option<usize>,
    /// How it showed.
    pub reason: String,
}

impl OutageReport {
    fn all(flow: &FlowRun) -> Vec<Self> {
        let report = |((operator, other), reason): (Waiter, String)| OutageReport {
            process: other.filter(|_| operator.is_none()),
            operator: operator.map(|index| flow.plan.operators[index].name.clone()),
            reason,
        };
        let mut reports: Vec<Self> = flow.alerts.outages().into_iter().map(report).collect();
        reports.dedup_by(|later, first| {
            (&later.operator, later.process) == (&first.operator, first.process)
        });
        reports
    }
}

impl Report {
    pub(super) fn new(job: &str, flows: Vec<FlowReport>) -> Self {
        Report {
            version: 1,
            job: job.to_owned(),
            outcome: flows
                .iter()
                .map(|flow| match flow.outcome {
                    Outcome::OverBudget | Outcome::Failed if flow.is_optional => Outcome::Finished,
                    outcome => outcome,
                })
                .max()
                .unwrap_or(Outcome::Finished),
            seconds: flows.iter().map(|flow| flow.seconds).fold(0.0, f64::max),
            flows,
            cluster: None,
        }
    }

    /// The flow with this name.
    pub fn flow(&self, name: &str) -> Option<&FlowReport> {
        self.flows.iter().find(|flow| flow.name == name)
    }

    /// How many records became dead letters.
    pub fn dead(&self) -> u64 {
        self.flows.iter().map(FlowReport::dead).sum()
    }

    /// Reads this run's dead letters from the store.
    pub fn dead_letters(&self) -> impl Iterator<Item = Result<DeadLetter, StoreError>> {
        let runs = self.flows.iter().flat_map(|flow| &flow.letters);
        runs.flat_map(LetterRun::letters)
    }

    /// For one that has come from another process.
    #[cfg(feature = "cluster")]
    pub(super) fn find_letters_in(&mut self, store: &crate::letters::LetterStore) {
        for flow in &mut self.flows {
            flow.letters = Some(store.run(&flow.name, flow.run.clone()));
        }
    }
}

impl FlowReport {
    /// Before anything has happened.
    pub(super) fn planned(plan: &Plan) -> Self {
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
            let counts = flow.counts(index);
            operator.over_budget =
                flow.plan.error_budget.is_none() && counts.dead > counts.input / 2;
            (operator.counts, operator.example) = (counts, flow.examples[index].get().cloned());
            operator.subtasks = SubtaskReport::all(flow, index);
            let gauges = || flow.meters_of(index).map(|meter| &meter.gauges);
            operator.watermark = Gauges::watermark_of(gauges());
            operator.breaker = gauges().filter_map(Gauges::breaker).max();
            operator.counters = flow.tally(index).0;
            let state = events.states.get(index).copied();
            (operator.state_bytes, operator.state_keys) = state.unwrap_or_default();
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

    pub(super) fn end(&mut self, outcome: Outcome) {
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

impl FlowFailure {
    /// One that is no operator's.
    #[cfg(feature = "cluster")]
    pub(super) fn of(reason: String) -> Self {
        use crate::shell::{Failure, Kind};
        FlowFailure {
            operator: None,
            site: None,
            subtask: None,
            failure: Failure::of_kind(Kind::Infrastructure, reason).describe(),
            record: None,
            consequence_of: None,
            consequences: Vec::new(),
        }
    }

    pub(super) fn new(flow: &FlowRun, cause: &Cause) -> Self {
        let operator = cause.operator.map(|index| &flow.plan.operators[index]);
        FlowFailure {
            operator: operator.map(|operator| operator.name.clone()),
            site: operator.map(|operator| operator.site.clone()),
            subtask: cause.subtask,
            failure: cause.failure.clone(),
            record: cause.record.clone(),
            consequence_of: cause.consequence_of.clone(),
            consequences: cause
                .consequences
                .iter()
                .map(|later| FlowFailure::new(flow, later))
                .collect(),
        }
    }
}

impl OperatorReport {
    fn planned(plan: &Plan, index: usize) -> Self {
        let operator = &plan.operators[index];
        let last_node = plan.nodes.iter().rposition(|node| node.operator == index);
        OperatorReport {
            name: operator.name.clone(),
            kind: operator.kind.to_owned(),
            site: operator.site.clone(),
            parallelism: last_node.map_or(0, |node| plan.parallelism_of(node)),
            counts: Counts::default(),
            over_budget: false,
            subtasks: Vec::new(),
            state_bytes: 0,
            state_keys: 0,
            watermark: None,
            breaker: None,
            counters: BTreeMap::new(),
            example: None,
        }
    }
}
