//! Times what the eight workloads leave out: the other operators and connectors, records that fail,
//! and latency.
//!
//! ```text
//! cargo run --profile tuned -p jobflow-bench-operators -- width [NAME..] [--scale X]
//! cargo run --profile tuned -p jobflow-bench-operators -- panics [--scale X]
//! cargo run --profile tuned -p jobflow-bench-operators -- latency --rate N --seconds S
//! ```

mod digest;
mod latency;
mod measure;
mod panics;
mod width;

use anyhow::Result;
use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    /// Times each operator, source and sink beside a plain loop, at two sizes.
    Width {
        /// The cases to run, by default all.
        names: Vec<String>,
        /// Multiplies the number of records.
        #[arg(long, default_value_t = 1.0)]
        scale: f64,
    },
    /// Times flows in which 1% of records fail, beside the same with none.
    Panics {
        /// Multiplies the number of records.
        #[arg(long, default_value_t = 1.0)]
        scale: f64,
        #[arg(long, default_value_t = 1)]
        parallelism: usize,
    },
    /// Measures the time from when a record is due to be sent until it is in the sink.
    Latency {
        /// Records a second.
        #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
        rate: u64,
        #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
        seconds: u64,
    },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Width { names, scale } => width::bench(&names, scale),
        Command::Panics { scale, parallelism } => panics::bench(scale, parallelism),
        Command::Latency { rate, seconds } => latency::bench(rate, seconds),
    }
}
