//! Error budgets.

use std::thread;

use jobflow::prelude::*;
use jobflow::{Payload, Report};

use super::{blank, fates, run};

/// Runs the numbers below `count`, of which those that are `bad` fail. Gives those that passed.
fn spend(budget: ErrorBudget, count: u64, bad: fn(u64) -> bool) -> (Report, Vec<u64>) {
    let output = Collect::new();
    let sink = output.clone();
    let runner = blank().with_flow("flow", move |env, _| {
        env.from_iter(0..count)
            .inspect(move |&n| assert!(!bad(n)))
            .sink(sink.clone());
    });
    (run(runner.error_budget(budget)), output.take())
}

#[test]
fn a_count_stops_the_flow_short_of_the_record_that_would_pass_it() {
    let (report, output) = spend(ErrorBudget::count(2), 10, |n| n % 3 == 1);
    assert_eq!(fates(&report), [(Outcome::Failed, 0)]);
    assert_eq!((report.dead(), output), (2, vec![0, 2, 3, 5, 6]));
    let cause = report.flows[0].failure.as_ref().unwrap();
    assert!(cause.failure.error.contains("budget of 2 dead letters"));
    let record = &cause.record.as_ref().unwrap().record;
    assert_eq!(*record, Payload::Value(7.into()));
}

#[test]
fn a_budget_replaces_the_rule_of_one_half() {
    let (report, _) = spend(ErrorBudget::count(10), 10, |_| true);
    assert_eq!((report.outcome, report.dead()), (Outcome::Finished, 10));
}

#[test]
fn a_ratio_is_of_the_records_read_and_of_at_least_a_hundred() {
    let budget = ErrorBudget::ratio(0.02);
    let (within, _) = spend(budget, 20_000, |n| n % 100 == 0);
    assert_eq!((within.outcome, within.dead()), (Outcome::Finished, 200));
    let (over, output) = spend(budget, 20_000, |n| n % 10 == 0);
    assert_eq!(over.outcome, Outcome::Failed);
    assert_eq!(output.len() as u64, 9 * over.dead());
    assert!(over.dead() <= over.flows[0].read().max(100) / 50);
    let (short, _) = spend(budget, 5, |n| n < 2);
    assert_eq!(short.outcome, Outcome::Finished);
}

#[test]
fn a_period_renews_the_budget() {
    let outcome = |period| {
        let (sender, input) = Channel::<u64>::bounded(1);
        let state = tempfile::tempdir().unwrap();
        let runner = blank().with_flow("flow", move |env, _| {
            env.source(input.clone()).for_each(|_| panic!("bad"));
        });
        let runner = runner.error_budget(ErrorBudget::count(1).per(period));
        jobflow_tests::in_time(move || {
            let running = runner.state(state.path()).start().unwrap();
            sender.send(1).unwrap();
            while running.report().dead() == 0 {
                running.wait_for(millis(1));
            }
            // It is the passing of time that is under test.
            thread::sleep(millis(5));
            sender.send(2).unwrap();
            while running.report().dead() < 2 && !running.wait_for(millis(1)) {}
            running.stop();
            running.wait().outcome
        })
    };
    assert_eq!(outcome(millis(1)), Outcome::Stopped);
    assert_eq!(outcome(hours(1)), Outcome::Failed);
}
