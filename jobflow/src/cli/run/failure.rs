//! Telling why flows failed: the first cause first, and then what followed from it.

use annotate_snippets::Level;

use crate::cli::diagnostic::Diagnostic;
use crate::cli::text::count;
use crate::runtime::{FlowFailure, FlowReport};

/// For the summary: all that failed, also where a restart got past it.
pub(in crate::cli) fn all(flows: &[FlowReport]) -> Vec<Diagnostic> {
    let rank = |flow: &FlowReport| {
        let is_consequence = first_cause(flow).is_some();
        (flow.failure.is_none(), flow.is_optional, is_consequence)
    };
    let mut flows: Vec<&FlowReport> = flows.iter().collect();
    flows.sort_by(|a, b| rank(a).cmp(&rank(b)).then(a.seconds.total_cmp(&b.seconds)));
    flows.into_iter().flat_map(of_flow).collect()
}

/// The other flow, if this one failed only because that did.
pub(super) fn first_cause(flow: &FlowReport) -> Option<&str> {
    flow.failure.as_ref()?.consequence_of.as_deref()
}

pub(in crate::cli) fn restarts(flow: &FlowReport) -> u64 {
    flow.restarts.last().map_or(0, |restart| restart.number)
}

fn of_flow(flow: &FlowReport) -> Vec<Diagnostic> {
    let restarts = count(restarts(flow), "restart");
    let first = flow.restarts.first().map(|restart| &restart.cause);
    let first = first.filter(|cause| cause.consequence_of.is_none());
    let Some(last) = &flow.failure else {
        let verb = format!("went on after {restarts}, first for this");
        return Vec::from_iter(first.map(|cause| describe(Level::NOTE, flow, &verb, cause)));
    };
    let level = match &last.consequence_of {
        Some(_) => Level::NOTE,
        None if flow.is_optional => Level::WARNING,
        None => Level::ERROR,
    };
    let mut told = Vec::new();
    let is_other = |first: &&FlowFailure| first.failure != last.failure;
    if let Some(first) = first.filter(is_other) {
        told.push(describe(level.clone(), flow, "first failed", first));
    }
    let diagnostic = describe(level, flow, "failed", last);
    told.push(match first {
        Some(_) => diagnostic.note("note", format!("it was given up after {restarts}")),
        None => diagnostic,
    });
    told
}

/// `verb` says what the flow did.
pub(super) fn describe(
    level: Level<'static>,
    flow: &FlowReport,
    verb: &str,
    cause: &FlowFailure,
) -> Diagnostic {
    let optional = if flow.is_optional { "optional " } else { "" };
    let subject = format!("{optional}flow `{}` {verb}", flow.name);
    if let Some(first) = &cause.consequence_of {
        let title = format!("{subject} as a consequence of the failure of flow `{first}`");
        return Diagnostic::new(level, title);
    }
    let title = format!("{subject}: {}", cause.failure.error);
    let mut diagnostic = Diagnostic::new(level, title).behind(&cause.failure);
    if let (Some(place), Some(site)) = (place_of(cause), &cause.site) {
        diagnostic = diagnostic.at(site, place);
    }
    if let Some(letter) = &cause.record {
        let fate = "the flow ended short of this record, which is no dead letter";
        diagnostic = diagnostic.record_of(letter).note("note", fate);
    }
    for later in &cause.consequences {
        let place = place_of(later).map(|place| place + ": ");
        let what = format!("{}{}", place.unwrap_or_default(), later.failure);
        diagnostic = diagnostic.note("consequence", what);
    }
    diagnostic
}

fn place_of(cause: &FlowFailure) -> Option<String> {
    let operator = cause.operator.as_ref()?;
    Some(match cause.subtask {
        Some(subtask) => format!("in `{operator}`, on subtask {subtask}"),
        None => format!("in `{operator}`"),
    })
}
