// Generated code leans on no name in the user's scope, and its variables hide none of theirs.

#![allow(dead_code, non_camel_case_types, unused_macros)]

use jobflow::prelude::*;

struct Result;
struct Option;
struct Ok;
struct Err;
struct Some;
struct None;
struct Box;
struct Failure;
struct Default;
struct bool;
mod core {}
mod std {}
mod inventory {}
macro_rules! format {
    () => {};
}

const SITE: u32 = 100;

#[derive(Job)]
#[job(parallelism = 1, on_error = retry(attempts = 1, backoff = "1ms"))]
#[job(restart = exponential_delay(delay = "1ms"), error_budget = ratio(1), supervision = all_for_one)]
struct Shadowed {
    values: u32,
    #[job(default = "1s")]
    wait: ::std::time::Duration,
    #[job(skip)]
    results: Collect<u32>,
}

#[derive(Debug, thiserror::Error, DomainError)]
enum Trouble {
    #[error("odd")]
    #[domain(skip)]
    Odd,
    #[error(transparent)]
    Other { inner: anyhow::Error },
}

#[derive(Clone, serde::Serialize, serde::Deserialize, Aggregate)]
struct Total {
    other: Sum<u32>,
}

#[job_flow(Shadowed)]
fn outcome(env: &Env, job: &Shadowed) {
    let (out, value, function) = (1, 10, 1000);
    env.from_iter(0..job.values)
        .filter(|n| n % 2 == 0 || reject!(Trouble::Odd))
        .filter_map(|n| u32::checked_add(n.checked_sub(2)?, value))
        .flat_map(|n| [*n, out, SITE])
        .map_with(String::new, |_, n| u32::try_from(u64::from(*n))? + function)
        .on_error(|_| Directive::Stop)
        .inspect(|n| {
            if *n == 0 {
                reject!("{n}");
            }
        })
        .key_by(|_| ())
        .aggregate(|n| Total { other: Sum(*n) })
        .map(|(_, total)| total.other.0)
        .sink(job.results.clone());
}

// The registration has variables of these names.
#[job_flow(Shadowed)]
fn job(env: &Env, _: &Shadowed) {
    env.from_iter([0]).for_each(|_| ());
}

#[job_flow(Shadowed)]
fn env(env: &Env) {
    env.from_iter([0]).for_each(|_| ());
}

fn main() {
    let state = tempfile::tempdir().unwrap();
    let results = Collect::new();
    let job = Shadowed { values: 4, wait: secs(1), results: results.clone() };
    let report = Runner::new(job).state(state.path()).run().unwrap();
    assert_eq!(report.dead(), 0);
    assert_eq!(results.take(), [1010 + 1001 + 1100]);
}
