//! The harness as a test sees it.

use std::array;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::bench::Bench;
use super::queue::Queue;
use super::{TestSink, TestSource};
use crate::job::{Job, JobInfo, SettingError, Values};
use crate::letters::DeadLetter;
use crate::record::Record;
use crate::runtime::{FlowReport, Runner, StartError};
use crate::shell::Counts;
use crate::stream::Env;
use crate::task::Ending;
use crate::time::EventTime;

/// One flow under test. See the [module](super) for an example.
///
/// First replace its sources. The flow starts with the first call that gives it input, moves the
/// clock or reads a result, and each such call returns once nothing is left to do. The same calls
/// give the same results on every run, but for the order of keys whose results fire together.
///
/// Its sinks are never opened: what reaches them is kept for [`sink`](Self::sink). A source that is
/// not replaced is really read, and must have an end.
///
/// # Panics
///
/// On a mistake in the test, such as a wrong name or type, and if the flow cannot start.
pub struct TestJob {
    pub(super) bench: Rc<RefCell<Bench>>,
}

impl TestJob {
    /// Tests the job's flow with this name.
    #[track_caller]
    pub fn new<J: Job>(job: J, flow: &str) -> Self {
        TestJob::of(Runner::new(job).flow(flow))
    }

    /// Tests a flow that is made on the spot, as around a helper function.
    ///
    /// ```
    /// # use jobflow::{prelude::*, testing::TestJob};
    /// let test = TestJob::with_flow(|env| {
    ///     env.from_iter([1, 2]).map(|n| n * 10).print();
    /// });
    /// assert_eq!(test.sink::<i32>("print").take(), [10, 20]);
    /// ```
    #[track_caller]
    pub fn with_flow(build: impl Fn(&Env) + Send + Sync + 'static) -> Self {
        TestJob::of(Runner::new(NoSettings).with_flow("test", move |env, _| build(env)))
    }

    #[track_caller]
    fn of<J>(runner: Runner<J>) -> Self {
        let bench = Rc::new(RefCell::new(Bench::new(runner.run)));
        TestJob { bench }
    }

    /// As [`Runner::parallelism`], but the default is the job's own or else 1. All subtasks take
    /// turns on the test's thread.
    #[must_use]
    #[track_caller]
    pub fn parallelism(self, subtasks: usize) -> Self {
        self.bench.borrow_mut().set_parallelism(subtasks);
        self
    }

    /// Where the wall clock starts. The default is 2100-01-01T00:00:00Z, so that no real time is
    /// too far ahead for [`max_future`](crate::Stream::max_future).
    #[must_use]
    #[track_caller]
    pub fn clock(self, time: impl EventTime) -> Self {
        self.bench.borrow_mut().set_clock(time.epoch_millis());
        self
    }

    /// Lets the sink with this name really write, as to test how it encodes records.
    #[must_use]
    #[track_caller]
    pub fn keep_sink(self, name: &str) -> Self {
        self.bench.borrow_mut().keep_sink(name);
        self
    }

    /// Replaces the source with this name by one split that the test feeds. The real source is
    /// never opened, but the flow is still planned for it: as bounded, or as endless.
    #[track_caller]
    pub fn source<T: Record>(&self, name: &str) -> TestSource<T> {
        let [split] = self.splits(name);
        split
    }

    /// As [`source`](Self::source), with several splits.
    ///
    /// ```
    /// # use jobflow::{prelude::*, testing::TestJob};
    /// let test = TestJob::with_flow(|env| {
    ///     let times = env.source(Channel::<i64>::default()).event_time(|time| *time);
    ///     times.window(Tumbling::of(millis(10))).count().print();
    /// });
    /// let [busy, _quiet] = test.splits::<i64, _>("source");
    /// busy.push([1, 50]);
    /// assert_eq!(test.report().watermark.unwrap().held_back_by, ["source: split 1"]);
    /// ```
    #[track_caller]
    pub fn splits<T: Record, const N: usize>(&self, name: &str) -> [TestSource<T>; N] {
        let queues: [_; N] = array::from_fn(|_| Arc::new(Queue::new()));
        self.bench.borrow_mut().replace_source(name, &queues);
        queues.map(|queue| TestSource {
            bench: self.bench.clone(),
            queue,
        })
    }

    /// What reaches the `sink` or `print` with this name.
    #[track_caller]
    pub fn sink<T: Record>(&self, name: &str) -> TestSink<T> {
        TestSink {
            bench: self.bench.clone(),
            capture: self.bench.borrow_mut().sink::<T>(name),
            record: PhantomData,
        }
    }

    /// Starts the flow, for a test of why it cannot. Other calls start it as needed.
    pub fn start(&self) -> Result<(), StartError> {
        let bench = &mut *self.bench.borrow_mut();
        bench.try_host()?;
        bench.settle();
        Ok(())
    }

    /// The wall clock, in milliseconds since the epoch.
    pub fn now(&self) -> i64 {
        self.bench.borrow().now().wall
    }

    /// Lets time pass. Retries, wall-clock timers and windows, `idle_after` and `batch` follow it,
    /// and each deadline on the way is met at its own time.
    ///
    /// ```
    /// # use jobflow::{prelude::*, testing::TestJob};
    /// let test = TestJob::with_flow(|env| {
    ///     env.source(Channel::<u8>::default()).batch(100, secs(5)).print();
    /// });
    /// let batches = test.sink::<Vec<u8>>("print");
    /// test.source::<u8>("source").push([1, 2]);
    /// assert!(batches.take().is_empty());
    /// test.advance_clock(secs(5));
    /// assert_eq!(batches.take(), [[1, 2]]);
    /// ```
    #[track_caller]
    pub fn advance_clock(&self, time: Duration) {
        self.bench.borrow_mut().advance_clock(time);
    }

    /// Takes a checkpoint, at which the sinks that were [kept](Self::keep_sink) commit. A test has
    /// none but those that it asks for, and the last.
    #[track_caller]
    pub fn checkpoint(&self) {
        self.bench.borrow_mut().checkpoint();
    }

    /// Takes a checkpoint, throws the running flow away, and builds it again from that checkpoint,
    /// as a process that was killed and started again would. Nothing that a test sees should change.
    ///
    /// ```
    /// use jobflow::prelude::*;
    /// use jobflow::testing::TestJob;
    ///
    /// let test = TestJob::with_flow(|env| {
    ///     env.from_iter([0]).key_by(|n| *n).dedup().sink(Collect::new());
    /// });
    /// let (numbers, firsts) = (test.source("source"), test.sink::<i32>("sink"));
    /// numbers.push([1]);
    /// test.crash_and_restore();
    /// numbers.push([1, 2]);
    /// assert_eq!(firsts.take(), [1, 2]);
    /// ```
    #[track_caller]
    pub fn crash_and_restore(&self) {
        self.bench.borrow_mut().crash_and_restore();
    }

    /// [`crash_and_restore`](Self::crash_and_restore), at another parallelism.
    #[track_caller]
    pub fn rescale(&self, subtasks: usize) {
        let bench = &mut *self.bench.borrow_mut();
        bench.settle();
        bench.set_next_parallelism(subtasks);
        bench.crash_and_restore();
    }

    /// Ends the input and runs the flow to its end, moving the clock if retries wait for it. Open
    /// windows and timers fire.
    #[track_caller]
    pub fn finish(&self) -> FlowReport {
        let bench = &mut *self.bench.borrow_mut();
        bench.end_sources();
        bench.run_to_end()
    }

    /// Stops the flow as [`Running::stop`](crate::Running::stop) does. Open windows and timers do
    /// not fire.
    #[track_caller]
    pub fn stop(&self) -> FlowReport {
        let bench = &mut *self.bench.borrow_mut();
        bench.settle();
        if !bench.host().is_over() {
            bench.host().flow.halt(Ending::Stopped);
        }
        bench.run_to_end()
    }

    /// The flow as it stands. Its `seconds` are those of the test's clock.
    #[track_caller]
    pub fn report(&self) -> FlowReport {
        self.bench.borrow_mut().report()
    }

    /// What became of the records of the operator with this name.
    #[track_caller]
    pub fn counts(&self, operator: &str) -> Counts {
        let report = self.report();
        let Some(found) = report.operator(operator) else {
            let known: Vec<&str> = report.operators.iter().map(|o| &*o.name).collect();
            let known = known.join("`, `");
            panic!("there is no operator named `{operator}`; the flow has: `{known}`");
        };
        found.counts
    }

    /// All dead letters so far: by operator in the flow's order, then by subtask, then as they came.
    #[track_caller]
    pub fn dead_letters(&self) -> Vec<DeadLetter> {
        let bench = &mut *self.bench.borrow_mut();
        bench.settle();
        let flow = &bench.host().flow;
        let letters: Result<Vec<_>, _> = flow.letters.letters().collect();
        let mut letters = letters.expect("the test's dead letters can be read");
        letters.sort_by_cached_key(|letter| {
            let operator = flow.labels.iter().position(|o| o.name == letter.operator);
            (operator, letter.subtask)
        });
        letters
    }
}

/// Not derived, which would register it as a job of every binary.
struct NoSettings;

impl Job for NoSettings {
    const INFO: &'static JobInfo = &JobInfo {
        name: "test",
        about: "",
        file: file!(),
        line: line!(),
        parallelism: None,
        on_error: None,
        restart: None,
        error_budget: None,
        supervision: None,
        settings: &[],
    };

    fn from_settings(_: &Values) -> Result<Self, SettingError> {
        Ok(NoSettings)
    }
}
