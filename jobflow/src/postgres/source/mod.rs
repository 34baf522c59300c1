//! A query as a source.

mod array;
mod cell;
mod feed;
mod header;
mod once;
mod polled;
mod position;
mod reader;
mod stragglers;

use std::marker::PhantomData;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::link::{HangUp, Link};
use super::server::{Purpose, Server, describe};
use crate::connector::{ConnectorError, DecodeAgain, Source, Subtask};
use crate::{Record, Secret};
use header::Header;
use polled::Polled;
use position::{Cursor, Position, Prefix};
use reader::QueryReader;

/// Values are written in full, as the decoder expects. A query may take as long as the flow does, and
/// gives unchanged rows in the same order each time.
const SETTINGS: &str = "SET default_transaction_read_only = on; SET statement_timeout = 0; \
    SET DateStyle = ISO; SET IntervalStyle = iso_8601; SET bytea_output = hex; \
    SET extra_float_digits = 3; SET synchronize_seqscans = off; \
    SET max_parallel_workers_per_gather = 0";

/// The source that [`Postgres::query`](super::Postgres::query) makes.
#[must_use = "a source does nothing until `env.source` is given it"]
pub struct PostgresQuery<T> {
    query: Query,
    record: PhantomData<fn() -> T>,
}

#[derive(Clone)]
struct Query {
    url: Secret,
    /// In parentheses.
    text: String,
    /// The column that grows, and the pause between polls.
    poll: Option<(String, Duration)>,
    /// How long a poll waits for open transactions.
    longest_wait: Option<Duration>,
}

impl<T> PostgresQuery<T> {
    pub(super) fn new(url: Secret, text: &str) -> Self {
        let query = Query {
            url,
            // The line break ends a comment.
            text: format!("({}\n)", text.trim().trim_end_matches(';')),
            poll: None,
            longest_wait: None,
        };
        let record = PhantomData;
        PostgresQuery { query, record }
    }

    /// Makes the source endless: it gives the rows in order of this column, and after each `pause`
    /// those that are new. The column must grow, as a sequence or the server's `now()` does.
    ///
    /// A row may be committed after one with a higher value. So that none is missed, a poll that
    /// finds new rows first waits for the transactions that are open.
    pub fn poll_by(mut self, column: impl Into<String>, pause: Duration) -> Self {
        self.query.poll = Some((column.into(), pause));
        self
    }

    /// Limits how long a poll waits for open transactions. The rows of one that takes longer may be
    /// missed. A standby cannot see them, so there each poll that finds rows waits this long.
    pub fn wait_at_most(mut self, limit: Duration) -> Self {
        self.query.longest_wait = Some(limit);
        self
    }
}

impl Query {
    fn connect(&self, hang_up: &HangUp) -> Result<Link, ConnectorError> {
        Link::open(&Server::new(&self.url, Purpose::Read)?, SETTINGS, hang_up)
    }

    /// Checks the query without running it.
    fn examine(&self, link: &Link) -> Result<(Header, Option<Polled>), ConnectorError> {
        let empty = format!("SELECT * FROM {} query LIMIT 0", self.text);
        let statement = link.wait(link.client.prepare(&empty))?;
        link.wait(link.client.execute(&statement, &[]))?;
        let polled = |(column, pause): &(String, Duration)| {
            Polled::new(self, link, statement.columns(), column, *pause)
        };
        let polled = self.poll.as_ref().map(polled).transpose()?;
        Ok((Header::of(statement.columns()), polled))
    }

    fn beginning(&self) -> Position {
        match &self.poll {
            None => Position::Once(Prefix::new(xxh3_64(self.text.as_bytes()))),
            Some((column, _)) => Position::Polled(Cursor::new(column)),
        }
    }
}

impl<T: Record> Source for PostgresQuery<T> {
    type Record = T;
    type Split = Position;
    type Reader = QueryReader<T>;

    fn describe(&self) -> String {
        let server = describe(&self.query.url);
        match &self.query.poll {
            None => format!("a query of {server}"),
            Some((column, _)) => format!("a query of {server}, polled by {column}"),
        }
    }

    fn is_bounded(&self) -> bool {
        self.query.poll.is_none()
    }

    fn max_parallelism(&self) -> usize {
        1
    }

    fn splits(&self, _: usize) -> Result<Vec<Position>, ConnectorError> {
        let link = self.query.connect(&HangUp::default())?;
        let (header, polled) = self.query.examine(&link)?;
        (header.fit::<T>()).map_err(|reason| link.server.refusal(&reason))?;
        polled.map(|it| it.refuse_nulls(&link)).transpose()?;
        Ok(vec![self.query.beginning()])
    }

    fn resume(&self, positions: &[Position]) -> Result<(), ConnectorError> {
        let [position] = positions else {
            return Err("it was another kind of source".into());
        };
        position.check_against(&self.query.beginning())?;
        if matches!(position, Position::Once(prefix) if prefix.has_ended) {
            return Ok(());
        }
        let link = self.query.connect(&HangUp::default())?;
        let (header, _) = self.query.examine(&link)?;
        (header.fit::<T>()).map_err(|reason| link.server.refusal(&reason))?;
        match position {
            Position::Once(prefix) => once::verify(&self.query, &link, prefix),
            Position::Polled(_) => Ok(()),
        }
    }

    fn open(&self, position: Position, subtask: &Subtask) -> Result<Self::Reader, ConnectorError> {
        QueryReader::start(self.query.clone(), position, subtask)
    }

    fn decode_again(&self, _: Vec<Position>) -> Option<DecodeAgain<'_, T>> {
        Some(Box::new(|letter, _| Header::decode_letter(letter)))
    }
}
