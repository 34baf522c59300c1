//! Inserts, upserts, and rows that the server rejects.

use std::collections::BTreeMap;

use jobflow::Payload;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::*;

#[derive(Clone, Serialize, Deserialize)]
struct Item {
    id: i32,
    name: String,
}

fn item(id: i32, name: &str) -> Item {
    let name = name.to_owned();
    Item { id, name }
}

fn ids_of(letters: &[DeadLetter]) -> Vec<i64> {
    let id = |letter: &DeadLetter| match &letter.record {
        Payload::Value(record) => record["id"].as_i64().unwrap(),
        other => panic!("{other:?}"),
    };
    let mut ids = Vec::from_iter(letters.iter().map(id));
    ids.sort();
    ids
}

#[test]
fn a_broken_constraint_and_a_nul_cost_a_row_each() {
    with_database(
        "CREATE TABLE items (id int CHECK (id <> 30), name text)",
        |database| {
            let items = (0..100).map(|id| item(id, if id == 70 { "a\0b" } else { "ab" }));
            let letters = database.write(items, |it| it.table("items"));
            assert_eq!(ids_of(&letters), [30, 70]);
            assert_has(&format!("{letters:?}"), "items_id_check");
            assert_has(
                &format!("{letters:?}"),
                "column `name`: PostgreSQL cannot store a NUL",
            );
            let counts = "SELECT count(DISTINCT id), count(*), bool_or(id IN (30, 70)) FROM items";
            assert_eq!(database.run(counts), ["98|98|f"]);
        },
    );
}

#[test]
fn every_fault_of_a_row_is_blamed_on_that_row() {
    let schema = "CREATE TABLE known (id int PRIMARY KEY);
        INSERT INTO known SELECT n FROM generate_series(0, 999) n WHERE n <> 500;
        CREATE TABLE items (id int UNIQUE REFERENCES known INITIALLY DEFERRED, name varchar(5));
        CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NEW.id = 600 THEN RAISE 'no' USING ERRCODE = 'ZZ001'; END IF; RETURN NEW; END $$;
        CREATE TRIGGER veto BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION veto()";
    with_database(schema, |database| {
        let items = (0..1000).map(|id| match id {
            100 => item(id, "too long"),
            900 => item(7, "again"),
            _ => item(id, "first"),
        });
        let letters = database.write(items, |it| it.table("items"));
        assert_eq!(ids_of(&letters), [7, 100, 500, 600]);
        assert_eq!(
            database.run("SELECT count(*), min(name) FROM items"),
            ["996|first"]
        );
    });
}

#[test]
fn a_fifth_of_the_rows_may_be_rejected_with_few_subtransactions_left() {
    with_database(
        "CREATE TABLE items (id int CHECK (id % 5 > 0), name text)",
        |database| {
            let count = std::env::var("ROWS").map_or(5000, |text| text.parse().unwrap());
            let letters =
                database.write((0..count).map(|id| item(id, "a")), |it| it.table("items"));
            assert_eq!(
                ids_of(&letters),
                Vec::from_iter((0..count.into()).step_by(5))
            );
            let counts = "SELECT count(*), count(DISTINCT xmin::text) < count(*) / 20 FROM items";
            assert_eq!(database.run(counts), [format!("{}|t", count / 5 * 4)]);
        },
    );
}

#[test]
fn an_error_that_no_row_has_caused_blames_none() {
    let schema = "CREATE SEQUENCE numbers MAXVALUE 50;
        CREATE TABLE items (number int DEFAULT nextval('numbers'), id int)";
    with_database(schema, |database| {
        let runner = database.runner(|env, it| {
            env.from_iter((0..100).map(|id| json!({ "id": id })))
                .sink(it.table("items"));
        });
        let report = runner.run().unwrap();
        assert_eq!((report.outcome, report.dead()), (Outcome::Failed, 0));
        assert_has(
            &format!("{:?}", report.flows[0].failure),
            "maximum value of sequence",
        );
    });
}

/// Repeated keys take one way where a row is judged alone, and another where it is not.
#[test]
fn upserts_come_to_the_same_as_one_row_at_a_time() {
    let schema =
        "CREATE TABLE plain (id int PRIMARY KEY, name varchar(5), kept text DEFAULT 'new');
        CREATE TABLE guarded (LIKE plain INCLUDING ALL, UNIQUE (id, name));
        INSERT INTO plain VALUES (0, '', 'old'); INSERT INTO guarded VALUES (0, '', 'old')";
    with_database(schema, |database| {
        for table in ["plain", "guarded"] {
            let mut random = fastrand::Rng::with_seed(1);
            let items = Vec::from_iter((0..3000).map(|n| match random.u16(..300) {
                0 => item(random.i32(0..40), "too long"),
                _ => item(random.i32(0..40), &n.to_string()),
            }));
            let (good, bad): (Vec<_>, Vec<_>) = items.iter().partition(|it| it.name.len() <= 5);
            let mut last = BTreeMap::new();
            for Item { id, name } in good {
                last.insert(
                    id,
                    format!("{id}|{name}|{}", if *id == 0 { "old" } else { "new" }),
                );
            }
            let letters = database.write(items.clone(), move |it| it.table(table).upsert(["id"]));
            assert_eq!((letters.len(), bad.is_empty()), (bad.len(), false));
            let rows = database.run(&format!("SELECT * FROM {table} ORDER BY id"));
            assert_eq!(rows, Vec::from_iter(last.into_values()));
        }
    });
}

#[test]
fn two_sinks_may_upsert_the_same_rows() {
    with_database(
        "CREATE TABLE pairs (id int PRIMARY KEY, a int, b int)",
        |database| {
            let runner = database.runner(|env, it| {
                for (column, ids) in [("a", [1, 2, 3]), ("b", [3, 2, 1])] {
                    let rows = env.from_iter(ids.map(|id| json!({ "id": id, column: id * 10 })));
                    rows.sink(it.table("pairs").upsert(["id"]));
                }
            });
            assert_eq!(finished(runner.run().unwrap()), []);
            let rows = database.run("SELECT * FROM pairs ORDER BY id");
            assert_eq!(rows, ["1|10|10", "2|20|20", "3|30|30"]);
        },
    );
}

#[test]
fn names_stay_names_and_missing_fields_take_defaults() {
    let schema = r#"CREATE SCHEMA "My schema";
        CREATE TABLE "My schema"."a""; b.c" (n serial, "order" int, "x""y" text DEFAULT 'usual')"#;
    with_database(schema, |database| {
        let records = [
            json!({"x\"y": "given"}),
            json!({"order": 2}),
            json!({"other": 3}),
            json!(4),
        ];
        let letters = database.write(records, |it| it.table("My schema.a\"; b.c"));
        assert_has(&letters[0].failure.error, "has no column \"other\"");
        assert_has(&letters[1].failure.error, "a struct, a map or a tuple");
        let rows = database.run(r#"SELECT * FROM "My schema"."a""; b.c" ORDER BY n"#);
        assert_eq!(rows, ["1|NULL|given", "2|2|usual"]);
    });
}

#[test]
fn a_view_takes_rows_too() {
    let schema = "CREATE TABLE items (id int, name text);
        CREATE VIEW small AS SELECT * FROM items WHERE id < 99 WITH CHECK OPTION";
    with_database(schema, |database| {
        let letters = database.write((0..100).map(|id| item(id, "a")), |it| it.table("small"));
        assert_eq!(ids_of(&letters), [99]);
        assert_eq!(database.run("SELECT count(*) FROM items"), ["99"]);
    });
}

#[test]
fn rows_show_at_a_checkpoint_or_with_at_least_once_before_it() {
    with_database(
        "CREATE TABLE exact (id int); CREATE TABLE soon (id int)",
        |database| {
            let (sender, input) = Channel::<(i32,)>::bounded(1);
            let runner = database.runner(move |env, it| {
                let rows = env.source(input.clone());
                rows.clone().sink(it.table("exact"));
                rows.sink(it.table("soon").at_least_once());
            });
            let running = runner.checkpoint_interval(hours(1)).start().unwrap();
            sender.send((1,)).unwrap();
            let counts = "SELECT (SELECT count(*) FROM exact), count(*) FROM soon";
            database.await_row(counts, "0|1");
            assert_eq!(stop(running), []);
            assert_eq!(database.run(counts), ["1|1"]);
        },
    );
}
