//! The workloads on files. Short strings are held inline, as the peers hold theirs.

use compact_str::CompactString;
use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Bench;
use crate::digest::{row, text};

#[job_flow(Bench)]
fn wordcount(env: &Env, job: &Bench) {
    env.source(Files::lines(&job.input))
        .flat_map(|line| line.split(' ').map(CompactString::new))
        .key_by_ref(|word| word)
        .count()
        .map(|(word, count)| row([text(word), *count]))
        .sink(job.digest.clone());
}

#[derive(Serialize, Deserialize)]
struct Sale {
    id: u64,
    customer: CompactString,
    country: CompactString,
    sku: CompactString,
    quantity: i64,
    unit_cents: u64,
    time: u64,
}

#[derive(Debug, thiserror::Error, DomainError)]
#[error("quantity {0} is not positive")]
struct NotPositive(i64);

#[job_flow(Bench)]
fn etl(env: &Env, job: &Bench) {
    env.source(Files::json_lines::<Sale>(&job.input))
        .key_by_ref(|sale| &sale.customer)
        .aggregate(|sale| {
            if sale.quantity <= 0 {
                reject!(NotPositive(sale.quantity));
            }
            (Count(1), Sum(sale.quantity as u64 * sale.unit_cents))
        })
        .map(|(customer, (count, cents))| row([text(customer), count.0, cents.0]))
        .sink(job.digest.clone());
}
