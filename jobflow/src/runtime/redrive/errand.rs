//! Carrying out an order for a flow that is not running.

use super::sort::Sorter;
use super::{Desk, Order, RedriveReport, StayReason, ledger};
use crate::checkpoint::Checkpoint;
use crate::operator::Spread;
use crate::runtime::basis::Basis;
use crate::runtime::worker::Worker;
use crate::runtime::{Connectors, History, Home, Opening, Run, StartError};
use crate::shell::CapturePanics;
use crate::threads;

pub(super) fn discard(order: &Order, flow: &str, home: &Home) -> Result<RedriveReport, StartError> {
    let checkpoint = home.checkpoints.latest()?.map(|(checkpoint, _)| checkpoint);
    let mut report = RedriveReport::new(flow);
    ledger::discard(order, &home.letters, checkpoint.as_ref(), &mut report)?;
    Ok(report)
}

pub(super) fn redrive(
    order: &Order,
    run: &Run,
    flow: &str,
    home: Home,
) -> Result<RedriveReport, StartError> {
    let work = move || {
        let _quiet = CapturePanics::start();
        resume(order, run, flow, &home)
    };
    threads::run_apart(work).map_err(StartError::Thread)?
}

fn resume(order: &Order, run: &Run, flow: &str, home: &Home) -> Result<RedriveReport, StartError> {
    let plan = match run.plan_of(flow, Spread::ALONE) {
        Err(StartError::UnknownFlow { .. }) => {
            return keep_all(order, flow, home, StayReason::OperatorGone);
        }
        plan => plan?,
    };
    let mut basis = Basis::latest(run, flow, home)?;
    if !basis.checkpoint.can_resume && !basis.checkpoint.has_ended() {
        return keep_all(order, flow, home, StayReason::Unresumable);
    }
    hold_what_is_kept(&mut basis.checkpoint, home)?;
    let mut connectors = Connectors::of(&plan);
    let report = Opening::with_inputs(run, plan, basis, home, true)
        .and_then(|opening| deliver(order, run, home, opening));
    // The flow may be run again, with the same channels.
    connectors.hand_over();
    report
}

/// Where the input is not read again, letters from after the checkpoint stay at a resume.
fn hold_what_is_kept(checkpoint: &mut Checkpoint, home: &Home) -> Result<(), StartError> {
    if !checkpoint.cuts_later_letters() {
        let run = home.letters.run(&checkpoint.flow, checkpoint.run.clone());
        checkpoint.letters = run.rewind(None)?;
    }
    Ok(())
}

fn deliver(
    order: &Order,
    run: &Run,
    home: &Home,
    opening: Opening,
) -> Result<RedriveReport, StartError> {
    let (plan, mut standings) = (&opening.plan, opening.standings());
    let has_ended = plan.sources().all(|node| {
        plan.setups[node].feeds_only_tables || standings[plan.nodes[node].operator].has_ended
    });
    // An operator that has been added since has missed the rest of the input.
    (standings.iter_mut()).for_each(|standing| standing.has_ended |= has_ended);
    let sorter = Sorter {
        plan,
        splits: &opening.splits,
        checkpoint: &opening.basis.checkpoint,
        standings: &standings,
        is_open: &|_| true,
    };
    let mut report = RedriveReport::new(&plan.flow);
    let sorted = sorter.sort(order, &home.letters, &mut report)?;
    if order.is_dry_run || (sorted.parcels.is_empty() && sorted.uncommitted == 0) {
        return Ok(report);
    }
    opening.start_sinks()?;
    let (workers, wakers) = Worker::team(opening.workers());
    let mut attempt = opening.open(run, home, &History::default(), wakers)?;
    let (store, work) = (home.letters.clone(), (sorted.parcels, report));
    let desk = Desk::for_errand(store, work, has_ended, &attempt.coordinator);
    Ok(attempt.run_with(run, workers, desk).1.unwrap_or_default())
}

fn keep_all(
    order: &Order,
    flow: &str,
    home: &Home,
    reason: StayReason,
) -> Result<RedriveReport, StartError> {
    let mut report = RedriveReport::new(flow);
    for run in order.selection.runs_among(&home.letters.runs_of(flow)?) {
        for letter in order.selection.in_run(&run) {
            let letter = letter?;
            report.keep(&letter.operator().name, reason.clone(), || letter.id());
        }
    }
    Ok(report)
}
