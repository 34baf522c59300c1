//! How names and values are written in SQL, and in the text format of `COPY`.

use std::borrow::Cow;

/// A cell that is NULL.
pub(super) const NULL: &str = "\\N";

pub(super) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Appends a cell as a constant. One that starts with `E` has the same escapes as `COPY`, whatever
/// the server's settings, so only its quotes are left to double.
pub(super) fn push_constant(sql: &mut String, cell: &str) {
    if cell == NULL {
        return sql.push_str("NULL");
    }
    sql.push('E');
    for part in cell.split('\'') {
        sql.extend(["'", part, "'"]);
    }
}

pub(super) fn constant(text: &str) -> String {
    let mut sql = String::new();
    push_constant(&mut sql, &text.replace('\\', "\\\\"));
    sql
}

/// Appends text to a cell. It fails at a NUL, which no text on the server can hold.
#[inline]
pub(super) fn escape(cell: &mut Vec<u8>, text: &[u8]) -> Result<(), &'static str> {
    // With no early exit, this looks at many bytes at a time.
    let is_special = |byte: u8| (byte < b' ') | (byte == b'\\');
    if !text.iter().fold(false, |any, &byte| any | is_special(byte)) {
        cell.extend_from_slice(text);
        return Ok(());
    }
    for &byte in text {
        match byte {
            0 => return Err("PostgreSQL cannot store a NUL character in text"),
            b'\\' => cell.extend_from_slice(b"\\\\"),
            b'\n' => cell.extend_from_slice(b"\\n"),
            b'\r' => cell.extend_from_slice(b"\\r"),
            b'\t' => cell.extend_from_slice(b"\\t"),
            _ => cell.push(byte),
        }
    }
    Ok(())
}

/// The text of a cell that the server or [`escape`] has written, unless it is NULL.
#[inline]
pub(super) fn unescape(cell: &str) -> Option<Cow<'_, str>> {
    if !cell.contains('\\') {
        return Some(cell.into());
    }
    if cell == NULL {
        return None;
    }
    let (mut text, mut rest) = (String::with_capacity(cell.len()), cell.chars());
    while let Some(next) = rest.next() {
        text.push(match next {
            '\\' => match rest.next() {
                Some('b') => '\x08',
                Some('f') => '\x0c',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some('v') => '\x0b',
                other => other.unwrap_or('\\'),
            },
            plain => plain,
        });
    }
    Some(text.into())
}
