//! A job that never ends, for tests that watch a cluster while it runs.

use std::path::Path;
use std::thread;
use std::time::Duration;

use jobflow::prelude::*;

/// Has flows that are meant to be chosen with `--flow`.
#[derive(Job)]
struct Crowd;

#[operators]
fn numbers(env: &Env) -> Stream<u64> {
    (env.source(Generator::endless(|n| n))).inspect(|_| thread::sleep(millis(2)))
}

/// The first six numbers are dead letters until there is a file `fixed`.
#[job_flow(Crowd)]
fn checked(env: &Env, _: &Crowd) {
    numbers(env)
        .filter(|&n| n < 12)
        .inspect(|&n| assert!(n >= 6 || Path::new("fixed").exists()))
        .key_by(|&n| n)
        .map_with_state(|seen: &mut u64, &n| {
            *seen += 1;
            (n, *seen)
        })
        .sink(Files::json_lines("checked").roll_after(Duration::ZERO));
}

/// Counts the numbers by the square of their last digit, in windows of a hundred.
#[job_flow(Crowd)]
fn squares(env: &Env, _: &Crowd) {
    let squares = env.from_iter((0..10_u64).map(|n| (n, n * n)));
    let squares = squares.table(|&(n, _)| n);
    numbers(env)
        .event_time(|&n| n as i64)
        .out_of_order(millis(1))
        .lookup(&squares, |&n, squares| squares.get(&(n % 10)).unwrap().1)
        .key_by(|&(_, square)| square)
        .window(Tumbling::of(millis(100)))
        .count()
        .map(|count| (count.window.start, count.key, count.value))
        .sink(Files::json_lines("squares").roll_after(Duration::ZERO));
}

/// It finishes at once.
#[job_flow(Crowd)]
fn short(env: &Env, _: &Crowd) {
    env.source(Generator::new(9, |n| n))
        .sink(Files::json_lines("short").roll_after(Duration::ZERO));
}

/// Sends as much as the other processes will take.
#[job_flow(Crowd)]
fn flood(env: &Env, _: &Crowd) {
    env.source(Generator::endless(|_| "x".repeat(1000)))
        .rebalance()
        .for_each(|_| ());
}

fn main() -> ExitCode {
    jobflow::main()
}
