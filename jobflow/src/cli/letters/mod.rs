//! `dead-letters`: reading what runs have left in the state folder, and dealing with it.

mod choice;
mod export;
mod list;
mod resolve;
mod show;

use clap::{Arg, ArgGroup, ArgMatches, Command, value_parser};

use super::{Abort, Exit, args, logs, settings, text};
use crate::job::{JobEntry, JobInfo};
use crate::letters::DeadLetter;
use crate::runtime::Action;

pub(super) fn command(job: Option<&JobInfo>) -> Command {
    let list = Command::new("list")
        .about("Count the letters of each flow's latest run, by operator and error")
        .args(choice::flags())
        .arg(args::unmask_flag())
        .arg(args::switch(
            "json",
            "Print every letter, as one line of JSON each",
        ));
    let id = Arg::new("id").value_name("ID").required(true);
    let show = Command::new("show").about("Show one letter in full").args([
        id.help("The letter's id, from `dead-letters list` or a run's summary"),
        args::switch("json", "Print it as one line of JSON"),
        args::unmask_flag(),
        args::state_flag(),
    ]);
    let export = Command::new("export")
        .about("Write letters as JSON Lines")
        .args(choice::flags())
        .arg(args::unmask_flag())
        .arg(args::path(
            "to",
            "FILE",
            "A new file to write [default: stdout]",
        ));
    let dry_run = args::switch("dry-run", "Say what would happen, and change nothing");
    let discard = Command::new("discard")
        .about("Give letters up, so that they are no longer listed or redriven")
        .args(choice::flags())
        .arg(dry_run.clone())
        .group(
            ArgGroup::new("choice")
                .args(choice::NAMES)
                .multiple(true)
                .required(true),
        );
    let parallelism = "Subtasks for each operator, if the job is not running";
    let redrive = Command::new("redrive")
        .about("Send letters back to the operators at which they failed, exactly once")
        .args(choice::flags())
        .args([
            dry_run,
            args::option("parallelism", "N", parallelism).value_parser(value_parser!(usize)),
            args::path("config", "FILE", "A TOML file of the job's settings"),
        ])
        .args(logs::flags())
        .after_help(
            "A running job takes the letters in itself. Otherwise this needs the settings that the \
             job was run with.\n\nExit codes: 0 all were redriven, 1 a flow failed, 2 refused, 3 \
             some stay or failed again.",
        );
    Command::new("dead-letters")
        .about("Look at the records that failed, and redrive or discard them")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([list, show, with_settings(redrive, job), export, discard])
}

/// A setting that is called as one of the command's own flags, such as `kind`, becomes `--job-kind`.
fn with_settings(command: Command, job: Option<&JobInfo>) -> Command {
    let own: Vec<String> = (command.get_arguments())
        .filter_map(|flag| flag.get_long().map(str::to_owned))
        .collect();
    let flags = job.map(settings::flags).unwrap_or_default().into_iter();
    command.args(flags.map(
        |flag| match own.iter().find(|own| flag.get_long() == Some(own)) {
            Some(taken) => flag.long(format!("job-{taken}")),
            None => flag,
        },
    ))
}

pub(super) fn execute(
    job: &JobEntry,
    name: &str,
    args: &ArgMatches,
    again: &str,
) -> Result<Exit, Abort> {
    match name {
        "show" => show::show(job, args),
        "export" => export::export(job, args),
        "redrive" => resolve::resolve(job, Action::Redrive, args),
        "discard" => resolve::resolve(job, Action::Discard, args),
        _ => list::list(job, args, again),
    }
}

fn json_line(letter: &DeadLetter) -> std::io::Result<String> {
    Ok(text::json(serde_json::to_string(letter)?) + "\n")
}
