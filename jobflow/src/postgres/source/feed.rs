//! The thread that runs a query, through outages, and queues its rows for the reader.

use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use futures_util::{FutureExt, TryStreamExt};
use tokio_postgres::CopyOutStream;

use super::header::Header;
use super::polled::Growing;
use super::position::Position;
use super::{Query, once};
use crate::connector::{ConnectorError, Subtask};
use crate::postgres::link::{HangUp, Link};
use crate::secs;
use crate::shell::Directive;

/// Rows are queued in pieces of about this size at most.
const PIECE_BYTES: usize = 64 << 10;

const LONGEST_PAUSE: Duration = secs(2);

pub(super) enum News {
    /// What the next rows hold.
    Columns(Header, Option<Growing>),
    /// Each is a line of `COPY` without its line feed.
    Rows(Vec<Bytes>),
    /// The query, or a poll of it, has given all its rows.
    Complete,
    Failed(ConnectorError),
}

/// Its calls fail with `Closed` once the reader is gone.
pub(super) struct Feed {
    pub(super) news: Sender<News>,
    /// Nothing is sent here. It is disconnected with the reader.
    pub(super) reader: Receiver<()>,
    pub(super) hang_up: HangUp,
    pub(super) subtask: Subtask,
}

impl Feed {
    pub(super) fn run(&self, query: &Query, mut position: Position) {
        let mut attempts = 0;
        let error = loop {
            match self.read(query, &mut position, &mut attempts) {
                Ok(()) => return,
                Err(ConnectorError::Unavailable(reason)) => self.subtask.report_outage(&reason),
                Err(error) => break error,
            }
            attempts += 1;
            let pause = Directive::Wait
                .pause_after(attempts)
                .unwrap_or(LONGEST_PAUSE);
            if self.pause(pause.min(LONGEST_PAUSE)).is_err() {
                return;
            }
        };
        // If nobody takes it, the flow is over.
        let _ = self.send(News::Failed(error));
    }

    /// Reads on one connection. `position` is after the last row that has been queued.
    fn read(
        &self,
        query: &Query,
        position: &mut Position,
        attempts: &mut u32,
    ) -> Result<(), ConnectorError> {
        let link = query.connect(&self.hang_up)?;
        let (header, polled) = query.examine(&link)?;
        self.subtask.end_outage();
        *attempts = 0;
        self.send(News::Columns(header, polled.as_ref().map(|it| it.growing)))?;
        match (position, polled) {
            (Position::Once(prefix), _) => once::read(query, &link, prefix, self),
            (Position::Polled(cursor), Some(polled)) => polled.follow(&link, cursor, self),
            (Position::Polled(_), None) => Err("the query is not polled".into()),
        }
    }

    pub(super) fn send(&self, news: News) -> Result<(), ConnectorError> {
        self.news.send(news).map_err(|_| ConnectorError::Closed)?;
        self.subtask.waker.wake_by_ref();
        Ok(())
    }

    pub(super) fn pause(&self, length: Duration) -> Result<(), ConnectorError> {
        match self.reader.recv_timeout(length) {
            Err(RecvTimeoutError::Timeout) => Ok(()),
            _ => Err(ConnectorError::Closed),
        }
    }
}

/// The rows of a query. The server sends them no faster than they are taken.
pub(super) struct Lines<'a> {
    link: &'a Link,
    /// `None` after the last.
    stream: Option<Pin<Box<CopyOutStream>>>,
}

impl<'a> Lines<'a> {
    pub(super) fn of(link: &'a Link, query: &str) -> Result<Self, ConnectorError> {
        let stream = link.wait(link.client.copy_out(&format!("COPY {query} TO STDOUT")))?;
        let stream = Some(Box::pin(stream));
        Ok(Lines { link, stream })
    }

    /// Waits for a row, and gives with it those that have arrived, up to `most`.
    pub(super) fn next(&mut self, most: u64) -> Result<Option<Vec<Bytes>>, ConnectorError> {
        let Some(mut stream) = self.stream.take() else {
            return Ok(None);
        };
        let (mut lines, mut bytes) = (Vec::new(), 0);
        let has_more = self.link.wait(async {
            let mut next = stream.try_next().await?;
            while let Some(mut line) = next {
                bytes += line.len();
                line.truncate(line.len().saturating_sub(1));
                lines.push(line);
                let has_room = bytes < PIECE_BYTES && (lines.len() as u64) < most;
                match has_room.then(|| stream.try_next().now_or_never()).flatten() {
                    Some(arrived) => next = arrived?,
                    None => return Ok(true),
                }
            }
            Ok(false)
        })?;
        self.stream = has_more.then_some(stream);
        Ok((!lines.is_empty()).then_some(lines))
    }
}
