//! The record that goes to and from servers.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct Payment {
    pub(crate) id: u64,
    pub(crate) customer: String,
    pub(crate) cents: u64,
    pub(crate) rate: f64,
    pub(crate) is_settled: bool,
}

pub(crate) fn payment(id: u64) -> Payment {
    Payment {
        id,
        customer: format!("customer-{}", id * 7919 % 100_000),
        cents: id * 31 % 50_000,
        rate: (id % 4000) as f64 / 1000.0,
        is_settled: id % 10 < 7,
    }
}
