//! Two ways in which a Storm topology dies, and what jobflow does instead.
//!
//! In Storm a null pointer in one bolt kills its worker, and the other workers follow. A mail call
//! of 200 ms stalls its bolt, until the queue in front of it overflows and drops messages. Here the
//! `unwrap` costs one record, the calls overlap, a full queue pushes back, and the flow beside them
//! notices none of it.
//!
//! ```text
//! cargo run --example storm_story -- --readings 2000 --concurrency 64
//! ```

#[path = "support/service.rs"]
mod service;

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

/// Sends an alert for each reading to a service that takes 200 ms, and counts the readings.
#[derive(Job)]
struct StormStory {
    /// How many readings there are. One in fifty has no sensor.
    #[job(default = "200")]
    readings: u64,
    /// How many alerts may be under way at once.
    #[job(default = "16")]
    concurrency: usize,
}

#[derive(Serialize, Deserialize)]
struct Reading {
    sensor: Option<String>,
    degrees: u64,
}

#[operators]
fn readings(env: &Env, job: &StormStory) -> Stream<Reading> {
    env.source(Generator::new(job.readings, |index| Reading {
        sensor: (index % 50 != 49).then(|| format!("boiler-{}", index % 3)),
        degrees: 90 + index % 10,
    }))
}

#[job_flow(StormStory)]
fn alerts(env: &Env, job: &StormStory) -> Result<(), Failure> {
    let url = service::start(|_| (millis(200), true))?;
    let client = reqwest::Client::builder().no_proxy().build()?;
    readings(env, job)
        .map(|reading| {
            format!(
                "{} is at {}°",
                reading.sensor.as_ref().unwrap(),
                reading.degrees
            )
        })
        .name("word")
        .map_async(Call::new().concurrency(job.concurrency), async |alert| {
            let request = client.post(&url).body(alert.clone());
            request.send().await?.error_for_status()?.status().as_u16()
        })
        .name("send")
        .key_by(|status| *status)
        .count()
        .map(|(status, alerts)| format!("{alerts} alerts were answered with {status}"))
        .print();
    Ok(())
}

#[job_flow(StormStory)]
fn statistics(env: &Env, job: &StormStory) {
    readings(env, job)
        .key_by(|_| ())
        .aggregate(|reading| (Count(1), Max(reading.degrees)))
        .map(|(_, (count, hottest))| format!("{} readings, up to {}°", count.0, hottest.0))
        .print();
}

fn main() -> ExitCode {
    jobflow::main()
}
