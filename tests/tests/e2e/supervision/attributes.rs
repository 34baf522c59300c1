//! The same choices, made in `#[job(..)]` and `#[job_flow(..)]`.

use jobflow::Outcome::{Failed, Finished};
use jobflow::prelude::*;

use super::run;

#[derive(Job)]
#[job(parallelism = 1, restart = fixed_delay(2, delay = "3ms"), error_budget = count(1))]
struct Supervised;

fn escalate(env: &Env) {
    env.from_iter([1])
        .for_each(|_| panic!("outage"))
        .on_error(Directive::Escalate);
}

fn fail_ten(env: &Env) {
    env.from_iter(0..10).for_each(|_| panic!("bad"));
}

#[job_flow(Supervised)]
fn jobs_strategy(env: &Env) {
    escalate(env);
}

#[job_flow(Supervised, restart = none, optional)]
fn never(env: &Env) {
    escalate(env);
}

#[job_flow(Supervised, restart = failure_rate(1, per = "1h", delay = "7ms"))]
fn rate(env: &Env) {
    escalate(env);
}

#[job_flow(Supervised, restart = exponential_delay(delay = "4ms", max = "4ms"))]
fn exponential(env: &Env) {
    escalate(env);
}

#[job_flow(Supervised)]
fn jobs_budget(env: &Env) {
    fail_ten(env);
}

#[job_flow(Supervised, error_budget = ratio(0.05, per = "1h"))]
fn share(env: &Env) {
    fail_ten(env);
}

fn alone(flow: &str) -> Runner<Supervised> {
    Runner::new(Supervised).flow(flow).checkpoint_interval(None)
}

#[test]
fn a_flows_strategy_comes_before_the_runners_and_that_before_the_jobs() {
    let delays = |runner| -> Vec<u64> {
        let restarts = run(runner).flows.remove(0).restarts.into_iter();
        let millis = restarts.map(|it| (it.delay_seconds * 1e3).round() as u64);
        millis.collect()
    };
    let once = RestartStrategy::fixed_delay(1, millis(5));
    assert_eq!(delays(alone("jobs_strategy")), [3, 3]);
    assert_eq!(delays(alone("jobs_strategy").restart(once)), [5]);
    assert_eq!(delays(alone("rate").restart(once)), [7]);
    assert_eq!(delays(alone("never")), [0; 0]);
    let capped = delays(alone("exponential"));
    assert_eq!(capped.len(), 3);
    assert!(capped.iter().all(|it| (4..=8).contains(it)), "{capped:?}");
}

#[test]
fn a_flow_may_be_optional() {
    let report = run(alone("never"));
    assert_eq!(
        (report.outcome, report.flows[0].outcome),
        (Finished, Failed)
    );
}

#[test]
fn a_flows_budget_comes_before_the_jobs() {
    for (flow, dead, budget) in [
        ("jobs_budget", 1, "1 dead"),
        ("share", 5, "5% dead letters in 1h"),
    ] {
        let report = run(alone(flow));
        let cause = report.flows[0].failure.as_ref().unwrap();
        assert!(cause.failure.error.contains(budget), "{cause:?}");
        assert_eq!(report.dead(), dead);
    }
}
