//! Finding what has kept a flow from its work for too long, by comparing one look with the last.

use std::collections::HashMap;
use std::mem;
use std::time::Duration;

use super::{History, StallCause, StallReport};
use crate::connector::Waiter;
use crate::task::{FlowRun, Holdup};

/// What the watchdog remembers of one flow, across its attempts.
#[derive(Default)]
pub(super) struct Stalls {
    restarts: u64,
    down_for: Duration,
    /// Since it was last seen to be down.
    up_for: Duration,
    outages: HashMap<Waiter, Duration>,
    /// By node and subtask, those that have records in hand.
    waits: HashMap<(usize, usize), Wait>,
}

struct Wait {
    /// How many records had their outcome when it began.
    outcomes: u64,
    polls: u64,
    age: Duration,
}

impl Stalls {
    /// Those that have lasted for `limit`, in this process. Overdue calls are not among them.
    pub(super) fn look(
        &mut self,
        (flow, history): (&FlowRun, &History),
        since_last: Duration,
        limit: Duration,
    ) -> Vec<StallReport> {
        let mut stalls = Vec::new();
        let mut note = |cause, (operator, subtask): Waiter, age| {
            let own_limit = operator.and_then(|index| flow.plan.operators[index].time_limit);
            if age >= limit.max(own_limit.unwrap_or_default()) {
                stalls.push(StallReport::new(flow, cause, (operator, subtask), age));
            }
        };
        // The first process of a cluster knows these two for all.
        if flow.plan.spread.process == 0 {
            self.follow_restarts(flow, history, since_last, limit);
            if !self.down_for.is_zero() {
                note(StallCause::Restarts, (None, None), self.down_for);
            }
            let earlier = mem::take(&mut self.outages);
            for waiter in flow.alerts.outages().into_keys() {
                let age = (earlier.get(&waiter)).map_or(Duration::ZERO, |&age| age + since_last);
                self.outages.insert(waiter, age);
                note(StallCause::Outage, waiter, age);
            }
        }
        self.follow_waits(flow, since_last);
        for (&(node, subtask), wait) in &self.waits {
            let place = (Some(flow.plan.nodes[node].operator), Some(subtask));
            note(StallCause::NoProgress, place, wait.age);
        }
        stalls
    }

    /// A flow has recovered once it has stayed up for a quarter of the limit.
    fn follow_restarts(
        &mut self,
        flow: &FlowRun,
        history: &History,
        since_last: Duration,
        limit: Duration,
    ) {
        let restarts = (history.events().restarts.last()).map_or(0, |last| last.number);
        if mem::replace(&mut self.restarts, restarts) != restarts || flow.has_failed() {
            self.down_for += mem::take(&mut self.up_for) + since_last;
        } else if self.down_for.is_zero() || self.up_for >= limit / 4 {
            (self.down_for, self.up_for) = Default::default();
        } else {
            self.up_for += since_last;
        }
    }

    fn follow_waits(&mut self, flow: &FlowRun, since_last: Duration) {
        let earlier = mem::take(&mut self.waits);
        for (chain, loads) in flow.plan.chains.iter().zip(&flow.loads) {
            let local = (loads.iter().enumerate()).filter(|it| flow.plan.spread.is_local(it.0));
            for (subtask, load) in local {
                let (polls, holdup) = (load.polls(), load.holdup());
                let is_worker_busy =
                    (flow.loads.iter().filter_map(|it| it.get(subtask))).any(|it| it.is_busy());
                for &node in &chain.nodes {
                    let counts = flow.meters[node][subtask].read();
                    // What only waits behind another operator is not the one to name.
                    let is_waiting = match holdup {
                        Some(holdup) => holdup == Holdup::Node(node),
                        None => flow.plan.nodes[node].calls_at_once.is_some() && counts.pending > 0,
                    };
                    if !is_waiting {
                        continue;
                    }
                    let outcomes = counts.input - counts.pending;
                    let age = match earlier.get(&(node, subtask)) {
                        Some(last) if last.outcomes != outcomes => Duration::ZERO,
                        // It has had no turn, as its worker is in the middle of a slow batch.
                        Some(last) if last.polls == polls && is_worker_busy => last.age,
                        Some(last) => last.age + since_last,
                        None => Duration::ZERO,
                    };
                    self.waits.insert(
                        (node, subtask),
                        Wait {
                            outcomes,
                            polls,
                            age,
                        },
                    );
                }
            }
        }
    }
}

impl StallReport {
    pub(super) fn new(
        flow: &FlowRun,
        cause: StallCause,
        (operator, subtask): Waiter,
        age: Duration,
    ) -> Self {
        StallReport {
            cause,
            operator: operator.map(|index| flow.plan.operators[index].name.clone()),
            subtask,
            seconds: age.as_secs_f64(),
        }
    }
}
