//! The options of a source.

use std::time::Duration;

use crate::kafka::Kafka;
use crate::{EventTime, Record};

#[derive(Clone)]
pub(super) struct Options {
    pub(super) is_pattern: bool,
    pub(super) group: Option<String>,
    pub(super) start: Start,
    pub(super) end: Option<End>,
    pub(super) skips_gaps: bool,
    pub(super) discover_every: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Earliest,
    Latest,
    Committed,
    Time(i64),
}

#[derive(Clone, Copy)]
pub(super) enum End {
    Latest,
    Time(i64),
}

impl Default for Options {
    fn default() -> Self {
        Options {
            is_pattern: false,
            group: None,
            start: Start::Earliest,
            end: None,
            skips_gaps: false,
            discover_every: Duration::from_secs(5),
        }
    }
}

/// Options of a source. Where it starts matters only to a flow with no checkpoint to go on from.
impl<T: Record> Kafka<T> {
    /// Reads this topic too.
    pub fn and_topic(mut self, topic: impl Into<String>) -> Self {
        self.place.topics.push(topic.into());
        self.only_as_source("and_topic")
    }

    /// Takes each topic's name as a regular expression, and reads all topics that one matches in
    /// full, also those that are created later.
    pub fn by_pattern(mut self) -> Self {
        self.reading.options.is_pattern = true;
        self.only_as_source("by_pattern")
    }

    /// Commits each checkpoint's offsets to this consumer group, for tools that show lag. The source
    /// does not join it, and reads every partition.
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.reading.options.group = Some(group.into());
        self.only_as_source("group")
    }

    /// Starts after the messages that are there.
    pub fn start_at_latest(mut self) -> Self {
        self.reading.options.start = Start::Latest;
        self.only_as_source("start_at_latest")
    }

    /// Starts at the offsets of the [`group`](Self::group), or at the earliest where it has none.
    pub fn start_at_committed(mut self) -> Self {
        self.reading.options.start = Start::Committed;
        self.only_as_source("start_at_committed")
    }

    /// Starts each partition at its first message with this timestamp or a later one.
    pub fn start_at_time(mut self, time: impl EventTime) -> Self {
        self.reading.options.start = Start::Time(time.epoch_millis());
        self.only_as_source("start_at_time")
    }

    /// Ends after the messages that are there when the flow first starts. The source is then bounded.
    pub fn end_at_latest(mut self) -> Self {
        self.reading.options.end = Some(End::Latest);
        self.only_as_source("end_at_latest")
    }

    /// Ends each partition before its first message with this timestamp or a later one. The time must
    /// have passed. The source is then bounded.
    pub fn end_at_time(mut self, time: impl EventTime) -> Self {
        self.reading.options.end = Some(End::Time(time.epoch_millis()));
        self.only_as_source("end_at_time")
    }

    /// Goes on past messages that Kafka deleted before they were read, and leaves a dead letter that
    /// names them. By default the flow fails.
    pub fn skip_gaps(mut self) -> Self {
        self.reading.options.skips_gaps = true;
        self.only_as_source("skip_gaps")
    }

    /// How often to look for new partitions and topics, by default every 5 seconds.
    pub fn discover_every(mut self, interval: Duration) -> Self {
        self.reading.options.discover_every = interval.max(Duration::from_millis(10));
        self.only_as_source("discover_every")
    }
}
