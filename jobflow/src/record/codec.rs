//! The one encoding of users' values: MessagePack with field names.
//!
//! It describes itself, so `untagged`, `flatten`, `serde_json::Value` and fields added with
//! `#[serde(default)]` all come back.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

pub(crate) use rmp_serde::decode::Error as DecodeError;
pub(crate) use rmp_serde::encode::Error as EncodeError;

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, EncodeError> {
    // Most records fit, which saves growing the buffer several times.
    let mut bytes = Vec::with_capacity(128);
    append(&mut bytes, value)?;
    Ok(bytes)
}

#[inline]
pub(crate) fn append<T: Serialize + ?Sized>(
    bytes: &mut Vec<u8>,
    value: &T,
) -> Result<(), EncodeError> {
    let mut serializer = rmp_serde::Serializer::new(bytes)
        .with_struct_map()
        .with_human_readable();
    value.serialize(&mut serializer)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
    T::deserialize(&mut rmp_serde::Deserializer::from_read_ref(bytes).with_human_readable())
}

/// Values that were appended one after the other. It never ends: ask for as many as there are.
pub(crate) fn decode_each<T: DeserializeOwned>(
    bytes: &[u8],
) -> impl Iterator<Item = Result<T, DecodeError>> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes).with_human_readable();
    std::iter::repeat_with(move || T::deserialize(&mut deserializer))
}

#[cfg(feature = "cluster")]
pub(crate) fn append_all<T: Serialize>(
    bytes: &mut Vec<u8>,
    values: &[T],
) -> Result<(), EncodeError> {
    values.iter().try_for_each(|value| append(bytes, value))
}

#[cfg(feature = "cluster")]
pub(crate) fn decode_all<T: DeserializeOwned>(
    bytes: &[u8],
    count: usize,
) -> Result<Vec<T>, DecodeError> {
    let mut values = Vec::with_capacity(count);
    for value in decode_each(bytes).take(count) {
        values.push(value?);
    }
    Ok(values)
}

/// Takes the bytes of one value off the front, whatever its type.
#[cfg(feature = "cluster")]
pub(crate) fn split_first<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let all = *bytes;
    // Counting what is left takes no stack, however deep the value is.
    let mut left: u64 = 1;
    while left > 0 {
        let mut inside = *bytes;
        let held = match bytes.first() {
            Some(0x90..=0x9F | 0xDC | 0xDD) => {
                rmp::decode::read_array_len(&mut inside).map(u64::from).ok()
            }
            Some(0x80..=0x8F | 0xDE | 0xDF) => rmp::decode::read_map_len(&mut inside)
                .map(|pairs| 2 * u64::from(pairs))
                .ok(),
            _ => rmpv::decode::read_value_ref(&mut inside).map(|_| 0).ok(),
        };
        (left, *bytes) = held.map_or((0, &[][..]), |held| (left - 1 + held, inside));
    }
    &all[..all.len() - bytes.len()]
}

/// An encoded value as JSON, for people to read. What JSON cannot hold becomes text.
pub(crate) fn to_json(mut bytes: &[u8]) -> Result<Json, rmpv::decode::Error> {
    rmpv::decode::read_value(&mut bytes).map(json_of)
}

/// Whether both are one encoded value, and the same but for the order of their maps' entries.
pub(crate) fn are_alike(first: &[u8], second: &[u8]) -> bool {
    let whole = |mut bytes: &[u8]| {
        let value = rmpv::decode::read_value(&mut bytes).ok()?;
        bytes.is_empty().then(|| json_of(value))
    };
    whole(first).is_some_and(|first| Some(first) == whole(second))
}

fn json_of(value: rmpv::Value) -> Json {
    use rmpv::Value;
    let float = |number: f64| {
        serde_json::Number::from_f64(number).map_or_else(|| number.to_string().into(), Json::Number)
    };
    match value {
        Value::Nil => Json::Null,
        Value::Boolean(flag) => flag.into(),
        Value::Integer(number) => number
            .as_i64()
            .map_or_else(|| number.as_u64().into(), Json::from),
        Value::F32(number) if number.is_finite() => number.into(),
        Value::F32(number) => float(number.into()),
        Value::F64(number) => float(number),
        Value::String(text) => String::from_utf8_lossy(text.as_bytes()).into(),
        Value::Binary(bytes) | Value::Ext(_, bytes) => bytes.into(),
        Value::Array(items) => items.into_iter().map(json_of).collect(),
        Value::Map(fields) => fields
            .into_iter()
            .map(|(key, value)| match json_of(key) {
                Json::String(name) => (name, json_of(value)),
                other => (as_name(&other), json_of(value)),
            })
            .collect(),
    }
}

/// A key that is not text. Its quotes become single, or keys within keys would double them at each level.
fn as_name(key: &Json) -> String {
    let has_escapes = |text: &str| text.contains("\\\"");
    match key.to_string() {
        text if has_escapes(&text) => text.replace("\\\"", "'").replace('\\', "/"),
        text => text,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Number(u32),
        Address(std::net::Ipv4Addr),
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Awkward {
        loose: Vec<Loose>,
        #[serde(flatten)]
        rest: BTreeMap<String, Json>,
    }

    #[test]
    fn self_describing_types_come_back() {
        let value = Awkward {
            loose: vec![Loose::Number(1), Loose::Address([10, 0, 0, 1].into())],
            rest: [("extra".to_owned(), json!({"a": [1.5, null]}))].into(),
        };
        assert_eq!(decode::<Awkward>(&encode(&value).unwrap()).unwrap(), value);
    }

    #[test]
    fn keys_within_keys_are_shown_at_their_own_size() {
        let nested = [[0x81; 30].as_slice(), b"\xA1k", &[1; 30]].concat();
        assert!(to_json(&nested).unwrap().to_string().len() < 1000);
    }

    #[cfg(feature = "cluster")]
    #[test]
    fn a_value_is_split_off_however_deep_it_is() {
        let deep = [[0x91; 5000].as_slice(), b"\x81\xA1k\x07"].concat();
        let all = [&deep[..], b"\x01"].concat();
        let mut rest = &all[..];
        assert_eq!((split_first(&mut rest), rest), (&deep[..], &b"\x01"[..]));
    }

    #[test]
    fn what_json_cannot_hold_is_shown_as_text() {
        let value = (BTreeMap::from([((1, 2), f64::NAN)]), u64::MAX, -1);
        let shown = to_json(&encode(&value).unwrap()).unwrap();
        assert_eq!(shown, json!([{"[1,2]": "NaN"}, u64::MAX, -1]));
    }
}
