//! Noticing a call that does not return, or a flow that is stalled. One thread looks at every
//! operator's pulse now and then, so the workers read no clock for it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::{self, Write};
use std::process;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use serde::{Deserialize, Serialize};

use super::stalls::Stalls;
use super::{History, Run, StallCause, StallReport, events};
use crate::connector::claim_terminal;
use crate::logs;
use crate::shell::crash::{Hang, Witness};
use crate::shell::{Activity, Beat, CodeSpan, Pulse};
use crate::task::FlowRun;

/// How often it looks within the shortest time limit. A run of slow records is noticed at the second
/// look and may have doubled by then, so with fewer than five it could pass the limit.
const LOOKS: u32 = 8;
const LEAST_PAUSE: Duration = Duration::from_millis(1);
/// It also has the counts of repeating errors logged.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// An operator in which a call had not returned within the time limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OverdueReport {
    /// The operator's name.
    pub operator: String,
    /// Its code.
    pub site: CodeSpan,
    /// The first subtask on which it happened.
    pub subtask: usize,
    /// The limit.
    pub limit_seconds: f64,
}

/// What has been seen of one attempt at a flow.
#[derive(Default)]
struct Chart {
    attempt: Weak<FlowRun>,
    /// For each node and subtask, its last beat and for how long that has been the last.
    beats: HashMap<(usize, usize), (Beat, Duration)>,
    stalls: Stalls,
}

/// A call that is past its limit.
struct Overdue<'a> {
    flow: &'a FlowRun,
    node: usize,
    subtask: usize,
    beat: Beat,
    limit: Duration,
    age: Duration,
}

/// `attempts` gives the latest of each flow. It returns when `over` disconnects.
pub(super) fn watch(
    run: &Run,
    attempts: &dyn Fn() -> Vec<(Arc<FlowRun>, History)>,
    over: &Receiver<Infallible>,
) {
    let mut charts: Vec<Chart> = Vec::new();
    let mut pause = Duration::ZERO;
    // Time is counted in pauses, as a process that was suspended has not been hanging.
    while over.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let attempts = attempts();
        charts.resize_with(attempts.len(), Chart::default);
        let mut shortest = run.time_limit;
        for ((flow, history), chart) in attempts.iter().zip(&mut charts) {
            let limits = flow.plan.operators.iter().filter_map(|o| o.time_limit);
            shortest = limits.fold(shortest, Duration::min);
            (flow.failure_logs.iter()).for_each(|log| log.tick(Instant::now()));
            let mut stalls = chart.stalls.look((flow, history), pause, run.time_limit);
            for call in chart.look(flow, pause, run.time_limit) {
                stalls.push(call.as_stall());
                match run.witness {
                    Some(witness) if call.is_work() && witness.can_replay() => call.end(witness),
                    _ => call.report(history),
                }
            }
            let stalls = StallReport::merge(stalls.into_iter());
            history.events().stalls.insert(run.spread.process, stalls);
        }
        pause = (shortest / LOOKS).clamp(LEAST_PAUSE, LONGEST_PAUSE);
    }
}

impl Chart {
    fn look<'a>(
        &mut self,
        flow: &'a Arc<FlowRun>,
        since_last: Duration,
        default_limit: Duration,
    ) -> Vec<Overdue<'a>> {
        if self.attempt.as_ptr() != Arc::as_ptr(flow) {
            self.attempt = Arc::downgrade(flow);
            self.beats.clear();
        }
        let mut overdue = Vec::new();
        for (node, meters) in flow.meters.iter().enumerate() {
            let operator = &flow.plan.operators[flow.plan.nodes[node].operator];
            let limit = operator.time_limit.unwrap_or(default_limit);
            for (subtask, meter) in meters.iter().enumerate() {
                let beat = meter.pulse.last_beat();
                let (last, age) = self.beats.entry((node, subtask)).or_default();
                if beat != *last || beat.activity() == Activity::Rest {
                    (*last, *age) = (beat, Duration::ZERO);
                    continue;
                }
                meter.pulse.quicken();
                *age = age.saturating_add(since_last);
                overdue.extend((*age >= limit).then_some(Overdue {
                    flow,
                    node,
                    subtask,
                    beat,
                    limit,
                    age: *age,
                }));
            }
        }
        overdue
    }
}

impl Overdue<'_> {
    fn is_work(&self) -> bool {
        self.beat.activity() == Activity::Work
    }

    fn pulse(&self) -> &Pulse {
        &self.flow.meters[self.node][self.subtask].pulse
    }

    fn as_stall(&self) -> StallReport {
        let place = (
            Some(self.flow.plan.nodes[self.node].operator),
            Some(self.subtask),
        );
        StallReport::new(self.flow, StallCause::Overdue, place, self.age)
    }

    /// Once for each operator.
    fn report(&self, history: &History) {
        let plan = &self.flow.plan;
        let operator = &plan.operators[plan.nodes[self.node].operator];
        let report = OverdueReport {
            operator: operator.name.clone(),
            site: operator.site.clone(),
            subtask: self.subtask,
            limit_seconds: self.limit.as_secs_f64(),
        };
        if !history.note_overdue(report.clone()) {
            return;
        }
        if logs::replaces_prose() {
            return events::overdue(self.flow, &report);
        }
        let warning = format!(
            "warning: a call in `{}` of flow `{}` has not returned within {}, on subtask {}\n  --> {}\n",
            operator.name.escape_debug(),
            plan.flow,
            humantime::format_duration(self.limit),
            self.subtask,
            operator.site,
        );
        claim_terminal();
        let _ = io::stderr().write_all(warning.as_bytes());
    }

    /// A thread cannot be stopped, so the process ends, and its supervisor starts another.
    fn end(&self, witness: &Witness) {
        let trace = (witness.trace())
            .filter(|trace| trace.flow == self.flow.plan.flow && trace.node == self.node);
        // Otherwise it has returned after all, and the trace may be of the next record.
        if self.pulse().last_beat() == self.beat {
            witness.note_hang(Hang {
                limit: self.limit,
                call: trace.unwrap_or_else(|| self.flow.trace_of(self.node)),
            });
            claim_terminal();
            process::exit(1);
        }
    }
}
