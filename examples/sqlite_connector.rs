//! A small, complete connector: a source and an exactly-once sink for a table of notes in SQLite.
//!
//! ```text
//! sqlite3 in.db "CREATE TABLE notes (text); INSERT INTO notes VALUES ('hello')"
//! cargo run --example sqlite_connector -- --input in.db --output out.db
//! cargo test --example sqlite_connector
//! ```

use std::path::Path;
use std::sync::{Arc, OnceLock};

use jobflow::connector::{
    Boundary, ConnectorError, Emitter, Intake, Locator, Origin, Reader, Sink, SinkStart, Source,
    Status, Subtask, Writer,
};
use jobflow::prelude::*;
use rusqlite::{Connection, OpenFlags, params};
use serde::{Deserialize, Serialize};

/// Copies notes from one database to another, in capitals.
#[derive(Job)]
struct Shout {
    /// A database with a table `notes (text)`, to which rows are only added.
    input: PathBuf,
    /// The database to add them to.
    output: PathBuf,
}

#[job_flow(Shout)]
fn shout(env: &Env, job: &Shout) {
    env.source(Notes(job.input.clone()))
        .map(|note| note.to_uppercase())
        .sink(NoteSink::new(&job.output));
}

#[derive(Clone)]
struct Notes(PathBuf);

/// The rows that are left to read, by their ids. It is what a checkpoint stores.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Rows {
    after: i64,
    last: i64,
}

fn open_to_read(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

impl Source for Notes {
    type Record = String;
    type Split = Rows;
    type Reader = NoteReader;

    fn describe(&self) -> String {
        format!("notes from {}", self.0.display())
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<Rows>, ConnectorError> {
        let query = "SELECT coalesce(max(rowid), 0) FROM notes";
        let last: i64 = open_to_read(&self.0)?.query_one(query, [], |row| row.get(0))?;
        let edge = |share: usize| last * share as i64 / parallelism as i64;
        let split = |share| Rows {
            after: edge(share),
            last: edge(share + 1),
        };
        Ok((0..parallelism).map(split).collect())
    }

    fn open(&self, rows: Rows, _: &Subtask) -> Result<NoteReader, ConnectorError> {
        Ok(NoteReader {
            database: open_to_read(&self.0)?,
            locator: Arc::new(self.clone()),
            rows,
        })
    }
}

impl Locator for Notes {
    fn locate(&self, row: u64) -> Origin {
        Origin {
            source: self.0.display().to_string(),
            line: None,
            offset: Some(row),
        }
    }
}

struct NoteReader {
    database: Connection,
    locator: Arc<dyn Locator>,
    rows: Rows,
}

impl Reader for NoteReader {
    type Record = String;
    type Split = Rows;

    fn poll(&mut self, out: &mut Emitter<'_, String>) -> Result<Status, ConnectorError> {
        let mut query = self.database.prepare_cached(
            "SELECT rowid, CAST(coalesce(text, '') AS BLOB) FROM notes
             WHERE rowid > ? AND rowid <= ? ORDER BY rowid",
        )?;
        let mut found = query.query([self.rows.after, self.rows.last])?;
        out.locate_with(self.locator.clone());
        while out.room() > 0 {
            let Some(row) = found.next()? else {
                return Ok(Status::Ended);
            };
            self.rows.after = row.get(0)?;
            // An error in here is the record's, and costs only that. One outside is the source's.
            out.decode(
                self.rows.after as u64,
                row.get_ref(1)?.as_bytes()?,
                |bytes| Ok(str::from_utf8(bytes)?.to_owned()),
            );
        }
        Ok(Status::Ready)
    }

    fn position(&self) -> Rows {
        self.rows
    }
}

struct NoteSink {
    path: PathBuf,
    /// Tells this sink's commits from those of other sinks and other runs.
    id: OnceLock<String>,
}

impl NoteSink {
    fn new(path: &Path) -> Self {
        let (path, id) = (path.to_owned(), OnceLock::new());
        NoteSink { path, id }
    }
}

impl Sink<String> for NoteSink {
    /// The checkpoint holds the notes themselves, so they are safe before they are committed.
    type Commit = Vec<String>;
    type Writer = NoteWriter;

    fn describe(&self) -> String {
        format!("notes to {}", self.path.display())
    }

    fn start(&self, start: &SinkStart) -> Result<(), ConnectorError> {
        self.id.get_or_init(|| start.id.clone());
        Ok(Connection::open(&self.path)?.execute_batch(
            "CREATE TABLE IF NOT EXISTS notes (text);
             CREATE TABLE IF NOT EXISTS commits (sink PRIMARY KEY, checkpoint)",
        )?)
    }

    fn open(&self, _: &Subtask) -> Result<NoteWriter, ConnectorError> {
        Ok(NoteWriter(Vec::new()))
    }

    /// The number is stored with the notes, so a commit that is repeated does nothing.
    fn commit(&self, checkpoint: u64, prepared: Vec<Vec<String>>) -> Result<(), ConnectorError> {
        let mut database = Connection::open(&self.path)?;
        let transaction = database.transaction()?;
        let changed = transaction.execute(
            "INSERT INTO commits VALUES (?1, ?2)
             ON CONFLICT DO UPDATE SET checkpoint = ?2 WHERE checkpoint <> ?2",
            params![self.id.get(), checkpoint],
        )?;
        for note in prepared.iter().flatten().filter(|_| changed > 0) {
            (transaction.prepare_cached("INSERT INTO notes VALUES (?)")?).execute([note])?;
        }
        Ok(transaction.commit()?)
    }
}

struct NoteWriter(Vec<String>);

impl Writer<String> for NoteWriter {
    type Commit = Vec<String>;

    fn write(&mut self, records: &mut Intake<'_, String>) -> Result<(), ConnectorError> {
        self.0.extend(records.take());
        Ok(())
    }

    fn prepare(&mut self, _: Boundary) -> Result<Option<Vec<String>>, ConnectorError> {
        Ok(Some(std::mem::take(&mut self.0)).filter(|notes| !notes.is_empty()))
    }
}

fn main() -> ExitCode {
    jobflow::main()
}

#[cfg(test)]
mod tests {
    use jobflow::testing::{Delivery, check_sink, check_source};

    use super::*;

    #[test]
    fn both_keep_their_contracts() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("notes.db");
        let notes: Vec<String> = (0..50).map(|number| format!("note {number}")).collect();
        let published = || {
            let database = open_to_read(&path).unwrap();
            let mut query = database.prepare("SELECT text FROM notes").unwrap();
            let rows = query.query_map([], |row| row.get(0)).unwrap();
            rows.map(Result::unwrap).collect()
        };
        check_sink(
            || NoteSink::new(&path),
            Delivery::ExactlyOnce,
            &notes,
            published,
        );
        check_source(|| Notes(path.clone()), &notes);
    }
}
