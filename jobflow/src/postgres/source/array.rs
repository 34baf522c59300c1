//! The server's notation for arrays, such as `{1,NULL}` or `{{"a b"},{c}}`.

use std::borrow::Cow;

use super::cell::Cell;
use crate::postgres::kind::{Base, Kind};

/// The elements of the outermost dimension, or `None` if this is no array.
pub(super) fn elements(array: &str, base: Base) -> Option<Vec<Cell<'_>>> {
    // Bounds come first if they do not start at 1.
    let inner = array.split_once('{')?.1.strip_suffix('}')?;
    let (mut found, mut start) = (Vec::new(), 0);
    let (mut depth, mut is_quoted, mut is_escaped) = (0_i32, false, false);
    for (at, byte) in inner.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'{' => depth += 1,
            b'}' => depth -= 1,
            b',' if depth == 0 => {
                found.push(element(&inner[start..at], base));
                start = at + 1;
            }
            _ => {}
        }
    }
    found.extend((!inner.is_empty()).then(|| element(&inner[start..], base)));
    Some(found)
}

fn element(text: &str, base: Base) -> Cell<'_> {
    let is_array = text.starts_with('{');
    let value = match text
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        Some(quoted) => {
            let mut rest = quoted.chars();
            let next = || {
                rest.next()
                    .and_then(|it| if it == '\\' { rest.next() } else { Some(it) })
            };
            Some(Cow::Owned(std::iter::from_fn(next).collect()))
        }
        None => (text != "NULL").then_some(text.into()),
    };
    Cell::new(value, Kind { base, is_array })
}
