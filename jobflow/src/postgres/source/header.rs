//! A query's columns, and the record that a row of them makes.

use std::str::Split;

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error as _};
use serde::de::{MapAccess, SeqAccess, Visitor};
use tokio_postgres::Column;

use super::cell::{Cell, Error};
use crate::Failure;
use crate::postgres::kind::{Base, Kind};
use crate::postgres::text::{escape, unescape};
use crate::record::Shape;
use crate::shell::guard;

/// As a letter names them.
const BASES: [(Base, &str); 8] = [
    (Base::Bool, "bool"),
    (Base::Integer, "integer"),
    (Base::Float, "float"),
    (Base::Numeric, "numeric"),
    (Base::Bytes, "bytea"),
    (Base::Json, "json"),
    (Base::Timestamp, "timestamp"),
    (Base::Text, "text"),
];

#[derive(Default)]
pub(super) struct Header(Vec<(String, Kind)>);

impl Header {
    pub(super) fn of(columns: &[Column]) -> Self {
        let entry = |column: &Column| (column.name().to_owned(), Kind::of(column.type_()));
        Header(columns.iter().map(entry).collect())
    }

    /// Refuses columns of which no row would make a record.
    pub(super) fn fit<T: DeserializeOwned>(&self) -> Result<(), String> {
        let names = Vec::from_iter(self.0.iter().map(|(name, _)| name.as_str()));
        let all = names.join(", ");
        let fields = match Shape::of::<T>() {
            Shape::Tuple(length) if length > names.len() => {
                return Err(format!(
                    "the record has {length} fields, and the query only {all}"
                ));
            }
            Shape::Tuple(_) => return Ok(()),
            Shape::Fields(fields) => fields,
            Shape::Open => Vec::from_iter(names.iter().map(|&name| vec![name])),
        };
        let count = |field: &[&str]| names.iter().filter(|name| field.contains(name)).count();
        if let Some(field) = fields.iter().find(|field| count(field) > 1) {
            let name = field[0];
            return Err(format!(
                "the query has several columns `{name}`; name them apart with `AS`"
            ));
        }
        // A field can do without a column if it has a default, and only decoding a row shows that.
        let sample = Vec::from_iter(self.0.iter().map(|(_, kind)| sample_of(*kind))).join("\t");
        match guard(|| self.decode::<T>(sample.as_bytes())).map_err(|it| it.to_string()) {
            Err(reason) if reason.starts_with("missing field") => {
                Err(format!("{reason}: the query has only {all}"))
            }
            _ => Ok(()),
        }
    }

    /// The first line of a letter, such as `id:integer`, a tab and `tags:text[]`.
    pub(super) fn line(&self) -> Result<Vec<u8>, &'static str> {
        let mut line = Vec::new();
        for (name, kind) in &self.0 {
            let base = BASES
                .iter()
                .find(|it| it.0 == kind.base)
                .map_or("text", |it| it.1);
            let brackets = if kind.is_array { "[]" } else { "" };
            escape(&mut line, format!("{name}:{base}{brackets}").as_bytes())?;
            line.push(b'\t');
        }
        line.pop();
        line.push(b'\n');
        Ok(line)
    }

    pub(super) fn decode_letter<T: DeserializeOwned>(letter: &[u8]) -> Result<T, Failure> {
        let column = |cell| {
            let text = unescape(cell)?;
            let (name, kind) = text.rsplit_once(':')?;
            let base = BASES
                .iter()
                .find(|it| it.1 == kind.trim_end_matches("[]"))?
                .0;
            let is_array = kind.ends_with("[]");
            Some((name.to_owned(), Kind { base, is_array }))
        };
        let parts = str::from_utf8(letter)?
            .split_once('\n')
            .and_then(|(header, row)| {
                Some((header.split('\t').map(column).collect::<Option<_>>()?, row))
            });
        let (columns, row) = parts.ok_or("the letter holds no row of a query")?;
        Header(columns).decode(row.as_bytes())
    }

    pub(super) fn decode<T: DeserializeOwned>(&self, line: &[u8]) -> Result<T, Failure> {
        let (columns, cells) = (&*self.0, str::from_utf8(line)?.split('\t'));
        Ok(T::deserialize(Row { columns, cells })?)
    }
}

fn sample_of(kind: Kind) -> &'static str {
    match kind.base {
        _ if kind.is_array => "{}",
        Base::Timestamp => "2000-01-01 00:00:00+00",
        _ => "1",
    }
}

/// The columns that are left of a row.
struct Row<'a> {
    columns: &'a [(String, Kind)],
    cells: Split<'a, char>,
}

impl Row<'_> {
    fn next<R>(&mut self, read: impl FnOnce(Cell<'_>) -> Result<R, Error>) -> Result<R, Error> {
        let next = self.columns.split_off_first().zip(self.cells.next());
        let ((name, kind), cell) = next.ok_or_else(|| Error::custom("the row is too short"))?;
        read(Cell::new(unescape(cell), *kind))
            .map_err(|error| Error::custom(format!("column `{name}`: {error}")))
    }

    fn only<R>(mut self, read: impl FnOnce(Cell<'_>) -> Result<R, Error>) -> Result<R, Error> {
        match self.columns.len() {
            1 => self.next(read),
            _ => Err(Error::custom(
                "a row of several columns needs a struct, a tuple or a map",
            )),
        }
    }
}

/// A record that is one plain value takes the only column.
macro_rules! from_only_column {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.only(|cell| cell.$method(visitor))
        }
    )*};
}

type Name = &'static str;

impl<'de> Deserializer<'de> for Row<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: Name,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_seq(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: Name,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: Name,
        variants: &'static [Name],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.only(|cell| cell.deserialize_enum(name, variants, visitor))
    }

    from_only_column! {
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_option
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_f32 deserialize_f64 deserialize_bytes deserialize_byte_buf
    }

    serde::forward_to_deserialize_any! { unit unit_struct map struct identifier ignored_any }
}

impl<'de> MapAccess<'de> for Row<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let name = self
            .columns
            .first()
            .map(|(name, _)| StrDeserializer::new(name));
        name.map(|name| seed.deserialize(name)).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        self.next(|cell| seed.deserialize(cell))
    }
}

impl<'de> SeqAccess<'de> for Row<'_> {
    type Error = Error;

    fn next_element_seed<V: DeserializeSeed<'de>>(
        &mut self,
        seed: V,
    ) -> Result<Option<V::Value>, Error> {
        let has_more = !self.columns.is_empty();
        has_more.then(|| self.next_value_seed(seed)).transpose()
    }
}
