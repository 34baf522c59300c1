//! The checks of a source.

use std::sync::Arc;
use std::time::Instant;

use super::{Team, expect_none, shown, succeeds, surplus};
use crate::connector::Source;
use crate::operator::source::{AnySource, Split};
use crate::operator::{Operator, Output, Setup, Signal, Step};
use crate::record::BATCH;

/// Checks a source, and panics with the contract that it breaks.
///
/// `make` makes it anew, as a restart does, on an input that holds `expected` in any order. It is
/// read by one to three subtasks, a record at a time and in batches. If it replays, it is also
/// crashed at about ten points, and resumed from its stored positions at another parallelism. An
/// endless source is read until it has given that many records.
///
/// ```
/// # use jobflow::Generator;
/// jobflow::testing::check_source(|| Generator::new(4, |n| n * n), &[0, 1, 4, 9]);
/// ```
#[track_caller]
pub fn check_source<S: Source>(make: impl Fn() -> S, expected: &[S::Record]) {
    let (count, expected) = (expected.len(), shown(expected));
    let check = |read: &[S::Record], when: &str| {
        let read = shown(read);
        expect_none(surplus(&expected, &read), when, "are missing");
        expect_none(surplus(&read, &expected), when, "are too many");
    };
    for (subtasks, room) in [(1, BATCH), (2, 1), (3, 7)] {
        let mut run = Run::start(make(), subtasks, None);
        let read = run.read(room, run.limit(count));
        check(
            &read,
            &format!("with {subtasks} subtasks and room for {room}"),
        );
    }
    let (mut read, mut saved) = (Vec::new(), None);
    for subtasks in [2, 1, 3].into_iter().cycle() {
        let mut run = Run::start(make(), subtasks, saved.take());
        let left = count.saturating_sub(read.len());
        let step = count.div_ceil(10);
        if left <= step || !run.replays {
            read.extend(run.read(3, run.limit(left)));
            break;
        }
        let more = run.read(3, step);
        if more.is_empty() {
            break;
        }
        read.extend(more);
        saved = Some(run.save());
        // These are lost in the crash.
        run.read(1, count.saturating_sub(read.len()).min(2));
    }
    check(&read, "when resumed from `Reader::position`");
}

struct Run<S: Source> {
    source: Arc<S>,
    team: Team,
    /// Each with whether it has ended.
    readers: Vec<(Box<dyn Operator>, bool)>,
    replays: bool,
}

impl<S: Source> Run<S> {
    #[track_caller]
    fn start(source: S, subtasks: usize, saved: Option<Vec<Split>>) -> Self {
        let subtasks = subtasks.min(Source::max_parallelism(&source).max(1));
        let splits = match saved {
            Some(mut splits) => {
                succeeds("resume", AnySource::resume(&source, &mut splits));
                splits
            }
            None => succeeds("splits", AnySource::splits(&source, subtasks)),
        };
        let source = Arc::new(source);
        let reader = |index| {
            let own = splits.iter().skip(index).step_by(subtasks).cloned();
            (
                source.clone().operator(own.collect(), &Setup::default()),
                false,
            )
        };
        Run {
            readers: (0..subtasks).map(reader).collect(),
            replays: splits.iter().all(|split| split.replays),
            team: Team::new(subtasks),
            source,
        }
    }

    /// How many records to ask for, to get all of `count` and any that are too many.
    fn limit(&self, count: usize) -> usize {
        count + usize::from(Source::is_bounded(&*self.source))
    }

    /// Until it has that many records, or the input ends.
    #[track_caller]
    fn read(&mut self, room: usize, count: usize) -> Vec<S::Record> {
        let (mut records, mut since) = (Vec::new(), Instant::now());
        while records.len() < count && self.readers.iter().any(|(_, has_ended)| !has_ended) {
            let mut is_idle = true;
            let subtasks = self.readers.iter_mut().zip(&mut self.team.contexts);
            for ((reader, has_ended), cx) in subtasks.filter(|(reader, _)| !reader.1) {
                let step = succeeds("poll", reader.signal(Signal::Pull(room), cx));
                is_idle &= matches!(step, Step::Idle);
                for output in cx.outputs.drain(..) {
                    match output {
                        Output::Records { batch, .. } => {
                            assert!(batch.len() <= room, "a poll has gone past `Emitter::room`");
                            records.extend(batch.into_records::<S::Record>());
                            since = Instant::now();
                        }
                        Output::Signal(signal) => *has_ended |= signal == Signal::End,
                    }
                }
            }
            if is_idle {
                let complaint = "records are missing, or a reader that said `Pending` has not woken its subtask";
                self.team.sleep(since, complaint);
            }
        }
        records
    }

    #[track_caller]
    fn save(&mut self) -> Vec<Split> {
        let subtasks = self.readers.iter_mut().zip(&self.team.contexts);
        let saved = subtasks.flat_map(|((reader, _), cx)| succeeds("position", reader.save(cx)));
        let parts: Vec<_> = saved.map(Arc::new).collect();
        AnySource::checkpointed(&*self.source, &parts);
        succeeds("position", Split::all_in(&parts))
    }
}

impl<S: Source> Drop for Run<S> {
    fn drop(&mut self) {
        self.readers.clear();
        Source::close(&*self.source);
    }
}
