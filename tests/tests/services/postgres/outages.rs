//! A server that crashes, freezes or loses its line.

use jobflow::ChannelSender;
use jobflow_tests::{Line, PATIENCE};

use super::*;

/// The next `COMMIT` arrives, but its answer does not.
const LOSES_COMMIT_ANSWER: Line = Line::Loses(b"COMMIT\0Z\0\0\0\x05I");

const ITEMS: &str = "CREATE TABLE items (id int)";
const COUNTS: &str = "SELECT count(*), count(DISTINCT id) FROM items";
const WRITERS: &str = "SELECT count(*) FROM pg_locks WHERE relation = 'items'::regclass AND mode = 'RowExclusiveLock'";

/// A job that writes from a source which cannot replay.
fn writer(database: &Database, url: &str) -> (ChannelSender<(i32,)>, Runner<Blank>) {
    let ((sender, input), url) = (Channel::bounded(1000), url.to_owned());
    let flow = move |env: &Env, _: &Database| {
        env.source(input.clone())
            .sink(Postgres::table(&url, "items"));
    };
    (sender, database.runner(flow))
}

#[test]
fn a_crash_of_the_server_loses_nothing_that_cannot_be_replayed() {
    in_time(|| {
        let mut server = POSTGRES.sole();
        let database = Database::new(ITEMS);
        let ((sender, runner), seen) = (writer(&database, &database.url), Collect::new());
        let (sink, url) = (seen.clone(), database.url.clone());
        let runner = runner.with_flow("reader", move |env, _| {
            let items = Postgres::query::<i32>(&url, "TABLE items").poll_by("id", millis(5));
            env.source(items).sink(sink.clone());
        });
        let running = runner.checkpoint_interval(None).start().unwrap();
        let send = |ids: std::ops::Range<i32>| ids.for_each(|id| sender.send((id,)).unwrap());
        send(0..100);
        database.await_row(WRITERS, "1");
        server.stop();
        send(100..200);
        wait_until(|| {
            running
                .report()
                .flows
                .iter()
                .all(|flow| flow.outages.len() == 1)
        });
        assert_has(&await_outage(&running), "PostgreSQL at 127.0.0.1");
        server.start();
        send(200..300);
        drop(sender);
        let mut read = seen.take_at_least(300, PATIENCE);
        read.sort();
        assert_eq!(read, Vec::from_iter(0..300));
        assert_eq!(stop(running), []);
        assert_eq!(database.run(COUNTS), ["300|300"]);
    });
}

#[test]
fn a_commit_whose_answer_is_lost_is_not_repeated() {
    with_database(ITEMS, |database| {
        let (relay, url) = relayed(&database.url);
        let (sender, runner) = writer(&database, &url);
        let running = runner.start().unwrap();
        relay.set(LOSES_COMMIT_ANSWER);
        sender.send((1,)).unwrap();
        wait_until(|| relay.line() == Line::Clear);
        sender.send((2,)).unwrap();
        drop(sender);
        assert_eq!(finished(running.wait()), []);
        assert_eq!(database.run(COUNTS), ["2|2"]);
    });
}

#[test]
fn a_frozen_server_is_noticed_and_the_transaction_left_there_is_ended() {
    with_database("CREATE TABLE items (id int UNIQUE)", |database| {
        let (relay, url) = relayed(&database.url);
        let (sender, runner) = writer(&database, &url);
        let running = runner.checkpoint_interval(None).start().unwrap();
        sender.send((1,)).unwrap();
        database.await_row(WRITERS, "1");
        relay.set(Line::Frozen);
        sender.send((2,)).unwrap();
        assert_has(&await_outage(&running), "it does not answer");
        relay.set(Line::Clear);
        drop(sender);
        assert_eq!(finished(running.wait()), []);
        assert_eq!(database.run(COUNTS), ["2|2"]);
    });
}

#[test]
fn a_slow_answer_is_no_outage() {
    with_database("", |database| {
        let runner = database.runner(|env, it| {
            let query = Postgres::query::<i32>(&it.url, "SELECT 1 FROM pg_sleep(2.5)");
            env.source(query).sink(Collect::new());
        });
        let running = runner.start().unwrap();
        while !running.wait_for(millis(5)) {
            assert_eq!(running.report().flows[0].outages, []);
        }
        finished(running.wait());
    });
}

#[test]
fn an_interrupted_query_goes_on_unless_what_it_gave_has_changed() {
    let schema = "CREATE TABLE items AS SELECT n AS id FROM generate_series(1, 50000) n";
    with_database(schema, |database| {
        let interrupted = |change: &str| {
            let ((relay, url), output) = (relayed(&database.url), Collect::new());
            let sink = output.clone();
            relay.set(Line::CutsAfter(200_000));
            let runner = database.runner(move |env, _| {
                env.source(Postgres::query::<i32>(&url, "TABLE items"))
                    .sink(sink.clone());
            });
            let running = runner.start().unwrap();
            await_outage(&running);
            database.run(change);
            relay.set(Line::Clear);
            let (report, mut read) = (running.wait(), output.take());
            read.sort();
            (report, read)
        };
        let (report, read) = interrupted("INSERT INTO items VALUES (50001)");
        assert_eq!(finished(report), []);
        assert!(read.into_iter().eq(1..=50001));
        let (report, _) = interrupted("DELETE FROM items WHERE id = 1");
        assert_has(
            &format!("{:?}", report.flows[0].failure),
            "no longer begins with those",
        );
    });
}

#[test]
fn a_stop_cancels_what_the_server_is_still_busy_with() {
    let schema = "CREATE TABLE items (id int, slow text DEFAULT pg_sleep(600)::text)";
    with_database(schema, |database| {
        let (sender, runner) = writer(&database, &database.url);
        let url = database.url.clone();
        let runner = runner.with_flow("reader", move |env, _| {
            let query = Postgres::query::<i32>(&url, "SELECT 1 FROM pg_sleep(600)");
            env.source(query).sink(Collect::new());
        });
        let running = runner.stop_deadline(millis(200)).start().unwrap();
        sender.send((1,)).unwrap();
        let sleepers = "SELECT count(*) FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event = 'PgSleep'";
        database.await_row(sleepers, "2");
        running.stop();
        assert_eq!(running.wait().dead(), 0);
        database.await_row(sleepers, "0");
    });
}
