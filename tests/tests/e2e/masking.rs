//! Masked values stay out of sight, and in the data.

use std::fs;
use std::path::Path;

use jobflow::prelude::*;
use jobflow::{LetterStore, Payload, Record, Selection};
use jobflow_tests::{Blank, Exited, Program, run};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The first line is cut off, so that no record has shown the mark by then.
const PAYMENTS: &str = r#"{"id":0 "card":"SECRETa
{"id":1,"card":"SECRETb"}
{"id":2,"card":"SECRETc","pin":987654321}
{"id":3,"card":"SECRETd","pin":"SECRETe \u0053ECRETf"}
{"id":"SECRETg","card":"x"}
"#;

fn hides(exited: Exited) -> Exited {
    exited.omits("SECRET").omits("987654321")
}

#[test]
fn only_a_sink_and_unmask_show_the_value() {
    let program = Program::new(env!("CARGO_BIN_EXE_chatty"));
    program.write("in", PAYMENTS);
    let ran = program.run("--flow pay --parallelism 1 --log debug --report report.json");
    hides(ran.exits(3))
        .prints(&[r#""card":"***""#])
        .tells(&["Payment { id: 1, card: ***", "declined ***"]);
    let report = fs::read_to_string(program.path("report.json")).unwrap();
    assert!(report.contains("declined ***") && !report.contains("SECRET"));
    assert_eq!(
        program.output("out"),
        [r#"{"id":1,"card":"SECRETb","pin":null}"#]
    );

    let letters = program.letters("--kind panic");
    let record = json!({"value": {"id": 2, "card": "***", "pin": "***"}});
    assert_eq!(
        (&letters[0]["record"], &letters[0]["is_masked"]),
        (&record, &json!(true))
    );
    let show = format!("show {}", letters[0]["id"]);
    for command in [
        "list",
        "list --json",
        "export",
        &show,
        &format!("{show} --json"),
    ] {
        hides(program.run(&format!("dead-letters {command}")).exits(0));
        let unmasked = program.run(&format!("dead-letters {command} --unmask"));
        unmasked.exits(0).prints(&["declined SECRETc"]);
    }
    assert_eq!(program.letters("--kind decode").len(), 3);
    hides(
        program
            .run("dead-letters redrive --log-format text")
            .exits(3),
    );
    program.run("--unmask").exits(2);
}

#[test]
fn a_record_that_stops_its_flow_is_masked() {
    let program = Program::new(env!("CARGO_BIN_EXE_chatty"));
    program.write("in", PAYMENTS);
    for format in ["text", "json"] {
        let ran = program.run(&format!("--flow pay --strict --log-format {format}"));
        hides(ran.exits(1)).tells(&["declined ***"]);
    }
}

#[test]
fn a_masked_key_stays_masked_in_the_letter_of_a_result() {
    let ran = run(2, |env| {
        env.from_iter([u8::MAX, 1].map(|n| (Masked::new("SECRET".to_owned()), n)))
            .key_by_ref(|(card, _)| card)
            .aggregate(|(_, n)| Sum(*n))
    });
    let shown = format!("{:?}", ran.only_letter());
    assert!(
        shown.contains("***") && !shown.contains("SECRET"),
        "{shown}"
    );
}

#[derive(Serialize, Deserialize)]
struct Person<N> {
    age: u8,
    name: N,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Person { name: Masked<String> },
}

#[derive(Serialize, Deserialize)]
struct Flat {
    #[serde(flatten)]
    person: Person<Option<Masked<String>>>,
}

/// The letters that a source makes of a text, which holds `SECRET`.
fn check_input<T: Record>(text: &str, source: fn(&Env, &Path) -> Stream<T>, errors: &[&str]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let ran = run(1, move |env| source(env, file.path()));
    let shown = format!("{:?}", ran.letters);
    assert!(!shown.contains("SECRET"), "{shown}");
    let told = Vec::from_iter(ran.letters.iter().map(|letter| &letter.failure.error));
    let fits = |(told, start): (&&String, &&str)| told.starts_with(start);
    assert!(
        told.len() == errors.len() && told.iter().zip(errors).all(fits),
        "{told:#?}"
    );
}

#[test]
fn input_that_does_not_decode_is_hidden_whole() {
    check_input(
        &format!("age,name\nSECRET,1\n1,SECRET\n1,{}\n", "SECRET".repeat(50)),
        |env, path| env.source(Files::csv::<Person<Masked<u8>>>(path).max_record_bytes(100)),
        &[
            "column `age`: ***",
            "column `name`: ***",
            "the record is 302 bytes long",
        ],
    );
    check_input(
        "{\"type\":\"SECRET\"}\n",
        |env, path| env.source(Files::json_lines::<Tagged>(path)),
        &["unknown variant ***"],
    );
    check_input(
        "{\"name\":\"SECRET\n",
        |env, path| env.source(Files::json_lines::<Flat>(path)),
        &["EOF while parsing"],
    );
    check_input(
        "SECRET\n",
        |env, path| {
            let lines = env.source(Files::lines(path));
            (lines.try_map(|line| Ok(serde_json::from_str::<u8>(&format!("{line:?}"))?)))
                .mask_records()
        },
        &["invalid type: string \"***\""],
    );
}

fn people<N: Record>(folder: &Path, is_fixed: bool) -> Runner<Blank> {
    let (input, output) = (folder.join("in"), folder.join("out"));
    let flow = move |env: &Env, _| {
        env.source(Files::json_lines::<Person<N>>(&input))
            .inspect(move |_| assert!(is_fixed))
            .sink(Files::json_lines(&output));
    };
    (Runner::new(Blank).with_flow("flow", flow)).state(folder.join("state"))
}

/// Fails a record as a `Before`, and redrives it as an `After`. Returns what its letter showed.
fn redrive<Before: Record, After: Record>() -> Payload {
    let (folder, line) = (
        tempfile::tempdir().unwrap(),
        "{\"age\":7,\"name\":\"Ann\"}\n",
    );
    let folder = folder.path();
    fs::write(folder.join("in"), line).unwrap();
    let report = people::<Before>(folder, false).run().unwrap();
    let letter = report.dead_letters().next().unwrap().unwrap();
    let store = LetterStore::new(folder.join("state"), "test").unmask(true);
    let real = store.find(&letter.id).unwrap().unwrap().record;
    assert_eq!(real, Payload::Value(json!({"age": 7, "name": "Ann"})));

    (people::<After>(folder, true).redrive(&Selection::new())).unwrap();
    let files = fs::read_dir(folder.join("out"))
        .unwrap()
        .map(Result::unwrap);
    let parts = files.filter(|file| file.file_name().to_string_lossy().starts_with("part-"));
    let output: String = parts
        .map(|part| fs::read_to_string(part.path()).unwrap())
        .collect();
    assert_eq!(output, line);
    letter.record
}

#[test]
fn a_redrive_has_the_value_whether_the_mark_has_stayed_come_or_gone() {
    let masked = Payload::Value(json!({"age": 7, "name": "***"}));
    assert_eq!(redrive::<Masked<String>, Masked<String>>(), masked);
    assert_eq!(redrive::<Masked<String>, String>(), masked);
    assert_ne!(redrive::<String, Masked<String>>(), masked);
}
