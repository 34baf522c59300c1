//! What a flow's sources learn from each other and from the operators after them.
//!
//! It decides only what is read when. Results depend on what travels with the records. In a cluster
//! each process has a copy, which is a little behind on what the others write.

#[cfg(feature = "cluster")]
mod gossip;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};
use std::task::Waker;

use crossbeam_utils::CachePadded;

#[cfg(feature = "cluster")]
pub(crate) use gossip::Gossip;

use super::Spread;
use crate::sync::lock;
use crate::time::{BEFORE_TIME, END_OF_TIME};

/// Numbers the splits of all of a flow's sources, from 1.
pub(crate) type SplitId = u32;

/// That of records that are restored or redriven. They move no watermark, and hold none back.
pub(crate) const NO_SPLIT: SplitId = SplitId::MAX;

#[derive(Default)]
pub(crate) struct Board {
    splits: Vec<CachePadded<SplitCell>>,
    /// Those that readers have found since the start, until they end.
    found: Mutex<BTreeMap<SplitId, SplitCell>>,
    found_in_all: AtomicU32,
    nodes: Vec<NodeCells>,
    /// Subtasks that have not ended, of sources that feed more than tables.
    main_readers: Countdown,
    spread: Spread,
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
    /// 0 or 1, as processes exchange only numbers.
    is_idle: AtomicI64,
}

impl SplitCell {
    fn new(name: Option<String>, mark: i64) -> Self {
        SplitCell {
            name,
            first_mark: mark,
            mark: mark.into(),
            is_idle: 0.into(),
        }
    }
}

struct NodeCells {
    /// For each subtask of a source, the watermark that others must not get far ahead of.
    fronts: Vec<CachePadded<AtomicI64>>,
    /// How many subtasks of a lookup wait for their table.
    tables_behind: Countdown,
}

#[derive(Default)]
struct Countdown {
    from: i64,
    /// How many steps each process has taken.
    steps: Vec<AtomicI64>,
}

impl Countdown {
    fn new(from: usize, spread: Spread) -> Self {
        let steps = (0..spread.processes).map(|_| 0.into()).collect();
        Countdown {
            from: from as i64,
            steps,
        }
    }

    fn is_over(&self) -> bool {
        self.steps
            .iter()
            .map(|steps| steps.load(SeqCst))
            .sum::<i64>()
            >= self.from
    }
}

impl Board {
    pub(crate) fn new(wakers: Vec<Waker>, spread: Spread) -> Self {
        Board {
            wakers,
            spread,
            main_readers: Countdown::new(0, spread),
            // Word of one in another process might come too late.
            has_letters: spread.is_cluster().into(),
            ..Board::default()
        }
    }

    /// Call it for each node in turn.
    pub(crate) fn add_node(&mut self, subtasks: usize, is_main_source: bool) {
        let front = |_| AtomicI64::new(BEFORE_TIME).into();
        self.nodes.push(NodeCells {
            fronts: (0..subtasks).map(front).collect(),
            tables_behind: Countdown::new(subtasks, self.spread),
        });
        if is_main_source {
            self.main_readers.from += subtasks as i64;
        }
    }

    pub(crate) fn add_split(&mut self, name: Option<String>, mark: i64) -> SplitId {
        self.splits.push(SplitCell::new(name, mark).into());
        self.splits.len() as SplitId
    }

    /// Only a split that has a name is kept.
    pub(super) fn add_found_split(&self, name: Option<String>) -> SplitId {
        let first = self.splits.len() as SplitId + 1;
        let (process, processes) = (self.spread.process as u32, self.spread.processes as u32);
        let turn = self.found_in_all.fetch_add(1, Relaxed) % ((NO_SPLIT - first) / processes);
        let id = first + turn * processes + process;
        if name.is_some() {
            lock(&self.found).insert(id, SplitCell::new(name, BEFORE_TIME));
        }
        id
    }

    fn with_split<R>(&self, id: SplitId, look: impl FnOnce(&SplitCell) -> R) -> Option<R> {
        match self.splits.get(id.checked_sub(1)? as usize) {
            Some(cell) => Some(look(cell)),
            None => lock(&self.found).get(&id).map(look),
        }
    }

    /// The split's watermark when the flow started.
    pub(super) fn first_mark(&self, split: SplitId) -> i64 {
        (self.with_split(split, |cell| cell.first_mark)).unwrap_or(BEFORE_TIME)
    }

    pub(super) fn mark(&self, split: SplitId) -> i64 {
        (self.with_split(split, |cell| cell.mark.load(Relaxed))).unwrap_or(BEFORE_TIME)
    }

    pub(super) fn raise_mark(&self, split: SplitId, mark: i64, is_idle: bool) {
        self.with_split(split, |cell| {
            cell.mark.fetch_max(mark, Relaxed);
            cell.is_idle.store(is_idle.into(), Relaxed);
        });
    }

    /// Takes a split that has been read to its end out of [`slowest`](Self::slowest).
    pub(super) fn end_split(&self, split: SplitId) {
        lock(&self.found).remove(&split);
        self.raise_mark(split, BEFORE_TIME, true);
    }

    /// The least watermark among the splits that are waited for, and the first few that stand there.
    pub(crate) fn slowest(&self) -> Option<(i64, Vec<String>)> {
        const MOST_NAMED: usize = 20;
        let found = lock(&self.found);
        let cells = self.splits.iter().map(|cell| &**cell).chain(found.values());
        let waited_for = cells.filter_map(|cell| {
            let name = cell.name.as_ref()?;
            (cell.is_idle.load(Relaxed) == 0).then(|| (cell.mark.load(Relaxed), name))
        });
        let splits: Vec<(i64, &String)> = waited_for.collect();
        let least = splits.iter().map(|split| split.0).min()?;
        let behind = splits.iter().filter(|split| split.0 == least);
        let names = behind.take(MOST_NAMED).map(|split| split.1.clone());
        Some((least, names.collect()))
    }

    pub(super) fn spread(&self) -> Spread {
        self.spread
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
        self.nodes[lookup].tables_behind.is_over()
    }

    pub(super) fn main_reader_ended(&self) {
        self.count_down(&self.main_readers);
    }

    pub(super) fn main_input_has_ended(&self) -> bool {
        self.main_readers.is_over()
    }

    pub(crate) fn note_letter(&self) {
        if !self.has_letters() {
            self.has_letters.store(true, SeqCst);
        }
    }

    pub(super) fn has_letters(&self) -> bool {
        self.has_letters.load(SeqCst)
    }

    fn count_down(&self, count: &Countdown) {
        count.steps[self.spread.process].fetch_add(1, SeqCst);
        if count.is_over() {
            self.wakers.iter().for_each(Waker::wake_by_ref);
        }
    }
}
