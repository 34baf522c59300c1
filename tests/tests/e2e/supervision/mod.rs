//! Directives that restart, restart strategies, supervision and error budgets, through `Runner`.

mod attributes;
mod budgets;
mod restarts;
mod savepoints;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use jobflow::Report;
use jobflow::prelude::*;
use jobflow_tests::{Blank, in_time};

fn run_in<J: Job>(state: &Path, runner: Runner<J>) -> Report {
    let runner = runner.state(state);
    in_time(|| runner.run()).unwrap()
}

fn run<J: Job>(runner: Runner<J>) -> Report {
    run_in(tempfile::tempdir().unwrap().path(), runner)
}

fn blank() -> Runner<Blank> {
    Runner::new(Blank).parallelism(1)
}

/// A flow that escalates at its third record, the first `failures` times that it meets it.
fn shaky(failures: u64) -> impl Fn(&Env, &'static Blank) + Send + Sync {
    let met = Arc::new(AtomicU64::new(0));
    move |env, _| {
        let met = met.clone();
        env.from_iter(0..5)
            .for_each(move |&n| assert!(n != 2 || met.fetch_add(1, SeqCst) >= failures))
            .on_error(Directive::Escalate);
    }
}

/// Each flow's outcome and restarts.
fn fates(report: &Report) -> Vec<(Outcome, usize)> {
    let flows = report.flows.iter();
    flows.map(|it| (it.outcome, it.restarts.len())).collect()
}
