//! Splitting a row with `csv-core`. That reads on past a broken quote without a word, so each quoted
//! cell is checked here, and a broken one costs one line.

use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder, Terminator};
use memchr::{memchr, memchr_iter};

use crate::files::marks::Marks;

/// The rules of one file's rows.
#[derive(Clone, Copy)]
pub(crate) struct Quoting {
    pub(super) delimiter: u8,
    pub(super) newline: u8,
    /// A row has at least this many cells: the header's, up to its last name.
    pub(super) fewest: usize,
    pub(super) most: usize,
    /// Whether spaces around a cell with no quotes are layout, and not part of its text.
    pub(super) is_padded: bool,
}

impl Quoting {
    /// For rows of any width.
    pub(super) fn new(delimiter: u8, newline: u8) -> Self {
        Quoting {
            delimiter,
            newline,
            fewest: 0,
            most: usize::MAX,
            is_padded: false,
        }
    }

    /// Spreadsheets save an empty row as its delimiters.
    #[inline]
    pub(super) fn is_blank(&self, row: &[u8]) -> bool {
        let is_spacing = |byte: &u8| *byte == self.delimiter || byte.is_ascii_whitespace();
        row.iter().all(is_spacing)
    }
}

pub(crate) enum RowLength {
    /// With its line ending.
    Is(usize),
    /// It goes on past the bytes at hand.
    Unknown,
    /// No row of this table starts here.
    Broken,
}

/// Why splitting stopped.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    /// The row is this long, with its newline.
    Newline(usize),
    EndOfText,
    InQuotes,
    TextAfterQuote,
    TooManyCells,
}

/// Holds the cells of the row that it split last.
pub(crate) struct Splitter {
    pub(super) quoting: Quoting,
    reader: Box<Reader>,
    unquoted: Vec<u8>,
    /// In `unquoted`, or in the row itself if it was split in place.
    pub(super) cells: Vec<Range<usize>>,
}

impl Splitter {
    pub(crate) fn new(quoting: Quoting) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(quoting.delimiter)
            .terminator(Terminator::Any(quoting.newline))
            .build();
        Splitter {
            quoting,
            reader: Box::new(reader),
            unquoted: Vec::new(),
            cells: Vec::new(),
        }
    }

    /// The length of the row that `bytes` starts with. The width must be right too, or two stray
    /// quotes would swallow all the rows between them.
    pub(crate) fn row_length(&mut self, bytes: &[u8], is_all: bool) -> RowLength {
        // A quote that is never closed is asked about after each read, so that must be quick.
        let (line, rest) =
            bytes.split_at(memchr(self.quoting.newline, bytes).map_or(bytes.len(), |end| end + 1));
        let stop = match self.split(line) {
            Stop::InQuotes if memchr(b'"', rest).is_some() => self.split(bytes),
            stop => stop,
        };
        let is_full = self.cells.len() >= self.quoting.fewest;
        match stop {
            Stop::EndOfText | Stop::InQuotes if !is_all => RowLength::Unknown,
            Stop::Newline(length) if is_full => RowLength::Is(length),
            Stop::EndOfText if is_full => RowLength::Is(bytes.len()),
            _ => RowLength::Broken,
        }
    }

    /// The text that `cells` point into.
    pub(super) fn text(&self) -> &[u8] {
        &self.unquoted[..self.cells.last().map_or(0, |cell| cell.end)]
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.cells.iter().map(|cell| &self.unquoted[cell.clone()])
    }

    /// Splits the usual row, whose cells are pieces of it as they stand, with no copying. `None` for
    /// one with anything to undo or to refuse, which takes [`split`](Self::split).
    #[inline]
    pub(super) fn split_in_place(&mut self, row: &[u8]) -> Option<()> {
        let Quoting {
            delimiter, newline, ..
        } = self.quoting;
        if self.quoting.is_padded {
            return None;
        }
        self.cells.clear();
        let mut marks = Marks::new(row, [delimiter, b'"', newline]);
        let mut start = 0;
        while self.cells.len() < self.quoting.most {
            let mut end = marks.next().unwrap_or(row.len());
            let mut cell = start..end;
            if end == start && row.get(start) == Some(&b'"') {
                let quote = marks.find(|&at| row[at] == b'"')?;
                (cell, end) = (start + 1..quote, marks.next().unwrap_or(row.len()));
                if end != quote + 1 {
                    break;
                }
            }
            self.cells.push(cell);
            match row.get(end) {
                None => return Some(()),
                Some(&byte) if byte == delimiter => start = end + 1,
                Some(_) => break,
            }
        }
        None
    }

    /// Splits the row that `bytes` starts with. Spaces around a quoted cell are dropped.
    pub(super) fn split(&mut self, bytes: &[u8]) -> Stop {
        self.reader.reset();
        // A reader's first call drops a leading U+FEFF, which here is text. This one reads nothing.
        self.reader.read_field(b" ", &mut []);
        self.cells.clear();
        let is_space = |byte: &&u8| **byte == b' ' && **byte != self.quoting.delimiter;
        let (mut at, mut end) = (0, 0);
        while self.cells.len() < self.quoting.most {
            let first = at + bytes[at..].iter().take_while(is_space).count();
            let is_quoted = bytes.get(first) == Some(&b'"');
            if is_quoted || self.quoting.is_padded {
                at = first;
            }
            let (from, start) = (at, end);
            let ends_row = loop {
                let output = &mut self.unquoted[end..];
                let (result, read, written) = self.reader.read_field(&bytes[at..], output);
                (at, end) = (at + read, end + written);
                match result {
                    ReadFieldResult::OutputFull => self.unquoted.resize(2 * end + 256, 0),
                    ReadFieldResult::Field { record_end } if at > from => break Some(record_end),
                    _ => break None,
                }
            };
            if is_quoted || self.quoting.is_padded {
                let raw = &bytes[from..at - usize::from(ends_row.is_some())];
                let trimmed = raw.trim_ascii_end();
                end -= raw.len() - trimmed.len();
                if is_quoted && !is_sound(trimmed, &self.unquoted[start..end]) {
                    let is_open = ends_row.is_none() && !quotes(raw).is_multiple_of(2);
                    return if is_open {
                        Stop::InQuotes
                    } else {
                        Stop::TextAfterQuote
                    };
                }
            }
            self.cells.push(start..end);
            match ends_row {
                None => return Stop::EndOfText,
                Some(true) => return Stop::Newline(at),
                Some(false) => {}
            }
        }
        Stop::TooManyCells
    }
}

/// A sound cell has a quote at each end, and two for each that is in its text.
fn is_sound(quoted: &[u8], text: &[u8]) -> bool {
    quoted.ends_with(b"\"") && quotes(quoted) == 2 + 2 * quotes(text)
}

fn quotes(bytes: &[u8]) -> usize {
    memchr_iter(b'"', bytes).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_that_is_split_in_place_has_the_same_cells() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut splitter = Splitter::new(Quoting {
            most: 3,
            ..Quoting::new(b',', b'\n')
        });
        let mut in_place = 0;
        for _ in 0..50_000 {
            let bytes = (0..random.usize(..9)).map(|_| random.choice(b"aa,,\"\" \r\n").unwrap());
            let row: Vec<u8> = bytes.copied().collect();
            if splitter.split_in_place(&row).is_some() {
                let cells = Vec::from_iter(splitter.cells.iter().map(|cell| &row[cell.clone()]));
                assert!(splitter.split(&row) == Stop::EndOfText, "{row:?}");
                assert!(splitter.texts().eq(cells), "{row:?}");
                in_place += 1;
            }
        }
        assert!(in_place > 5000);
    }
}
