//! Checks that a connector keeps the contracts of its traits, by calling it as the runtime does and
//! crashing at each point that matters.

mod sink;
mod source;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use sink::{Delivery, check_sink};
pub use source::check_source;

use crate::connector::Subtask;
use crate::operator::{Board, Context, Fatal, Spread};
use crate::record::{Record, codec};
use crate::runtime::{Parking, Worker};
use crate::shell::{Directive, Policy, Shell};
use crate::time::Now;

/// How long a connector may leave its subtask asleep.
const PATIENCE: Duration = Duration::from_secs(30);

/// The subtasks of one connector, on this thread.
struct Team {
    contexts: Vec<Context>,
    worker: Worker,
}

impl Team {
    fn new(count: usize) -> Self {
        let worker = Worker::new(0);
        let waker = worker.waker();
        let mut board = Board::new(vec![waker.clone()], Spread::ALONE);
        board.add_node(count, true);
        let board = Arc::new(board);
        let context = |index| {
            let subtask = Subtask {
                index,
                count,
                waker: waker.clone(),
                is_remote: false,
                is_in_test: false,
                operator: 0,
                alerts: Arc::default(),
                meter: Arc::default(),
            };
            let policy = Policy {
                fallback: Directive::DeadLetter,
                ..Policy::default()
            };
            let shell = Shell::new(
                0,
                "connector",
                index,
                policy,
                subtask.meter.clone(),
                Now::read(),
            );
            Context::new(shell, subtask, board.clone(), false)
        };
        let contexts = (0..count).map(context).collect();
        Team { contexts, worker }
    }

    /// Waits as a worker with nothing to do would. `since` is when anything last got done.
    #[track_caller]
    fn sleep(&mut self, since: Instant, complaint: &str) {
        let alarms = self.contexts.iter().filter_map(|cx| cx.wake_at);
        (self.worker).sleep(
            &mut Parking,
            Some(alarms.fold(since + PATIENCE, Instant::min)),
        );
        assert!(since.elapsed() < PATIENCE, "{complaint}");
        (self.contexts.iter_mut()).for_each(|cx| cx.shell.now = Now::read());
    }
}

#[track_caller]
fn succeeds<R>(call: &str, outcome: Result<R, impl Into<Fatal>>) -> R {
    match outcome {
        Ok(value) => value,
        Err(error) => panic!(
            "`{call}` failed: {}",
            error.into().into_failure().describe()
        ),
    }
}

/// Records as sorted text, since subtasks keep no order among them.
fn shown<T: Record>(records: &[T]) -> Vec<String> {
    let show = |record| {
        let json = codec::encode(record)
            .ok()
            .map(|bytes| codec::to_json(&bytes));
        (json.and_then(Result::ok)).map_or_else(|| "?".to_owned(), |json| json.to_string())
    };
    let mut shown: Vec<String> = records.iter().map(show).collect();
    shown.sort();
    shown
}

/// What `first` has more often than `second`. Both are sorted.
fn surplus<'a>(first: &'a [String], second: &[String]) -> Vec<&'a String> {
    let mut second = second.iter().peekable();
    let is_surplus = |record: &&String| {
        while second.next_if(|other| other < record).is_some() {}
        second.next_if_eq(record).is_none()
    };
    first.iter().filter(is_surplus).collect()
}

/// Panics unless there are none, and shows the first few.
#[track_caller]
fn expect_none(records: Vec<&String>, when: &str, fault: &str) {
    let (count, first) = (records.len(), &records[..records.len().min(5)]);
    assert!(
        count == 0,
        "{when}: {count} records {fault}, such as {first:?}"
    );
}
