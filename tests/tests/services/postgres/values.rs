//! How fields and the types of columns meet, in both directions.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jobflow_tests::run;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Mood {
    Calm,
    Cross { about: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Everything {
    id: u32,
    flag: bool,
    huge: u128,
    ratio: f64,
    small: f32,
    price: String,
    text: Option<String>,
    bytes: Vec<u8>,
    blobs: Vec<Vec<u8>>,
    words: Vec<Option<String>>,
    grid: Vec<[i32; 2]>,
    mood: Mood,
    nested: BTreeMap<String, Mood>,
    documents: Vec<Value>,
    at: Timestamp,
    millis: i64,
    local: DateTime,
    day: Date,
    uuid: String,
    address: std::net::IpAddr,
}

fn everything(id: u32) -> Everything {
    let mut random = fastrand::Rng::with_seed(id.into());
    let pieces = [
        "'", "\"", "\\", "\\N", "\\.", "\t", "\n", "\r", "\x08", "{", "}", ",", "NULL", " ", "é",
    ];
    let mut text = || String::from_iter((0..id % 5).map(|_| random.choice(pieces).unwrap()));
    Everything {
        id,
        flag: id < 9,
        huge: u128::MAX - u128::from(id),
        ratio: [0.1, -1e300, 5e-324, f64::NEG_INFINITY][id as usize % 4],
        small: 0.3,
        price: "12345678901234567890.10".to_owned(),
        text: (id != 3).then(&mut text),
        bytes: (0..id).map(|n| (n * 23) as u8).collect(),
        blobs: vec![vec![0, 92], vec![]],
        words: vec![Some(text()), None, Some(text())],
        grid: vec![[1, 2]; id as usize % 3],
        mood: Mood::Calm,
        nested: [(text(), Mood::Cross { about: text() })].into(),
        documents: vec![json!([1, text()]), json!(text())],
        at: "2024-02-29T23:59:59.123456Z".parse().unwrap(),
        millis: -1_700_000_000_123,
        local: "2024-01-02T03:04:05".parse().unwrap(),
        day: "2024-12-31".parse().unwrap(),
        uuid: "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11".to_owned(),
        address: [10, 0, 0, 1].into(),
    }
}

#[test]
fn what_is_written_is_read_back_whatever_the_servers_settings() {
    let schema = "CREATE TYPE mood AS ENUM ('Calm'); CREATE DOMAIN document AS jsonb;
        CREATE TABLE inserted (address inet, id int PRIMARY KEY, flag bool, huge numeric,
            ratio float8, small real, price numeric, text text, bytes bytea, blobs bytea[],
            words text[], grid int[], mood mood, nested document, documents jsonb[],
            at timestamptz, millis timestamptz, local timestamp, day date, uuid uuid);
        CREATE TABLE upserted (LIKE inserted INCLUDING ALL)";
    with_database(schema, |database| {
        let settings = [
            "timezone = 'Asia/Kolkata'",
            "datestyle = 'SQL, DMY'",
            "bytea_output = escape",
            "extra_float_digits = -3",
            "standard_conforming_strings = off",
        ];
        let alter = |setting| format!("ALTER DATABASE {} SET {setting};", database.name);
        database.run(&settings.map(alter).concat());
        let all = Vec::from_iter((0..200).map(everything));
        assert_eq!(database.write(all.clone(), |it| it.table("inserted")), []);
        assert_eq!(
            database.write(all.clone(), |it| it.table("upserted").upsert(["id"])),
            []
        );
        for table in ["inserted", "upserted"] {
            let (url, query) = (database.url.clone(), format!("TABLE {table} ORDER BY id;"));
            let ran = run(1, move |env| {
                env.source(Postgres::query::<Everything>(&url, &query))
            });
            assert_eq!(ran.letters.first(), None);
            assert_eq!(ran.output.len(), all.len());
            ran.output
                .iter()
                .zip(&all)
                .for_each(|(read, written)| assert_eq!(read, written));
        }
        let as_stored =
            "SELECT cardinality(words), words[2] IS NULL, get_byte(bytes, 1), grid[2][2],
            extract(epoch FROM millis), jsonb_typeof(nested) FROM inserted WHERE id = 2";
        assert_eq!(
            database.run(as_stored),
            ["3|t|23|2|-1700000000.123000|object"]
        );
    });
}

#[test]
fn a_record_of_no_fixed_type_gets_each_columns_own() {
    with_database("", |database| {
        let query = "SELECT 1 a, 2.5 b, 12345678901234567890.1 c, 'NaN'::float8 d, NULL e, true f,
            '[0:1]={x,\"y z\"}'::text[] g, '{\"h\": [1]}'::json h, interval '90 min' i,
            timestamptz '2024-01-02 03:04:05+00' j -- and a comment";
        let ran = run(1, move |env| {
            env.source(Postgres::query::<Value>(&database.url, query))
        });
        let expected = json!({
            "a": 1, "b": 2.5, "c": "12345678901234567890.1", "d": "NaN", "e": null, "f": true,
            "g": ["x", "y z"], "h": {"h": [1]}, "i": "PT1H30M", "j": "2024-01-02T03:04:05Z",
        });
        assert_eq!(ran.output, [expected]);
    });
}

#[test]
fn a_value_that_its_column_cannot_hold_is_a_letter() {
    with_database(
        "CREATE TABLE t (n int, at timestamptz, words tsvector)",
        |database| {
            let records = [
                json!({"n": {"a": 1}}),
                json!({"n": 1_u64 << 40}),
                json!({"words": "'open"}),
                json!({"n": 1, "at": "2024-06-01T12:00:00+02:00[Europe/Paris]"}),
            ];
            let letters = database.write(records, |it| it.table("t"));
            assert_eq!(letters.len(), 3);
            assert_has(
                &letters[0].failure.error,
                "column `n`: a nested value needs",
            );
            assert_eq!(
                database.run("SELECT n, at FROM t"),
                ["1|2024-06-01 10:00:00+00"]
            );
        },
    );
}
