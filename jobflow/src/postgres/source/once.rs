//! Reading a query once.
//!
//! Its snapshot does not outlive a connection. To go on, it is run again, and must begin with the
//! rows that have been given. All that it gives is then the result of that one run.

use super::Query;
use super::feed::{Feed, Lines, News};
use super::position::Prefix;
use crate::connector::ConnectorError;
use crate::postgres::link::Link;

pub(super) fn read(
    query: &Query,
    link: &Link,
    given: &mut Prefix,
    feed: &Feed,
) -> Result<(), ConnectorError> {
    let mut lines = rest_of(query, link, given)?;
    while let Some(rows) = lines.next(u64::MAX)? {
        rows.iter().for_each(|line| given.advance(line));
        feed.send(News::Rows(rows))?;
    }
    feed.send(News::Complete)
}

pub(super) fn verify(query: &Query, link: &Link, given: &Prefix) -> Result<(), ConnectorError> {
    match given.rows {
        0 => Ok(()),
        _ => rest_of(query, link, given).map(drop),
    }
}

fn rest_of<'a>(query: &Query, link: &'a Link, given: &Prefix) -> Result<Lines<'a>, ConnectorError> {
    let (mut lines, mut found) = (Lines::of(link, &query.text)?, Prefix::new(given.query));
    while found.rows < given.rows
        && let Some(rows) = lines.next(given.rows - found.rows)?
    {
        rows.iter().for_each(|line| found.advance(line));
    }
    if found != *given {
        let reason = format!(
            "{}: the query was interrupted after {} rows, and no longer begins with those; start \
             anew with `--fresh`, and give it an `ORDER BY` or use `poll_by` if its rows change",
            link.server, given.rows
        );
        return Err(ConnectorError::Lasting(reason.into()));
    }
    Ok(lines)
}
