use std::time::Duration;

use jobflow::prelude::*;

#[derive(Job)]
enum Enum {} // mistake

// A job with a mistake is still a job to its flows.
#[job_flow(Enum)]
fn flow(_: &Env, _: &Enum) {}

#[derive(Job)]
struct Tuple(String); // mistake

#[derive(Job)]
struct Generic<T> { // mistake
    input: T,
}

#[derive(Job)]
#[job(title = "orders")] // mistake
struct UnknownKey;

#[derive(Job)]
#[job(parallelism = 0)] // mistake
struct ZeroParallelism;

#[derive(Job)]
struct Fields {
    #[job(default = "soon")] // mistake
    bad_duration: Duration,
    #[job(default = Vec::new())] // mistake
    not_a_literal: Vec<String>,
    #[job(skip, default = 1)] // mistake
    skipped_with_default: u8,
    #[job(short = "i")] // mistake
    unknown_key: String,
    state: String, // mistake
}

fn main() {}
