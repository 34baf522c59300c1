//! `dead-letters list`: choosing letters, and printing them as a table of groups or one by one.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};

use clap::ArgMatches;
use console::Alignment::{Left, Right};
use indicatif::HumanCount;

use super::groups::{Group, Groups, Section, Variety};
use super::json_line;
use crate::cli::diagnostic::Diagnostic;
use crate::cli::output::{self, BOLD, DIM, paint, table};
use crate::cli::refusal::suggest;
use crate::cli::{Abort, Exit, args, text};
use crate::job::{FlowEntry, JobEntry};
use crate::letters::{DeadLetter, LetterRun, LetterStore};
use crate::shell::Kind;

pub(in crate::cli) fn list(job: &JobEntry, args: &ArgMatches, again: &str) -> Result<Exit, Abort> {
    let (runs, left_out) = choose_runs(job, args)?;
    let operators: Vec<String> = args::all(args, "operator");
    let kinds: Vec<Kind> = args::all(args, "kind");
    let mut exit = Exit::Done;
    let mut passed_over = BTreeSet::new();
    let letters = runs
        .iter()
        .flat_map(LetterRun::letters)
        .filter_map(|letter| {
            let tell = |error| {
                output::tell(&Diagnostic::of_error(&error).render());
                exit = Exit::Failed;
            };
            letter.map_err(tell).ok()
        })
        .filter(|letter| {
            let is_wanted = passes(&operators, &letter.operator);
            if !is_wanted && !passed_over.contains(&letter.operator) {
                passed_over.insert(letter.operator.clone());
            }
            is_wanted
        })
        .filter(|letter| passes(&kinds, &letter.failure.kind));

    let mut footnote = String::new();
    if runs.is_empty() {
        let state = text::line(args::state(args).display());
        footnote = format!("No run is recorded in {state}; `--state DIR` names another folder.\n");
    } else if left_out > 0 {
        let runs = text::count(left_out, "earlier run");
        footnote = format!("Not shown: the letters of {runs}; `--all` includes them.\n");
    }
    if args.get_flag("json") {
        print_each(letters).map_err(Abort::Stdout)?;
        output::tell(&footnote);
    } else {
        let sections = letters.collect::<Groups>().into_sections();
        let groups = || sections.iter().flat_map(|section| &section.groups);
        let is_filtered = !operators.is_empty() || !kinds.is_empty();
        let listing = match groups().next() {
            None if !passed_over.is_empty() => {
                let names = text::line(Vec::from_iter(passed_over).join(", "));
                format!("No dead letters match. Other operators have some: {names}\n")
            }
            None if is_filtered => "No dead letters match.\n".to_owned(),
            None => "No dead letters.\n".to_owned(),
            Some(first) => {
                let show = args::letters_command(again, &format!("show {}", first.id), args);
                let total = text::count(groups().map(|group| group.count).sum(), "dead letter");
                let tables: String = sections.iter().map(tabulate).collect();
                format!("{tables}{total}. To see one: {}\n", paint(BOLD, show))
            }
        };
        output::print(&(listing + &footnote))?;
    }
    Ok(exit)
}

fn passes<T: PartialEq>(wanted: &[T], value: &T) -> bool {
    wanted.is_empty() || wanted.contains(value)
}

/// The runs to list, and how many others of the same flows hold letters.
fn choose_runs(job: &JobEntry, args: &ArgMatches) -> Result<(Vec<LetterRun>, u64), Abort> {
    let runs = LetterStore::new(args::state(args), job.info.name).runs();
    let mut runs = runs.map_err(|error| Abort::Failed(Diagnostic::of_error(&error)))?;
    let flows: Vec<String> = args::all(args, "flow");
    check_flows(&flows, job, &runs)?;
    runs.retain(|run| passes(&flows, &run.flow));
    if args.get_flag("all") {
        return Ok((runs, 0));
    }
    let (mut latest, mut left_out) = (Vec::new(), 0);
    for of_flow in runs.chunk_by(|a, b| a.flow == b.flow) {
        if let [earlier @ .., last] = of_flow {
            latest.push(last.clone());
            let has_letters = |run: &&LetterRun| run.letters().next().is_some();
            left_out += earlier.iter().filter(has_letters).count() as u64;
        }
    }
    Ok((latest, left_out))
}

/// A mistyped name must not look like a flow with no letters. A flow that the program no longer has
/// is still known by its runs.
fn check_flows(wanted: &[String], job: &JobEntry, runs: &[LetterRun]) -> Result<(), Diagnostic> {
    let registered = FlowEntry::of_job((job.type_id)());
    let mut known: Vec<&str> = registered.iter().map(|flow| flow.name).collect();
    known.extend(runs.iter().map(|run| run.flow.as_str()));
    known.sort_unstable();
    known.dedup();
    match wanted.iter().find(|name| !known.contains(&name.as_str())) {
        Some(name) => {
            let help = suggest(name, &known, "flows");
            Err(Diagnostic::error(format!("there is no flow `{name}`")).help(help))
        }
        None => Ok(()),
    }
}

fn print_each(letters: impl Iterator<Item = DeadLetter>) -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    for letter in letters {
        stdout.write_all(json_line(&letter)?.as_bytes())?;
    }
    stdout.flush()
}

fn tabulate(section: &Section) -> String {
    let row = |group: &Group| {
        let error = text::line(&group.error);
        [
            paint(BOLD, HumanCount(group.count)),
            group.kind.to_string(),
            paint(DIM, text::line(&group.id)),
            match group.variety {
                Variety::Same => error,
                Variety::Similar => format!("{error} {}", paint(DIM, "(and similar)")),
                Variety::Mixed => format!("{} {error}", paint(DIM, "(other errors, such as)")),
            },
        ]
    };
    let rows: Vec<_> = section.groups.iter().map(row).collect();
    let title = format!("`{}` of flow `{}`", section.operator, section.flow);
    format!(
        "{}  {}\n{}\n",
        paint(BOLD, text::line(title)),
        paint(DIM, text::line(&section.site)),
        table("  ", [Right, Left, Left, Left], &rows)
    )
}
