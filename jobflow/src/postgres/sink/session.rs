//! A sink's transactions, and the number of the last checkpoint whose rows are in.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::load::Load;
use super::row::Row;
use super::table::Table;
use crate::connector::ConnectorError;
use crate::postgres::error::explain;
use crate::postgres::link::Link;
use crate::postgres::text::constant;
use crate::write_ahead::{Session, Written};

/// A constraint that was checked at the commit could not be blamed on its row.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE";

pub(super) struct TableSession {
    link: Link,
    table: Arc<Table>,
    /// The sink's name in the table of commits, as a constant. With none, each write is committed.
    key: Option<String>,
    is_in_transaction: bool,
}

fn commits_beside(table: &Table) -> String {
    format!("{}.jobflow_commits_v1", table.schema)
}

/// Makes the table of commits if it is missing, and checks that it may be written.
pub(super) fn provide_commits(link: &Link, table: &Table) -> Result<(), ConnectorError> {
    let commits = commits_beside(table);
    let exists = || link.holds(&format!("to_regclass({}) IS NOT NULL", constant(&commits)));
    let create =
        format!("CREATE TABLE {commits} (sink text PRIMARY KEY, checkpoint bigint NOT NULL)");
    // Another job may be making it at the same time.
    if !exists()?
        && let Err(error) = link.attempt(link.client.batch_execute(&create))?
        && !exists()?
    {
        return Err(link.server.refusal(&format!(
            "cannot make the table that exactly-once needs: {}; have `{create}` run, \
             and SELECT, INSERT and UPDATE on it granted",
            explain(&error)
        )));
    }
    link.execute(&format!("EXPLAIN {}", note_commit(table, "''", 0)))
}

fn note_commit(table: &Table, key: &str, checkpoint: u64) -> String {
    format!(
        "INSERT INTO {} (sink, checkpoint) VALUES ({key}, {checkpoint}) \
         ON CONFLICT (sink) DO UPDATE SET checkpoint = EXCLUDED.checkpoint",
        commits_beside(table)
    )
}

/// Ends any earlier session of this sink, and waits until its transaction has an outcome.
fn fence(link: &Link, key: &str) -> Result<(), ConnectorError> {
    let lock = xxh3_64(key.as_bytes()) >> 1;
    link.execute(&format!(
        "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' \
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) \
             AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = {lock}; \
         SELECT pg_advisory_lock({lock})"
    ))
}

impl TableSession {
    pub(super) fn new(
        link: Link,
        table: Arc<Table>,
        key: Option<&str>,
    ) -> Result<Self, ConnectorError> {
        key.map(|key| fence(&link, key)).transpose()?;
        Ok(TableSession {
            link,
            table,
            key: key.map(constant),
            is_in_transaction: false,
        })
    }

    fn end_transaction(&mut self, statements: &str) -> Result<(), ConnectorError> {
        match std::mem::take(&mut self.is_in_transaction) {
            true => self.link.execute(statements),
            false => Ok(()),
        }
    }

    fn begin(&mut self) -> Result<(), ConnectorError> {
        match std::mem::replace(&mut self.is_in_transaction, true) {
            true => Ok(()),
            false => self.link.execute(BEGIN),
        }
    }
}

impl Session for TableSession {
    fn last_commit(&mut self) -> Result<Option<u64>, ConnectorError> {
        let Some(key) = &self.key else {
            return Ok(None);
        };
        let commits = commits_beside(&self.table);
        let query = format!("SELECT checkpoint FROM {commits} WHERE sink = {key}");
        Ok(self.link.text(&query)?.map(|it| it.parse()).transpose()?)
    }

    fn write(&mut self, rows: &[&[u8]]) -> Result<Written, ConnectorError> {
        let rows = rows.iter().map(|row| Row::read(row));
        let rows: Vec<Row<'_>> = rows.collect::<Result<_, _>>()?;
        self.begin()?;
        let (link, table) = (&self.link, &*self.table);
        let rejected = Load { link, table }.write(&rows)?;
        if self.key.is_none() {
            self.end_transaction("COMMIT")?;
        }
        Ok(Written::Rejected(rejected))
    }

    fn commit(&mut self, checkpoint: u64) -> Result<(), ConnectorError> {
        let note = (self.key.as_ref()).map(|key| note_commit(&self.table, key, checkpoint));
        self.begin()?;
        self.end_transaction(&format!("{}; COMMIT", note.unwrap_or_default()))
    }

    fn roll_back(&mut self) -> Result<(), ConnectorError> {
        self.end_transaction("ROLLBACK")
    }

    fn is_in_the_way(&mut self) -> Result<bool, ConnectorError> {
        self.link.holds(
            "EXISTS (SELECT FROM pg_locks \
             WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))",
        )
    }
}
