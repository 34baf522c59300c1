//! `plan`: how each flow would run.

mod against;
mod dot;
mod listing;
mod outline;

use std::path::PathBuf;

use clap::{Arg, ArgMatches};

use super::{Abort, Exit, args, output};
use crate::job::JobEntry;
use outline::Outline;

pub(super) fn flags() -> impl Iterator<Item = Arg> {
    let dot = args::switch("dot", "Print a graph for Graphviz instead of text");
    let help = "Check instead what the job would restore from this savepoint or state folder";
    let against = args::path("against", "DIR", help).conflicts_with("dot");
    let drop_state = args::drop_state_flag().requires("against");
    args::planning_flags()
        .into_iter()
        .chain([dot, against, drop_state])
}

pub(super) fn plan(job: &JobEntry, args: &ArgMatches) -> Result<Exit, Abort> {
    let mut run = args::planned(job, args)?;
    let plans = run.plans()?;
    if let Some(folder) = args.get_one::<PathBuf>("against") {
        run.dropped_states = args::all(args, "drop-state");
        return against::check(&run, &plans, folder);
    }
    let flows: Vec<Outline> = plans.iter().map(Outline::of).collect();
    output::print(&match args.get_flag("dot") {
        true => dot::render(job.info.name, &flows),
        false => listing::render(&flows),
    })?;
    Ok(Exit::Done)
}
