//! Waiting for transactions that may yet commit a row below the highest value that a poll has seen.
//!
//! A row gets its value within its transaction. So any with a lower value is in a transaction that
//! was open when the highest was seen, or has been committed.

use std::time::{Duration, Instant};

use super::feed::Feed;
use crate::connector::ConnectorError;
use crate::postgres::kind::{Base, Kind};
use crate::postgres::link::Link;
use crate::postgres::server::Purpose;
use crate::{millis, secs};

/// A wait that is longer is reported.
const USUAL_WAIT: Duration = secs(3);

/// Every transaction locks its own id. The server's own have no user, and those of a source only read.
const OPEN: &str = "SELECT DISTINCT virtualtransaction, pid \
    FROM pg_locks JOIN pg_stat_activity USING (pid) \
    WHERE datname = current_database() AND usesysid IS NOT NULL AND pid <> pg_backend_pid() \
        AND application_name <> $1 \
        AND CASE WHEN $2 THEN mode = 'RowExclusiveLock' ELSE locktype = 'virtualxid' END";

pub(super) struct Stragglers {
    /// To draw from a sequence is to write, but `now()` is fixed when a transaction begins.
    are_writers: bool,
    limit: Option<Duration>,
    is_standby: bool,
}

impl Stragglers {
    pub(super) fn new(
        link: &Link,
        column: Kind,
        limit: Option<Duration>,
    ) -> Result<Self, ConnectorError> {
        let is_standby = link.holds("pg_is_in_recovery()")?;
        if is_standby && limit.is_none() {
            return Err(link.server.refusal(
                "a standby cannot see open transactions, so a poll could miss their rows; \
                 poll the primary, or say with `wait_at_most` how long they may take",
            ));
        }
        Ok(Stragglers {
            are_writers: column.is(Base::Integer),
            limit,
            is_standby,
        })
    }

    pub(super) fn await_all(&self, link: &Link, feed: &Feed) -> Result<(), ConnectorError> {
        let (began, limit) = (Instant::now(), self.limit.unwrap_or(Duration::MAX));
        if self.is_standby {
            return feed.pause(limit);
        }
        let mut awaited = self.open(link)?;
        while let Some((_, process)) = awaited.first()
            && let waited = began.elapsed()
            && waited < limit
        {
            if waited > USUAL_WAIT {
                feed.subtask.report_outage(format!(
                    "{}: new rows wait for the open transaction of process {process}, which may \
                     add earlier ones; end it, or set `wait_at_most`",
                    link.server
                ));
            }
            feed.pause((waited / 4).clamp(millis(5), millis(500)))?;
            let open = self.open(link)?;
            awaited.retain(|transaction| open.contains(transaction));
        }
        feed.subtask.end_outage();
        Ok(())
    }

    fn open(&self, link: &Link) -> Result<Vec<(String, i32)>, ConnectorError> {
        let rows = link.query(
            OPEN,
            &[&Purpose::Read.application_name(), &self.are_writers],
        )?;
        let transactions = rows
            .iter()
            .map(|row| Ok((row.try_get(0)?, row.try_get(1)?)));
        transactions.collect()
    }
}
