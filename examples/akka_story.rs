//! What Akka's supervisors decide about a fault, as jobflow's directives.
//!
//! | Akka | jobflow | Here |
//! | --- | --- | --- |
//! | resume | `DeadLetter`, `Skip`, `Retry` | an unknown product, a test order, a busy warehouse |
//! | restart | `Restart` | a garbled reply leaves the connection unfit, so another is opened |
//! | escalate | `Escalate` | the ledger loses its lease, and goes on from its last checkpoint |
//! | stop | `Stop` | the recommender has no model; it is optional, so the shop does without it |
//!
//! Each flow is a bulkhead: whatever happens to one, the others go on.
//!
//! ```text
//! cargo run --example akka_story
//! ```

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use jobflow::prelude::*;

/// A shop in which something different goes wrong with each order.
#[derive(Job)]
#[job(parallelism = 1, supervision = one_for_one)]
#[job(restart = failure_rate(3, per = "5m", delay = "200ms"), error_budget = count(10, per = "1m"))]
struct AkkaStory {
    #[job(skip)]
    world: World,
}

/// Stands in for the services that the shop calls.
#[derive(Default)]
struct World {
    connections: AtomicU32,
    has_been_busy: AtomicBool,
    has_lost_lease: AtomicBool,
}

#[derive(Debug, thiserror::Error, DomainError)]
enum Trouble {
    #[error("no such product")]
    UnknownProduct,
    #[error("a test order")]
    #[domain(skip)]
    TestOrder,
    #[error("the warehouse is busy")]
    #[domain(retry(attempts = 3, backoff = "10ms"))]
    Busy,
    #[error("the warehouse's reply is garbled")]
    #[domain(restart)]
    Garbled,
    #[error("the ledger has lost its lease")]
    #[domain(escalate)]
    LeaseLost,
    #[error("the model is missing")]
    #[domain(stop)]
    NoModel,
}

/// Resume and restart: the fault costs at most its own order.
#[job_flow(AkkaStory)]
fn shipping(env: &Env, job: &AkkaStory) {
    let connect = || job.world.connections.fetch_add(1, Relaxed) + 1;
    env.from_iter(1..=6)
        .map_with(connect, |connection, &order| {
            job.world.ship(order)?;
            format!("order {order} shipped over connection {connection}")
        })
        .name("ship")
        .print();
}

/// Escalate: the flow's state is rewound with its input, so no order is booked twice.
#[job_flow(AkkaStory)]
fn ledger(env: &Env, job: &AkkaStory) {
    env.from_iter(1..=6)
        .inspect(|&order| job.world.book(order)?)
        .name("book")
        .key_by(|_| ())
        .count()
        .map(|(_, orders)| format!("{orders} orders booked"))
        .print();
}

/// Stop: trying again would not help.
#[job_flow(AkkaStory, optional)]
fn recommendations(env: &Env) {
    env.from_iter(1..=6)
        .map(|_| -> String { reject!(Trouble::NoModel) })
        .name("recommend")
        .print();
}

impl World {
    fn ship(&self, order: u32) -> Result<(), Trouble> {
        match order {
            2 => Err(Trouble::UnknownProduct),
            3 => Err(Trouble::TestOrder),
            4 if !self.has_been_busy.swap(true, Relaxed) => Err(Trouble::Busy),
            5 => Err(Trouble::Garbled),
            _ => Ok(()),
        }
    }

    fn book(&self, order: u32) -> Result<(), Trouble> {
        match order == 4 && !self.has_lost_lease.swap(true, Relaxed) {
            true => Err(Trouble::LeaseLost),
            false => Ok(()),
        }
    }
}

fn main() -> ExitCode {
    jobflow::main()
}
