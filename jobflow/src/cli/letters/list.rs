//! `dead-letters list`: printing letters as a table of groups, or one by one.

use std::io;

use clap::ArgMatches;
use console::Alignment::{Left, Right};
use indicatif::HumanCount;

use super::choice::Choice;
use super::export::write_each;
use crate::cli::output::{self, BOLD, DIM, paint, table};
use crate::cli::{Abort, Exit, args, text};
use crate::job::JobEntry;
use crate::letters::groups::{Group, Groups, Section, Variety};

pub(super) fn list(job: &JobEntry, args: &ArgMatches, again: &str) -> Result<Exit, Abort> {
    let (choice, mut exit) = (Choice::new(job, args)?, Exit::Done);
    let letters = choice.letters(&mut exit)?;
    if args.get_flag("json") {
        write_each(letters, io::stdout().lock()).map_err(Abort::Stdout)?;
        output::tell(&choice.footnote());
        return Ok(exit);
    }
    let sections = letters.collect::<Groups>().into_sections();
    let groups = || sections.iter().flat_map(|section| &section.groups);
    let listing = match groups().next() {
        None => choice.nothing(),
        Some(first) => {
            let show = args::letters_command(again, &format!("show {}", first.id), args);
            let total = text::count(groups().map(|group| group.count).sum(), "dead letter");
            let tables: String = sections.iter().map(tabulate).collect();
            format!("{tables}{total}. To see one: {}\n", paint(BOLD, show))
        }
    };
    output::print(&(listing + &choice.footnote()))?;
    Ok(exit)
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
