//! A job with windows and a file sink that can be held up, broken and upgraded, for the tests of
//! recovery from the command line.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use jobflow::prelude::*;

/// The record at which the file `reached` is made, and at which the job fails or hangs.
const MARK: u64 = 300;
/// There are far more keys than a run samples.
const LAST_KEY: u64 = 100_000;

/// Sums numbers in windows. One in a thousand is a dead letter.
#[derive(Job)]
#[job(restart = fixed_delay(2, delay = "1ms"), supervision = all_for_one)]
struct Tally {
    /// Takes longer than any test waits.
    slow: bool,
    /// Never returns from the mark.
    hang: bool,
    /// How often to escalate at the mark.
    #[job(default = 0)]
    escalate: u32,
    /// The size of the windows. Records are a millisecond apart.
    #[job(default = "100ms")]
    window: Duration,
    /// Adds an operator without state, and one with.
    upgraded: bool,
    /// Gives the other flow many keys with a state of 8 or 64 bits. The last needs more than 8.
    bits: Option<u32>,
    /// The folder of the sums.
    #[job(default = "out")]
    output: PathBuf,
    #[job(skip)]
    failures: AtomicU32,
}

#[derive(Debug, thiserror::Error, DomainError)]
#[error("outage {0}")]
#[domain(escalate)]
struct Outage(u32);

#[job_flow(Tally)]
fn sums(env: &Env, job: &Tally) {
    let mut numbers = env
        .source(Generator::new(100_000, |number| number))
        .name("numbers")
        .event_time(|&number| number as i64)
        .out_of_order(millis(1))
        .inspect(|&number| check(job, number)?)
        .name("check");
    if job.upgraded {
        let keyed = numbers.map(|&number| number).key_by(|number| number % 7);
        numbers = keyed
            .map_with_state(|seen: &mut u64, &number| {
                *seen += 1;
                number
            })
            .name("seen");
    }
    numbers
        .key_by(|number| number % 3)
        .window(Tumbling::of(job.window))
        .aggregate(|&number| Sum(number))
        .name("totals")
        .sink(Files::json_lines(&job.output));
}

/// Has nothing to do with the other flow but to run as long.
#[job_flow(Tally)]
fn bystander(env: &Env, job: &Tally) {
    let numbers = env
        .source(Generator::new(100_000, |number| number))
        .inspect(|_| dawdle(job));
    let Some(bits) = job.bits else {
        numbers.for_each(|_| ());
        return;
    };
    let keys = numbers
        .flat_map(|&number| 0..if number == 0 { LAST_KEY + 1 } else { 0 })
        .key_by(|&key| key);
    let flags = match bits {
        8 => keys.map_with_state(|flag: &mut u8, _| *flag = 1),
        _ => keys.map_with_state(|flag: &mut u64, &key| {
            *flag = 1;
            if key == LAST_KEY {
                *flag = 256;
                fs::write("reached", "")?;
            }
        }),
    };
    flags.name("flags").for_each(|_| ());
}

fn dawdle(job: &Tally) {
    if job.slow {
        thread::sleep(millis(2));
    }
}

fn check(job: &Tally, number: u64) -> anyhow::Result<()> {
    dawdle(job);
    if number == MARK {
        fs::write("reached", "")?;
        if job.hang {
            thread::sleep(Duration::MAX);
        }
        let failures = job.failures.fetch_add(1, Relaxed) + 1;
        anyhow::ensure!(failures > job.escalate, Outage(failures));
    }
    anyhow::ensure!(number % 1000 != 7, "{number} is unlucky");
    Ok(())
}

fn main() -> ExitCode {
    jobflow::main()
}
