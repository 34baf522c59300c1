//! Flows that run side by side over one CSV file with gaps in it.
//!
//! The input is the `flights` table of the `nycflights13` data set, plain or gzipped.
//!
//! ```text
//! cargo run --release --example flights -- --input flights.csv.gz --output out
//! ```

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

/// Sums up the flights that left New York in 2013.
#[derive(Job)]
struct Flights {
    /// A CSV file of flights, a folder or a glob.
    input: PathBuf,
    /// The folder in which each flow gets a folder for its results.
    #[job(default = "out")]
    output: PathBuf,
}

/// The columns that the flows use. The file may have others.
#[derive(Serialize, Deserialize)]
struct Flight {
    carrier: String,
    tailnum: Option<String>,
    arr_delay: Option<i64>,
    distance: u64,
}

#[derive(Serialize, Deserialize)]
struct CarrierDelay {
    carrier: String,
    flights: u64,
    minutes: i64,
}

#[derive(Serialize, Deserialize)]
struct PlaneUse {
    tailnum: String,
    flights: u64,
    miles: u64,
}

#[operators]
fn flights(env: &Env, job: &Flights) -> Stream<Flight> {
    env.source(Files::csv(&job.input).null("NA"))
}

/// Minutes of delay by carrier.
#[job_flow(Flights)]
fn delays(env: &Env, job: &Flights) {
    flights(env, job)
        .key_by_ref(|flight| &flight.carrier)
        // A flight that never arrived is an error, and so a dead letter.
        .aggregate(|flight| (Count(1), Sum(flight.arr_delay.ok_or("no arrival delay")?)))
        .map(|(carrier, (flights, minutes))| CarrierDelay {
            carrier: carrier.clone(),
            flights: flights.0,
            minutes: minutes.0,
        })
        .sink(Files::json_lines(job.output.join("delays")));
}

/// Miles flown by each plane.
#[job_flow(Flights)]
fn planes(env: &Env, job: &Flights) {
    flights(env, job)
        // A flight with no plane panics, which is a dead letter too.
        .key_by_ref(|flight| flight.tailnum.as_ref().unwrap())
        .aggregate(|flight| (Count(1), Sum(flight.distance)))
        .map(|(tailnum, (flights, miles))| PlaneUse {
            tailnum: tailnum.clone(),
            flights: flights.0,
            miles: miles.0,
        })
        .sink(Files::json_lines(job.output.join("planes")));
}

fn main() -> ExitCode {
    jobflow::main()
}
