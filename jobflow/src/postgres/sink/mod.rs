//! A table as a sink.

mod cell;
mod encode;
mod load;
mod row;
mod session;
mod statement;
mod table;
mod target;

use std::sync::OnceLock;

use super::server::describe;
use crate::connector::{ConnectorError, Sink, SinkStart, Subtask};
use crate::record::Shape;
use crate::write_ahead::{Guarantee, RowWriter, Rows, WriteAhead};
use crate::{Record, Secret};
use encode::Encoder;
use target::Target;

/// The sink that [`Postgres::table`](super::Postgres::table) makes.
#[must_use = "a sink does nothing until a stream is given it"]
pub struct PostgresTable {
    target: Target,
    guarantee: Guarantee,
    /// Made at its first use, when the options are final.
    output: OnceLock<WriteAhead<Target>>,
}

impl PostgresTable {
    pub(super) fn new(url: Secret, name: String) -> Self {
        PostgresTable {
            target: Target::new(url, name),
            guarantee: Guarantee::ExactlyOnce,
            output: OnceLock::new(),
        }
    }

    /// Updates the row that has the record's values in these columns, if there is one. They need a
    /// unique index. Columns that the record lacks keep their values.
    pub fn upsert(mut self, key: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.target.key = Some(key.into_iter().map(Into::into).collect());
        self
    }

    /// Has every subtask commit its rows as they come, and not one subtask at each checkpoint. After
    /// a crash or an outage, some may be written again.
    pub fn at_least_once(mut self) -> Self {
        self.guarantee = Guarantee::AtLeastOnce;
        self
    }

    fn output(&self) -> &WriteAhead<Target> {
        (self.output).get_or_init(|| WriteAhead::new(self.target.clone(), self.guarantee))
    }
}

impl<T: Record> Sink<T> for PostgresTable {
    type Commit = Rows;
    type Writer = RowWriter<T>;

    fn describe(&self) -> String {
        format!(
            "table {} of {}",
            self.target.name,
            describe(&self.target.url)
        )
    }

    fn max_parallelism(&self) -> usize {
        self.output().max_parallelism()
    }

    fn start(&self, start: &SinkStart) -> Result<(), ConnectorError> {
        self.target.check(&Shape::of::<T>(), self.guarantee)?;
        self.output().start(start)
    }

    fn recover(&self, start: &SinkStart, prepared: Vec<Rows>) -> Result<(), ConnectorError> {
        self.output().recover(start, prepared)
    }

    fn notices_later_commits(&self) -> bool {
        self.guarantee == Guarantee::ExactlyOnce
    }

    fn open(&self, subtask: &Subtask) -> Result<RowWriter<T>, ConnectorError> {
        let mut encoder = Encoder::new(self.target.table()?);
        let encode = move |record: &T, row: &mut Vec<u8>| Ok(encoder.encode(record, row)?);
        self.output().open(subtask, Box::new(encode))
    }

    fn commit(&self, checkpoint: u64, prepared: Vec<Rows>) -> Result<(), ConnectorError> {
        self.output().commit(checkpoint, prepared)
    }

    fn close(&self) {
        self.target.hang_up.ask();
        self.output().close();
    }
}
