//! Writing one value as the text that its column's type reads.

use std::fmt::Display;

use jiff::Timestamp;
use serde::Serialize;
use serde::ser::{self, Impossible, Serializer};

use crate::files::write_json;
use crate::postgres::kind::{Base, Kind};
use crate::postgres::text::{NULL, escape};

/// Why a record cannot be a row.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Unfit(pub(super) String);

impl ser::Error for Unfit {
    fn custom<T: Display>(reason: T) -> Self {
        Unfit(reason.to_string())
    }
}

impl From<&str> for Unfit {
    #[cold]
    fn from(reason: &str) -> Self {
        Unfit(reason.to_owned())
    }
}

pub(super) struct Cell<'a> {
    out: &'a mut Vec<u8>,
    kind: Kind,
    is_element: bool,
}

impl Cell<'_> {
    #[inline]
    pub(super) fn write<V: Serialize + ?Sized>(
        out: &mut Vec<u8>,
        kind: Kind,
        value: &V,
    ) -> Result<(), Unfit> {
        let is_element = false;
        Cell {
            out,
            kind,
            is_element,
        }
        .value(value)
    }

    #[inline]
    fn value<V: Serialize + ?Sized>(self, value: &V) -> Result<(), Unfit> {
        if !self.kind.is(Base::Json) {
            return value.serialize(self);
        }
        let mut json = Vec::new();
        write_json(&value, &mut json).map_err(|failure| Unfit(failure.to_string()))?;
        match &*json {
            b"null" => self.serialize_none(),
            json => self.text(json),
        }
    }

    #[inline]
    fn text(self, text: &[u8]) -> Result<(), Unfit> {
        if !self.is_element {
            return Ok(escape(self.out, text)?);
        }
        self.out.push(b'"');
        for byte in text {
            if matches!(byte, b'"' | b'\\') {
                escape(self.out, b"\\")?;
            }
            escape(self.out, &[*byte])?;
        }
        self.out.push(b'"');
        Ok(())
    }

    /// For numbers and booleans, which the server reads as JSON writes them.
    #[inline]
    fn plain(self, value: impl Serialize) -> Result<(), Unfit> {
        serde_json::to_writer(self.out, &value).map_err(ser::Error::custom)
    }

    #[inline]
    fn integer(self, number: impl Serialize + TryInto<i64>) -> Result<(), Unfit> {
        if self.kind.base != Base::Timestamp {
            return self.plain(number);
        }
        let time = number.try_into().ok().map(Timestamp::from_millisecond);
        let time = time
            .and_then(Result::ok)
            .ok_or("the time is out of range")?;
        self.text(time.to_string().as_bytes())
    }

    #[inline]
    fn float(self, number: impl Serialize + Into<f64> + Copy) -> Result<(), Unfit> {
        match number.into() {
            f64::INFINITY => self.text(b"Infinity"),
            f64::NEG_INFINITY => self.text(b"-Infinity"),
            wide if wide.is_nan() => self.text(b"NaN"),
            _ => self.plain(number),
        }
    }
}

fn nested<T>() -> Result<T, Unfit> {
    Err("a nested value needs a column of type json or jsonb, or an array if it is a list".into())
}

macro_rules! numbers {
    ($write:ident: $($method:ident($number:ty))*) => {$(
        #[inline]
        fn $method(self, number: $number) -> Result<(), Unfit> {
            self.$write(number)
        }
    )*};
}

macro_rules! refuse {
    ($($method:ident($($argument:ty),*);)*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<Impossible<(), Unfit>, Unfit> {
            nested()
        }
    )*};
}

type Name = &'static str;

impl<'a> Serializer for Cell<'a> {
    type Ok = ();
    type Error = Unfit;
    type SerializeSeq = List<'a>;
    type SerializeTuple = List<'a>;
    type SerializeTupleStruct = Impossible<(), Unfit>;
    type SerializeTupleVariant = Impossible<(), Unfit>;
    type SerializeMap = Impossible<(), Unfit>;
    type SerializeStruct = Impossible<(), Unfit>;
    type SerializeStructVariant = Impossible<(), Unfit>;

    numbers! {
        integer: serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128)
    }
    numbers! { float: serialize_f32(f32) serialize_f64(f64) }
    numbers! { plain: serialize_bool(bool) }

    fn serialize_char(self, letter: char) -> Result<(), Unfit> {
        self.serialize_str(letter.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<(), Unfit> {
        match self.kind.base {
            Base::Bytes => self.serialize_bytes(text.as_bytes()),
            // The server does not read the name of a zone after the offset, as jiff writes it.
            Base::Timestamp => self.text(
                text.split_once('[')
                    .map_or(text, |(time, _)| time)
                    .as_bytes(),
            ),
            _ => self.text(text.as_bytes()),
        }
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<(), Unfit> {
        if self.kind.base != Base::Bytes {
            return Err("bytes need a column of type bytea".into());
        }
        let mut text = Vec::with_capacity(2 + 2 * bytes.len());
        text.extend_from_slice(b"\\x");
        let halves = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        text.extend(halves.map(|half| b"0123456789abcdef"[usize::from(half)]));
        self.text(&text)
    }

    #[inline]
    fn serialize_none(self) -> Result<(), Unfit> {
        let null = if self.is_element { "NULL" } else { NULL };
        self.out.extend_from_slice(null.as_bytes());
        Ok(())
    }

    #[inline]
    fn serialize_some<V: Serialize + ?Sized>(self, value: &V) -> Result<(), Unfit> {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<(), Unfit> {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: Name) -> Result<(), Unfit> {
        self.serialize_none()
    }

    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Result<(), Unfit> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<V: Serialize + ?Sized>(
        self,
        _: Name,
        value: &V,
    ) -> Result<(), Unfit> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<V: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        _: &V,
    ) -> Result<(), Unfit> {
        nested()
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<List<'a>, Unfit> {
        if self.kind.is(Base::Bytes) {
            return Ok(List::Bytes(self, Vec::new()));
        }
        // A list in an array is a further dimension.
        if !self.kind.is_array && !self.is_element {
            return nested();
        }
        self.out.push(b'{');
        Ok(List::Array(self))
    }

    fn serialize_tuple(self, length: usize) -> Result<List<'a>, Unfit> {
        self.serialize_seq(Some(length))
    }

    refuse! {
        serialize_tuple_struct(Name, usize);
        serialize_tuple_variant(Name, u32, Name, usize);
        serialize_map(Option<usize>);
        serialize_struct(Name, usize);
        serialize_struct_variant(Name, u32, Name, usize);
    }
}

pub(super) enum List<'a> {
    Array(Cell<'a>),
    /// serde gives a `Vec<u8>` as a list of numbers.
    Bytes(Cell<'a>, Vec<u8>),
}

impl ser::SerializeSeq for List<'_> {
    type Ok = ();
    type Error = Unfit;

    fn serialize_element<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<(), Unfit> {
        match self {
            List::Array(Cell { out, kind, .. }) => {
                if out.last() != Some(&b'{') {
                    out.push(b',');
                }
                let (base, is_array, is_element) = (kind.base, false, true);
                let kind = Kind { base, is_array };
                Cell {
                    out,
                    kind,
                    is_element,
                }
                .value(value)
            }
            List::Bytes(_, bytes) => {
                let number = serde_json::to_value(value).ok().and_then(|it| it.as_u64());
                let byte = number.and_then(|number| u8::try_from(number).ok());
                bytes.push(byte.ok_or("a column of type bytea needs bytes")?);
                Ok(())
            }
        }
    }

    fn end(self) -> Result<(), Unfit> {
        match self {
            List::Array(cell) => cell.out.push(b'}'),
            List::Bytes(cell, bytes) => cell.serialize_bytes(&bytes)?,
        }
        Ok(())
    }
}

impl ser::SerializeTuple for List<'_> {
    type Ok = ();
    type Error = Unfit;

    fn serialize_element<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<(), Unfit> {
        ser::SerializeSeq::serialize_element(self, value)
    }

    fn end(self) -> Result<(), Unfit> {
        ser::SerializeSeq::end(self)
    }
}
