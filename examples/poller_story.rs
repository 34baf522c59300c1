//! A poller that sends the messages waiting in a table, without the faults that such pollers have.
//!
//! Written by hand, its ticks pile up behind slow calls, a task that fails is picked up for ever,
//! and a retry sends a message three times. Here a tick ends only when its tasks have, each task
//! goes from `pending` to `running` to `sent` or `failed` once, and one company's go in order.
//!
//! It makes a small table if there is none, and runs until it is stopped.
//!
//! ```text
//! cargo run --example poller_story -- --tick 1s
//! ```

#[path = "support/service.rs"]
mod service;

use std::path::Path;
use std::time::Duration;

use jobflow::prelude::*;
use reqwest::blocking::Client;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

/// Sends each pending task's message, at most once.
#[derive(Job)]
#[job(restart = exponential_delay)]
struct PollerStory {
    /// An SQLite file with a table `tasks (id, company, message, status)`.
    #[job(default = ".jobflow/tasks.db")]
    database: PathBuf,
    /// Where to post the messages. By default, a slow service in this process.
    mail: Option<String>,
    /// How often to look for tasks.
    #[job(default = "10s")]
    tick: Duration,
}

#[derive(Serialize, Deserialize)]
struct Task {
    id: i64,
    company: String,
    message: String,
}

#[job_flow(PollerStory)]
fn mail(env: &Env, job: &PollerStory) -> Result<(), Failure> {
    prepare(&job.database)?;
    let url = match &job.mail {
        Some(url) => url.clone(),
        None => service::start(|message| (millis(700), !message.is_empty()))?,
    };
    let client = Client::builder().no_proxy().timeout(secs(15)).build()?;
    env.source(Poll::every(job.tick, |_, _| pending_tasks(&job.database)?))
        .key_by_ref(|task| &task.company)
        .map_blocking_with(
            Call::new().unordered(),
            || open(&job.database)?,
            |database, task| send(database, task, &client, &url)?,
        )
        .name("send")
        .filter_map(|sent| sent.clone())
        .print();
    Ok(())
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let database = Connection::open(path)?;
    database.busy_timeout(secs(10))?;
    Ok(database)
}

/// Runs before each attempt at the flow, when no task is being sent.
fn prepare(path: &Path) -> Result<(), Failure> {
    let is_new = !path.exists();
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let database = open(path)?;
    if is_new {
        database.execute_batch(
            "CREATE TABLE tasks (id INTEGER PRIMARY KEY, company, message, status DEFAULT 'pending');
             INSERT INTO tasks (company, message) VALUES
                 ('acme', 'Welcome'), ('globex', 'Welcome'), ('acme', ''), ('acme', 'Your invoice');",
        )?;
    }
    // Nobody knows whether these went out before the crash, and twice is worse than never.
    database.execute(
        "UPDATE tasks SET status = 'failed' WHERE status = 'running'",
        [],
    )?;
    Ok(())
}

fn pending_tasks(path: &Path) -> rusqlite::Result<Vec<Task>> {
    let database = open(path)?;
    let query =
        "SELECT id, company, message FROM tasks WHERE status = 'pending' ORDER BY id LIMIT 1000";
    let mut query = database.prepare(query)?;
    let tasks = query.query_map([], |row| {
        let (id, company, message) = row.try_into()?;
        Ok(Task {
            id,
            company,
            message,
        })
    })?;
    tasks.collect()
}

/// Says what it did, unless the task had been taken already.
fn send(
    database: &Connection,
    task: &Task,
    client: &Client,
    url: &str,
) -> Result<Option<String>, Failure> {
    // A call that was under way at the last checkpoint is made again, and ends here.
    let claim = "UPDATE tasks SET status = 'running' WHERE id = ?1 AND status = 'pending'";
    if database.execute(claim, [task.id])? == 0 {
        return Ok(None);
    }
    let response = client.post(url).body(task.message.clone()).send();
    let outcome = response.and_then(|response| response.error_for_status());
    let status = if outcome.is_ok() { "sent" } else { "failed" };
    database.execute(
        "UPDATE tasks SET status = ?2 WHERE id = ?1",
        (task.id, status),
    )?;
    outcome?;
    Ok(Some(format!("sent task {} of {}", task.id, task.company)))
}

fn main() -> ExitCode {
    jobflow::main()
}
