//! `dead-letters show`: one letter, with nothing left out.

use annotate_snippets::Level;
use clap::ArgMatches;

use super::choice::find;
use super::json_line;
use crate::cli::diagnostic::Diagnostic;
use crate::cli::{Abort, Exit, args, output};
use crate::job::JobEntry;
use crate::letters::{DeadLetter, LetterStore};

pub(super) fn show(job: &JobEntry, args: &ArgMatches) -> Result<Exit, Abort> {
    let id = args.get_one::<String>("id").map_or("", String::as_str);
    let store = LetterStore::new(args::state(args), job.info.name);
    let letter = find(&store.unmask(args::wants_unmasked(args)), id)?;
    output::print(&match args.get_flag("json") {
        true => json_line(&letter).map_err(Abort::Stdout)?,
        false => describe(&letter).render(),
    })?;
    Ok(Exit::Done)
}

fn describe(letter: &DeadLetter) -> Diagnostic {
    let DeadLetter {
        id,
        job,
        flow,
        operator,
        subtask,
        ..
    } = letter;
    let process = (letter.process).map_or_else(String::new, |it| format!(" in process {it}"));
    let title = format!("{id}, from flow `{flow}` of job `{job}`");
    let described = Diagnostic::new(Level::WARNING.with_name("dead letter"), title)
        .whole()
        .at(
            &letter.site,
            format!("in `{operator}`, on subtask {subtask}{process}"),
        )
        .letter(letter)
        .note("kind", letter.failure.kind)
        .note("attempts", letter.attempts)
        .note("failed at", &letter.time);
    let described = match letter.is_masked {
        true => described.note("masked", "`--unmask` shows what the stars stand for"),
        false => described,
    };
    match letter.event_time {
        Some(millis) => match jiff::Timestamp::from_millisecond(millis) {
            Ok(time) => described.note("event time", time),
            Err(_) => described.note("event time", format!("{millis} ms from the epoch")),
        },
        None => described,
    }
}
