//! A histogram of how long sampled records take from their source to the end of a stream.

use std::ops::AddAssign;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// In seconds.
const LIMITS: [f64; 19] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5,
    5.0, 10.0, 30.0, 60.0, 300.0,
];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Latencies {
    /// For each limit, the records between the one before and it. The last has the rest.
    records: [u64; LIMITS.len() + 1],
    pub(crate) sum_seconds: f64,
}

impl Latencies {
    pub(super) fn add(&mut self, records: usize, latency: Duration) {
        let seconds = latency.as_secs_f64();
        self.records[LIMITS.partition_point(|&limit| limit < seconds)] += records as u64;
        self.sum_seconds += seconds * records as f64;
    }

    pub(crate) fn count(&self) -> u64 {
        self.records.iter().sum()
    }

    /// Each limit, with how many records took no longer.
    pub(crate) fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        let totals = self.records.iter().scan(0, |total, records| {
            *total += records;
            Some(*total)
        });
        LIMITS.into_iter().zip(totals)
    }
}

impl AddAssign for Latencies {
    fn add_assign(&mut self, other: Latencies) {
        (self.records.iter_mut().zip(other.records)).for_each(|(own, more)| *own += more);
        self.sum_seconds += other.sum_seconds;
    }
}
