//! Making a record of a row.

use std::marker::PhantomData;

use serde::de::{
    self, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};
use serde::forward_to_deserialize_any;

use super::Dialect;
use super::cell::{Cell, CellError};
use super::split::{Quoting, Splitter, Stop};
use crate::files::format::{Body, Decoder};
use crate::{Failure, Record};

/// Reads the rows of one file.
pub struct RowDecoder<T> {
    dialect: Dialect,
    splitter: Splitter,
    names: Vec<String>,
    /// For each field of the record in order, its column.
    pub(super) columns: Vec<Option<usize>>,
    /// The header's own text.
    pub(super) header: Option<String>,
    record: PhantomData<fn() -> T>,
}

impl<T: Record> RowDecoder<T> {
    pub(super) fn new(dialect: &Dialect, quoting: Quoting, names: Vec<String>) -> Self {
        RowDecoder {
            dialect: dialect.clone(),
            splitter: Splitter::new(quoting),
            columns: (0..names.len()).map(Some).collect(),
            names,
            header: None,
            record: PhantomData,
        }
    }

    pub(super) fn without_header(self, width: usize) -> Self {
        let quoting = Quoting {
            fewest: width,
            most: width,
            ..self.splitter.quoting
        };
        let names = (1..=width).map(|number| format!("column_{number}"));
        RowDecoder::new(&self.dialect, quoting, names.collect())
    }

    pub(super) fn into_body(self, start: usize) -> Body<Self> {
        Body {
            start,
            quoting: Some(self.splitter.quoting),
            decoder: self,
        }
    }

    #[inline(always)]
    pub(super) fn read(&mut self, text: &str) -> Result<T, CellError> {
        let is_in_place = self.splitter.split_in_place(text.as_bytes()).is_some();
        let stop = match is_in_place {
            true => Stop::EndOfText,
            false => self.splitter.split(text.as_bytes()),
        };
        if stop != Stop::EndOfText || self.splitter.cells.len() < self.splitter.quoting.fewest {
            return Err(self.misshapen(stop));
        }
        let text = match is_in_place {
            true => text,
            false => simdutf8::basic::from_utf8(self.splitter.text()).map_err(de::Error::custom)?,
        };
        T::deserialize(Row {
            decoder: self,
            text,
            next: 0,
        })
    }

    #[cold]
    fn misshapen(&self, stop: Stop) -> CellError {
        let (cells, width) = (self.splitter.cells.len(), self.splitter.quoting.most);
        CellError::Message(match stop {
            Stop::InQuotes => format!("the quote that opens cell {} is not closed", cells + 1),
            Stop::TextAfterQuote => format!("cell {} goes on after its closing quote", cells + 1),
            Stop::TooManyCells => format!(
                "the row has more cells than the table's {width}; a cell with {:?} in it needs \
                 quotes",
                char::from(self.splitter.quoting.delimiter),
            ),
            _ => format!("the row has only {cells} of the table's {width} cells"),
        })
    }
}

impl<T: Record> Decoder for RowDecoder<T> {
    type Record = T;

    #[inline]
    fn is_blank(&self, bytes: &[u8]) -> bool {
        self.splitter.quoting.is_blank(bytes)
    }

    #[inline(always)]
    fn decode(&mut self, text: &str) -> Result<T, Failure> {
        // Joined files leave these. In a table of one column it may well be a value.
        if self.header.as_deref() == Some(text.trim_start_matches('\u{feff}'))
            && self.names.len() > 1
        {
            return Err("the row repeats the header".into());
        }
        self.read(text).map_err(Failure::from)
    }
}

/// A row that has been split.
struct Row<'a, T> {
    decoder: &'a RowDecoder<T>,
    text: &'a str,
    /// The next field.
    next: usize,
}

impl<T> Row<'_, T> {
    #[inline(always)]
    fn cell(&self, column: usize) -> Cell<'_> {
        let decoder = self.decoder;
        // A row may stop short of columns that have no name.
        let text = match decoder.splitter.cells.get(column) {
            Some(span) => &self.text[span.clone()],
            None => "",
        };
        let dialect = &decoder.dialect;
        Cell { text, dialect }
    }

    #[inline(always)]
    fn read_cell<'de, S: DeserializeSeed<'de>>(
        &self,
        column: usize,
        seed: S,
    ) -> Result<S::Value, CellError> {
        let read = seed.deserialize(self.cell(column));
        read.map_err(|error| error.in_column(&self.decoder.names[column]))
    }
}

impl<'de, T> Deserializer<'de> for Row<'_, T> {
    type Error = CellError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        visitor.visit_map(self)
    }

    /// Fields are given in order, so no name is compared after the header.
    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, CellError> {
        visitor.visit_seq(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, CellError> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, CellError> {
        visitor.visit_seq(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, CellError> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct map enum identifier ignored_any
    }
}

impl<'de, T> SeqAccess<'de> for Row<'_, T> {
    type Error = CellError;

    /// A field that has no column gets `None`, and so its default if it has one.
    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CellError> {
        let column = self.decoder.columns.get(self.next).copied().flatten();
        self.next += 1;
        let Some(column) = column else {
            return Ok(None);
        };
        self.read_cell(column, seed).map(Some)
    }

    /// serde's own is not inlined, which costs a copy of each field.
    #[inline(always)]
    fn next_element<V: de::Deserialize<'de>>(&mut self) -> Result<Option<V>, CellError> {
        self.next_element_seed(PhantomData)
    }
}

impl<'de, T> MapAccess<'de> for Row<'_, T> {
    type Error = CellError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CellError> {
        while let Some(name) = self.decoder.names.get(self.next) {
            if !name.is_empty() {
                return seed
                    .deserialize(name.as_str().into_deserializer())
                    .map(Some);
            }
            if !self.cell(self.next).text.is_empty() {
                let name = format!("column_{}", self.next + 1);
                return seed.deserialize(name.into_deserializer()).map(Some);
            }
            self.next += 1;
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, CellError> {
        self.next += 1;
        self.read_cell(self.next - 1, seed)
    }
}
