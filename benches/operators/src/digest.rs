//! A summary of rows that does not depend on their order, and a sink that makes one.

use std::sync::{Arc, Mutex};

use jobflow::connector::{Boundary, ConnectorError, Intake, Sink, Subtask, Writer};
use serde::{Deserialize, Serialize};

/// SplitMix64, which is also the source of all generated values.
#[inline]
pub(crate) fn mix(x: u64) -> u64 {
    let z = x.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

/// The hash of a row. It is cheap, since what both sides spend on it hides their difference.
#[inline]
pub(crate) fn row(fields: impl IntoIterator<Item = u64>) -> u64 {
    let step = |hash: u64, field: u64| {
        (hash ^ field)
            .wrapping_mul(0x9E37_79B9_7F4A_7C15)
            .rotate_left(29)
    };
    fields.into_iter().fold(1, step)
}

#[inline]
pub(crate) fn text(text: &str) -> u64 {
    let (words, rest) = text.as_bytes().as_chunks();
    let words = words.iter().copied().map(u64::from_le_bytes);
    row(words.chain(rest.iter().copied().map(u64::from)))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Digest {
    pub(crate) rows: u64,
    sum: u64,
}

impl Digest {
    #[inline]
    pub(crate) fn add(&mut self, row: u64) {
        self.rows += 1;
        self.sum = self.sum.wrapping_add(row);
    }
}

impl Extend<u64> for Digest {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, rows: I) {
        rows.into_iter().for_each(|row| self.add(row));
    }
}

#[derive(Clone, Default)]
pub(crate) struct DigestSink(Arc<Mutex<Digest>>);

impl DigestSink {
    pub(crate) fn total(&self) -> Digest {
        *self.0.lock().expect("no holder of the lock panics")
    }
}

impl Sink<u64> for DigestSink {
    type Commit = Digest;
    type Writer = Digest;

    fn describe(&self) -> String {
        "a digest".to_owned()
    }

    fn open(&self, _: &Subtask) -> Result<Digest, ConnectorError> {
        Ok(Digest::default())
    }

    fn commit(&self, _: u64, prepared: Vec<Digest>) -> Result<(), ConnectorError> {
        let mut total = self.0.lock().expect("no holder of the lock panics");
        for digest in prepared {
            total.rows += digest.rows;
            total.sum = total.sum.wrapping_add(digest.sum);
        }
        Ok(())
    }
}

impl Writer<u64> for Digest {
    type Commit = Digest;

    fn write(&mut self, records: &mut Intake<'_, u64>) -> Result<(), ConnectorError> {
        self.extend(records.take());
        Ok(())
    }

    fn prepare(&mut self, _: Boundary) -> Result<Option<Digest>, ConnectorError> {
        Ok(Some(std::mem::take(self)))
    }
}
