//! What a flow's sources learn from each other and from the operators after them.
//!
//! It decides only what is read when. Results depend on what travels with the records.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::task::Waker;

use crossbeam_utils::CachePadded;

use crate::time::{BEFORE_TIME, END_OF_TIME};

/// Numbers the splits of all of a flow's sources, from 1.
pub(crate) type SplitId = u32;

/// That of records that are restored or redriven. They move no watermark, and hold none back.
pub(crate) const NO_SPLIT: SplitId = SplitId::MAX;

#[derive(Default)]
pub(crate) struct Board {
    splits: Vec<CachePadded<SplitCell>>,
    nodes: Vec<NodeCells>,
    /// Subtasks that have not ended, of sources that feed more than tables.
    main_readers: AtomicUsize,
    has_letters: AtomicBool,
    pub(crate) is_halting: AtomicBool,
    wakers: Vec<Waker>,
}

struct SplitCell {
    /// `None` if nothing keeps its watermark.
    name: Option<String>,
    first_mark: i64,
    /// The highest that any subtask has seen. Others may still have earlier records on their way.
    mark: AtomicI64,
    is_idle: AtomicBool,
}

struct NodeCells {
    /// For each subtask of a source, the watermark that others must not get far ahead of.
    fronts: Vec<CachePadded<AtomicI64>>,
    /// How many subtasks of a lookup wait for their table.
    tables_behind: AtomicUsize,
}

impl Board {
    pub(crate) fn new(wakers: Vec<Waker>) -> Self {
        Board {
            wakers,
            ..Board::default()
        }
    }

    /// Call it for each node in turn.
    pub(crate) fn add_node(&mut self, subtasks: usize, is_main_source: bool) {
        let front = |_| AtomicI64::new(BEFORE_TIME).into();
        self.nodes.push(NodeCells {
            fronts: (0..subtasks).map(front).collect(),
            tables_behind: subtasks.into(),
        });
        if is_main_source {
            *self.main_readers.get_mut() += subtasks;
        }
    }

    pub(crate) fn add_split(&mut self, name: Option<String>, mark: i64) -> SplitId {
        self.splits.push(CachePadded::new(SplitCell {
            name,
            first_mark: mark,
            mark: mark.into(),
            is_idle: false.into(),
        }));
        self.splits.len() as SplitId
    }

    fn split(&self, id: SplitId) -> Option<&SplitCell> {
        Some(&self.splits[id.checked_sub(1)? as usize])
    }

    /// The split's watermark when the flow started.
    pub(super) fn first_mark(&self, split: SplitId) -> i64 {
        self.split(split)
            .map_or(BEFORE_TIME, |cell| cell.first_mark)
    }

    pub(super) fn mark(&self, split: SplitId) -> i64 {
        self.split(split)
            .map_or(BEFORE_TIME, |cell| cell.mark.load(Relaxed))
    }

    pub(super) fn raise_mark(&self, split: SplitId, mark: i64, is_idle: bool) {
        if let Some(cell) = self.split(split) {
            cell.mark.fetch_max(mark, Relaxed);
            cell.is_idle.store(is_idle, Relaxed);
        }
    }

    /// Takes a split that has been read to its end out of [`slowest`](Self::slowest).
    pub(super) fn end_split(&self, split: SplitId) {
        self.raise_mark(split, BEFORE_TIME, true);
    }

    /// The least watermark among the splits that are waited for, and those that stand there.
    pub(crate) fn slowest(&self) -> Option<(i64, Vec<&str>)> {
        let waited_for = self.splits.iter().filter_map(|cell| {
            let name = cell.name.as_deref()?;
            (!cell.is_idle.load(Relaxed)).then(|| (cell.mark.load(Relaxed), name))
        });
        let splits: Vec<(i64, &str)> = waited_for.collect();
        let least = splits.iter().map(|split| split.0).min()?;
        let behind = splits.iter().filter(|split| split.0 == least);
        Some((least, behind.map(|split| split.1).collect()))
    }

    pub(super) fn set_front(&self, source: usize, subtask: usize, mark: i64) {
        self.nodes[source].fronts[subtask].store(mark, Relaxed);
    }

    pub(super) fn least_front(&self, sources: &[usize]) -> i64 {
        let fronts = sources.iter().flat_map(|&node| &self.nodes[node].fronts);
        let least = fronts.map(|front| front.load(Relaxed)).min();
        least.unwrap_or(END_OF_TIME)
    }

    /// One subtask of a lookup has its table.
    pub(crate) fn table_caught_up(&self, lookup: usize) {
        self.count_down(&self.nodes[lookup].tables_behind);
    }

    pub(crate) fn has_table(&self, lookup: usize) -> bool {
        self.nodes[lookup].tables_behind.load(SeqCst) == 0
    }

    pub(super) fn main_reader_ended(&self) {
        self.count_down(&self.main_readers);
    }

    pub(super) fn main_input_has_ended(&self) -> bool {
        self.main_readers.load(SeqCst) == 0
    }

    pub(crate) fn note_letter(&self) {
        if !self.has_letters() {
            self.has_letters.store(true, SeqCst);
        }
    }

    pub(super) fn has_letters(&self) -> bool {
        self.has_letters.load(SeqCst)
    }

    fn count_down(&self, count: &AtomicUsize) {
        if count.fetch_sub(1, SeqCst) == 1 {
            self.wakers.iter().for_each(Waker::wake_by_ref);
        }
    }
}
