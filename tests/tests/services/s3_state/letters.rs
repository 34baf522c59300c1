//! Dead letters as pieces.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use jobflow::prelude::*;
use jobflow::{LetterStore, Selection};
use jobflow_tests::{Blank, in_time};

use super::*;

fn stored(prefix: &Prefix) -> Vec<jobflow::DeadLetter> {
    let (store, all) = (
        LetterStore::new(prefix.url("state"), "test"),
        Selection::new(),
    );
    let letters = store.letters(&all).unwrap();
    letters.map(Result::unwrap).collect()
}

fn pieces(prefix: &Prefix) -> Vec<String> {
    let mut names = prefix.names("state");
    names.retain(|name| name.ends_with(".piece"));
    names
}

#[test]
fn a_running_flow_keeps_few_pieces_and_serves_requests() {
    let _server = S3.shared();
    in_time(|| {
        let (prefix, is_fixed) = (Prefix::fresh(), Arc::new(AtomicBool::new(false)));
        let ((sender, numbers), passed) = (Channel::<u64>::bounded(1), Collect::new());
        let (sink, fix) = (passed.clone(), is_fixed.clone());
        let runner = Runner::new(Blank).with_flow("flow", move |env, _| {
            let fix = fix.clone();
            env.source(numbers.clone())
                .try_inspect(move |_| Ok(fix.load(SeqCst).then_some(()).ok_or("a bug")?))
                .sink(sink.clone());
        });
        let runner = runner.parallelism(1).checkpoint_interval(millis(1));
        let running = runner.state(prefix.url("state")).start().unwrap();
        for number in 0..5 {
            sender.send(number).unwrap();
            wait_until(|| stored(&prefix).len() as u64 > number);
        }
        wait_until(|| pieces(&prefix).len() == 1);

        let first = Selection::new().id(&stored(&prefix)[0].id);
        let store = LetterStore::new(prefix.url("state"), "test");
        assert_eq!(store.discard(&first).unwrap()[0].resolved, 1);
        is_fixed.store(true, SeqCst);
        let report = running.redrive(&Selection::new()).unwrap().remove(0);
        assert_eq!((report.resolved, report.was_running), (4, true));
        assert_eq!(passed.take(), [1, 2, 3, 4]);
        assert!(stored(&prefix).is_empty());
        let is_kept = |name: &String| name.contains("/checkpoints/") || name.contains("/letters/");
        wait_until(|| prefix.names("state").iter().all(is_kept));
    });
}

#[test]
fn the_letters_of_a_flow_that_fails_reach_the_bucket_and_a_resume_cuts_them_off() {
    let _server = S3.shared();
    in_time(|| {
        let prefix = Prefix::fresh();
        let run = |stop_at: usize| {
            let runner = Runner::new(Blank).with_flow("flow", move |env, _| {
                env.from_iter((0..100).map(|number| (number, "x".repeat(100_000))))
                    .try_for_each(move |record| match record.0 == stop_at {
                        true => Err(Halt.into()),
                        false => Err("a bug".into()),
                    });
            });
            let runner = runner.parallelism(1).checkpoint_interval(None);
            runner.state(prefix.url("state")).run().unwrap().outcome
        };
        assert_eq!(run(90), Outcome::Failed);
        assert_eq!((stored(&prefix).len(), pieces(&prefix).len()), (90, 3));
        assert_eq!(run(usize::MAX), Outcome::OverBudget);
        assert_eq!((stored(&prefix).len(), pieces(&prefix).len()), (100, 3));

        prefix.delete(&pieces(&prefix)[1]);
        let runs = LetterStore::new(prefix.url("state"), "test")
            .runs()
            .unwrap();
        let error = runs[0].letters().find_map(Result::err).unwrap();
        assert!(format!("{error:?}").contains("a piece is missing"));
    });
}

#[derive(Debug, thiserror::Error, DomainError)]
#[error("halt")]
#[domain(stop)]
struct Halt;
