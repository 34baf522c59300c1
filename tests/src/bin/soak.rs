//! The job that `tests/soak` watches. Its keys are ever new, so whatever is kept too long adds up.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jiff::Timestamp;
use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

const TICKS_A_SECOND: u64 = 10;
const CLICKS_A_VISIT: u64 = 4;

/// Sums clicks in windows and in state that expires. One in a hundred is bad.
#[derive(Job)]
struct Soak {
    /// Clicks a second.
    #[job(default = 2000)]
    rate: u64,
    #[job(skip)]
    made: AtomicU64,
}

#[derive(Serialize, Deserialize)]
struct Click {
    time: i64,
    visit: u64,
    cents: String,
}

#[job_flow(Soak)]
fn clicks(env: &Env, job: &Soak) {
    let clicks = env
        .source(Poll::every(millis(1000 / TICKS_A_SECOND), |_, _| tick(job)))
        .event_time(|click| click.time)
        .out_of_order(secs(1))
        .map(|click| (click.visit, click.cents.parse::<u64>()?))
        .name("parse");
    clicks
        .clone()
        .key_by(|&(visit, _)| visit)
        .window(Sliding::of(secs(2)).every(secs(1)))
        .aggregate(|&(_, cents)| Sum(cents))
        .for_each(|_| ());
    clicks
        .clone()
        .key_by(|&(visit, _)| visit)
        .window(Session::gap(secs(1)))
        .count()
        .for_each(|_| ());
    clicks
        .key_by(|&(visit, _)| visit)
        .map_with_state(|spent: &mut u64, &(_, cents)| *spent += cents)
        .state_ttl(secs(3))
        .for_each(|_| ());
}

fn tick(job: &Soak) -> Vec<Click> {
    let (time, count) = (Timestamp::now().as_millisecond(), job.rate / TICKS_A_SECOND);
    let first = job.made.fetch_add(count, Relaxed);
    let click = |number: u64| Click {
        time,
        visit: number / CLICKS_A_VISIT,
        cents: match number % 100 {
            0 => format!("#{number}"),
            cents => cents.to_string(),
        },
    };
    (first..first + count).map(click).collect()
}

fn main() -> ExitCode {
    jobflow::main()
}
