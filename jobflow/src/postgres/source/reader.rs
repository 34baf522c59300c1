//! The subtask's side: it decodes the queued rows, and keeps the position.

use std::marker::PhantomData;
use std::sync::Arc;
use std::{thread, vec};

use bytes::Bytes;
use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded};

use super::Query;
use super::feed::{Feed, News};
use super::header::Header;
use super::polled::Growing;
use super::position::Position;
use crate::Record;
use crate::connector::{ConnectorError, Emitter, Locator, Origin, Reader, Status, Subtask};
use crate::postgres::link::HangUp;
use crate::postgres::server::describe;

/// How many pieces the feed may be ahead.
const QUEUED: usize = 32;

const BYTES_PER_POLL: usize = 1 << 20;

/// Reads a [`PostgresQuery`](super::PostgresQuery).
pub struct QueryReader<T> {
    news: Receiver<News>,
    _presence: Sender<()>,
    hang_up: HangUp,
    place: Arc<Place>,
    position: Position,
    header: Header,
    growing: Option<Growing>,
    rows: vec::IntoIter<Bytes>,
    /// The header's line and then the row's, which is what a letter keeps.
    letter: Vec<u8>,
    header_bytes: usize,
    has_caught_up: bool,
    record: PhantomData<fn() -> T>,
}

/// A mark is a row's number from 1, or 0 in a polled query, whose rows have none.
struct Place(String);

impl Locator for Place {
    fn locate(&self, mark: u64) -> Origin {
        Origin {
            source: self.0.clone(),
            line: None,
            offset: mark.checked_sub(1),
        }
    }
}

impl<T: Record> QueryReader<T> {
    pub(super) fn start(
        query: Query,
        position: Position,
        subtask: &Subtask,
    ) -> Result<Self, ConnectorError> {
        let ((sender, news), (presence, reader)) = (bounded(QUEUED), bounded(0));
        let feed = Feed {
            news: sender,
            reader,
            hang_up: HangUp::default(),
            subtask: subtask.clone(),
        };
        let started = QueryReader {
            news,
            _presence: presence,
            hang_up: feed.hang_up.clone(),
            place: Arc::new(Place(describe(&query.url))),
            position: position.clone(),
            header: Header::default(),
            growing: None,
            rows: vec::IntoIter::default(),
            letter: Vec::new(),
            header_bytes: 0,
            has_caught_up: false,
            record: PhantomData,
        };
        let thread = thread::Builder::new().name("jobflow-query".to_owned());
        thread.spawn(move || feed.run(&query, position))?;
        Ok(started)
    }

    fn hand_over(&mut self, line: &[u8], out: &mut Emitter<'_, T>) {
        self.letter.truncate(self.header_bytes);
        self.letter.extend_from_slice(line);
        let mark = match &mut self.position {
            Position::Once(prefix) => {
                prefix.advance(line);
                prefix.rows
            }
            Position::Polled(cursor) => {
                let value = self.growing.and_then(|column| column.value(line));
                cursor.advance(value, line);
                if value.is_none() {
                    let reason = "the row has NULL in the column by which the query is polled";
                    return out.reject(0, &self.letter, reason.into());
                }
                0
            }
        };
        out.decode(mark, &self.letter, |_| self.header.decode(line));
    }
}

impl<T: Record> Reader for QueryReader<T> {
    type Record = T;
    type Split = Position;

    fn poll(&mut self, out: &mut Emitter<'_, T>) -> Result<Status, ConnectorError> {
        out.locate_with(self.place.clone());
        let mut bytes = 0;
        while out.room() > 0 && bytes < BYTES_PER_POLL {
            if let Some(line) = self.rows.next() {
                bytes += line.len();
                self.hand_over(&line, out);
                continue;
            }
            match self.news.try_recv() {
                Ok(News::Rows(rows)) => self.rows = rows.into_iter(),
                Ok(News::Columns(header, growing)) => {
                    self.letter = header.line()?;
                    self.header_bytes = self.letter.len();
                    (self.header, self.growing) = (header, growing);
                }
                Ok(News::Complete) => {
                    self.has_caught_up = true;
                    if let Position::Once(prefix) = &mut self.position {
                        prefix.has_ended = true;
                        return Ok(Status::Ended);
                    }
                }
                Ok(News::Failed(error)) => return Err(error),
                Err(TryRecvError::Empty) => return Ok(Status::Pending),
                Err(TryRecvError::Disconnected) => return Err("the query's thread is gone".into()),
            }
        }
        Ok(Status::Ready)
    }

    fn has_caught_up(&self) -> bool {
        self.has_caught_up
    }

    fn position(&self) -> Position {
        self.position.clone()
    }
}

impl<T> Drop for QueryReader<T> {
    fn drop(&mut self) {
        self.hang_up.ask();
    }
}
