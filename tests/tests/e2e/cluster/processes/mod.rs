//! Clusters of real processes.

mod absence;
mod faults;
mod local;
mod network;
mod refusals;
mod results;

use std::fs;

use jobflow_tests::{Exited, Ledger, Live, Members, Program, free_addresses, wait_until};
use rustix::process::Signal;

const LEDGER: &str = env!("CARGO_BIN_EXE_ledger");
const PROBE: &str = env!("CARGO_BIN_EXE_probe");
const OFTEN: &str = "--checkpoint-interval 50ms";

fn crowd() -> Program {
    Program::new(env!("CARGO_BIN_EXE_crowd"))
}

/// How many lines have been published in a folder that may not be there yet.
fn published(job: &Program, folder: &str) -> usize {
    match job.path(folder).exists() {
        true => job.output(folder).len(),
        false => 0,
    }
}

/// Checks that the flow `squares` has closed its first windows, each once and with all its numbers.
#[track_caller]
fn assert_squares(job: &Program) {
    let parse = |line: &String| serde_json::from_str(line).unwrap();
    let mut counts: Vec<(u64, u64, u64)> = job.output("squares").iter().map(parse).collect();
    counts.sort_unstable();
    let all = (0..).map(|at: u64| (at / 10 * 100, (at % 10).pow(2), 10));
    assert!(counts.len() >= 10);
    assert_eq!(counts, Vec::from_iter(all.take(counts.len())));
}

/// The words after a name in `/proc/PID/status`, if there is such a process.
fn status_of(pid: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(name))?;
    line.split_whitespace().nth(1).map(String::from)
}
