//! JSON Lines.

use std::fmt::Write;
use std::marker::PhantomData;

use rmpv::ValueRef;
use serde::Serialize;

use super::format::{Body, Decoder, Encode, Encoder, Format, Head};
use crate::record::from_json;
use crate::{Failure, Record};

/// The format of [`Files::json_lines`](super::Files::json_lines).
pub struct JsonLines<T>(PhantomData<fn() -> T>);

impl<T> JsonLines<T> {
    pub(crate) fn new() -> Self {
        JsonLines(PhantomData)
    }
}

impl<T> Clone for JsonLines<T> {
    fn clone(&self) -> Self {
        JsonLines::new()
    }
}

impl<T: Record> Format for JsonLines<T> {
    const NAME: &str = "JSON Lines";
    type Record = T;
    type Written = T;
    type Decoder = Self;

    fn begin(&self, _: &Head<'_>) -> Result<Option<Body<Self>>, String> {
        Ok(Some(Body::whole(JsonLines::new())))
    }
}

impl<T: Record> Decoder for JsonLines<T> {
    type Record = T;

    #[inline]
    fn is_blank(&self, bytes: &[u8]) -> bool {
        bytes.iter().all(u8::is_ascii_whitespace)
    }

    #[inline(always)]
    fn decode(&mut self, text: &str) -> Result<T, Failure> {
        from_json(text).map_err(without_line)
    }
}

/// The parser sees one line and calls it line 1, which would contradict the letter's origin.
#[cold]
fn without_line(error: serde_json::Error) -> Failure {
    let mut message = String::with_capacity(128);
    let _ = write!(message, "{error}");
    let unnumbered = message.trim_end_matches(|letter: char| letter.is_ascii_digit());
    if let Some(at) = unnumbered.strip_suffix(" at line 1 column ").map(str::len) {
        message.replace_range(at..at + " at line 1".len(), " at");
    }
    if error.is_syntax() || error.is_eof() {
        message += "; each line must hold one whole JSON value";
    }
    message.into()
}

impl<T: Record> Encode<T> for JsonLines<T> {
    const EXTENSION: &str = "jsonl";

    fn written(record: &T) -> &T {
        record
    }

    fn encoder(&self) -> Encoder<T> {
        Box::new(|record, _, buffer| {
            write_json(record, buffer)?;
            buffer.push(b'\n');
            Ok(())
        })
    }
}

/// Appends a record as JSON. `serde_json` writes NaN and infinity as `null` without a word, so a
/// record with a `null` is looked at again, in a format that keeps them.
pub(crate) fn write_json(record: &impl Serialize, buffer: &mut Vec<u8>) -> Result<(), Failure> {
    let start = buffer.len();
    serde_json::to_writer(&mut *buffer, record)?;
    if memchr::memmem::find(&buffer[start..], b"null").is_some()
        && let Ok(exact) = rmp_serde::to_vec(record)
        && rmpv::decode::read_value_ref(&mut &*exact).is_ok_and(|value| !is_finite(&value))
    {
        return Err("the record holds NaN or infinity, and JSON has neither".into());
    }
    Ok(())
}

fn is_finite(value: &ValueRef<'_>) -> bool {
    match value {
        ValueRef::F32(number) => number.is_finite(),
        ValueRef::F64(number) => number.is_finite(),
        ValueRef::Array(values) => values.iter().all(is_finite),
        ValueRef::Map(entries) => entries.iter().all(|(_, value)| is_finite(value)),
        _ => true,
    }
}
