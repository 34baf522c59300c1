//! The job that `tests/install` builds. It uses only what the README and `docs/` say.

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

/// Totals each meter's readings by the minute.
#[derive(Job)]
struct Meters {
    /// The readings, as JSON Lines.
    input: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Reading {
    time: i64,
    meter: String,
    watts: String,
}

#[job_flow(Meters)]
fn totals(env: &Env, job: &Meters) {
    env.source(Files::json_lines::<Reading>(&job.input))
        .event_time(|reading| reading.time)
        .map(|reading| (reading.meter.clone(), reading.watts.parse::<u64>()?))
        .name("parse")
        .key_by_ref(|(meter, _)| meter)
        .window(Tumbling::of(mins(1)))
        .aggregate(|&(_, watts)| Sum(watts))
        .map(|total| (total.key.clone(), total.window.start, total.value.0))
        .sink(Files::json_lines("out"));
}

fn main() -> ExitCode {
    jobflow::main()
}
