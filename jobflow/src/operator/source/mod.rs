//! Running a [`Source`].

mod pacer;
mod reading;

use std::sync::Arc;

use super::{Operator, Setup, SplitId};
use crate::connector::{ConnectorError, Source};
use crate::record::{RecordType, codec};
use reading::Reading;

/// A source with its types erased.
pub(crate) trait AnySource: Send + Sync {
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "for `plan`"))]
    fn describe(&self) -> String;
    fn record_type(&self) -> RecordType;
    fn is_bounded(&self) -> bool;
    fn has_order(&self) -> bool;
    fn max_parallelism(&self) -> usize;
    fn splits(&self, parallelism: usize) -> Result<Vec<Split>, ConnectorError>;
    fn operator(self: Arc<Self>, splits: Vec<Split>, setup: &Setup) -> Box<dyn Operator>;
    fn close(&self);
}

#[derive(Clone)]
pub(crate) struct Split {
    /// Given when the flow starts.
    pub(crate) id: SplitId,
    pub(crate) name: Option<String>,
    pub(crate) size: Option<u64>,
    /// In the codec.
    position: Vec<u8>,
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

    fn max_parallelism(&self) -> usize {
        Source::max_parallelism(self)
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<Split>, ConnectorError> {
        let erase = |split: &S::Split| {
            Ok(Split {
                id: 0,
                name: self.name(split),
                size: self.size(split),
                position: codec::encode(split)?,
            })
        };
        Source::splits(self, parallelism)?
            .iter()
            .map(erase)
            .collect()
    }

    fn operator(self: Arc<Self>, splits: Vec<Split>, setup: &Setup) -> Box<dyn Operator> {
        Box::new(Reading::new(self, splits, setup.clone()))
    }

    fn close(&self) {
        Source::close(self);
    }
}
