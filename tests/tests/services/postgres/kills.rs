//! A real program that is killed, or told to stop while its server is frozen.
#![cfg(unix)]

use std::process::{Child, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use jobflow_tests::{Line, Program};
use rustix::process::{Pid, Signal, kill_process};

use super::*;

const TABLES: &str = "CREATE TABLE entries (id bigint, batch bigint);
    CREATE TABLE copies (id bigint CHECK (id % 1000 > 0), batch bigint);
    CREATE TABLE sums (account bigint PRIMARY KEY, sum bigint)";

fn program() -> Program {
    Program::new(env!("CARGO_BIN_EXE_archive"))
}

fn spawn(program: &Program, arguments: &str) -> Child {
    program
        .command(arguments)
        .stdout(Stdio::null())
        .spawn()
        .unwrap()
}

/// `KILLS=50` gives the long form.
fn survives_kills(options: &'static str) {
    let _server = POSTGRES.shared();
    let (database, program) = (Database::new(TABLES), program());
    let kills = env::var("KILLS").map_or(4, |text| text.parse().unwrap());
    let count = (kills + 2) * 4000;
    database.run(&format!(
        "INSERT INTO entries SELECT n, n / 2500 FROM generate_series(1, {count}) n"
    ));
    let (console, mut random) = (database.console(), fastrand::Rng::with_seed(kills));
    let copied = || {
        console.run("SELECT count(*) FROM copies")[0]
            .parse::<u64>()
            .unwrap()
    };
    let arguments = format!(
        "run --url {} --checkpoint-interval 10ms {options}",
        database.url
    );
    for _ in 0..kills {
        let before = copied();
        let mut child = spawn(
            &program,
            &format!("{arguments} --parallelism {}", random.u8(1..4)),
        );
        wait_until(|| copied() > before || child.try_wait().unwrap().is_some());
        thread::sleep(Duration::from_micros(random.u64(..100_000)));
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            output.status.code(),
            None,
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    let good = count - count / 1000;
    assert!(copied() < good, "the kills came too late");
    let mut child = spawn(&program, &arguments);
    while let before = copied()
        && before < good
    {
        wait_until(|| copied() > before);
    }
    if !options.is_empty() {
        database.await_row(
            "SELECT sum(sum) FROM sums",
            &(count * (count + 1) / 2).to_string(),
        );
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    }
    wait_until(|| child.try_wait().unwrap().is_some());

    let checks = "SELECT count(*), count(DISTINCT id), (SELECT count(*) FROM
        (SELECT id % 7, sum(id) FROM entries GROUP BY 1 EXCEPT TABLE sums) wrong) FROM copies";
    let mut psql = POSTGRES.script();
    let seen = psql
        .args(["psql", "--dbname", &database.url, "--command", checks])
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&seen.stdout),
        format!("{good}|{good}|0\n")
    );
    assert_eq!(program.letters("").len() as u64, count - good);
}

#[test]
fn a_query_that_is_read_once_is_written_once_through_kills() {
    survives_kills("");
}

#[test]
fn a_query_that_is_polled_by_a_column_with_ties_is_written_once_through_kills() {
    survives_kills("--poll-by batch");
}

#[test]
fn a_job_whose_server_is_frozen_exits_at_a_signal_and_the_next_goes_on() {
    with_database(TABLES, |database| {
        let ((relay, url), program) = (relayed(&database.url), program());
        database.run("INSERT INTO entries SELECT n, n FROM generate_series(1, 9999) n");
        let options = "--checkpoint-interval 10ms --stop-deadline 1s";
        let mut child = spawn(&program, &format!("run --url '{url}' {options}"));
        database.await_row("SELECT count(*) > 0 FROM copies", "t");
        relay.set(Line::Frozen);
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        wait_until(|| child.try_wait().unwrap().is_some());
        program.run(&format!("run --url {}", database.url));
        let counts = database.run("SELECT count(*), count(DISTINCT id) FROM copies");
        assert_eq!(counts, ["9990|9990"]);
    });
}

/// Each was stored just before a kill. It holds entries 1 to 20, which had not been committed.
#[test]
fn stored_checkpoints_stay_readable() {
    const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/postgres-v1");
    for (name, options, last) in [("once", "", 20), ("polled", "--poll-by batch", 25)] {
        with_database(TABLES, move |database| {
            database.run("INSERT INTO entries SELECT n, n / 8 FROM generate_series(16, 25) n");
            let (program, url) = (program(), &database.url);
            let stored = fs::read(format!("{FIXTURES}/{name}.checkpoint")).unwrap();
            program.write(
                "state/archive/archive/checkpoints/0000000002.checkpoint",
                stored,
            );
            let arguments = format!("run --url {url} --state state --overwrite {options}");
            let mut child = spawn(&program, &arguments);
            let totals =
                "SELECT count(*), sum(id) = (SELECT sum(sum) FROM sums), max(id) FROM copies";
            database.await_row(totals, &format!("{last}|t|{last}"));
            child.kill().unwrap();
            child.wait().unwrap();
        });
    }
}
