//! Reading one partition.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, bounded};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message, Offset};

use super::Decoder;
use super::feed::Tap;
use super::split::Cursor;
use super::survey::Survey;
use super::watch::Watch;
use crate::Record;
use crate::connector::{ConnectorError, Emitter, Locator, Origin, Status, Subtask};
use crate::kafka::cluster::{Listing, Partition};
use crate::kafka::lasting;

const BYTES_PER_POLL: usize = 1 << 20;

pub(super) struct PartitionReader<T> {
    cursor: Cursor,
    decoder: Decoder<T>,
    state: State,
    /// The earliest offset as last seen. Left to find it, the client would idle for half a second.
    earliest: i64,
    /// Where the partition ended when the flow started, until that is reached.
    backlog_end: Option<i64>,
    locator: Arc<dyn Locator>,
    edition: u64,
    subtask: Subtask,
    watch: Arc<Watch>,
}

enum State {
    Fetching {
        tap: Tap,
        /// Whether the last thing from the queue was the end of the partition.
        is_drained: bool,
    },
    /// The offset was refused. The answer is the earliest and the latest that there are.
    Asking(Receiver<Result<(i64, i64), ConnectorError>>),
    /// It has ended, or its topic is not among the source's. It keeps its position.
    Resting,
}

impl Locator for Partition {
    fn locate(&self, mark: u64) -> Origin {
        Origin {
            source: self.to_string(),
            line: None,
            offset: Some(mark),
        }
    }
}

impl<T: Record> PartitionReader<T> {
    pub(super) fn open(
        cursor: Cursor,
        decoder: Decoder<T>,
        watch: Arc<Watch>,
        subtask: &Subtask,
    ) -> Result<Self, ConnectorError> {
        let mut reader = PartitionReader {
            backlog_end: watch.survey.highs.get(&cursor.partition).copied(),
            locator: Arc::new(cursor.partition.clone()),
            state: State::Resting,
            earliest: cursor.first,
            edition: 0,
            subtask: subtask.clone(),
            cursor,
            decoder,
            watch,
        };
        if reader
            .watch
            .survey
            .listing
            .contains_key(&reader.cursor.partition.topic)
        {
            reader.fetch()?;
        }
        Ok(reader)
    }

    pub(super) fn poll(&mut self, out: &mut Emitter<'_, T>) -> Result<Status, ConnectorError> {
        let before = self.cursor.reached();
        if !self.cursor.has_ended()
            && let Some(listing) = self.watch.news(&mut self.edition)
        {
            self.heed(&listing, out)?;
        }
        let status = match &self.state {
            State::Fetching { .. } => self.read(out)?,
            State::Asking(answer) => match answer.try_recv() {
                Ok(answer) => self.cross_gap(answer?, out)?,
                Err(_) => Status::Pending,
            },
            State::Resting => Status::Pending,
        };
        if let Some(end) = self.cursor.end {
            out.advance((self.cursor.reached().min(end) - before).max(0) as usize);
        }
        if self.cursor.has_ended() {
            self.state = State::Resting;
            return Ok(Status::Ended);
        }
        Ok(status)
    }

    pub(super) fn has_caught_up(&self) -> bool {
        self.backlog_end
            .is_none_or(|end| self.cursor.reached() >= end)
    }

    /// It includes markers of transactions that follow the last message. Otherwise the group would
    /// always lag, and their deletion would look like a gap.
    pub(super) fn position(&self) -> Cursor {
        let mut cursor = self.cursor.clone();
        if let State::Fetching { tap, is_drained } = &self.state
            && *is_drained
        {
            cursor.next = cursor.next.max(tap.position());
        }
        cursor
    }

    fn fetch(&mut self) -> Result<(), ConnectorError> {
        if !self.cursor.has_ended() {
            let (feed, waker) = (self.watch.feed(&self.subtask)?, self.subtask.waker.clone());
            let offset = self.cursor.next.unwrap_or(self.earliest);
            self.state = State::Fetching {
                tap: feed.tap(&self.cursor.partition, offset, waker)?,
                is_drained: false,
            };
        }
        Ok(())
    }

    fn heed(&mut self, listing: &Listing, out: &mut Emitter<'_, T>) -> Result<(), ConnectorError> {
        self.cursor.check_topic(listing)?;
        let Survey {
            options, topics, ..
        } = &self.watch.survey;
        let topic = &self.cursor.partition.topic;
        if listing.contains_key(topic) {
            if matches!(self.state, State::Resting) {
                self.fetch()?;
            }
        } else if self.cursor.end.is_some() {
            return Err(self.watch.survey.cluster.no_topic(topic).into());
        } else if options.is_pattern || !topics.include(topic) {
            self.backlog_end = None;
            out.go_idle();
        }
        Ok(())
    }

    fn read(&mut self, out: &mut Emitter<'_, T>) -> Result<Status, ConnectorError> {
        let State::Fetching { tap, is_drained } = &mut self.state else {
            return Ok(Status::Pending);
        };
        let end = self.cursor.end.unwrap_or(i64::MAX);
        let mut bytes = 0;
        let error = loop {
            if out.room() == 0 || bytes > BYTES_PER_POLL || self.cursor.reached() >= end {
                return Ok(Status::Ready);
            }
            let message = match tap.queue.poll(Duration::ZERO) {
                Some(Ok(message)) => message,
                Some(Err(error)) => break error,
                None => return Ok(Status::Pending),
            };
            let offset = message.offset();
            if offset >= end {
                self.cursor.next = Some(end);
                continue;
            }
            if bytes == 0 {
                out.locate_with(self.locator.clone());
                *is_drained = false;
            }
            bytes += 1 + message.payload_len() + message.key_len();
            self.cursor.next = Some(offset + 1);
            match (&self.decoder, message.payload()) {
                (Decoder::Values(decode), Some(value)) => {
                    out.decode(offset as u64, value, &**decode)
                }
                (Decoder::Values(_), None) => out.pass_over(),
                (Decoder::Messages(decode), value) => {
                    out.decode(offset as u64, value.unwrap_or_default(), |_| {
                        decode(&message)
                    });
                }
            }
        };
        if let KafkaError::PartitionEOF(_) = error {
            tap.forget_positions();
            self.subtask.note_move();
            (*is_drained, self.backlog_end) = (true, None);
            // What is left before the end is markers, aborted, or compacted away.
            self.cursor.next = self.cursor.end.or(self.cursor.next);
        } else {
            self.settle(&error)?;
        }
        Ok(Status::Ready)
    }

    #[cold]
    fn settle(&mut self, error: &KafkaError) -> Result<(), ConnectorError> {
        let partition = self.cursor.partition.clone();
        match error.rdkafka_error_code() {
            Some(Code::AutoOffsetReset) => {
                self.cursor = self.position();
                let ((reply, answer), watch) = (bounded(1), self.watch.clone());
                self.state = State::Asking(answer);
                let cursor = self.cursor.clone();
                let ask = move || drop(reply.send(range_of(&watch.survey, &cursor)));
                Ok(self.subtask.run_aside(ask)?)
            }
            Some(Code::LogTruncation) => Err(lasting(format!(
                "Kafka has lost messages of {partition} that were read, before offset {}; to read it \
                 anew, drop this source's state with `--drop-state`",
                self.cursor.reached()
            ))),
            // The client tries again, and the watch reports what lasts.
            Some(
                Code::UnknownTopic
                | Code::UnknownPartition
                | Code::UnknownTopicOrPartition
                | Code::BrokerTransportFailure
                | Code::OperationTimedOut
                | Code::RequestTimedOut,
            ) => Ok(()),
            _ => {
                let (brokers, offset) = (&self.watch.survey.cluster.brokers, self.cursor.reached());
                Err(
                    format!("cannot read {partition} of {brokers} at offset {offset}: {error}")
                        .into(),
                )
            }
        }
    }

    #[cold]
    fn cross_gap(
        &mut self,
        (low, high): (i64, i64),
        out: &mut Emitter<'_, T>,
    ) -> Result<Status, ConnectorError> {
        if let Some(gap) = self.cursor.gap(low, high) {
            let what = gap.skip(self.watch.survey.options.skips_gaps)?;
            out.reject_request(&self.cursor.partition.to_string(), &what.into());
            self.cursor.next = Some(low);
        }
        self.earliest = low;
        self.fetch()?;
        Ok(Status::Ready)
    }
}

/// The earliest offset and the end, after making sure that the topic is still the same.
fn range_of(survey: &Survey, cursor: &Cursor) -> Result<(i64, i64), ConnectorError> {
    let (cluster, partition) = (&survey.cluster, &cursor.partition);
    cursor.check_topic(&cluster.describe(std::slice::from_ref(&partition.topic))?)?;
    let offset = |at| cluster.offset_at(partition, at);
    Ok((offset(Offset::Beginning)?, offset(Offset::End)?))
}
