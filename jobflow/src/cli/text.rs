//! Users' text and numbers, in a form that is safe and easy to read on a terminal.

use std::fmt::{Display, Write};

use indicatif::HumanCount;

use crate::letters::Payload;
pub(super) use crate::letters::groups::shorten;

/// Characters that a terminal obeys, or that reorder the text around them.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line, with control characters written as Rust writes them: `\n`, `\u{1b}`.
pub(super) fn line(text: impl Display) -> String {
    escape(&text.to_string(), &[])
}

/// Like [`line`], but line breaks and tabs stay.
pub(super) fn block(text: &str) -> String {
    escape(text, &['\n', '\t'])
}

fn escape(text: &str, kept: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) && !kept.contains(&c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// JSON with the same meaning and no active character in its strings. serde_json escapes only
/// those below the space.
pub(super) fn json(json: String) -> String {
    if json.bytes().all(|byte| byte < 0x7f) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c > ' ' && is_active(c) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// `1 record`, `9,430 records`.
pub(super) fn count(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", HumanCount(number))
}

/// The first paragraph of a doc comment, on one line.
pub(super) fn gist(docs: &str) -> String {
    let lines = docs.lines().map(str::trim);
    let first: Vec<&str> = lines.take_while(|line| !line.is_empty()).collect();
    line(first.join(" "))
}

/// One word of a shell command.
pub(super) fn shell_word(word: &str) -> String {
    // It refuses only a NUL, which no argument can hold.
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

/// A dead letter's record. It is not escaped yet.
pub(super) fn record(payload: &Payload) -> String {
    match payload {
        Payload::Value(value) => value.to_string(),
        Payload::Text(text) => text.clone(),
        Payload::Bytes(bytes) => format!("b\"{}\"", bytes.escape_ascii()),
        Payload::Shortened { head, length } => {
            format!("[the start of {}] {head}", count(*length, "byte"))
        }
        Payload::Unavailable(reason) => format!("[it could not be kept: {reason}]"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn active_characters_are_escaped_and_json_keeps_its_meaning() {
        let cases = [
            ("Zoë 日本", "Zoë 日本", "Zoë 日本"),
            ("a\r\n\tb", r"a\r\n\tb", r"a\r\n\tb"),
            ("\u{1b}[2J\0", r"\u{1b}[2J\u{0}", r"\u001b[2J\u0000"),
            ("\u{7f}", r"\u{7f}", r"\u007f"),
            ("\u{9b}1m", r"\u{9b}1m", r"\u009b1m"),
            ("\u{202e}\u{2066}", r"\u{202e}\u{2066}", r"\u202e\u2066"),
        ];
        for (text, as_line, in_json) in cases {
            assert_eq!(line(text), as_line);
            let encoded = json(serde_json::to_string(text).unwrap());
            assert_eq!(encoded, format!("\"{in_json}\""));
            assert_eq!(serde_json::from_str::<String>(&encoded).unwrap(), text);
        }
    }
}
