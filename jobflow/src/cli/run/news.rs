//! What a run says as it happens: where it goes on from, its notes, each restart and outage, and
//! breaches of its SLA.

use std::time::Duration;

use annotate_snippets::Level;

use super::failure;
use crate::cli::diagnostic::Diagnostic;
use crate::cli::output::{BOLD, paint};
use crate::runtime::{FlowReport, Outcome, RestartReport};

/// How much of one flow's history has been told.
#[derive(Default)]
pub(super) struct News {
    has_begun: bool,
    notes: usize,
    last_restart: u64,
    /// The operators that are known to wait for a server.
    waiting: Vec<Option<String>>,
    /// How many breaches have been told, and at which second of the run.
    breaches: (u64, f64),
}

/// A flow that is over its SLA tends to stay so.
const SECONDS_BETWEEN_BREACHES: f64 = 10.0;

impl News {
    /// What has happened since the last call.
    pub(super) fn of(&mut self, flow: &FlowReport) -> String {
        if crate::logs::replaces_prose() {
            return self.breaches(flow).unwrap_or_default();
        }
        let mut news = String::new();
        if !std::mem::replace(&mut self.has_begun, true) {
            news.extend(resumption(flow));
        }
        for note in flow.notes.iter().skip(self.notes) {
            let title = format!("flow `{}`: {note}", flow.name);
            news += &Diagnostic::new(Level::WARNING, title).render();
        }
        self.notes = flow.notes.len();
        for restart in &flow.restarts {
            if restart.number > self.last_restart {
                news += &(restarting(flow, restart).render() + "\n");
                self.last_restart = restart.number;
            }
        }
        news += &self.outages(flow);
        news.extend(self.breaches(flow));
        news
    }

    fn outages(&mut self, flow: &FlowReport) -> String {
        let who = |operator: &Option<String>| match operator {
            Some(operator) => format!("flow `{}`: `{operator}`", flow.name),
            None => format!("flow `{}`", flow.name),
        };
        // A missing process is told once for all flows.
        let outages = flow.outages.iter().filter(|it| it.process.is_none());
        let waiting = outages.clone().map(|outage| outage.operator.clone());
        let waited = std::mem::replace(&mut self.waiting, waiting.collect());
        let mut news = String::new();
        for outage in outages {
            if !waited.contains(&outage.operator) {
                let title = format!("{} waits: {}", who(&outage.operator), outage.reason);
                news += &Diagnostic::new(Level::WARNING, title).render();
            }
        }
        for operator in waited.iter().filter(|it| !self.waiting.contains(it)) {
            if flow.failure.is_none() {
                news += &Diagnostic::new(Level::NOTE, who(operator) + " goes on").render();
            }
        }
        news
    }

    fn breaches(&mut self, flow: &FlowReport) -> Option<String> {
        let (told, when) = self.breaches;
        let is_time = told == 0
            || flow.outcome != Outcome::Running
            || flow.seconds - when >= SECONDS_BETWEEN_BREACHES;
        let sla = flow.sla.filter(|sla| is_time && sla.breaches > told)?;
        self.breaches = (sla.breaches, flow.seconds);
        let title = format!(
            "flow `{}`: {} of {} records have taken longer than its SLA of {}s, the slowest {:.3}s",
            flow.name, sla.breaches, sla.records, sla.limit_seconds, sla.worst_seconds
        );
        Some(Diagnostic::new(Level::WARNING, title).render())
    }
}

fn resumption(flow: &FlowReport) -> Option<String> {
    let resumed = flow.resumed.as_ref()?;
    let (verb, basis) = match resumed.is_savepoint {
        true => ("Starting", "the savepoint: checkpoint"),
        false => ("Resuming", "checkpoint"),
    };
    let aside = match resumed.had_finished {
        true => ", at which it had finished",
        false => "",
    };
    Some(format!(
        "{} flow `{}` from {basis} {} of {}{aside}\n",
        paint(BOLD, verb),
        flow.name,
        resumed.checkpoint,
        resumed.time
    ))
}

fn restarting(flow: &FlowReport, restart: &RestartReport) -> Diagnostic {
    let delay = Duration::from_millis((restart.delay_seconds * 1e3).round() as u64);
    let plan = format!(
        "restart {} follows in {}, from the last checkpoint",
        restart.number,
        humantime::format_duration(delay)
    );
    failure::describe(Level::WARNING, flow, "failed", &restart.cause).note("note", plan)
}
