//! What failure costs: each flow runs on clean orders, and on orders of which 1% have a flaw.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

use crate::digest::{Digest, DigestSink, mix, row};
use crate::measure::{ROUNDS, scaled, time_job};

const CUSTOMERS: u64 = 10_000;
const ONE_FLAW_IN: u64 = 100;

#[derive(Serialize, Deserialize)]
struct Order {
    id: u64,
    customer: u64,
    quantity: u64,
    unit_cents: Option<u64>,
}

#[derive(Clone, Copy)]
enum Flaw {
    /// The flow panics.
    NoPrice,
    /// The flow returns an error.
    NoQuantity,
}

#[derive(Debug, thiserror::Error, DomainError)]
#[error("order {0} is for nothing")]
struct EmptyOrder(u64);

#[derive(Job)]
struct Orders {
    records: u64,
    input: PathBuf,
    #[job(skip)]
    flaw: Option<Flaw>,
    #[job(skip)]
    digest: DigestSink,
}

#[job_flow(Orders)]
fn generated(env: &Env, job: &Orders) {
    let flaw = job.flaw;
    let orders = Generator::new(job.records, move |id| order(id, flaw));
    totals(env.source(orders)).sink(job.digest.clone());
}

#[job_flow(Orders)]
fn json_lines(env: &Env, job: &Orders) {
    totals(env.source(Files::json_lines(&job.input))).sink(job.digest.clone());
}

#[operators]
fn totals(orders: Stream<Order>) -> Stream<u64> {
    orders
        .map(|order| {
            if order.quantity == 0 {
                reject!(EmptyOrder(order.id));
            }
            (order.customer, order.quantity * order.unit_cents.unwrap())
        })
        .key_by(|(customer, _)| *customer)
        .aggregate(|(_, cents)| Sum(*cents))
        .map(|(customer, cents)| row([*customer, cents.0]))
}

#[inline]
fn order(id: u64, flaw: Option<Flaw>) -> Order {
    let draw = mix(id);
    let mut order = Order {
        id,
        customer: (draw >> 32) % CUSTOMERS,
        quantity: 1 + (draw & 7),
        unit_cents: Some((draw >> 8) & 0xFFFF),
    };
    match flaw.filter(|_| id.is_multiple_of(ONE_FLAW_IN)) {
        Some(Flaw::NoPrice) => order.unit_cents = None,
        Some(Flaw::NoQuantity) => order.quantity = 0,
        None => {}
    }
    order
}

/// One input, what a flow must make of it, and the best time so far.
struct Trial {
    records: u64,
    flaw: Option<Flaw>,
    file: tempfile::NamedTempFile,
    totals: Digest,
    dead: u64,
    best: Duration,
}

impl Trial {
    fn new(records: u64, flaw: Option<Flaw>, is_from_file: bool) -> Result<Self> {
        let orders = || (0..records).map(|id| order(id, flaw));
        let file = tempfile::NamedTempFile::new()?;
        if is_from_file {
            write_orders(file.path(), orders())?;
        }
        let (mut cents, mut dead) = (hashbrown::HashMap::<u64, u64>::new(), 0);
        for order in orders() {
            match (order.quantity, order.unit_cents) {
                (0, _) | (_, None) => dead += 1,
                (count, Some(each)) => *cents.entry(order.customer).or_default() += count * each,
            }
        }
        let mut totals = Digest::default();
        totals.extend(cents.into_iter().map(|(key, cents)| row([key, cents])));
        Ok(Trial {
            records,
            flaw,
            file,
            totals,
            dead,
            best: Duration::MAX,
        })
    }

    fn run(&mut self, flow: &str, parallelism: usize) -> Result<()> {
        let digest = DigestSink::default();
        let job = Orders {
            records: self.records,
            input: self.file.path().to_owned(),
            flaw: self.flaw,
            digest: digest.clone(),
        };
        let (report, time) = time_job(Runner::new(job).flow(flow).parallelism(parallelism))?;
        let (dead, expected) = (report.dead(), self.dead);
        ensure!(
            dead == expected,
            "`{flow}` has {dead} dead letters, not {expected}"
        );
        ensure!(digest.total() == self.totals, "`{flow}` has wrong totals");
        self.best = self.best.min(time);
        Ok(())
    }

    fn million_a_second(&self) -> f64 {
        self.records as f64 / self.best.as_secs_f64() / 1e6
    }
}

fn write_orders(path: &Path, orders: impl Iterator<Item = Order>) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for order in orders {
        serde_json::to_writer(&mut file, &order)?;
        file.write_all(b"\n")?;
    }
    // Or the flow's own syncs would wait for it.
    Ok(file.into_inner()?.sync_all()?)
}

pub(crate) fn bench(scale: f64, parallelism: usize) -> Result<()> {
    let backtrace = std::env::var("RUST_BACKTRACE").unwrap_or_else(|_| "unset".to_owned());
    println!(
        "Million records a second at parallelism {parallelism}, with RUST_BACKTRACE {backtrace}:\n"
    );
    println!(
        "| Flow | Records | No failures | 1% panic | Share kept | 1% return an error | Share kept |"
    );
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
    for (flow, records, is_from_file) in [
        ("generated", 30_000_000, false),
        ("json_lines", 3_000_000, true),
    ] {
        let records = scaled(records, scale)?;
        let trial = |flaw| Trial::new(records, flaw, is_from_file);
        let mut trials = [
            trial(None)?,
            trial(Some(Flaw::NoPrice))?,
            trial(Some(Flaw::NoQuantity))?,
        ];
        for _ in 0..ROUNDS {
            for trial in &mut trials {
                trial.run(flow, parallelism)?;
            }
        }
        let [clean, panics, errors] = trials.map(|trial| trial.million_a_second());
        let beside_clean = |rate: f64| format!("{rate:.2} | {:.0}%", rate / clean * 100.0);
        let (panics, errors) = (beside_clean(panics), beside_clean(errors));
        println!("| `{flow}` | {records} | {clean:.2} | {panics} | {errors} |");
    }
    Ok(())
}
