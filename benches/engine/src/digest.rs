//! The hashes of the contract, and a sink that adds up row hashes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jobflow::connector::{Boundary, ConnectorError, Intake, Sink, Subtask, Writer};
use serde::{Deserialize, Serialize};

#[inline]
pub(crate) fn mix(x: u64) -> u64 {
    let z = x.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

#[inline]
pub(crate) fn row<const N: usize>(fields: [u64; N]) -> u64 {
    fields.into_iter().fold(0, |hash, field| mix(hash ^ field))
}

/// 64-bit FNV-1a.
pub(crate) fn text(text: &str) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3);
    text.bytes().fold(0xCBF2_9CE4_8422_2325, step)
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Digest {
    pub(crate) rows: u64,
    pub(crate) sum: u64,
}

#[derive(Clone, Default)]
pub(crate) struct DigestSink {
    rows: Arc<AtomicU64>,
    sum: Arc<AtomicU64>,
}

impl DigestSink {
    pub(crate) fn total(&self) -> Digest {
        Digest {
            rows: self.rows.load(Relaxed),
            sum: self.sum.load(Relaxed),
        }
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
        for digest in prepared {
            self.rows.fetch_add(digest.rows, Relaxed);
            self.sum.fetch_add(digest.sum, Relaxed);
        }
        Ok(())
    }
}

impl Writer<u64> for Digest {
    type Commit = Digest;

    fn write(&mut self, records: &mut Intake<'_, u64>) -> Result<(), ConnectorError> {
        let rows = records.take();
        self.rows += rows.len() as u64;
        self.sum = rows.into_iter().fold(self.sum, u64::wrapping_add);
        Ok(())
    }

    fn prepare(&mut self, _: Boundary) -> Result<Option<Digest>, ConnectorError> {
        Ok(Some(std::mem::take(self)))
    }
}
