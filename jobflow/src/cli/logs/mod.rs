//! `--log` and `--log-format`: the log on stderr.

mod line;
mod subscriber;

use std::ffi::OsString;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, panic};

use annotate_snippets::Level;
use clap::{Arg, ArgMatches};
use tracing_subscriber::filter::Targets;

use super::diagnostic::Diagnostic;
use super::{args, output, text};
use crate::logs::{FLOW, IS_JSON};
use crate::runtime::Outcome;
use line::Line;
use subscriber::Stderr;

/// The retries of the S3 client are told as outages.
const FOR_MACHINES: &str = "info,object_store=warn";
/// The terminal has its own words for the rest.
const FOR_PEOPLE: &str = "info,object_store=warn,jobflow::flow=off,jobflow::record=off";

pub(super) fn flags() -> [Arg; 2] {
    let filter = "What to log, such as `info` or `warn,my_job=debug` [env: RUST_LOG]";
    let format = "With `json`, every line on stderr is JSON [default: text]";
    [
        args::option("log", "FILTER", filter).value_parser(filter_of),
        args::option("log-format", "FORMAT", format).value_parser(["text", "json"]),
    ]
    .map(|flag| flag.help_heading("Logs"))
}

fn filter_of(text: &str) -> Result<Targets, String> {
    let directives: Vec<&str> = text.split(',').map(str::trim).collect();
    if directives
        .iter()
        .any(|it| it.is_empty() || it.contains(['[', '{']))
    {
        return Err("expected LEVEL or TARGET=LEVEL, with commas between them".to_owned());
    }
    directives.join(",").parse().map_err(text::line)
}

pub(super) fn is_json() -> bool {
    IS_JSON.load(Relaxed)
}

/// No filter makes a job fail in silence.
pub(super) fn replaces_summary(outcome: Outcome) -> bool {
    let logs_failures = tracing::event_enabled!(target: FLOW, tracing::Level::ERROR);
    is_json() && (outcome != Outcome::Failed || logs_failures)
}

/// It comes before the words are parsed, so that a mistake in them is told as JSON too.
pub(super) fn choose_format(words: &[OsString]) {
    let is_asked_for = words.iter().any(|word| word == "--log-format=json")
        || words
            .windows(2)
            .any(|pair| pair == ["--log-format", "json"]);
    if is_asked_for {
        IS_JSON.store(true, Relaxed);
        panic::set_hook(Box::new(|panic| {
            output::write(&Line::of_prose(&format!("error: {panic}")).json());
        }));
    }
}

/// A subscriber that the program has set stays.
pub(super) fn install(args: &ArgMatches) -> Result<(), Diagnostic> {
    let given = args.try_get_one::<Targets>("log").ok().flatten();
    let has_own = || {
        let title = "`--log` has no effect, as this program has set a subscriber of its own";
        given.map_or(Ok(()), |_| Err(Diagnostic::error(title)))
    };
    if tracing::dispatcher::has_been_set() {
        return has_own();
    }
    let filter = match given.cloned().or_else(of_environment) {
        Some(filter) => filter,
        None => filter_of(if is_json() { FOR_MACHINES } else { FOR_PEOPLE })
            .map_err(Diagnostic::error)?,
    };
    tracing::subscriber::set_global_default(Stderr::new(filter)).or_else(|_| has_own())
}

/// It may have been meant for another program, so a mistake in it stops nothing.
fn of_environment() -> Option<Targets> {
    let text = env::var("RUST_LOG").ok().filter(|text| !text.is_empty())?;
    let warn = |reason| {
        let title = format!("`RUST_LOG` is ignored: {reason}");
        output::tell(&Diagnostic::new(Level::WARNING, title).render());
    };
    filter_of(&text).map_err(warn).ok()
}

/// What a command says for people, as one line of the log.
pub(super) fn prose_as_json(prose: &str) -> String {
    let plain = anstream::adapter::strip_str(prose).to_string();
    match plain.trim() {
        "" => String::new(),
        plain => Line::of_prose(plain).json(),
    }
}
