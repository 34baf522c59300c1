//! `status`: the first cause first, then a line for each flow, and what else there is to know of it.

use std::collections::VecDeque;
use std::io;

use console::Alignment::{Left, Right};
use indicatif::HumanCount;

use super::Found;
use crate::cli::output::{self, BAD, BOLD, DIM, GOOD, WARY, paint, table};
use crate::cli::run::{failure, summary, watermark};
use crate::cli::{Abort, Exit, text};
use crate::runtime::{FlowReport, Phase};
use crate::time::show;
use crate::ui::Sample;

/// Rates are those of the last seconds.
const RATE_SAMPLES: usize = 6;
/// An error is cut to about two lines of a terminal.
const ERROR_CHARS: usize = 200;

pub(super) fn status(found: &[Found], is_json: bool) -> Result<Exit, Abort> {
    for found in found {
        output::print(&match is_json {
            true => {
                let json = serde_json::to_string(&found.status);
                text::json(json.map_err(|error| Abort::Stdout(io::Error::from(error)))?) + "\n"
            }
            false => render(found)?,
        })?;
    }
    let is_well = found.iter().all(|it| it.status.report.health().is_healthy);
    Ok(if is_well { Exit::Done } else { Exit::Failed })
}

fn render(Found { client, status }: &Found) -> Result<String, Abort> {
    let (report, history) = (&status.report, client.history()?);
    let health = match report.health().is_healthy {
        true => paint(GOOD, "healthy"),
        false => paint(BAD, "unhealthy"),
    };
    let cluster = match status.processes {
        1 => String::new(),
        count => format!(" in {count} processes"),
    };
    let mut text = format!(
        "{} is {health}, after {}{cluster}  {}\n\n",
        paint(BOLD, text::line(format!("Job `{}`", report.job))),
        summary::elapsed(report.seconds),
        paint(DIM, text::line(format!("http://{}/", client.address()))),
    );
    text.extend(
        failure::all(&report.flows)
            .iter()
            .map(|it| it.render() + "\n"),
    );
    let row = |flow: &FlowReport| row(flow, history.flows.get(&flow.name));
    let rows: Vec<_> = report.flows.iter().map(row).collect();
    let alignments = [Left, Left, Right, Right, Right, Right, Right, Right, Right];
    let lines = table("", alignments, &rows);
    for (line, flow) in lines.split_inclusive('\n').zip(&report.flows) {
        text += line;
        text += &table("  ", [Left, Left], &details(flow));
    }
    Ok(text)
}

fn row(flow: &FlowReport, samples: Option<&VecDeque<Sample>>) -> [String; 9] {
    let (state, style) = match flow.phase {
        Phase::Over => summary::verdict(flow.outcome),
        Phase::Starting => ("Starting", WARY),
        Phase::Recovering => ("Recovering", BAD),
        Phase::Stopping => ("Stopping", WARY),
        Phase::Running if flow.is_paused => ("Paused", WARY),
        Phase::Running => ("Running", if flow.health.is_healthy { GOOD } else { BAD }),
    };
    let amount = |number, what| format!("{} {what}", HumanCount(number));
    let rate = |of: fn(&Sample) -> u64| {
        let samples = samples.filter(|_| flow.phase != Phase::Over)?;
        let (first, last) = (
            samples.iter().rev().take(RATE_SAMPLES).next_back()?,
            samples.back()?,
        );
        let seconds = Some((last.time - first.time) as f64 / 1e3).filter(|it| *it > 0.0)?;
        let rate = of(last).saturating_sub(of(first)) as f64 / seconds;
        Some(paint(
            DIM,
            match rate {
                0.05..9.95 => format!("{rate:.1}/s"),
                _ => format!("{}/s", HumanCount(rate.round() as u64)),
            },
        ))
    };
    [
        paint(style, state),
        text::line(&flow.name),
        amount(flow.read(), "read"),
        rate(|sample| sample.read).unwrap_or_default(),
        amount(flow.out(), "out"),
        rate(|sample| sample.out).unwrap_or_default(),
        amount(flow.dead(), "dead"),
        rate(|sample| sample.dead).unwrap_or_default(),
        (flow
            .progress
            .map(|share| format!("{:.0}%", (share * 100.0).floor())))
        .unwrap_or_default(),
    ]
}

fn details(flow: &FlowReport) -> Vec<[String; 2]> {
    let mut rows = Vec::new();
    let mut add = |style, name, what: String| {
        rows.push([
            paint(style, name),
            text::line(text::shorten(what, ERROR_CHARS)),
        ]);
    };
    if let Some(reason) = &flow.health.reason {
        add(BAD, "unhealthy", reason.clone());
    }
    for outage in &flow.outages {
        let who = outage.operator.as_ref().map(|name| format!("`{name}`: "));
        add(WARY, "waiting", who.unwrap_or_default() + &outage.reason);
    }
    if let Some(last) = flow.restarts.last() {
        let (count, time) = (failure::restarts(flow), &last.time);
        add(
            WARY,
            "restarts",
            format!("{count}, the last at {time}: {}", last.cause.failure),
        );
    }
    for operator in flow.operators.iter().filter(|it| it.counts.dead > 0) {
        let (count, name, site) = (
            HumanCount(operator.counts.dead),
            &operator.name,
            &operator.site,
        );
        let example = (operator.example.as_ref()).map(|it| format!(", such as: {}", it.failure));
        add(
            WARY,
            "dead",
            format!(
                "{count} in `{name}` at {site}{}",
                example.unwrap_or_default()
            ),
        );
    }
    if let Some(mark) = &flow.watermark {
        let (time, relation) = match mark.time {
            Some(time) => (show(time), "set by"),
            None => ("none".to_owned(), "waiting for"),
        };
        let splits = &mark.held_back_by;
        add(
            DIM,
            "watermark",
            match splits.is_empty() {
                true => time,
                false => format!("{time}, {relation} {}", watermark::names(splits)),
            },
        );
    }
    if let Some(latest) = flow.checkpoints.recent.iter().max_by_key(|it| it.number) {
        add(
            DIM,
            "checkpoint",
            format!("{} at {}", latest.number, show(latest.time)),
        );
    }
    rows
}
