//! A job that prints standard input, for the tests of the standard streams.

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

/// Prints what it reads. Run one flow at a time.
#[derive(Job)]
struct Pipe {
    /// It has the name of a flag of `dead-letters redrive`.
    #[expect(dead_code, reason = "only its flag matters")]
    kind: Option<String>,
    /// What the flow `csv` reads in place of standard input.
    input: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Item {
    name: String,
    count: u32,
}

#[job_flow(Pipe)]
fn lines(env: &Env, _: &Pipe) {
    env.source(Stdin::lines()).print();
}

#[job_flow(Pipe)]
fn json(env: &Env, _: &Pipe) {
    env.source(Stdin::json_lines::<Item>()).print();
}

#[job_flow(Pipe)]
fn csv(env: &Env, job: &Pipe) {
    match &job.input {
        Some(input) => env.source(Files::csv::<Item>(input)).print(),
        None => env.source(Stdin::csv::<Item>()).print(),
    };
}

#[job_flow(Pipe)]
fn endless(env: &Env, _: &Pipe) {
    env.source(Generator::endless(|number| number)).print();
}

fn main() -> ExitCode {
    jobflow::main()
}
