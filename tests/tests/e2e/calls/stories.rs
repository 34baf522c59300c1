//! Real clients against HTTP servers on loopback, and the examples that use them.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};

use jobflow_tests::{PATIENCE, run, wait_until};
use rusqlite::Connection;

use super::*;
use crate::cli::examples;

#[test]
fn a_refused_connection_opens_the_breaker_through_a_real_client() {
    // It is bound and does not listen, so the port stays ours and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/", socket.local_addr().unwrap());
    let ran = run(1, move |env| {
        let (url, client) = (
            url.clone(),
            reqwest::Client::builder().no_proxy().build().unwrap(),
        );
        let call = Call::new()
            .concurrency(1)
            .breaker(Breaker::after(3).pause(hours(1)));
        let call = call.fallback(|_: &u32, fault| fault.kind().to_string());
        env.from_iter(0..1000).try_map_async(call, async move |_| {
            Ok(client.post(&url).send().await?.text().await?)
        })
    });
    let tried = ran.output.iter().filter(|kind| *kind == "error").count();
    assert_eq!(
        (tried, &*ran.output[999], ran.letters.len()),
        (3, "unavailable", 0)
    );
}

#[test]
fn storm_story_loses_only_the_readings_that_panic() {
    let ran = examples()
        .job("storm-story")
        .run("--readings 100 --concurrency 50")
        .exits(0);
    assert_eq!(
        ran.lines(),
        [
            "100 readings, up to 99°",
            "98 alerts were answered with 200"
        ]
    );
    ran.tells(&[
        "2 dead letters in `word` of flow `alerts`",
        "Finished alerts",
        "Finished statistics",
    ]);
}

struct Killed(Child);

impl Drop for Killed {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn poller_story_sends_nothing_twice_and_leaves_no_task_open_across_kills() {
    const TASKS: u64 = 120;
    const COMPANIES: u64 = 8;
    let received = Log::default();
    let log = received.clone();
    let url = service::start(move |message| {
        log.add(message.parse::<u64>().unwrap());
        (millis(50), message != "3")
    });
    let job = examples().job("poller-story");
    let database = Connection::open(job.path("tasks.db")).unwrap();
    database.busy_timeout(PATIENCE).unwrap();
    let tasks = Vec::from_iter(
        (0..TASKS).map(|id| format!("({id}, 'c{}', '{id}', 'pending')", id % COMPANIES)),
    );
    let table = "CREATE TABLE tasks (id INTEGER PRIMARY KEY, company, message, status)";
    let filled = format!(
        "PRAGMA journal_mode = WAL; {table}; INSERT INTO tasks VALUES {}",
        tasks.join(",")
    );
    database.execute_batch(&filled).unwrap();
    let with_status = |statuses: &str| -> Vec<u64> {
        let mut query = database
            .prepare(&format!(
                "SELECT id FROM tasks WHERE status IN ({statuses})"
            ))
            .unwrap();
        let ids = query.query_map([], |row| row.get::<_, i64>(0)).unwrap();
        ids.map(|id| id.unwrap() as u64).collect()
    };
    let arguments = format!(
        "--database tasks.db --mail {} --tick 10ms --checkpoint-interval 20ms",
        url.unwrap()
    );
    let start = |parallelism: usize| {
        let mut command = job.command(&format!("{arguments} --parallelism {parallelism}"));
        Killed(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    };
    for (parallelism, messages) in [(2, 30), (3, 70)] {
        let _running = start(parallelism);
        wait_until(|| received.all().len() >= messages);
    }
    let _running = start(1);
    wait_until(|| with_status("'pending', 'running'").is_empty());

    let (received, failed) = (received.all(), with_status("'failed'"));
    let mut by_company = BTreeMap::<u64, Vec<u64>>::new();
    received
        .iter()
        .for_each(|&id| by_company.entry(id % COMPANIES).or_default().push(id));
    assert!(
        by_company
            .values()
            .all(|ids| ids.is_sorted_by(|a, b| a < b)),
        "{by_company:?}"
    );
    assert!(with_status("'sent'").iter().all(|id| received.contains(id)));
    // The one that always fails, and at each kill at most one of each company.
    assert!(
        failed.contains(&3) && failed.len() as u64 <= 1 + 2 * COMPANIES,
        "{failed:?}"
    );
}
