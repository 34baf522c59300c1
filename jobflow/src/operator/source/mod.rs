//! Running a [`Source`].

mod pacer;
mod reading;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Operator, Setup, SplitId};
use crate::connector::{ConnectorError, Source};
use crate::record::{Batch, Origin, RecordType, codec, mask};
use crate::shell::Failure;
use crate::state::{Saved, StateError};
use crate::time::BEFORE_TIME;
use reading::Reading;

/// Makes a batch of one record, from input that was rejected.
pub(crate) type ErasedDecode<'a> =
    Box<dyn FnMut(&[u8], Option<&Origin>) -> Result<Batch, Failure> + 'a>;

/// A source with its types erased.
pub(crate) trait AnySource: Send + Sync {
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "for `plan`"))]
    fn describe(&self) -> String;
    fn record_type(&self) -> RecordType;
    fn is_bounded(&self) -> bool;
    fn has_order(&self) -> bool;
    fn prefers_one_subtask(&self) -> bool;
    fn follows_the_clock(&self) -> bool;
    fn max_parallelism(&self) -> usize;
    fn splits(&self, parallelism: usize) -> Result<Vec<Split>, ConnectorError>;
    fn operator(self: Arc<Self>, splits: Vec<Split>, setup: &Setup) -> Box<dyn Operator>;
    /// Checks that the input still fits these splits, and works out what is not saved of them.
    fn resume(&self, splits: &mut [Split]) -> Result<(), ConnectorError>;
    fn decode_again(&self, splits: &[Split]) -> Option<ErasedDecode<'_>>;
    fn checkpointed(&self, parts: &[Arc<Saved>]);
    fn close(&self);
    fn retire(&self);
}

/// A source's state is the list of these.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Split {
    /// Its place among its source's splits.
    pub(crate) number: usize,
    /// In the codec.
    #[serde(with = "serde_bytes")]
    pub(crate) position: Vec<u8>,
    /// Its watermark.
    pub(crate) mark: i64,
    pub(crate) has_ended: bool,
    pub(crate) replays: bool,
    /// Whether its position holds a masked value.
    #[serde(default)]
    pub(crate) is_masked: bool,
    /// Given when the flow starts.
    #[serde(skip)]
    pub(crate) id: SplitId,
    #[serde(skip)]
    pub(crate) name: Option<String>,
    #[serde(skip)]
    pub(crate) size: Option<u64>,
}

impl Split {
    fn of<S: Source>(source: &S, number: usize, split: &S::Split) -> Result<Self, ConnectorError> {
        let (position, is_masked) = mask::watching(|| codec::encode(split));
        Ok(Split {
            number,
            position: position?,
            is_masked,
            mark: BEFORE_TIME,
            has_ended: false,
            replays: source.replays(split),
            id: 0,
            name: source.name(split),
            size: source.size(split),
        })
    }

    /// What to call it when it holds the watermark back.
    pub(crate) fn label(&self, source: &str) -> String {
        match &self.name {
            Some(name) => format!("{source}: {name}"),
            None => format!("{source}: split {}", self.number),
        }
    }

    /// The splits that a source's subtasks saved. Those with more to read come first, so that they
    /// are dealt evenly.
    pub(crate) fn all_in(parts: &[Arc<Saved>]) -> Result<Vec<Split>, StateError> {
        let mut splits: Vec<Split> = Vec::new();
        for part in parts {
            splits.extend(part.local::<Vec<Split>>()?.into_iter().flatten());
        }
        splits.sort_by_key(|split| (split.has_ended, split.number));
        Ok(splits)
    }
}

impl<S: Source> AnySource for S {
    fn describe(&self) -> String {
        Source::describe(self)
    }

    fn record_type(&self) -> RecordType {
        RecordType::of::<S::Record>()
    }

    fn is_bounded(&self) -> bool {
        Source::is_bounded(self)
    }

    fn has_order(&self) -> bool {
        Source::has_order(self)
    }

    fn prefers_one_subtask(&self) -> bool {
        Source::prefers_one_subtask(self)
    }

    fn follows_the_clock(&self) -> bool {
        Source::follows_the_clock(self)
    }

    fn max_parallelism(&self) -> usize {
        Source::max_parallelism(self)
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<Split>, ConnectorError> {
        let erase = |(number, split)| Split::of(self, number, split);
        let splits = Source::splits(self, parallelism)?;
        splits.iter().enumerate().map(erase).collect()
    }

    fn resume(&self, splits: &mut [Split]) -> Result<(), ConnectorError> {
        let positions = splits.iter().map(|split| codec::decode(&split.position));
        let positions: Vec<S::Split> =
            (positions.collect::<Result<_, _>>()).map_err(|_| "it was another kind of source")?;
        Source::resume(self, &positions)?;
        for (split, position) in splits.iter_mut().zip(&positions) {
            split.name = self.name(position);
            split.size = if split.has_ended {
                Some(0)
            } else {
                self.size(position)
            };
        }
        Ok(())
    }

    fn operator(self: Arc<Self>, splits: Vec<Split>, setup: &Setup) -> Box<dyn Operator> {
        Box::new(Reading::new(self, splits, setup.clone()))
    }

    fn decode_again(&self, splits: &[Split]) -> Option<ErasedDecode<'_>> {
        let positions = splits
            .iter()
            .map(|split| codec::decode(&split.position).ok());
        let mut decode = Source::decode_again(self, positions.collect::<Option<_>>()?)?;
        Some(Box::new(move |bytes, origin| {
            Ok(Batch::new(vec![decode(bytes, origin)?]))
        }))
    }

    fn checkpointed(&self, parts: &[Arc<Saved>]) {
        // Few sources look, so nothing is decoded until one does.
        let splits = std::iter::once_with(|| Split::all_in(parts))
            .flatten()
            .flatten();
        let mut positions = splits.filter_map(|split| codec::decode(&split.position).ok());
        Source::checkpointed(self, &mut positions);
    }

    fn close(&self) {
        Source::close(self);
    }

    fn retire(&self) {
        Source::retire(self);
    }
}
