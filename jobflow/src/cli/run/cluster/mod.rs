//! The flags that make a run part of a cluster.

mod local;

use std::time::Duration;

use clap::{Arg, ArgMatches, value_parser};

use crate::cli::diagnostic::Diagnostic;
use crate::cli::{args, settings};
use crate::job::JobEntry;
use crate::runtime::{Cluster, Run};
pub(super) use local::Crew;

/// The flag by which a process of a local cluster gets its peers. It overrules `--processes`.
const MEMBER_FLAG: &str = "local-peers";

pub(super) fn flags() -> [Arg; 6] {
    let peers = "The address of each process of a cluster, the same in all of them";
    let listen = "Listen here, if this process's address among the peers is not its own";
    let timeout = "How long a peer may be silent before it counts as lost [default: 5s]";
    [
        (args::option("peers", "HOST:PORT,..", peers).value_delimiter(','))
            .requires("process")
            .conflicts_with_all(["processes", "supervise"]),
        args::option(
            "process",
            "I",
            "This process's place among the peers, from 0",
        )
        .value_parser(value_parser!(usize)),
        args::option("peer-listen", "HOST:PORT", listen).requires("peers"),
        args::option("peer-timeout", "DURATION", timeout).value_parser(args::duration_of),
        args::option(
            "processes",
            "N",
            "Try a cluster of this many processes on this machine",
        )
        .value_parser(value_parser!(u8).range(1..=64))
        .conflicts_with("supervise"),
        args::option(MEMBER_FLAG, "", "")
            .value_delimiter(',')
            .hide(true),
    ]
    .map(|flag| flag.help_heading("Cluster"))
}

/// Whether another process of a local cluster tells the user all there is to tell.
pub(super) fn is_silent(args: &ArgMatches) -> bool {
    args.contains_id(MEMBER_FLAG)
}

/// Returns the other processes of a local cluster, which have yet to be started.
pub(super) fn apply(
    job: &JobEntry,
    args: &ArgMatches,
    run: &mut Run,
) -> Result<Option<Crew>, Diagnostic> {
    let cannot = |error| Diagnostic::error("cannot start a local cluster").cause(error);
    let peers = [
        args::all::<String>(args, "peers"),
        args::all(args, MEMBER_FLAG),
    ]
    .concat();
    let (mut cluster, crew) = match (args.get_one("process"), args.get_one::<u8>("processes")) {
        (Some(_), _) if peers.is_empty() => {
            return Err(Diagnostic::error("`--process` needs `--peers`"));
        }
        (Some(&process), _) => (
            Cluster::new(peers.iter().map(|peer| peer.trim()), process),
            None,
        ),
        (None, Some(&count)) => {
            let crew = Crew::new(count.into()).map_err(cannot)?;
            (crew.first(), Some(crew))
        }
        (None, None) => return Ok(None),
    };
    if is_silent(args) {
        local::end_with_parent().map_err(cannot)?;
    }
    if let Some(address) = args.get_one::<String>("peer-listen") {
        cluster = cluster.listen(address);
    }
    if let Some(&timeout) = args.get_one::<Duration>("peer-timeout") {
        cluster = cluster.peer_timeout(timeout);
    }
    cluster.job_settings = settings::texts(job, args)?;
    run.cluster = Some(cluster);
    Ok(crew)
}
