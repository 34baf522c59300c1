//! Putting rows in within a transaction, and finding those that the server rejects.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt};
use tokio_postgres::Error;

use super::row::Row;
use super::statement::Statements;
use super::table::Table;
use crate::Failure;
use crate::connector::ConnectorError;
use crate::postgres::error::{explain, is_fault_of_row};
use crate::postgres::link::Link;

/// So few rows go in sooner by `INSERT`, which takes one round trip.
const FEW: usize = 16;

/// The server starts on a piece of a `COPY` while the next is being gathered.
const PIECE_BYTES: usize = 64 << 10;

/// The most rows that are tried one by one in a round trip.
const MOST_SINGLES: usize = 512;

/// How many subtransactions of a transaction the server tracks in memory.
const MOST_SUBTRANSACTIONS: usize = 64;

pub(super) type Rejected = Vec<(usize, Failure)>;

pub(super) struct Load<'a> {
    pub(super) link: &'a Link,
    pub(super) table: &'a Table,
}

impl Load<'_> {
    /// Puts in all the rows but those that it returns.
    pub(super) fn write(&self, rows: &[Row<'_>]) -> Result<Rejected, ConnectorError> {
        if self.all_or_none(rows)? {
            return Ok(Vec::new());
        }
        self.link.execute("SAVEPOINT search")?;
        let (mut rejected, subtransactions) = self.sift(rows)?;
        if subtransactions > MOST_SUBTRANSACTIONS {
            // Now that the good rows are known, one subtransaction will do for them.
            self.link.execute("ROLLBACK TO search")?;
            let is_good = |at: &usize| rejected.binary_search_by_key(at, |it| it.0).is_err();
            let places = Vec::from_iter((0..rows.len()).filter(is_good));
            let good = Vec::from_iter(places.iter().map(|&at| rows[at]));
            if !self.all_or_none(&good)? {
                let more = self.sift(&good)?.0.into_iter();
                rejected.extend(more.map(|(at, failure)| (places[at], failure)));
                rejected.sort_by_key(|it| it.0);
            }
        }
        self.link.execute("RELEASE search")?;
        Ok(rejected)
    }

    /// Goes through rows that have failed together, in strides that shrink at a failure and grow
    /// at a success. It also says how many subtransactions it has left behind.
    fn sift(&self, rows: &[Row<'_>]) -> Result<(Rejected, usize), ConnectorError> {
        let (mut rejected, mut subtransactions) = (Vec::new(), 0);
        let (mut done, mut stride, mut singles) = (0, rows.len() / 4, FEW);
        while done < rows.len() {
            let next = |count: usize| &rows[done..rows.len().min(done + count)];
            if stride <= FEW {
                let piece = next(singles);
                let found = self.one_by_one(piece)?;
                subtransactions += piece.len() - found.len();
                (stride, singles) = match found.len() * FEW > piece.len() {
                    true => (FEW, MOST_SINGLES.min(2 * singles)),
                    false => (2 * FEW, FEW),
                };
                rejected.extend(found.into_iter().map(|(at, why)| (done + at, why)));
                done += piece.len();
            } else if self.all_or_none(next(stride))? {
                subtransactions += 1;
                done += stride;
                stride += stride / 2;
            } else {
                stride = next(stride).len() / 4;
            }
        }
        Ok((rejected, subtransactions))
    }

    /// Whether they went in. If not, trying them one by one will show whose fault it is.
    fn all_or_none(&self, rows: &[Row<'_>]) -> Result<bool, ConnectorError> {
        let undo = || (self.link.execute("ROLLBACK TO piece; RELEASE piece")).map(|()| false);
        self.link.execute("SAVEPOINT piece")?;
        let mut pending = Vec::new();
        for alike in rows.chunk_by(|first, second| first.tags == second.tags) {
            let statements = Statements::like(&alike[0], self.table)?;
            if alike.len() <= FEW || !self.table.takes_copy || !self.table.key.is_empty() {
                pending.extend(statements.inserts(alike)?);
            } else if !self.all_pass(&std::mem::take(&mut pending))?
                || (self.link.attempt(self.copy(&statements.copy(), alike))?).is_err()
            {
                return undo();
            }
        }
        pending.push("RELEASE piece".to_owned());
        if self.all_pass(&pending)? {
            Ok(true)
        } else {
            undo()
        }
    }

    async fn copy(&self, statement: &str, rows: &[Row<'_>]) -> Result<u64, Error> {
        let mut copy = pin!(self.link.client.copy_in(statement).await?);
        let mut rows = rows.iter().peekable();
        while rows.peek().is_some() {
            let mut piece = Vec::with_capacity(PIECE_BYTES + PIECE_BYTES / 8);
            while let Some(row) = rows.next_if(|_| piece.len() < PIECE_BYTES) {
                piece.extend_from_slice(row.line);
            }
            copy.feed(Bytes::from(piece)).await?;
        }
        copy.finish().await
    }

    fn one_by_one(&self, rows: &[Row<'_>]) -> Result<Rejected, ConnectorError> {
        // A request ends at its first error, so each begins by undoing what the last has left.
        let mut requests = Vec::new();
        for row in rows {
            let insert = Statements::like(row, self.table)?
                .inserts(&[*row])?
                .concat();
            requests.push(format!(
                "ROLLBACK TO one; {insert} RELEASE one; SAVEPOINT one"
            ));
        }
        self.link.execute("SAVEPOINT one")?;
        let blame = |(at, error): (usize, Error)| match error.as_db_error() {
            Some(answer) if is_fault_of_row(answer) => {
                let reason = format!("{} (SQLSTATE {})", explain(&error), answer.code().code());
                Ok((at, reason.into()))
            }
            _ => Err(self.link.server.blame(&error)),
        };
        let rejected: Result<_, _> = self.errors_of(&requests)?.into_iter().map(blame).collect();
        self.link.execute("ROLLBACK TO one; RELEASE one")?;
        rejected
    }

    fn all_pass(&self, requests: &[String]) -> Result<bool, ConnectorError> {
        Ok(self.errors_of(requests)?.is_empty())
    }

    /// Sends them all before it waits for the first answer.
    fn errors_of(&self, requests: &[String]) -> Result<Vec<(usize, Error)>, ConnectorError> {
        self.link.wait(async {
            let (mut answers, mut errors) = (Vec::new(), Vec::new());
            for request in requests {
                answers.push(self.link.client.simple_query_raw(request).await?);
            }
            for (at, answer) in answers.into_iter().enumerate() {
                match answer.try_for_each(async |_| Ok(())).await {
                    Err(error) if self.link.server.is_outage(&error) => return Err(error),
                    Err(error) => errors.push((at, error)),
                    Ok(()) => {}
                }
            }
            Ok(errors)
        })
    }
}
