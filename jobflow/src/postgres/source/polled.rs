//! Following a query by a column that grows.

use std::time::Duration;

use tokio_postgres::Column;

use super::Query;
use super::feed::{Feed, Lines, News};
use super::position::{Cursor, Given};
use super::stragglers::Stragglers;
use crate::connector::ConnectorError;
use crate::postgres::kind::{Base, Kind};
use crate::postgres::link::Link;
use crate::postgres::text::{NULL, constant, identifier, push_constant};

/// Up to this many rows with the highest value are read at each poll, to see if one has changed.
const FEW_TIES: usize = 1000;

const IS_UNIQUE: &str = "SELECT FROM pg_index WHERE indrelid = $1 AND indkey[0] = $2 \
    AND indisunique AND indnkeyatts = 1 AND indpred IS NULL";

/// The column that grows.
#[derive(Clone, Copy)]
pub(super) struct Growing {
    index: usize,
    kind: Kind,
}

impl Growing {
    /// A row's cell in it, unless that is NULL. Equal values have the same text.
    pub(super) fn value(self, line: &[u8]) -> Option<&str> {
        let cell = line.split(|&byte| byte == b'\t').nth(self.index)?;
        let cell = str::from_utf8(cell).ok().filter(|&cell| cell != NULL)?;
        Some(match self.kind.is(Base::Numeric) && cell.contains('.') {
            true => cell.trim_end_matches('0').trim_end_matches('.'),
            false => cell,
        })
    }
}

pub(super) struct Polled {
    pub(super) growing: Growing,
    /// Quoted.
    column: String,
    /// Up to and including `WHERE`, which the column follows.
    from: String,
    /// A row that has been given is then never given again, even if it changes.
    is_unique: bool,
    pause: Duration,
    stragglers: Stragglers,
}

impl Polled {
    pub(super) fn new(
        query: &Query,
        link: &Link,
        columns: &[Column],
        name: &str,
        pause: Duration,
    ) -> Result<Self, ConnectorError> {
        let Some(index) = columns.iter().position(|column| column.name() == name) else {
            let reason = format!("the query has no column `{name}` to poll by; select it");
            return Err(link.server.refusal(&reason));
        };
        let (found, column) = (&columns[index], identifier(name));
        let kind = Kind::of(found.type_());
        let indexes = link.query(IS_UNIQUE, &[&found.table_oid(), &found.column_id()])?;
        Ok(Polled {
            growing: Growing { index, kind },
            from: format!("FROM {} query WHERE {column}", query.text),
            column,
            is_unique: !indexes.is_empty(),
            pause,
            stragglers: Stragglers::new(link, kind, query.longest_wait)?,
        })
    }

    pub(super) fn refuse_nulls(&self, link: &Link) -> Result<(), ConnectorError> {
        let Polled { column, from, .. } = self;
        match link.holds(&format!("EXISTS (SELECT {from} IS NULL)"))? {
            false => Ok(()),
            true => Err(link.server.refusal(&format!(
                "some rows have NULL in {column}, by which the query is polled; \
                 leave them out with `WHERE`, or give them a value with `coalesce`"
            ))),
        }
    }

    /// Ends only with an error.
    pub(super) fn follow(
        &self,
        link: &Link,
        cursor: &mut Cursor,
        feed: &Feed,
    ) -> Result<(), ConnectorError> {
        let mut is_first = true;
        loop {
            if let Some(range) = self.unread(link, cursor, is_first, feed)? {
                self.read(link, &range, Given::of(&cursor.ties), cursor, feed)?;
            }
            self.read(link, "IS NULL", Given::of(&cursor.nulls), cursor, feed)?;
            if std::mem::take(&mut is_first) {
                feed.send(News::Complete)?;
            }
            feed.pause(self.pause)?;
        }
    }

    /// The condition on the column for rows that may be new, and before which no more can come.
    fn unread(
        &self,
        link: &Link,
        cursor: &Cursor,
        is_first: bool,
        feed: &Feed,
    ) -> Result<Option<String>, ConnectorError> {
        let Polled { column, from, .. } = self;
        let last = cursor.last.as_deref().map(|cell| {
            let mut last = String::new();
            push_constant(&mut last, cell);
            last
        });
        let above = (last.as_ref()).map_or("IS NOT NULL".to_owned(), |last| format!("> {last}"));
        let highest = format!("SELECT {column} {from} {above} ORDER BY 1 DESC LIMIT 1");
        let highest = link.text(&highest)?.as_deref().map(constant);
        if highest.is_some() {
            self.stragglers.await_all(link, feed)?;
        }
        let Some(last) = last else {
            return Ok(highest.map(|highest| format!("<= {highest}")));
        };
        let ties = cursor.ties.len();
        let goes_by_count = self.is_unique || (ties > FEW_TIES && highest.is_none() && !is_first);
        let has_no_more = format!("count(*) <= {ties} {from} = {last}");
        let is_past_ties = goes_by_count && link.holds(&has_no_more)?;
        Ok(match (highest, is_past_ties) {
            (None, true) => None,
            (None, false) => Some(format!("= {last}")),
            (Some(highest), true) => Some(format!("> {last} AND {column} <= {highest}")),
            (Some(highest), false) => Some(format!("BETWEEN {last} AND {highest}")),
        })
    }

    fn read(
        &self,
        link: &Link,
        condition: &str,
        mut given: Given,
        cursor: &mut Cursor,
        feed: &Feed,
    ) -> Result<(), ConnectorError> {
        let Polled { column, from, .. } = self;
        let query = format!("(SELECT * {from} {condition} ORDER BY {column})");
        let mut lines = Lines::of(link, &query)?;
        while let Some(mut rows) = lines.next(u64::MAX)? {
            rows.retain(|line| !given.take(line));
            (rows.iter()).for_each(|line| cursor.advance(self.growing.value(line), line));
            if !rows.is_empty() {
                feed.send(News::Rows(rows))?;
            }
        }
        Ok(())
    }
}
