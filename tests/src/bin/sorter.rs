//! A job that writes numbers into every kind of part, for tests that kill it.

use std::thread;
use std::time::Duration;

use jobflow::prelude::*;

/// Sorts numbers into subfolders.
#[derive(Job)]
struct Sorter {
    /// A folder, or a prefix in a bucket.
    output: PathBuf,
    /// How many numbers there are.
    count: u64,
    /// What the lines in `wide` are padded to.
    #[job(default = 0)]
    width: usize,
    /// How long each number takes to make.
    pause: Option<Duration>,
}

#[job_flow(Sorter)]
fn sort(env: &Env, job: &Sorter) {
    let numbers = env
        .source(Generator::new(job.count, |n| n))
        .inspect(|_| job.pause.into_iter().for_each(thread::sleep))
        .rebalance();
    let sink = |name| Files::json_lines::<u64>(job.output.join(name));
    let by_rests = |n: &u64| {
        Subfolder::new()
            .column("two", n % 2)
            .level(format!("a/{}", n % 3))
    };
    numbers
        .clone()
        .sink(sink("gzip").gzip().partition_by(by_rests));
    (numbers.clone()).sink(
        sink("zstd")
            .zstd()
            .roll_after(millis(100))
            .partition_by(|n| n % 2),
    );
    numbers
        .map(|n| format!("{n}{}", " ".repeat(job.width)))
        .sink(Files::lines(job.output.join("wide")));
}

fn main() -> ExitCode {
    jobflow::main()
}
