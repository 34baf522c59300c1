//! Taking masked values out of the text of errors.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value as Json;

use super::STARS;
use crate::record::codec;

/// Servers and parsers cut long values short, so words are compared by this many characters.
const COMPARED_CHARS: usize = 8;

/// The words of values that must not be shown.
#[derive(Clone, Default)]
pub(crate) struct Secrets(HashSet<String>);

impl Secrets {
    pub(crate) fn add_text(&mut self, text: &str) {
        self.0
            .extend(runs(text).filter(|run| is_word(run)).map(stem));
    }

    pub(crate) fn add_encoded(&mut self, bytes: &[u8]) {
        if let Ok(value) = codec::to_json(bytes) {
            self.add_value(&value);
        }
    }

    fn add_value(&mut self, value: &Json) {
        match value {
            Json::Null | Json::Bool(_) => {}
            Json::Number(number) => self.add_text(&number.to_string()),
            Json::String(text) => {
                self.add_text(text);
                // `Debug` writes a line break as `\n`, which joins the next word.
                self.add_text(&text.escape_debug().to_string());
            }
            Json::Array(items) => items.iter().for_each(|item| self.add_value(item)),
            Json::Object(fields) => fields.iter().for_each(|(name, field)| {
                self.add_text(name);
                self.add_value(field);
            }),
        }
    }

    /// The message with stars for each of these words.
    pub(crate) fn hide_in(&self, message: &str) -> String {
        let is_secret = |run: &str| is_word(run) && self.0.contains(&stem(run));
        runs(message)
            .map(|run| if is_secret(run) { STARS } else { run })
            .collect()
    }
}

/// Words, and what lies between them.
fn runs(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_in_word = text.chars().next()?.is_alphanumeric();
        let end = text.find(|c: char| c.is_alphanumeric() != is_in_word);
        let run;
        (run, text) = text.split_at(end.unwrap_or(text.len()));
        Some(run)
    })
}

fn is_word(run: &str) -> bool {
    run.starts_with(char::is_alphanumeric)
}

fn stem(word: &str) -> String {
    let start = word.chars().take(COMPARED_CHARS);
    start.flat_map(char::to_lowercase).collect()
}

/// Hides all from the first quoted value to the last quote, since a value may hold quotes itself.
pub(crate) fn without_quotations(message: &str) -> Cow<'_, str> {
    const QUOTES: [char; 2] = ['"', '`'];
    /// What follows these in backticks comes from the program, not from the input.
    const NAMING: [&str; 6] = [
        "missing field ",
        "duplicate field ",
        "column ",
        "fits ",
        "expected ",
        " or ",
    ];
    let mut from = 0;
    while let Some(start) = message[from..].find(QUOTES).map(|at| from + at) {
        let (before, inside) = (&message[..start], &message[start + 1..]);
        let is_name =
            message[start..].starts_with('`') && NAMING.iter().any(|it| before.ends_with(it));
        match inside.find('`').filter(|_| is_name) {
            Some(length) => from = start + length + 2,
            None => {
                let after = inside.rfind(QUOTES).map_or("", |end| &inside[end + 1..]);
                return format!("{before}{STARS}{after}").into();
            }
        }
    }
    message.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_values_go_and_names_stay() {
        let cases = [
            ("missing field `card`", "missing field `card`"),
            ("expected `,` or `}` here", "expected `,` or `}` here"),
            (r#"string "a\" b", expected u8"#, "string ***, expected u8"),
            ("unknown variant `a` b`, not `c`", "unknown variant ***"),
            (r#"column `n`: "x" is no"#, "column `n`: *** is no"),
            (r#"bad "cut off"#, "bad ***"),
        ];
        for (message, shown) in cases {
            assert_eq!(without_quotations(message), shown);
        }
    }

    #[test]
    fn words_are_found_when_cut_short_escaped_or_in_another_case() {
        let mut secrets = Secrets::default();
        secrets.add_encoded(&codec::encode(&("Zoë\nAbernathyson", 4111)).unwrap());
        let shown = secrets.hide_in(r"ZOË\nAbernathyson, (Abernathy...) 4111 of 411");
        assert_eq!(shown, r"***\***, (***...) *** of 411");
    }
}
