//! A job from PostgreSQL to PostgreSQL, for tests that kill it. Stored checkpoints of it are
//! fixtures, so its operators and its query stay as they are.

use std::thread;

use jobflow::prelude::*;

/// Copies `entries` to `copies`, and keeps the sum of each account in `sums`.
#[derive(Job)]
struct Archive {
    /// The database.
    url: Secret,
    /// The column to poll by, if any.
    poll_by: Option<String>,
}

#[job_flow(Archive)]
fn archive(env: &Env, job: &Archive) {
    let query = "SELECT id, batch FROM entries ORDER BY id";
    let mut entries = Postgres::query::<(i64, i64)>(&job.url, query);
    if let Some(column) = &job.poll_by {
        entries = entries.poll_by(column, millis(20));
    }
    let entries = env
        .source(entries)
        .inspect(|(id, _)| thread::sleep(millis(u64::from(id % 16 == 0))));
    entries.clone().sink(Postgres::table(&job.url, "copies"));
    entries
        .key_by(|(id, _)| id % 7)
        .map_with_state(|sum: &mut i64, (id, _)| {
            *sum += id;
            (id % 7, *sum)
        })
        .sink(Postgres::table(&job.url, "sums").upsert(["account"]));
}

fn main() -> ExitCode {
    jobflow::main()
}
