//! What the cluster holds when a flow starts, and where in it to begin.

use std::collections::BTreeMap;

use rdkafka::Offset;
use regex::RegexSet;

use super::options::{End, Options, Start};
use super::split::{Cursor, Part, Scout, Split};
use crate::connector::ConnectorError;
use crate::kafka::cluster::{Cluster, Listing, Offsets, Partition, offsets_in};
use crate::kafka::{Place, check_topic_name, lasting};

pub(super) struct Survey {
    pub(super) cluster: Cluster,
    pub(super) options: Options,
    pub(super) topics: Topics,
    pub(super) listing: Listing,
    partitions: Vec<Partition>,
    lows: Offsets,
    /// Short of any open transaction.
    pub(super) highs: Offsets,
    committed: Offsets,
}

pub(super) enum Topics {
    Named(Vec<String>),
    Matching(RegexSet),
}

impl Topics {
    fn new(place: &Place, is_pattern: bool) -> Result<Self, ConnectorError> {
        if is_pattern {
            let whole = place.topics.iter().map(|text| format!("^(?:{text})$"));
            let patterns = RegexSet::new(whole)
                .map_err(|error| lasting(format!("the pattern of topics is wrong: {error}")))?;
            return Ok(Topics::Matching(patterns));
        }
        let mut names = place.topics.clone();
        names.sort();
        names.dedup();
        names.iter().try_for_each(|name| check_topic_name(name))?;
        Ok(Topics::Named(names))
    }

    pub(super) fn include(&self, name: &str) -> bool {
        match self {
            Topics::Named(names) => names.iter().any(|found| found == name),
            // Kafka's own topics start so.
            Topics::Matching(patterns) => !name.starts_with("__") && patterns.is_match(name),
        }
    }

    pub(super) fn list(&self, cluster: &Cluster) -> Result<Listing, ConnectorError> {
        match self {
            Topics::Named(names) => cluster.describe(names),
            Topics::Matching(_) => {
                let mut names = cluster.topic_names()?;
                names.retain(|name| self.include(name));
                cluster.describe(&names)
            }
        }
    }

    /// One that is asked for by name and is not there.
    pub(super) fn missing_from(&self, listing: &Listing) -> Option<&String> {
        match self {
            Topics::Named(names) => names.iter().find(|name| !listing.contains_key(*name)),
            Topics::Matching(_) => None,
        }
    }
}

impl Survey {
    pub(super) fn take(place: &Place, options: &Options) -> Result<Self, ConnectorError> {
        if options.start == Start::Committed && options.group.is_none() {
            return Err(lasting("`start_at_committed` needs a `group`"));
        }
        if matches!(options.end, Some(End::Time(time)) if time > jiff::Timestamp::now().as_millisecond())
        {
            return Err(lasting("the time of `end_at_time` has not yet come"));
        }
        let topics = Topics::new(place, options.is_pattern)?;
        let cluster = Cluster::new(&place.brokers, options.group.as_deref(), &[])?;
        let listing = topics.list(&cluster)?;
        if let Some(name) = topics.missing_from(&listing) {
            return Err(cluster.no_topic(name).into());
        }
        let partitions = Vec::from_iter(listing.iter().flat_map(|(topic, info)| {
            (0..info.partitions).map(|number| Partition {
                topic: topic.clone(),
                number,
            })
        }));
        // Also when they are not needed, so that a group which is out of bounds is refused now.
        let committed = match options.group {
            Some(_) if !partitions.is_empty() => offsets_in(&cluster.committed(&partitions)?)?,
            _ => Offsets::new(),
        };
        Ok(Survey {
            lows: cluster.offsets_at(&partitions, Offset::Beginning)?,
            highs: cluster.offsets_at(&partitions, Offset::End)?,
            options: options.clone(),
            cluster,
            topics,
            listing,
            partitions,
            committed,
        })
    }

    /// The splits of a flow that starts with nothing.
    pub(super) fn splits(&self, parallelism: usize) -> Result<Vec<Split>, ConnectorError> {
        if self.listing.is_empty() {
            let brokers = &self.cluster.brokers;
            return Err(format!("no topic of {brokers} matches the pattern in full").into());
        }
        let starts = match self.options.start {
            Start::Earliest => Offsets::new(),
            Start::Latest => self.highs.clone(),
            Start::Committed => self.committed.clone(),
            Start::Time(time) => self.offsets_at(time)?,
        };
        let ends = match self.options.end {
            None => Offsets::new(),
            Some(End::Latest) => self.highs.clone(),
            Some(End::Time(time)) => self.offsets_at(time)?,
        };
        let mut splits = Vec::new();
        if self.options.end.is_none() {
            let seen = (self.listing.iter()).map(|(topic, info)| (topic.clone(), info.partitions));
            let (seen, count) = (BTreeMap::from_iter(seen), parallelism);
            splits.extend((0..count).map(|index| {
                let seen = seen.clone();
                Split(Part::Scout(Scout { index, count, seen }))
            }));
        }
        for partition in &self.partitions {
            let cursor = Cursor {
                partition: partition.clone(),
                topic_id: self.listing[&partition.topic].id,
                next: starts.get(partition).copied(),
                first: self.lows.get(partition).copied().unwrap_or(0),
                end: ends.get(partition).copied(),
            };
            self.check_cursor(&cursor)?;
            splits.push(Split(Part::Partition(cursor)));
        }
        Ok(splits)
    }

    /// Refuses positions that are not in these topics.
    pub(super) fn check(&self, positions: &[Split]) -> Result<(), ConnectorError> {
        let cursors = || positions.iter().filter_map(Split::cursor);
        let is_bounded = self.options.end.is_some();
        if cursors().any(|cursor| cursor.end.is_some() != is_bounded) {
            return Err(lasting("the Kafka source has gained or lost its end"));
        }
        // With no scouts, a topic that was added would never be read.
        if is_bounded && let Topics::Named(names) = &self.topics {
            let is_known = |name: &String| cursors().any(|each| each.partition.topic == *name);
            if !names.iter().all(is_known) {
                return Err(lasting("the Kafka source was reading other topics"));
            }
        }
        cursors().try_for_each(|cursor| self.check_cursor(cursor))
    }

    fn check_cursor(&self, cursor: &Cursor) -> Result<(), ConnectorError> {
        if cursor.has_ended() {
            return Ok(());
        }
        cursor.check_topic(&self.listing)?;
        // `highs` may be short of the real end, so an offset past that is left for the reader to find.
        match self.lows.get(&cursor.partition) {
            Some(&low) => match cursor.gap(low, i64::MAX) {
                Some(gap) => gap.skip(self.options.skips_gaps).map(drop),
                None => Ok(()),
            },
            None if cursor.end.is_some() => Err(lasting(format!(
                "{} was not read to its end, and is no longer among the source's topics",
                cursor.partition
            ))),
            None => Ok(()),
        }
    }

    /// Where no message is that late, it is the end.
    fn offsets_at(&self, time: i64) -> Result<Offsets, ConnectorError> {
        let mut offsets = self.highs.clone();
        let time = Offset::Offset(time.max(0));
        offsets.extend(self.cluster.offsets_at(&self.partitions, time)?);
        Ok(offsets)
    }
}
