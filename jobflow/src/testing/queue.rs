//! The source that stands in for a real one. Its input outlives the tasks, and can be read again.

use std::sync::{Arc, Mutex, MutexGuard};

use serde::{Deserialize, Serialize};

use crate::connector::{ConnectorError, Emitter, Reader, Source, Status, Subtask};
use crate::record::{Record, codec};
use crate::sync::lock;

/// All that a test has given to one split.
pub(super) struct Queue<T>(Mutex<Vec<Item<T>>>);

enum Item<T> {
    /// The first reading gets the record itself, which may not survive the codec unchanged.
    Record(Option<T>, Result<Vec<u8>, String>),
    Watermark(i64),
    End,
}

impl<T: Record> Queue<T> {
    pub(super) fn new() -> Self {
        Queue(Mutex::default())
    }

    pub(super) fn add_record(&self, record: T) {
        let copy = codec::encode(&record).map_err(|error| error.to_string());
        self.items().push(Item::Record(Some(record), copy));
    }

    pub(super) fn add_watermark(&self, time: i64) {
        self.items().push(Item::Watermark(time));
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.items().last(), Some(Item::End))
    }

    fn items(&self) -> MutexGuard<'_, Vec<Item<T>>> {
        lock(&self.0)
    }
}

/// A queue of any type.
pub(super) trait AnyQueue {
    fn end(&self);
}

impl<T: Record> AnyQueue for Queue<T> {
    fn end(&self) {
        self.items().push(Item::End);
    }
}

pub(super) struct Queues<T> {
    pub(super) splits: Vec<Arc<Queue<T>>>,
    pub(super) is_bounded: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Position {
    split: usize,
    offset: usize,
}

impl<T: Record> Source for Queues<T> {
    type Record = T;
    type Split = Position;
    type Reader = Cursor<T>;

    fn describe(&self) -> String {
        "a test's input".to_owned()
    }

    fn is_bounded(&self) -> bool {
        self.is_bounded
    }

    fn splits(&self, _: usize) -> Result<Vec<Position>, ConnectorError> {
        let start = |split| Position { split, offset: 0 };
        Ok((0..self.splits.len()).map(start).collect())
    }

    fn open(&self, position: Position, _: &Subtask) -> Result<Cursor<T>, ConnectorError> {
        let queue = self.splits[position.split].clone();
        Ok(Cursor { queue, position })
    }
}

/// It wakes no one, as the host polls every task after each change to a queue.
pub(super) struct Cursor<T> {
    queue: Arc<Queue<T>>,
    position: Position,
}

impl<T: Record> Reader for Cursor<T> {
    type Record = T;
    type Split = Position;

    fn poll(&mut self, out: &mut Emitter<'_, T>) -> Result<Status, ConnectorError> {
        let mut items = self.queue.items();
        while out.room() > 0 {
            match items.get_mut(self.position.offset) {
                None => return Ok(Status::Pending),
                Some(Item::End) => return Ok(Status::Ended),
                Some(Item::Record(record, copy)) => out.push(match record.take() {
                    Some(record) => record,
                    None => codec::decode(&copy.clone()?)?,
                }),
                // A promise holds from the end of the poll, so nothing may follow it there.
                Some(Item::Watermark(time)) => {
                    out.promise(*time);
                    self.position.offset += 1;
                    break;
                }
            }
            self.position.offset += 1;
        }
        Ok(Status::Ready)
    }

    fn position(&self) -> Position {
        self.position
    }
}
