//! What the engine says through `tracing`, and the spans that say where an event comes from.

mod failures;
pub(crate) mod pattern;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing::{Level, Span};

pub(crate) use failures::{FailureLog, Fate};

/// The target of the spans.
pub(crate) const CONTEXT: &str = "jobflow::context";
/// A flow's life, and what it waits for.
pub(crate) const FLOW: &str = "jobflow::flow";
pub(crate) const RECORD: &str = "jobflow::record";
#[cfg(feature = "calls")]
pub(crate) const BREAKER: &str = "jobflow::breaker";
pub(crate) const CHECKPOINT: &str = "jobflow::checkpoint";

/// Whether every line on stderr must be JSON.
pub(crate) static IS_JSON: AtomicBool = AtomicBool::new(false);

/// Whether what happens to flows is left to the log, and not written to stderr as prose.
pub(crate) fn replaces_prose() -> bool {
    IS_JSON.load(Relaxed) || tracing::event_enabled!(target: FLOW, Level::WARN)
}

// Spans have the highest level, so that they are there whenever an event is.

pub(crate) fn flow_span(job: &str, flow: &str) -> Span {
    tracing::error_span!(target: CONTEXT, parent: None, "flow", job, flow)
}

pub(crate) fn operator_span(job: &str, flow: &str, operator: &str, subtask: usize) -> Span {
    tracing::error_span!(target: CONTEXT, parent: None, "operator", job, flow, operator, subtask)
}
