//! Where a dead letter goes back into a flow, and what may have closed behind it.

use super::{Plan, TimeUse};
use crate::record::Decode;
use crate::shell::Way;
use crate::time::{Clock, Shape};

/// When a node has given a result that a record can no longer be added to.
#[derive(Clone)]
pub(crate) enum Closes {
    AtEnd,
    /// In event time, with its allowed lateness.
    Windows(Shape, i64),
    Interval,
}

impl Closes {
    pub(crate) fn of_grouping(shape: Option<&Shape>, lateness: i64) -> Self {
        match shape.filter(|shape| shape.clock() == Some(Clock::Event)) {
            Some(shape) => Closes::Windows(shape.clone(), lateness),
            None => Closes::AtEnd,
        }
    }

    /// Whether a record with this time would be missing from any result that it belongs in.
    pub(crate) fn has_passed(&self, time: i64, watermark: i64) -> bool {
        match self {
            Closes::AtEnd => false,
            Closes::Windows(Shape::Grid(grid, _), lateness) => {
                let pane = grid.pane_of(time);
                !pane.is_in_no_window() && pane.first_end - 1 + lateness <= watermark
            }
            // A session that it would have prolonged may end at its very time.
            Closes::Windows(_, lateness) => time + lateness <= watermark,
            Closes::Interval => time < watermark,
        }
    }
}

impl Plan {
    /// The node that had a record which came this way.
    pub(crate) fn node_on(&self, operator: usize, way: Way) -> Option<usize> {
        let mut parts = (0..self.nodes.len()).filter(|&node| self.nodes[node].operator == operator);
        parts.nth(way.part)
    }

    /// Which of its operator's nodes this is.
    pub(crate) fn part_of(&self, node: usize) -> usize {
        let before = self.nodes[..node].iter();
        (before.filter(|other| other.operator == self.nodes[node].operator)).count()
    }

    /// The node at which a record that failed at `node` enters again, and how it is decoded. For a
    /// keyed operator that is its `key_by`, which finds the key and the subtask.
    pub(crate) fn entrance(&self, node: usize, way: Way) -> Option<(usize, Decode)> {
        let input = match &self.nodes[node].inputs[..] {
            // The batch still has the number that an operator before this one gave it.
            [only] => only,
            inputs => inputs.get(way.input)?,
        };
        if let Some(decode) = input.decode {
            return Some((node, decode));
        }
        let before = &self.nodes[input.from.node];
        let is_key_by = self.operators[before.operator].kind.starts_with("key_by");
        Some((
            input.from.node,
            before.inputs.first().filter(|_| is_key_by)?.decode?,
        ))
    }

    /// The nodes at or after `start` that close, each with whether a record reaches it with the
    /// event time that it had at `start`.
    pub(crate) fn closing_from(&self, start: usize) -> Vec<(usize, bool)> {
        let mut closing = Vec::new();
        // For each node that is reached, whether its output has that time.
        let mut reached: Vec<Option<bool>> = Vec::new();
        for (index, node) in self.nodes.iter().enumerate() {
            let inputs = node.inputs.iter().map(|input| reached[input.from.node]);
            let has_time = inputs.chain([(index == start).then_some(true)]).max();
            let has_time = has_time.flatten();
            closing.extend((has_time.filter(|_| node.closes.is_some())).map(|has| (index, has)));
            let keeps_time = matches!(node.time, TimeUse::Passes | TimeUse::Watches)
                && !matches!(node.closes, Some(Closes::Windows(..)));
            reached.push(has_time.map(|has_time| has_time && keeps_time));
        }
        closing
    }
}
