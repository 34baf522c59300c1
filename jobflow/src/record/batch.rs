//! A cache-sized run of records, with what is known about each in side columns.

use std::sync::Arc;

use super::codec::{self, DecodeError};
use super::column::{self, Column};
use super::deal::Deal;
use super::selection::Selection;
use super::{KeyGroup, Origin, Origins, Record, Ticket};

/// Records in a full batch. Passing one through a chain costs a microsecond or two, which at a quarter
/// of this size is a tenth of the `chain` benchmark. It still fits in the L2 cache.
pub(crate) const BATCH: usize = 4096;

/// Makes a batch of one record, from its bytes in the codec.
pub(crate) type Decode = fn(&[u8]) -> Result<Batch, DecodeError>;

/// Each side column has a row for every record, or none at all.
pub(crate) struct Batch {
    records: Box<dyn Column>,
    /// Computed keys. Keys that are borrowed from their records need no column.
    keys: Option<Box<dyn Column>>,
    /// Filled just before a shuffle by key.
    groups: Vec<KeyGroup>,
    /// Event times, in milliseconds since the epoch.
    pub(crate) times: Vec<i64>,
    pub(crate) origins: Origins,
    /// The lane of the source split that all its records came from, up to an `event_time`.
    pub(crate) lane: u64,
    /// Which of an operator's inputs it arrived by.
    pub(crate) input: usize,
    /// An operator's outputs get that of its input, unless it gives them one.
    pub(crate) ticket: Option<Arc<Ticket>>,
}

impl Batch {
    pub(crate) fn new<T: Record>(records: Vec<T>) -> Self {
        Batch {
            records: Box::new(records),
            keys: None,
            groups: Vec::new(),
            times: Vec::new(),
            origins: Origins::default(),
            lane: 0,
            input: 0,
            ticket: None,
        }
    }

    pub(crate) fn decode<T: Record>(bytes: &[u8]) -> Result<Self, DecodeError> {
        codec::decode(bytes).map(|record: T| Batch::new(vec![record]))
    }

    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn records<T: Record>(&self) -> &[T] {
        self.records.rows()
    }

    pub(crate) fn into_records<T: Record>(self) -> Vec<T> {
        self.records.into_rows()
    }

    pub(crate) fn keys<K: Record>(&self) -> &[K] {
        self.keys.as_deref().map_or(&[], |keys| keys.rows())
    }

    pub(crate) fn with_keys<K: Record>(self, keys: Vec<K>) -> Self {
        let keys: Option<Box<dyn Column>> = Some(Box::new(keys));
        Batch { keys, ..self }
    }

    pub(crate) fn with_groups(self, groups: Vec<KeyGroup>) -> Self {
        Batch { groups, ..self }
    }

    pub(crate) fn with_times(self, times: Vec<i64>) -> Self {
        Batch { times, ..self }
    }

    pub(crate) fn origin(&self, row: usize) -> Option<Origin> {
        self.origins.of(row)
    }

    /// Replaces each record by one other, which inherits its time and origin.
    pub(crate) fn with_records<U: Record>(self, records: Vec<U>) -> Self {
        Batch {
            records: Box::new(records),
            keys: None,
            ..self
        }
    }

    /// As `with_records`, where the new records are made from the old.
    pub(crate) fn map_records<T: Record, U: Record>(
        self,
        convert: impl FnOnce(Vec<T>) -> Vec<U>,
    ) -> Self {
        Batch {
            records: Box::new(convert(self.records.into_rows())),
            keys: None,
            ..self
        }
    }

    /// Another batch with the times and origins of this one.
    pub(crate) fn beside<U: Record>(&self, records: Vec<U>) -> Self {
        Batch {
            times: self.times.clone(),
            origins: self.origins.clone(),
            lane: self.lane,
            ..Batch::new(records)
        }
    }

    /// Replaces record `i` by those of `records` between `ends[i - 1]` and `ends[i]`.
    pub(crate) fn expand<U: Record>(&self, records: Vec<U>, ends: &[usize]) -> Self {
        let marks = column::repeat(&self.origins.marks, ends);
        Batch {
            times: column::repeat(&self.times, ends),
            origins: self.origins.with_marks(marks),
            lane: self.lane,
            ..Batch::new(records)
        }
    }

    /// Removes and returns the first `count` records.
    pub(crate) fn split_front(&mut self, count: usize) -> Self {
        let marks = column::split_front(&mut self.origins.marks, count);
        Batch {
            records: self.records.split_front(count),
            keys: self.keys.as_mut().map(|keys| keys.split_front(count)),
            groups: column::split_front(&mut self.groups, count),
            times: column::split_front(&mut self.times, count),
            origins: self.origins.with_marks(marks),
            lane: self.lane,
            input: self.input,
            ticket: self.ticket.clone(),
        }
    }

    /// Removes and returns all records.
    pub(crate) fn take(&mut self) -> Self {
        self.split_front(self.len())
    }

    pub(crate) fn retain(&mut self, keep: &[bool]) {
        let kept = Selection::new(keep);
        self.records.retain(&kept);
        if let Some(keys) = &mut self.keys {
            keys.retain(&kept);
        }
        kept.apply(&mut self.groups);
        kept.apply(&mut self.times);
        kept.apply(&mut self.origins.marks);
    }

    /// Deals the records to the `subtasks` that own their key groups. Origins stay behind.
    pub(crate) fn scatter(self, subtasks: usize) -> impl Iterator<Item = Batch> {
        let deal = Deal::new(self.groups, subtasks);
        let mut keys = self.keys.map(|keys| keys.scatter(&deal).into_iter());
        let times = deal.apply(self.times);
        let records = self.records.scatter(&deal);
        records
            .into_iter()
            .zip(times)
            .map(move |(records, times)| Batch {
                records,
                keys: keys.as_mut().and_then(Iterator::next),
                groups: Vec::new(),
                times,
                origins: Origins::default(),
                lane: 0,
                input: 0,
                ticket: self.ticket.clone(),
            })
    }

    /// Appends a batch of the same stream. Origins are lost, as the two may not share a locator.
    pub(crate) fn append(&mut self, mut other: Batch) {
        self.records.append(other.records);
        if let (Some(keys), Some(more)) = (&mut self.keys, other.keys) {
            keys.append(more);
        }
        self.groups.append(&mut other.groups);
        self.times.append(&mut other.times);
        self.origins = Origins::default();
    }
}
