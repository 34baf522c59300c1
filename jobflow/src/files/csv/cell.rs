//! Making a value of a cell, and saying which option would help when it cannot be done.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::{self, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::Value as Json;

use super::{Dialect, quoted};

#[derive(Debug, thiserror::Error)]
pub(super) enum CellError {
    #[error("{0}")]
    Message(String),
    /// The field at this place needs a value and was given none.
    #[error("the row has no cell for field {}", .0 + 1)]
    NoValue(usize),
}

impl de::Error for CellError {
    fn custom<M: Display>(message: M) -> Self {
        CellError::Message(message.to_string())
    }

    fn invalid_length(field: usize, _: &dyn de::Expected) -> Self {
        CellError::NoValue(field)
    }
}

impl CellError {
    #[cold]
    pub(super) fn in_column(self, name: &str) -> Self {
        CellError::Message(format!("column `{}`: {self}", name.escape_debug()))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub(super) text: &'a str,
    pub(super) dialect: &'a Dialect,
}

impl Cell<'_> {
    /// Few cells have anything to trim, and a look at the ends is much quicker.
    #[inline]
    fn trimmed(&self) -> &str {
        let bytes = self.text.as_bytes();
        let is_bare = |end: Option<&u8>| end.is_some_and(u8::is_ascii_graphic);
        match is_bare(bytes.first()) && is_bare(bytes.last()) {
            true => self.text,
            false => self.text.trim(),
        }
    }

    #[inline]
    fn is_null(&self) -> bool {
        let text = self.text.trim_ascii();
        text.is_empty() || self.dialect.nulls.iter().any(|null| null == text)
    }

    #[inline]
    fn integer<N: FromStr>(&self, kind: &str) -> Result<N, CellError> {
        self.text.parse().or_else(|_| self.spelled_integer(kind))
    }

    /// Data frames write 517 as 517.0. But 1.000 may be a thousand.
    #[cold]
    fn spelled_integer<N: FromStr>(&self, kind: &str) -> Result<N, CellError> {
        let text = self.text.trim();
        let digits = match text.split_once(self.dialect.decimal) {
            Some((whole, "0" | "00")) => whole,
            _ => text,
        };
        let wanted = format!("a whole number that fits `{kind}`");
        digits.parse().map_err(|_| self.is_not(&wanted))
    }

    /// Data frames write a missing value as `NaN`, which would spoil every sum that it went into.
    #[inline]
    fn float<N: FromStr + Copy + Into<f64>>(&self) -> Option<N> {
        let text = self.trimmed();
        let number: N = match self.dialect.decimal {
            '.' => text.parse().ok()?,
            _ if text.contains('.') => return None,
            mark => text.replace(mark, ".").parse().ok()?,
        };
        number.into().is_finite().then_some(number)
    }

    #[cold]
    fn is_not(&self, wanted: &str) -> CellError {
        let shown = quoted(self.text);
        let has_digits = self.text.contains(char::is_numeric);
        let other_mark = if self.dialect.decimal == '.' {
            ','
        } else {
            '.'
        };
        let advice = if self.is_null() {
            "; to allow a missing value, make the field an `Option`".to_owned()
        } else if !has_digits {
            format!("; if it stands for a missing value, set `.null({shown})`")
        } else if self.text.contains(other_mark) {
            format!(
                "; if {other_mark:?} is the decimal mark, set `.decimal({other_mark:?})`, and if \
                 it separates thousands, save the file without it"
            )
        } else {
            String::new()
        };
        CellError::Message(format!("{shown} is not {wanted}{advice}"))
    }
}

/// A price or the like. Up to 15 digits and a power of ten are both exact as floats,
/// so their quotient is rounded as `parse` would.
#[inline]
fn short_decimal(text: &str, mark: char) -> Option<f64> {
    if !(1..=15).contains(&text.len()) || !text.as_bytes()[0].is_ascii_digit() {
        return None;
    }
    let (mut digits, mut scale) = (0_i64, 0_i64);
    for &byte in text.as_bytes() {
        match byte {
            b'0'..=b'9' => (digits, scale) = (10 * digits + i64::from(byte - b'0'), 10 * scale),
            _ if char::from(byte) == mark && scale == 0 => scale = 1,
            _ => return None,
        }
    }
    Some(digits as f64 / scale.max(1) as f64)
}

macro_rules! integers {
    ($($method:ident $visit:ident $kind:ty,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
            visitor.$visit(self.integer::<$kind>(stringify!($kind))?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = CellError;

    /// With no type to go by, a cell is a number only if that loses nothing: `007` stays text.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        if self.is_null() {
            return visitor.visit_unit();
        }
        let is_whole = !self.text.contains(self.dialect.decimal);
        let spelled = self.text.replace(self.dialect.decimal, ".");
        match (serde_json::from_str(&spelled), self.float()) {
            (Ok(Json::Bool(flag)), _) => visitor.visit_bool(flag),
            (Ok(Json::Number(number)), Some(float)) => match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => visitor.visit_u64(whole),
                (_, Some(whole)) => visitor.visit_i64(whole),
                _ if is_whole => visitor.visit_str(self.text),
                _ => visitor.visit_f64(float),
            },
            _ => visitor.visit_str(self.text),
        }
    }

    integers! {
        deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16, deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128,
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        visitor.visit_f32(self.float().ok_or_else(|| self.is_not("a number"))?)
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        let number = short_decimal(self.text, self.dialect.decimal).or_else(|| self.float());
        visitor.visit_f64(number.ok_or_else(|| self.is_not("a number"))?)
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        let text = self.trimmed();
        let is = |word| text.eq_ignore_ascii_case(word);
        let flag = is("true") || is("yes") || is("1");
        if !(flag || is("false") || is("no") || is("0")) {
            return Err(self.is_not("true or false"));
        }
        visitor.visit_bool(flag)
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        visitor.visit_str(self.text)
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        visitor.visit_str(self.text)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        visitor.visit_str(self.text)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CellError> {
        if self.is_null() {
            return visitor.visit_none();
        }
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, CellError> {
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, CellError> {
        visitor.visit_enum(self.trimmed().into_deserializer())
    }

    forward_to_deserialize_any! {
        bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_decimal_is_what_parse_makes_of_it() {
        let (mut random, mut taken) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let bytes = (0..random.usize(..18)).map(|_| random.choice(b"01234567899..-").unwrap());
            let text = String::from_iter(bytes.map(|&byte| char::from(byte)));
            if let Some(number) = short_decimal(&text, '.') {
                assert_eq!(Ok(number), text.parse(), "{text}");
                taken += 1;
            }
        }
        assert!(taken > 5000);
    }
}
