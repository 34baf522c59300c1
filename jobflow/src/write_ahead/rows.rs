//! Encoded rows, end to end.

use std::io;

use serde::{Deserialize, Serialize};
use zstd::bulk::Compressor;

/// Rows as a checkpoint holds them: zstd frames of [`Framed`] ones. The server is idle while that is
/// stored, and this takes most of the bytes out of the wait.
#[derive(Default, Serialize, Deserialize)]
pub struct Rows {
    #[serde(with = "serde_bytes")]
    pub(super) rows: Vec<u8>,
}

impl Rows {
    pub(super) fn unpack(&self) -> io::Result<Framed> {
        match self.rows.is_empty() {
            true => Ok(Framed::default()),
            false => zstd::decode_all(&self.rows[..]).map(Framed),
        }
    }
}

/// At zstd's fastest ordinary level.
pub(super) fn packer() -> io::Result<Compressor<'static>> {
    Compressor::new(1)
}

/// Rows as a server takes them. Each has its length before it, in four bytes, little-endian.
#[derive(Default)]
pub(super) struct Framed(pub(super) Vec<u8>);

impl Framed {
    /// Adds the row that `write` appends. If that fails, the caller cuts the bytes back.
    #[inline]
    pub(super) fn frame<E: From<&'static str>>(
        bytes: &mut Vec<u8>,
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let start = bytes.len() + size_of::<u32>();
        bytes.resize(start, 0);
        write(bytes)?;
        let length = u32::try_from(bytes.len() - start).map_err(|_| "the record is over 4 GiB")?;
        bytes[start - size_of::<u32>()..start].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }

    /// The row must have come from others.
    pub(super) fn push(&mut self, row: &[u8]) {
        self.0.extend((row.len() as u32).to_le_bytes());
        self.0.extend_from_slice(row);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            let (length, after) = rest.split_first_chunk()?;
            let row;
            (row, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            Some(row)
        })
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.len()
    }
}
