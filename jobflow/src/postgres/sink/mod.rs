//! A table as a sink.

mod cell;
mod encode;
mod load;
mod row;
mod session;
mod statement;
mod table;

use std::sync::{Arc, OnceLock};

use super::error::explain;
use super::link::Link;
use super::server::{Purpose, Server, describe};
use crate::connector::{ConnectorError, Sink, SinkStart, Subtask};
use crate::record::Shape;
use crate::write_ahead::{Guarantee, RowWriter, Rows, WriteAhead};
use crate::{Record, Secret};
use encode::Encoder;
use session::{SETTINGS, Target, provide_commits};
use statement::Statements;
use table::Table;

/// The sink that [`Postgres::table`](super::Postgres::table) makes.
#[must_use = "a sink does nothing until a stream is given it"]
pub struct PostgresTable {
    url: Secret,
    name: String,
    key: Option<Vec<String>>,
    guarantee: Guarantee,
    started: OnceLock<(Arc<Table>, WriteAhead<Target>)>,
}

impl PostgresTable {
    pub(super) fn new(url: Secret, name: String) -> Self {
        PostgresTable {
            url,
            name,
            key: None,
            guarantee: Guarantee::ExactlyOnce,
            started: OnceLock::new(),
        }
    }

    /// Updates the row that has the record's values in these columns, if there is one. They need a
    /// unique index. Columns that the record lacks keep their values.
    pub fn upsert(mut self, key: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.key = Some(key.into_iter().map(Into::into).collect());
        self
    }

    /// Has every subtask commit its rows as they come, and not one subtask at each checkpoint. After
    /// a crash or an outage, some may be written again.
    pub fn at_least_once(mut self) -> Self {
        self.guarantee = Guarantee::AtLeastOnce;
        self
    }

    fn started(&self) -> Result<&(Arc<Table>, WriteAhead<Target>), ConnectorError> {
        Ok(self.started.get().ok_or("the sink has not started")?)
    }

    /// Finds the table, and checks that records of this shape can go in.
    fn examine(&self, link: &Link, shape: &Shape) -> Result<Table, ConnectorError> {
        let refuse = |reason: String| link.server.refusal(&reason);
        if self.key.as_ref().is_some_and(Vec::is_empty) {
            return Err(refuse("`upsert` needs at least one column".to_owned()));
        }
        let table = Table::find(link, &self.name, self.key.as_deref().unwrap_or_default())?;
        let statements = Statements {
            columns: table.fit(shape).map_err(refuse)?,
            table: &table,
        };
        link.attempt(link.client.batch_execute(&statements.rehearsal()))?
            .map_err(|it| refuse(format!("cannot write to {}: {}", table.name, explain(&it))))?;
        Ok(table)
    }
}

impl<T: Record> Sink<T> for PostgresTable {
    type Commit = Rows;
    type Writer = RowWriter<T>;

    fn describe(&self) -> String {
        format!("table {} of {}", self.name, describe(&self.url))
    }

    fn max_parallelism(&self) -> usize {
        self.guarantee.max_parallelism()
    }

    fn start(&self, _: &SinkStart) -> Result<(), ConnectorError> {
        let server = Server::new(&self.url, Purpose::Write)?;
        let link = Link::open(&server, SETTINGS)?;
        let table = Arc::new(self.examine(&link, &Shape::of::<T>())?);
        if self.guarantee == Guarantee::ExactlyOnce {
            provide_commits(&link, &table)?;
        }
        let output = || (table.clone(), WriteAhead::new(Target { server, table }, self.guarantee));
        self.started.get_or_init(output);
        Ok(())
    }

    fn recover(&self, start: &SinkStart, prepared: Vec<Rows>) -> Result<(), ConnectorError> {
        self.started()?.1.recover(start, prepared)
    }

    fn notices_later_commits(&self) -> bool {
        true
    }

    fn open(&self, subtask: &Subtask) -> Result<RowWriter<T>, ConnectorError> {
        let (table, output) = self.started()?;
        let mut encoder = Encoder::new(table.clone());
        output.open(subtask, Box::new(move |record, row| Ok(encoder.encode(record, row)?)))
    }

    fn commit(&self, checkpoint: u64, prepared: Vec<Rows>) -> Result<(), ConnectorError> {
        self.started()?.1.commit(checkpoint, prepared)
    }

    fn close(&self) {
        self.started.get().inspect(|(_, output)| output.close());
    }
}
