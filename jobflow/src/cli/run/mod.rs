//! `run`: starting the job, watching it, and telling how it went.

#[cfg(feature = "cluster")]
mod cluster;
pub(super) mod failure;
mod news;
mod peers;
mod progress;
mod recovery;
mod report_file;
mod signals;
pub(super) mod summary;
#[cfg(feature = "ui")]
mod ui;
mod watch;
pub(super) mod watermark;

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Arg, ArgMatches};

use super::diagnostic::Diagnostic;
use super::{Abort, Exit, args, logs, output, supervise};
use crate::job::JobEntry;
use crate::runtime::{FlowReport, Outcome, Report};
use report_file::ReportFile;
use signals::Signals;

pub(super) fn flags() -> impl Iterator<Item = Arg> {
    let flags = args::planning_flags()
        .into_iter()
        .chain([
            args::state_flag(),
            args::path("report", "FILE", "Write the outcome and counts as JSON"),
            args::switch("overwrite", "Replace an earlier run's output"),
            args::switch("quiet", "Show no progress bar"),
        ])
        .chain(recovery::flags())
        .chain(supervise::flags())
        .chain(logs::flags());
    #[cfg(feature = "ui")]
    let flags = flags.chain([ui::flag()]);
    #[cfg(feature = "cluster")]
    let flags = flags.chain(cluster::flags());
    flags
}

pub(super) fn run(job: &JobEntry, args: &ArgMatches, again: &str) -> Result<Exit, Abort> {
    let mut run = args::planned(job, args)?;
    run.state = args::state(args).to_owned();
    run.overwrite = args.get_flag("overwrite");
    recovery::apply(args, &mut run);
    supervise::apply(args, &mut run)?;
    #[cfg(feature = "cluster")]
    let crew = cluster::apply(job, args, &mut run)?;
    #[cfg(feature = "ui")]
    ui::apply(args, &mut run);
    let report_file = args.get_one::<PathBuf>("report");
    let report_file = report_file
        .map(|path| ReportFile::check(path))
        .transpose()?;

    let signals = Signals::catch(run.stop_deadline)
        .map_err(|error| Diagnostic::error("cannot catch signals").cause(error))?;
    let running = Arc::new(run.start()?);
    signals.stop_this(&running);
    #[cfg(feature = "ui")]
    ui::announce(&running);
    #[cfg(feature = "cluster")]
    let _children = (crew.map(cluster::Crew::start).transpose())
        .map_err(|error| Diagnostic::error("cannot start a process").cause(error))?;
    #[cfg(feature = "cluster")]
    if cluster::is_silent(args) {
        while !running.wait_for(std::time::Duration::MAX) {}
        return refusal_in(&running.report()).map(|()| Exit::Done);
    }
    let report = watch::watch(
        &running,
        &signals,
        !args.get_flag("quiet") && !logs::is_json(),
    );
    refusal_in(&report)?;

    if report.outcome != Outcome::Closed && !logs::replaces_summary(report.outcome) {
        let list_letters = args::letters_command(again, "list", args);
        output::tell(&summary::render(
            &report,
            &list_letters,
            args.get_flag("fresh"),
        ));
    }
    if let Some(file) = report_file {
        file.write(&report).map_err(Abort::Failed)?;
    }
    Ok(match report.outcome {
        Outcome::Closed if let Some(flow) = cut_short(&report) => {
            let title = format!("stdout was closed before flow `{flow}` had finished");
            let note = "its sinks have not committed their output";
            return Err(Abort::Failed(Diagnostic::error(title).note("note", note)));
        }
        Outcome::Stopped if report.flows.iter().any(is_incomplete) => Exit::Incomplete,
        Outcome::Finished | Outcome::Stopped | Outcome::Closed => Exit::Done,
        Outcome::OverBudget => Exit::OverBudget,
        Outcome::Failed | Outcome::Refused | Outcome::Running => Exit::Failed,
    })
}

fn refusal_in(report: &Report) -> Result<(), Abort> {
    let mut failures = report.flows.iter().flat_map(|flow| &flow.failure);
    match failures
        .next()
        .filter(|_| report.outcome == Outcome::Refused)
    {
        Some(refusal) => Err(Diagnostic::error(&refusal.failure.error).into()),
        None => Ok(()),
    }
}

/// A script or a scheduler must not take such a flow's output for the whole.
fn is_incomplete(flow: &FlowReport) -> bool {
    flow.outcome == Outcome::Stopped && flow.is_bounded && !flow.is_optional
}

/// A flow whose sink was ended by a closed stdout. Whoever closed the pipe wanted no more printing,
/// but still expects the other output.
fn cut_short(report: &Report) -> Option<&str> {
    let has = |flow: &FlowReport, kind| flow.operators.iter().any(|o| o.kind == kind);
    let prints = report.flows.iter().any(|flow| has(flow, "print"));
    let mut closed = report.flows.iter().filter(|f| f.outcome == Outcome::Closed);
    let cut = closed.find(|flow| prints && has(flow, "sink"))?;
    Some(&cut.name)
}
