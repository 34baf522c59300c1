//! A session that comes and goes, and what its transaction holds.

use std::sync::Arc;

use super::rows::Framed;
use super::{Destination, Rows, Session, Written};
use crate::Failure;
use crate::connector::{ConnectorError, SinkStart};

/// A session gets about this much in one call.
pub(super) const WRITE_BYTES: usize = 2 << 20;

pub(super) struct Link<D: Destination> {
    destination: Arc<D>,
    key: Option<String>,
    session: Option<D::Session>,
    /// Whether the open transaction holds all rows since the last commit. If not, none is open.
    is_whole: bool,
    /// The number that this link last stored, or tried to.
    committed: u64,
}

impl<D: Destination> Link<D> {
    pub(super) fn new(destination: Arc<D>, key: Option<String>) -> Self {
        Link {
            destination,
            key,
            session: None,
            is_whole: false,
            committed: 0,
        }
    }

    fn has_transactions(&self) -> bool {
        self.key.is_some()
    }

    /// Brings the destination to the checkpoint that the flow goes on from.
    pub(super) fn recover(
        &mut self,
        start: &SinkStart,
        prepared: &[Rows],
    ) -> Result<(), ConnectorError> {
        let refuse = |reason: &str| Err(ConnectorError::Lasting(reason.into()));
        let checkpoint = start.checkpoint.unwrap_or(0);
        let mut session = self.destination.connect(self.key.as_deref())?;
        let is_missing = match session.last_commit()?.filter(|_| !start.is_new) {
            Some(last) if last > checkpoint && !start.overwrite => {
                return refuse(
                    "output has been committed there after the checkpoint that this run goes on \
                     from; pass `--overwrite` to write it again",
                );
            }
            Some(last) => last < checkpoint,
            // A savepoint's rows belong to the destination that it had.
            None if start.is_savepoint => false,
            None if prepared.is_empty() || start.overwrite => true,
            None => {
                return refuse(
                    "the destination has no note of this run's commits, so it is not known whether \
                     the last checkpoint's output is there; give the run the destination that it \
                     had, or pass `--overwrite` to write that output, perhaps again",
                );
            }
        };
        if is_missing {
            write_again(&mut session, prepared)?;
        }
        session.commit(checkpoint)?;
        (self.session, self.committed) = (Some(session), checkpoint);
        Ok(())
    }

    /// Adds rows to the transaction, which has had `earlier`. Those that are rejected go to `rejected`,
    /// which has a place for each row, and are left out if the call is repeated.
    pub(super) fn write(
        &mut self,
        earlier: &Rows,
        rows: &[&[u8]],
        rejected: &mut [Option<Failure>],
    ) -> Result<(), ConnectorError> {
        let mut session = self.take_session()?;
        loop {
            if !std::mem::take(&mut self.is_whole) {
                write_again(&mut session, std::slice::from_ref(earlier))?;
            }
            let places: Vec<usize> = (0..rows.len())
                .filter(|&at| rejected[at].is_none())
                .collect();
            let written = match places.len() {
                0 => Written::Rejected(Vec::new()),
                all if all == rows.len() => session.write(rows)?,
                _ => session.write(&places.iter().map(|&at| rows[at]).collect::<Vec<_>>())?,
            };
            self.is_whole = matches!(written, Written::Rejected(_));
            let (Written::Rejected(failures) | Written::Spoiled(failures)) = written;
            if failures.is_empty() && !self.is_whole {
                return Err(undone());
            }
            for (at, failure) in failures {
                rejected[places[at]] = Some(failure);
            }
            if self.is_whole {
                self.session = Some(session);
                return Ok(());
            }
            session.roll_back()?;
        }
    }

    /// It is safe to repeat.
    pub(super) fn commit(
        &mut self,
        checkpoint: u64,
        prepared: &[Rows],
    ) -> Result<(), ConnectorError> {
        let mut session = self.take_session()?;
        let was_tried = std::mem::replace(&mut self.committed, checkpoint) == checkpoint;
        if !was_tried || session.last_commit()? != Some(checkpoint) {
            if !std::mem::take(&mut self.is_whole) {
                write_again(&mut session, prepared)?;
            }
            session.commit(checkpoint)?;
        }
        self.session = Some(session);
        Ok(())
    }

    /// Rolls back a transaction that keeps others waiting, or that has nothing to commit.
    pub(super) fn rest(&mut self, is_empty: bool) {
        if self.is_whole
            && self.has_transactions()
            && let Some(session) = &mut self.session
        {
            let mut yields = || -> Result<bool, ConnectorError> {
                let yields = is_empty || session.is_in_the_way()?;
                (yields.then(|| session.roll_back()).transpose()).map(|_| yields)
            };
            let outcome = yields();
            self.is_whole = matches!(outcome, Ok(false));
            // The next call that needs a session meets the error again, if it lasts.
            self.session.take_if(|_| outcome.is_err());
        }
    }

    /// The caller puts it back, unless a call has failed.
    fn take_session(&mut self) -> Result<D::Session, ConnectorError> {
        if let Some(session) = self.session.take() {
            return Ok(session);
        }
        self.is_whole = false;
        let mut session = self.destination.connect(self.key.as_deref())?;
        if self.has_transactions() && session.last_commit()? > Some(self.committed) {
            let reason = "another run has taken over this sink's output, as from a savepoint";
            return Err(ConnectorError::Lasting(reason.into()));
        }
        Ok(session)
    }
}

/// Writes rows that the server has accepted before. They have had their outcome, so it is too late
/// for a dead letter.
fn write_again(session: &mut impl Session, rows: &[Rows]) -> Result<(), ConnectorError> {
    let rows = rows
        .iter()
        .map(Rows::unpack)
        .collect::<Result<Vec<_>, _>>()?;
    let mut rows = rows.iter().flat_map(Framed::iter).peekable();
    while rows.peek().is_some() {
        let (mut run, mut bytes) = (Vec::new(), 0);
        while let Some(row) = rows.next_if(|_| bytes < WRITE_BYTES) {
            bytes += row.len() + 1;
            run.push(row);
        }
        let written = session.write(&run)?;
        let (Written::Rejected(failures) | Written::Spoiled(failures)) = &written;
        if let Some((_, failure)) = failures.first() {
            return Err(format!(
                "the server now rejects a record that it accepted before its transaction was lost: \
                 {}; once it accepts that again, the flow goes on with nothing lost",
                failure.error()
            )
            .into());
        }
        if matches!(written, Written::Spoiled(_)) {
            return Err(undone());
        }
    }
    Ok(())
}

fn undone() -> ConnectorError {
    ConnectorError::Unavailable("the server has undone the transaction".into())
}
