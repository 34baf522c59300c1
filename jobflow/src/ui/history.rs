//! The last minutes of each flow, for the charts and for rates.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::runtime::{LatencyReport, Phase, Report};

/// Five minutes, at one a second.
const SAMPLES: usize = 300;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub(crate) flows: BTreeMap<String, VecDeque<Sample>>,
    /// As of each flow's last sample.
    #[serde(skip)]
    latencies: BTreeMap<String, LatencyReport>,
}

/// The counts are totals. The latencies are those since the sample before, in seconds.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sample {
    pub(crate) time: i64,
    pub(crate) read: u64,
    pub(crate) out: u64,
    pub(crate) dead: u64,
    latency_p50: Option<f64>,
    latency_p99: Option<f64>,
}

impl History {
    pub(super) fn note(&mut self, time: i64, report: &Report) {
        // A process that has not heard from its leader knows no counts.
        for flow in report.flows.iter().filter(|it| it.phase != Phase::Starting) {
            let before = self
                .latencies
                .insert(flow.name.clone(), flow.latency.clone());
            let quantile = |share| quantile(before.as_ref()?, &flow.latency, share);
            let samples = self.flows.entry(flow.name.clone()).or_default();
            if samples.len() == SAMPLES {
                samples.pop_front();
            }
            samples.push_back(Sample {
                time,
                read: flow.read(),
                out: flow.out(),
                dead: flow.dead(),
                latency_p50: quantile(0.5),
                latency_p99: quantile(0.99),
            });
        }
    }
}

/// As Prometheus estimates it: records are taken to be spread evenly within their bucket.
fn quantile(before: &LatencyReport, now: &LatencyReport, share: f64) -> Option<f64> {
    let count = now.count.checked_sub(before.count).filter(|&it| it > 0)?;
    let rank = share * count as f64;
    let (mut floor, mut below) = (0.0, 0.0);
    for (&(limit, now), &(_, before)) in now.buckets.iter().zip(&before.buckets) {
        let within = now.saturating_sub(before) as f64;
        if within >= rank {
            return Some(floor + (limit - floor) * (rank - below) / (within - below));
        }
        (floor, below) = (limit, within);
    }
    Some(floor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_that_of_the_records_since_the_last_sample() {
        let report = |count, [fast, slow]: [u64; 2]| LatencyReport {
            count,
            sum_seconds: 0.0,
            buckets: vec![(1.0, fast), (3.0, slow)],
        };
        let before = report(100, [100, 100]);
        assert_eq!(quantile(&before, &before, 0.5), None);
        assert_eq!(quantile(&before, &report(110, [100, 110]), 0.5), Some(2.0));
        assert_eq!(quantile(&before, &report(110, [110, 110]), 0.5), Some(0.5));
        assert_eq!(quantile(&before, &report(110, [105, 105]), 0.99), Some(3.0));
    }
}
