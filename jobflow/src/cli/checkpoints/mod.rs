//! `checkpoints`: looking at a state folder or a savepoint, and making a savepoint. They take no
//! lock, so they work while the job runs.

mod inspect;

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};
use console::Alignment::{Left, Right};
use indicatif::HumanBytes;

use super::diagnostic::Diagnostic;
use super::output::{self, BOLD, paint, table};
use super::refusal::suggest;
use super::{Abort, Exit, args, text};
use crate::checkpoint::{Checkpoint, CheckpointError, SavedState, Stage};
use crate::job::JobEntry;
use crate::runtime::Shelf;
use crate::time::show;

pub(super) fn command() -> Command {
    let state =
        args::state_flag().help("The folder or s3:// prefix of the state, or of a savepoint");
    let with_flags = |name, about| {
        let command = Command::new(name).about(about);
        command.args([args::flow_flag(), state.clone()])
    };
    let folder = Arg::new("folder")
        .value_name("DIR")
        .value_parser(value_parser!(PathBuf))
        .required(true)
        .help("A new or empty folder or s3:// prefix");
    Command::new("checkpoints")
        .about("Look at the job's checkpoints, or keep them as a savepoint")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            with_flags("list", "List each flow's checkpoints"),
            with_flags("inspect", "Show what each flow's latest checkpoint holds")
                .arg(args::switch("json", "Print a line of JSON for each flow"))
                .arg(args::unmask_flag()),
            with_flags(
                "save",
                "Copy each flow's latest checkpoint into a savepoint",
            )
            .arg(folder),
        ])
}

pub(super) fn execute(job: &JobEntry, command: &str, args: &ArgMatches) -> Result<Exit, Abort> {
    let shelf = Shelf {
        root: args::state(args),
        job: job.info.name,
    };
    let flows = chosen_flows(shelf, args)?;
    match command {
        "list" => list(shelf, &flows),
        "inspect" => inspect::inspect(shelf, &flows, args),
        _ => save(shelf, &flows, args),
    }
}

/// The flows that are on the shelf, of which there must be one.
pub(super) fn flows_on(shelf: Shelf<'_>) -> Result<Vec<String>, Abort> {
    let flows = shelf.flows()?;
    if flows.is_empty() {
        let (job, root) = (shelf.job, shelf.root.display());
        let title = format!("there are no checkpoints of job `{job}` in {root}");
        let help = "give the folder that the run had as `--state`, or one from `checkpoints save`";
        return Err(Diagnostic::error(title).help(help).into());
    }
    Ok(flows)
}

fn chosen_flows(shelf: Shelf<'_>, args: &ArgMatches) -> Result<Vec<String>, Abort> {
    let mut flows = flows_on(shelf)?;
    let wanted: Vec<String> = args::all(args, "flow");
    if let Some(name) = wanted.iter().find(|name| !flows.contains(name)) {
        let known: Vec<&str> = flows.iter().map(String::as_str).collect();
        let title = format!("there are no checkpoints of a flow `{name}`");
        let help = suggest(name, &known, "flows");
        return Err(Diagnostic::error(title).help(help).into());
    }
    flows.retain(|flow| wanted.is_empty() || wanted.contains(flow));
    Ok(flows)
}

fn list(shelf: Shelf<'_>, flows: &[String]) -> Result<Exit, Abort> {
    let (mut rows, mut exit) = (Vec::new(), Exit::Done);
    for flow in flows {
        let Some(store) = shelf.store(flow)? else {
            continue;
        };
        for listed in store.list()? {
            match store.read(&listed) {
                Ok(checkpoint) => rows.push(row(&checkpoint)),
                Err(error) if error.is_gone() => {}
                Err(error) => exit = unreadable(&error),
            }
        }
    }
    output::print(&table("", COLUMNS, &rows))?;
    Ok(exit)
}

/// The other checkpoints are still shown.
fn unreadable(error: &CheckpointError) -> Exit {
    output::tell(&Diagnostic::of_error(error).render());
    Exit::Failed
}

fn save(shelf: Shelf<'_>, flows: &[String], args: &ArgMatches) -> Result<Exit, Abort> {
    let folder: &PathBuf = args.get_one("folder").expect("clap requires it");
    let rows: Vec<_> = shelf.save(flows, folder)?.iter().map(row).collect();
    let folder = text::shell_word(&text::line(folder.display()));
    let flag = paint(BOLD, format!("--from {folder}"));
    let saved = table("", COLUMNS, &rows);
    output::print(&format!("{saved}\nSaved. To start from it, pass {flag}\n"))?;
    Ok(Exit::Done)
}

const COLUMNS: [console::Alignment; 6] = [Left, Left, Left, Left, Right, Right];

fn row(checkpoint: &Checkpoint) -> [String; 6] {
    let operators = checkpoint.operators.iter();
    let sources = operators.filter(|operator| operator.kind == "source");
    let read = sources.map(|source| source.counts.input).sum();
    let bytes: usize = checkpoint.states().map(SavedState::bytes).sum();
    let stage = match checkpoint.stage {
        Stage::Started => "at the start",
        Stage::Running => "under way",
        Stage::Finished => "finished",
    };
    [
        paint(BOLD, text::line(&checkpoint.flow)),
        format!("checkpoint {}", checkpoint.number),
        show(checkpoint.time),
        stage.to_owned(),
        format!("{} read", text::count(read, "record")),
        format!("{} of state", HumanBytes(bytes as u64)),
    ]
}
