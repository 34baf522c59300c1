//! What the tasks of one attempt at a flow share.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use tracing::Span;

use super::{Ending, Latencies, Load, Post, SlaMeter, Snapshot};
use crate::checkpoint::labels_of;
use crate::connector::Alerts;
use crate::letters::{DeadLetter, LetterRun, OperatorLabel, Segments};
use crate::logs::{self, FailureLog};
use crate::operator::Board;
use crate::operator::source::Split;
use crate::plan::{Chain, Plan, Work};
use crate::shell::crash::Inquiry;
use crate::shell::{Counts, Meter, Spending, Tally};
use crate::state::Saved;
use crate::sync::lock;

/// More would only bury the first cause.
const MAX_CONSEQUENCES: usize = 8;

/// What a flow's coordinator is told.
pub(crate) enum Notice {
    Snapshot(Snapshot),
    /// The flow has been told to halt.
    Halting,
    WorkerLeft,
}

/// For each operator, what its subtasks saved.
type SavedStates = Vec<Vec<Arc<Saved>>>;

/// What an attempt starts from.
pub(crate) struct Inputs {
    /// For each node, its splits, if it is a source.
    pub(crate) splits: Vec<Vec<Split>>,
    /// For each operator, its counts at the checkpoint.
    pub(crate) counts: Vec<Counts>,
    pub(crate) tallies: Vec<Tally>,
    pub(crate) states: SavedStates,
    pub(crate) inquiry: Option<Arc<Inquiry>>,
    /// These two count on across attempts.
    pub(crate) sla: Arc<SlaMeter>,
    pub(crate) latencies: Arc<Mutex<Latencies>>,
    pub(crate) segments: Segments,
}

pub(crate) struct FlowRun {
    pub(crate) job: &'static str,
    pub(crate) plan: Plan,
    pub(crate) letters: LetterRun,
    pub(super) segments: Segments,
    pub(crate) labels: Arc<[OperatorLabel]>,
    /// For each node, its splits, if it is a source.
    pub(crate) splits: Vec<Vec<Split>>,
    pub(crate) board: Arc<Board>,
    /// For each operator, its counts before this attempt.
    pub(crate) earlier_counts: Vec<Counts>,
    pub(crate) earlier_tallies: Vec<Tally>,
    /// For each chain and subtask.
    pub(crate) loads: Vec<Vec<Arc<Load>>>,
    /// For each node and subtask.
    pub(crate) meters: Vec<Vec<Arc<Meter>>>,
    pub(crate) spending: Option<Arc<Spending>>,
    /// Set in a supervised process.
    pub(crate) inquiry: Option<Arc<Inquiry>>,
    /// For each operator, its first dead letter.
    pub(crate) examples: Vec<OnceLock<DeadLetter>>,
    pub(crate) span: Span,
    /// For each operator.
    pub(crate) failure_logs: Vec<FailureLog>,
    pub(crate) post: Post,
    pub(crate) alerts: Arc<Alerts>,
    /// When it was first told to halt.
    pub(crate) halted_at: OnceLock<Instant>,
    /// For each worker.
    pub(crate) wakers: Vec<Waker>,
    /// A handle for each task that has yet to restore, so that the last one frees the memory.
    states: Mutex<Vec<Arc<SavedStates>>>,
    notices: Sender<Notice>,
    requested_checkpoint: AtomicU64,
    /// The sum and the longest of the polls that saved state, in microseconds.
    saving: [AtomicU64; 2],
    ending: Mutex<Option<Ending>>,
    pub(crate) sla: Arc<SlaMeter>,
    pub(crate) latencies: Arc<Mutex<Latencies>>,
    is_paused: AtomicBool,
    is_aborted: AtomicBool,
}

impl FlowRun {
    pub(crate) fn new(
        job: &'static str,
        plan: Plan,
        mut inputs: Inputs,
        letters: LetterRun,
        wakers: Vec<Waker>,
        notices: Sender<Notice>,
    ) -> Self {
        let meters = |node| {
            (0..plan.parallelism_of(node))
                .map(|_| Arc::default())
                .collect()
        };
        let meters: Vec<Vec<Arc<Meter>>> = (0..plan.nodes.len()).map(meters).collect();
        let epoch = Instant::now();
        let loads = |chain: &Chain| {
            (0..chain.parallelism)
                .map(|_| Arc::new(Load::new(epoch)))
                .collect()
        };
        let board = board_for(&plan, &mut inputs.splits, &wakers);
        let dead = inputs.counts.iter().map(|counts| counts.dead).sum();
        if dead > 0 {
            board.note_letter();
        }
        let spending = plan.error_budget.map(|budget| {
            let read = plan.records_read(&inputs.counts);
            let sources = plan.sources().flat_map(|node| meters[node].clone());
            Arc::new(Spending::new(budget, sources.collect(), (read, dead)))
        });
        let local = |chain: &Chain| plan.spread.count_local(chain.parallelism);
        let local_tasks = plan.chains.iter().map(local).sum();
        let span = logs::flow_span(job, &plan.flow);
        let operators = || plan.operators.iter();
        let names = operators().map(|operator| operator.name.clone()).collect();
        let failure_logs = operators().map(|it| FailureLog::new(span.clone(), &it.name, &it.site));
        FlowRun {
            job,
            segments: inputs.segments,
            letters,
            labels: labels_of(&plan),
            post: Post::default(),
            alerts: Arc::new(Alerts::new(span.clone(), names)),
            failure_logs: failure_logs.collect(),
            span,
            halted_at: OnceLock::new(),
            board: Arc::new(board),
            splits: inputs.splits,
            earlier_counts: inputs.counts,
            earlier_tallies: inputs.tallies,
            loads: plan.chains.iter().map(loads).collect(),
            meters,
            spending,
            inquiry: inputs.inquiry,
            examples: plan.operators.iter().map(|_| OnceLock::new()).collect(),
            states: Mutex::new(std::iter::repeat_n(Arc::new(inputs.states), local_tasks).collect()),
            plan,
            wakers,
            notices,
            requested_checkpoint: AtomicU64::new(0),
            saving: Default::default(),
            ending: Mutex::default(),
            sla: inputs.sla,
            latencies: inputs.latencies,
            is_paused: AtomicBool::new(false),
            is_aborted: AtomicBool::new(false),
        }
    }

    /// Stops the sources. What they have read still flows on. Unless the ending is a failure, a last
    /// checkpoint follows.
    pub(crate) fn halt(&self, ending: Ending) {
        match (&mut *lock(&self.ending), ending) {
            (Some(Ending::Failed(first)), Ending::Failed(later)) => {
                if first.consequences.len() < MAX_CONSEQUENCES && first.is_told_with(&later) {
                    first.consequences.push(*later);
                }
            }
            // A failure is not hidden by a request to stop.
            (Some(Ending::Failed(_) | Ending::Closed), _) => {}
            (first, ending) => *first = Some(ending),
        }
        self.halted_at.get_or_init(Instant::now);
        self.board.is_halting.store(true, SeqCst);
        self.notify(Notice::Halting);
        self.wake();
    }

    /// Stops every task where it is.
    pub(crate) fn abort(&self, ending: Ending) {
        self.halt(ending);
        self.is_aborted.store(true, SeqCst);
        self.wake();
    }

    pub(crate) fn wake(&self) {
        self.wakers.iter().for_each(Waker::wake_by_ref);
    }

    pub(crate) fn is_halting(&self) -> bool {
        self.board.is_halting.load(SeqCst)
    }

    /// While it is paused, its sources are not read.
    pub(crate) fn set_paused(&self, is_paused: bool) {
        self.is_paused.store(is_paused, SeqCst);
        self.wake();
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.is_paused.load(SeqCst)
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.is_aborted.load(SeqCst)
    }

    /// If so, its tasks' states no longer belong together, and must not be stored.
    pub(crate) fn has_failed(&self) -> bool {
        matches!(
            *lock(&self.ending),
            Some(Ending::Failed(_) | Ending::Closed)
        )
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        lock(&self.ending).clone()
    }

    pub(crate) fn notify(&self, notice: Notice) {
        // With no coordinator, the attempt is over.
        let _ = self.notices.send(notice);
    }

    /// Has the sources send a barrier.
    pub(crate) fn request_checkpoint(&self, number: u64) {
        self.requested_checkpoint.store(number, SeqCst);
        self.wake();
    }

    pub(crate) fn requested_checkpoint(&self) -> u64 {
        self.requested_checkpoint.load(SeqCst)
    }

    pub(crate) fn add_saving_times(&self, [sum, longest]: [Duration; 2]) {
        self.saving[0].fetch_add(sum.as_micros() as u64, SeqCst);
        self.saving[1].fetch_max(longest.as_micros() as u64, SeqCst);
    }

    /// How long the workers have spent saving state since the last call, and the longest stretch.
    pub(crate) fn take_saving_times(&self) -> [Duration; 2] {
        (self.saving.each_ref()).map(|time| Duration::from_micros(time.swap(0, SeqCst)))
    }

    /// Call it before the tasks start.
    #[cfg(feature = "cluster")]
    pub(crate) fn states(&self) -> Arc<SavedStates> {
        lock(&self.states).last().cloned().unwrap_or_default()
    }

    pub(super) fn take_states(&self) -> Arc<SavedStates> {
        lock(&self.states).pop().unwrap_or_default()
    }

    /// An operator's counts, on all subtasks and in all attempts.
    pub(crate) fn counts(&self, operator: usize) -> Counts {
        let mut counts = self.earlier_counts[operator];
        self.meters_of(operator)
            .for_each(|meter| counts += meter.read());
        counts
    }

    /// The same for what its closures have counted.
    pub(crate) fn tally(&self, operator: usize) -> Tally {
        let mut tally = self.earlier_tallies[operator].clone();
        (self.meters_of(operator)).for_each(|meter| tally.add_all(&meter.counters.read()));
        tally
    }

    /// Those of all its nodes and subtasks.
    pub(crate) fn meters_of(&self, operator: usize) -> impl Iterator<Item = &Arc<Meter>> {
        let nodes = self.plan.nodes.iter().zip(&self.meters);
        (nodes.filter(move |(node, _)| node.operator == operator)).flat_map(|(_, meters)| meters)
    }
}

/// Also gives the splits their ids.
fn board_for(plan: &Plan, splits: &mut [Vec<Split>], wakers: &[Waker]) -> Board {
    let mut board = Board::new(wakers.to_vec(), plan.spread);
    for ((node, setup), splits) in plan.nodes.iter().zip(&plan.setups).zip(splits) {
        let is_main_source = matches!(node.work, Work::Source(_)) && !setup.feeds_only_tables;
        board.add_node(plan.parallelism_of(setup.node), is_main_source);
        let source = &plan.operators[node.operator].name;
        for split in splits {
            let is_watched = setup.shares_marks && is_main_source && !split.has_ended;
            let name = is_watched.then(|| split.label(source));
            split.id = board.add_split(name, split.mark);
        }
    }
    board
}
