//! Looking for a text in a letter. It sees only what the letter shows, so it finds nothing masked.

use serde_json::Value;

use crate::letters::{DeadLetter, Payload};

/// `search` is in lower case.
pub(super) fn matches(letter: &DeadLetter, search: &str) -> bool {
    let has = |text: &str| text.to_lowercase().contains(search);
    search.is_empty()
        || letter.id == search
        || has(&letter.operator)
        || has(&letter.failure.to_string())
        || (letter.origin.as_ref()).is_some_and(|origin| has(&origin.to_string()))
        || match &letter.record {
            Payload::Value(value) => {
                // JSON writes these two otherwise than a user would.
                has(&value.to_string()) || (search.contains(['"', '\\']) && any_text(value, &has))
            }
            Payload::Text(text) | Payload::Unavailable(text) => has(text),
            Payload::Shortened { head, .. } => has(head),
            Payload::Bytes(bytes) => has(&String::from_utf8_lossy(bytes)),
        }
}

fn any_text(value: &Value, has: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => has(text),
        Value::Array(items) => items.iter().any(|item| any_text(item, has)),
        Value::Object(fields) => fields.values().any(|field| any_text(field, has)),
        _ => false,
    }
}
