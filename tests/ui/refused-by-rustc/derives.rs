use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize, Aggregate)]
struct Totals {
    orders: Count,
    cents: u64, // mistake
}

#[derive(Debug, DomainError)]
struct NotAnError; // mistake

fn main() {}
