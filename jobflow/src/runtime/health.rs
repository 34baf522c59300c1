//! Whether a job is well, and whether it is ready. Both follow from its report alone.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{FlowReport, OperatorReport, Outcome, Report};
use crate::shell::LEAST_RECORDS;

/// Whether a flow or a job needs someone to look at it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Health {
    /// False if it has failed, is over its error budget or is stalled.
    pub is_healthy: bool,
    /// Why it is not.
    pub reason: Option<String>,
}

/// Where a flow is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// This process has yet to hear from the first of its cluster.
    Starting,
    /// It is at work, idle or paused.
    Running,
    /// An attempt has failed, and the next has not begun.
    Recovering,
    /// It has been asked to stop.
    Stopping,
    /// It has an outcome.
    Over,
}

/// Something that has kept a flow from its work for longer than the time limit, and still does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StallReport {
    /// What it is.
    pub cause: StallCause,
    /// The operator, if it is in one.
    pub operator: Option<String>,
    /// The first subtask on which it is, if it is on one.
    pub subtask: Option<usize>,
    /// For how long it has been so, at least.
    pub seconds: f64,
}

/// What stalls a flow. Those that explain the most come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StallCause {
    /// A server or a process is away.
    Outage,
    /// The flow fails again whenever it is restarted, or still waits to be.
    Restarts,
    /// A call has not returned.
    Overdue,
    /// An operator has records in hand and gets none of them to an outcome.
    NoProgress,
}

impl Health {
    pub(super) fn unless(reason: Option<String>) -> Self {
        let is_healthy = reason.is_none();
        Health { is_healthy, reason }
    }

    pub(super) fn of(flow: &FlowReport) -> Self {
        Health::unless((failure(flow).or_else(|| excess(flow))).or_else(|| stall(flow)))
    }
}

fn failure(flow: &FlowReport) -> Option<String> {
    let failure = flow.failure.as_ref()?;
    Some(match &failure.operator {
        Some(operator) => format!("it has failed in `{operator}`: {}", failure.failure.error),
        None => format!("it has failed: {}", failure.failure.error),
    })
}

fn excess(flow: &FlowReport) -> Option<String> {
    let is_over = |operator: &&OperatorReport| {
        let is_telling =
            operator.counts.input >= LEAST_RECORDS || flow.outcome == Outcome::OverBudget;
        operator.over_budget && is_telling
    };
    let OperatorReport { name, counts, .. } = flow.operators.iter().find(is_over)?;
    Some(format!(
        "it is over its error budget: {} of {} records became dead letters in `{name}`",
        counts.dead, counts.input
    ))
}

fn stall(flow: &FlowReport) -> Option<String> {
    let stall = flow.stalls.first().filter(|_| !flow.is_paused)?;
    let detail = match stall.cause {
        StallCause::Outage => (flow.outages.iter())
            .find(|outage| outage.operator == stall.operator)
            .map(|outage| &outage.reason),
        StallCause::Restarts => (flow.restarts.last()).map(|last| &last.cause.failure.error),
        StallCause::Overdue | StallCause::NoProgress => None,
    };
    Some(match detail {
        Some(detail) => format!("it is stalled: {stall}: {detail}"),
        None => format!("it is stalled: {stall}"),
    })
}

impl StallReport {
    /// One for each cause and operator, with the most telling first.
    pub(super) fn merge(stalls: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut stalls: Vec<Self> = stalls.collect();
        stalls.sort_by_cached_key(|stall| (stall.cause, stall.operator.clone(), stall.subtask));
        stalls.dedup_by(|later, first| {
            (later.cause, &later.operator) == (first.cause, &first.operator)
        });
        stalls
    }
}

impl fmt::Display for StallReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = (self.operator.as_ref()).map_or("the flow".to_owned(), |it| format!("`{it}`"));
        match self.cause {
            StallCause::Outage => write!(f, "{who} has waited out an outage")?,
            StallCause::Restarts => write!(f, "{who} has been down or restarting")?,
            StallCause::Overdue => write!(f, "a call in {who} has not returned")?,
            StallCause::NoProgress => write!(f, "{who} has records in hand and has finished none")?,
        }
        write!(f, " for {} s", self.seconds.ceil())?;
        (self.subtask).map_or(Ok(()), |subtask| write!(f, " on subtask {subtask}"))
    }
}

impl Report {
    /// A job is as healthy as its flows, other than the optional ones.
    pub fn health(&self) -> Health {
        Health::unless(self.first_trouble(|flow| flow.health.reason.clone()))
    }

    /// Whether the job is at work: it is healthy, and no flow that it needs is starting, recovering,
    /// stopping or waiting out an outage. The error says why not.
    pub fn readiness(&self) -> Result<(), String> {
        let trouble = self.first_trouble(|flow| {
            flow.health.reason.clone().or_else(|| match flow.phase {
                _ if !flow.outages.is_empty() => Some(flow.outages[0].reason.clone()),
                Phase::Starting => Some("it is starting".to_owned()),
                Phase::Recovering => Some("it is recovering from a failure".to_owned()),
                Phase::Stopping => Some("it is stopping".to_owned()),
                Phase::Running | Phase::Over => None,
            })
        });
        let end = || (self.outcome != Outcome::Running).then(|| "the job is over".to_owned());
        trouble.or_else(end).map_or(Ok(()), Err)
    }

    fn first_trouble(&self, of: impl Fn(&FlowReport) -> Option<String>) -> Option<String> {
        let mut needed: Vec<_> = self.flows.iter().filter(|flow| !flow.is_optional).collect();
        needed.sort_by_key(|flow| (flow.failure.iter()).any(|it| it.consequence_of.is_some()));
        (needed.into_iter()).find_map(|flow| Some(format!("flow `{}`: {}", flow.name, of(flow)?)))
    }
}
