//! The flags that decide what a run starts from, and how it checkpoints and stops.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgMatches};

use crate::cli::args;
use crate::runtime::Run;

pub(super) fn flags() -> [Arg; 5] {
    let interval = "How often each flow takes a checkpoint; `off` for only when it stops or ends \
                    [default: 1s]";
    let deadline = "How long the job may take to stop after SIGTERM or Ctrl-C [default: 25s]";
    let flags = [
        args::option("checkpoint-interval", "DURATION|off", interval).value_parser(interval_of),
        args::switch("fresh", "Start anew instead of resuming an interrupted run"),
        args::path("from", "DIR", "Start from the savepoint in this folder"),
        args::drop_state_flag(),
        args::option("stop-deadline", "DURATION", deadline).value_parser(args::duration_of),
    ];
    flags.map(|flag| flag.help_heading("Recovery"))
}

pub(super) fn apply(args: &ArgMatches, run: &mut Run) {
    if let Some(&interval) = args.get_one("checkpoint-interval") {
        run.checkpoint_interval = interval;
    }
    if let Some(&deadline) = args.get_one("stop-deadline") {
        run.stop_deadline = deadline;
    }
    run.is_fresh = args.get_flag("fresh");
    run.savepoint = args.get_one::<PathBuf>("from").cloned();
    run.dropped_states = args::all(args, "drop-state");
}

fn interval_of(word: &str) -> Result<Option<Duration>, String> {
    match word.eq_ignore_ascii_case("off") {
        true => Ok(None),
        false => args::duration_of(word).map(Some),
    }
}
