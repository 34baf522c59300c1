//! Plain text.

use super::format::{Body, Decoder, Encode, Encoder, Format, Head};
use crate::Failure;

/// The format of [`Files::lines`](super::Files::lines).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Lines;

impl Format for Lines {
    const NAME: &str = "lines";
    type Record = String;
    type Written = str;
    type Decoder = Self;

    fn begin(&self, _: &Head<'_>) -> Result<Option<Body<Self>>, String> {
        Ok(Some(Body::whole(Lines)))
    }
}

impl Decoder for Lines {
    type Record = String;

    #[inline]
    fn is_blank(&self, _: &[u8]) -> bool {
        false
    }

    #[inline]
    fn decode(&mut self, text: &str) -> Result<String, Failure> {
        Ok(text.to_owned())
    }
}

impl<T: AsRef<str>> Encode<T> for Lines {
    const EXTENSION: &str = "txt";

    fn written(record: &T) -> &str {
        record.as_ref()
    }

    fn encoder(&self) -> Encoder<T> {
        Box::new(|record, _, buffer| {
            let text = record.as_ref();
            if text.contains('\n') || text.ends_with('\r') {
                return Err(
                    "the text has a line break, so it is not one line; `json_lines` can hold it"
                        .into(),
                );
            }
            buffer.extend_from_slice(text.as_bytes());
            buffer.push(b'\n');
            Ok(())
        })
    }
}
