//! The dead-letter store and the stream of dead letters.

use std::fs;
use std::path::{Path, PathBuf};

use jobflow::prelude::*;
use jobflow::{DeadLetter, LetterStore, Payload, Report, StartError};
use jobflow_tests::{Blank, in_time, run};
use serde_json::json;

fn fail_all(state: &Path, records: u64) -> Report {
    let runner = Runner::new(Blank)
        .state(state)
        .parallelism(1)
        .with_flow("flow", move |env, _| {
            env.from_iter(0..records)
                .try_for_each(|n| reject!("bad {n}"));
        });
    in_time(|| runner.run()).unwrap()
}

fn only_segment(state: &Path) -> PathBuf {
    let only = |folder: PathBuf| {
        let [entry] = &fs::read_dir(folder).unwrap().collect::<Vec<_>>()[..] else {
            panic!()
        };
        entry.as_ref().unwrap().path()
    };
    only(only(state.join("test/flow/letters")))
}

fn stored(state: &Path) -> Vec<Result<DeadLetter, String>> {
    let runs = LetterStore::new(state, "test").runs().unwrap();
    let letters = runs.iter().flat_map(|run| run.letters());
    letters
        .map(|letter| letter.map_err(|error| format!("{:#}", anyhow::Error::from(error))))
        .collect()
}

#[test]
fn every_letter_is_kept_and_counted_whatever_its_text() {
    let state = tempfile::tempdir().unwrap();
    let report = fail_all(state.path(), 20_000);
    assert_eq!(report.dead(), 20_000);
    let errors = report
        .dead_letters()
        .map(|letter| letter.unwrap().failure.error);
    assert!(errors.eq((0..20_000).map(|n| format!("bad {n}"))));
}

#[test]
fn earlier_runs_keep_their_letters_and_each_is_found_by_id() {
    let state = tempfile::tempdir().unwrap();
    for records in [2, 0, 0, 1] {
        assert_eq!(
            fail_all(state.path(), records).dead_letters().count() as u64,
            records
        );
    }
    let store = LetterStore::new(state.path(), "test");
    assert_eq!(store.runs().unwrap().len(), 2);
    let letters = stored(state.path());
    assert_eq!(letters.len(), 3);
    for letter in letters.into_iter().map(Result::unwrap) {
        assert_eq!(store.find(&letter.id).unwrap(), Some(letter));
    }
    assert_eq!(store.find("../../x-1").unwrap(), None);
}

#[test]
fn a_torn_tail_ends_a_segment_and_damage_is_named() {
    type Damage = fn(&mut Vec<u8>);
    let cases: [(Damage, usize, Option<&str>); 4] = [
        (|bytes| bytes.truncate(bytes.len() - 3), 2, None),
        (|bytes| *bytes.last_mut().unwrap() ^= 1, 2, Some("checksum")),
        (|bytes| bytes[4] = 99, 0, Some("version 99")),
        (|bytes| bytes[0] = b'?', 0, Some("not a dead-letter file")),
    ];
    for (damage, whole, complaint) in cases {
        let state = tempfile::tempdir().unwrap();
        fail_all(state.path(), 3);
        let segment = only_segment(state.path());
        let mut bytes = fs::read(&segment).unwrap();
        damage(&mut bytes);
        fs::write(&segment, bytes).unwrap();
        let letters = stored(state.path());
        assert_eq!(letters.iter().flatten().count(), whole);
        let error = letters.into_iter().find_map(Result::err);
        assert_eq!(error.is_some(), complaint.is_some(), "{error:?}");
        assert!(
            error
                .unwrap_or_default()
                .contains(complaint.unwrap_or_default())
        );
    }
}

#[test]
fn a_state_folder_that_cannot_be_made_stops_the_start() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let runner = Runner::new(Blank)
        .state(file.path())
        .with_flow("flow", |env, _| {
            env.from_iter([1]).for_each(|_| ());
        });
    assert!(matches!(runner.run(), Err(StartError::Checkpoint(_))));
}

#[test]
fn a_letter_that_cannot_be_written_fails_the_flow_before_later_records_pass() {
    in_time(|| {
        let folder = tempfile::tempdir().unwrap();
        let state = folder.path().join("state");
        let (sender, channel) = Channel::bounded(10);
        let output = Collect::new();
        let sink = output.clone();
        let runner =
            Runner::new(Blank)
                .state(&state)
                .parallelism(1)
                .with_flow("flow", move |env, _| {
                    env.source(channel.clone())
                        .map(|n: &u32| 6 / n)
                        .sink(sink.clone());
                });
        let running = runner.start().unwrap();
        fs::remove_dir_all(&state).unwrap();
        fs::write(&state, "in the way").unwrap();
        sender.send(0).unwrap();
        let _ = sender.send(1);
        let report = running.wait();
        let failure = &report.flows[0].failure.as_ref().unwrap().failure;
        assert!(
            failure.error.contains("cannot write dead letters"),
            "{failure}"
        );
        assert!(output.take().is_empty());
    });
}

#[test]
fn the_stream_of_letters_has_those_of_every_chain_but_not_its_own() {
    let ran = run(3, |env| {
        let counts = env
            .from_iter(0..5_u32)
            .map(|n| 12 / n)
            .key_by(|n| *n)
            .count();
        counts.for_each(|(n, _)| assert!(*n < 5));
        env.dead_letters().map(|letter| match &letter.record {
            Payload::Value(record) if *record != json!([6, 1]) => record.to_string(),
            _ => panic!("on the branch"),
        })
    });
    assert_eq!(ran.sorted(), ["0", "[12,1]"]);
    assert_eq!(ran.letters.len(), 4);
}

/// The `payments` example wrote the fixture. It is never written again: a new version gets its own.
#[test]
fn a_stored_segment_of_version_1_is_read() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/letters-v1");
    let store = LetterStore::new(fixture, "payments");
    let runs = store.runs().unwrap();
    let letters: Vec<_> = runs[0].letters().map(Result::unwrap).collect();
    let brief = |letter: &DeadLetter| {
        let line = letter.origin.as_ref().unwrap().line;
        json!([line, letter.operator, letter.failure.kind, letter.record])
    };
    let no_card =
        json!({"id": 9, "customer": "c-104", "cents": 749, "currency": "EUR", "card": null});
    let torn = r#"{"id":21,"customer":"c-104","cents":4499,"curren"#;
    let long = json!({"head": "x".repeat(4096), "length": 17 << 20});
    assert_eq!(
        letters[1..].iter().map(brief).collect::<Vec<_>>(),
        [
            json!([4, "source", "decode", {"text": torn}]),
            json!([3, "filter", "panic", {"value": no_card}]),
            json!([5, "source", "decode", {"bytes": [0xff, 0xfe, 0]}]),
            json!([6, "source", "too_large", {"shortened": long}]),
        ]
    );
    assert_eq!(
        json!(store.find("jja1iclxgx-1").unwrap()),
        json!({
            "id": "jja1iclxgx-1", "time": "2027-01-04T11:23:33.093Z",
            "job": "payments", "flow": "totals", "operator": "map", "subtask": 0,
            "site": {
                "file": "examples/payments.rs", "line": 57, "column": 14, "prefix": "        .map(",
                "text": "|payment| (payment.customer.clone(), in_euro_cents(payment)?)",
            },
            "kind": "error", "error": "no rate for XAU", "causes": [], "attempts": 1,
            "raised_at": {"file": "examples/payments.rs", "line": 57, "column": 73},
            "record": {"value": {
                "id": 5, "customer": "c-104", "cents": 5499, "currency": "XAU",
                "card": {"last4": "7734", "active": true},
            }},
            "origin": {"source": "payments.jsonl", "line": 2, "offset": null},
            "event_time": null,
        })
    );
}
