//! What the tasks of one running flow share.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::task::Waker;

use crate::letters::{DeadLetter, LetterRun, OperatorLabel};
use crate::operator::source::Split;
use crate::operator::{Board, Fatal};
use crate::plan::{Plan, Work};
use crate::shell::{Description, Meter};
use crate::time::BEFORE_TIME;

/// Why a flow ends before its input does.
#[derive(Clone)]
pub(crate) enum Ending {
    Failed(Box<Cause>),
    /// It was asked to.
    Stopped,
    /// Its output is no longer wanted.
    Closed,
}

#[derive(Clone)]
pub(crate) struct Cause {
    pub(crate) operator: Option<usize>,
    pub(crate) subtask: Option<usize>,
    pub(crate) failure: Description,
    /// The record at which a directive stopped the flow. It is not in the store.
    pub(crate) record: Option<DeadLetter>,
}

impl Ending {
    pub(crate) fn of(
        fatal: impl Into<Fatal>,
        operator: Option<usize>,
        subtask: Option<usize>,
    ) -> Self {
        match fatal.into() {
            Fatal::Closed => Ending::Closed,
            Fatal::Failed(failure) => Ending::Failed(Box::new(Cause {
                operator,
                subtask,
                failure: failure.describe(),
                record: None,
            })),
        }
    }
}

pub(crate) struct FlowRun {
    pub(crate) job: &'static str,
    pub(crate) plan: Plan,
    pub(crate) letters: LetterRun,
    pub(crate) labels: Arc<[OperatorLabel]>,
    /// For each node, its splits, if it is a source.
    pub(crate) splits: Vec<Vec<Split>>,
    pub(crate) board: Arc<Board>,
    /// For each node and subtask.
    pub(crate) meters: Vec<Vec<Arc<Meter>>>,
    /// For each operator, its first dead letter.
    pub(crate) examples: Vec<OnceLock<DeadLetter>>,
    /// For each worker.
    pub(crate) wakers: Vec<Waker>,
    /// What the sinks have prepared, by node.
    commits: Mutex<Vec<(usize, Vec<u8>)>>,
    ending: Mutex<Option<Ending>>,
    is_halting: AtomicBool,
    is_aborted: AtomicBool,
}

impl FlowRun {
    pub(crate) fn new(
        job: &'static str,
        plan: Plan,
        mut splits: Vec<Vec<Split>>,
        letters: LetterRun,
        wakers: Vec<Waker>,
    ) -> Self {
        let meters = |node| {
            (0..plan.parallelism_of(node))
                .map(|_| Arc::default())
                .collect()
        };
        let labels = plan.operators.iter().map(|operator| OperatorLabel {
            name: operator.name.clone(),
            site: operator.site.clone(),
        });
        FlowRun {
            job,
            letters,
            labels: labels.collect(),
            board: Arc::new(board_for(&plan, &mut splits, &wakers)),
            splits,
            meters: (0..plan.nodes.len()).map(meters).collect(),
            examples: plan.operators.iter().map(|_| OnceLock::new()).collect(),
            plan,
            wakers,
            commits: Mutex::default(),
            ending: Mutex::default(),
            is_halting: AtomicBool::new(false),
            is_aborted: AtomicBool::new(false),
        }
    }

    /// Stops the sources. What they have read still flows on, but nothing is committed.
    pub(crate) fn halt(&self, ending: Ending) {
        let mut first = self.ending.lock().unwrap_or_else(PoisonError::into_inner);
        // The first cause stands, and a failure is not hidden by a request to stop.
        if !matches!(*first, Some(Ending::Failed(_) | Ending::Closed)) {
            *first = Some(ending);
        }
        self.is_halting.store(true, SeqCst);
        self.wakers.iter().for_each(Waker::wake_by_ref);
    }

    /// Stops every task where it is.
    pub(crate) fn abort(&self, ending: Ending) {
        self.halt(ending);
        self.is_aborted.store(true, SeqCst);
        self.wakers.iter().for_each(Waker::wake_by_ref);
    }

    pub(crate) fn is_halting(&self) -> bool {
        self.is_halting.load(SeqCst)
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.is_aborted.load(SeqCst)
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        self.ending
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub(super) fn prepared(&self, node: usize, commit: Vec<u8>) {
        self.commits
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((node, commit));
    }

    /// Takes what the sink at `node` has prepared.
    pub(crate) fn take_commits(&self, node: usize) -> Vec<Vec<u8>> {
        let mut commits = self.commits.lock().unwrap_or_else(PoisonError::into_inner);
        let of_node = commits.extract_if(.., |(sink, _)| *sink == node);
        of_node.map(|(_, commit)| commit).collect()
    }
}

/// Also gives the splits their ids.
fn board_for(plan: &Plan, splits: &mut [Vec<Split>], wakers: &[Waker]) -> Board {
    let mut board = Board::new(wakers.to_vec());
    for ((node, setup), splits) in plan.nodes.iter().zip(&plan.setups).zip(splits) {
        let is_main_source = matches!(node.work, Work::Source(_)) && !setup.feeds_only_tables;
        board.add_node(plan.parallelism_of(setup.node), is_main_source);
        let source = &plan.operators[node.operator].name;
        for (number, split) in splits.iter_mut().enumerate() {
            let name = (setup.shares_marks && is_main_source).then(|| match &split.name {
                Some(name) => format!("{source}: {name}"),
                None => format!("{source}: split {number}"),
            });
            split.id = board.add_split(name, BEFORE_TIME);
        }
    }
    board
}
