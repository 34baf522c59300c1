//! The flags that choose letters.

use std::collections::BTreeSet;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use crate::cli::diagnostic::Diagnostic;
use crate::cli::refusal::suggest;
use crate::cli::{Abort, Exit, args, output, text};
use crate::job::{FlowEntry, JobEntry};
use crate::letters::{DeadLetter, LetterRun, LetterStore, Selection, StoreError};
use crate::shell::Kind;

// A setting's name has no dash, so it cannot be one of these.
const IDS: &str = "with-id";
const OPERATOR: &str = "of-operator";
const KIND: &str = "of-kind";
const NEWER: &str = "newer-than";
const OLDER: &str = "older-than";
const ALL: &str = "all-runs";

pub(super) const NAMES: [&str; 7] = [IDS, "flow", OPERATOR, KIND, NEWER, OLDER, ALL];

pub(super) fn flags() -> [Arg; 8] {
    let repeated = |name, value, help| args::option(name, value, help).action(ArgAction::Append);
    let age = |name, help| args::option(name, "AGE", help).value_parser(humantime::parse_duration);
    let ids = Arg::new(IDS).value_name("ID").action(ArgAction::Append);
    let kind = "Only this kind, such as error, panic or decode; may be repeated";
    [
        ids.help("Only these letters, of any run"),
        args::flow_flag(),
        repeated(OPERATOR, "NAME", "Only this operator; may be repeated").long("operator"),
        repeated(KIND, "KIND", kind)
            .long("kind")
            .value_parser(kind_named),
        age(NEWER, "Only what failed within this time, such as 2h"),
        age(OLDER, "Only what failed at least this long ago"),
        args::switch(ALL, "Include earlier runs").long("all"),
        args::state_flag(),
    ]
}

fn kind_named(name: &str) -> Result<Kind, String> {
    Kind::deserialize(StrDeserializer::<Error>::new(name)).map_err(text::line)
}

pub(super) struct Choice {
    pub(super) store: LetterStore,
    pub(super) selection: Selection,
    /// All of the job's.
    runs: Vec<LetterRun>,
    /// The selection with any operator.
    wider: Selection,
    is_filtered: bool,
    state: String,
}

impl Choice {
    pub(super) fn new(job: &JobEntry, args: &ArgMatches) -> Result<Self, Abort> {
        let store =
            LetterStore::new(args::state(args), job.info.name).unmask(args::wants_unmasked(args));
        let runs = store.runs().map_err(unreadable)?;
        let (flows, ids): (Vec<String>, Vec<String>) =
            (args::all(args, "flow"), args::all(args, IDS));
        check_flows(&flows, job, &runs)?;
        ids.iter().try_for_each(|id| find(&store, id).map(drop))?;
        let mut wider = flows.into_iter().fold(Selection::new(), Selection::flow);
        wider = ids.into_iter().fold(wider, Selection::id);
        wider = args::all(args, KIND)
            .into_iter()
            .fold(wider, Selection::kind);
        wider = args::all::<Duration>(args, NEWER)
            .into_iter()
            .fold(wider, Selection::newer_than);
        wider = args::all::<Duration>(args, OLDER)
            .into_iter()
            .fold(wider, Selection::older_than);
        if args.get_flag(ALL) {
            wider = wider.earlier_runs();
        }
        let operators: Vec<String> = args::all(args, OPERATOR);
        Ok(Choice {
            selection: operators
                .into_iter()
                .fold(wider.clone(), Selection::operator),
            is_filtered: [IDS, OPERATOR, KIND, NEWER, OLDER]
                .iter()
                .any(|flag| args.contains_id(flag)),
            state: text::line(args::state(args).display()),
            store,
            runs,
            wider,
        })
    }

    /// A file that cannot be read is told of, and makes the command fail once the rest is done.
    pub(super) fn letters(
        &self,
        exit: &mut Exit,
    ) -> Result<impl Iterator<Item = DeadLetter>, Abort> {
        let letters = self.store.letters(&self.selection).map_err(unreadable)?;
        Ok(letters.filter_map(move |letter| {
            let tell = |error| {
                output::tell(&Diagnostic::of_error(&error).render());
                *exit = Exit::Failed;
            };
            letter.map_err(tell).ok()
        }))
    }

    /// What to say if no letter is chosen.
    pub(super) fn nothing(&self) -> String {
        if !self.is_filtered {
            return "No dead letters.\n".to_owned();
        }
        let letters = self
            .store
            .letters(&self.wider)
            .into_iter()
            .flatten()
            .flatten();
        let others: BTreeSet<String> = letters.map(|letter| letter.operator).collect();
        if others.is_empty() {
            return "No dead letters match.\n".to_owned();
        }
        let names = text::line(Vec::from_iter(others).join(", "));
        format!("No dead letters match. Other operators have some: {names}\n")
    }

    /// Says where else there are letters, or may be.
    pub(super) fn footnote(&self) -> String {
        let chosen = self.selection.runs_among(&self.runs);
        if chosen.is_empty() {
            let state = &self.state;
            return format!("No run is recorded in {state}; `--state DIR` names another folder.\n");
        }
        let mut others = self.selection.clone().earlier_runs().runs_among(&self.runs);
        others.retain(|run| {
            let is_it = |other: &LetterRun| other.flow == run.flow && other.name == run.name;
            !chosen.iter().any(is_it) && run.letters().next().is_some()
        });
        match others.len() {
            0 => String::new(),
            count => {
                let runs = text::count(count as u64, "earlier run");
                format!("Left out: the letters of {runs}; `--all` includes them.\n")
            }
        }
    }
}

fn unreadable(error: StoreError) -> Abort {
    Abort::Failed(Diagnostic::of_error(&error))
}

pub(super) fn find(store: &LetterStore, id: &str) -> Result<DeadLetter, Abort> {
    let missing = || {
        let (job, state) = (&store.job, store.state.display());
        Diagnostic::error(format!("job `{job}` has no dead letter `{id}` in {state}"))
            .note(
                "note",
                "a letter is gone once it has been redriven or discarded",
            )
            .help("`dead-letters list` gives ids, and `--state DIR` names another folder")
    };
    Ok(store.find(id).map_err(unreadable)?.ok_or_else(missing)?)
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
