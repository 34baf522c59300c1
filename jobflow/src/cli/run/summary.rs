//! What a run ends with: what failed and where, worst first, and then a line for each flow.

use std::cmp::Reverse;
use std::time::Duration;

use annotate_snippets::Level;
use anstyle::Style;
use console::Alignment::{Left, Right};
use indicatif::HumanCount;

use crate::cli::diagnostic::Diagnostic;
use crate::cli::output::{BAD, BOLD, GOOD, WARY, paint, table};
use crate::cli::run::{failure, peers, watermark};
use crate::cli::text::count;
use crate::runtime::{FlowReport, OperatorReport, Outcome, Report};

pub(super) fn render(report: &Report, list_letters: &str, is_fresh: bool) -> String {
    let mut flows: Vec<&FlowReport> = report.flows.iter().collect();
    flows.sort_by_key(|flow| (Reverse(flow.outcome), failure::first_cause(flow).is_some()));
    let failures = failure::all(&report.flows).into_iter();
    let losses = flows.iter().flat_map(|flow| {
        let operators = flow.operators.iter();
        operators.filter_map(|operator| failed_records(flow, operator))
    });
    let mut summary: String = failures
        .chain(peers::summary(report))
        .chain(losses)
        .chain(flows.iter().filter_map(|flow| watermark::at_stop(flow)))
        .map(|diagnostic| diagnostic.render() + "\n")
        .collect();
    let rows: Vec<_> = flows.iter().map(|flow| row(flow)).collect();
    let alignments = [Left, Left, Right, Right, Right, Right, Right, Left];
    summary += &table("", alignments, &rows);
    let mut advice = resumption(&flows, is_fresh);
    if report.dead() > 0 {
        let letters = match report.dead() {
            1 => "dead letter".to_owned(),
            dead => count(dead, "dead letter"),
        };
        advice += &format!("To see the {letters}: {}\n", paint(BOLD, list_letters));
    }
    if !advice.is_empty() {
        summary += &format!("\n{advice}");
    }
    summary
}

pub(in crate::cli) fn verdict(outcome: Outcome) -> (&'static str, Style) {
    match outcome {
        Outcome::Finished => ("Finished", GOOD),
        Outcome::Stopped => ("Stopped", WARY),
        Outcome::Closed => ("Closed", WARY),
        Outcome::OverBudget => ("Over budget", BAD),
        Outcome::Failed => ("Failed", BAD),
        Outcome::Refused => ("Refused", BAD),
        Outcome::Running => ("Running", BOLD),
    }
}

/// How to go on with a run that has not reached the end of its input.
fn resumption(flows: &[&FlowReport], is_fresh: bool) -> String {
    let is_open = |flow: &&FlowReport| matches!(flow.outcome, Outcome::Stopped | Outcome::Failed);
    let open = flows.iter().copied().filter(is_open);
    let (resumable, spent): (Vec<_>, Vec<_>) = open.partition(|flow| flow.can_resume);
    let mut text = String::new();
    let is_left_behind = |flow: &&FlowReport| flow.is_optional && flow.failure.is_some();
    if resumable.iter().all(is_left_behind) {
        for FlowReport { name, .. } in resumable {
            text += &format!("To resume optional flow `{name}`, run it alone: --flow {name}\n");
        }
    } else {
        let change = if is_fresh { ", without `--fresh`," } else { "" };
        text += &format!("The same command{change} resumes from the last checkpoint.\n");
    }
    for FlowReport { name, .. } in spent {
        text += &format!("Flow `{name}` cannot resume, as its input cannot be read again.\n");
    }
    text
}

fn failed_records(flow: &FlowReport, operator: &OperatorReport) -> Option<Diagnostic> {
    let counts = &operator.counts;
    let place = format!("`{}` of flow `{}`", operator.name, flow.name);
    let letters = count(counts.dead, "dead letter");
    // A flow that ended early has not seen the records that the budget is measured against.
    let is_over_budget = operator.over_budget && flow.outcome == Outcome::OverBudget;
    let diagnostic = match (counts.dead, counts.skipped) {
        (0, 0) => return None,
        (0, skipped) => {
            let title = format!("{} skipped in {place}", count(skipped, "record"));
            Diagnostic::new(Level::NOTE, title)
        }
        _ if is_over_budget => Diagnostic::error(format!(
            "{place} is over the error budget: more than half of its records are dead letters"
        )),
        _ => Diagnostic::new(Level::WARNING, format!("{letters} in {place}")),
    };
    let failed = HumanCount(counts.dead + counts.skipped);
    let mut label = format!("failed on {failed} of {}", count(counts.input, "record"));
    if counts.dead > 0 && counts.skipped > 0 {
        label += &format!(" ({} skipped)", HumanCount(counts.skipped));
    }
    let diagnostic = diagnostic.at(&operator.site, label);
    Some(match &operator.example {
        Some(letter) => diagnostic.letter(letter).note("letter", &letter.id),
        None => diagnostic,
    })
}

fn row(flow: &FlowReport) -> [String; 8] {
    let (verdict, style) = verdict(flow.outcome);
    let amount = |number, what| format!("{} {what}", HumanCount(number));
    let operators = || flow.operators.iter();
    let skipped = operators().map(|operator| operator.counts.skipped).sum();
    // Sinks commit nothing more once a flow is cut off, so their counts would mislead.
    let is_complete = !matches!(flow.outcome, Outcome::Failed | Outcome::Closed);
    let cell_if = |is_shown: bool, cell| if is_shown { cell } else { String::new() };
    [
        paint(style, verdict),
        flow.name.clone(),
        amount(flow.read(), "read"),
        cell_if(is_complete, amount(flow.out(), "out")),
        cell_if(skipped > 0, amount(skipped, "skipped")),
        amount(flow.dead(), "dead"),
        elapsed(flow.seconds),
        remarks(flow),
    ]
}

fn remarks(flow: &FlowReport) -> String {
    let restarts = failure::restarts(flow);
    let first = failure::first_cause(flow);
    let remarks = [
        flow.is_optional.then(|| "optional".to_owned()),
        flow.resumed.as_ref().map(|_| "resumed".to_owned()),
        (restarts > 0).then(|| count(restarts, "restart")),
        first.map(|first| format!("a consequence of `{first}`")),
    ];
    Vec::from_iter(remarks.into_iter().flatten()).join(", ")
}

pub(in crate::cli) fn elapsed(seconds: f64) -> String {
    if seconds < 60.0 {
        return format!("{seconds:.2}s");
    }
    humantime::format_duration(Duration::from_secs(seconds as u64)).to_string()
}
