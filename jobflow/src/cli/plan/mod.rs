//! `plan`: how each flow would run.

mod dot;
mod listing;
mod outline;

use clap::{Arg, ArgMatches};

use super::{Abort, Exit, args, output};
use crate::job::JobEntry;
use outline::Outline;

pub(super) fn flags() -> impl Iterator<Item = Arg> {
    let dot = args::switch("dot", "Print a graph for Graphviz instead of text");
    args::planning_flags().into_iter().chain([dot])
}

pub(super) fn plan(job: &JobEntry, args: &ArgMatches) -> Result<Exit, Abort> {
    let plans = args::planned(job, args)?.plans()?;
    let flows: Vec<Outline> = plans.iter().map(Outline::of).collect();
    output::print(&match args.get_flag("dot") {
        true => dot::render(job.info.name, &flows),
        false => listing::render(&flows),
    })?;
    Ok(Exit::Done)
}
