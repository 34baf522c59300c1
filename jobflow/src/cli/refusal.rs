//! Telling why a job did not start.

use super::diagnostic::Diagnostic;
use super::{Abort, text};
use crate::checkpoint::{CheckpointError, Misfit};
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
                ..
            } => Diagnostic::error(&failure.error)
                .at(site, format!("in flow `{flow}`"))
                .behind(failure),
            StartError::State { flow, misfits } => misfitting(flow, misfits),
            StartError::Checkpoint(cause) if cause.is_damage() => Diagnostic::of_error(&error)
                .help("put back a sound copy of this file, if there is one")
                .help("or start from a sound savepoint with `--fresh --from DIR`")
                .help("or start anew with `--fresh`, and `--overwrite` to replace the output"),
            _ => Diagnostic::of_error(&error),
        })
    }
}

impl From<CheckpointError> for Abort {
    fn from(error: CheckpointError) -> Self {
        Abort::Refused(Diagnostic::of_error(&error))
    }
}

/// A line for each state that a flow cannot take over.
pub(super) fn misfitting(flow: &str, misfits: &[Misfit]) -> Diagnostic {
    let title = format!("flow `{flow}` cannot go on from its checkpoint");
    let with_line = |diagnostic: Diagnostic, misfit| diagnostic.note("state", misfit);
    let flag = |misfit: &Misfit| {
        let name = text::shell_word(&text::line(&misfit.operator));
        format!("--drop-state {name}")
    };
    let flags = misfits.iter().map(flag).collect::<Vec<_>>().join(" ");
    (misfits.iter().fold(Diagnostic::error(title), with_line))
        .help(format!(
            "to give up that state and keep the rest, pass `{flags}`"
        ))
        .help("a source that gives up its state reads its input again from the start")
        .help("to start anew, pass `--fresh`, and no `--from`")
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
