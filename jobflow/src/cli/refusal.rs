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
                .help("or start from a sound savepoint with `run --fresh --from DIR`")
                .help("or start anew with `run --fresh`, and `--overwrite` to replace the output"),
            _ => Diagnostic::of_error(&error),
        })
    }
}

impl From<CheckpointError> for Abort {
    fn from(error: CheckpointError) -> Self {
        Abort::Refused(Diagnostic::of_error(&error))
    }
}

/// Why a flow could not be resumed for a redrive, which has none of `run`'s flags for giving state up.
pub(super) struct RedriveAbort(pub(super) Abort);

impl From<StartError> for RedriveAbort {
    fn from(error: StartError) -> Self {
        let StartError::State { flow, misfits } = &error else {
            return RedriveAbort(error.into());
        };
        let diagnostic = list_misfits(flow, misfits)
            .help("redrive with the program and the settings that the flow last ran with")
            .help(format!(
                "or first give that state up, with `run {}`",
                flags_to_drop(misfits)
            ));
        RedriveAbort(Abort::Refused(diagnostic))
    }
}

pub(super) fn misfitting(flow: &str, misfits: &[Misfit]) -> Diagnostic {
    list_misfits(flow, misfits)
        .help(format!(
            "to give up that state and keep the rest, pass `{}`",
            flags_to_drop(misfits)
        ))
        .help("a source that gives up its state reads its input again from the start")
        .help("to start anew, pass `--fresh`, and no `--from`")
}

/// A line for each state that a flow cannot take over.
fn list_misfits(flow: &str, misfits: &[Misfit]) -> Diagnostic {
    let title = format!("flow `{flow}` cannot go on from its checkpoint");
    let with_line = |diagnostic: Diagnostic, misfit| diagnostic.note("state", misfit);
    misfits.iter().fold(Diagnostic::error(title), with_line)
}

fn flags_to_drop(misfits: &[Misfit]) -> String {
    let flag = |misfit: &Misfit| {
        let name = text::shell_word(&text::line(&misfit.operator));
        format!("--drop-state {name}")
    };
    misfits.iter().map(flag).collect::<Vec<_>>().join(" ")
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redrive_suggests_no_flag_that_it_lacks() {
        let misfits = vec![Misfit {
            operator: "totals".to_owned(),
            reason: "its key type has changed".to_owned(),
        }];
        let flow = "payments".to_owned();
        let RedriveAbort(Abort::Refused(refusal)) = StartError::State { flow, misfits }.into()
        else {
            panic!("it is not refused");
        };
        let told = refusal.render();
        assert!(told.contains("`run --drop-state totals`"), "{told}");
        assert!(!told.contains("`--"), "{told}");
    }
}
