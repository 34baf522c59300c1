//! Checkpoints, savepoints and dead letters on S3.
#![cfg(unix)]

mod api;
#[cfg(feature = "cluster")]
mod cluster;
mod commands;
mod holding;
mod letters;
mod outages;

use std::process::Command;
use std::sync::LazyLock;

use jobflow_tests::{Exited, Live, Prefix, Program, S3, wait_until};
use rustix::process::Signal;
use serde_json::Value;

const TALLY: &str = env!("CARGO_BIN_EXE_tally");
const STATE: &str = "--state $S3/state";

/// The sums of `tally` with its state in a folder.
static SUMS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let job = Program::new(TALLY);
    job.run("").exits(0);
    job.output("out")
});

fn start(job: &Program, arguments: &str) -> Live {
    Live::of(job, &mut job.command(&format!("{arguments} {STATE}")))
}

/// Of `JOB/FLOW`, or null.
fn index_of(prefix: &Prefix, flow: &str) -> Value {
    let folder = format!("state/{flow}/checkpoints");
    let index = format!("{folder}/index");
    match prefix.names(&folder).contains(&index) {
        true => serde_json::from_slice(&prefix.get(&index)).unwrap(),
        false => Value::Null,
    }
}

fn latest_checkpoint(prefix: &Prefix, flow: &str) -> u64 {
    let index = index_of(prefix, flow);
    let name = index["checkpoints"][0].as_str();
    name.map_or(0, |name| name[..10].parse().unwrap())
}
