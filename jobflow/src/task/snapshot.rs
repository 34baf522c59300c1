//! What one task contributes to a checkpoint.

use std::mem;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Ending;
use super::chain::Chain;
use crate::letters::LetterSet;
use crate::operator::Fatal;
use crate::operator::sink::Prepared;
use crate::shell::{Counts, Tally, guard};
use crate::state::Saved;

#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// Its chain and its subtask.
    pub(crate) task: (usize, usize),
    pub(crate) point: Point,
    pub(crate) nodes: Vec<NodeSnapshot>,
    /// The name and length of its segment of dead letters.
    pub(crate) letters: Option<(String, u64)>,
    /// The letters that it has taken back since its last snapshot.
    pub(crate) redriven: LetterSet,
}

/// Where in its input a task took a snapshot. Its last one stands for it in all later checkpoints.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Point {
    Barrier,
    End,
    Halt,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct NodeSnapshot {
    pub(crate) node: usize,
    pub(crate) counts: Counts,
    pub(crate) tally: Tally,
    /// `None` if it has no state.
    pub(crate) state: Option<Arc<Saved>>,
    pub(crate) prepared: Vec<Prepared>,
}

impl Chain {
    /// Call it when the chain is drained, and [`save_some`](Self::save_some) before any other event.
    pub(super) fn begin_snapshot(
        &mut self,
        task: (usize, usize),
        point: Point,
    ) -> Result<Snapshot, Ending> {
        let operators = self.flow.plan.chains[task.0].nodes.len();
        let nodes = self.stages[..operators]
            .iter_mut()
            .map(|stage| NodeSnapshot {
                node: stage.node,
                counts: stage.cx.shell.meter.read(),
                tally: stage.cx.shell.meter.counters.read(),
                state: None,
                prepared: mem::take(&mut stage.cx.commits),
            });
        Ok(Snapshot {
            task,
            point,
            nodes: nodes.collect(),
            letters: self.mail.extent()?,
            redriven: mem::take(&mut self.mail.redriven),
        })
    }

    /// Returns whether the snapshot is complete.
    pub(super) fn save_some(&mut self, snapshot: &mut Snapshot) -> Result<bool, Ending> {
        let mut is_complete = true;
        for (index, node) in snapshot.nodes.iter_mut().enumerate() {
            if node.state.is_none() && self.flow.plan.nodes[node.node].state.is_some() {
                let stage = &mut self.stages[index];
                let _entered = stage.span.clone().entered();
                let saved = guard(|| Ok(stage.operator.save(&stage.cx).map_err(Fatal::from)))
                    .unwrap_or_else(|panic| Err(Fatal::Lasting(panic)))
                    .map_err(|fatal| self.ending_at(index, fatal))?;
                is_complete &= saved.is_some();
                node.state = saved.map(Arc::new);
            }
        }
        Ok(is_complete)
    }
}
