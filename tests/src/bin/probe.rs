//! A job whose settings decide how it fails, for the tests of the command line.

use std::time::Duration;

use jobflow::prelude::*;

/// Fails on request.
#[derive(Job)]
struct Probe {
    /// How many numbers to check.
    #[job(default = 10)]
    count: u64,
    /// The numbers below this one fail.
    #[job(default = 0)]
    fail_below: u64,
    /// What they fail with. `{}` stands for the number, and `{word}` for the number in letters.
    #[job(default = "number {} is too low")]
    message: String,
    /// The number at which the flow stops.
    stop_at: Option<u64>,
    /// The name of the operator that fails.
    #[job(default = "check")]
    label: String,
    /// A folder for the numbers that pass. Without it they are printed.
    output: Option<PathBuf>,
    /// A secret.
    #[job(default = "built-in-secret")]
    token: Secret,
    /// A list.
    tag: Vec<String>,
    /// A duration.
    pause: Option<Duration>,
    /// A switch.
    loud: bool,
}

#[derive(Debug, thiserror::Error, DomainError)]
#[error("this is where it ends")]
#[domain(stop)]
struct End;

/// Checks each number.
#[job_flow(Probe)]
fn numbers(env: &Env, job: &Probe) {
    let passed = env
        .source(Generator::new(job.count, |number| number))
        .map(|&number| check(job, number)?)
        .name(&job.label)
        .inspect(|&number| {
            if job.stop_at == Some(number) {
                reject!(End);
            }
        });
    match &job.output {
        Some(folder) => passed.sink(Files::json_lines(folder)),
        None => passed.print(),
    };
}

fn check(job: &Probe, number: u64) -> Result<u64, String> {
    if number >= job.fail_below {
        return Ok(number);
    }
    let digits = number.to_string();
    let word: String = digits
        .bytes()
        .map(|b| char::from(b - b'0' + b'a'))
        .collect();
    Err(job.message.replace("{}", &digits).replace("{word}", &word))
}

/// Prints the settings.
#[job_flow(Probe)]
fn echo(env: &Env, job: &Probe) {
    let settings = format!(
        "count={} tag={:?} pause={:?} loud={} token has {} bytes",
        job.count,
        job.tag,
        job.pause,
        job.loud,
        job.token.expose().len()
    );
    env.from_iter([settings]).print();
}

fn main() -> ExitCode {
    jobflow::main()
}
