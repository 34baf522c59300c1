//! Finding the running job that a command means.

use clap::ArgMatches;

use crate::cli::diagnostic::Diagnostic;
use crate::cli::{Abort, args};
use crate::ui::{Client, Status};

pub(super) struct Found {
    pub(super) client: Client,
    pub(super) status: Status,
}

/// There are several if its flows were started apart, with `--flow`. There is at least one.
pub(super) fn find(job: &str, args: &ArgMatches) -> Result<Vec<Found>, Abort> {
    let state = args::state(args);
    let clients = match args.get_one::<String>("ui") {
        Some(address) => vec![Client::at(address)],
        None => Client::beside(state, job).map_err(|error| {
            Diagnostic::error(format!("cannot look for the job in {}", state.display()))
                .cause(error)
        })?,
    };
    let (mut found, mut trouble) = (Vec::<Found>::new(), None);
    for client in clients {
        match client.status() {
            Ok(status) if status.report.job != job => {
                let (address, other) = (client.address(), &status.report.job);
                let title = format!("the job at {address} is `{other}`, not `{job}`");
                trouble.get_or_insert(Diagnostic::error(title).into());
            }
            // The processes of a cluster all show the same flows.
            Ok(status) if found.iter().any(|it| names(&it.status).eq(names(&status))) => {}
            Ok(status) => found.push(Found { client, status }),
            Err(error) => drop(trouble.get_or_insert(Abort::from(error))),
        }
    }
    let none = || {
        let state = state.display();
        Diagnostic::error(format!(
            "job `{job}` is not running with `--ui` on the state in {state}"
        ))
        .help("`--state DIR` names other state, and `--ui ADDRESS` a job elsewhere")
        .into()
    };
    match found.is_empty() {
        true => Err(trouble.unwrap_or_else(none)),
        false => Ok(found),
    }
}

fn names(status: &Status) -> impl Iterator<Item = &str> {
    status.report.flows.iter().map(|flow| &*flow.name)
}
