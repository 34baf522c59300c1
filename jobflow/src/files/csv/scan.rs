//! Where the cells of a row are, and where the row ends.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use memchr::memchr;

/// A cell's text in its row, without its quotes.
#[derive(Clone, Copy)]
pub(super) struct Span {
    start: usize,
    end: usize,
    pub(super) is_quoted: bool,
    has_doubled_quotes: bool,
}

impl Span {
    #[inline]
    pub(super) fn text<'a>(&self, row: &'a str) -> Cow<'a, str> {
        let text = &row[self.start..self.end];
        if self.has_doubled_quotes {
            return text.replace("\"\"", "\"").into();
        }
        text.into()
    }
}

/// The rules of one file's rows.
#[derive(Clone, Copy)]
pub(crate) struct Quoting {
    pub(super) delimiter: u8,
    pub(super) newline: u8,
    /// A row has at least this many cells: the header's, up to its last name.
    pub(super) fewest: usize,
    pub(super) most: usize,
}

pub(crate) enum RowLength {
    /// With its line ending.
    Is(usize),
    /// It goes on past the bytes at hand.
    Unknown,
    /// No row of this table starts here.
    Broken,
}

/// Why a scan stopped.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    /// The row is this long, with its newline.
    Newline(usize),
    EndOfText,
    InQuotes,
    TextAfterQuote,
    TooManyCells,
}

impl Quoting {
    /// For rows of any width.
    pub(super) fn new(delimiter: u8, newline: u8) -> Self {
        Quoting {
            delimiter,
            newline,
            fewest: 0,
            most: usize::MAX,
        }
    }

    pub(super) fn widths(&self) -> RangeInclusive<usize> {
        self.fewest..=self.most
    }

    /// The length of the row that `bytes` starts with. The width must be right too, or two stray
    /// quotes would swallow all the rows between them.
    pub(crate) fn row_length(&self, bytes: &[u8], is_all: bool) -> RowLength {
        let mut cells = 0;
        let stop = self.scan(bytes, |_| cells += 1);
        match stop {
            Stop::EndOfText | Stop::InQuotes if !is_all => RowLength::Unknown,
            Stop::Newline(length) if cells >= self.fewest => RowLength::Is(length),
            Stop::EndOfText if cells >= self.fewest => RowLength::Is(bytes.len()),
            _ => RowLength::Broken,
        }
    }

    /// A quote opens a cell only at its start. Spaces around a quoted cell are dropped.
    #[inline]
    pub(super) fn scan(&self, bytes: &[u8], mut cell: impl FnMut(Span)) -> Stop {
        let is_end = |byte: u8| byte == self.delimiter || byte == self.newline;
        let skip_spaces = |mut at: usize| {
            while matches!(bytes.get(at), Some(&byte @ (b' ' | b'\r')) if !is_end(byte)) {
                at += 1;
            }
            at
        };
        let mut at = 0;
        for _ in 0..self.most {
            let first = skip_spaces(at);
            if bytes.get(first) == Some(&b'"') {
                let Some(span) = quoted_cell(bytes, first + 1) else {
                    return Stop::InQuotes;
                };
                cell(span);
                at = skip_spaces(span.end + 1);
            } else {
                let start = at;
                while at < bytes.len() && !is_end(bytes[at]) {
                    at += 1;
                }
                cell(Span {
                    start,
                    end: at,
                    is_quoted: false,
                    has_doubled_quotes: false,
                });
            }
            match bytes.get(at) {
                None => return Stop::EndOfText,
                Some(&byte) if byte == self.delimiter => at += 1,
                Some(&byte) if byte == self.newline => return Stop::Newline(at + 1),
                Some(_) => return Stop::TextAfterQuote,
            }
        }
        Stop::TooManyCells
    }

    /// Spreadsheets save an empty row as its delimiters.
    #[inline]
    pub(super) fn is_blank(&self, row: &[u8]) -> bool {
        let is_spacing = |byte: &u8| *byte == self.delimiter || byte.is_ascii_whitespace();
        row.iter().all(is_spacing)
    }
}

#[inline]
fn quoted_cell(bytes: &[u8], start: usize) -> Option<Span> {
    let mut end = start + memchr(b'"', &bytes[start..])?;
    let mut has_doubled_quotes = false;
    while bytes.get(end + 1) == Some(&b'"') {
        has_doubled_quotes = true;
        end += 2 + memchr(b'"', &bytes[end + 2..])?;
    }
    Some(Span {
        start,
        end,
        is_quoted: true,
        has_doubled_quotes,
    })
}
