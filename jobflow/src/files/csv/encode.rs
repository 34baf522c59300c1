//! Writing records as the rows of a file.

use std::borrow::Cow;

use csv::{QuoteStyle, WriterBuilder};
use serde::Serialize;

use super::split::{Quoting, Splitter, Stop};
use super::{DELIMITERS, Dialect};
use crate::Failure;
use crate::files::format::{Columns, without_ending};

/// A writer lives for one row, and passes a longer one on in pieces.
const WRITER_BYTES: usize = 256;

pub(super) struct Table {
    dialect: Dialect,
    /// One record under its own header, if it has one, before the guard has seen it.
    draft: Vec<u8>,
    splitter: Splitter,
}

impl Table {
    pub(super) fn new(dialect: Dialect) -> Self {
        Table {
            dialect,
            draft: Vec::new(),
            splitter: Splitter::new(Quoting::new(b',', b'\n')),
        }
    }

    pub(super) fn append(
        &mut self,
        record: &impl Serialize,
        columns: &mut Option<Columns>,
        buffer: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        self.draft(record).map_err(|error| {
            format!("{error}; a row is a tuple or a flat struct, and `json_lines` holds any record")
        })?;
        let header = match &*columns {
            Some(Columns { header, .. })
                if !header.is_empty() && self.draft.starts_with(header) =>
            {
                header.len()
            }
            _ => match self.splitter.split(&self.draft) {
                Stop::Newline(length) if length < self.draft.len() => length,
                _ => 0,
            },
        };
        let (header, row) = self.draft.split_at(header);
        if columns.is_none() && !header.is_empty() {
            self.dialect.write_row(self.splitter.texts(), buffer)?;
        }
        let text = match self.splitter.split_in_place(without_ending(row, b'\n')) {
            Some(()) => row,
            None => {
                self.splitter.split(row);
                self.splitter.text()
            }
        };
        let cells = self.splitter.cells.iter().map(|cell| &text[cell.clone()]);
        let width = self.splitter.cells.len();
        let first = columns.get_or_insert_with(|| Columns {
            header: header.into(),
            width,
        });
        if *first.header != *header || first.width != width {
            return Err(
                "the record has other columns than the file's first; `json_lines` holds \
                        records that differ"
                    .into(),
            );
        }
        Ok(self.dialect.write_row(cells, buffer)?)
    }

    /// Each record gets a header, as a field that serde skips would shift the others unseen.
    fn draft(&mut self, record: &impl Serialize) -> csv::Result<()> {
        self.draft.clear();
        let mut writer = WriterBuilder::new()
            .buffer_capacity(WRITER_BYTES)
            .has_headers(self.dialect.has_header)
            .quote_style(QuoteStyle::Always)
            .from_writer(&mut self.draft);
        writer.serialize(record)?;
        Ok(writer.flush()?)
    }
}

impl Dialect {
    fn write_row<'a>(
        &self,
        cells: impl Iterator<Item = &'a [u8]> + Clone,
        buffer: &mut Vec<u8>,
    ) -> csv::Result<()> {
        let delimiter = self.delimiter.unwrap_or(',') as u8;
        let bytes = || cells.clone().flatten();
        let is_blank = bytes().all(u8::is_ascii_whitespace);
        // Most rows need no quoting, and so no writer set up for them.
        if !is_blank && cells.clone().all(|cell| is_plain(cell, delimiter)) {
            for cell in cells {
                buffer.extend_from_slice(cell);
                buffer.push(delimiter);
            }
            buffer.pop();
            buffer.push(b'\n');
            return Ok(());
        }
        // A spreadsheet may split on another delimiter than ours, and so uncover a formula. And a
        // row of empty cells would be read as a blank line.
        let is_other = |byte: &u8| *byte != delimiter && DELIMITERS.contains(byte);
        let style = match is_blank || bytes().any(is_other) {
            true => QuoteStyle::Always,
            false => QuoteStyle::Necessary,
        };
        let mut writer = WriterBuilder::new()
            .buffer_capacity(WRITER_BYTES)
            .delimiter(delimiter)
            .quote_style(style)
            .from_writer(buffer);
        writer.write_record(cells.map(|cell| {
            match !self.allows_formulas && is_formula(&String::from_utf8_lossy(cell)) {
                true => Cow::Owned([b"'", cell].concat()),
                false => Cow::Borrowed(cell),
            }
        }))?;
        Ok(writer.flush()?)
    }
}

/// Whether it is sure to need no quotes, and to be no formula.
fn is_plain(cell: &[u8], delimiter: u8) -> bool {
    let is_special = |&byte: &u8| {
        (byte == delimiter) | matches!(byte, b'"' | b'\r' | b'\n') | DELIMITERS.contains(&byte)
    };
    let is_harmless = cell.first().is_none_or(u8::is_ascii_alphanumeric)
        || !is_formula(&String::from_utf8_lossy(cell));
    is_harmless && !cell.iter().any(is_special)
}

fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
        && !text.parse::<f64>().is_ok_and(f64::is_finite)
}

#[cfg(test)]
mod tests {
    use super::is_formula;

    #[test]
    fn numbers_are_not_formulas() {
        for text in [
            "=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1", "-inf",
        ] {
            assert!(is_formula(text), "{text:?}");
        }
        for text in ["-5", "+1.5", "-1e3", "a=b", ""] {
            assert!(!is_formula(text), "{text:?}");
        }
    }
}
