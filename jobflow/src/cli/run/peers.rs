//! Telling of the processes of a cluster that come and go.

use annotate_snippets::Level;

use crate::cli::diagnostic::Diagnostic;
use crate::runtime::{Outcome, PeerChange, PeerEvent, Report};

/// What has happened since the event that was last `told`.
pub(super) fn news(report: &Report, told: &mut u64) -> String {
    let mut news = String::new();
    if crate::logs::replaces_prose() {
        return news;
    }
    for event in report.cluster.iter().flat_map(|cluster| &cluster.events) {
        // A refusal of this process is told as an error.
        if event.number > *told && report.outcome != Outcome::Refused {
            news += &describe(event).render();
            *told = event.number;
        }
    }
    news
}

fn describe(event: &PeerEvent) -> Diagnostic {
    let warning = || Diagnostic::new(Level::WARNING, &event.message);
    match event.change {
        PeerChange::Lost => {
            let sequel = "the job goes on from its last checkpoint once all processes are there";
            warning().note("note", sequel)
        }
        PeerChange::Awaited | PeerChange::Refused => warning(),
        PeerChange::Joined => Diagnostic::new(Level::NOTE, &event.message),
    }
}

pub(super) fn summary(report: &Report) -> Option<Diagnostic> {
    let cluster = report.cluster.as_ref()?;
    let (title, label) = match cluster.losses {
        0 => return None,
        1 => ("a process was lost once".to_owned(), "cause"),
        times => (format!("a process was lost {times} times"), "last cause"),
    };
    let diagnostic = Diagnostic::new(Level::NOTE, title);
    Some(
        match (cluster.events.iter()).rfind(|event| event.change == PeerChange::Lost) {
            Some(last) => diagnostic.note(label, &last.message),
            None => diagnostic,
        },
    )
}
