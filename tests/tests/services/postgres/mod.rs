//! PostgreSQL as a sink and as a source. Each test has a database of its own.

mod kills;
mod outages;
mod recovery;
mod sink;
mod source;
mod start;
mod values;

use std::sync::Arc;

use jobflow::prelude::*;
use jobflow::{DeadLetter, PostgresTable, Record, Report, Running};
use jobflow_tests::{Blank, POSTGRES, Relay, in_time, wait_until};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

const PASSWORD: &str = "open-sesame";

/// A relay in front of the server, and the URL that leads through it.
fn relayed(url: &str) -> (Relay, String) {
    let server = format!("127.0.0.1:{}", POSTGRES.setting("port"));
    let relay = Relay::to(server.clone());
    let url = url.replace(&server, &relay.address().to_string());
    (relay, format!("{url}?sslmode=disable&connect_timeout=2"))
}

/// A connection of the test's own.
struct Console(Client, Runtime);

impl Console {
    fn new(url: &str) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let (client, connection) = (runtime.block_on(tokio_postgres::connect(url, NoTls))).unwrap();
        runtime.spawn(connection);
        Console(client, runtime)
    }

    /// The rows, with `|` between their columns.
    #[track_caller]
    fn run(&self, statements: &str) -> Vec<String> {
        let line = |message| match message {
            SimpleQueryMessage::Row(row) => {
                let cells = (0..row.len()).map(|at| row.get(at).unwrap_or("NULL"));
                Some(Vec::from_iter(cells).join("|"))
            }
            _ => None,
        };
        let messages = self.1.block_on(self.0.simple_query(statements)).unwrap();
        messages.into_iter().filter_map(line).collect()
    }
}

/// A database, and a folder for the state of jobs.
#[derive(Clone)]
struct Database {
    name: String,
    url: String,
    folder: Arc<TempDir>,
}

/// Runs a test while the server is kept up.
fn with_database(schema: &'static str, test: impl FnOnce(Database) + Send + 'static) {
    let _server = POSTGRES.shared();
    in_time(move || test(Database::new(schema)));
}

impl Database {
    fn new(schema: &str) -> Self {
        let (name, first) = (
            format!("test_{}", fastrand::u64(..)),
            POSTGRES.setting("url"),
        );
        Console::new(&first).run(&format!("CREATE DATABASE {name}"));
        let database = Database {
            url: format!("{}/{name}", first.rsplit_once('/').unwrap().0),
            name,
            folder: Arc::new(tempfile::tempdir().unwrap()),
        };
        database.run(schema);
        database
    }

    fn console(&self) -> Console {
        Console::new(&self.url)
    }

    #[track_caller]
    fn run(&self, statements: &str) -> Vec<String> {
        self.console().run(statements)
    }

    #[track_caller]
    fn await_row(&self, query: &str, expected: &str) {
        let console = self.console();
        wait_until(|| console.run(query) == [expected]);
    }

    fn table(&self, name: &str) -> PostgresTable {
        Postgres::table(&self.url, name)
    }

    fn runner(&self, flow: impl Fn(&Env, &Database) + Send + Sync + 'static) -> Runner<Blank> {
        let database = self.clone();
        Runner::new(Blank)
            .with_flow("flow", move |env, _| flow(env, &database))
            .parallelism(2)
            .checkpoint_interval(millis(50))
            .state(self.folder.path().join("state"))
    }

    /// Runs a job to its end, and gives its letters.
    #[track_caller]
    fn write<T: Record + Clone + Sync>(
        &self,
        records: impl IntoIterator<Item = T>,
        sink: impl Fn(&Database) -> PostgresTable + Send + Sync + 'static,
    ) -> Vec<DeadLetter> {
        let records = Vec::from_iter(records);
        let runner =
            self.runner(move |env, it| drop(env.from_iter(records.clone()).sink(sink(it))));
        finished(runner.run().unwrap())
    }
}

#[track_caller]
fn finished(report: Report) -> Vec<DeadLetter> {
    assert_eq!(
        report.flows[0].failure.as_ref().map(|it| format!("{it:?}")),
        None
    );
    assert_eq!(report.flows[0].restarts.len(), 0);
    report.dead_letters().map(Result::unwrap).collect()
}

#[track_caller]
fn stop(running: Running) -> Vec<DeadLetter> {
    running.stop();
    finished(running.wait())
}

fn await_outage(running: &Running) -> String {
    let mut reason = None;
    wait_until(|| {
        reason = running.report().flows[0]
            .outages
            .first()
            .map(|it| it.reason.clone());
        reason.is_some()
    });
    reason.unwrap()
}

/// Why a job does not start, with the causes.
#[track_caller]
fn refusal(runner: Runner<Blank>) -> String {
    let error = runner.start().map(drop).expect_err("it has started");
    format!("{:#}", anyhow::Error::from(error))
}

#[track_caller]
fn assert_has(text: &str, piece: &str) {
    assert!(text.contains(piece), "{piece:?} is not in: {text}");
    assert!(!text.contains(PASSWORD), "{text}");
}
