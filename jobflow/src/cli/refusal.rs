//! Telling why a job did not start.

use super::Abort;
use super::diagnostic::Diagnostic;
use crate::runtime::StartError;

impl From<StartError> for Abort {
    fn from(error: StartError) -> Self {
        Abort::Refused(match &error {
            StartError::Build { flow, failure } => {
                let title = format!("flow `{flow}` could not be built: {}", failure.error);
                Diagnostic::error(title).behind(failure)
            }
            StartError::Plan {
                flow,
                site,
                message,
            } => Diagnostic::error(message).at(site, format!("in flow `{flow}`")),
            StartError::Connector {
                flow,
                site,
                failure,
            } => Diagnostic::error(&failure.error)
                .at(site, format!("in flow `{flow}`"))
                .behind(failure),
            _ => Diagnostic::of_error(&error),
        })
    }
}

/// Help for a name that is not among `known`, which are called `plural`.
pub(super) fn suggest(name: &str, known: &[&str], plural: &str) -> String {
    /// The similarity from which clap suggests a flag.
    const NEAR: f64 = 0.7;
    let name = name.to_lowercase();
    let scored = known
        .iter()
        .map(|known| (strsim::jaro(&name, known), known));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score > NEAR => format!("did you mean `{nearest}`?"),
        Some(_) => format!("the {plural} are: {}", known.join(", ")),
        None => format!("there are no {plural}"),
    }
}
