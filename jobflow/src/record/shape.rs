//! What a record type wants of a row, found by starting to deserialize one.

use std::hash::{BuildHasher, RandomState};

use serde::de::value::Error;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess,
    Visitor,
};
use serde::forward_to_deserialize_any;

pub(crate) enum Shape {
    /// A struct: for each field in order, its name and aliases.
    Fields(Vec<Vec<&'static str>>),
    /// A tuple of this length.
    Tuple(usize),
    /// Anything else, such as a map, a list, or a struct with a flattened field.
    Open,
}

impl Shape {
    pub(crate) fn of<T: DeserializeOwned>() -> Shape {
        let mut probe = Probe::default();
        probe.run::<T>();
        if let Some(length) = probe.tuple {
            return Shape::Tuple(length);
        }
        let mut fields: Vec<Vec<&str>> = Vec::new();
        let mut last = None;
        for &name in probe.names {
            probe.offered = Some(name);
            probe.run::<T>();
            let field = probe.field.take();
            match fields.last_mut() {
                Some(names) if field.is_some() && field == last => names.push(name),
                _ => fields.push(vec![name]),
            }
            last = field;
        }
        if fields.is_empty() {
            return Shape::Open;
        }
        Shape::Fields(fields)
    }
}

#[derive(Default)]
struct Probe {
    tuple: Option<usize>,
    names: &'static [&'static str],
    /// A name to give the struct as a key.
    offered: Option<&'static str>,
    /// The same number for all the names of one field.
    field: Option<u64>,
    hasher: RandomState,
}

impl Probe {
    fn run<T: DeserializeOwned>(&mut self) {
        // It always fails, as it is given no values.
        let _ = T::deserialize(self);
    }
}

fn done<T>() -> Result<T, Error> {
    Err(Error::custom("the probe has no values"))
}

impl<'de> Deserializer<'de> for &mut Probe {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        done()
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.names = names;
        visitor.visit_map(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, _: V) -> Result<V::Value, Error> {
        self.tuple = Some(length);
        done()
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq map enum identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for Probe {
    type Error = Error;

    /// serde lists aliases among the names without saying whose they are. But a derived struct
    /// reads a key as a small enum with a variant for each field, and variants can be compared.
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        if let Some(name) = self.offered
            && size_of::<K::Value>() <= size_of::<u16>()
        {
            let key = seed.deserialize(name.into_deserializer())?;
            self.field = Some(self.hasher.hash_one(std::mem::discriminant(&key)));
        }
        done()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, _: V) -> Result<V::Value, Error> {
        done()
    }
}
