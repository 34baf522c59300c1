//! A hash of a key's serialized form that is the same in every version and on every platform.
//!
//! `std::hash::Hash` promises neither. Hashing the codec's bytes would do, but costs a buffer for
//! each record, where this costs an integer key two multiplications.

use std::fmt;

use serde::Serialize;
use serde::ser::{self, Serializer};
use xxhash_rust::xxh3::xxh3_64;

#[inline]
pub(crate) fn stable_hash<K: Serialize>(key: &K) -> u64 {
    let mut hasher = Hasher(0);
    // A key that stops serializing halfway does so every time, and its first half still routes it.
    let _ = key.serialize(&mut hasher);
    hasher.0
}

struct Hasher(u64);

type Hashed = Result<(), fmt::Error>;

impl Hasher {
    /// One round of SplitMix64, less its last shift: only the high bits are used.
    #[inline]
    fn add(&mut self, word: u64) -> Hashed {
        let z = (self.0 ^ word).wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        self.0 = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        Ok(())
    }

    /// By name, so that variants can be added and reordered.
    #[inline]
    fn variant(&mut self, name: &str) -> Result<&mut Self, fmt::Error> {
        self.serialize_str(name)?;
        Ok(self)
    }
}

macro_rules! as_word {
    ($($method:ident($kind:ty)),*) => {$(
        #[inline]
        fn $method(self, value: $kind) -> Hashed {
            self.add(value as u64)
        }
    )*};
}

macro_rules! opens_parts {
    ($($method:ident($($kind:ty),*)),*) => {$(
        #[inline]
        fn $method(self $(, _: $kind)*) -> Result<Self, fmt::Error> {
            Ok(self)
        }
    )*};
}

type Name = &'static str;

impl Serializer for &mut Hasher {
    type Ok = ();
    type Error = fmt::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    as_word! {
        serialize_bool(bool), serialize_char(char),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64),
        // By their whole part: wrappers that make floats keys hold 0.0 and -0.0 equal.
        serialize_f32(f32), serialize_f64(f64)
    }

    opens_parts! {
        serialize_seq(Option<usize>), serialize_tuple(usize), serialize_tuple_struct(Name, usize),
        serialize_map(Option<usize>), serialize_struct(Name, usize)
    }

    fn serialize_i128(self, value: i128) -> Hashed {
        match i64::try_from(value) {
            Ok(small) => self.serialize_i64(small),
            Err(_) => self.serialize_u128(value as u128),
        }
    }

    fn serialize_u128(self, value: u128) -> Hashed {
        if let high @ 1.. = (value >> 64) as u64 {
            self.add(high)?;
        }
        self.add(value as u64)
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Hashed {
        self.serialize_bytes(text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Hashed {
        self.add(xxh3_64(bytes))
    }

    fn serialize_none(self) -> Hashed {
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Hashed {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Hashed {
        Ok(())
    }

    fn serialize_unit_struct(self, _: Name) -> Hashed {
        Ok(())
    }

    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Hashed {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Hashed {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        variant: Name,
        value: &T,
    ) -> Hashed {
        value.serialize(self.variant(variant)?)
    }

    fn serialize_tuple_variant(
        self,
        _: Name,
        _: u32,
        variant: Name,
        _: usize,
    ) -> Result<Self, fmt::Error> {
        self.variant(variant)
    }

    fn serialize_struct_variant(
        self,
        _: Name,
        _: u32,
        variant: Name,
        _: usize,
    ) -> Result<Self, fmt::Error> {
        self.variant(variant)
    }
}

macro_rules! hashes_parts {
    ($($parts:ident { $($method:ident($($name:ty)?)),* })*) => {$(
        impl ser::$parts for &mut Hasher {
            type Ok = ();
            type Error = fmt::Error;

            $(
                #[inline]
                fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? part: &T) -> Hashed {
                    part.serialize(&mut **self)
                }
            )*

            #[inline]
            fn end(self) -> Hashed {
                Ok(())
            }
        }
    )*};
}

hashes_parts! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
