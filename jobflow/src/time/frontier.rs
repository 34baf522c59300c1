//! One watermark for many lanes, which are a source's splits or a task's channels.

use std::collections::BTreeMap;

use super::{BEFORE_TIME, END_OF_TIME};

/// What those downstream must be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    /// It also ends idleness, so it may repeat the last one.
    Watermark(i64),
    /// Every lane is idle: do not wait for this stream.
    Idle,
}

/// The watermark is the least among the lanes that are neither idle nor ended. With no such lane,
/// it is the greatest that any lane reached.
pub(crate) struct Frontier {
    lanes: BTreeMap<u64, Lane>,
    greatest: i64,
    told: i64,
    told_idle: bool,
}

struct Lane {
    mark: i64,
    is_idle: bool,
}

impl Frontier {
    pub(crate) fn new() -> Self {
        Frontier {
            lanes: BTreeMap::new(),
            greatest: BEFORE_TIME,
            told: BEFORE_TIME,
            told_idle: false,
        }
    }

    /// Adds the lane if it is new, and ends its idleness.
    pub(crate) fn advance(&mut self, lane: u64, mark: i64) {
        let is_idle = false;
        let lane = self.lanes.entry(lane).or_insert(Lane { mark, is_idle });
        *lane = Lane {
            mark: lane.mark.max(mark),
            is_idle,
        };
        self.greatest = self.greatest.max(mark);
    }

    pub(crate) fn idle(&mut self, lane: u64) {
        if let Some(lane) = self.lanes.get_mut(&lane) {
            lane.is_idle = true;
        }
    }

    pub(crate) fn end(&mut self, lane: u64) {
        self.lanes.remove(&lane);
    }

    pub(crate) fn mark_of(&self, lane: u64) -> i64 {
        self.lanes.get(&lane).map_or(BEFORE_TIME, |lane| lane.mark)
    }

    /// The watermark that was last given.
    pub(crate) fn watermark(&self) -> i64 {
        self.told
    }

    /// How far the other lanes let the watermark go.
    pub(crate) fn limit_beside(&self, lane: u64) -> i64 {
        self.least(self.active().filter(|&(other, _)| other != lane))
            .unwrap_or(END_OF_TIME)
    }

    /// It stops at a lane that holds the watermark where it is, as there may be thousands.
    fn least(&self, lanes: impl Iterator<Item = (u64, i64)>) -> Option<i64> {
        let mut least = None;
        for (_, mark) in lanes {
            if mark <= self.told {
                return Some(self.told);
            }
            least = Some(mark.min(least.unwrap_or(mark)));
        }
        least
    }

    fn active(&self) -> impl Iterator<Item = (u64, i64)> {
        let lanes = self.lanes.iter().filter(|(_, lane)| !lane.is_idle);
        lanes.map(|(&id, lane)| (id, lane.mark))
    }

    /// Call it after a change, until it gives `None`.
    pub(crate) fn progress(&mut self) -> Option<Progress> {
        let least = self.least(self.active());
        let watermark = least.unwrap_or(self.greatest);
        if watermark > self.told || (self.told_idle && least.is_some()) {
            self.told = self.told.max(watermark);
            self.told_idle = false;
            return Some(Progress::Watermark(self.told));
        }
        let has_gone_idle = least.is_none() && !self.lanes.is_empty() && !self.told_idle;
        self.told_idle |= has_gone_idle;
        has_gone_idle.then_some(Progress::Idle)
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::Progress::{Idle, Watermark};
    use super::*;

    fn news(frontier: &mut Frontier) -> Vec<Progress> {
        iter::from_fn(|| frontier.progress()).collect()
    }

    #[test]
    fn an_idle_lane_is_not_waited_for_and_never_turns_time_back() {
        let mut frontier = Frontier::new();
        frontier.advance(0, 5);
        frontier.advance(1, 20);
        assert_eq!(news(&mut frontier), [Watermark(5)]);
        frontier.idle(1);
        assert_eq!(news(&mut frontier), []);
        frontier.idle(0);
        assert_eq!(news(&mut frontier), [Watermark(20), Idle]);
        frontier.advance(0, 7);
        assert_eq!(news(&mut frontier), [Watermark(20)]);
        frontier.advance(0, 30);
        assert_eq!(news(&mut frontier), [Watermark(30)]);
    }
}
