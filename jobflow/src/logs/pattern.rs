//! What is left of an error's text without the values that it quotes from its record.

/// Replaces each quoted value, and each word with a digit in it, by a mark.
pub(crate) fn pattern(message: &str) -> String {
    let mut pattern = String::with_capacity(message.len());
    let mut rest = message;
    while let Some(first) = rest.chars().next() {
        // A word takes its apostrophes along, so they open no quotation.
        let word = rest.find(|c| !is_of_word(c)).unwrap_or(rest.len());
        let (length, is_value) = match first {
            '"' | '`' | '\'' => (quotation(rest, first), true),
            _ if word > 0 => (word, rest[..word].contains(|c: char| c.is_ascii_digit())),
            _ => (first.len_utf8(), false),
        };
        pattern.push_str(if is_value { "\0" } else { &rest[..length] });
        rest = &rest[length..];
    }
    pattern
}

/// Signs, points and dashes count, so that `-1.5`, a date or a UUID is one word.
fn is_of_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '-' | '+' | '.' | '_' | '\'')
}

/// The length of the quotation that `text` starts with. One that never closes was cut off with its
/// message, and takes the rest.
fn quotation(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((index, c)) = characters.next() {
        if c == '\\' {
            characters.next();
        } else if c == quote && !text[index + 1..].starts_with(char::is_alphanumeric) {
            return index + 1;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::pattern;

    #[test]
    fn messages_group_when_only_their_values_differ() {
        let cases = [
            ("quantity 5 is too low", "quantity -12.5 is too low", true),
            ("at line 1 column 7", "at line 20 column 113", true),
            ("no plane N14228", "no plane N0EGMQ", true),
            ("id 7c9e-40de is taken", "id f47a-58cc is taken", true),
            (r#"bad name "Zoë" here"#, r#"bad name "a \" b" here"#, true),
            ("unknown variant `a`", "unknown variant `b c`", true),
            ("no user 'ann' here", "no user 'O'Neil' here", true),
            (r#"bad name "cut off"#, r#"bad name "also cut"#, true),
            ("can't open it, won't", "can't read it, won't", false),
            (r#""a" is too long"#, r#""a" is too short"#, false),
            ("5 is too low", "5 is too high", false),
            ("", "é", false),
        ];
        for (one, other, alike) in cases {
            assert_eq!(pattern(one) == pattern(other), alike, "{one} / {other}");
        }
    }
}
