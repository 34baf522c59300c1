//! The workload on generated orders and payments.

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Bench;
use crate::bids::draws;
use crate::digest::row;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Event {
    id: u64,
    time: u64,
}

#[job_flow(Bench)]
fn join(env: &Env, job: &Bench) {
    let draw = draws(job);
    let order = |id| Event {
        id,
        time: 60_000 + id / 100,
    };
    let payment = move |id| {
        let (a, b) = draw(id);
        let time = 60_000 + id / 100 + b % 6000;
        (a % 10 != 0).then_some(Event { id, time })
    };
    let payments = env
        .source(Generator::new(job.records, payment))
        .filter_map(|payment| *payment)
        .event_time(|payment| payment.time)
        .out_of_order(secs(6))
        .key_by(|payment| payment.id);
    env.source(Generator::new(job.records, order))
        .event_time(|order| order.time)
        .out_of_order(millis(0))
        .key_by(|order| order.id)
        .interval_join(payments, millis(0), secs(5))
        .map(|(order, payment)| row([order.id, payment.time - order.time]))
        .sink(job.digest.clone());
}
