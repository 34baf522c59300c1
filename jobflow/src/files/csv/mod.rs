//! CSV as people save it.
//!
//! The `csv` crates split and quote cells, and lay out the records that are written. Cells are
//! given to serde here, because `null` and `decimal` depend on the type of the field, which `csv`'s
//! deserializer keeps to itself.

mod cell;
mod columns;
mod encode;
mod header;
mod row;
mod split;

use std::marker::PhantomData;

pub(super) use split::{Quoting, RowLength, Splitter};

use super::format::{Body, Encode, Encoder, Format, Head};
use crate::Record;

/// The format of [`Files::csv`](super::Files::csv).
pub struct Csv<T> {
    pub(crate) dialect: Dialect,
    record: PhantomData<fn() -> T>,
}

/// The user's options.
#[derive(Clone)]
pub(crate) struct Dialect {
    pub(crate) delimiter: Option<char>,
    pub(crate) decimal: char,
    pub(crate) nulls: Vec<String>,
    pub(crate) has_header: bool,
    pub(crate) allows_formulas: bool,
}

/// The delimiters that are found without being named.
const DELIMITERS: [u8; 4] = *b",;\t|";

impl<T> Csv<T> {
    pub(crate) fn new() -> Self {
        let dialect = Dialect {
            delimiter: None,
            decimal: '.',
            nulls: Vec::new(),
            has_header: true,
            allows_formulas: false,
        };
        let record = PhantomData;
        Csv { dialect, record }
    }
}

impl<T> Clone for Csv<T> {
    fn clone(&self) -> Self {
        Csv {
            dialect: self.dialect.clone(),
            record: PhantomData,
        }
    }
}

impl<T: Record> Format for Csv<T> {
    const NAME: &str = "CSV";
    const DEPENDS_ON_HEAD: bool = true;
    type Record = T;
    type Written = T;
    type Decoder = row::RowDecoder<T>;

    fn check(&self) -> Result<(), String> {
        let is_unfit = |c: &char| !c.is_ascii() || matches!(c, '"' | '\r' | '\n');
        if let Some(delimiter) = self.dialect.delimiter.filter(is_unfit) {
            return Err(format!(
                "`delimiter` is {delimiter:?}, and must be an ASCII character other than a quote \
                 or a line break"
            ));
        }
        match self.dialect.decimal {
            '.' | ',' => Ok(()),
            other => Err(format!("`decimal` is {other:?}, and must be '.' or ','")),
        }
    }

    fn begin(&self, head: &Head<'_>) -> Result<Option<Body<Self::Decoder>>, String> {
        header::find(head, &self.dialect)
    }
}

impl<T: Record> Encode<T> for Csv<T> {
    const EXTENSION: &str = "csv";

    fn check_output(&self) -> Result<(), String> {
        if !self.dialect.nulls.is_empty() || self.dialect.decimal != '.' {
            return Err("`null` and `decimal` are only for reading".to_owned());
        }
        Ok(())
    }

    fn written(record: &T) -> &T {
        record
    }

    fn encoder(&self) -> Encoder<T> {
        let mut table = encode::Table::new(self.dialect.clone());
        Box::new(move |record, columns, buffer| table.append(record, columns, buffer))
    }
}

/// Text from a file, short and harmless enough for a message.
fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
