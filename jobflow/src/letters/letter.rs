//! A failed record with all that is known about its failure.

use serde::{Deserialize, Serialize};

use super::{Header, id_of};
use crate::record::{Origin, codec};
use crate::shell::{CodeSpan, Description, Entry, Stored};

/// A deeper record could overflow the stack of whoever shows it, and in a report would pass the 128
/// levels that `serde_json` reads.
const MOST_LEVELS: usize = 100;

/// A record that failed, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeadLetter {
    /// Names this letter among all of its job.
    pub id: String,
    /// When the record failed, as RFC 3339 text in UTC.
    pub time: String,
    /// The job's name.
    pub job: String,
    /// The flow's name.
    pub flow: String,
    /// The operator's name.
    pub operator: String,
    /// The operator's code.
    pub site: CodeSpan,
    /// The subtask that held the record, from 0.
    pub subtask: usize,
    /// In a cluster, the process that held it, from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<usize>,
    /// The error, with its kind and its causes.
    #[serde(flatten)]
    pub failure: Description,
    /// How many times the record was tried.
    pub attempts: u32,
    /// The record as it reached the operator.
    pub record: Payload,
    /// Whether [masked](crate::Masked) values have been taken out of the record and the error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_masked: bool,
    /// The record's place in its source. It is known up to the first shuffle by key.
    pub origin: Option<Origin>,
    /// The record's event time, in milliseconds since the epoch, if it had one.
    pub event_time: Option<i64>,
}

/// The record in a dead letter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Payload {
    /// A record, shown as JSON. The store keeps its exact form.
    Value(serde_json::Value),
    /// The exact text of input that did not decode.
    Text(String),
    /// The exact bytes of input that did not decode and is not UTF-8. A record that is nested more
    /// than about 100 levels deep is here too, as MessagePack.
    Bytes(Vec<u8>),
    /// Input that was over the size limit.
    Shortened {
        /// Its first 4 KiB, as text.
        head: String,
        /// Its whole length in bytes.
        length: u64,
    },
    /// The record could not be serialized, for this reason.
    Unavailable(String),
}

impl From<Stored> for Payload {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Record(bytes) if is_too_deep(&bytes) => Payload::Bytes(bytes),
            Stored::Record(bytes) => match codec::to_json(&bytes) {
                Ok(value) => Payload::Value(value),
                Err(_) => Payload::Bytes(bytes),
            },
            Stored::Raw(bytes) => match String::from_utf8(bytes) {
                Ok(text) => Payload::Text(text),
                Err(error) => Payload::Bytes(error.into_bytes()),
            },
            Stored::Shortened { head, length } => Payload::Shortened {
                head: String::from_utf8_lossy(&head).into_owned(),
                length,
            },
            Stored::Unavailable(reason) => Payload::Unavailable(reason),
        }
    }
}

fn is_too_deep(mut record: &[u8]) -> bool {
    // `rmpv` counts each level twice, and a text in the last as up to three.
    let limit = 2 * MOST_LEVELS + 3;
    record.len() > MOST_LEVELS
        && rmpv::decode::read_value_ref_with_max_depth(&mut record, limit).is_err()
}

impl DeadLetter {
    /// Letter `number` of a segment. `None` if the segment does not know the entry's operator.
    pub(crate) fn assemble(header: &Header, number: u64, entry: Entry) -> Option<Self> {
        let operator = header.operators.get(entry.operator)?;
        let time = jiff::Timestamp::from_millisecond(entry.time).unwrap_or_default();
        Some(DeadLetter {
            id: id_of(&header.segment, number),
            time: time.to_string(),
            job: header.job.clone(),
            flow: header.flow.clone(),
            operator: operator.name.clone(),
            site: operator.site.clone(),
            subtask: header.subtask,
            process: header.process,
            failure: entry.failure,
            attempts: entry.attempts,
            record: entry.record.into(),
            is_masked: entry.unmasked.is_some(),
            origin: entry.origin,
            event_time: entry.event_time,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_too_deep_to_show_is_given_as_bytes() {
        let payload = |levels| {
            let text_in_arrays = [vec![0x91; levels], b"\xa1a".to_vec()].concat();
            Payload::from(Stored::Record(text_in_arrays))
        };
        assert!(matches!(payload(MOST_LEVELS), Payload::Value(_)));
        for levels in [MOST_LEVELS + 2, 500, 100_000] {
            assert!(matches!(payload(levels), Payload::Bytes(_)));
        }
    }
}
