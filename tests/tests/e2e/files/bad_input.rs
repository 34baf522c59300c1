//! A bad line costs that line.

use jobflow::Kind;
use serde_json::{Value, json};

use super::*;

#[test]
fn a_bad_line_is_a_letter_with_its_exact_bytes() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for (line, record, cause) in [
        (&b" {\"a\": "[..], text(" {\"a\": "), "EOF while parsing"),
        (b"1 2", text("1 2"), "trailing characters at column 3"),
        (
            b"\"\xE9\"",
            Payload::Bytes(b"\"\xE9\"".into()),
            "`.encoding(",
        ),
        (deep.as_bytes(), text(&deep), "recursion limit"),
    ] {
        let ran = read_bytes(
            [b"1\n", line, b"\n3\n"].concat(),
            Files::json_lines::<Value>,
        );
        assert_eq!(ran.output, [json!(1), json!(3)]);
        assert_eq!(letters(&ran), [(2, record)]);
        let letter = ran.only_letter();
        assert_eq!(letter.failure.kind, Kind::Decode);
        assert_has(&letter.failure.error, cause);
        assert!(letter.origin.as_ref().unwrap().source.ends_with("input"));
    }
}

#[test]
fn deep_nesting_in_a_field_that_is_not_read_does_no_harm() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let line = format!(r#"{{"item_name":"a","other":{deep},"count":1}}"#);
    assert_eq!(
        read_bytes(line, Files::json_lines::<Item>).output,
        [item("a", 1)]
    );
}

#[test]
fn bytes_that_are_not_text_are_never_replaced() {
    let ran = read_bytes(b"item_name,count\na,1\n\xFF,2\nc,3\n", Files::csv::<Item>);
    assert_eq!(ran.output, [item("a", 1), item("c", 3)]);
    assert_eq!(letters(&ran), [(3, Payload::Bytes(b"\xFF,2".into()))]);

    let half_a_pair = b"\xFF\xFEa\0\n\0\x00\xD8\n\0c\0";
    let ran = read_bytes(half_a_pair, Files::lines);
    assert_eq!(ran.output, ["a", "c"]);
    assert_has(&ran.only_letter().failure.error, "not valid UTF-16LE");
}

#[test]
fn the_size_limit_is_exact() {
    for (length, ending) in [(11, "\n"), (11, "\r\n"), (700_000, "\n"), (700_000, "\r\n")] {
        let long = "x".repeat(length);
        let content = ["0123456789", &long, "b", &long].join(ending);
        for bytes in [gzip(&content), content.into()] {
            let scratch = Scratch::new();
            let ran = read(
                3,
                Files::lines(scratch.write("in", bytes)).max_record_bytes(10),
            );
            assert_eq!(ran.sorted(), ["0123456789", "b"]);
            let (head, length) = (long[..length.min(4096)].to_owned(), length as u64);
            let kept = Payload::Shortened { head, length };
            assert_eq!(letters(&ran), [(2, kept.clone()), (4, kept)]);
            assert_eq!(ran.letters[0].failure.kind, Kind::TooLarge);
        }
    }
}

#[test]
fn the_default_limit_is_16_mebibytes() {
    let line = "x".repeat(16 << 20);
    let ran = read_bytes(format!("{line}\n{line}x\nb\n"), Files::lines);
    assert_eq!(
        Vec::from_iter(ran.output.iter().map(String::len)),
        [16 << 20, 1]
    );
    assert_eq!(ran.only_letter().failure.kind, Kind::TooLarge);
}

#[test]
fn a_decoder_that_panics_costs_one_record() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(from = "u8")]
    struct Share(u8);

    impl From<u8> for Share {
        fn from(parts: u8) -> Self {
            Share(100 / parts)
        }
    }

    let ran = read_bytes("1\n0\n2\n", Files::json_lines::<Share>);
    assert_eq!(ran.output, [Share(100), Share(50)]);
    assert_eq!(letters(&ran), [(2, text("0"))]);

    let ran = read_bytes("0\n2\n", |path| Files::csv::<(Share,)>(path).no_header());
    assert_eq!(ran.output, [(Share(50),)]);
    assert_eq!(letters(&ran), [(1, text("0"))]);
}

#[test]
fn a_compressed_file_that_is_cut_short_fails_the_flow() {
    let content: String = (0..100_000).map(|number| format!("{number}\n")).collect();
    for bytes in [gzip(&content), zstd(&content)] {
        let ran = read_bytes(&bytes[..bytes.len() - 20], Files::lines);
        let failure = ran.report.flows[0].failure.as_ref().unwrap();
        assert_has(&failure.failure.error, "input: it is cut short");
        assert!(content.starts_with(&(ran.output.join("\n") + "\n")));
    }
}
