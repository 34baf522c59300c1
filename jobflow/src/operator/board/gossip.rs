//! Sharing a board among processes.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::task::Waker;

use super::Board;

/// Keeps a board in step with its copy in one other process.
pub(crate) struct Gossip {
    /// What the other has in each cell, as far as is known.
    known: Vec<i64>,
}

#[derive(Clone, Copy)]
enum Merge {
    Replace,
    Raise,
    RaiseAndWake,
}

impl Gossip {
    /// Call it before the tasks start, when all copies are alike.
    pub(crate) fn new(board: &Board) -> Self {
        let known = Gossip::cells(board).map(|(cell, _)| cell.load(SeqCst));
        Gossip {
            known: known.collect(),
        }
    }

    /// The cells that have changed, in order.
    pub(crate) fn news(&mut self, board: &Board) -> Vec<(usize, i64)> {
        let cells = Gossip::cells(board).zip(&mut self.known).enumerate();
        let changed = cells.filter_map(|(index, ((cell, _), known))| {
            let value = cell.load(SeqCst);
            (std::mem::replace(known, value) != value).then_some((index, value))
        });
        changed.collect()
    }

    pub(crate) fn hear(&mut self, board: &Board, news: &[(usize, i64)]) {
        let mut news = news.iter().peekable();
        for (index, (cell, merge)) in Gossip::cells(board).enumerate() {
            if let Some(&(_, value)) = news.next_if(|news| news.0 == index) {
                self.known[index] = value;
                match merge {
                    Merge::Replace => cell.store(value, SeqCst),
                    Merge::Raise | Merge::RaiseAndWake => drop(cell.fetch_max(value, SeqCst)),
                }
                if let Merge::RaiseAndWake = merge {
                    board.wakers.iter().for_each(Waker::wake_by_ref);
                }
            }
        }
    }

    fn cells(board: &Board) -> impl Iterator<Item = (&AtomicI64, Merge)> {
        let watched = board.splits.iter().filter(|cell| cell.name.is_some());
        let splits =
            watched.flat_map(|it| [(&it.mark, Merge::Raise), (&it.is_idle, Merge::Replace)]);
        let fronts = board.nodes.iter().flat_map(|node| &node.fronts);
        let countdowns = board.nodes.iter().map(|node| &node.tables_behind);
        let steps = countdowns
            .chain([&board.main_readers])
            .flat_map(|it| &it.steps);
        splits
            .chain(fronts.map(|front| (&**front, Merge::Replace)))
            .chain(steps.map(|steps| (steps, Merge::RaiseAndWake)))
    }
}
