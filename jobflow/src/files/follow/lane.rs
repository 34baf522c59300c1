//! The split of one open file. It decodes what its [`Tail`] sends, and moves the log's bookmark.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use memchr::memchr;

use super::bookmark::{SAMPLE_BYTES, Sample, remember};
use super::identity::{Patience, Stage};
use super::table::{Key, Log, LooseEnd, Table};
use super::tail::{Ending, Message, Opening, Tail};
use super::{Follow, Part};
use crate::connector::{ConnectorError, Emitter, Locator, Status, Subtask};
use crate::files::read::feed::Feed;
use crate::files::read::records::{ByLine, Records};
use crate::files::{Format, Options};
use crate::sync::lock;
use crate::time::secs;

/// How soon a file that the system would not read is tried again.
const RETRY_PAUSE: Duration = secs(1);

pub(super) struct Lane<F: Format> {
    key: Key,
    name: String,
    locator: Arc<dyn Locator>,
    options: Options<F>,
    patience: Patience,
    table: Arc<Mutex<Table>>,
    subtask: Subtask,
    has_had_its_turn: bool,
    retry_at: Option<Instant>,
    feed: Option<Feed<Message<F::Decoder>>>,
    opening: Option<Box<Opening<F::Decoder>>>,
    records: Option<Records>,
}

impl<F: Format> Lane<F> {
    pub(super) fn new(source: &Follow<F>, key: Key, name: String, subtask: &Subtask) -> Self {
        Lane {
            key,
            locator: Arc::new(ByLine(name.clone())),
            name,
            options: source.options.clone(),
            patience: source.patience,
            table: source.table.clone(),
            subtask: subtask.clone(),
            has_had_its_turn: false,
            retry_at: None,
            feed: None,
            opening: None,
            records: None,
        }
    }

    pub(super) fn position(&self) -> Part {
        Part::Lane(self.key, self.name.clone())
    }

    pub(super) fn poll(
        &mut self,
        out: &mut Emitter<'_, F::Record>,
    ) -> Result<Status, ConnectorError> {
        if self.records.is_some() {
            self.emit(out);
            return Ok(Status::Ready);
        }
        let (now, _) = out.now();
        if let Some(time) = self.retry_at.filter(|time| *time > now) {
            return Ok(Status::PendingUntil(time));
        }
        let feed = match self.feed.take() {
            Some(feed) => feed,
            None => self.spawn()?,
        };
        let feed = self.feed.insert(feed);
        self.has_had_its_turn = self.has_had_its_turn
            || out.is_side_by_side()
            || lock(&self.table).has_caught_up(Some(self.key));
        if !self.has_had_its_turn {
            return Ok(Status::Pending);
        }
        let Some(message) = feed.next()? else {
            return Ok(Status::Pending);
        };
        if self.retry_at.is_some() && !matches!(message, Message::End(Err(_))) {
            self.retry_at = None;
            self.subtask.end_outage();
        }
        match message {
            Message::Opened(opening) => self.opening = Some(opening),
            Message::Chunk(chunk) => self.records = Some(Records::new(chunk)),
            Message::Reached(offset) => self.update(|log| log.reached = offset),
            Message::End(Ok(ending)) => return Ok(self.close(ending, out)),
            Message::End(Err(error)) => {
                let reason = format!("cannot read {}: {error}", self.name);
                self.subtask.report_outage(reason);
                lock(&self.table).let_others_pass(self.key);
                (self.feed, self.retry_at) = (None, Some(now + RETRY_PAUSE));
            }
        }
        Ok(Status::Ready)
    }

    fn spawn(&self) -> io::Result<Feed<Message<F::Decoder>>> {
        let log = lock(&self.table).logs.get(&self.key).cloned();
        let tail = Tail {
            log: log.ok_or_else(|| io::Error::other("a file is open and not on record"))?,
            options: self.options.clone(),
            patience: self.patience,
            table: self.table.clone(),
        };
        Feed::spawn(&self.subtask.waker, move |outbox| {
            outbox.send(Message::End(tail.run(outbox)))
        })
    }

    fn emit(&mut self, out: &mut Emitter<'_, F::Record>) {
        let (Some(records), Some(opening)) = (&mut self.records, &mut self.opening) else {
            return;
        };
        let before = records.passed().1.len();
        out.locate_with(self.locator.clone());
        records.emit(&mut opening.layout, out);
        let ((offset, passed), place) = (records.passed(), records.place());
        if passed.len() == before {
            return;
        }
        remember(&mut opening.recent, &passed[before..]);
        let end = offset + passed.len() as u64;
        let last = Sample::new(end - opening.recent.len() as u64, &opening.recent);
        // Only the start of a line that is too long is at hand.
        if end != place.offset {
            opening.recent.clear();
        }
        let mut table = lock(&self.table);
        table.note_header(opening.header);
        if let Some(log) = table.logs.get_mut(&self.key) {
            (log.bookmark.place, log.bookmark.last) = (place, last);
            log.bookmark.first.get_or_insert_with(|| {
                let start = &passed[..passed.len().min(SAMPLE_BYTES)];
                let ending = memchr(opening.layout.framing.newline, start);
                Sample::new(offset, &start[..ending.map_or(start.len(), |at| at + 1)])
            });
            (log.closed, log.loose_end) = (None, None);
            if opening.is_plain {
                log.reached = place.offset;
            }
        }
        self.records.take_if(|records| records.is_done());
    }

    fn close(&self, ending: Ending, out: &mut Emitter<'_, F::Record>) -> Status {
        let mut table = lock(&self.table);
        table.open.retain(|(key, _)| *key != self.key);
        let Some(log) = table.logs.get_mut(&self.key) else {
            return Status::Withdrawn;
        };
        let was_reported = matches!(log.loose_end, Some(LooseEnd::Reported));
        match ending {
            Ending::Moved => {}
            Ending::Overwritten => log.is_overwritten = true,
            Ending::Closed {
                length,
                at,
                loose_end,
            } => {
                (log.length, log.closed, log.loose_end) = (length, at, loose_end);
                log.listed = at.map_or(log.listed, |(stamp, _)| stamp);
            }
            Ending::Unfit(stamp, reason) => {
                log.closed = Some((stamp, Stage::Finished));
                log.loose_end = Some(LooseEnd::Reported);
                if !was_reported {
                    let message = format!(
                        "cannot read {}: {reason}. It is tried again when it changes",
                        self.name
                    );
                    drop(table);
                    out.reject_request(&self.name, &message.into());
                }
            }
        }
        Status::Withdrawn
    }

    fn update(&self, change: impl FnOnce(&mut Log)) {
        lock(&self.table).logs.get_mut(&self.key).map(change);
    }
}
