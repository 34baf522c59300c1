//! Kafka as a source: a split for each partition, and a scout for each subtask that finds new ones.

mod again;
mod decoder;
mod feed;
mod group;
mod options;
mod partition;
mod scout;
mod split;
mod survey;
mod watch;

use std::sync::{Arc, Mutex};

pub(super) use decoder::Decoder;

use super::cluster::Offsets;
use super::{Kafka, lasting};
use crate::Record;
use crate::connector::{ConnectorError, DecodeAgain, Emitter, Reader, Source, Status, Subtask};
use crate::sync::lock;
use options::{Options, Start};
use partition::PartitionReader;
use scout::ScoutReader;
use split::{Part, Split};
use survey::Survey;
use watch::{Threads, Watch};

#[derive(Default)]
pub(super) struct Reading {
    options: Options,
    /// From `splits`, `resume` or the first `open` until `close`.
    started: Mutex<Option<(Arc<Watch>, Threads)>>,
}

impl<T: Record> Kafka<T> {
    fn survey(&self) -> Result<Survey, ConnectorError> {
        if let Some(option) = self.place.sink_option {
            let message = format!("`{option}` is for a Kafka sink, and this is a source");
            return Err(lasting(message));
        }
        Survey::take(&self.place, &self.reading.options)
    }

    /// A process that is handed its splits by another has yet to look at the cluster itself.
    fn watch(&self) -> Result<Arc<Watch>, ConnectorError> {
        let mut started = lock(&self.reading.started);
        let (watch, _) = match &mut *started {
            Some(started) => started,
            empty => empty.insert(Watch::start(self.survey()?)?),
        };
        Ok(watch.clone())
    }

    fn begin(&self, survey: Survey) -> Result<(), ConnectorError> {
        *lock(&self.reading.started) = Some(Watch::start(survey)?);
        Ok(())
    }
}

impl<T: Record> Source for Kafka<T> {
    type Record = T;
    type Split = Split;
    type Reader = SplitReader<T>;

    fn describe(&self) -> String {
        self.place.describe()
    }

    fn is_bounded(&self) -> bool {
        self.reading.options.end.is_some()
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<Split>, ConnectorError> {
        let survey = self.survey()?;
        let splits = survey.splits(parallelism)?;
        self.begin(survey)?;
        Ok(splits)
    }

    fn resume(&self, positions: &[Split]) -> Result<(), ConnectorError> {
        let survey = self.survey()?;
        survey.check(positions)?;
        self.begin(survey)
    }

    fn name(&self, split: &Split) -> Option<String> {
        Some(split.cursor()?.partition.to_string())
    }

    fn size(&self, split: &Split) -> Option<u64> {
        let cursor = split.cursor()?;
        Some((cursor.end? - cursor.reached()).max(0) as u64)
    }

    fn open(&self, split: Split, subtask: &Subtask) -> Result<SplitReader<T>, ConnectorError> {
        let watch = self.watch()?;
        let decoder = (self.decoder.clone()).ok_or("this Kafka source has no decoder")?;
        if self.reading.options.start == Start::Latest {
            // Until one is stored, a crash would move the start to a later "latest".
            subtask.request_checkpoint();
        }
        watch.enlist(subtask);
        Ok(SplitReader(match split.0 {
            Part::Partition(cursor) => {
                let reader = PartitionReader::open(cursor, decoder, watch, subtask)?;
                Role::Partition(Box::new(reader))
            }
            Part::Scout(scout) => Role::Scout(ScoutReader::new(scout, watch)),
        }))
    }

    fn decode_again(&self, _: Vec<Split>) -> Option<DecodeAgain<'_, T>> {
        Some(again::decode(self.decoder.as_ref()?, &self.place.brokers))
    }

    fn checkpointed(&self, positions: &mut dyn Iterator<Item = Split>) {
        if self.reading.options.group.is_some()
            && let Some((_, threads)) = &*lock(&self.reading.started)
        {
            let offsets = positions.filter_map(|split| {
                let cursor = split.cursor()?;
                Some((cursor.partition.clone(), cursor.next?))
            });
            threads.commit(Offsets::from_iter(offsets));
        }
    }

    fn close(&self) {
        let started = lock(&self.reading.started).take();
        if let Some((watch, threads)) = started {
            drop(watch);
            threads.end();
        }
    }
}

/// Reads a split of [`Kafka`].
pub struct SplitReader<T>(Role<T>);

enum Role<T> {
    Partition(Box<PartitionReader<T>>),
    Scout(ScoutReader),
}

impl<T: Record> Reader for SplitReader<T> {
    type Record = T;
    type Split = Split;

    fn poll(&mut self, out: &mut Emitter<'_, T>) -> Result<Status, ConnectorError> {
        match &mut self.0 {
            Role::Partition(reader) => reader.poll(out),
            Role::Scout(scout) => Ok(scout.poll(out)),
        }
    }

    fn take_new_splits(&mut self) -> Vec<Split> {
        match &mut self.0 {
            Role::Partition(_) => Vec::new(),
            Role::Scout(scout) => std::mem::take(&mut scout.found),
        }
    }

    fn has_caught_up(&self) -> bool {
        match &self.0 {
            Role::Partition(reader) => reader.has_caught_up(),
            Role::Scout(_) => true,
        }
    }

    fn position(&self) -> Split {
        Split(match &self.0 {
            Role::Partition(reader) => Part::Partition(reader.position()),
            Role::Scout(reader) => Part::Scout(reader.scout.clone()),
        })
    }
}
