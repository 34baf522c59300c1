//! How each node is shown to the watchdog and to a supervisor.

use super::FlowRun;
use crate::plan::Work;
use crate::shell::crash::{Blame, Probe, Trace};
use crate::shell::{Activity, Watch};
use crate::time::Now;

impl FlowRun {
    /// A call of this node, at no record.
    pub(crate) fn trace_of(&self, index: usize) -> Trace {
        let node = &self.plan.nodes[index];
        let operator = &self.plan.operators[node.operator];
        let mut parts = (self.plan.nodes.iter()).filter(|part| part.operator == node.operator);
        Trace {
            flow: self.plan.flow.clone(),
            node: index,
            operator: operator.name.clone(),
            site: operator.site.to_string(),
            has_state: matches!(node.work, Work::Step(_)) && parts.any(|part| part.state.is_some()),
            record: None,
            turn: None,
        }
    }

    pub(super) fn watch_for(&self, index: usize, now: Now) -> Watch {
        let node = &self.plan.nodes[index];
        let mut watch = Watch::default();
        if let Work::Sink(_) = node.work {
            watch.between_records = Activity::Outside;
        }
        let blame = match node.takes_partials() {
            true => Blame::Nothing,
            false => Blame::Record,
        };
        watch.probe = self.inquiry.clone().map(|inquiry| {
            let probe = Probe::new(inquiry, self.trace_of(index), blame);
            Box::new(match node.work {
                Work::Source(_) => probe.of_source(now.instant),
                _ => probe,
            })
        });
        watch
    }
}
