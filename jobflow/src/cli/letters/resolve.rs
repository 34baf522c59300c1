//! `dead-letters redrive` and `discard`. They report on stderr, since a flow may print its records.

use std::cell::OnceCell;

use clap::ArgMatches;
use console::Alignment::{Left, Right};
use indicatif::HumanCount;

use super::choice::Choice;
use crate::cli::diagnostic::Diagnostic;
use crate::cli::output::{self, BOLD, DIM, paint, table};
use crate::cli::refusal::RedriveAbort;
use crate::cli::{Abort, Exit, args, text};
use crate::job::JobEntry;
use crate::runtime::{Action, Order, RedriveReport, StayedLetters};

pub(super) fn resolve(job: &JobEntry, action: Action, args: &ArgMatches) -> Result<Exit, Abort> {
    let choice = Choice::new(job, args)?;
    let order = Order {
        selection: choice.selection.clone(),
        action,
        is_dry_run: args.get_flag("dry-run"),
    };
    let flows = order.flows(&choice.store)?;
    if flows.is_empty() {
        output::tell(&choice.nothing());
    }
    // A job that is running has its settings, so they are asked for only if they are needed.
    let run = OnceCell::new();
    let run = || match run.get() {
        Some(run) => Ok::<_, Abort>(run),
        None => args::planned(job, args).map(|planned| run.get_or_init(|| planned)),
    };
    let (mut has_failed, mut is_partial) = (false, false);
    for flow in flows {
        let report = order.carry_out(&choice.store, &flow, || run().map_err(RedriveAbort));
        let report = report.map_err(|abort| abort.0)?;
        output::tell(&describe(&order, &report));
        has_failed |= report.failure.is_some();
        is_partial |= report.staying() > 0 || (report.new_letters > 0 && !report.was_running);
    }
    output::tell(&choice.footnote());
    Ok(match (has_failed, is_partial) {
        (true, _) => Exit::Failed,
        (false, true) => Exit::OverBudget,
        (false, false) => Exit::Done,
    })
}

fn describe(order: &Order, report: &RedriveReport) -> String {
    let verb = match (order.action, order.is_dry_run) {
        (Action::Redrive, false) => "Redrove",
        (Action::Redrive, true) => "Would redrive",
        (Action::Discard, false) => "Discarded",
        (Action::Discard, true) => "Would discard",
    };
    let (flow, letters) = (
        text::line(&report.flow),
        text::count(report.resolved, "dead letter"),
    );
    let running = if report.was_running {
        ", which is running"
    } else {
        ""
    };
    let mut told = format!(
        "{} {letters} of flow `{flow}`{running}.\n",
        paint(BOLD, verb)
    );
    if report.new_letters > 0 {
        let letters = text::count(report.new_letters, "new dead letter");
        told += &match report.was_running {
            true => format!("It made {letters} meanwhile, of these records or of others.\n"),
            false => format!("Records failed again, and made {letters}.\n"),
        };
    }
    if !report.stayed.is_empty() {
        let row = |stayed: &StayedLetters| {
            [
                paint(BOLD, HumanCount(stayed.count)),
                text::line(format!("`{}`", stayed.operator)),
                paint(DIM, text::line(&stayed.example)),
                text::line(&stayed.reason),
            ]
        };
        let rows: Vec<_> = report.stayed.iter().map(row).collect();
        told += "These stay:\n";
        told += &table("  ", [Right, Left, Left, Left], &rows);
    }
    if let Some(failure) = &report.failure {
        let note = "the letters that are still listed are as they were";
        told += &Diagnostic::error(failure).note("note", note).render();
    }
    told
}
