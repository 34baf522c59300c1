//! Finding out whether a type has a masked field, with no value of it at hand.
//!
//! Each try deserializes one path into the type: one field of each struct, one variant of each enum.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};

use serde::de::value::Error;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, Error as _, IntoDeserializer,
    MapAccess, SeqAccess, VariantAccess, Visitor,
};
use serde::forward_to_deserialize_any;

/// A type that holds itself has no last path. The short ones are tried first.
const MOST_TRIES: usize = 20_000;
const MOST_STEPS: usize = 256;

/// It cannot see what serde reads only after a look at the data, as in an untagged enum.
pub(crate) fn has_masked_field<T: DeserializeOwned>() -> bool {
    let mut paths = VecDeque::from([Vec::new()]);
    let mut tries = 1;
    while let Some(path) = paths.pop_front() {
        let mut probe = Probe {
            path: &path,
            fork: 0,
            steps: 0,
        };
        let run = AssertUnwindSafe(|| drop(T::deserialize(&mut probe)));
        if super::watching(|| panic::catch_unwind(run)).1 {
            return true;
        }
        let ways = probe.fork.min(MOST_TRIES - tries);
        paths.extend((0..ways).map(|way| [&path[..], &[way]].concat()));
        tries += ways;
    }
    false
}

struct Probe<'a> {
    /// The choices that are left to make.
    path: &'a [usize],
    /// How many ways there are where the path has run out.
    fork: usize,
    steps: usize,
}

fn done<T>() -> Result<T, Error> {
    Err(Error::custom("the probe goes no further"))
}

impl<'a> Probe<'a> {
    fn choose(&mut self, names: &'static [&'static str]) -> Result<Chosen<'_, 'a>, Error> {
        let Some(name) = (self.path.split_off_first()).and_then(|&way| names.get(way)) else {
            self.fork = names.len();
            return done();
        };
        Ok(Chosen(self, Some(name)))
    }

    fn step(&mut self) -> Result<&mut Self, Error> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return done();
        }
        Ok(self)
    }
}

/// Plain values are made up, so that a tuple gets past them.
macro_rules! made_up {
    ($($method:ident $visit:ident,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(Default::default())
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_u64(0)
    }

    made_up! {
        deserialize_bool visit_bool, deserialize_char visit_char,
        deserialize_str visit_str, deserialize_string visit_str,
        deserialize_bytes visit_bytes, deserialize_byte_buf visit_bytes,
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self.step()?)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self.step()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Items(self, 1))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(Items(self, 1))
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_seq(Items(self, length))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(self.choose(fields)?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.choose(variants)?)
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 unit unit_struct identifier ignored_any
    }
}

/// A list or a map, and how many items it has left.
struct Items<'p, 'a>(&'p mut Probe<'a>, usize);

impl<'de> SeqAccess<'de> for Items<'_, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if self.1 == 0 {
            return Ok(None);
        }
        self.1 -= 1;
        seed.deserialize(self.0.step()?).map(Some)
    }
}

impl<'de> MapAccess<'de> for Items<'_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.0)
    }
}

/// A struct or an enum, and the name of its one field or variant until that is taken.
struct Chosen<'p, 'a>(&'p mut Probe<'a>, Option<&'static str>);

impl<'de> MapAccess<'de> for Chosen<'_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let name = self.1.take().map(IntoDeserializer::into_deserializer);
        name.map(|name| seed.deserialize(name)).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.0.step()?)
    }
}

impl<'de, 'p, 'a> EnumAccess<'de> for Chosen<'p, 'a> {
    type Error = Error;
    type Variant = &'p mut Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        mut self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), Error> {
        let variant = self.next_key_seed(seed)?.map_or_else(done, Ok)?;
        Ok((variant, self.0))
    }
}

impl<'de> VariantAccess<'de> for &mut Probe<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.step()?)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_struct("", fields, visitor)
    }
}

#[cfg(test)]
#[expect(dead_code, reason = "the types are only probed")]
mod tests {
    use std::collections::HashMap;

    use serde::Deserialize;

    use super::has_masked_field;
    use crate::Masked;

    #[derive(Deserialize)]
    struct Tree<T> {
        address: std::net::IpAddr,
        left: Option<Box<Tree<T>>>,
        right: Vec<Tree<T>>,
        leaf: Option<Leaf<T>>,
    }

    #[derive(Deserialize)]
    enum Leaf<T> {
        Empty,
        Full { by_name: HashMap<String, (f64, T)> },
    }

    #[test]
    fn a_mark_is_found_at_any_depth() {
        assert!(has_masked_field::<Tree<Masked<u8>>>());
        assert!(!has_masked_field::<Tree<u8>>());
        assert!(!has_masked_field::<serde_json::Value>());
    }
}
