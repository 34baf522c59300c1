//! A flow's life, in the log.

use tracing::{debug, error, info, warn};

use super::{FlowFailure, FlowReport, Outcome, OverdueReport, RestartReport, ResumeReport};
use crate::logs::{CHECKPOINT, FLOW};
use crate::task::FlowRun;

pub(super) fn started(flow: &FlowRun, resumed: Option<&ResumeReport>) {
    let run = &*flow.letters.name;
    match resumed {
        None => info!(target: FLOW, parent: &flow.span, run, "started"),
        Some(from) => info!(
            target: FLOW, parent: &flow.span, run, checkpoint = from.checkpoint,
            taken_at = &*from.time, is_savepoint = from.is_savepoint, "resumed"
        ),
    }
}

pub(super) fn noted(flow: &FlowRun, note: &str) {
    warn!(target: FLOW, parent: &flow.span, "{note}");
}

/// An event with all that is known of a failure.
macro_rules! failed {
    ($level:ident, $flow:expr, $cause:expr, $($rest:tt)*) => {{
        let cause: &FlowFailure = $cause;
        let origin = cause.record.as_ref().and_then(|letter| letter.origin.as_ref());
        $level!(
            target: FLOW, parent: &$flow.span, operator = cause.operator, subtask = cause.subtask,
            kind = %cause.failure.kind, error = %cause.failure,
            site = cause.site.as_ref().map(display),
            raised_at = cause.failure.raised_at.as_ref().map(display),
            origin = origin.map(display), consequence_of = cause.consequence_of, $($rest)*
        )
    }};
}

/// The cause of the first restart, unless it is this one again.
fn first_cause(restarts: &[RestartReport], cause: &FlowFailure) -> Option<String> {
    let first = &restarts.first()?.cause.failure;
    (*first != cause.failure).then(|| first.to_string())
}

/// For the last of `restarts`.
pub(super) fn restarting(flow: &FlowRun, restarts: &[RestartReport]) {
    if let Some(last) = restarts.last() {
        failed!(
            warn,
            flow,
            &last.cause,
            first_cause = first_cause(restarts, &last.cause),
            restart = last.number,
            delay_seconds = last.delay_seconds,
            "failed, and will restart"
        );
    }
}

pub(super) fn ended(flow: &FlowRun, report: &FlowReport) {
    let (read, dead, seconds) = (report.read(), report.dead(), report.seconds);
    let span = &flow.span;
    match (&report.failure, report.outcome) {
        (Some(cause), _) => failed!(
            error,
            flow,
            cause,
            first_cause = first_cause(&report.restarts, cause),
            read,
            dead,
            seconds,
            "failed"
        ),
        (None, Outcome::OverBudget) => {
            error!(target: FLOW, parent: span, read, dead, seconds, "finished over the error budget");
        }
        (None, Outcome::Finished) => {
            info!(target: FLOW, parent: span, read, dead, seconds, "finished");
        }
        (None, _) => info!(target: FLOW, parent: span, read, dead, seconds, "stopped"),
    }
}

pub(super) fn overdue(flow: &FlowRun, call: &OverdueReport) {
    warn!(
        target: FLOW, parent: &flow.span, operator = &*call.operator, subtask = call.subtask,
        site = %call.site, limit_seconds = call.limit_seconds, "a call has not returned in time"
    );
}

pub(super) fn checkpointed(flow: &FlowRun, checkpoint: u64, bytes: usize, seconds: f64) {
    debug!(target: CHECKPOINT, parent: &flow.span, checkpoint, bytes, seconds, "checkpointed");
}
