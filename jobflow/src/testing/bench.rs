//! What a test job and its handles share: the flow, what stands in for its connectors, and the clock.
//!
//! A mistake in a test is a panic at the test's own line.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::capture::Capture;
use super::host::Host;
use super::queue::{AnyQueue, Queue, Queues};
use crate::operator::source::AnySource;
use crate::plan::{Node, Plan, Work};
use crate::record::{Record, RecordType};
use crate::runtime::{FlowReport, Home, Run, StartError};
use crate::task::Ending;
use crate::time::{Now, span};

/// 2100-01-01T00:00:00Z. No real record is ahead of it, and every run sees the same.
const DEFAULT_WALL: i64 = 4_102_444_800_000;

pub(super) struct Bench {
    run: Run,
    /// Made when a name is first looked up, and kept so that the flow's function runs once.
    plan: Option<Plan>,
    sources: HashMap<String, Arc<dyn AnySource>>,
    queues: Vec<Arc<dyn AnyQueue>>,
    captures: HashMap<String, Capture>,
    kept_sinks: HashSet<String>,
    stubs: HashMap<String, Arc<dyn Any + Send + Sync>>,
    start: Now,
    elapsed: Duration,
    host: Option<Host>,
    home: Home,
    crashes: u64,
    /// Holds the dead letters. It is dropped after the host.
    _state: TempDir,
}

impl Bench {
    #[track_caller]
    pub(super) fn new(mut run: Run) -> Self {
        let state = tempfile::tempdir().expect("a test job needs a temporary folder");
        run.state = state.path().to_owned();
        // The number of cores would make results depend on the machine.
        run.parallelism = run.info.parallelism.or(Some(1));
        Bench {
            home: Home::for_test(&run),
            crashes: 0,
            run,
            plan: None,
            sources: HashMap::new(),
            queues: Vec::new(),
            captures: HashMap::new(),
            kept_sinks: HashSet::new(),
            stubs: HashMap::new(),
            start: Now {
                instant: Instant::now(),
                wall: DEFAULT_WALL,
            },
            elapsed: Duration::ZERO,
            host: None,
            _state: state,
        }
    }

    #[track_caller]
    fn expect_unstarted(&self, method: &str) {
        assert!(
            self.host.is_none(),
            "the flow has started; call `{method}` before anything that runs it"
        );
    }

    #[track_caller]
    pub(super) fn set_parallelism(&mut self, subtasks: usize) {
        self.expect_unstarted("parallelism");
        self.set_next_parallelism(subtasks);
    }

    pub(super) fn set_next_parallelism(&mut self, subtasks: usize) {
        self.run.parallelism = Some(subtasks);
        self.plan = None;
    }

    #[track_caller]
    pub(super) fn set_clock(&mut self, wall: i64) {
        self.expect_unstarted("clock");
        self.start.wall = wall;
    }

    #[track_caller]
    pub(super) fn keep_sink(&mut self, name: &str) {
        self.expect_unstarted("keep_sink");
        self.capture(name);
        self.kept_sinks.insert(name.to_owned());
    }

    #[track_caller]
    pub(super) fn replace_source<T: Record>(&mut self, name: &str, splits: &[Arc<Queue<T>>]) {
        self.expect_unstarted("source");
        let original = self.find("source", name, |node| match &node.work {
            Work::Source(source) => Some(source.clone()),
            _ => None,
        });
        expect_type::<T>("source", name, original.record_type());
        let stand_in = Arc::new(Queues {
            splits: splits.to_vec(),
            is_bounded: original.is_bounded(),
        });
        let earlier = self.sources.insert(name.to_owned(), stand_in);
        assert!(earlier.is_none(), "source `{name}` is replaced already");
        for queue in splits {
            self.queues.push(queue.clone());
        }
    }

    #[cfg(feature = "calls")]
    #[track_caller]
    pub(super) fn stub(&mut self, name: &str, stub: Arc<dyn Any + Send + Sync>) {
        self.expect_unstarted("stub");
        self.find("call", name, |node| node.calls_at_once.map(drop));
        self.stubs.insert(name.to_owned(), stub);
    }

    #[track_caller]
    pub(super) fn sink<T: Record>(&mut self, name: &str) -> Capture {
        assert!(
            !self.kept_sinks.contains(name),
            "sink `{name}` was kept, so its records go to the real sink"
        );
        let (capture, record_type) = self.capture(name);
        expect_type::<T>("sink", name, record_type);
        capture
    }

    #[track_caller]
    fn capture(&mut self, name: &str) -> (Capture, RecordType) {
        let record_type = self.find("sink", name, |node| match &node.work {
            Work::Sink(sink) => Some(sink.record_type()),
            _ => None,
        });
        let capture = self.captures.entry(name.to_owned());
        let capture = capture.or_insert_with(|| Capture::new(record_type));
        (capture.clone(), record_type)
    }

    /// What `pick` makes of the source or sink with this name.
    #[track_caller]
    fn find<R>(&mut self, role: &str, name: &str, pick: impl Fn(&Node) -> Option<R>) -> R {
        let plan = match &self.host {
            Some(host) => &host.flow.plan,
            None => {
                let plan = expect_started(self.take_plan());
                self.plan.insert(plan)
            }
        };
        let mut known = Vec::new();
        for node in &plan.nodes {
            let operator = &plan.operators[node.operator].name;
            match pick(node) {
                Some(found) if operator == name => return found,
                Some(_) => known.push(format!("`{operator}`")),
                None => {}
            }
        }
        let (flow, known) = (&plan.flow, known.join(", "));
        panic!("flow `{flow}` has no {role} named `{name}`; its {role}s are: {known}")
    }

    fn take_plan(&mut self) -> Result<Plan, StartError> {
        let new = || Ok(self.run.plans()?.remove(0));
        self.plan.take().map_or_else(new, Ok)
    }

    /// Builds the plan and its tasks. The flow is planned with its own connectors, so that it has
    /// the shape that it has in a real run, and they are replaced before any is opened.
    fn launch(&mut self) -> Result<Host, StartError> {
        let mut plan = self.take_plan()?;
        plan.is_in_test = true;
        for (node, setup) in plan.nodes.iter_mut().zip(&mut plan.setups) {
            let operator = &plan.operators[node.operator];
            let name = &operator.name;
            match &mut node.work {
                Work::Source(source) => match self.sources.get(name) {
                    Some(stand_in) => *source = stand_in.clone(),
                    None if source.is_bounded() || source.follows_the_clock() => {}
                    None => {
                        return Err(StartError::Plan {
                            flow: plan.flow,
                            site: Box::new(operator.site.clone()),
                            message: format!(
                                "this source never ends, so a test must replace it; call \
                                 `source({name:?})` first"
                            ),
                        });
                    }
                },
                Work::Step(_) if node.calls_at_once.is_some() => {
                    setup.stub = self.stubs.get(name).cloned();
                    if setup.stub.is_none() {
                        return Err(StartError::Plan {
                            flow: plan.flow,
                            site: Box::new(operator.site.clone()),
                            message: format!(
                                "a test makes no real calls; call `stub({name:?}, ..)` first"
                            ),
                        });
                    }
                }
                Work::Sink(sink) if !self.kept_sinks.contains(name) => {
                    let new = || Capture::new(sink.record_type());
                    let capture = self.captures.entry(name.clone()).or_insert_with(new);
                    *sink = Arc::new(capture.clone());
                }
                _ => {}
            }
        }
        Host::start(&self.run, plan, &self.home, self.now(), self.crashes)
    }

    pub(super) fn try_host(&mut self) -> Result<&mut Host, StartError> {
        let host = self.host.take().map_or_else(|| self.launch(), Ok)?;
        Ok(self.host.insert(host))
    }

    #[track_caller]
    pub(super) fn host(&mut self) -> &mut Host {
        expect_started(self.try_host())
    }

    pub(super) fn now(&self) -> Now {
        Now {
            instant: self.start.instant + self.elapsed,
            wall: self.start.wall + span(self.elapsed),
        }
    }

    /// Runs until nothing is left to do. Returns the time since the start at which there is more.
    #[track_caller]
    pub(super) fn settle(&mut self) -> Option<Duration> {
        let now = self.now();
        Some(self.host().settle(now)? - self.start.instant)
    }

    /// Stops at each deadline on the way.
    #[track_caller]
    pub(super) fn advance_clock(&mut self, time: Duration) {
        let target = self.elapsed + time;
        while let deadline = self.settle()
            && self.elapsed < target
        {
            self.elapsed = deadline.map_or(target, |deadline| deadline.min(target));
        }
    }

    /// Moves the clock for as long as the flow waits for it in order to end.
    #[track_caller]
    pub(super) fn run_to_end(&mut self) -> FlowReport {
        // A poll ticks for ever, so the flow is stopped once it has nothing in hand.
        let polls =
            |node: &Node| matches!(&node.work, Work::Source(source) if source.follows_the_clock());
        while let Some(deadline) = self.settle() {
            let flow = &self.host().flow;
            let is_idle =
                (0..flow.plan.operators.len()).all(|operator| flow.counts(operator).pending == 0);
            if is_idle && !flow.is_halting() && flow.plan.nodes.iter().any(polls) {
                flow.halt(Ending::Stopped);
            } else {
                self.elapsed = deadline;
            }
        }
        assert!(
            self.host().is_over(),
            "the flow cannot end: a source or a sink that was not replaced waits for another thread"
        );
        self.report()
    }

    #[track_caller]
    pub(super) fn checkpoint(&mut self) {
        self.settle();
        self.expect_running();
        self.host().begin_checkpoint();
        self.settle();
        self.expect_running();
        assert!(
            !self.host().awaits_checkpoint(),
            "a record that waits for a retry holds up the checkpoint; advance the clock first"
        );
    }

    #[track_caller]
    pub(super) fn crash_and_restore(&mut self) {
        self.checkpoint();
        self.host.take().into_iter().for_each(Host::crash);
        self.crashes += 1;
        self.settle();
    }

    pub(super) fn end_sources(&self) {
        self.queues.iter().for_each(|queue| queue.end());
    }

    #[track_caller]
    pub(super) fn report(&mut self) -> FlowReport {
        self.settle();
        let elapsed = self.elapsed;
        self.host().report(elapsed)
    }

    /// Input for a flow that is over would vanish, and hide why it is.
    #[track_caller]
    pub(super) fn expect_running(&self) {
        if let Some(host) = self.host.as_ref().filter(|host| host.is_over()) {
            match host.report(self.elapsed).failure {
                Some(cause) => panic!("the flow has failed: {}", cause.failure),
                None => panic!("the flow is over"),
            }
        }
    }
}

#[track_caller]
fn expect_started<R>(outcome: Result<R, StartError>) -> R {
    match outcome {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

#[track_caller]
fn expect_type<T: Record>(role: &str, name: &str, actual: RecordType) {
    let wanted = RecordType::of::<T>();
    assert!(
        wanted.id == actual.id,
        "{role} `{name}` has records of type `{}`, not `{}`",
        actual.name,
        wanted.name
    );
}
