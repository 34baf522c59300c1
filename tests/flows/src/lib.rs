//! A job, a flow and a helper that the end-to-end tests use from another crate.
//!
//! This crate also shows that what the macros generate passes strict lints, clippy's among them,
//! and needs no dependency but `jobflow` and `serde`.

#![forbid(unsafe_code)]
#![deny(unused, unused_qualifications, rust_2018_idioms, clippy::pedantic)]

use std::fmt;
use std::time::Duration;

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

/// Counts what is in stock.
#[derive(Default, Job)]
#[job(on_error = retry(attempts = 1, backoff = "1ms"))]
pub struct Warehouse {
    /// A delivery, as `item,quantity`.
    pub delivery: Vec<String>,
    /// How long goods keep.
    #[job(default = "30days")]
    pub shelf_life: Duration,
    /// Where the flows put their results.
    #[job(skip)]
    pub results: Collect<String>,
}

/// Why a delivery is not counted.
#[derive(Debug, DomainError)]
pub enum StockError {
    /// It has nothing in it.
    #[domain(skip)]
    Empty,
}

impl fmt::Display for StockError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an empty delivery")
    }
}

impl std::error::Error for StockError {}

#[derive(Clone, Serialize, Deserialize, Aggregate)]
struct Stock {
    deliveries: Count,
    quantity: Sum<u64>,
}

/// Parses the job's deliveries.
#[operators]
pub fn deliveries(env: &Env, job: &Warehouse) -> Stream<(String, u64)> {
    env.from_iter(job.delivery.clone())
        .flat_map(|line| line.split(';').map(String::from))
        .filter_map(|line| Some(line.strip_prefix('+')?.to_owned()))
        .map(|line| {
            let (item, quantity) = line.split_once(',').ok_or("no comma")?;
            if quantity == "0" {
                reject!(StockError::Empty);
            }
            if quantity.is_empty() {
                return (item.to_owned(), 1);
            }
            (item.to_owned(), quantity.parse()?)
        })
}

/// Totals each item.
#[job_flow(Warehouse)]
fn stock(env: &Env, job: &Warehouse) {
    deliveries(env, job)
        .inspect(|(item, _)| assert!(!item.is_empty(), "an item has a name"))
        .on_error(|fault| (fault.attempt() > 1).then_some(Directive::Skip))
        .key_by_ref(|(item, _)| item)
        .aggregate(|(_, quantity)| Stock {
            deliveries: Count(1),
            quantity: Sum(*quantity),
        })
        .map(|(item, stock)| format!("{item}: {} in {}", stock.quantity.0, stock.deliveries.0))
        .sink(job.results.clone());
}

/// Has closures that never finish, and those that give nothing.
#[operators]
pub fn refuse_all(numbers: Stream<u32>) {
    numbers.clone().for_each(|_| {});
    numbers.clone().for_each(|n| panic!("{n}"));
    numbers
        .filter(|n| reject!("{n}"))
        .flat_map(|_| -> Vec<u32> { reject!(StockError::Empty) })
        .map(|n| -> u32 { n + 1 })
        .for_each(|n| {
            if *n == 0 {
                return;
            }
            reject!("{n}");
        });
}
