//! `TestJob` itself, and what the tests that rest on it share.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::thread;

use jobflow::prelude::*;
use jobflow::testing::{TestJob, TestSink, TestSource};
use jobflow::{Kind, Payload, Record, StartError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An endless source that any number of subtasks can share, for a test to replace.
pub(crate) fn endless<T: Record>(env: &Env, name: &str) -> Stream<T> {
    let never = |_| -> T { unreachable!("the test replaces this source") };
    env.source(Generator::endless(never)).name(name)
}

/// A flow from the endless source `in` to the sink `out`.
pub(crate) fn piped<T: Record, U: Record>(
    flow: impl Fn(Stream<T>) -> Stream<U> + Send + Sync + 'static,
) -> TestJob {
    TestJob::with_flow(move |env| drop(flow(endless(env, "in")).print().name("out")))
}

pub(crate) type Rig<T, U> = (TestJob, TestSource<T>, TestSink<U>);

/// [`piped`], with its two ends.
pub(crate) fn rig<T: Record, U: Record>(
    parallelism: usize,
    flow: impl Fn(Stream<T>) -> Stream<U> + Send + Sync + 'static,
) -> Rig<T, U> {
    let test = piped(flow).parallelism(parallelism);
    let (input, output) = (test.source("in"), test.sink("out"));
    (test, input, output)
}

/// The kind and the record of each dead letter.
pub(crate) fn letters(test: &TestJob) -> Vec<(Kind, Value)> {
    let brief = |letter: jobflow::DeadLetter| match letter.record {
        Payload::Value(record) => (letter.failure.kind, record),
        other => panic!("{other:?} is no record"),
    };
    test.dead_letters().into_iter().map(brief).collect()
}

#[derive(Job)]
struct Doubling {
    input: PathBuf,
    output: PathBuf,
}

#[job_flow(Doubling)]
fn double(env: &Env, job: &Doubling) {
    env.source(Files::json_lines::<u32>(&job.input))
        .name("numbers")
        .key_by(|n| n * 2)
        .count()
        .sink(Files::json_lines(&job.output))
        .name("doubled");
}

fn doubling(folder: &tempfile::TempDir) -> TestJob {
    let (input, output) = (folder.path().join("missing"), folder.path().join("out"));
    TestJob::new(Doubling { input, output }, "double")
}

#[test]
fn a_real_flow_runs_as_bounded_and_touches_none_of_its_files() {
    let folder = tempfile::tempdir().unwrap();
    let test = doubling(&folder).parallelism(3);
    let (numbers, doubled) = (
        test.source::<u32>("numbers"),
        test.sink::<(u32, u64)>("doubled"),
    );
    numbers.push([1, 2, 1]);
    assert_eq!(test.report().outcome, Outcome::Running);
    numbers.end();
    assert_eq!(doubled.take_sorted(), [(2, 2), (4, 1)]);
    assert_eq!(test.report().outcome, Outcome::Finished);
    assert_eq!(test.counts("doubled").ok, 2);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_sink_that_is_kept_commits_its_files() {
    let folder = tempfile::tempdir().unwrap();
    let test = doubling(&folder).keep_sink("doubled");
    test.source::<u32>("numbers").push([4]);
    test.finish();
    let written = TestJob::with_flow(move |env| {
        env.source(Files::lines(folder.path().join("out"))).print();
    });
    assert_eq!(written.sink::<String>("print").take(), ["[8,1]"]);
}

#[test]
fn a_mistake_in_a_test_is_named() {
    type Mistake = fn(&TestJob);
    let cases: [(Mistake, &str); 8] = [
        (
            |test| drop(test.source::<u32>("nubmers")),
            "has no source named `nubmers`; its sources are: `numbers`",
        ),
        (
            |test| drop(test.sink::<u32>("numbers")),
            "has no sink named `numbers`; its sinks are: `doubled`",
        ),
        (
            |test| drop(test.source::<i32>("numbers")),
            "source `numbers` has records of type `u32`, not `i32`",
        ),
        (
            |test| drop(test.sink::<u32>("doubled")),
            "of type `(u32, u64)`, not `u32`",
        ),
        (
            |test| drop([(); 2].map(|()| test.source::<u32>("numbers"))),
            "replaced already",
        ),
        (
            |test| [(); 2].map(|()| test.source::<u32>("numbers").push([]))[0],
            "the flow has started; call `source` before",
        ),
        (
            |test| {
                let [first, _] = test.splits::<u32, 2>("numbers");
                first.end();
                first.push([1]);
            },
            "this split has ended",
        ),
        (|test| drop(test.finish()), "missing"),
    ];
    for (mistake, message) in cases {
        let test = doubling(&tempfile::tempdir().unwrap());
        let told = panic_of(|| mistake(&test));
        assert!(told.contains(message), "{told}");
    }
}

fn panic_of(work: impl FnOnce()) -> String {
    let payload = catch_unwind(AssertUnwindSafe(work)).unwrap_err();
    let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
    text.unwrap_or_else(|| *payload.downcast().unwrap())
}

#[test]
fn an_endless_source_is_never_really_read() {
    let refusal = piped(|numbers: Stream<u8>| numbers).start().unwrap_err();
    assert!(matches!(refusal, StartError::Plan { .. }));
    assert!(refusal.to_string().contains(r#"call `source("in")`"#));
}

#[test]
fn input_for_a_flow_that_has_failed_tells_the_cause() {
    let (test, input, output) = rig(1, |numbers: Stream<u8>| {
        numbers.map(|n| 6 / n).on_error(Directive::Stop)
    });
    input.push([2, 0, 3]);
    assert_eq!(output.take(), [3]);
    assert_eq!(test.report().outcome, Outcome::Failed);
    assert!(panic_of(|| input.push([1])).contains("divide by zero"));
}

#[test]
fn a_record_reaches_the_flow_as_it_was_pushed() {
    #[derive(Serialize, Deserialize)]
    struct Lossy(u8, #[serde(skip)] u8);
    let (_test, input, output) = rig(1, |records: Stream<Lossy>| records.map(|r| r.0 + r.1));
    input.push([Lossy(1, 2)]);
    assert_eq!(output.take(), [3]);
}

#[test]
fn retries_wait_for_the_clock_and_finishing_moves_it() {
    let (test, input, output) = rig(1, |numbers: Stream<u8>| {
        let retry = Retry::attempts(3).backoff(hours(1)).max_backoff(hours(1));
        numbers.map(|n| 6 / n).on_error(retry)
    });
    input.push([0, 3]);
    test.advance_clock(mins(59));
    assert_eq!((output.take(), test.counts("map").dead), (vec![], 0));
    let report = test.finish();
    assert!((7199.0..14401.0).contains(&report.seconds), "{report:?}");
    assert_eq!(output.take(), [2]);
    assert_eq!(test.dead_letters()[0].attempts, 3);
}

#[test]
fn a_batch_closes_at_its_deadline_and_not_before() {
    let (test, input, output) = rig(1, |numbers: Stream<u8>| numbers.batch(9, secs(5)));
    input.push([1]);
    test.advance_clock(millis(4999));
    input.push([2]);
    assert!(output.take().is_empty());
    test.advance_clock(millis(1));
    assert_eq!(output.take(), [[1, 2]]);
}

#[test]
fn the_same_calls_give_the_same_results_on_the_callers_thread() {
    let threads = Arc::new(Mutex::new(Vec::new()));
    let run = || {
        let threads = threads.clone();
        let (test, input, output) = rig(5, move |numbers: Stream<u32>| {
            let threads = threads.clone();
            numbers
                .rebalance()
                .inspect(move |_| threads.lock().unwrap().push(thread::current().id()))
                .map(|n| n + 1 / (n % 5000))
                .on_error(Retry::attempts(2))
                .event_time(|n| *n)
                .key_by(|n| n % 97)
                .window(Tumbling::of(secs(1)))
                .count()
                .map(|result| (result.window.start, result.key, result.value))
        });
        input.push(0..20_000);
        (
            test.finish().seconds,
            output.take_sorted(),
            test.dead_letters(),
        )
    };
    let (first, second) = (run(), run());
    assert!(first.0 > 0.0 && first.1.len() > 1000 && first.2.len() >= 4);
    assert_eq!((first.0, first.2), (second.0, second.2));
    assert!(first.1 == second.1);
    let here = thread::current().id();
    assert!(threads.lock().unwrap().iter().all(|id| *id == here));
}
