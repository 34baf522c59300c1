//! A job with an endless source, which a test feeds, stops and starts again.

use std::fmt::Debug;
use std::fs::{File, OpenOptions};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use jobflow::{DeadLetter, FlowReport, LetterStore, Record, Running, Selection};
use jobflow_tests::{PATIENCE, wait_until};

use super::*;

type Flow<T> = Arc<dyn Fn(&Env) -> Stream<T> + Send + Sync>;

pub(super) struct Live<T> {
    running: Option<Running>,
    flow: Flow<T>,
    sink: Collect<T>,
    /// From all its runs.
    output: Vec<T>,
    pub(super) state: Scratch,
}

impl<T: Record + Debug + Ord + Clone> Live<T> {
    pub(super) fn of<S: Source<Record = T> + Clone>(source: S) -> Self {
        Live::new(move |env| env.source(source.clone()))
    }

    pub(super) fn new(flow: impl Fn(&Env) -> Stream<T> + Send + Sync + 'static) -> Self {
        let mut live = Live {
            running: None,
            flow: Arc::new(flow),
            sink: Collect::new(),
            output: Vec::new(),
            state: Scratch::new(),
        };
        live.start();
        live
    }

    pub(super) fn start(&mut self) {
        let (flow, sink) = (self.flow.clone(), self.sink.clone());
        let runner = self
            .state
            .runner(move |env| drop(flow(env).sink(sink.clone())));
        self.running = Some(runner.checkpoint_interval(millis(200)).start().unwrap());
    }

    pub(super) fn stop(&mut self) {
        let running = self.running.take().unwrap();
        running.stop();
        let report = running.wait();
        assert_eq!(report.outcome, Outcome::Stopped, "{report:#?}");
        assert!(report.flows[0].restarts.is_empty(), "{report:#?}");
    }

    pub(super) fn restart(&mut self) {
        self.stop();
        self.start();
    }

    pub(super) fn report(&self) -> FlowReport {
        self.running.as_ref().unwrap().report().flows.remove(0)
    }

    /// All its output, once that is this many records or more.
    #[track_caller]
    pub(super) fn output(&mut self, count: usize) -> Vec<T> {
        let deadline = Instant::now() + PATIENCE;
        wait_until(|| {
            self.output.extend(self.sink.take());
            let is_late = Instant::now() + secs(1) > deadline;
            assert!(
                !is_late,
                "only {:?}\n{:#?}",
                self.output,
                self.stored_letters()
            );
            self.output.len() >= count
        });
        self.output.clone()
    }

    #[track_caller]
    pub(super) fn gives<E: Debug>(&mut self, expected: &[E])
    where
        T: PartialEq<E>,
    {
        assert_eq!(self.output(expected.len()), expected);
    }

    #[track_caller]
    pub(super) fn letters(&self, count: usize) -> Vec<DeadLetter> {
        wait_until(|| self.stored_letters().len() >= count);
        let letters = self.stored_letters();
        assert_eq!(letters.len(), count, "{letters:#?}");
        letters
    }

    #[track_caller]
    pub(super) fn ends_without_letters(mut self) {
        self.stop();
        self.letters(0);
        assert_eq!(self.sink.take(), []);
    }

    fn stored_letters(&self) -> Vec<DeadLetter> {
        let store = LetterStore::new(self.state.path(".state"), "test");
        let all = Selection::new().earlier_runs();
        let letters = store.letters(&all).unwrap();
        letters.map(Result::unwrap).collect()
    }
}

impl<T> Drop for Live<T> {
    fn drop(&mut self) {
        self.running.iter().for_each(Running::stop);
    }
}

pub(super) fn append(path: &Path, content: impl AsRef<[u8]>) {
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.unwrap().write_all(content.as_ref()).unwrap();
}

/// Makes a file look as if it had long been quiet. Files keep their order in time.
pub(super) fn age(path: &Path) {
    let file = File::open(path).unwrap();
    file.set_modified(SystemTime::now() - hours(1)).unwrap();
}
