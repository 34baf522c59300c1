//! What a checkpoint keeps of a source.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::connector::ConnectorError;
use crate::kafka::cluster::{Listing, Partition};
use crate::kafka::lasting;

/// A split of [`Kafka`](crate::Kafka).
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Split(pub(super) Part);

/// The names carry the format's version.
#[derive(Serialize, Deserialize)]
pub(super) enum Part {
    #[serde(rename = "partition_v1")]
    Partition(Cursor),
    #[serde(rename = "scout_v1")]
    Scout(Scout),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub(super) partition: Partition,
    pub(super) topic_id: [i64; 2],
    /// The offset to read next. `None` is whichever is the earliest by then.
    pub(super) next: Option<i64>,
    /// The earliest at the start, from which progress is counted.
    pub(super) first: i64,
    /// The first offset that is not to be read.
    pub(super) end: Option<i64>,
}

/// One of `count` that share the finding of new partitions.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Scout {
    pub(super) index: usize,
    pub(super) count: usize,
    /// How many partitions of each topic it has seen.
    pub(super) seen: BTreeMap<String, i32>,
}

impl Split {
    pub(super) fn cursor(&self) -> Option<&Cursor> {
        match &self.0 {
            Part::Partition(cursor) => Some(cursor),
            Part::Scout(_) => None,
        }
    }
}

impl Cursor {
    pub(super) fn reached(&self) -> i64 {
        self.next.unwrap_or(self.first)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.end.is_some_and(|end| self.reached() >= end)
    }

    /// Refuses a topic that only has the name of the one that was being read.
    pub(super) fn check_topic(&self, listing: &Listing) -> Result<(), ConnectorError> {
        let topic = &self.partition.topic;
        match listing.get(topic) {
            Some(found) if found.has_replaced(self.topic_id) => Err(lasting(format!(
                "the topic {topic} has been deleted and created again, or is on another cluster, so \
                 offset {} of {} means nothing in it; to read the new topic, drop this source's state \
                 with `--drop-state`, or start anew with `--fresh`",
                self.reached(),
                self.partition
            ))),
            _ => Ok(()),
        }
    }

    /// What is wrong with going on in a partition that holds the offsets from `low` to before `high`.
    pub(super) fn gap(&self, low: i64, high: i64) -> Option<Gap> {
        let (partition, next) = (&self.partition, self.next?);
        if next < low {
            let last = self.end.map_or(low, |end| end.min(low)) - 1;
            let what = format!(
                "offsets {next} to {last} of {partition} were deleted before they were read"
            );
            Some(Gap::Deleted(what))
        } else if next > high {
            Some(Gap::Truncated(format!(
                "{partition} was read up to offset {next} and now ends at {high}, so Kafka has lost \
                 messages; to read it anew, drop this source's state with `--drop-state`"
            )))
        } else {
            None
        }
    }
}

pub(super) enum Gap {
    Deleted(String),
    Truncated(String),
}

impl Gap {
    /// What is skipped, if it may be.
    pub(super) fn skip(self, is_allowed: bool) -> Result<String, ConnectorError> {
        match self {
            Gap::Deleted(what) if is_allowed => Ok(what),
            Gap::Deleted(what) => Err(lasting(format!(
                "{what}; to go on without them, give the source `skip_gaps()`"
            ))),
            Gap::Truncated(what) => Err(lasting(what)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    #[test]
    fn stored_splits_of_version_1_are_read() {
        let cursor = |number, next, end| {
            let topic = "orders".to_owned();
            Split(Part::Partition(Cursor {
                partition: Partition { topic, number },
                topic_id: [i64::MIN, 77],
                next,
                first: 5,
                end,
            }))
        };
        let scout = Split(Part::Scout(Scout {
            index: 1,
            count: 2,
            seen: [("orders".to_owned(), 3)].into(),
        }));
        let splits = vec![
            cursor(0, Some(49), None),
            cursor(2, None, Some(1 << 40)),
            scout,
        ];
        fixtures::assert_holds("kafka-v1/splits.msgpack", &splits);
    }
}
