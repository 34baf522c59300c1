//! Writing to the standard streams. Text is always styled; the streams drop the styles unless they
//! lead to a terminal that wants them.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Mutex;

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use console::{Alignment, measure_text_width, pad_str};
use indicatif::MultiProgress;

use super::{Abort, logs};
use crate::sync::lock;

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const WARY: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const BAD: Style = AnsiColor::BrightRed.on_default().bold();

pub(super) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Writes a command's result to stdout.
pub(super) fn print(text: &str) -> Result<(), Abort> {
    let mut stdout = anstream::stdout().lock();
    let written = stdout.write_all(text.as_bytes());
    written.and_then(|()| stdout.flush()).map_err(Abort::Stdout)
}

/// The progress bars, while they are drawn.
pub(super) static BARS: Mutex<Option<MultiProgress>> = Mutex::new(None);

/// Says something on stderr.
pub(super) fn tell(text: &str) {
    match logs::is_json() {
        true => write(&logs::prose_as_json(text)),
        false => write(text),
    }
}

/// Writes to stderr, above the progress bars. If that fails there is nowhere to say so, and the exit
/// code must stand.
pub(super) fn write(text: &str) {
    // In one piece, since other processes may write there too.
    let write = || {
        let mut styled = AutoStream::new(Vec::new(), AutoStream::choice(&io::stderr()));
        let _ = styled.write_all(text.as_bytes());
        let _ = io::stderr().write_all(&styled.into_inner());
    };
    match &*lock(&BARS) {
        Some(bars) => bars.suspend(write),
        None => write(),
    }
}

/// Lines with their cells in columns. A column whose cells are all empty takes no room.
pub(super) fn table<const N: usize>(
    indent: &str,
    alignments: [Alignment; N],
    rows: &[[String; N]],
) -> String {
    let width_of = |column: usize| {
        let widths = rows.iter().map(|row| measure_text_width(&row[column]));
        widths.max().unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width_of);
    let line = |row: &[String; N]| {
        let cells: Vec<_> = (0..N)
            .filter(|&column| widths[column] > 0)
            .map(|column| pad_str(&row[column], widths[column], alignments[column], None))
            .collect();
        format!("{indent}{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
