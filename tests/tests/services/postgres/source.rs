//! Queries that are read once, and polled.

use jobflow::{Payload, PostgresQuery, Selection};
use jobflow_tests::PATIENCE;
use serde::{Deserialize, Serialize};

use super::*;

const EVENTS: &str = "CREATE TABLE events
    (id bigserial PRIMARY KEY, name text, batch numeric DEFAULT 1, at timestamptz DEFAULT now())";

#[derive(Serialize, Deserialize)]
struct Event {
    name: String,
}

/// A job that gives the names in `events`.
struct Follower(Running, Collect<String>);

impl Follower {
    fn by(database: &Database, column: &'static str) -> Self {
        Follower::with(database, move |query| query.poll_by(column, millis(5)))
    }

    fn with(
        database: &Database,
        options: impl Fn(PostgresQuery<Event>) -> PostgresQuery<Event> + Send + Sync + 'static,
    ) -> Self {
        let output = Collect::new();
        let sink = output.clone();
        let runner = database.runner(move |env, it| {
            let events = env.source(options(Postgres::query(&it.url, "TABLE events")));
            events
                .map(|event| event.name.clone())
                .parallelism(1)
                .sink(sink.clone());
        });
        Follower(runner.parallelism(1).start().unwrap(), output)
    }

    #[track_caller]
    fn expect(&self, names: &[&str]) {
        assert_eq!(self.1.take_at_least(names.len(), PATIENCE), names);
    }
}

#[test]
fn a_row_that_does_not_decode_is_a_letter_and_can_be_redriven() {
    fn runner<T: Record>(database: &Database, output: &Collect<String>) -> Runner<Blank> {
        let sink = output.clone();
        database.runner(move |env, it| {
            let query = r"VALUES (1, '{a}'::text[]), (300, E'{b\tc}'), (3, '{}')";
            let rows = env
                .source(Postgres::query::<(T, Vec<String>)>(&it.url, query))
                .name("rows");
            rows.map(|row| serde_json::to_string(row).unwrap())
                .sink(sink.clone());
        })
    }
    with_database("", |database| {
        let output = Collect::new();
        let letters = finished(runner::<u8>(&database, &output).run().unwrap());
        assert_eq!((output.take().len(), letters.len()), (2, 1));
        assert_has(&letters[0].failure.error, "column `column1`");
        assert_eq!(letters[0].origin.as_ref().unwrap().offset, Some(1));
        let text = "column1:integer\tcolumn2:text[]\n300\t{\"b\\tc\"}";
        assert_eq!(letters[0].record, Payload::Text(text.to_owned()));
        runner::<u16>(&database, &output)
            .redrive(&Selection::new())
            .unwrap();
        assert_eq!(output.take(), [r#"[300,["b\tc"]]"#]);
    });
}

#[test]
fn ties_come_once_each_also_after_a_resume() {
    with_database(EVENTS, |database| {
        let add = |name, batch| {
            database.run(&format!(
                "INSERT INTO events (name, batch) VALUES ('{name}', {batch})"
            ))
        };
        let follower = Follower::by(&database, "batch");
        for (name, batch) in [("a", "1"), ("b", "1.00"), ("c", "1"), ("d", "2")] {
            add(name, batch);
            follower.expect(&[name]);
        }
        add("lost", "NULL");
        wait_until(|| follower.0.report().dead() == 1);
        stop(follower.0);
        add("e", "2");
        let follower = Follower::by(&database, "batch");
        follower.expect(&["e"]);
        for (name, batch) in [("f", "3"), ("g", "4")] {
            add(name, batch);
            follower.expect(&[name]);
        }
        let letters = stop(follower.0);
        assert_eq!(letters.len(), 1);
        assert_has(&letters[0].failure.error, "NULL in the column");
    });
}

#[test]
fn a_changed_row_comes_again_only_if_its_column_has_grown() {
    with_database(EVENTS, |database| {
        let follower = Follower::by(&database, "id");
        database.run("INSERT INTO events (name) VALUES ('a')");
        follower.expect(&["a"]);
        database.run("UPDATE events SET name = 'changed'; INSERT INTO events (name) VALUES ('b')");
        follower.expect(&["b"]);
        database.run("UPDATE events SET id = 9 WHERE id = 1");
        follower.expect(&["changed"]);
    });
}

#[test]
fn a_row_that_is_committed_late_is_not_missed() {
    let insert = |name| format!("INSERT INTO events (name) VALUES ('{name}');");
    // A number is drawn by the insert, and `now()` when the transaction begins.
    let cases = [
        ("id", insert("late"), String::new()),
        ("at", String::new(), insert("late")),
    ];
    let test = |(column, before, after): (&'static str, String, String)| {
        with_database(EVENTS, move |database| {
            let (follower, slow) = (Follower::by(&database, column), database.console());
            slow.run(&format!("BEGIN; {before}"));
            database.run(&insert("prompt"));
            assert_has(&await_outage(&follower.0), "wait for the open transaction");
            slow.run(&format!("{after} COMMIT"));
            follower.expect(&["late", "prompt"]);
        })
    };
    std::thread::scope(|scope| drop(cases.map(|case| scope.spawn(move || test(case)))));
}

#[test]
fn the_wait_for_open_transactions_can_be_limited() {
    with_database(EVENTS, |database| {
        let idle = database.console();
        idle.run("BEGIN");
        database.run("INSERT INTO events (name) VALUES ('a')");
        Follower::with(&database, |it| {
            it.poll_by("at", secs(1)).wait_at_most(millis(50))
        })
        .expect(&["a"]);
    });
}

#[test]
fn lookups_wait_for_a_table_that_a_query_feeds() {
    let schema = "CREATE TABLE prices AS SELECT n, n * 2 AS cents FROM generate_series(1, 20000) n";
    with_database(schema, |database| {
        for column in [None, Some("n")] {
            let output = Collect::new();
            let sink = output.clone();
            let runner = database.runner(move |env, it| {
                let prices = Postgres::query::<(i32, i32)>(&it.url, "TABLE prices");
                let prices = column
                    .into_iter()
                    .fold(prices, |it, by| it.poll_by(by, hours(1)));
                let prices = env.source(prices).table(|price| price.0);
                let price =
                    |n: &i32, prices: &jobflow::Rows<i32, (i32, i32)>| prices.get(n).unwrap().1;
                env.from_iter([20000])
                    .lookup(&prices, price)
                    .sink(sink.clone());
            });
            assert_eq!(finished(runner.run().unwrap()), []);
            assert_eq!(output.take(), [(20000, 40000)]);
        }
    });
}

#[test]
fn a_query_is_read_no_faster_than_the_flow_takes_it() {
    with_database("", |database| {
        let (tell, told) = std::sync::mpsc::sync_channel(1);
        let runner = database.runner(move |env, it| {
            let (endless, tell) = ("SELECT generate_series(1, 1e15::bigint)", tell.clone());
            env.source(Postgres::query::<i64>(&it.url, endless))
                .for_each(move |_| {
                    let _ = tell.try_send(());
                });
        });
        let running = runner.start().unwrap();
        // A flow that is paused before its first poll never sends the query.
        told.recv().unwrap();
        assert!(running.pause("flow"));
        let sessions = "FROM pg_stat_activity
            WHERE datname = current_database() AND application_name = 'jobflow source'";
        database.await_row(&format!("SELECT wait_event {sessions}"), "ClientWrite");
        stop(running);
        database.await_row(&format!("SELECT count(*) {sessions}"), "0");
    });
}

#[test]
fn a_poll_by_time_does_not_wait_for_a_sink_that_is_idle() {
    with_database(EVENTS, |database| {
        database.run("CREATE TABLE copies (name text)");
        let runner = database.runner(|env, it| {
            let events = Postgres::query::<Event>(&it.url, "TABLE events");
            env.source(events.poll_by("at", millis(5)))
                .sink(it.table("copies"));
        });
        let running = runner.start().unwrap();
        for count in ["1", "2"] {
            database.run("INSERT INTO events (name) VALUES ('a')");
            database.await_row("SELECT count(*) FROM copies", count);
        }
        assert_eq!(stop(running), []);
    });
}
