//! What the shell knows about one failed record. It is stored by position, so fields may only be
//! added at the end, with `#[serde(default)]`.

use serde::{Deserialize, Serialize};

use super::{Description, Unmasked, guard};
use crate::record::{Origin, codec};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The operator's index in its flow's plan.
    pub(crate) operator: usize,
    /// When it failed, in milliseconds since the epoch.
    pub(crate) time: i64,
    pub(crate) failure: Description,
    pub(crate) attempts: u32,
    pub(crate) record: Stored,
    pub(crate) origin: Option<Origin>,
    pub(crate) event_time: Option<i64>,
    /// `None` if what failed was not a record of a stream.
    #[serde(default)]
    pub(crate) way: Option<Way>,
    /// Set if `failure` and `record` have been masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unmasked: Option<Box<Unmasked>>,
}

/// How a record came to its operator.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Way {
    /// Which of the operator's nodes had it.
    pub(crate) part: usize,
    /// Which input of that node it came by, if that has several.
    pub(crate) input: usize,
}

/// A failed record, in the form that keeps the most of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Stored {
    /// In the codec.
    Record(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Input that never became a record.
    Raw(#[serde(with = "serde_bytes")] Vec<u8>),
    /// The start of input that was over the size limit.
    Shortened {
        #[serde(with = "serde_bytes")]
        head: Vec<u8>,
        length: u64,
    },
    /// Why the record could not be serialized.
    Unavailable(String),
}

impl Stored {
    pub(crate) fn of<T: Serialize + ?Sized>(record: &T) -> Self {
        match guard(|| Ok(codec::encode(record)?)) {
            Ok(bytes) => Stored::Record(bytes),
            Err(failure) => Stored::Unavailable(failure.describe().error),
        }
    }

    pub(crate) fn shortened(head: &[u8], length: u64) -> Self {
        // Enough to recognise the record by.
        const KEPT_BYTES: usize = 4096;
        let head = head[..head.len().min(KEPT_BYTES)].to_vec();
        Stored::Shortened { head, length }
    }
}
