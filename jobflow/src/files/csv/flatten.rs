//! Laying a record out as named cells.
//!
//! Nested structs and tuples get a column for each field, as in `window.start`. A list, a map, or
//! anything in an `Option` gets one cell, as JSON, so that every record has the same columns.

use std::fmt::{Display, Write};

use serde::ser::{self, Impossible, Serialize, Serializer};

/// A list of strings in one allocation.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Texts {
    text: String,
    ends: Vec<usize>,
}

impl Texts {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.ends.push(self.text.len());
    }

    fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    pub(super) fn get(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[index]]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.ends.len()).map(|index| self.get(index))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Null,
    Number,
    Text,
}

/// The cells of one record.
#[derive(Default)]
pub(super) struct Flat {
    pub(super) names: Texts,
    pub(super) cells: Texts,
    pub(super) kinds: Vec<Kind>,
    /// The name of the value that is being visited.
    path: String,
    depth: usize,
    is_in_option: bool,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum FlatError {
    #[error("{0}")]
    Message(String),
    /// Asks whoever holds the value to write it as JSON.
    #[error("the value does not fit in a cell")]
    Nested,
}

impl ser::Error for FlatError {
    fn custom<M: Display>(message: M) -> Self {
        FlatError::Message(message.to_string())
    }
}

type Done = Result<(), FlatError>;

impl Flat {
    pub(super) fn fill(&mut self, record: &impl Serialize) -> Done {
        self.names.clear();
        self.cells.clear();
        self.kinds.clear();
        self.path.clear();
        self.depth = 0;
        self.value(record)
    }

    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.is_in_option = false;
        match value.serialize(&mut *self) {
            Err(FlatError::Nested) => {
                let json = serde_json::to_string(value).map_err(ser::Error::custom)?;
                self.cell(Kind::Text, json)
            }
            done => done,
        }
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: impl Display, value: &T) -> Done {
        let length = self.path.len();
        let dot = if self.depth > 0 { "." } else { "" };
        write!(self.path, "{dot}{name}").map_err(ser::Error::custom)?;
        self.depth += 1;
        self.value(value)?;
        self.depth -= 1;
        self.path.truncate(length);
        Ok(())
    }

    fn cell(&mut self, kind: Kind, value: impl Display) -> Done {
        write!(self.cells.text, "{value}").map_err(ser::Error::custom)?;
        self.cells.push("");
        self.names
            .push(if self.depth > 0 { &self.path } else { "value" });
        self.kinds.push(kind);
        Ok(())
    }

    fn fields(&mut self, has_fixed_fields: bool) -> Result<Fields<'_>, FlatError> {
        if self.is_in_option || !has_fixed_fields && self.depth > 0 {
            return Err(FlatError::Nested);
        }
        Ok(Fields {
            flat: self,
            count: 0,
            key: String::new(),
        })
    }
}

macro_rules! cells {
    ($kind:ident: $($method:ident $type:ty),*) => {$(
        fn $method(self, value: $type) -> Done {
            self.cell(Kind::$kind, value)
        }
    )*};
}

macro_rules! containers {
    ($($method:ident($($argument:ty),*) $has_fixed_fields:literal,)*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<Fields<'a>, FlatError> {
            self.fields($has_fixed_fields)
        }
    )*};
}

type Name = &'static str;
type Never = Impossible<(), FlatError>;

impl<'a> Serializer for &'a mut Flat {
    type Ok = ();
    type Error = FlatError;
    type SerializeSeq = Fields<'a>;
    type SerializeTuple = Fields<'a>;
    type SerializeTupleStruct = Fields<'a>;
    type SerializeMap = Fields<'a>;
    type SerializeStruct = Fields<'a>;
    type SerializeTupleVariant = Never;
    type SerializeStructVariant = Never;

    cells!(Text: serialize_bool bool, serialize_char char, serialize_str &str);
    cells!(Number: serialize_f32 f32, serialize_f64 f64, serialize_i128 i128, serialize_u128 u128);
    cells!(Number: serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);
    cells!(Number: serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);

    containers! {
        serialize_seq(Option<usize>) false,
        serialize_map(Option<usize>) false,
        serialize_tuple(usize) true,
        serialize_tuple_struct(Name, usize) true,
        serialize_struct(Name, usize) true,
    }

    fn serialize_none(self) -> Done {
        self.cell(Kind::Null, "")
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        self.is_in_option = true;
        value.serialize(self)
    }

    fn serialize_unit(self) -> Done {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: Name) -> Done {
        self.serialize_none()
    }

    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Done {
        self.cell(Kind::Text, variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_bytes(self, _: &[u8]) -> Done {
        Err(FlatError::Nested)
    }

    fn serialize_newtype_variant<T: ?Sized>(self, _: Name, _: u32, _: Name, _: &T) -> Done {
        Err(FlatError::Nested)
    }

    fn serialize_tuple_variant(
        self,
        _: Name,
        _: u32,
        _: Name,
        _: usize,
    ) -> Result<Never, FlatError> {
        Err(FlatError::Nested)
    }

    fn serialize_struct_variant(
        self,
        _: Name,
        _: u32,
        _: Name,
        _: usize,
    ) -> Result<Never, FlatError> {
        Err(FlatError::Nested)
    }
}

/// The inside of a container that gets a column for each of its values.
pub(super) struct Fields<'a> {
    flat: &'a mut Flat,
    count: usize,
    key: String,
}

macro_rules! by_position {
    ($($container:ident $method:ident),*) => {$(
        impl ser::$container for Fields<'_> {
            type Ok = ();
            type Error = FlatError;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
                self.count += 1;
                let prefix = if self.flat.depth == 0 { "column_" } else { "" };
                self.flat.field(format_args!("{prefix}{}", self.count), value)
            }

            fn end(self) -> Done {
                Ok(())
            }
        }
    )*};
}

by_position!(SerializeSeq serialize_element, SerializeTuple serialize_element);
by_position!(SerializeTupleStruct serialize_field);

impl ser::SerializeStruct for Fields<'_> {
    type Ok = ();
    type Error = FlatError;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Done {
        self.flat.field(name, value)
    }

    fn skip_field(&mut self, name: Name) -> Done {
        self.flat.field(name, &())
    }

    fn end(self) -> Done {
        Ok(())
    }
}

impl ser::SerializeMap for Fields<'_> {
    type Ok = ();
    type Error = FlatError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        self.key = match serde_json::to_value(key).map_err(ser::Error::custom)? {
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        };
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.flat.field(&self.key, value)
    }

    fn end(self) -> Done {
        Ok(())
    }
}
