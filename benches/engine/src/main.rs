//! jobflow as an ENGINE of `benches/peers/WORKLOADS.md`: each workload is an ordinary flow, run on
//! default settings.

mod bids;
mod digest;
mod files;
mod orders;

use std::error::Error;
use std::time::Instant;

use clap::Parser;
use jobflow::prelude::*;

use digest::DigestSink;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The status by which an engine says that it has no such workload.
const NO_SUCH_WORKLOAD: u8 = 3;

#[derive(Parser)]
struct Arguments {
    workload: String,
    #[arg(long, default_value_t = 1_000_000)]
    records: u64,
    #[arg(long, default_value_t = 10_000)]
    keys: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 1)]
    parallelism: usize,
    #[arg(long, default_value = "input")]
    input: PathBuf,
    #[arg(long, default_value = ".jobflow")]
    out: PathBuf,
    /// To measure what checkpoints cost.
    #[arg(long)]
    no_checkpoints: bool,
    /// Prints their number, their cost and the longest pause.
    #[arg(long)]
    show_checkpoints: bool,
    /// For `ready_calls`.
    #[arg(long, default_value_t = 16)]
    concurrency: usize,
    /// Goes on with a run that was killed, and says how long it took to get going.
    #[arg(long)]
    resume: bool,
    /// Runs as one process of this cluster. The first prints the result.
    #[cfg(feature = "cluster")]
    #[arg(long, value_delimiter = ',')]
    peers: Vec<String>,
    #[arg(long, default_value_t = 0)]
    process: usize,
}

/// The benchmark's workloads.
#[derive(Job)]
struct Bench {
    records: u64,
    keys: u64,
    seed: u64,
    input: PathBuf,
    concurrency: usize,
    #[job(skip)]
    digest: DigestSink,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments = Arguments::parse();
    let digest = DigestSink::default();
    let job = Bench {
        records: arguments.records,
        keys: arguments.keys,
        seed: arguments.seed,
        input: arguments.input,
        concurrency: arguments.concurrency,
        digest: digest.clone(),
    };
    let started = Instant::now();
    let runner = Runner::new(job)
        .flow(arguments.workload)
        .parallelism(arguments.parallelism);
    let interval = (!arguments.no_checkpoints).then_some(secs(1));
    let runner = runner.state(arguments.out).fresh(!arguments.resume);
    #[cfg(feature = "cluster")]
    let runner = match arguments.peers.is_empty() {
        true => runner,
        false => runner.cluster(jobflow::Cluster::new(arguments.peers, arguments.process)),
    };
    let running = match runner.checkpoint_interval(interval).start() {
        Err(jobflow::StartError::UnknownFlow { .. }) => return Ok(NO_SUCH_WORKLOAD.into()),
        running => running?,
    };
    if arguments.resume {
        let written = || {
            running.report().flows[0]
                .operator("sink")
                .map(|sink| sink.counts.ok)
        };
        let restored = written();
        while written() == restored && !running.wait_for(millis(5)) {}
        eprintln!("the first new output came after {:?}", started.elapsed());
    }
    let report = running.wait();
    let seconds = started.elapsed().as_secs_f64();
    if let Some(failure) = report.flows.iter().find_map(|flow| flow.failure.as_ref()) {
        return Err(failure.failure.to_string().into());
    }
    if arguments.process > 0 {
        return Ok(ExitCode::SUCCESS);
    }
    if arguments.show_checkpoints {
        eprintln!("{:?}", report.flows[0].checkpoints);
    }
    let (total, dead) = (digest.total(), report.dead());
    let (rows, sum) = (total.rows, total.sum);
    println!(
        r#"{{"rows": {rows}, "digest": "{sum:016x}", "dead": {dead}, "seconds": {seconds:.6}}}"#
    );
    Ok(ExitCode::SUCCESS)
}
