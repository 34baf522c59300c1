//! `dead-letters export`: letters as JSON Lines.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use tempfile::NamedTempFile;

use super::choice::Choice;
use super::json_line;
use crate::cli::diagnostic::Diagnostic;
use crate::cli::{Abort, Exit, output, text};
use crate::disk::sync_folder;
use crate::job::JobEntry;
use crate::letters::DeadLetter;

pub(super) fn export(job: &JobEntry, args: &ArgMatches) -> Result<Exit, Abort> {
    let (choice, mut exit) = (Choice::new(job, args)?, Exit::Done);
    let mut has_masked = false;
    let letters = (choice.letters(&mut exit)?).inspect(|letter| has_masked |= letter.is_masked);
    let count = match args.get_one::<PathBuf>("to") {
        None => write_each(letters, io::stdout().lock()).map_err(Abort::Stdout)?,
        Some(path) => write_file(letters, path).map_err(|error| {
            Diagnostic::error(format!("cannot export to {}", path.display())).cause(error)
        })?,
    };
    output::tell(&match count {
        0 => choice.nothing(),
        _ => format!("Exported {}.\n", text::count(count, "dead letter")),
    });
    if has_masked {
        output::tell("Masked values are not in the export; `--unmask` includes them.\n");
    }
    output::tell(&choice.footnote());
    Ok(exit)
}

/// Returns how many there were.
pub(super) fn write_each(
    letters: impl Iterator<Item = DeadLetter>,
    out: impl Write,
) -> io::Result<u64> {
    let (mut out, mut count) = (BufWriter::new(out), 0);
    for letter in letters {
        out.write_all(json_line(&letter)?.as_bytes())?;
        count += 1;
    }
    out.flush().map(|()| count)
}

/// The file is whole and on the disk, since the letters may be discarded next. It replaces no other,
/// and only its owner can read it, as with the letters themselves.
fn write_file(letters: impl Iterator<Item = DeadLetter>, path: &Path) -> io::Result<u64> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    let mut file = NamedTempFile::new_in(folder)?;
    let count = write_each(letters, &mut file)?;
    file.as_file().sync_data()?;
    file.persist_noclobber(&path)?;
    sync_folder(folder).map(|()| count)
}
