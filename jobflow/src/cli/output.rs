//! Writing to the standard streams. Text is always styled; the streams drop the styles unless they
//! lead to a terminal that wants them.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use console::{Alignment, measure_text_width, pad_str};

use super::Abort;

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

/// Writes to stderr. If that fails there is nowhere to say so, and the exit code must stand.
pub(super) fn tell(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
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
