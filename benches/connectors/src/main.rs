//! Times a connector beside its bare client, in turns within one run.
//!
//! ```text
//! tests/with-services cargo run --release -p jobflow-bench-connectors --all-features -- NAME RECORDS
//! ```

mod csv;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(any(feature = "kafka", feature = "postgres"))]
mod payment;
#[cfg(feature = "postgres")]
mod postgres;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jobflow::prelude::*;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 5;

/// A job for flows that are added at run time.
#[derive(Job)]
struct Bench;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let name = arguments.next().context("name a connector")?;
    let records: u64 = arguments.next().map_or(Ok(2_000_000), |it| it.parse())?;
    match name.as_str() {
        "csv" => csv::bench(records),
        #[cfg(feature = "kafka")]
        "kafka" => kafka::source(records),
        #[cfg(feature = "postgres")]
        "postgres" => postgres::sink(records),
        _ => bail!("there is no benchmark `{name}` among the features that are on"),
    }
}

/// Runs a flow to its end, on default settings but for the parallelism.
fn run(parallelism: usize, flow: impl Fn(&Env) + Send + Sync + 'static) -> Result<jobflow::Report> {
    let state = tempfile::tempdir()?;
    let runner = Runner::new(Bench).with_flow("flow", move |env, _| flow(env));
    let report = runner.parallelism(parallelism).state(state.path()).run()?;
    ensure!(
        report.outcome == Outcome::Finished && report.dead() == 0,
        "{report:#?}"
    );
    Ok(report)
}

/// What `work` returns, and how long it took.
fn timed<R>(work: impl FnOnce() -> Result<R>) -> Result<(R, Duration)> {
    let started = Instant::now();
    Ok((work()?, started.elapsed()))
}

/// Prints the best round of each. Both give a checksum of what they handled, and their time.
fn compare(
    records: u64,
    mut bare: impl FnMut() -> Result<(u64, Duration)>,
    mut jobflow: impl FnMut() -> Result<(u64, Duration)>,
) -> Result<()> {
    let mut best = [Duration::MAX; 2];
    for _ in 0..ROUNDS {
        let (theirs, ours) = (bare()?, jobflow()?);
        ensure!(
            theirs.0 == ours.0,
            "the results differ: {} and {}",
            theirs.0,
            ours.0
        );
        best = [best[0].min(theirs.1), best[1].min(ours.1)];
    }
    let [bare, ours] = best.map(|time| records as f64 / time.as_secs_f64() / 1e6);
    let share = ours / bare * 100.0;
    println!("million records a second: bare {bare:.2}, jobflow {ours:.2} ({share:.0}%)");
    Ok(())
}
