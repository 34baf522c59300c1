//! What a stream's batches hold, for carrying them to another process.

#[cfg(feature = "cluster")]
use std::ops::Range;

#[cfg(feature = "cluster")]
use super::Batch;
use super::Record;
#[cfg(feature = "cluster")]
use super::codec::{self, DecodeError, EncodeError};

/// Appends these rows' records to the first buffer, and their keys, if they have any, to the second.
#[cfg(feature = "cluster")]
type Encode = fn(&Batch, Range<usize>, &mut Vec<u8>, &mut Vec<u8>) -> Result<(), EncodeError>;

/// Makes a batch of that many rows.
#[cfg(feature = "cluster")]
type Decode = fn(&[u8], &[u8], usize) -> Result<Batch, DecodeError>;

/// Without clusters it is empty, and costs no time to compile.
#[derive(Clone, Copy)]
pub(crate) struct Cargo {
    #[cfg(feature = "cluster")]
    pub(crate) encode: Encode,
    #[cfg(feature = "cluster")]
    pub(crate) decode: Decode,
    #[cfg(feature = "cluster")]
    pub(crate) has_masked_field: fn() -> bool,
}

impl Cargo {
    /// For records of type `T`, which may have a column of `K` beside them.
    #[cfg_attr(not(feature = "cluster"), expect(clippy::extra_unused_type_parameters))]
    pub(crate) fn of<K: Record, T: Record>() -> Self {
        Cargo {
            #[cfg(feature = "cluster")]
            has_masked_field: super::mask::has_masked_field::<T>,
            #[cfg(feature = "cluster")]
            encode: |batch, rows, records, keys| {
                codec::append_all(keys, batch.keys::<K>().get(rows.clone()).unwrap_or(&[]))?;
                codec::append_all(records, &batch.records::<T>()[rows])
            },
            #[cfg(feature = "cluster")]
            decode: |records, keys, count| {
                let batch = Batch::new::<T>(codec::decode_all(records, count)?);
                Ok(match keys.is_empty() {
                    true => batch,
                    false => batch.with_keys::<K>(codec::decode_all(keys, count)?),
                })
            },
        }
    }
}
