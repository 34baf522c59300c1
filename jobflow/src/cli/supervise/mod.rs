//! `run --supervise`: the job runs in a child process, which is started again when it dies.

#[cfg(unix)]
mod child;
#[cfg(unix)]
mod inquest;
#[cfg(unix)]
mod parent;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, process, thread};

use clap::{Arg, ArgMatches};

use super::diagnostic::Diagnostic;
use super::{Abort, Exit, args};
use crate::runtime::Run;
use crate::shell::crash::Witness;

/// The flag by which a child is told its supervisor's folder. A variable would reach its own children.
const CHILD_FLAG: &str = "supervised-child";
/// The file that a supervisor keeps locked for as long as it lives.
const LOCK: &str = "lock";

pub(super) fn flags() -> [Arg; 3] {
    let supervise = "Start the process again if it dies, and set aside a record that kills it";
    let limit = "How long one call of a closure may take before it is reported [default: 1m]";
    [
        args::switch("supervise", supervise),
        args::option("time-limit", "DURATION", limit).value_parser(args::duration_of),
        args::path(CHILD_FLAG, "DIR", "").hide(true),
    ]
    .map(|flag| flag.help_heading("Recovery"))
}

/// Returns if this process is to run the job. A supervisor exits here, with its child's code.
pub(super) fn apply(args: &ArgMatches, run: &mut Run) -> Result<(), Abort> {
    if let Some(&limit) = args.get_one::<Duration>("time-limit") {
        run.time_limit = limit;
    }
    if !args.get_flag("supervise") {
        return Ok(());
    }
    if let Some(folder) = args.get_one::<PathBuf>(CHILD_FLAG) {
        let cannot = |error| Diagnostic::error("cannot reach the supervisor").cause(error);
        return Ok(submit(run, folder).map_err(cannot)?);
    }
    if (args.get_one::<PathBuf>("config")).is_some_and(|path| !path.is_file()) {
        let title = "with `--supervise`, `--config` must be a file: each process reads it again";
        return Err(Diagnostic::error(title).into());
    }
    #[cfg(unix)]
    process::exit(parent::supervise(run)?);
    #[cfg(not(unix))]
    Err(Diagnostic::error("`--supervise` needs a Unix system").into())
}

/// Makes this process the child of the supervisor that holds `folder`.
fn submit(run: &mut Run, folder: &Path) -> io::Result<()> {
    let lock = File::open(folder.join(LOCK))?;
    let witness = Box::leak(Box::new(Witness::open(folder)?));
    run.is_fresh &= !witness.is_sequel();
    run.witness = Some(witness);
    let follow = move || {
        while lock
            .lock()
            .is_err_and(|e| e.kind() == io::ErrorKind::Interrupted)
        {}
        // The supervisor was killed, and whoever did that meant the job.
        process::exit(Exit::Failed as i32)
    };
    let thread = thread::Builder::new().name("supervisor".to_owned());
    thread.spawn(follow).map(drop)
}
