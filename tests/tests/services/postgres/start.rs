//! Logging in, and the mistakes that are refused at the start.

use jobflow_tests::Program;
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Serialize, Deserialize)]
struct Item {
    id: i32,
    name: String,
}

fn writer(
    database: &Database,
    sink: impl Fn() -> PostgresTable + Send + Sync + 'static,
) -> Runner<Blank> {
    let name = || "a".to_owned();
    database.runner(move |env, _| {
        drop(
            env.from_iter([Item {
                id: 1,
                name: name(),
            }])
            .sink(sink()),
        )
    })
}

#[test]
fn a_table_that_does_not_fit_is_refused() {
    let schema = "CREATE TABLE items (id int, name text); CREATE TABLE narrow (id int);
        CREATE TABLE wide (id int, name text, more int NOT NULL)";
    with_database(schema, |database| {
        for (table, key, reason) in [
            ("Items", None, "there is no table \"Items\""),
            ("other.items", None, "there is no table \"other\".\"items\""),
            ("narrow", None, "has no column \"name\""),
            ("wide", None, "needs \"more\", which the record lacks"),
            ("items", Some("id"), "no unique or exclusion constraint"),
            ("items", Some("key"), "has no column \"key\""),
        ] {
            let it = database.clone();
            let sink = move || match key {
                Some(key) => it.table(table).upsert([key]),
                None => it.table(table),
            };
            assert_has(&refusal(writer(&database, sink)), reason);
        }
    });
}

#[test]
fn a_query_that_does_not_fit_is_refused() {
    let schema = "CREATE TABLE items (id int, name text); INSERT INTO items VALUES (NULL, 'a')";
    with_database(schema, |database| {
        for (query, column, reason) in [
            ("TABLE missing", None, "\"missing\" does not exist"),
            (
                "SELECT id FROM items",
                None,
                "missing field `name`: the query has only id",
            ),
            ("SELECT *, id FROM items", None, "several columns `id`"),
            ("DELETE FROM items RETURNING *", None, "syntax error"),
            ("TABLE items", Some("time"), "no column `time` to poll by"),
            ("TABLE items", Some("id"), "some rows have NULL in \"id\""),
        ] {
            let runner = database.runner(move |env, it| {
                let source = Postgres::query::<Item>(&it.url, query);
                let source = column
                    .into_iter()
                    .fold(source, |it, by| it.poll_by(by, secs(1)));
                env.source(source).sink(Collect::new());
            });
            assert_has(&refusal(runner), reason);
        }
    });
}

#[test]
fn a_user_who_may_not_create_tables_is_told_what_to_have_made() {
    with_database("CREATE TABLE items (id int, name text)", |database| {
        let user = &database.name;
        database.run(&format!(
            "CREATE USER {user} PASSWORD '{PASSWORD}'; REVOKE CREATE ON SCHEMA public FROM public"
        ));
        let url = database.url.replace("jobflow:", &format!("{user}:"));
        let runner = || {
            let url = url.clone();
            writer(&database, move || Postgres::table(&url, "items"))
        };
        assert_has(&refusal(runner()), "permission denied for table items");
        database.run(&format!("GRANT INSERT ON items TO {user}"));
        database.run(
            refusal(runner())
                .split('`')
                .find(|it| it.starts_with("CREATE"))
                .unwrap(),
        );
        database.run(&format!(
            "GRANT SELECT, INSERT, UPDATE ON jobflow_commits_v1 TO {user}"
        ));
        assert_eq!(finished(runner().run().unwrap()), []);
        assert_eq!(database.run("TABLE items"), ["1|a"]);
    });
}

#[test]
fn tls_follows_sslmode() {
    with_database("", |database| {
        let folder = POSTGRES.folder().display().to_string();
        let certified = "user=certified&sslcert=DIR/client.crt&sslkey=DIR/client.key";
        database.run("DROP USER IF EXISTS certified; CREATE USER certified");
        for (host, options, expected) in [
            ("127.0.0.1", "", Ok(true)),
            ("127.0.0.1", "sslmode=disable", Ok(false)),
            (
                "127.0.0.1",
                "sslmode=require&channel_binding=require",
                Ok(true),
            ),
            (
                "127.0.0.1",
                "sslmode=verify-ca&sslrootcert=DIR/ca.crt",
                Ok(true),
            ),
            (
                "localhost",
                "sslmode=verify-full&sslrootcert=DIR/ca.crt",
                Ok(true),
            ),
            ("127.0.0.1", certified, Ok(true)),
            (
                "127.0.0.1",
                "sslmode=verify-full&sslrootcert=DIR/ca.crt",
                Err("not valid for name"),
            ),
            (
                "127.0.0.1",
                "sslmode=require&sslrootcert=DIR/stranger.crt",
                Err("UnknownIssuer"),
            ),
            ("localhost", "sslmode=verify-full", Err("UnknownIssuer")),
            (
                "localhost",
                "sslmode=verify-ca",
                Err("give `sslrootcert` a file"),
            ),
            (
                "localhost",
                "sslrootcert=DIR/none",
                Err("cannot read `sslrootcert`"),
            ),
            ("localhost", "sslmode=yes", Err("`sslmode` must be")),
        ] {
            let (address, options) = (
                database.url.replace("127.0.0.1", host),
                options.replace("DIR", &folder),
            );
            let (url, output) = (
                format!("{address}?hostaddr=127.0.0.1&{options}"),
                Collect::new(),
            );
            let sink = output.clone();
            let runner = database.runner(move |env, _| {
                let query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
                env.source(Postgres::query::<bool>(&url, query))
                    .sink(sink.clone());
            });
            match expected {
                Ok(is_encrypted) => {
                    finished(runner.run().unwrap());
                    assert_eq!(output.take(), [is_encrypted], "{options}");
                }
                Err(reason) => assert_has(&refusal(runner), reason),
            }
        }
    });
}

#[test]
fn no_password_is_shown() {
    with_database("", |database| {
        let program = Program::new(env!("CARGO_BIN_EXE_archive"));
        let url = &database.url;
        let planned = program.run(&format!("plan --url {url}")).exits(0);
        planned
            .prints(&["PostgreSQL at 127.0.0.1:", &database.name])
            .omits(PASSWORD);
        for (url, reason) in [
            (
                url.replace(PASSWORD, "not-sesame"),
                "password authentication failed",
            ),
            (url.replace(PASSWORD, "a@sesame"), "`%40`"),
            (url.replace("postgres:", "mysql:"), "write it as"),
            (url.clone(), "\"entries\" does not exist"),
        ] {
            let ran = program.run(&format!("run --url {url}"));
            ran.exits(2).tells(&[reason]).omits("sesame");
        }
    });
}
