//! `plan --against`: what this program would make of a savepoint. It opens no source or sink.

use std::path::Path;

use console::Alignment::Left;

use crate::checkpoint::{Inheritance, Misfit, SavedOperator, SavedState, Thoroughness, identify};
use crate::cli::output::{self, BAD, BOLD, GOOD, WARY, paint, table};
use crate::cli::{Abort, Exit, checkpoints, refusal, text};
use crate::plan::Plan;
use crate::runtime::{Run, Shelf};
use crate::shell::CapturePanics;

type Row = [String; 3];

pub(super) fn check(run: &Run, plans: &[Plan], root: &Path) -> Result<Exit, Abort> {
    let job = run.info.name;
    let shelf = Shelf { root, job };
    checkpoints::flows_on(shelf)?;
    // Users' `Deserialize` runs here.
    let _quiet = CapturePanics::start();
    let (mut listing, mut refusals) = (String::new(), String::new());
    let mut section = |flow: &str, basis: &str, mut rows: Vec<Row>, mut misfits: Vec<Misfit>| {
        let is_dropped = |misfit: &Misfit| run.dropped_states.contains(&misfit.operator);
        rows.extend(misfits.iter().map(|misfit| {
            let fate = match is_dropped(misfit) {
                true => paint(WARY, "dropped"),
                false => paint(BAD, "refused"),
            };
            [
                fate,
                text::line(&misfit.operator),
                text::line(&misfit.reason),
            ]
        }));
        let title = paint(BOLD, text::line(format!("flow {flow}")));
        listing += &format!("{title}, {basis}\n{}", table("  ", [Left; 3], &rows));
        misfits.retain(|misfit| !is_dropped(misfit));
        if !misfits.is_empty() {
            refusals += &format!("\n{}", refusal::misfitting(flow, &misfits).render());
        }
    };
    for plan in plans {
        let (basis, saved) = match shelf.savepoint(&plan.flow)? {
            Some(found) => (
                format!("against checkpoint {}", found.number),
                found.operators,
            ),
            None => ("which has no checkpoint there".to_owned(), Vec::new()),
        };
        let inheritance = Inheritance::of(&saved, plan, Thoroughness::FULL);
        let operators = identify(plan);
        let heirs = operators.iter().zip(&inheritance.states);
        let is_misfit = |name| inheritance.misfits.iter().any(|it| it.operator == name);
        let heirs =
            heirs.filter(|(operator, state)| state.is_some() || !is_misfit(&*operator.name));
        let rows = heirs.filter_map(|(operator, state)| row(operator, state.as_ref()));
        section(&plan.flow, &basis, rows.collect(), inheritance.misfits);
    }
    for orphan in shelf.orphans(run)? {
        let flow = orphan.operator.clone();
        section(&flow, "which is not in the job", Vec::new(), vec![orphan]);
    }
    let printed = output::print(&listing);
    if refusals.is_empty() {
        return printed.map(|()| Exit::Done);
    }
    // The verdict stands even if nobody reads the listing.
    output::tell(&refusals);
    Ok(Exit::Refused)
}

/// `None` for an operator that keeps no state.
fn row(operator: &SavedOperator, inherited: Option<&(String, SavedState)>) -> Option<Row> {
    operator.state.as_ref()?;
    let name = text::line(&operator.name);
    let Some((saved_as, state)) = inherited else {
        return Some([paint(WARY, "starts empty"), name, String::new()]);
    };
    let is_connector = matches!(&*operator.kind, "source" | "sink");
    let details = [
        (state.keys() > 0).then(|| text::count(state.keys() as u64, "key")),
        (*saved_as != operator.name).then(|| text::line(format!("saved as `{saved_as}`"))),
        is_connector.then(|| "if it agrees when the run opens it".to_owned()),
    ];
    let details = Vec::from_iter(details.into_iter().flatten()).join(", ");
    Some([paint(GOOD, "restores"), name, details])
}
