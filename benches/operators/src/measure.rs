//! Running a flow against the clock.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use jobflow::Report;
use jobflow::prelude::*;

/// The best of this many is reported.
pub(crate) const ROUNDS: usize = 3;

/// Runs a job on default settings, with a state folder of its own. Its start and end are timed too.
pub(crate) fn time_job<J: Job>(runner: Runner<J>) -> Result<(Report, Duration)> {
    let state = tempfile::tempdir()?;
    let started = Instant::now();
    let report = runner.state(state.path()).run()?;
    let time = started.elapsed();
    expect_finished(&report)?;
    Ok((report, time))
}

pub(crate) fn expect_finished(report: &Report) -> Result<()> {
    if let Some(failure) = report.flows.iter().find_map(|flow| flow.failure.as_ref()) {
        bail!("the flow failed: {}", failure.failure);
    }
    let outcome = &report.outcome;
    ensure!(*outcome == Outcome::Finished, "the outcome is {outcome:?}");
    Ok(())
}

/// `records` times `scale`, as a positive multiple of 100, so that tenths and hundredths are exact.
pub(crate) fn scaled(records: u64, scale: f64) -> Result<u64> {
    ensure!(
        scale.is_finite() && scale > 0.0,
        "`--scale` must be above 0"
    );
    Ok((records as f64 * scale / 100.0).ceil() as u64 * 100)
}
