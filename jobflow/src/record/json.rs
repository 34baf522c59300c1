//! Records from JSON. sonic-rs takes three fifths of the time of `serde_json`, which has the last
//! word: the records, and the errors, are those that it would give.

use std::sync::LazyLock;

use serde::de::DeserializeOwned;

/// `serde_json` refuses this many levels, and sonic-rs only twice as many.
const TOO_DEEP: usize = 128;

/// Any crate in the program can turn on `arbitrary_precision`, whose digits sonic-rs would round.
static KEEPS_DIGITS: LazyLock<bool> = LazyLock::new(|| {
    let number = "1.10".parse::<serde_json::Number>();
    number.is_ok_and(|number| number.to_string() == "1.10")
});

#[inline(always)]
pub(crate) fn from_json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    if is_read_alike(text.as_bytes()) {
        let mut quick = sonic_rs::Deserializer::from_str(text);
        if let Ok(record) = T::deserialize(&mut quick)
            && quick.end().is_ok()
        {
            return Ok(record);
        }
    }
    exactly(text)
}

#[inline(never)]
fn exactly<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text)
}

/// Whether `serde_json` is sure to agree if sonic-rs accepts this.
#[inline]
fn is_read_alike(text: &[u8]) -> bool {
    let may_be_too_deep = || {
        let mut openings = memchr::memchr2_iter(b'[', b'{', text);
        text.len() >= 2 * TOO_DEEP && openings.nth(TOO_DEEP - 1).is_some()
    };
    // `serde_json` does not take the escaped digits of a map's key for a number.
    let escapes_ascii = |at: usize| matches!(text[at + 1..], [b'u', b'0', b'0', ..=b'7', ..]);
    !*KEEPS_DIGITS && !may_be_too_deep() && !memchr::memchr_iter(b'\\', text).any(escapes_ascii)
}

#[cfg(test)]
mod tests {
    #![expect(dead_code, reason = "values are compared as they are printed")]

    use std::collections::BTreeMap;
    use std::fmt::Debug;

    use fastrand::Rng;
    use serde::Deserialize;
    use serde::de::IgnoredAny;
    use serde_json::Value;

    use super::*;

    const VALUES: &str = r#"0 -0 -0.0 1 01 -1 - 1. 1.0 1E+2 1e 1e-400 1e400 0e999999999999 255 256
        .5 +1 9223372036854775808 -9223372036854775809 18446744073709551616 3.5e38 null true nul NaN
        340282366920938463463374607431768211456 1.00000005960464477539062500000001"#;

    const TEXTS: &str = r#""" "a" "b" "A" "B" "C" "1" "-1" "01" "-0" "1.0" "true" "\u0031" "\ud800"
        "\udc00" "\ud83d\ude00" "\ud800\u0041" "\uZZZZ" "\u+123" "\u00" "\x" "\n\/" "é" "\u00e9"
        "a_text_that_is_longer_than_two_vector_registers\\and_has_an_escape_in_the_second""#;

    #[derive(Debug, Deserialize)]
    enum Plain {
        A,
        B(i32),
        C { a: u8 },
    }

    #[derive(Debug, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Whole(i64),
        Real(f64),
        Text(String),
        List(Vec<Loose>),
    }

    #[derive(Debug, Deserialize)]
    struct Few {
        a: Option<u8>,
    }

    #[derive(Debug, Deserialize)]
    struct Flat {
        a: Option<u8>,
        #[serde(flatten)]
        rest: BTreeMap<String, Loose>,
    }

    fn any_json(random: &mut Rng, depth: u8) -> String {
        let one_of = |random: &mut Rng, all: &str| {
            let all = Vec::from_iter(all.split_whitespace());
            all[random.usize(..all.len())].to_owned()
        };
        let parts = 0..random.u8(..3);
        match random.u8(..if depth == 0 { 3 } else { 6 }) {
            0 => one_of(random, VALUES),
            1 => one_of(random, TEXTS),
            2 => format!(
                "{}.{}e{}",
                random.i64(..),
                random.u64(..),
                random.i16(-350..300)
            ),
            3 => {
                let items = parts.map(|_| any_json(random, depth - 1));
                format!("[{}]", Vec::from_iter(items).join(", "))
            }
            _ => {
                let field =
                    |_| format!("{}:{}", one_of(random, TEXTS), any_json(random, depth - 1));
                format!("{{{}}}", Vec::from_iter(parts.map(field)).join(","))
            }
        }
    }

    fn agree<T: DeserializeOwned + Debug>(texts: &[String]) {
        let mut accepted = 0;
        for text in texts {
            let expected = serde_json::from_str::<T>(text);
            assert_eq!(
                format!("{:?}", from_json::<T>(text)),
                format!("{expected:?}"),
                "{text}"
            );
            accepted += usize::from(expected.is_ok());
        }
        assert!(accepted > 0 && accepted < texts.len());
    }

    #[test]
    fn records_and_errors_are_those_of_serde_json() {
        let mut random = Rng::with_seed(1);
        let damaged = |_| {
            let mut text = any_json(&mut random, 3);
            let at = text.floor_char_boundary(random.usize(..text.len()));
            match random.u8(..6) {
                0 => drop(text.remove(at)),
                1 => text.insert(
                    at,
                    random
                        .choice(b",:[]{}\"\\ 0e.-\0\t\x0C")
                        .map_or(' ', |&c| c.into()),
                ),
                _ => {}
            }
            text
        };
        let texts = Vec::from_iter((0..4000).map(damaged));
        macro_rules! agree {
            ($($kind:ty),*) => { $(agree::<$kind>(&texts);)* };
        }
        agree!(
            u8,
            i64,
            u128,
            f32,
            f64,
            char,
            String,
            Option<bool>,
            serde_bytes::ByteBuf
        );
        agree!(Plain, Loose, Few, Flat, Value, IgnoredAny, BTreeMap<i32, IgnoredAny>);
    }

    #[test]
    fn nesting_has_the_limit_of_serde_json() {
        let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
        agree::<Value>(&[127, 128, 200, 100_000].map(nested));
    }
}
