//! Reading one value from the text that the server gives for its type.

use std::borrow::Cow;
use std::str::FromStr;

use jiff::Timestamp;
use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Unexpected, Visitor};
pub(super) use serde_json::Error;

use super::array::elements;
use crate::postgres::kind::{Base, Kind};

pub(super) struct Cell<'a> {
    /// `None` is NULL.
    text: Option<Cow<'a, str>>,
    kind: Kind,
}

impl<'a> Cell<'a> {
    pub(super) fn new(text: Option<Cow<'a, str>>, kind: Kind) -> Self {
        Cell { text, kind }
    }

    fn text(&self) -> Result<&str, Error> {
        let null = || Error::custom("it is NULL, and the field is no `Option`");
        self.text.as_deref().ok_or_else(null)
    }

    fn parse<N: FromStr>(text: &str) -> Result<N, Error> {
        let unfit = |_| Error::invalid_value(Unexpected::Str(text), &std::any::type_name::<N>());
        text.parse().map_err(unfit)
    }

    /// A time is milliseconds since the epoch, as an event time is.
    fn integer<N: FromStr>(&self) -> Result<N, Error> {
        let text = self.text()?;
        if self.kind.is(Base::Timestamp) {
            let time = (text.parse::<Timestamp>()).or_else(|_| Cell::parse(&format!("{text}Z")))?;
            return Cell::parse(&time.as_millisecond().to_string());
        }
        Cell::parse(match text.split_once('.') {
            Some((whole, zeros)) if zeros.bytes().all(|digit| digit == b'0') => whole,
            _ => text,
        })
    }

    fn bytes(&self) -> Result<Vec<u8>, Error> {
        let text = self.text()?;
        if !self.kind.is(Base::Bytes) {
            return Ok(text.into());
        }
        let digit = |byte: u8| char::from(byte).to_digit(16);
        let byte = |&[high, low]: &[u8; 2]| Some((digit(high)? << 4 | digit(low)?) as u8);
        let pairs = text.trim_start_matches("\\x").as_bytes().as_chunks().0;
        let bytes: Option<_> = pairs.iter().map(byte).collect();
        bytes.ok_or_else(|| Error::custom("the bytes are not in hexadecimal"))
    }

    /// It reads as from a stream, since nothing may borrow from the cell.
    fn json(&self) -> serde_json::Deserializer<serde_json::de::IoRead<&[u8]>> {
        serde_json::Deserializer::from_reader(self.text.as_deref().unwrap_or("null").as_bytes())
    }
}

/// `2024-01-02 03:04:05+01` as `2024-01-02T03:04:05+01:00`.
fn rfc_3339(time: &str) -> String {
    let Some((date, clock)) = time.split_once(' ').filter(|_| !time.ends_with("BC")) else {
        return time.to_owned();
    };
    match clock.rsplit_once(['+', '-']) {
        Some((clock, "00")) => format!("{date}T{clock}Z"),
        Some((_, hours)) if hours.len() == 2 => format!("{date}T{clock}:00"),
        _ => format!("{date}T{clock}"),
    }
}

/// Each method leaves a JSON value to its own parser, and has this body for any other.
macro_rules! methods {
    ($cell:ident, $visitor:ident; $($method:ident($($name:ident: $type:ty),*) $body:block)*) => {$(
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* $visitor: V) -> Result<V::Value, Error> {
            let $cell = self;
            if $cell.kind.is(Base::Json) {
                return (&mut $cell.json()).$method($($name,)* $visitor);
            }
            $body
        }
    )*};
}

type Name = &'static str;

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Error;

    methods! {
        cell, visitor;
        deserialize_any() {
            let Some(text) = cell.text.as_deref() else {
                return visitor.visit_unit();
            };
            match cell.kind.base {
                _ if cell.kind.is_array => cell.deserialize_seq(visitor),
                Base::Bytes => cell.deserialize_seq(visitor),
                Base::Bool => visitor.visit_bool(text == "t"),
                Base::Integer => cell.deserialize_i64(visitor),
                Base::Numeric if let Ok(whole) = text.parse() => visitor.visit_i64(whole),
                // What a float would round stays text.
                Base::Numeric if text.trim_matches(['-', '0']).replace('.', "").len() > 15 => {
                    visitor.visit_str(text)
                }
                // So do NaN and infinity, which `serde_json::Value` would take for null.
                Base::Float | Base::Numeric if !text.ends_with(char::is_alphabetic) => {
                    cell.deserialize_f64(visitor)
                }
                _ => cell.deserialize_str(visitor),
            }
        }
        deserialize_i8() { visitor.visit_i8(cell.integer()?) }
        deserialize_i16() { visitor.visit_i16(cell.integer()?) }
        deserialize_i32() { visitor.visit_i32(cell.integer()?) }
        deserialize_i64() { visitor.visit_i64(cell.integer()?) }
        deserialize_i128() { visitor.visit_i128(cell.integer()?) }
        deserialize_u8() { visitor.visit_u8(cell.integer()?) }
        deserialize_u16() { visitor.visit_u16(cell.integer()?) }
        deserialize_u32() { visitor.visit_u32(cell.integer()?) }
        deserialize_u64() { visitor.visit_u64(cell.integer()?) }
        deserialize_u128() { visitor.visit_u128(cell.integer()?) }
        deserialize_f32() { visitor.visit_f32(Cell::parse(cell.text()?)?) }
        deserialize_f64() { visitor.visit_f64(Cell::parse(cell.text()?)?) }
        deserialize_bool() { cell.text()?; cell.deserialize_any(visitor) }
        deserialize_char() { cell.deserialize_str(visitor) }
        deserialize_string() { cell.deserialize_str(visitor) }
        deserialize_str() {
            match cell.kind.is(Base::Timestamp) {
                true => visitor.visit_string(rfc_3339(cell.text()?)),
                false if cell.kind.is(Base::Bytes) => visitor.visit_byte_buf(cell.bytes()?),
                false => visitor.visit_str(cell.text()?),
            }
        }
        deserialize_bytes() { visitor.visit_byte_buf(cell.bytes()?) }
        deserialize_byte_buf() { visitor.visit_byte_buf(cell.bytes()?) }
        deserialize_option() {
            match cell.text {
                None => visitor.visit_none(),
                Some(_) => visitor.visit_some(cell),
            }
        }
        deserialize_seq() {
            let text = cell.text()?;
            if cell.kind.is(Base::Bytes) {
                return SeqDeserializer::new(cell.bytes()?.into_iter()).deserialize_any(visitor);
            }
            match elements(text, cell.kind.base).filter(|_| cell.kind.is_array) {
                Some(found) => SeqDeserializer::new(found.into_iter()).deserialize_any(visitor),
                None => Err(Error::invalid_type(Unexpected::Str(text), &visitor)),
            }
        }
        deserialize_tuple(_length: usize) { cell.deserialize_seq(visitor) }
        deserialize_tuple_struct(_name: Name, _length: usize) { cell.deserialize_seq(visitor) }
        deserialize_newtype_struct(_name: Name) { visitor.visit_newtype_struct(cell) }
        deserialize_enum(_name: Name, _variants: &'static [Name]) {
            visitor.visit_enum(StrDeserializer::new(cell.text()?))
        }
        deserialize_map() { cell.deserialize_any(visitor) }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! { unit unit_struct struct identifier }
}

impl IntoDeserializer<'_, Error> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
