//! Writing records as the rows of one file.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Serialize;

use super::flatten::{Flat, Kind, Texts};
use super::{DELIMITERS, Dialect, quoted};
use crate::Failure;

pub(super) struct Table {
    dialect: Dialect,
    /// The first record sets them.
    columns: Option<Texts>,
    record: Flat,
}

impl Table {
    pub(super) fn new(dialect: Dialect) -> Self {
        Table {
            dialect,
            columns: None,
            record: Flat::default(),
        }
    }

    pub(super) fn append(
        &mut self,
        record: &impl Serialize,
        buffer: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        self.record.fill(record)?;
        let Flat {
            names,
            cells,
            kinds,
            ..
        } = &self.record;
        if kinds.is_empty() {
            return Err("the record has no fields to write".into());
        }
        let dialect = &self.dialect;
        let columns = self.columns.get_or_insert_with(|| {
            if dialect.has_header {
                dialect.write_row(names.iter().map(|name| (Kind::Text, name)), buffer);
            }
            names.clone()
        });
        let cells = kinds.iter().copied().zip(cells.iter());
        if columns == names {
            dialect.write_row(cells, buffer);
            return Ok(());
        }
        // Maps differ in their keys, and in the order of them.
        let mut by_name: HashMap<_, _> = names.iter().zip(cells).collect();
        let cell = |name| by_name.remove(name).unwrap_or((Kind::Null, ""));
        dialect.write_row(columns.iter().map(cell), buffer);
        match by_name.into_keys().min() {
            Some(name) => Err(format!(
                "the file has no column {}, as its first record had none; `json_lines` can hold \
                 records that differ",
                quoted(name)
            )
            .into()),
            None => Ok(()),
        }
    }
}

impl Dialect {
    fn write_row<'a>(&self, cells: impl Iterator<Item = (Kind, &'a str)>, buffer: &mut Vec<u8>) {
        let delimiter = self.delimiter.unwrap_or(',') as u8;
        // All the usual delimiters, as a spreadsheet may split on another than ours.
        let needs_quotes =
            |byte| byte == delimiter || DELIMITERS.contains(&byte) || b"\"\r\n".contains(&byte);
        for (index, (kind, text)) in cells.enumerate() {
            if index > 0 {
                buffer.push(delimiter);
            }
            let text: Cow<'_, str> = match kind {
                Kind::Null => self.nulls.first().map_or("", String::as_str).into(),
                Kind::Number if self.decimal == ',' => text.replace('.', ",").into(),
                Kind::Text if !self.allows_formulas && is_formula(text) => {
                    format!("'{text}").into()
                }
                Kind::Number | Kind::Text => text.into(),
            };
            // Without quotes, a row of empty cells would be read as a blank line.
            if text.bytes().any(needs_quotes) || index == 0 && text.trim_ascii().is_empty() {
                buffer.push(b'"');
                buffer.extend_from_slice(text.replace('"', "\"\"").as_bytes());
                buffer.push(b'"');
            } else {
                buffer.extend_from_slice(text.as_bytes());
            }
        }
        buffer.push(b'\n');
    }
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
