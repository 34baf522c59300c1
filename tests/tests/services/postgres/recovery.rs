//! Going on from checkpoints and savepoints.

use jobflow::testing::{Delivery, check_sink, check_source};
use jobflow_tests::PATIENCE;

use super::*;

const TABLES: &str = "CREATE TABLE entries (id serial PRIMARY KEY); CREATE TABLE copies (id int)";

fn copier(database: &Database, column: &'static str, state: &str) -> Runner<Blank> {
    let runner = database.runner(move |env, it| {
        let entries = Postgres::query::<(i32,)>(&it.url, "SELECT id, id AS twin FROM entries");
        env.source(entries.poll_by(column, millis(5)))
            .sink(it.table("copies"));
    });
    runner.state(database.folder.path().join(state))
}

#[test]
fn a_savepoint_goes_on_with_each_row_once_unless_later_ones_are_in() {
    with_database(TABLES, |database| {
        let add_one = |running: &Running, count: &str| {
            database.run("INSERT INTO entries DEFAULT VALUES");
            database.await_row("SELECT count(*), max(id) FROM copies", count);
            running.stop();
            assert!(running.wait_for(PATIENCE));
        };
        let kept = database.folder.path().join("kept");
        let first = copier(&database, "id", "first").start().unwrap();
        add_one(&first, "1|1");
        first.save(&kept).unwrap();
        let other_column = copier(&database, "twin", "other").savepoint(&kept);
        assert_has(&refusal(other_column), "it was polled by `id`");

        add_one(
            &copier(&database, "id", "second")
                .savepoint(&kept)
                .start()
                .unwrap(),
            "2|2",
        );
        let again = || copier(&database, "id", "third").savepoint(&kept);
        assert_has(&refusal(again()), "--overwrite");
        add_one(&again().overwrite(true).start().unwrap(), "4|3");
    });
}

#[test]
fn a_resumed_flow_keeps_the_table_that_a_query_gave_it() {
    with_database(
        "CREATE TABLE prices AS SELECT 1 AS item, 10 AS cents",
        |database| {
            for _ in 0..2 {
                let ((sender, input), output) = (Channel::<i32>::bounded(1), Collect::new());
                let sink = output.clone();
                let runner = database.runner(move |env, it| {
                    let prices = Postgres::query::<(i32, i32)>(&it.url, "TABLE prices");
                    let prices = env.source(prices).table(|price| price.0);
                    let items = env.source(input.clone());
                    items
                        .lookup(&prices, |item, it| it.get(item).unwrap().1)
                        .sink(sink.clone());
                });
                let running = runner.start().unwrap();
                sender.send(1).unwrap();
                assert_eq!(output.take_at_least(1, PATIENCE), [(1, 10)]);
                stop(running);
                database.run("UPDATE prices SET cents = 20");
            }
        },
    );
}

#[test]
fn the_sink_and_the_source_pass_the_conformance_kit() {
    with_database(TABLES, |database| {
        let rows = Vec::from_iter((0..12).map(|id| (id,)));
        let published = || {
            let ids = database.run("TABLE copies").into_iter();
            ids.map(|id| (id.parse::<i32>().unwrap(),)).collect()
        };
        check_sink(
            || database.table("copies"),
            Delivery::ExactlyOnce,
            &rows,
            published,
        );
        let query =
            || Postgres::query::<(i32,)>(&database.url, "SELECT id, id / 5 AS fifth FROM copies");
        check_source(query, &rows);
        check_source(|| query().poll_by("fifth", millis(5)), &rows);
    });
}
